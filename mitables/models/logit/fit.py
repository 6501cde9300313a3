"""A fitted logit."""

import math
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mitables.data.response import ResponseKind
from mitables.errors import FormulaError, MitablesError
from mitables.kernels.jit import Array, serial_blas
from mitables.models.call import Call
from mitables.models.logit.estimates import Estimates
from mitables.models.logit.likelihood import LogitLikelihood, log_probabilities
from mitables.models.predictive import PredictiveFit
from mitables.models.residuals import of_event, standardized
from mitables.models.sample import Sample
from mitables.models.summary import separation_in_words, summarise
from mitables.summary import Summary, in_words


class LogitFit(PredictiveFit):
    """A binary or multinomial logit. The baseline is the response's first level.

    Attributes
    ----------
    after_selection : bool
        Whether its terms were chosen on these data, so that its p-values are optimistic.

    Examples
    --------
    >>> import mitables as mt
    >>> ucb = mt.datasets.load("ucb")
    >>> model = mt.logit("Admit ~ Gender", ucb)
    >>> model.params.round(2).tolist()
    [0.22, 0.61]
    """

    _function = "logit"
    _family = LogitLikelihood

    @classmethod
    @serial_blas
    def _of(cls, call: Call, sample: Sample, after_selection: bool) -> Self:
        if sample.rows.offset is not None and len(sample.classes) > 2:
            raise FormulaError(
                f"An offset needs a binary response, and {sample.response.name!r} has "
                f"{len(sample.classes)} classes."
            )
        if not sample.design.terms:
            raise FormulaError(f'{call.formula!r} has no terms. The model with none is "y ~ 1".')
        maximum = sample.maximum(sample.design, LogitLikelihood)
        firth = call.options.get("firth", False)
        if sample.survey is not None and firth:
            raise MitablesError("Firth's penalty is for cases. With survey=, leave out firth=True.")
        point = Estimates.of(maximum, firth).point if sample.survey is None else maximum.point
        return cls(call, sample, maximum, point, after_selection)

    @property
    def params(self) -> pd.Series | pd.DataFrame:
        """A Series; or, for three or more classes, a DataFrame with a column for each event."""
        return self._labelled(self._estimates.limits)

    @property
    def bse(self) -> pd.Series | pd.DataFrame:
        """The standard errors of `params`."""
        errors = np.sqrt(np.diag(self._uncertainty.covariance))
        return self._labelled(errors.reshape(len(self.levels) - 1, -1))

    def cov_params(self) -> pd.DataFrame:
        """The covariance of `params`. With three or more classes, it is by event and term."""
        names, events = pd.Index(self._design.names), self.levels[1:]
        if len(events) > 1:
            names = pd.MultiIndex.from_product([events, names], names=["event", "term"])
        return pd.DataFrame(self._uncertainty.covariance, names, names, copy=True)

    @property
    def firth(self) -> bool:
        """Whether the estimates are by Firth's penalty."""
        return self._estimates.firth

    @property
    def separation(self) -> dict[str, float]:
        """The coefficients whose maximum-likelihood estimate is infinite, with its sign."""
        signs = self._estimates.infinite.ravel().tolist()
        return {n: s * math.inf for n, s in zip(self._names, signs, strict=True) if abs(s) == 1}

    @property
    def fitted(self) -> pd.Series | pd.DataFrame:
        """Each row's probability of the event; or, with three or more classes, of each."""
        fitted = super().fitted
        return fitted if len(self.levels) > 2 else fitted.iloc[:, 1].rename("fitted")

    def residuals(self, kind: str = "deviance") -> pd.Series | pd.DataFrame:
        if len(self.levels) > 2:
            return super().residuals(kind)
        if kind == "standardized":
            values = standardized(of_event(self._row_fit.pearson), self._leverages)
            if not self._sample.origin.allows_tests:  # mere amounts have no standard error
                values = np.full_like(values, np.nan)
        else:
            by_class = super().residuals(kind).to_numpy()
            values = by_class[:, 1] if kind == "raw" else of_event(by_class)
        return pd.Series(values, self._sample.row_labels, name=kind, copy=True)

    def glance(self) -> pd.DataFrame:
        """The figures of the fit, as one row."""
        return super().glance().assign(firth=self.firth)

    def summary(self) -> Summary:
        """The coefficients, the tests of the terms and the fit, for people to read."""
        baseline, *events = self.levels
        event = f"{self.response} = {in_words(events, last='or')}".strip()
        notes = separation_in_words(self.separation)
        if self.firth and not self._sample.origin.are_cases:
            notes.append("The estimates are by Firth's penalty.")
        elif self.firth:
            notes.append(
                "The estimates are by Firth's penalty, with profile intervals. The deviances and "
                "the tests of terms are unpenalised."
            )
        if self._sample.response.kind is ResponseKind.ORDERED:
            notes.append(
                f"This model takes the numbers of {self.response} as names of classes. If they "
                "have an order, mt.ologit uses it."
                if self._sample.response.scale.may_be_codes
                else f"The classes of {self.response} have an order, which this model ignores. "
                "mt.ologit uses it."
            )
        return summarise(self, "Logit", f"Event: {event}, against {baseline}.", notes)

    @property
    def _names(self) -> list[str]:
        prefixes = [f"{event}: " for event in self.levels[1:]] if len(self.levels) > 2 else [""]
        return [prefix + name for prefix in prefixes for name in self._design.names]

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self._maximum, self._point)

    @cached_property
    def _case_leverages(self) -> Array:
        return self._estimates.leverages / self._sample.patterns.counts.sum(axis=1)

    def _labelled(self, values: Array) -> pd.Series | pd.DataFrame:
        frame = pd.DataFrame(values.T, self._design.names, self.levels[1:])
        return frame.iloc[:, 0] if frame.shape[1] == 1 else frame

    def _coefficients(self, level: float, profile: bool, most: int | None = None) -> pd.DataFrame:
        names, events = self._design.names, self.levels[1:]
        profiled = np.zeros(len(names) * len(events), bool)
        profiled[:most] = profile or self.firth
        table = self._uncertainty.table(self._estimates.limits.ravel(), level, profiled)
        table.insert(0, "term", names * len(events))
        if len(events) > 1:
            table.insert(0, "event", [event for event in events for _ in names])
        return table

    def _probabilities(self, matrix: Array, offset: Array) -> Array:
        log_odds = matrix @ np.nan_to_num(self._estimates.values).T + offset[:, None]
        return np.exp(log_probabilities(log_odds))

    def _slopes(self, matrix: Array, offset: Array) -> tuple[Array, Array]:
        fitted = self._probabilities(matrix, offset)
        identity = np.eye(len(self.levels))
        rest = fitted @ (1 - identity)
        slopes = fitted[:, :, None] * np.where(identity, rest[:, None], -fitted[:, None])
        return slopes, np.repeat(np.arange(1, len(identity)), matrix.shape[1])

"""A fitted conditional logit."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from mitables.data.source import AnyFrame
from mitables.errors import MitablesError, check_choice
from mitables.formula.syntax import parse
from mitables.kernels.jit import Array, serial_blas
from mitables.models.call import Call
from mitables.models.conditional.sample import MatchedSample
from mitables.models.effects.cases import At, Columns
from mitables.models.maximum import Family
from mitables.models.regression import RegressionFit
from mitables.models.residuals import RowFit
from mitables.models.sample import Sample
from mitables.models.summary import coefficient_blocks, separation_in_words, term_blocks
from mitables.models.unbounded import finite_covariance, limits_of
from mitables.summary import Grid, Summary, counted, in_words


def fit_conditional(
    call: Call, sample: Sample, strata: Array, given: str, after_selection: bool = False
) -> "ConditionalFit":
    """`strata` has a code for each of the sample's rows, and `given` is what follows the |."""
    return ConditionalFit._of(call, MatchedSample.within(sample, strata, given), after_selection)


def _undefined(what: str) -> NoReturn:
    raise MitablesError(
        f"A conditional logit has no {what}: each stratum's own odds are conditioned away. Use "
        "odds_ratios() or contrasts()."
    )


def _lacking(what: str) -> Any:
    return property(lambda _: _undefined(what), doc="Not defined for a conditional logit.")


class ConditionalFit(RegressionFit):
    """What `logit("y ~ x | stratum")` returns: odds ratios within strata, and no intercept.

    Attributes
    ----------
    after_selection : bool
        Whether its terms were chosen on these data, so that its p-values are optimistic.

    Examples
    --------
    >>> import mitables as mt
    >>> ucb = mt.datasets.load("ucb")
    >>> model = mt.logit("Admit ~ Gender | Dept", ucb)
    >>> model.odds_ratios()["odds_ratio"].round(3).tolist()
    [0.905]
    """

    _function = "logit"
    _sample: MatchedSample

    confusion = _lacking("predicted classes")
    accuracy = _lacking("predicted classes")
    auc = _lacking("AUC")
    leverage = _lacking("leverages")
    cooks_distance = _lacking("Cook's distances")
    grouped_deviance = _lacking("test against the saturated table")
    grouped_df = _lacking("test against the saturated table")
    grouped_pvalue = _lacking("test against the saturated table")

    @classmethod
    @serial_blas
    def _of(cls, call: Call, sample: Sample, after_selection: bool) -> Self:
        assert isinstance(sample, MatchedSample)
        # The strata stand for an intercept, so factors are coded as beside one.
        terms = [(), *filter(None, sample.design.terms)]
        sample = replace(sample, design=sample.design.with_terms(terms))
        sample.check()
        if parse(call.formula).given is None:
            call = replace(call, formula=f"{call.formula} | {sample.given}")
        maximum = sample.maximum(sample.design, sample.family)
        return cls(call, sample, maximum, maximum.point, after_selection)

    @property
    def params(self) -> pd.Series:
        """NaN where not estimable, and infinite under separation."""
        return pd.Series(limits_of(self._maximum), self._design.names).iloc[1:]

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return pd.Series(np.sqrt(np.diag(self.cov_params())), self._design.names[1:])

    def cov_params(self) -> pd.DataFrame:
        """The covariance of `params`."""
        names = self._design.names
        covariance = finite_covariance(self._maximum, self._maximum.covariance)
        return pd.DataFrame(covariance, names, names).iloc[1:, 1:]

    @property
    def aliased(self) -> list[str]:
        """The coefficients that are not estimable, as those constant within strata are not."""
        return super().aliased[1:]

    @property
    def separation(self) -> dict[str, float]:
        """The coefficients whose estimate is infinite, with its sign."""
        return {str(name): value for name, value in self.params.items() if math.isinf(value)}

    @property
    def fitted(self) -> pd.Series:
        """Each row's probability of the event, given how many events its stratum has."""
        return super().fitted.iloc[:, 1].rename("fitted")

    def residuals(self, kind: str = "raw") -> pd.Series:
        """Each row's share of events less `fitted`.

        Parameters
        ----------
        kind : {"raw"}
            There is no other kind.

        Returns
        -------
        Series

        Examples
        --------
        >>> import mitables as mt
        >>> ucb = mt.datasets.load("ucb")
        >>> model = mt.logit("Admit ~ Gender | Dept", ucb)
        >>> len(model.residuals())
        24
        """
        check_choice("kind", kind, ["raw"])
        return super().residuals(kind).iloc[:, 1].rename(kind)

    def predict(self, data: AnyFrame, level: float | None = None) -> NoReturn:
        """Not defined for a conditional logit."""
        _undefined("probabilities for new rows")

    def effects(
        self, focus: Hashable, by: Columns = None, at: At = None, level: float = 0.95
    ) -> NoReturn:
        """Not defined for a conditional logit."""
        _undefined("probabilities to average")

    def glance(self) -> pd.DataFrame:
        """The figures of the fit, as one row."""
        names = ["n", "deviance", "null_deviance", "aic", "bic", "loglik"]
        informative = self._sample.informative
        strata = {"strata": informative.size, "informative_strata": informative.sum()}
        return pd.DataFrame([{name: getattr(self, name) for name in names} | strata])

    def summary(self) -> Summary:
        """The strata, the coefficients and the tests of the terms, for people to read."""
        baseline, event = self.levels
        informative = self._sample.informative
        strata = f"Given {self._sample.given}: {counted(informative.size, 'stratum', 'strata')}."
        if idle := int((~informative).sum()):
            strata += f" One class fills {counted(idle, 'stratum', 'strata')}, adding nothing."
        notes = separation_in_words(self.separation)
        if notes:
            notes.append("The limits and p-value of an infinite coefficient are from its profile.")
        if self.aliased:
            notes.append(
                "Not estimable, being constant within strata or aliased with other terms: "
                f"{in_words(self.aliased)}."
            )
        return Summary.of(
            f"Conditional logit: {self.formula}",
            f"Call: {self.call}\nEvent: {self.response} = {event}, against {baseline}.\n"
            f"Data: {self._sample.origin.describe(self.n)}.\n{strata}",
            "\n".join(notes),
            *coefficient_blocks(self),
            *term_blocks(self),
            f"Deviance {self.deviance:z,.2f} (null {self.null_deviance:,.2f}), "
            f"AIC {self.aic:,.2f}, from the conditional likelihood.",
            Grid.of(self.steps, "Steps") if self._steps else None,
            "The same data chose the terms, so the p-values and intervals are optimistic."
            if self.after_selection
            else None,
        )

    @property
    def _family(self) -> Family:  # type: ignore[override]
        return self._sample.family

    def _family_on(self, sample: Sample) -> Family:
        """Other predictors make other patterns, and so move the strata's starts."""
        assert isinstance(sample, MatchedSample)
        return sample.family

    @cached_property
    def _row_fit(self) -> RowFit:
        sample = self._sample
        of_row = sample.patterns.of_row.reshape(-1, sample.copies).max(axis=1)
        fitted = np.where(of_row[:, None] < 0, np.nan, self._point.fitted[of_row])
        return RowFit(sample.row_counts, fitted)

    def _coefficients(self, level: float, profile: bool, most: int | None = None) -> pd.DataFrame:
        shown = np.zeros(self._design.width, bool)
        shown[1:][:most] = True
        table = self._uncertainty.unbounded_table(level, shown, profile)
        table.insert(0, "term", self._design.names)
        return table.iloc[1:].reset_index(drop=True)

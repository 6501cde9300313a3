"""A fitted cumulative logit."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from mitables.data.response import Response
from mitables.errors import DataError, FormulaError, check_probability
from mitables.formula.syntax import Literal
from mitables.kernels.jit import Array, serial_blas
from mitables.models.call import Call
from mitables.models.misfit import LEVEL
from mitables.models.ordinal.likelihood import CumulativeLikelihood, class_probabilities
from mitables.models.ordinal.parallel import ProportionalOdds, proportional_odds
from mitables.models.predictive import PredictiveFit
from mitables.models.residuals import case_leverages
from mitables.models.sample import Sample
from mitables.models.summary import separation_in_words, summarise
from mitables.models.unbounded import finite_covariance, limits_of
from mitables.summary import Grid, Summary, p_equals

MOST_LISTED_CLASSES = 8
MOST_QUOTED_LEVELS = 12


class OrdinalFit(PredictiveFit):
    """What `ologit` returns: logit P(Y ≤ j) = thresholds[j] − x · params.

    A positive coefficient moves cases towards the higher classes.

    Attributes
    ----------
    after_selection : bool
        Whether its terms were chosen on these data, so that its p-values are optimistic.

    Examples
    --------
    >>> import mitables as mt
    >>> model = mt.ologit("Sat ~ Cont", mt.datasets.load("housing"))
    >>> model.thresholds.index.tolist()
    ['Low|Medium', 'Medium|High']
    """

    _function = "ologit"
    _family = CumulativeLikelihood

    @classmethod
    @serial_blas
    def _of(cls, call: Call, sample: Sample, after_selection: bool) -> Self:
        if () not in sample.design.terms:
            raise FormulaError(
                "The thresholds of an ordinal logit are its intercepts. Take the 0 or the - 1 out "
                f"of {call.formula!r}."
            )
        is_bound = sample.copies > 1  # the columns of a cbind() are in order
        if len(sample.classes) > 2 and not is_bound:
            sample = replace(sample, response=_in_order(sample.response, call))
        maximum = sample.maximum(sample.design, CumulativeLikelihood)
        return cls(call, sample, maximum, maximum.point, after_selection)

    @property
    def thresholds(self) -> pd.Series:
        """Named "low|high", by the classes on their two sides."""
        return pd.Series(self._limits, self._names).iloc[: self._cuts]

    @property
    def params(self) -> pd.Series:
        """NaN where aliased, and infinite under separation."""
        return pd.Series(self._limits, self._names).iloc[self._cuts :]

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return pd.Series(np.sqrt(np.diag(self.cov_params())), self._names[self._cuts :])

    def cov_params(self, *, thresholds: bool = False) -> pd.DataFrame:
        """The covariance of `params`.

        Parameters
        ----------
        thresholds : bool
            Whether the thresholds follow them.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import mitables as mt
        >>> model = mt.ologit("Sat ~ Cont", mt.datasets.load("housing"))
        >>> model.cov_params(thresholds=True).shape
        (3, 3)
        """
        covariance = finite_covariance(self._maximum, self._uncertainty.covariance)
        order = self._order(thresholds)
        return pd.DataFrame(covariance, self._names, self._names).iloc[order, order]

    @property
    def separation(self) -> dict[str, float]:
        """The coefficients and thresholds whose estimate is infinite, with its sign."""
        limits = zip(self._names, self._limits.tolist(), strict=True)
        return {name: limit for name, limit in limits if math.isinf(limit)}

    @cached_property
    def proportional_odds(self) -> ProportionalOdds | None:
        """The `statistic`, `df` and `pvalue` of a test that each slope is the same at every cut.

        Rare classes are pooled with their neighbours, into `groups`. It is None if even three
        are too sparse, under separation, and for weights that are not cases.
        """
        return proportional_odds(self._maximum) if self._sample.origin.are_cases else None

    def tidy(
        self, level: float = 0.95, *, profile: bool = False, thresholds: bool = False
    ) -> pd.DataFrame:
        """The coefficients, with their intervals and tests.

        Parameters
        ----------
        level : float
            Of the intervals.
        profile : bool
            Take intervals and tests from the profile of the likelihood, and not Wald's. They are so
            anyway where an estimate is infinite.
        thresholds : bool
            Whether the thresholds follow, with Wald intervals.

        Returns
        -------
        DataFrame
            `term`, `estimate`, `std_error`, `conf_low`, `conf_high` and `pvalue`.

        Examples
        --------
        >>> import mitables as mt
        >>> model = mt.ologit("Sat ~ Cont", mt.datasets.load("housing"))
        >>> model.tidy(thresholds=True)["term"].tolist()
        ['Cont[T.High]', 'Low|Medium', 'Medium|High']
        """
        check_probability("level", level)
        return self._table(level, profile).iloc[self._order(thresholds)].reset_index(drop=True)

    def summary(self) -> Summary:
        """The coefficients, the thresholds, the tests and the fit, for people to read."""
        notes = separation_in_words(self.separation)
        if notes and self._sample.origin.are_cases:
            notes.append("The limits and p-value of an infinite coefficient are from its profile.")
        notes += self._check_in_words()
        cuts = self._table(1 - LEVEL, profile=False, most=0).iloc[: self._cuts]
        thresholds = Grid.of(cuts[["term", "estimate", "std_error"]], "Thresholds")
        return summarise(self, "Ordinal logit", self._reading, notes, thresholds)

    @property
    def _odds_of(self) -> str:
        """Two classes need have no order, so neither is called the higher."""
        return f"a higher {self.response}" if self._cuts > 1 else super()._odds_of

    @property
    def _reading(self) -> str:
        if self._cuts == 1:
            return f"There are only two classes, so this is the logit of {self._odds_of}."
        levels = [str(level) for level in self.levels]
        if len(levels) > MOST_LISTED_CLASSES:
            levels = [*levels[:3], "...", levels[-1]]
        return (
            f"Order: {' < '.join(levels)}. An odds ratio is of {self._odds_of}, and is taken to be "
            "the same at every threshold."
        )

    @cached_property
    @serial_blas
    def _case_leverages(self) -> Array:
        rows = self._sample.patterns.rows
        matrix = self._design.matrix(rows)
        slopes, groups = self._slopes(matrix, rows.offset_or_zero)
        owners = self._point.likelihood.owners(self._design.width)
        kept = self._maximum.estimable[owners]
        gradients = slopes[:, :, groups[kept]] * matrix[:, None, owners[kept]]
        gradients = gradients @ self._maximum.contrasts
        return case_leverages(gradients, self._point.fitted, self._point.likelihood.trials)

    @property
    def _cuts(self) -> int:
        return len(self.levels) - 1

    @property
    def _names(self) -> list[str]:
        """In the likelihood's order, where the thresholds take the intercept's place."""
        return [f"{low}|{high}" for low, high in pairwise(self.levels)] + self._design.names[1:]

    @property
    def _limits(self) -> Array:
        return limits_of(self._maximum)

    def _order(self, thresholds: bool) -> list[int]:
        slopes = list(range(self._cuts, len(self._names)))
        return [*slopes, *range(self._cuts)] if thresholds else slopes

    def _table(self, level: float, profile: bool, most: int | None = None) -> pd.DataFrame:
        is_slope = np.arange(len(self._names)) >= self._cuts
        shown = np.zeros(is_slope.size, bool)
        shown[self._cuts :][:most] = True
        if self._sample.origin.are_cases:
            table = self._uncertainty.unbounded_table(level, shown, profile)
        else:
            table = self._uncertainty.table(limits_of(self._maximum), level, shown & profile)
        table.insert(0, "term", self._names)
        table.loc[~is_slope, "pvalue"] = np.nan  # that a threshold is zero is no hypothesis
        return table

    def _coefficients(self, level: float, profile: bool, most: int | None = None) -> pd.DataFrame:
        return self._table(level, profile, most).iloc[self._cuts :].reset_index(drop=True)

    def _probabilities(self, matrix: Array, offset: Array) -> Array:
        thresholds, slopes = np.split(np.nan_to_num(self._maximum.coefficients), [self._cuts])
        return class_probabilities(thresholds, matrix[:, 1:] @ slopes + offset)

    def _slopes(self, matrix: Array, offset: Array) -> tuple[Array, Array]:
        """By each threshold, and last by the linear predictor."""
        fitted = self._probabilities(matrix, offset)
        below = np.cumsum(fitted, axis=1)[:, :-1]
        above = np.cumsum(fitted[:, ::-1], axis=1)[:, -2::-1]
        signs = -np.diff(np.eye(len(self.levels)))  # a cut gives to the class below it
        by_cut = (below * above)[:, None] * signs
        slopes = np.dstack([by_cut, -by_cut.sum(axis=2)])
        return slopes, np.minimum(np.arange(len(self._names)), self._cuts)

    def _log_odds_ratios(self, difference: Array) -> Array:
        return np.append(np.zeros(self._cuts), difference[1:])[None]

    def _check_in_words(self) -> list[str]:
        if self._cuts < 2 or not self.terms:
            return []
        test = self.proportional_odds
        if test is None:
            reason = "there are too few cases in some classes or at some values"
            if not self._sample.origin.are_cases:
                reason = "the test is for cases, not weights"
            return [f"Proportional odds are not tested: {reason}."]
        figures = f"χ² = {test.statistic:,.2f} on {test.df:,} df, {p_equals(test.pvalue)}"
        if test.groups < len(self.levels):
            figures += f", with the classes pooled into {test.groups}"
        if test.pvalue >= LEVEL:
            return [f"No departure from proportional odds is found ({figures})."]
        return [
            f"The odds are not proportional ({figures}), so an odds ratio is an average of "
            "unlike ones. mt.logit gives each class its own."
        ]


def _in_order(response: Response, call: Call) -> Response:
    """With its classes from the lowest, which a categorical of ranges need not list first."""
    scale = response.scale
    if scale.scores is None or np.isnan(scale.scores).any():
        levels = [str(Literal(0, str(level))) for level in scale.levels]
        listed = ", ".join(levels) if len(levels) <= MOST_QUOTED_LEVELS else "..."
        raise DataError(
            f"The classes of the response {response.name!r} have no order. Rearrange them from "
            f"the lowest in ordered({call.response}, levels = c({listed})), or use mt.logit."
        )
    order = np.argsort(scale.scores, kind="stable")
    ranks = np.argsort(order).astype(response.classes.dtype)
    return Response(response.name, ranks[response.classes], scale.subset(order.tolist()))

"""How well a regression knows its coefficients, and the table that says so."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mitables.errors import MitablesError
from mitables.inference.few_clusters import RegressionLeverage, Worth
from mitables.kernels.jit import Array, serial_blas
from mitables.models.intervals import Widening, coefficient_table, wald_table
from mitables.models.likelihood import Point
from mitables.models.maximum import Maximum
from mitables.models.sample import Sample
from mitables.models.sampled import coefficient_covariance, leverage
from mitables.models.sparse.cases import CaseScores
from mitables.models.sparse.wald import widening
from mitables.models.unbounded import unbounded_table


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Coefficients are in the likelihood's order, aliased or not."""

    sample: Sample
    maximum: Maximum  # with no penalty
    point: Point  # where the estimates are
    scores: CaseScores  # at the maximum

    @cached_property
    def covariance(self) -> Array:
        """All intervals are from this."""
        return coefficient_covariance(self.sample, self.maximum, self.point)

    def table(self, values: Array, level: float, profiled: Array) -> pd.DataFrame:
        """A row for each coefficient. Only cases have a likelihood to profile."""
        if self.sample.origin.are_cases:
            table = coefficient_table(self.maximum, self.point, level, profiled)
            return self._widened(table, level, profiled)
        if self.sample.survey is not None and profiled.any():
            raise MitablesError("A survey has no likelihood to profile. Leave out profile=True.")
        errors = np.sqrt(np.diag(self.covariance))
        return wald_table(values, errors, level, self.worth(np.eye(values.size)))

    def unbounded_table(self, level: float, shown: Array, profile: bool) -> pd.DataFrame:
        """The same for cases with no penalty, where an infinite estimate has one limit."""
        table = unbounded_table(self.maximum, level, shown, profile)
        return self._widened(table, level, shown & profile)

    @serial_blas
    def worth(self, gradients: Array) -> Worth:
        """Of the variances of these functions [estimate, coefficient]."""
        if self.sample.survey is None:
            return Worth.of_cases()
        contrasts = gradients[:, ~np.isnan(self.maximum.coefficients)] @ self.maximum.contrasts
        return self._leverage.each(self.point.factor.solve(contrasts.T))

    def widening(self, contrasts: Array) -> Widening:
        """Of these contrasts of the point's coefficients."""
        if self.point is not self.maximum.point or not self.sample.origin.are_cases:
            return Widening.none(len(contrasts))
        return widening(self.scores, contrasts)

    @cached_property
    def coefficient_widening(self) -> Widening:
        maximum = self.maximum
        sides = [maximum.spread(side, fill=1.0) for side in self.widening(maximum.contrasts)]
        return Widening(*np.where(maximum.infinite == 0, sides, 1.0))

    @cached_property
    def _leverage(self) -> RegressionLeverage:
        return leverage(self.sample, self.point)

    def _widened(self, table: pd.DataFrame, level: float, profiled: Array) -> pd.DataFrame:
        """With the widening in the limits and p-values of its Wald rows."""
        factors = self.coefficient_widening
        estimates, errors = table["estimate"].to_numpy(), table["std_error"].to_numpy()
        rows = (factors.greater > 1) & ~profiled & np.isfinite(errors)
        if rows.any():
            own = Widening(factors.below[rows], factors.above[rows])
            wider = wald_table(estimates[rows], errors[rows], level, Worth.of_cases(), own)
            columns = ["conf_low", "conf_high", "pvalue"]
            table.loc[rows, columns] = wider[columns].to_numpy()
        return table

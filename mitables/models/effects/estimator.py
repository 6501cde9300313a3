"""Contrasts of a fit's coefficients: which are estimable, and their errors and limits."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from mitables.inference.rao_scott import linearised_errors
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.models.intervals import wald_table
from mitables.models.profile import profile
from mitables.models.sampled import score_covariance
from mitables.models.unbounded import one_sided
from mitables.progress import Progress
from mitables.tables.fourfold import critical_z

if TYPE_CHECKING:
    from mitables.models.regression import RegressionFit

OFF_THE_SPAN = 1e-7  # the share of a row that may lie outside the design's rows, as rounding


class LogRatio(NamedTuple):
    estimate: float = math.nan
    std_error: float = math.nan
    conf_low: float = math.nan
    conf_high: float = math.nan
    pvalue: float = math.nan


@dataclass(frozen=True, eq=False)
class Estimator:
    fit: "RegressionFit"
    level: float

    def odds_ratios(self, differences: Array) -> pd.DataFrame:
        """A row for each difference of two rows of the design, and each event in turn."""
        rows: list[LogRatio] = []
        estimable = self._estimable(differences)
        with Progress(enabled=True) as progress:
            for difference, is_estimable in zip(differences, estimable, strict=True):
                gradients = self.fit._log_odds_ratios(difference)
                if not rows:
                    progress.start("Contrasts", len(differences) * len(gradients))
                for gradient in gradients:
                    rows.append(self._log_ratio(gradient) if is_estimable else LogRatio())
                    progress.advance(1)
        table = pd.DataFrame(rows, columns=LogRatio._fields)
        scaled = ["estimate", "conf_low", "conf_high"]
        with np.errstate(over="ignore"):
            table[scaled] = np.exp(table[scaled])
        table["estimable"] = table["estimate"].notna()
        return table.rename(columns={"estimate": "odds_ratio"})

    def _log_ratio(self, gradient: Array) -> LogRatio:
        fit = self.fit
        contrast = self._working(gradient[None])[0]
        if not contrast.any():
            return LogRatio(0, 0, 0, 0)
        estimate = float(contrast @ fit._point.coefficients)
        error = float(self._errors(gradient[None])[0])
        if self._profiles:
            found = profile(fit._point, contrast, critical_z(self.level))
            pvalue = math.exp(chi2_log_tail(found.statistic, 1))
            return LogRatio(estimate, error, found.low, found.high, pvalue)
        if not fit._is_penalised and (sign := int(fit._maximum.runaway(contrast[None])[0])):
            if not fit._sample.origin.are_cases:
                return LogRatio(sign * math.inf)
            low, high, pvalue = one_sided(fit._maximum, contrast, sign, self.level)
            if math.isinf(low) and math.isinf(high):  # a difference of two infinities
                return LogRatio()
            return LogRatio(sign * math.inf, math.nan, low, high, pvalue)
        worth = fit._uncertainty.worth(gradient[None])
        widening = fit._uncertainty.widening(contrast[None])
        table = wald_table(np.array([estimate]), np.array([error]), self.level, worth, widening)
        return LogRatio(**table.iloc[0])

    def _errors(self, gradients: Array) -> Array:
        """By the delta method, from the fit's factor: a covariance would swamp differences."""
        fit = self.fit
        working = self._working(gradients)
        influences = fit._point.factor.solve(working.T).T
        for_cases = np.maximum((working * influences).sum(axis=1), 0)
        if fit._sample.origin.are_cases:
            return np.sqrt(for_cases)
        if fit._sample.survey is None:
            return np.full(for_cases.size, np.nan)
        variances = (influences @ self._score_covariance * influences).sum(axis=1)
        is_unbounded = np.any(gradients[:, fit._maximum.infinite != 0], axis=1)
        return np.where(is_unbounded, np.nan, linearised_errors(variances, for_cases))

    @cached_property
    def _score_covariance(self) -> Array:
        return score_covariance(self.fit._sample, self.fit._point)

    @property
    def _profiles(self) -> bool:
        """As the fit does for its coefficients."""
        return self.fit._is_penalised and self.fit._sample.origin.are_cases

    def _working(self, gradients: Array) -> Array:
        """From the design's coefficients to those of the fit's well-conditioned basis."""
        maximum = self.fit._maximum
        return gradients[:, maximum.estimable[self._owners]] @ maximum.contrasts

    def _estimable(self, matrix: Array) -> Array:
        """Whether each row is a combination of those that were fitted."""
        if self.fit._maximum.estimable.all():
            return np.ones(len(matrix), bool)
        unseen, sizes = self._unseen_directions
        rounding = OFF_THE_SPAN * (np.abs(matrix) @ np.abs(unseen) + sizes)
        return ~np.any(np.abs(matrix @ unseen) > rounding, axis=1)

    @cached_property
    def _unseen_directions(self) -> tuple[Array, Array]:
        """For each aliased column, the coefficients that change no fitted value, and its size."""
        kept = self.fit._maximum.estimable
        matrix = self.fit._sample.matrix(self.fit._design, self.fit._family)
        sizes = np.abs(matrix).max(axis=0)
        unseen = np.eye(kept.size)[:, ~kept]
        recipes = np.linalg.lstsq(matrix[:, kept] / sizes[kept], matrix[:, ~kept], rcond=None)[0]
        unseen[kept] = -recipes / sizes[kept, None]
        return unseen, sizes[~kept]

    @cached_property
    def _owners(self) -> Array:
        return self.fit._point.likelihood.owners(self.fit._design.width)

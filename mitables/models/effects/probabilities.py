"""Probabilities from a fit, and their means, with limits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit

from mitables.design.design import Rows
from mitables.kernels.jit import Array, spans
from mitables.models.effects.estimator import Estimator

if TYPE_CHECKING:
    from mitables.models.predictive import PredictiveFit

BATCH_VALUES = 1 << 20
# Beyond so many patterns, a profile for each predicted row would be too slow.
MOST_PROFILED_PATTERNS = 100


@dataclass(frozen=True, eq=False)
class ProbabilityEstimator(Estimator):
    fit: "PredictiveFit"

    def mean_probabilities(self, rows: Rows, shares: Array) -> pd.DataFrame:
        """A row for each class. The mean is estimable if each of its terms is."""
        if rows.size == 1:
            return self.probabilities(rows)
        classes = len(self.fit.levels)
        mean = np.zeros((1, classes))
        gradients = np.zeros((classes, self._owners.size))
        for span, matrix, offset in self._batches(rows):
            mean += shares[span] @ self._fitted(matrix, offset)
            slopes, groups = self.fit._slopes(matrix, offset)
            sums = np.tensordot(slopes * shares[span, None, None], matrix, (0, 0))
            gradients += sums[:, groups, self._owners]
        return self._with_limits(mean, gradients)

    def probabilities(self, rows: Rows) -> pd.DataFrame:
        """A row for each row, and each class in turn."""
        tables = []
        for _, matrix, offset in self._batches(rows):
            slopes, groups = self.fit._slopes(matrix, offset)
            gradients = slopes[:, :, groups] * matrix[:, None, self._owners]
            table = self._with_limits(self._fitted(matrix, offset), gradients)
            if self._profiles_probabilities:
                table[["conf_low", "conf_high"]] = self._profiled(matrix, offset)
            tables.append(table)
        return pd.concat(tables, ignore_index=True)

    def _with_limits(self, fitted: Array, gradients: Array) -> pd.DataFrame:
        """The limits are symmetric in the log-odds, which keeps them between 0 and 1."""
        rest = (fitted @ (1 - np.eye(fitted.shape[1]))).ravel()  # with no rounding near 1
        own = fitted.ravel()
        gradients = gradients.reshape(-1, self._owners.size)
        errors = self._errors(gradients)
        worth = self.fit._uncertainty.worth(gradients)
        errors = np.where(np.isnan(own), np.nan, errors)
        is_certain = own * rest == 0
        with np.errstate(divide="ignore", invalid="ignore"):
            log_odds = np.log(own) - np.log(rest)
            margins = worth.margins(errors, self.level) / (own * rest)
            low = np.where(is_certain, 0, expit(log_odds - margins))
            high = np.where(is_certain, 1, expit(log_odds + margins))
        columns = {"probability": own, "std_error": errors, "conf_low": low, "conf_high": high}
        return pd.DataFrame(columns | {"estimable": ~np.isnan(own)})

    @property
    def _profiles_probabilities(self) -> bool:
        """One row's probability is a contrast, if there are two classes."""
        patterns, classes = self.fit._point.likelihood.counts.shape
        return self._profiles and classes == 2 and patterns <= MOST_PROFILED_PATTERNS

    def _profiled(self, matrix: Array, offset: Array) -> Array:
        distinct, which = np.unique(matrix, axis=0, return_inverse=True)
        limits = np.full((len(distinct), 2), np.nan)
        for row in np.flatnonzero(self._estimable(distinct)):
            found = self._log_ratio(distinct[row])
            limits[row] = found.conf_low, found.conf_high
        of_event = limits[which.ravel()] + offset[:, None]
        return expit(np.hstack([-of_event[:, ::-1], of_event])).reshape(-1, 2)

    def _fitted(self, matrix: Array, offset: Array) -> Array:
        fitted = self.fit._probabilities(matrix, offset)
        return np.where(self._estimable(matrix)[:, None], fitted, np.nan)

    def _batches(self, rows: Rows) -> Iterator[tuple[slice, Array, Array]]:
        size = BATCH_VALUES // (self._owners.size * len(self.fit.levels))
        for span in spans(rows.size, size) or [slice(0)]:
            some = rows.take(span)
            yield span, self.fit._design.matrix(some), some.offset_or_zero

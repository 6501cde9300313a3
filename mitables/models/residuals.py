"""How far each row of the user's data lies from a regression."""

from dataclasses import dataclass

import numpy as np
from scipy.special import kl_div

from mitables.kernels.jit import Array

RESIDUALS = ("raw", "pearson", "deviance", "standardized")
EXACT = 1e-10  # a leverage this close to one leaves a residual no room


def standardized(pearson: Array, leverage: Array) -> Array:
    """NaN where the fit must be exact."""
    free = 1 - leverage
    return pearson / np.sqrt(np.where(free > EXACT, free, np.nan))


def cooks_distances(residuals: Array, leverage: Array, rank: int) -> Array:
    """From standardized residuals."""
    return residuals**2 * leverage / (1 - leverage) / rank


def case_leverages(gradients: Array, fitted: Array, trials: Array) -> Array:
    """What one case of each pattern has of the expected information, in coefficients.

    `gradients` [pattern, class, coefficient] are those of the probabilities `fitted`.
    """
    weights = trials[:, None] / np.where(fitted > 0, fitted, np.inf)
    weighted = (gradients * np.sqrt(weights)[:, :, None]).reshape(fitted.size, -1)
    basis = np.linalg.qr(weighted).Q
    return (basis**2).reshape(trials.size, -1).sum(axis=1) / trials


@dataclass(frozen=True, eq=False)
class RowFit:
    """Arrays are [row, class]. A row with no cases has residuals of zero, but for the raw."""

    counts: Array
    fitted: Array  # probabilities

    @property
    def trials(self) -> Array:
        return self.counts.sum(axis=1)

    @property
    def raw(self) -> Array:
        """The observed shares less the probabilities."""
        return self.counts / np.where(self.trials > 0, self.trials, np.nan)[:, None] - self.fitted

    @property
    def pearson(self) -> Array:
        expected = self._expected
        return (self.counts - expected) / np.sqrt(np.where(expected > 0, expected, 1))

    @property
    def deviance(self) -> Array:
        roots = np.sqrt(2 * np.maximum(kl_div(self.counts, self._expected), 0))
        return np.copysign(roots, self.counts - self._expected)

    @property
    def _expected(self) -> Array:
        return self.trials[:, None] * np.nan_to_num(self.fitted)


def of_event(by_class: Array) -> Array:
    """Two classes' residuals as one, with the sum of their squares and the sign of the event's."""
    others, events = by_class.T
    return np.copysign(np.hypot(others, events), events - others)

"""Firth's penalty for logits: half the log-determinant of the information.

Its score is that of the counts with half of each cell's leverage added.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from mitables.kernels.jit import Array, kernel, serial_blas
from mitables.models.likelihood import Likelihood, Point
from mitables.models.logit.likelihood import LogitLikelihood, LogitPoint
from mitables.models.newton import ConvergenceError, maximise

# Under separation the penalised likelihood can have several peaks. Plain fits to counts with these
# shares of the average leverage added are starts near the data, and further towards infinity.
STARTS = (1, 0.1, 0.01)
MOST_INFLATION = 1e9  # of a variance, beyond which cross-products have too few digits left
MOST_RETREATS = 20


@serial_blas
def firth_maximum(plain: Point, is_separated: bool) -> Point:
    """The penalised fit, given the unpenalised one."""
    of = plain.likelihood
    likelihood = FirthLikelihood(of.columns, of.counts, of.offset)
    if not is_separated:
        return maximise(_within_reach(likelihood, plain.coefficients))
    peaks = []
    coefficients = likelihood.start()
    for share in STARTS:
        with suppress(ConvergenceError):
            coefficients = maximise(likelihood.smoothed(share).at(coefficients), 1e-3).coefficients
            peaks.append(maximise(_within_reach(likelihood, coefficients), 1e-8))
    if not peaks:
        raise ConvergenceError
    return maximise(max(peaks, key=lambda peak: round(peak.value, 5)), 1e-16)


def _within_reach(likelihood: Likelihood, coefficients: Array) -> Point:
    """Retreat from log-odds so large that the information underflows."""
    for _ in range(MOST_RETREATS):
        point = likelihood.at(coefficients)
        if np.isfinite(point.value):
            return point
        coefficients = coefficients / 2
    raise ConvergenceError


class FirthLikelihood(LogitLikelihood):
    def at(self, coefficients: Array) -> "FirthPoint":
        return FirthPoint(self, coefficients)

    def smoothed(self, share: float = 1) -> Likelihood:
        """A likelihood with one peak, as if every pattern had the same leverage."""
        added = share * self.columns.width / (2 * len(self.counts))
        return LogitLikelihood(self.columns, self.counts + added, self.offset)


@dataclass(frozen=True, eq=False)
class _Penalty:
    log_determinant: float
    added: Array  # [pattern, class]


class FirthPoint(LogitPoint):
    exact_curvature: ClassVar[bool] = False

    @cached_property
    def value(self) -> float:
        source = self._careful_penalty or self.factor
        return self.log_likelihood + source.log_determinant / 2

    @cached_property
    def gradient(self) -> Array:
        return self._score(self.likelihood.counts + self._added)

    @cached_property
    def leverages(self) -> Array:
        if self._careful_penalty:
            return 2 * self._careful_penalty.added.sum(axis=1)
        return np.maximum(self._pair_leverages.sum(axis=1), 0)

    @cached_property
    def curvature(self) -> Array:
        """As if the leverages stood still, when the penalty acts like extra trials.

        This is exact for a saturated model, and always leads uphill.
        """
        of = self.likelihood
        extra = self.leverages * (of.others + 1) / (2 * of.others)
        return of.information(self.fitted, of.trials + extra)

    @property
    def _added(self) -> Array:
        if self._careful_penalty:
            return self._careful_penalty.added
        return _halves_by_class(self._pair_leverages, self.likelihood.others + 1)

    @cached_property
    def _careful_penalty(self) -> _Penalty | None:
        """From a QR of the weighted design, if the weights differ too much for cross-products."""
        from scipy.linalg import qr

        with np.errstate(over="ignore", invalid="ignore"):
            inflation = np.diag(self.factor.inverse) * np.diag(self.information)
        if not self.factor.singular and (inflation < MOST_INFLATION).all():
            return None
        of = self.likelihood
        identity = np.eye(of.others + 1)
        rest = self.fitted @ (1 - identity)
        centred = np.where(identity, rest[:, None], -self.fitted[:, None])[:, :, 1:]
        centred *= np.sqrt(of.trials[:, None] * self.fitted)[:, :, None]
        rows = np.einsum("iab,ic->iabc", centred, of.columns.values).reshape(self.fitted.size, -1)
        order = np.argsort(-np.abs(rows).max(axis=1))  # heavy rows first, or they swamp the light
        q, r, _ = qr(rows[order], mode="economic", pivoting=True, check_finite=False)
        leverages = np.empty(order.size)
        leverages[order] = (q**2).sum(axis=1)
        with np.errstate(divide="ignore"):
            log_determinant = 2 * np.log(np.abs(np.diag(r))).sum()
        return _Penalty(float(log_determinant), leverages.reshape(self.fitted.shape) / 2)


@kernel
def _halves_by_class(pair_leverages: Array, classes: int) -> Array:
    """Each class takes half the leverage of each of its pairs."""
    halves = np.zeros((len(pair_leverages), classes))
    for a in range(1, classes):
        for b in range(a):
            pair = a * (a - 1) // 2 + b
            for row in range(len(halves)):
                halves[row, a] += pair_leverages[row, pair] / 2
                halves[row, b] += pair_leverages[row, pair] / 2
    return halves

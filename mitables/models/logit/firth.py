"""Firth's penalty for logits: half the log-determinant of the information.

Its score is that of the counts with half of each cell's leverage added.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.logit.likelihood import LogitLikelihood, LogitPoint
from mitables.models.logit.pairs import halves_by_class

FEW_EXTRA = 1.5  # times the trials, which no pattern of a binary logit of cases exceeds
MOST_INFLATION = 1e9  # of a variance, beyond which cross-products have too few digits left


class FirthLikelihood(LogitLikelihood):
    def at(self, coefficients: Array) -> "FirthPoint":
        return FirthPoint(self, coefficients)

    def augmented(self, added: Array | float) -> LogitLikelihood:
        """A likelihood with one peak, in which these counts stand for the penalty."""
        return LogitLikelihood(self.columns, self.counts + added, self.offset)


@dataclass(frozen=True, eq=False)
class _Penalty:
    log_determinant: float
    added: Array  # [pattern, class]


class FirthPoint(LogitPoint):
    likelihood: FirthLikelihood
    exact_curvature: ClassVar[bool] = False

    @cached_property
    def value(self) -> float:
        source = self._careful_penalty or self.factor
        return self.log_likelihood + source.log_determinant / 2

    @cached_property
    def gradient(self) -> Array:
        return self._score(self.likelihood.counts + self.added)

    @cached_property
    def leverages(self) -> Array:
        if self._careful_penalty:
            return 2 * self._careful_penalty.added.sum(axis=1)
        return np.maximum(np.einsum("ip->i", self._pair_leverages), 0)

    @cached_property
    def curvature(self) -> Array:
        """As if the leverages stood still, when the penalty acts like extra trials.

        This is exact for a saturated model. Where they are few, the information is near enough for
        secants to do the rest, and the value has already paid for it.
        """
        of = self.likelihood
        extra = self.leverages * (of.others + 1) / (2 * of.others)
        if (extra <= FEW_EXTRA * of.trials).all():
            return self.information
        return of.information(self.fitted, of.trials + extra)

    @cached_property
    def added(self) -> Array:
        """The counts [pattern, class] whose score here is the penalty's."""
        if self._careful_penalty:
            return self._careful_penalty.added
        return halves_by_class(self._pair_leverages, self.likelihood.others + 1)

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

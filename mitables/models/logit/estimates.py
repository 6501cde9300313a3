"""A logit's coefficients: by maximum likelihood, or by Firth's penalty under separation."""

from dataclasses import dataclass

import numpy as np

from mitables.kernels.jit import Array, serial_blas
from mitables.models.likelihood import Point
from mitables.models.logit.firth import FirthLikelihood
from mitables.models.logit.peaks import firth_maximum
from mitables.models.maximum import Maximum


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays are [class - 1, column], with NaN for a column that is aliased."""

    maximum: Maximum
    point: Point

    @classmethod
    def of(cls, maximum: Maximum, firth: bool) -> "Estimates":
        is_separated = bool(maximum.infinite.any())
        if firth or is_separated:
            return cls(maximum, firth_maximum(maximum.point, is_separated))
        return cls(maximum, maximum.point)

    @property
    def firth(self) -> bool:
        return isinstance(self.point.likelihood, FirthLikelihood)

    @property
    def infinite(self) -> Array:
        """The sign of the infinity that each unpenalised estimate runs to, or 0."""
        return self._by_class(self.maximum.infinite)

    @property
    def values(self) -> Array:
        return self._by_class(self.maximum.spread(self.maximum.contrasts @ self.point.coefficients))

    @property
    def limits(self) -> Array:
        """`values`, but infinite where they run away with no penalty to hold them."""
        runs_away = (self.infinite != 0) & (not self.firth)
        return np.where(runs_away, np.copysign(np.inf, self.infinite), self.values)

    @property
    def fitted(self) -> Array:
        """Probabilities [pattern, class]."""
        return self.point.fitted

    @property
    @serial_blas
    def leverages(self) -> Array:
        """Each pattern's."""
        return self.point.leverages

    def _by_class(self, flat: Array) -> Array:
        return flat.reshape(self.point.likelihood.counts.shape[1] - 1, -1)

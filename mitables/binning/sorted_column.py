"""A numeric column in order, beside its classes: what every supervised rule starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.data.intervals import cut_between, quantile_breaks
from mitables.kernels.jit import Array
from mitables.tables.cells import sum_by


@dataclass(frozen=True, eq=False)
class WeightedClasses:
    classes: Array
    width: int
    weights: Array | None

    def against(self, codes: Array, size: int) -> Array:
        """The counts [code, class]."""
        keys = codes.astype(np.int64) * self.width + self.classes
        return sum_by(keys, self.weights, size * self.width).reshape(size, self.width)

    def take(self, rows: Array) -> "WeightedClasses":
        weights = None if self.weights is None else self.weights[rows]
        return WeightedClasses(self.classes[rows], self.width, weights)


@dataclass(frozen=True, eq=False)
class SortedColumn:
    """The known values. A *break* is the position of the first row after a cut."""

    values: Array
    response: WeightedClasses
    missing: Array  # the class counts where the value is missing

    @classmethod
    def of(cls, numbers: Array, response: WeightedClasses) -> "SortedColumn":
        unknown = np.isnan(numbers)
        if unknown.any():  # sorting is several times slower with NaN
            known = np.flatnonzero(~unknown)
            order, missing = known[np.argsort(numbers[known])], response.against(unknown, 2)[1]
        else:
            order, missing = np.argsort(numbers), np.zeros(response.width)
        return cls(numbers[order], response.take(order), missing)

    @cached_property
    def breaks(self) -> Array:
        """Every place where a cut could go."""
        return np.flatnonzero(self.values[1:] != self.values[:-1]) + 1

    @cached_property
    def _running_totals(self) -> Array:
        ends, weights = np.append(self.breaks, self.values.size), self.response.weights
        return ends if weights is None else np.cumsum(weights)[ends - 1]

    def quantile_breaks(self, count: int) -> Array:
        if not self.breaks.size:
            return self.breaks
        return self.breaks[quantile_breaks(self._running_totals, count) - 1]

    def counts(self, breaks: Array) -> Array:
        """The counts [bin, class] between these breaks."""
        edges = np.concatenate([[0], breaks, [self.values.size]])
        lengths = edges[1:] - edges[:-1]
        return self.response.against(np.repeat(np.arange(lengths.size), lengths), lengths.size)

    def cuts(self, breaks: Array, slack: float = 0.25) -> tuple[float, ...]:
        pairs = zip(self.values[breaks - 1].tolist(), self.values[breaks].tolist(), strict=True)
        return tuple(cut_between(low, high, slack) for low, high in pairs)

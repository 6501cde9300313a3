"""Numeric columns in order, beside their classes: what every binning rule starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mitables.data.intervals import cut_between
from mitables.kernels.counting import count_strata
from mitables.kernels.cuts import quantile_runs
from mitables.kernels.jit import Array


@dataclass(frozen=True, eq=False)
class WeightedClasses:
    classes: Array
    width: int
    weights: Array | None

    def against(self, codes: Array, size: int) -> Array:
        """The counts [code, class]."""
        dtype = np.int64 if self.weights is None else self.weights.dtype
        counts = np.zeros((self.width, size), dtype)
        count_strata(codes, self.classes, self.weights, counts)
        return counts.T

    def take(self, rows: Array) -> "WeightedClasses":
        weights = None if self.weights is None else self.weights[rows]
        return WeightedClasses(self.classes[rows], self.width, weights)


class Runs(NamedTuple):
    """Each column's known values in a few runs. The arrays are padded to the most runs."""

    sizes: Array  # how many runs each column has
    breaks: Array  # [column, run]: the row after each run
    counts: Array  # [column, run, class]; the missing values follow the last run


@dataclass(frozen=True, eq=False)
class SortedColumns:
    """Arrays are [column, row], with missing values last.

    A *break* is the position of the first row after a cut.
    """

    values: Array
    known: Array  # how many values each column has
    classes: Array
    weights: Array | None
    width: int

    @classmethod
    def of(cls, columns: Sequence[Array], response: WeightedClasses) -> "SortedColumns":
        values = np.array(columns, float)
        rows = values.shape[1]
        known = np.full(len(values), rows)
        orders = np.empty(values.shape, np.intp)
        has_gaps = np.isnan(values.min(axis=1)).tolist()
        for j, numbers in enumerate(columns):
            if has_gaps[j]:  # sorting is several times slower with NaN
                unknown = np.isnan(numbers)
                present = np.flatnonzero(~unknown)
                known[j] = present.size
                orders[j] = np.append(present[numbers[present].argsort()], np.flatnonzero(unknown))
            else:
                orders[j] = numbers.argsort()
            numbers.take(orders[j], out=values[j], mode="clip")  # "raise" would buffer it
        classes = response.classes.astype(np.uint32).take(orders)
        weights = None if response.weights is None else response.weights.astype(float).take(orders)
        return cls(values, known, classes, weights, response.width)

    def quantile_runs(self, count: int, each_value_up_to: int = 0) -> Runs:
        """About `count` equal runs; but one for each value, in a column with so few."""
        columns, rows = self.values.shape
        most = min(max(count, each_value_up_to), rows)
        runs = Runs(
            np.empty(columns, np.int64),
            np.empty((columns, most), np.int64),
            np.zeros((columns, most + 1, self.width)),
        )
        quantile_runs(
            self.values, self.known, self.classes, self.weights, count, each_value_up_to, *runs
        )
        return runs

    def cuts(self, column: int, breaks: Sequence[int], slack: float = 0.25) -> tuple[float, ...]:
        value = self.values[column].item
        return tuple(cut_between(value(row - 1), value(row), slack) for row in breaks)

"""Some rows of a counter, for work whose results add up over all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from mitables.kernels.counting import add_by_level
from mitables.kernels.jit import Array, map_threads, spans, thread_count
from mitables.kernels.vectors import LANES, aligned_lanes

Sums: TypeAlias = Sequence[Array]


@dataclass(frozen=True, eq=False)
class Batch:
    """Column c is in row `slots[c]` of `codes`."""

    codes: Array
    slots: Array
    span: slice
    weights: Array  # the cases that each row stands for
    rows: Array | None = None  # within the span, if not all
    threaded: bool = False  # whether its work may start threads, since no other batch is running

    @property
    def size(self) -> int:
        return self.weights.size

    def column(self, column: int) -> Array:
        codes = self.codes[self.slots[column], self.span]
        return codes if self.rows is None else codes.take(self.rows)

    def keep(self, rows: Array) -> "Batch":
        return replace(self, rows=rows, weights=self.weights[rows])

    def level_sums(self, columns: Array, starts: Array, values: Array) -> Array:
        """Sum `values` [lane, row] by each column's levels, which begin at `starts`: [level, lane].

        It is in single precision, which suits a screen.
        """
        groups = -(-len(values) // LANES)
        lanes = aligned_lanes(groups, self.size)
        for group in range(groups):
            some = values[group * LANES : (group + 1) * LANES]
            lanes[group, :, : len(some)] = some.T
        sums = aligned_lanes(groups, starts[-1])
        slots = self.slots[columns]

        def add(part: slice) -> None:
            add_by_level(self.codes, slots[part], self.span.start, starts[part], lanes, sums)

        parts = spans(columns.size, -(-columns.size // thread_count()))
        map_threads(add, parts, self.threaded * columns.size * self.size * groups / 2)
        return np.hstack(list(sums), dtype=float)[:, : len(values)]


Work: TypeAlias = Callable[[Batch], Sums]


def add_sums(first: Sums, second: Sums) -> Sums:
    return [a + b for a, b in zip(first, second, strict=True)]

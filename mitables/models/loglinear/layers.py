"""Three-way tables with many strata, fitted from the strata that carry information."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.errors import DataError, listing
from mitables.kernels.jit import Array
from mitables.models.loglinear.estimate import Estimate, estimate
from mitables.models.loglinear.margins import Grouping, MarginSystem
from mitables.tables.cells import Cells

MOST_LAYERED_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Layers:
    """The strata in which both X and Y vary. Every model here fits the others exactly."""

    counts: Array  # [stratum, x, y]
    examples: tuple[Array, Array, Array]  # a cell of the table with each stratum, x and y

    @classmethod
    def of(cls, cells: Cells, x: list[int], y: list[int], z: list[int]) -> "Layers":
        varies = np.ones(cells.counts.size, bool)
        strata, rows, columns = keys = [cells.keys(axes) for axes in (z, x, y)]
        for levels in (rows, columns):
            some = np.empty(strata.max() + 1, np.int64)
            some[strata] = levels
            varies &= np.bincount(strata, levels != some[strata])[strata] > 0
        kept = np.flatnonzero(varies)
        found = [np.unique(key[kept], return_index=True, return_inverse=True) for key in keys]
        depth, height, width = shape = [levels.size for levels, _, _ in found]
        if depth * height * width > MOST_LAYERED_CELLS:
            raise DataError(
                f"The table of {listing(cells.names)} is too large to fit: {height:,} × {width:,} "
                f"levels in {depth:,} strata, where the limit is {MOST_LAYERED_CELLS:,} cells. "
                "Merge levels, or condition on less."
            )
        counts = np.zeros(shape, cells.counts.dtype)
        counts[tuple(codes for _, _, codes in found)] = cells.counts[kept]
        first, second, third = (kept[example] for _, example, _ in found)
        return cls(counts, (first, second, third))

    @cached_property
    def independence(self) -> Array:
        """The fitted counts if X and Y are independent in each stratum."""
        rows, columns = self.counts.sum(axis=2).astype(float), self.counts.sum(axis=1)
        return rows[:, :, None] * (columns / rows.sum(axis=1, keepdims=True))[:, None, :]

    @cached_property
    def live(self) -> Array:
        """The cells in no empty row or column, on which the designs are defined."""
        return self.independence > 0

    def design(self, associated: bool) -> MarginSystem:
        """[XZ][YZ], with [XY] if `associated`."""
        (k, i, j), (depth, height, width) = np.nonzero(self.live), self.counts.shape
        blocks = [Grouping(k * height + i, depth * height), Grouping(k * width + j, depth * width)]
        if associated:
            blocks.append(Grouping(i * width + j, height * width))
        return MarginSystem((k.size,), blocks=tuple(blocks))

    def fit(self, design: MarginSystem, pattern: Array | float = 1.0) -> Estimate:
        """The fit on the live cells, as a multiple of an X × Y `pattern`."""
        return estimate(design, self.counts[self.live], (self.independence * pattern)[self.live])

    def spread(self, values: Array) -> Array:
        """Values of the live cells, as an array [stratum, x, y]."""
        full = np.zeros(self.counts.shape)
        full[self.live] = values
        return full

"""An X × Y table in each stratum, reduced to what its tests need: G² and the margins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.inference.adequacy import ExpectedCounts
from mitables.kernels.jit import Array
from mitables.tables.cells import sum_by


@dataclass(frozen=True, eq=False)
class Margins:
    """The distinct pairs of margins among the strata that have any df."""

    bounds: Array  # [pair, 4]: the slices of `totals` that are its rows, then its columns
    signatures: Array  # the same under any relabelling
    pair_of_stratum: Array
    example: Array  # a stratum with each pair
    copies: Array


@dataclass(frozen=True, eq=False)
class Strata:
    """Only strata with any df are kept, and only their non-empty rows and columns."""

    totals: Array  # each stratum's row totals, then its column totals, each in increasing order
    starts: Array  # [stratum, 2]: where those begin
    lengths: Array  # [stratum, 2]
    sizes: Array
    deviances: Array
    cell_terms: Array  # each stratum's Σ n log n

    @classmethod
    def of_cells(cls, x: Array, y: Array, strata: Array, counts: Array) -> "Strata":
        """From occupied cells, given as the number of their row, column and stratum."""
        span, size = int(max(x.max(), y.max())) + 1, int(strata.max()) + 1
        keys = np.concatenate([2 * strata * span + x, (2 * strata + 1) * span + y])
        lines, line_of_cell = np.unique(keys, return_inverse=True)
        totals = sum_by(line_of_cell, np.tile(counts, 2), lines.size)
        sizes = sum_by(strata, counts, size)
        rows, columns = totals[line_of_cell].astype(float).reshape(2, -1)
        ratios = counts * sizes[strata].astype(float) / (rows * columns)
        deviances = np.maximum(2 * np.bincount(strata, counts * np.log(ratios), size), 0)
        cell_terms = np.bincount(strata, counts * np.log(counts), size)

        sides = lines // span
        lengths = np.bincount(sides, minlength=2 * size).reshape(size, 2)
        starts = np.cumsum(lengths).reshape(size, 2) - lengths
        kept = lengths.min(axis=1) > 1
        in_order = totals[np.lexsort((totals, sides))]
        return cls(
            in_order, starts[kept], lengths[kept], sizes[kept], deviances[kept], cell_terms[kept]
        )

    @classmethod
    def of_array(cls, counts: Array) -> "Strata":
        """From counts shaped [x, y, stratum]."""
        x, y, strata = cells = np.nonzero(counts)
        return cls.of_cells(x, y, np.ascontiguousarray(strata), counts[cells])

    @property
    def deviance(self) -> float:
        return float(self.deviances.sum())

    @cached_property
    def dfs(self) -> Array:
        return (self.lengths - 1).prod(axis=1)

    @property
    def df(self) -> int:
        return int(self.dfs.sum())

    @cached_property
    def least_expected(self) -> Array:
        return self.totals[self.starts].astype(float).prod(axis=1) / self.sizes

    @property
    def expected(self) -> ExpectedCounts:
        """The cells of all the strata, under independence."""
        reciprocals = self.side_sums(1 / self.totals).prod(axis=1) * self.sizes
        cells = self.lengths.prod(axis=1).sum()
        return ExpectedCounts(cells, self.least_expected.min(initial=np.inf), reciprocals.sum())

    def side_sums(self, values: Array) -> Array:
        """Sum values that run alongside `totals` over each stratum's rows, and its columns."""
        running = np.concatenate([np.zeros(1, values.dtype), np.cumsum(values)])
        return running[self.starts + self.lengths] - running[self.starts]

    @cached_property
    def margins(self) -> Margins:
        hashes = self.side_sums(_scramble(self.totals.astype(np.uint64)))
        signatures, example, pair_of_stratum, copies = np.unique(
            _scramble(hashes).sum(axis=1),
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        # The shorter side serves as the rows, so that X against Y is the same as Y against X.
        lengths, hashes = self.lengths[example], hashes[example]
        equal = lengths[:, 0] == lengths[:, 1]
        swap = np.where(equal, hashes[:, 0] > hashes[:, 1], lengths[:, 0] > lengths[:, 1])
        bounds = np.stack([self.starts[example], self.starts[example] + lengths], axis=2)
        bounds[swap] = bounds[swap, ::-1]
        return Margins(bounds.reshape(-1, 4), signatures, pair_of_stratum, example, copies)

    def streams(self, seed: int) -> Array:
        """A random state for each distinct pair of margins."""
        return _scramble(self.margins.signatures + _scramble(np.array([seed % 2**64], np.uint64)))


def _scramble(words: Array) -> Array:
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        words = (words ^ (words >> np.uint64(31))) * np.uint64(multiplier)
    return words ^ (words >> np.uint64(31))

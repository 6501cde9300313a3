"""The occupied cells of a table, and how rows are grouped into them.

Keys never overflow, however many columns there are.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mitables.data.decode import decode
from mitables.data.scale import Scale
from mitables.data.source import Origin
from mitables.errors import DataError, listing
from mitables.kernels.counting import count_keys, join_codes
from mitables.kernels.jit import Array, map_threads, spans

MOST_DENSE_CELLS = 100_000_000
DENSE_CELLS = 1 << 16
CACHED_ROWS = 1 << 15
PART_ROWS = 1 << 19  # fixed, so that fractional counts add up alike on any number of threads


@dataclass(frozen=True, eq=False)
class Cells:
    """The occupied cells of a table, in sorted order."""

    names: tuple[Hashable, ...]
    scales: tuple[Scale, ...]
    codes: Array  # [variable, cell]
    counts: Array
    origin: Origin = Origin()

    @classmethod
    def count(
        cls,
        names: Sequence[Hashable],
        scales: Sequence[Scale],
        codes: Array,
        weights: Array | None,
        origin: Origin,
    ) -> "Cells":
        sizes = np.array([scale.size for scale in scales], np.int64)
        counted_cells = count_cells(codes, range(len(names)), sizes, weights)
        return cls(tuple(names), tuple(scales), *counted_cells, origin)

    @property
    def n(self) -> float:
        return self.origin.count(self.counts.sum().item())

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(scale.size for scale in self.scales)

    @property
    def sizes(self) -> Array:
        return np.array(self.shape, np.int64)

    def margin(self, axes: Sequence[int]) -> "Cells":
        names, scales = [self.names[a] for a in axes], [self.scales[a] for a in axes]
        return Cells.count(names, scales, self.codes[list(axes)], self.counts, self.origin)

    def keys(self, axes: Sequence[int]) -> Array:
        """Number each cell by its place in the margin of `axes`."""
        return number_cells(self.codes, axes, self.sizes)[0]

    def totals(self, axes: Sequence[int]) -> Array:
        """For each cell, the count of the marginal cell that it falls in."""
        keys, example = number_cells(self.codes, axes, self.sizes)
        return sum_by(keys, self.counts, example.size)[keys].astype(float)

    def dense(self) -> Array:
        """Every count, with an axis for each variable."""
        size = math.prod(self.shape)
        if size > MOST_DENSE_CELLS or len(self.shape) > 32:
            raise DataError(
                f"The full table of {listing(self.names)} is too large for memory: it has "
                f"{size:,} cells, and the limit is {MOST_DENSE_CELLS:,} (or 32 variables). Take a "
                "margin, or list its occupied cells with to_frame(zeros=False)."
            )
        dense = np.zeros(self.shape, self.counts.dtype)
        dense[tuple(self.codes)] = self.counts if self.shape else self.n
        return dense

    def frame(self, codes: Array) -> pd.DataFrame:
        """The levels of the cells with these codes, for people to read."""
        columns = [decode(own, scale) for own, scale in zip(codes, self.scales, strict=True)]
        return pd.DataFrame(dict(zip(self.names, columns, strict=True)), range(codes.shape[1]))


def number_cells(codes: Array, columns: Sequence[int], sizes: Array) -> tuple[Array, Array]:
    """Number each row's cell, in sorted order. Returns the numbers, and one row of each cell."""
    keys, span, pending = np.zeros(codes.shape[1], np.int64), 1, list(columns)
    while True:
        digits = []
        while pending and span * int(sizes[pending[0]]) < 1 << 62:
            span *= int(sizes[pending[0]])
            digits.append(pending.pop(0))
        join_codes(codes, np.array(digits, np.int64), sizes, 0, keys)
        if span <= max(4 * keys.size, 1024):
            example = np.full(span, -1)
            example[keys] = np.arange(keys.size)
            occupied = example >= 0
            keys, example = (np.cumsum(occupied) - 1)[keys], example[occupied]
        else:
            keys = _ranks(keys, span)
            example = np.empty(keys.max(initial=-1) + 1, np.int64)
            example[keys] = np.arange(keys.size)
        if not pending:
            return keys, example
        span = example.size


def _ranks(keys: Array, span: int) -> Array:
    """Number keys below `span` from 0, in their order."""
    bits = keys.size.bit_length()
    if span << bits < 1 << 63:  # sorting is far quicker than argsort, so each key carries its row
        carried = np.sort(keys << bits | np.arange(keys.size))
        order, ordered = carried & ((1 << bits) - 1), carried >> bits
    else:
        order = np.argsort(keys)
        ordered = keys[order]
    ranks = np.zeros_like(keys)
    ranks[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1])
    return ranks


def number_rows(columns: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """As `number_cells`, for columns of any codes or numbers. Those of numbers go by appearance."""
    coded = []
    for values in sorted(columns, key=lambda values: values.dtype.kind != "f"):
        if values.dtype.kind != "u":
            values, distinct = pd.factorize(values, use_na_sentinel=False)
            if distinct.size == rows:
                return values, values
        coded.append(values.astype(np.uint32))
    codes = np.array(coded, np.uint32).reshape(len(coded), rows)
    return number_cells(codes, range(len(coded)), codes.max(axis=1).astype(np.int64) + 1)


def take_cells(codes: Array, columns: Sequence[int], rows: Array) -> Array:
    taken = np.empty((len(columns), rows.size), codes.dtype)

    def take(place: int) -> None:
        codes[columns[place]].take(rows, out=taken[place], mode="clip")  # "raise" would buffer it

    map_threads(take, range(len(columns)), taken.size)
    return taken


def sum_by(keys: Array, weights: Array | None, size: int) -> Array:
    """The total weight of each key. Whole weights stay whole."""
    totals = np.zeros(size, np.int64 if weights is None else weights.dtype)
    count_keys(keys, weights, totals)
    return totals


def count_cells(
    codes: Array, columns: Sequence[int], sizes: Array, weights: Array | None
) -> tuple[Array, Array]:
    """The occupied cells of these columns, in sorted order: codes [column, cell], and counts."""
    columns, rows = list(columns), codes.shape[1]
    shape = sizes[columns].tolist()
    if not columns or math.prod(shape) > min(DENSE_CELLS, 4 * rows) or len(columns) > 32:
        keys, example = number_cells(codes, columns, sizes)
        counts = sum_by(keys, weights, example.size)
        return take_cells(codes, columns, example[counts > 0]), counts[counts > 0]

    def count_part(part: slice) -> Array:
        counts = np.zeros(math.prod(shape), np.int64 if weights is None else weights.dtype)
        for start in range(part.start, part.stop, CACHED_ROWS):
            keys = np.zeros(min(CACHED_ROWS, part.stop - start), np.int64)
            join_codes(codes, digits, sizes, start, keys)
            count_keys(keys, None if weights is None else weights[start:], counts)
        return counts

    digits = np.array(columns)
    counts = np.sum(map_threads(count_part, spans(rows, PART_ROWS), rows * len(columns)), axis=0)
    occupied = np.flatnonzero(counts)
    return np.array(np.unravel_index(occupied, shape), codes.dtype), counts[occupied]

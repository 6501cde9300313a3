"""The counting interface: each candidate against these strata. And its in-memory provider.

A provider owns the rows. Methods see only blocks of counts, which add across partitions.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial, reduce
from typing import Protocol, TypeAlias

import numpy as np

from mitables.errors import DataError
from mitables.kernels import counting
from mitables.kernels.jit import THREADED_WORK, Array, Output, map_threads, spans, thread_count
from mitables.selection.counting.batch import Batch, Sums, Work, add_sums
from mitables.tables.cells import count_cells, number_cells, take_cells

BLOCK_CELLS = 1 << 18  # a block of counts stays in the cache while it is scored
BLOCK_WORK = 1 << 23
MOST_CELLS = 1 << 28
BATCH_ROWS = 1 << 14  # so that a design on them stays near the cache
PARTS = 8  # fixed, so that sums are the same on any number of threads
ROWS_PER_CELL = 2  # from which a table of cells repays the pass that counts it
FEW_ROWS = 4096  # cost less to pass over than to count
MOST_PLANES = 8  # a bit for each keeps a column's planes no larger than its codes
MOST_PLANE_PASSES = 128  # past this many (plane, group) pairs, a histogram is quicker
MOST_JOINT_CELLS = 1 << 16  # of two columns that are counted together, whose keys have 16 bits
_ONES = np.ones(BATCH_ROWS)

# From counts [candidate, level, class, stratum] and those candidates, to a row for each.
Score: TypeAlias = Callable[[Array, Array], Array]
# Fills in the counts [candidate, level, group] of the columns in some slots.
Count: TypeAlias = Callable[[Array, Array], None]


class Stratified(Protocol):
    """The rows, grouped by a response's classes and by strata."""

    totals: Array  # [class, stratum]
    cells: Array  # [given column, stratum]: the codes that make each stratum
    occupied: int  # how many strata have rows, whether or not they were kept

    def scan(self, columns: Array, score: Score) -> Array:
        """Count these columns in bounded blocks, and gather the scores of the blocks."""


class Counter(Protocol):
    sizes: Array  # each column's number of levels

    def stratify(self, response: int, given: Sequence[int], mixed_only: bool = True) -> Stratified:
        """Group the rows. Strata of one class tell nothing, and `mixed_only` leaves them out."""

    def collapse(self, columns: Sequence[int]) -> "MemoryCounter":
        """A counter for these columns alone, whose rows are their occupied cells."""

    def at_hand(self, columns: Sequence[int]) -> "Counter":
        """A counter of these columns that is as cheap as may be to pass over many times."""

    def total(self, work: Work, effort: float) -> Sums:
        """The sum of some work over batches of the rows. `effort` is its rough cost for a row."""

    def sample(self, columns: Sequence[int], share: float, seed: int) -> "MemoryCounter":
        """A counter for these columns alone, which has each case with this chance."""

    def recoded(self, groups: Mapping[int, Array]) -> "Counter":
        """With the levels of some columns put in groups."""

    def deferred(
        self, columns: Sequence[int], function: Callable[["Counter"], Output]
    ) -> Callable[[], Output]:
        """A way to get a function of these columns later, which holds on to nothing else."""


class MemoryCounter:
    """Counts a matrix of codes. Column c is in row `slots[c]` of it."""

    def __init__(
        self, codes: Array, sizes: Array, weights: Array | None, slots: Array | None = None
    ) -> None:
        self.codes, self.sizes, self.weights = codes, sizes, weights
        self.batch_rows = BATCH_ROWS
        self.slots = np.arange(sizes.size) if slots is None else slots
        self.slot_sizes = np.empty(codes.shape[0], np.int64)
        self.slot_sizes[self.slots[self.slots >= 0]] = sizes[self.slots >= 0]

    def stratify(
        self, response: int, given: Sequence[int], mixed_only: bool = True
    ) -> "MemoryStrata":
        return MemoryStrata(self, response, given, mixed_only)

    def collapse(self, columns: Sequence[int]) -> "MemoryCounter":
        rows = self.slots[list(columns)]
        codes, counts = count_cells(self.codes, rows.tolist(), self.slot_sizes, self.weights)
        return MemoryCounter.of_cells(columns, self.sizes, codes, counts)

    @classmethod
    def of_cells(
        cls, columns: Sequence[int], sizes: Array, codes: Array, counts: Array | None
    ) -> "MemoryCounter":
        slots = np.full(sizes.size, -1)
        slots[list(columns)] = np.arange(len(columns))
        return cls(codes, sizes, counts, slots)

    def total(self, work: Work, effort: float) -> Sums:
        def of_part(part: slice) -> Sums:
            return reduce(add_sums, map(work, self._batches[part]))

        parts = spans(len(self._batches), -(-len(self._batches) // PARTS))
        return reduce(add_sums, map_threads(of_part, parts, effort * self.codes.shape[1]))

    @cached_property
    def _batches(self) -> list[Batch]:
        rows = self.codes.shape[1]
        count = -(-rows // self.batch_rows)
        return [self._batch(span, count == 1) for span in spans(rows, -(-rows // count))]

    @property
    def all_rows(self) -> Batch:
        return self._batch(slice(0, self.codes.shape[1]), threaded=True)

    def _batch(self, span: slice, threaded: bool) -> Batch:
        size = span.stop - span.start
        if self.weights is not None:
            weights = self.weights[span].astype(float)
        else:
            weights = _ONES[:size] if size <= BATCH_ROWS else np.ones(size)
        return Batch(self.codes, self.slots, span, weights, threaded=threaded)

    def sample(
        self, columns: Sequence[int], share: float, seed: int | tuple[int, int]
    ) -> "MemoryCounter":
        columns = list(dict.fromkeys(columns))
        slots, weights = self.slots[columns], self.weights
        if share >= 1:
            return MemoryCounter.of_cells(columns, self.sizes, self.codes[slots], weights)
        rng, rows = np.random.default_rng(seed), self.codes.shape[1]
        if weights is None or weights.dtype.kind == "f":  # a row is then no count of cases
            kept = np.sort(rng.choice(rows, rng.binomial(rows, share), False, shuffle=False))
            weights = None if weights is None else weights[kept]
        else:
            weights = rng.binomial(weights, share)
            kept = np.flatnonzero(weights)
            weights = weights[kept]
        codes = take_cells(self.codes, slots.tolist(), kept)
        return MemoryCounter.of_cells(columns, self.sizes, codes, weights)

    def recoded(self, groups: Mapping[int, Array]) -> "MemoryCounter":
        codes = self.codes.copy()
        for column, group in groups.items():
            codes[self.slots[column]] = group.astype(codes.dtype)[codes[self.slots[column]]]
        return MemoryCounter(codes, regrouped(self.sizes, groups), self.weights, self.slots)

    def at_hand(self, columns: Sequence[int]) -> Counter:
        rows, cells = self.codes.shape[1], math.prod(self.sizes[list(set(columns))].tolist())
        return self.collapse(columns) if rows >= max(ROWS_PER_CELL * cells, FEW_ROWS) else self

    def deferred(
        self, columns: Sequence[int], function: Callable[[Counter], Output]
    ) -> Callable[[], Output]:
        own = self.sample(columns, 1, 0)
        own.batch_rows = self.batch_rows
        return partial(function, own)

    @cached_property
    def planes(self) -> tuple[Array, Array]:
        """A bit plane for all but the last level of each narrow column, and where each starts."""
        counts = np.where(self.slot_sizes <= MOST_PLANES + 1, self.slot_sizes - 1, 0)
        starts = np.concatenate([[0], np.cumsum(counts)])
        return _pack(self.codes, starts), starts


class MemoryStrata:
    def __init__(
        self, counter: MemoryCounter, response: int, given: Sequence[int], mixed_only: bool
    ) -> None:
        self._counter, self._classes = counter, counter.codes[counter.slots[response]]
        self._ids, cells = _number_strata(counter, counter.slots[list(given)].tolist())
        shape = int(counter.sizes[response]), cells.shape[1]
        check_cells(math.prod(shape))
        totals = np.zeros(shape, np.int64 if counter.weights is None else counter.weights.dtype)
        counting.count_strata(self._ids, self._classes, counter.weights, totals)
        classes_seen = np.add.reduce(totals > 0)
        self._kept = classes_seen > mixed_only
        self.occupied = int(np.count_nonzero(classes_seen))
        self.totals = totals.compress(self._kept, axis=1)
        self.cells = cells.compress(self._kept, axis=1)
        self._length = int(self.totals.sum()) if counter.weights is None else self._ids.size

    def scan(self, columns: Array, score: Score) -> Array:
        counter, groups = self._counter, self.totals.size
        sizes, slots = counter.sizes[columns], counter.slots[columns]
        blocks, effort = [], 0
        for size in np.bincount(sizes).nonzero()[0].tolist():
            check_cells(size * groups)
            alike = (sizes == size).nonzero()[0]
            count, row_work = self._counting(size, alike.size)
            work = alike.size * (row_work + 2 * size * groups)
            effort += work
            most = min(BLOCK_CELLS // (size * groups + 1), max(BLOCK_WORK // row_work, 2))
            if work > THREADED_WORK:
                most = min(max(most, 2), -(-alike.size // thread_count()))
            blocks += [(alike[span], size, count) for span in spans(alike.size, most)]

        def run(block: tuple[Array, int, Count]) -> Array:
            places, size, count = block
            counts = np.zeros((places.size, size, groups), self.totals.dtype)
            count(slots[places], counts)
            return score(counts.reshape(places.size, size, *self.totals.shape), columns[places])

        if len(blocks) == 1:  # joining records is slow beside a small block
            return run(blocks[0])
        scores = np.concatenate(map_threads(run, blocks, effort))
        if blocks[0][1] == blocks[-1][1]:  # columns of one size are in order already
            return scores
        in_order = np.empty_like(scores)
        in_order[np.concatenate([places for places, _, _ in blocks])] = scores
        return in_order

    def _counting(self, size: int, columns: int) -> tuple[Count, int]:
        """The quickest way to count so many columns of one size, and its work for each."""
        counter = self._counter
        if counter.weights is None and counter.codes.dtype == np.uint8:
            if self._suits_planes(size, columns):
                against = self._masks, self.totals.ravel()
                count = partial(counting.count_planes, *counter.planes, *against)
                return count, self._length // 16 + 1
            if self._suits_twos(size, columns):
                count = partial(counting.count_in_twos, counter.codes, self._labels)
                return count, self._ids.size // 3
        return partial(counting.count_histograms, counter.codes, *self._listed), self._length + 1

    def _suits_planes(self, size: int, columns: int) -> bool:
        """Planes need few groups, and enough columns to repay the masks."""
        groups, share_kept = self.totals.size, self._length / self._ids.size
        return (
            1 < size <= MOST_PLANES + 1
            and 0 < groups * (size - 1) <= MOST_PLANE_PASSES * share_kept
            and columns >= 4 + groups // 4
        )

    def _suits_twos(self, size: int, columns: int) -> bool:
        """Twos pass over the rows that are left out too, and then over their joint table."""
        rows, cells = self._ids.size, size * size * (self.totals.size + 1)
        return (
            columns > 1
            and cells <= MOST_JOINT_CELLS
            and max(ROWS_PER_CELL * cells, FEW_ROWS) <= rows <= 2 * self._length
        )

    @cached_property
    def _renumbered(self) -> Array:
        return np.where(self._kept, np.cumsum(self._kept) - 1, -1)

    @cached_property
    def _listed(self) -> tuple[Array, Array, Array | None]:
        """The rows of the kept strata, with their groups and weights."""
        listed, strata = np.empty((2, self._ids.size), np.uint32), self.totals.shape[1]
        size = counting.group_rows(self._ids, self._classes, self._renumbered, strata, listed)
        rows, groups, weights = listed[0, :size], listed[1, :size], self._counter.weights
        return rows, groups, None if weights is None else weights[rows]

    @cached_property
    def _labels(self) -> Array:
        labels, strata = np.empty(self._ids.size, np.uint16), self.totals.shape[1]
        counting.label_rows(self._ids, self._classes, self._renumbered, strata, labels)
        return labels

    @cached_property
    def _masks(self) -> Array:
        ids, (width, strata) = self._ids, self.totals.shape
        if ids.dtype != np.uint8 or strata < self._kept.size:
            ids = self._renumbered.astype(np.uint8).take(ids)
        planes = _empty_planes(width + strata, ids.size)
        codes, starts = np.array([self._classes, ids]), np.array([0, width, width + strata])
        counting.pack_planes(codes, np.arange(2), starts, planes.view(np.uint8))
        return (planes[:width, None] & planes[width:]).reshape(width * strata, -1)


def _number_strata(counter: MemoryCounter, slots: list[int]) -> tuple[Array, Array]:
    """Each row's stratum, and the codes [column, stratum]. Some strata may have no rows."""
    codes = counter.codes
    if codes.dtype == np.uint8 and not slots:
        return np.zeros(codes.shape[1], np.uint8), np.empty((0, 1), np.uint8)
    if codes.dtype == np.uint8 and len(slots) == 1:  # as at most steps of the filters
        return codes[slots[0]], np.arange(counter.slot_sizes[slots[0]], dtype=np.uint8)[None]
    ids, example = number_cells(codes, slots, counter.slot_sizes)
    return ids, take_cells(codes, slots, example)


def _empty_planes(count: int, rows: int) -> Array:
    return np.empty((count, -(-rows // 64)), np.uint64)


def _pack(codes: Array, starts: Array) -> Array:
    planes = _empty_planes(starts[-1], codes.shape[1])
    columns = np.arange(codes.shape[0])
    map_threads(
        lambda span: counting.pack_planes(codes, columns[span], starts, planes.view(np.uint8)),
        spans(columns.size, -(-columns.size // thread_count())),
        codes.size / 4,
    )
    return planes


def at_most(
    counter: Counter, columns: Sequence[int], n: float, most: float, seed: int
) -> MemoryCounter:
    """These columns in about `most` rows: all `n` cases if they fit, or else a sample of them.

    An `n` that is a float is a sum of weights, whose rows are sampled whole.
    """
    share = 1.0
    if n > most and (rows := float(counter.total(_row_count, 0)[0])) > most:
        share = most / (n if isinstance(n, int) else rows)
    return counter.sample(columns, share, seed)


def _row_count(batch: Batch) -> Sums:
    return [np.array(batch.size)]


def in_one_batch(counter: Counter, columns: Sequence[int]) -> MemoryCounter:
    """For work that needs all the rows of a stratum at once."""
    whole = counter.sample(columns, 1, 0)
    whole.batch_rows = whole.codes.shape[1]
    return whole


def regrouped(sizes: Array, groups: Mapping[int, Array]) -> Array:
    sizes = sizes.copy()
    sizes[list(groups)] = [group.max() + 1 for group in groups.values()]
    return sizes


def check_cells(cells: int) -> None:
    if cells > MOST_CELLS:
        raise DataError(
            f"Testing one candidate would need a table of {cells:,} cells, and the limit is "
            f"{MOST_CELLS:,}. Pool the levels of the columns that have the most, or set k=."
        )

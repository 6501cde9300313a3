"""The provider of counts whose rows are encoded partitions, each counted by the same kernels."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from operator import add
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from mitables.errors import DataError
from mitables.kernels.jit import Array, Output, serial_blas, spans
from mitables.selection.counting.batch import Sums, Work, add_sums
from mitables.selection.counting.memory import (
    BLOCK_CELLS,
    Counter,
    MemoryCounter,
    Score,
    check_cells,
    regrouped,
)
from mitables.selection.counting.partitions.tasks import map_reduce
from mitables.tables.cells import count_cells, number_cells

if TYPE_CHECKING:
    from dask.delayed import Delayed

PASS_CELLS = 1 << 22  # counted in one pass, and so the size of what a task sends
REMEMBERED_CELLS = 1 << 25
AT_HAND_CELLS = 1 << 18  # a table of no more is cheaper to fetch than to visit on the workers
MOST_OCCUPIED = 10_000_000

Partition: TypeAlias = tuple[Array, Array | None]  # codes [column, row], and weights


class PartitionedCounter:
    """It remembers the latest counts, which hold the next step's strata: so one pass a step."""

    def __init__(self, partitions: Sequence["Delayed"], sizes: Array) -> None:
        self.partitions, self.sizes = partitions, sizes
        self._tables: deque[MemoryCounter] = deque(maxlen=8)
        self.latest: PartitionedStrata | None = None

    def stratify(
        self, response: int, given: Sequence[int], mixed_only: bool = True
    ) -> "PartitionedStrata":
        return PartitionedStrata(self, response, list(given), mixed_only)

    def collapse(self, columns: Sequence[int]) -> MemoryCounter:
        columns = list(dict.fromkeys(columns))
        known = next((t for t in self._tables if (t.slots[columns] >= 0).all()), None)
        if known is None:
            known = self.latest.recall(columns) if self.latest else None
            if known is None:
                count = partial(_count_cells, columns, self.sizes)
                cells = map_reduce(self.partitions, count, partial(_add_cells, self.sizes[columns]))
                known = MemoryCounter.of_cells(columns, self.sizes, *cells)
            self._tables.appendleft(known)
        return known.collapse(columns)

    def at_hand(self, columns: Sequence[int]) -> Counter:
        cells = math.prod(self.sizes[list(set(columns))].tolist())
        return self.collapse(columns) if cells <= AT_HAND_CELLS else self

    def total(self, work: Work, effort: float) -> Sums:
        return map_reduce(self.partitions, partial(_total, self.sizes, work), add_sums)

    def sample(self, columns: Sequence[int], share: float, seed: int) -> MemoryCounter:
        import dask

        columns = list(dict.fromkeys(columns))
        thin = dask.delayed(partial(_thin, self.sizes, columns, share))
        thinned = [thin((seed, i), partition) for i, partition in enumerate(self.partitions)]
        count = partial(_count_cells, list(range(len(columns))), self.sizes[columns])
        cells = map_reduce(thinned, count, partial(_add_cells, self.sizes[columns]))
        return MemoryCounter.of_cells(columns, self.sizes, *cells)

    def recoded(self, groups: Mapping[int, Array]) -> "PartitionedCounter":
        import dask

        recode = dask.delayed(partial(_recode, self.sizes, groups))
        partitions = dask.persist(*map(recode, self.partitions), optimize_graph=False)
        return PartitionedCounter(partitions, regrouped(self.sizes, groups))

    def deferred(
        self, columns: Sequence[int], function: Callable[[Counter], Output]
    ) -> Callable[[], Output]:
        """The workers may be gone later, so it is worked out now."""
        return partial(copy, function(self.at_hand(columns)))


class PartitionedStrata:
    def __init__(
        self, counter: PartitionedCounter, response: int, given: list[int], mixed_only: bool
    ) -> None:
        self._counter, self._response, self._given = counter, response, given
        every = counter.collapse([response, *given]).stratify(response, given, mixed_only=False)
        self._every_cell, self._kept = every.cells, (every.totals > 0).sum(axis=0) > mixed_only
        self._totals = every.totals
        self.totals = np.ascontiguousarray(every.totals[:, self._kept])
        self.cells, self.occupied = np.ascontiguousarray(every.cells[:, self._kept]), every.occupied
        self._counts: dict[int, Array] = {}  # [level, class, every stratum], by column

    def scan(self, columns: Array, score: Score) -> Array:
        sizes, places, scores = self._counter.sizes[columns], [], []
        check_cells(int(sizes.max()) * self._totals.size)
        passes = (np.cumsum(sizes) - 1) * self._totals.size // PASS_CELLS
        for part in np.split(np.arange(columns.size), np.flatnonzero(np.diff(passes)) + 1):
            counts = self._count(columns[part].tolist())
            for size in np.unique(sizes[part]).tolist():
                alike = part[sizes[part] == size]
                for span in spans(alike.size, BLOCK_CELLS // (size * self._totals.size)):
                    block = np.array([counts[column] for column in columns[alike[span]].tolist()])
                    scores.append(score(block.compress(self._kept, axis=3), columns[alike[span]]))
                places.append(alike)
        return np.concatenate(scores)[np.argsort(np.concatenate(places))]

    def recall(self, columns: list[int]) -> MemoryCounter | None:
        """The table of the response, the strata and one scanned column, if that has these."""
        extra = set(columns) - {self._response, *self._given}
        if len(extra) != 1 or (column := extra.pop()) not in self._counts:
            return None
        levels, classes, strata = cells = np.nonzero(self._counts[column])
        codes = np.vstack([levels, classes, self._every_cell[:, strata]])
        return MemoryCounter.of_cells(
            [column, self._response, *self._given],
            self._counter.sizes,
            codes.astype(self._every_cell.dtype),
            self._counts[column][cells],
        )

    def _count(self, columns: list[int]) -> dict[int, Array]:
        counts = {column: self._counts[column] for column in columns if column in self._counts}
        if wanted := [column for column in columns if column not in counts]:
            counter = self._counter
            request = self._response, self._given, self._every_cell, counter.sizes, wanted
            flat = map_reduce(counter.partitions, partial(_count_columns, *request), add)
            ends = np.cumsum(counter.sizes[wanted])[:-1]
            found = dict(zip(wanted, np.split(flat.astype(self._totals.dtype), ends), strict=True))
            if sum(each.size for each in self._counts.values()) < REMEMBERED_CELLS:
                self._counts |= found
                counter.latest = self
            counts |= found
        return counts


def _count_columns(
    response: int,
    given: list[int],
    cells: Array,
    sizes: Array,
    columns: list[int],
    partition: Partition,
) -> Array:
    """One partition's counts [the levels of each column in turn, class, shared stratum]."""
    codes, weights = partition
    strata = MemoryCounter(codes, sizes, weights).stratify(response, given, mixed_only=False)
    both = np.hstack([cells, strata.cells])
    places = number_cells(both, range(len(given)), sizes[given])[0][cells.shape[1] :]
    starts = np.zeros(sizes.size, np.int64)
    starts[columns] = np.cumsum(sizes[columns]) - sizes[columns]
    out = np.zeros((sizes[columns].sum(), sizes[response], cells.shape[1]), strata.totals.dtype)

    def store(counts: Array, block: Array) -> Array:
        for start, own in zip(starts[block].tolist(), counts, strict=True):
            out[start : start + len(own), :, places] = own
        return block

    strata.scan(np.array(columns), store)
    return out


def _count_cells(columns: list[int], sizes: Array, partition: Partition) -> tuple[Array, Array]:
    return count_cells(partition[0], columns, sizes, partition[1])


def _add_cells(sizes: Array, a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    codes, counts = np.hstack([a[0], b[0]]), np.concatenate([a[1], b[1]])
    cells = count_cells(codes, range(len(codes)), sizes, counts)
    if cells[1].size > MOST_OCCUPIED:
        raise DataError(
            f"The table of the selected features has over {MOST_OCCUPIED:,} occupied cells, which "
            "is the limit. Set a smaller k."
        )
    return cells


@serial_blas
def _total(sizes: Array, work: Work, partition: Partition) -> Sums:
    return MemoryCounter(partition[0], sizes, partition[1]).total(work, effort=0)


def _thin(
    sizes: Array,
    columns: list[int],
    share: float,
    seed: tuple[int, int],
    partition: Partition | None,
) -> Partition | None:
    if partition is None:
        return None
    sample = MemoryCounter(partition[0], sizes, partition[1]).sample(columns, share, seed)
    return (sample.codes, sample.weights) if sample.codes.size else None


def _recode(
    sizes: Array, groups: Mapping[int, Array], partition: Partition | None
) -> Partition | None:
    if partition is None:
        return None
    return MemoryCounter(partition[0], sizes, None).recoded(groups).codes, partition[1]

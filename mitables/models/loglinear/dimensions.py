"""Which variables of a frame of counts are the dimensions of its table.

They are those of the smallest table in which no two rows share a cell. The rest are then
properties of the cells, unless a sparse listing of the whole table could look the same by chance.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.special import logsumexp

from mitables.data.scale import Scale
from mitables.kernels.jit import Array
from mitables.tables.cells import number_cells

CHANCE = 1e-3  # a pattern that is less likely than this is no accident
SEARCH_WIDTH = 20  # every choice among six variables; of more, the smallest tables are followed


@dataclass(frozen=True, eq=False)
class PossibleAxis:
    """A variable that could be a dimension, on the rows of the data."""

    name: Hashable
    codes: Array
    scale: Scale
    continuous: bool = False
    required: bool = False  # as a dimension, by symm(), diag() or a structural zero
    as_factor: bool = False  # written in C()
    main_effect: bool = False

    @property
    def is_number(self) -> bool:
        return self.scale.numeric and not self.as_factor


Subset: TypeAlias = tuple[int, ...]  # places among the candidates


class Listing:
    """The distinct rows of a frame of counts."""

    def __init__(self, candidates: Sequence[PossibleAxis], counts: Array) -> None:
        self._candidates = candidates
        self._all = tuple(range(len(candidates)))
        self._sizes = np.array([each.scale.size for each in candidates], np.int64)
        codes = np.array([each.codes for each in candidates])
        keys, rows = number_cells(codes, self._all, self._sizes)
        self._codes = codes.take(rows, axis=1)
        self._counts = np.bincount(keys, counts)

    @property
    def length(self) -> int:
        return self._counts.size

    def dimensions(self, exposed: bool, explained: Callable[[Subset], bool]) -> Subset:
        """An absent row is no cell if rows are `exposed` by an offset, or if it is `explained`."""
        if self.length == math.prod(self._sizes.tolist()):
            return self._all
        best, *others = sorted(self._keys(), key=self._preference)
        rest = [place for place in self._all if place not in best]
        if not rest or any(self._candidates[place].continuous for place in rest):
            return best
        if len(best) == 1:
            return self._all  # one variable that is nested in another
        if exposed:
            return best
        if others and self._preference(others[0]) == self._preference(best):
            return self._all  # nothing sets one variable apart, as when each is the others' parity
        if self.cells_in(best) == self.length or explained(best):
            return best if self._cases_agree_beyond_chance(rest) else self._all
        return best if self._rows_differ_beyond_chance(best) else self._all

    def cells_in(self, choice: Subset) -> int:
        return math.prod(self._levels[place] for place in choice)

    @cached_property
    def _levels(self) -> list[int]:
        return [int(np.count_nonzero(np.bincount(codes))) for codes in self._codes]

    def _keys(self) -> list[Subset]:
        """The choices of variables that tell all the rows apart."""
        found, latest = [self._all], [self._all]
        optional = [place for place in self._all if not self._candidates[place].required]
        while latest:
            smaller = {_without(key, p) for key in latest for p in optional if p in key}
            keys = sorted(filter(self._tells_rows_apart, smaller))
            latest = sorted(keys, key=self._preference)[:SEARCH_WIDTH]
            found += latest
        return found

    def _tells_rows_apart(self, choice: Subset) -> bool:
        if not choice or self.cells_in(choice) < self.length:
            return False
        return number_cells(self._codes, choice, self._sizes)[1].size == self.length

    def _preference(self, choice: Subset) -> tuple[int, ...]:
        """Lowest first. One variable that merely labels the rows makes no table."""
        chosen = [self._candidates[place] for place in choice]
        return (
            sum(each.continuous for each in chosen),
            len(chosen) < 2 or not self._is_mostly_listed(choice),
            self.cells_in(choice),
            -len(chosen),
            sum(each.is_number for each in chosen),
            -sum(each.main_effect for each in chosen),
        )

    def _is_mostly_listed(self, choice: Subset) -> bool:
        return 2 * self.length > self.cells_in(choice)

    def _cases_agree_beyond_chance(self, rest: Sequence[int]) -> bool:
        """Whether the cases of each cell are too many to share their other levels by accident."""
        if not self._counts.all():  # a listing with zeros is not of the occupied cells alone
            return True
        keys = number_cells(self._codes, rest, self._sizes)[0]
        log_shares = np.log(np.bincount(keys, self._counts) / self._counts.sum())
        sizes, cells = np.unique(np.maximum(self._counts, 1), return_counts=True)
        return bool(cells @ logsumexp(np.outer(sizes, log_shares), axis=1) < math.log(CHANCE))

    def _rows_differ_beyond_chance(self, choice: Subset) -> bool:
        """Whether as many cells of the whole table would seldom avoid each other in such a one."""
        cells, whole = self.cells_in(choice), self.cells_in(self._all)
        if not self._is_mostly_listed(choice):
            return False
        earlier = np.arange(self.length)
        log_chance = (np.log1p(-earlier / cells) - np.log1p(-earlier / float(whole))).sum()
        return bool(log_chance < math.log(CHANCE / math.comb(len(self._all), len(choice))))


def _without(choice: Subset, place: int) -> Subset:
    return tuple(other for other in choice if other != place)

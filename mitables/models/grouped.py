"""A design whose patterns differ mostly in a few numbers, and share their indicators.

The indicators are kept once for each *group* of patterns that agree in all of them. What is left to
do for each pattern is in proportion to the few columns that are its own.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, compress

import numpy as np

from mitables.kernels.jit import Array, kernel, summing_kernel
from mitables.models.columns import SPARSE_SHARE, Columns, SparseColumns, spread_over_cells
from mitables.tables.cells import number_rows

FEWEST_PATTERNS = 8_000  # with fewer, the calls for two parts cost more than they save
FEWEST_SHARED = 16  # columns; with fewer, BLAS is as quick on them all
LEAST_MEAN_GROUP = 2  # patterns
WORD_BITS = 64
SAMPLED_REPEATS = 32  # that a sample is expected to hold, if the groups are of just that size


class GroupedColumns(Columns):
    def __init__(
        self,
        shared: SparseColumns,
        own: Array,
        is_shared: Array,
        groups: Array,
        gram: Array | None = None,
    ) -> None:
        self._shared = shared  # with a row for each group
        self._own = own  # [column, pattern]
        self._is_shared = is_shared
        self._groups = groups  # each pattern's
        self.gram = self._grams(np.ones((self.length, 1)))[:, :, 0] if gram is None else gram

    @classmethod
    def if_quicker(cls, blocks: Sequence[Array]) -> "GroupedColumns | None":
        """From blocks [column, pattern]."""
        length = blocks[0].shape[1]
        if length < FEWEST_PATTERNS or not _is_promising(blocks):
            return None
        columns = [np.ascontiguousarray(column, float) for column in chain(*blocks)]
        is_shared, words = _packed(columns)
        groups, examples = _grouped(words)
        if examples.size * LEAST_MEAN_GROUP > length:
            return None
        by_group = np.ascontiguousarray(words[:, examples].T, "<u8").view(np.uint8)
        ones = np.unpackbits(by_group, axis=1, count=is_shared.sum(), bitorder="little")
        # By their count of ones, so that a loop over those has a length that can be predicted.
        order = np.argsort(ones.sum(axis=1, dtype=np.uint16), kind="stable")
        shared = SparseColumns.of_values(ones[order])
        own = np.array([*compress(columns, ~is_shared)])
        return cls(shared, own, is_shared, np.argsort(order).astype(np.uint32)[groups])

    @cached_property
    def values(self) -> Array:
        by_column = np.empty((self.width, self.length))
        by_column[self._is_shared] = self._shared.values.T.take(self._groups, axis=1)
        by_column[~self._is_shared] = self._own
        return by_column.T

    @property
    def length(self) -> int:
        return self._groups.size

    @property
    def width(self) -> int:
        return self._is_shared.size

    def only(self, kept: Array) -> Columns:
        shared = self._shared.only(kept[self._is_shared])
        own = self._own[kept[~self._is_shared]]
        gram = self.gram[np.ix_(kept, kept)]
        return GroupedColumns(shared, own, self._is_shared[kept], self._groups, gram)

    def times(self, coefficients: Array) -> Array:
        linear = self._shared.times(coefficients[:, self._is_shared]).take(self._groups, axis=0)
        linear += self._own.T @ coefficients[:, ~self._is_shared].T
        return linear

    def sums(self, residuals: Array) -> Array:
        sums = np.empty((residuals.shape[1], self.width))
        sums[:, self._is_shared] = self._shared.sums(self._totals(residuals))
        sums[:, ~self._is_shared] = residuals.T @ self._own.T
        return sums

    def sums_by_cell(self, weights: Array, cells: Array, count: int) -> Array:
        from scipy.sparse import csr_array

        spread = spread_over_cells(weights, cells, count)
        members = csr_array((np.ones(self.length), self._groups, np.arange(self.length + 1)))
        sums = np.empty((spread.shape[0], self.width))
        sums[:, self._is_shared] = (spread @ members @ self._shared.matrix).toarray()
        sums[:, ~self._is_shared] = spread @ self._own.T
        return sums.reshape(count, len(weights), self.width)

    def _grams(self, weights: Array) -> Array:
        shared, own = self._places
        grams = np.empty((self.width, self.width, weights.shape[1]))
        grams[shared[:, None], shared] = self._shared.grams(self._totals(weights))
        for each, of_set in enumerate(np.ascontiguousarray(weights.T)):
            totals, products = _own_products(self._own, of_set, self._groups, self._shared.length)
            cross = self._shared.sums(totals.T)
            grams[own[:, None], shared, each] = grams[shared, own[:, None], each] = cross
            grams[own[:, None], own, each] = products
        return grams

    def quadratics(self, matrices: Array) -> Array:
        shared, own = self._places
        forms = self._shared.quadratics(matrices[shared[:, None], shared])
        forms = forms.take(self._groups, axis=0)
        for each in range(matrices.shape[2]):
            cross = np.ascontiguousarray(self._shared.times(matrices[own[:, None], shared, each]).T)
            among_own = matrices[own[:, None], own, each]
            forms[:, each] += _own_forms(self._own, self._groups, cross, among_own)
        return forms

    def _totals(self, values: Array) -> Array:
        """[group, set], from [pattern, set]."""
        return _totals(np.ascontiguousarray(values.T), self._groups, self._shared.length).T

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        """Of the shared columns, and of the others."""
        return np.flatnonzero(self._is_shared), np.flatnonzero(~self._is_shared)


def _is_promising(blocks: Sequence[Array]) -> bool:
    """Whether a sample is mostly indicators that repeat, beside numbers that are seldom zero."""
    length = blocks[0].shape[1]
    if sum(map(len, blocks)) <= FEWEST_SHARED:
        return False
    size = math.isqrt(2 * length * SAMPLED_REPEATS)
    patterns = np.sort(np.random.default_rng(0).choice(length, size, replace=False))
    sample = np.vstack([block[:, patterns] for block in blocks])
    is_shared, words = _packed(list(np.ascontiguousarray(sample, float)))
    own = sample[~is_shared]
    if is_shared.sum() < max(FEWEST_SHARED, len(own)):
        return False
    _, examples = _grouped(words)
    repeats = size - examples.size > SAMPLED_REPEATS / 2
    return bool(repeats and np.count_nonzero(own) > SPARSE_SHARE * own.size)


def _packed(columns: Sequence[Array]) -> tuple[Array, Array]:
    """Which columns are indicators, and those as the bits of [word, pattern]."""
    are_indicators = np.zeros(len(columns), bool)
    words = np.zeros((len(columns) // WORD_BITS + 1, len(columns[0])), np.uint64)
    for place, column in enumerate(columns):
        word, bit = divmod(int(np.count_nonzero(are_indicators)), WORD_BITS)
        are_indicators[place] = _set_bit_if_indicator(words[word], bit, column)
    return are_indicators, words


def _grouped(words: Array) -> tuple[Array, Array]:
    """Each pattern's group, and a pattern of each group."""
    return number_rows(list(words.view(np.int64)), words.shape[1])


@kernel
def _set_bit_if_indicator(word: Array, bit: int, column: Array) -> bool:
    others = 0
    for row in range(column.size):
        others += (column[row] != 0) & (column[row] != 1)
    if others:
        return False
    for row in range(column.size):
        word[row] |= np.uint64(column[row] != 0) << np.uint64(bit)
    return True


@kernel
def _totals(values: Array, groups: Array, count: int) -> Array:
    totals = np.zeros((len(values), count))
    for each in range(len(values)):
        for row in range(groups.size):
            totals[each, groups[row]] += values[each, row]
    return totals


@summing_kernel
def _own_products(own: Array, weights: Array, groups: Array, count: int) -> tuple[Array, Array]:
    """The weighted columns' totals [column, group], and their cross-products."""
    totals = np.zeros((len(own), count))
    products = np.empty((len(own), len(own)))
    weighted = np.empty(groups.size)
    for a in range(len(own)):
        for row in range(groups.size):
            weighted[row] = weights[row] * own[a, row]
        for row in range(groups.size):
            totals[a, groups[row]] += weighted[row]
        for b in range(a + 1):
            total = 0.0
            for row in range(groups.size):
                total += weighted[row] * own[b, row]
            products[a, b] = products[b, a] = total
    return totals, products


@summing_kernel
def _own_forms(own: Array, groups: Array, cross: Array, matrix: Array) -> Array:
    """The terms of x′Ax that have an own column. `cross` [column, group] is A times the shared."""
    forms = np.zeros(groups.size)
    earlier = np.empty(groups.size)
    for a in range(len(own)):
        for row in range(groups.size):
            earlier[row] = cross[a, groups[row]]
        for b in range(a):
            entry = matrix[a, b]
            for row in range(groups.size):
                earlier[row] += entry * own[b, row]
        entry = matrix[a, a]
        for row in range(groups.size):
            forms[row] += own[a, row] * (2 * earlier[row] + entry * own[a, row])
    return forms

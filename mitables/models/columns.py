"""The products that a likelihood takes with its design, which skip the zeros of indicators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from mitables.kernels import sparse_rows
from mitables.kernels.jit import Array, kernel, map_threads, spans

SPARSE_SHARE = 0.25  # with more nonzero values than this, BLAS beats a loop over them
CACHED_VALUES = 1 << 15
PARTS = 8  # fixed, so that the sums are the same on any number of threads
SAMPLED_ROWS = 500  # enough to judge the share of zeros


@dataclass(frozen=True, eq=False)
class Columns(ABC):
    values: Array  # [pattern, column]
    gram: Array  # the unweighted cross-products

    @staticmethod
    def of(values: Array, gram: Array | None = None) -> "Columns":
        values = np.ascontiguousarray(values, float)
        sample = values[:: len(values) // SAMPLED_ROWS + 1]
        is_sparse = np.count_nonzero(sample) < SPARSE_SHARE * sample.size
        kind = SparseColumns if is_sparse else DenseColumns
        return kind(values, values.T @ values if gram is None else gram)

    @property
    def width(self) -> int:
        return len(self.gram)

    @property
    def lengths(self) -> Array:
        return np.sqrt(np.diag(self.gram))

    def grams(self, weights: Array) -> Array:
        """X′WX [column, column, set], for each set of nonnegative weights [pattern, set]."""
        if (weights[-1] == weights[0]).all() and (weights == weights[0]).all():
            return self.gram[:, :, None] * weights[0]
        return self._grams(weights)

    @abstractmethod
    def _grams(self, weights: Array) -> Array: ...

    @abstractmethod
    def times(self, coefficients: Array) -> Array:
        """Xb [pattern, set], from coefficients [set, column]."""

    @abstractmethod
    def sums(self, residuals: Array) -> Array:
        """X′r [set, column], from residuals [pattern, set]."""

    @abstractmethod
    def quadratics(self, matrices: Array) -> Array:
        """x′Ax [pattern, set], for each symmetric matrix [column, column, set]."""


class DenseColumns(Columns):
    def times(self, coefficients: Array) -> Array:
        return self.values @ coefficients.T

    def sums(self, residuals: Array) -> Array:
        return residuals.T @ self.values

    def _grams(self, weights: Array) -> Array:
        sets = weights.shape[1]
        first, second = self._pairs

        def of_rows(rows: slice) -> Array:
            if self._shares_products(sets):
                return _pair_products(self.values[rows]).T @ weights[rows]
            scaled = (_rooted(self.values[rows], weights[rows], each) for each in range(sets))
            return np.stack([each.T @ each for each in scaled], axis=2)

        def of_part(part: slice) -> Array:
            return reduce(np.add, map(of_rows, chunks[part]))

        chunks = self._chunks
        parts = spans(len(chunks), -(-len(chunks) // PARTS))
        work = self.values.size * sets * (self.width / 16 + 1) / 4
        total = reduce(np.add, map_threads(of_part, parts, work))
        if not self._shares_products(sets):
            return total
        grams = np.empty((self.width, self.width, sets))
        grams[first, second] = grams[second, first] = total
        return grams

    def quadratics(self, matrices: Array) -> Array:
        chunks = (self.values[rows] for rows in self._chunks)
        if self._shares_products(matrices.shape[2]):
            first, second = self._pairs
            folded = matrices[first, second] * np.where(first == second, 1, 2)[:, None]
            return np.vstack([_pair_products(x) @ folded for x in chunks])
        stacked = np.ascontiguousarray(matrices.transpose(2, 0, 1))
        return np.vstack([np.einsum("sic,ic->is", x @ stacked, x) for x in chunks])

    def _shares_products(self, sets: int) -> bool:
        """Whether there are enough sets to repay forming each pair of columns' product."""
        return sets > 3 and 4 * sets > self.width

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.tril_indices(self.width)

    @cached_property
    def _chunks(self) -> list[slice]:
        return spans(len(self.values), max(CACHED_VALUES // (self.width + 1), 256))


class SparseColumns(Columns):
    @cached_property
    def _rows(self) -> tuple[Array, Array, Array]:
        return sparse_rows.compress(self.values, int(np.count_nonzero(self.values != 0)))

    def times(self, coefficients: Array) -> Array:
        return sparse_rows.times(*self._rows, np.ascontiguousarray(coefficients))

    def sums(self, residuals: Array) -> Array:
        return sparse_rows.sums(*self._rows, np.ascontiguousarray(residuals), self.width)

    def _grams(self, weights: Array) -> Array:
        return sparse_rows.grams(*self._rows, np.ascontiguousarray(weights), self.width)

    def quadratics(self, matrices: Array) -> Array:
        return sparse_rows.quadratics(*self._rows, np.ascontiguousarray(matrices))


@kernel
def _rooted(values: Array, weights: Array, each: int) -> Array:
    """The rows, times the roots of one set of weights."""
    scaled = np.empty_like(values)
    for row in range(len(values)):
        root = np.sqrt(weights[row, each])
        for column in range(values.shape[1]):
            scaled[row, column] = values[row, column] * root
    return scaled


@kernel
def _pair_products(values: Array) -> Array:
    """Each row's products, in the order of `np.tril_indices`."""
    rows, width = values.shape
    products = np.empty((rows, width * (width + 1) // 2))
    for row in range(rows):
        for a in range(width):
            out = products[row, a * (a + 1) // 2 :]
            for b in range(a + 1):
                out[b] = values[row, a] * values[row, b]
    return products

"""The products that a likelihood takes with its design, which skip the zeros of indicators."""

from abc import ABC, abstractmethod
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from mitables.design.aliasing import cross_products, map_rows, sum_over_rows
from mitables.kernels import column_loops, sparse_rows
from mitables.kernels.jit import Array

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

FEW_SETS = 8  # with more, scipy's one pass over the nonzero values beats a pass for each set
SPARSE_SHARE = 0.25  # with more nonzero values than this, BLAS beats a loop over them
CACHED_VALUES = 1 << 15
LEAST_CHUNK_ROWS = 256  # shorter runs of a column are slow to fetch
SAMPLED_ROWS = 500  # enough to judge the share of zeros


class Columns(ABC):
    gram: Array  # the unweighted cross-products

    @staticmethod
    def of(values: Array) -> "Columns":
        values = np.asarray(values, float)
        sample = values[:: len(values) // SAMPLED_ROWS + 1]
        if np.count_nonzero(sample) < SPARSE_SHARE * sample.size:
            return SparseColumns.of_values(values)
        values = np.asfortranarray(values)
        return DenseColumns(values, cross_products(values))

    @property
    @abstractmethod
    def values(self) -> Array:
        """[pattern, column]."""

    @property
    @abstractmethod
    def length(self) -> int:
        """The number of patterns."""

    @abstractmethod
    def only(self, kept: Array) -> "Columns":
        """Those that a mask marks."""

    @cached_property
    def intercept(self) -> float:
        """The value of the first column if it is a constant, or else 0."""
        if not self.width:
            return 0.0
        first = self.times(np.eye(1, self.width))[:, 0]
        return float(first[0]) if (first == first[0]).all() else 0.0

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
    def sums_by_cell(self, weights: Array, cells: Array, count: int) -> Array:
        """X′w [cell, set, column] over each cell's patterns, from weights [set, pattern]."""

    @abstractmethod
    def quadratics(self, matrices: Array) -> Array:
        """x′Ax [pattern, set], for each symmetric matrix [column, column, set]."""


class DenseColumns(Columns):
    """The values are stored by column, so that loops along the rows vectorise."""

    def __init__(self, values: Array, gram: Array) -> None:
        self._values = values
        self.gram = gram

    @property
    def values(self) -> Array:
        return self._values

    @property
    def length(self) -> int:
        return len(self._values)

    def only(self, kept: Array) -> Columns:
        return DenseColumns(self.values.T[kept].T, self.gram[np.ix_(kept, kept)])

    def times(self, coefficients: Array) -> Array:
        return self.values @ coefficients.T

    def sums(self, residuals: Array) -> Array:
        return residuals.T @ self.values

    def sums_by_cell(self, weights: Array, cells: Array, count: int) -> Array:
        sums = spread_over_cells(weights, cells, count) @ self.values
        return sums.reshape(count, len(weights), -1)

    def _grams(self, weights: Array) -> Array:
        sets = weights.shape[1]
        by_column = self.values.T

        def of_chunk(rows: slice) -> Array:
            if self._shares_products(sets):
                return column_loops.pair_products(by_column, rows.start, rows.stop) @ weights[rows]
            scaled = (
                column_loops.rooted(by_column, weights, each, rows.start, rows.stop)
                for each in range(sets)
            )
            return np.stack([each @ each.T for each in scaled], axis=2)

        def of_part(rows: slice) -> Array:
            return reduce(np.add, map(of_chunk, self._chunks(rows)))

        work = self.values.size * sets * (self.width / 16 + 1)
        total = sum_over_rows(of_part, len(self.values), work)
        if not self._shares_products(sets):
            return total
        first, second = self._pairs
        grams = np.empty((self.width, self.width, sets))
        grams[first, second] = grams[second, first] = total
        return grams

    def quadratics(self, matrices: Array) -> Array:
        chunks = self._chunks(slice(0, len(self.values)))
        if self._shares_products(matrices.shape[2]):
            first, second = self._pairs
            folded = matrices[first, second] * np.where(first == second, 1, 2)[:, None]
            forms = np.empty((self.length, matrices.shape[2]))
            for rows in chunks:
                products = column_loops.pair_products(self.values.T, rows.start, rows.stop)
                np.matmul(products.T, folded, out=forms[rows])
            return forms
        stacked = np.ascontiguousarray(matrices.transpose(2, 0, 1))
        parts = (self.values[rows].T for rows in chunks)
        return np.vstack([np.einsum("sci,ci->is", stacked @ x, x) for x in parts])

    def _shares_products(self, sets: int) -> bool:
        """Whether there are enough sets to repay forming each pair of columns' product."""
        return sets > 3 and 4 * sets > self.width

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.tril_indices(self.width)

    def _chunks(self, rows: slice) -> list[slice]:
        size = max(CACHED_VALUES // (self.width + 1), LEAST_CHUNK_ROWS)
        return [
            slice(first, min(first + size, rows.stop))
            for first in range(rows.start, rows.stop, size)
        ]


class SparseColumns(Columns):
    """Only the nonzero values are stored, as `sparse_rows.compress` gives them."""

    def __init__(
        self, rows: tuple[Array, Array, Array], width: int, gram: Array | None = None
    ) -> None:
        self._rows = rows
        self._width = width
        self.gram = self._grams(np.ones((self.length, 1)))[:, :, 0] if gram is None else gram

    @classmethod
    def of_values(cls, values: Array) -> "SparseColumns":
        rows = sparse_rows.compress(values, int(np.count_nonzero(values != 0)))
        return cls(rows, values.shape[1])

    @cached_property
    def values(self) -> Array:
        return self.matrix.toarray(order="F")

    @cached_property
    def matrix(self) -> "csr_array":
        from scipy.sparse import csr_array

        starts, places, nonzero = self._rows
        count = int(starts[-1])
        return csr_array((nonzero[:count], places[:count], starts), (self.length, self.width))

    @property
    def length(self) -> int:
        return len(self._rows[0]) - 1

    @property
    def width(self) -> int:
        return self._width

    def only(self, kept: Array) -> "SparseColumns":
        rows = column_loops.only_columns(*self._rows, kept, np.cumsum(kept) - 1)
        return SparseColumns(rows, int(kept.sum()), self.gram[np.ix_(kept, kept)])

    def times(self, coefficients: Array) -> Array:
        if len(coefficients) > FEW_SETS:
            return self.matrix @ coefficients.T
        return sparse_rows.times(*self._rows, np.ascontiguousarray(coefficients))

    def sums(self, residuals: Array) -> Array:
        if residuals.shape[1] > FEW_SETS:
            return np.ascontiguousarray((self.matrix.T @ residuals).T)
        return sparse_rows.sums(*self._rows, np.ascontiguousarray(residuals), self.width)

    def sums_by_cell(self, weights: Array, cells: Array, count: int) -> Array:
        sums = np.zeros((count, len(weights), self.width))
        column_loops.add_by_cell(*self._rows, weights, cells, sums)
        return sums

    def _grams(self, weights: Array) -> Array:
        def of_rows(rows: slice) -> Array:
            return sparse_rows.grams(
                *self._run(rows), np.ascontiguousarray(weights[rows]), self.width
            )

        return sum_over_rows(of_rows, len(weights), self._pair_count * weights.shape[1])

    def quadratics(self, matrices: Array) -> Array:
        def of_rows(rows: slice) -> Array:
            return sparse_rows.quadratics(*self._run(rows), np.ascontiguousarray(matrices))

        work = self._pair_count * matrices.shape[2]
        return np.vstack(map_rows(of_rows, self.length, work))

    def _run(self, rows: slice) -> tuple[Array, Array, Array]:
        starts, places, values = self._rows
        return starts[rows.start : rows.stop + 1], places, values

    @cached_property
    def _pair_count(self) -> float:
        """Of nonzero values that share a row."""
        starts, _, _ = self._rows
        return float((np.diff(starts) ** 2).sum() / 2)


def spread_over_cells(weights: Array, cells: Array, count: int) -> "csc_array":
    """[cell × set, pattern], from weights [set, pattern] and each pattern's cell."""
    from scipy.sparse import csc_array

    sets = len(weights)
    places = (cells[:, None] * sets + np.arange(sets)).ravel()
    starts = np.arange(0, places.size + 1, sets)
    return csc_array((weights.T.ravel(), places, starts), (count * sets, cells.size))

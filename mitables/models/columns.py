"""The products that a likelihood takes with its design, which skip the zeros of indicators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from mitables.design.aliasing import cross_products, map_rows, sum_over_rows
from mitables.kernels import sparse_rows
from mitables.kernels.jit import Array, inline_kernel, kernel, summing_kernel

SPARSE_SHARE = 0.25  # with more nonzero values than this, BLAS beats a loop over them
CACHED_VALUES = 1 << 15
LEAST_CHUNK_ROWS = 256  # shorter runs of a column are slow to fetch
SAMPLED_ROWS = 500  # enough to judge the share of zeros


@dataclass(frozen=True, eq=False)
class Columns(ABC):
    values: Array  # [pattern, column]
    gram: Array  # the unweighted cross-products

    @staticmethod
    def of(values: Array, gram: Array | None = None) -> "Columns":
        values = np.asarray(values, float)
        gram = cross_products(values) if gram is None else gram
        sample = values[:: len(values) // SAMPLED_ROWS + 1]
        if np.count_nonzero(sample) < SPARSE_SHARE * sample.size:
            return SparseColumns(values, gram)
        return DenseColumns(np.asfortranarray(values), gram)

    @cached_property
    def has_intercept(self) -> bool:
        """Whether the first column is a constant."""
        first = self.values[:, :1]
        return bool(first.size and first[0, 0] and (first == first[0, 0]).all())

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
    """The values are stored by column, so that loops along the rows vectorise."""

    def times(self, coefficients: Array) -> Array:
        return self.values @ coefficients.T

    def sums(self, residuals: Array) -> Array:
        return residuals.T @ self.values

    def _grams(self, weights: Array) -> Array:
        sets = weights.shape[1]
        by_column = self.values.T

        def of_chunk(rows: slice) -> Array:
            if self._shares_products(sets):
                return _pair_products(by_column, rows.start, rows.stop) @ weights[rows]
            scaled = (
                _rooted(by_column, weights, each, rows.start, rows.stop) for each in range(sets)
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
            products = (_pair_products(self.values.T, rows.start, rows.stop) for rows in chunks)
            return np.vstack([each.T @ folded for each in products])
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
    @cached_property
    def _rows(self) -> tuple[Array, Array, Array]:
        return sparse_rows.compress(self.values, int(np.count_nonzero(self.values != 0)))

    def times(self, coefficients: Array) -> Array:
        return sparse_rows.times(*self._rows, np.ascontiguousarray(coefficients))

    def sums(self, residuals: Array) -> Array:
        return sparse_rows.sums(*self._rows, np.ascontiguousarray(residuals), self.width)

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
        return np.vstack(map_rows(of_rows, len(self.values), work))

    def _run(self, rows: slice) -> tuple[Array, Array, Array]:
        starts, places, values = self._rows
        return starts[rows.start : rows.stop + 1], places, values

    @cached_property
    def _pair_count(self) -> float:
        """Of nonzero values that share a row."""
        starts, _, _ = self._rows
        return float((np.diff(starts) ** 2).sum() / 2)


@summing_kernel
def batch_times(by_column: Array, first: int, stop: int, coefficients: Array) -> Array:
    """`times` on a run of rows, as [set, row]. Four columns share each load and store."""
    width = len(by_column)
    linear = np.zeros((len(coefficients), stop - first))
    for j in range(0, width - 3, 4):
        a, b, c, d = _four_columns(by_column, j, first, stop)
        for each in range(len(coefficients)):
            out = linear[each]
            p, q, r, s = coefficients[each, j : j + 4]
            for row in range(len(out)):
                out[row] += p * a[row] + q * b[row] + r * c[row] + s * d[row]
    for j in range(width - width % 4, width):
        a = by_column[j, first:stop]
        for each in range(len(coefficients)):
            out = linear[each]
            p = coefficients[each, j]
            for row in range(len(out)):
                out[row] += p * a[row]
    return linear


@summing_kernel
def add_batch_sums(by_column: Array, first: int, stop: int, residuals: Array, sums: Array) -> None:
    """Add the `sums` of a run of rows, from its residuals [set, row]."""
    for j in range(len(by_column)):
        column = by_column[j, first:stop]
        for each in range(len(residuals)):
            total = 0.0
            for row in range(len(column)):
                total += column[row] * residuals[each, row]
            sums[each, j] += total


@inline_kernel
def _four_columns(x: Array, j: int, first: int, stop: int) -> tuple[Array, Array, Array, Array]:
    return x[j, first:stop], x[j + 1, first:stop], x[j + 2, first:stop], x[j + 3, first:stop]


@kernel
def _rooted(by_column: Array, weights: Array, each: int, first: int, stop: int) -> Array:
    """A run of rows [column, row], times the roots of one set of weights."""
    roots = np.empty(stop - first)
    for row in range(len(roots)):
        roots[row] = np.sqrt(weights[first + row, each])
    scaled = np.empty((len(by_column), len(roots)))
    for j in range(len(by_column)):
        column = by_column[j, first:stop]
        for row in range(len(roots)):
            scaled[j, row] = column[row] * roots[row]
    return scaled


@kernel
def _pair_products(by_column: Array, first: int, stop: int) -> Array:
    """The products [pair, row] of a run of rows, in the order of `np.tril_indices`."""
    width = len(by_column)
    products = np.empty((width * (width + 1) // 2, stop - first))
    for a in range(width):
        one = by_column[a, first:stop]
        for b in range(a + 1):
            other = by_column[b, first:stop]
            out = products[a * (a + 1) // 2 + b]
            for row in range(len(out)):
                out[row] = one[row] * other[row]
    return products

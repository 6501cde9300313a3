"""The products that a likelihood takes with its design, which skip the zeros of indicators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from mitables.kernels.jit import Array, kernel, map_threads, spans, summing_kernel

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
        values = np.asarray(values, float)
        sample = values[:: len(values) // SAMPLED_ROWS + 1]
        is_sparse = np.count_nonzero(sample) < SPARSE_SHARE * sample.size
        kind = _Sparse if is_sparse else _Dense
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


class _Dense(Columns):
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
            scaled = (self.values[rows] * root[:, None] for root in np.sqrt(weights[rows].T))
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


class _Sparse(Columns):
    @cached_property
    def _rows(self) -> tuple[Array, Array, Array]:
        return _compress(self.values, int(np.count_nonzero(self.values != 0)))

    def times(self, coefficients: Array) -> Array:
        return _times(*self._rows, np.ascontiguousarray(coefficients))

    def sums(self, residuals: Array) -> Array:
        return _sums(*self._rows, np.ascontiguousarray(residuals), self.width)

    def _grams(self, weights: Array) -> Array:
        return _grams(*self._rows, np.ascontiguousarray(weights), self.width)

    def quadratics(self, matrices: Array) -> Array:
        return _quadratics(*self._rows, np.ascontiguousarray(matrices))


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


@kernel
def _compress(matrix: Array, count: int) -> tuple[Array, Array, Array]:
    """Where each row starts, and the column and value of each nonzero.

    Unsigned indices spare the kernels numba's test for negative ones.
    """
    starts = np.zeros(len(matrix) + 1, np.uint64)
    places = np.empty(count + 1, np.uint32)
    values = np.empty(count + 1)
    filled = 0
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            places[filled] = column
            values[filled] = matrix[row, column]
            filled += matrix[row, column] != 0
        starts[row + 1] = filled
    return starts, places, values


@summing_kernel
def _times(starts: Array, places: Array, values: Array, coefficients: Array) -> Array:
    linear = np.empty((starts.size - 1, len(coefficients)))
    for each in range(len(coefficients)):
        for row in range(starts.size - 1):
            total = 0.0
            for a in range(starts[row], starts[row + 1]):
                total += values[a] * coefficients[each, places[a]]
            linear[row, each] = total
    return linear


@summing_kernel
def _sums(starts: Array, places: Array, values: Array, residuals: Array, width: int) -> Array:
    sums = np.zeros((residuals.shape[1], width))
    for each in range(len(sums)):
        for row in range(starts.size - 1):
            residual = residuals[row, each]
            for a in range(starts[row], starts[row + 1]):
                sums[each, places[a]] += values[a] * residual
    return sums


@summing_kernel
def _grams(starts: Array, places: Array, values: Array, weights: Array, width: int) -> Array:
    sets = weights.shape[1]
    grams = np.zeros((width, width, sets))
    single = grams.reshape(width, width * sets)
    for row in range(starts.size - 1):
        stop = starts[row + 1]
        for a in range(starts[row], stop):
            first = places[a]
            if sets == 1:  # an inner loop of one step would cost more than its work
                weighted = values[a] * weights[row, 0]
                for b in range(a, stop):
                    single[first, places[b]] += weighted * values[b]
                continue
            for b in range(a, stop):
                second = places[b]
                product = values[a] * values[b]
                for each in range(sets):
                    grams[first, second, each] += product * weights[row, each]
    for a in range(width):
        for b in range(a):
            for each in range(sets):
                grams[a, b, each] = grams[b, a, each]
    return grams


@summing_kernel
def _quadratics(starts: Array, places: Array, values: Array, matrices: Array) -> Array:
    width, _, sets = matrices.shape
    folded = 2 * matrices  # each pair of columns is visited once
    for a in range(width):
        for each in range(sets):
            folded[a, a, each] = matrices[a, a, each]
    single = folded.reshape(width, width * sets)
    forms = np.zeros((starts.size - 1, sets))
    for row in range(starts.size - 1):
        stop = starts[row + 1]
        for a in range(starts[row], stop):
            first = places[a]
            if sets == 1:
                total = 0.0
                for b in range(a, stop):
                    total += single[first, places[b]] * values[b]
                forms[row, 0] += total * values[a]
                continue
            for b in range(a, stop):
                second = places[b]
                product = values[a] * values[b]
                for each in range(sets):
                    forms[row, each] += product * folded[first, second, each]
    return forms

"""Regressors on the rows of a batch, [regressor, row]. A wide factor is kept as its levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from mitables.kernels import sparse_rows
from mitables.kernels.jit import Array
from mitables.selection.counting.batch import Batch
from mitables.selection.stepwise.terms import CodedTerm, Regressors, values_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FEWEST_ZEROS = 1 << 19  # that repay the setting up of sparse products


@dataclass(frozen=True, eq=False)
class Factored:
    """It multiplies as the dense array would."""

    dense: Array  # [regressor, row], of all but the factors
    dense_places: Array
    places: Array  # [row, factor]: the regressor that may be one
    ones: Array  # the same: 1, or 0 at the factor's baseline
    width: int

    __array_ufunc__ = None  # so that an array on the left leaves the product to us

    def take(self, rows: Array, axis: int) -> "Factored":
        dense, places, ones = self.dense.take(rows, axis), self.places[rows], self.ones[rows]
        return Factored(dense, self.dense_places, places, ones, self.width)

    def __len__(self) -> int:
        return self.width

    def __matmul__(self, values: Array) -> Array:
        sums = self._sparse.T @ values
        sums[self.dense_places] = self.dense @ values
        return sums

    def __rmatmul__(self, coefficients: Array) -> Array:
        products = self._sparse @ coefficients.T
        products += self.dense.T @ coefficients[..., self.dense_places].T
        return products.T

    def gram(self, weights: Array) -> Array:
        starts = self._sparse.indptr.astype(np.uint64)
        places, ones = self.places.ravel().view(np.uint32), self.ones.ravel()
        whole = sparse_rows.grams(starts, places, ones, weights[:, None].copy(), self.width)[..., 0]
        crossed = self._sparse.T @ np.multiply(self.dense.T, weights[:, None], order="C")
        crossed[self.dense_places] = gram(self.dense, weights)
        whole[:, self.dense_places] = crossed
        whole[self.dense_places] = crossed.T
        return whole

    @cached_property
    def _sparse(self) -> "csr_array":
        from scipy.sparse import csr_array

        rows, factors = self.places.shape
        starts = np.arange(rows + 1, dtype=np.int32) * factors
        return csr_array((self.ones.ravel(), self.places.ravel(), starts), (rows, self.width))


Matrix: TypeAlias = Array | Factored


def matrix_of(terms: Sequence[Regressors], batch: Batch) -> Matrix:
    starts = [0, *accumulate(term.width for term in terms)]
    if starts[-1] * batch.size < FEWEST_ZEROS:
        return values_of(terms, batch)
    factors = [
        (start, term, term.indicated)
        for start, term in zip(starts, terms, strict=False)
        if isinstance(term, CodedTerm) and term.indicated is not None
    ]
    if sum(term.width for _, term, _ in factors) * batch.size < FEWEST_ZEROS:
        return values_of(terms, batch)
    is_dense = np.ones(starts[-1], bool)
    places = np.empty((batch.size, len(factors)), np.int32)
    ones = np.empty(places.shape)
    for j, (start, factor, indicated) in enumerate(factors):
        own = indicated.take(batch.column(factor.column))
        places[:, j] = start + np.maximum(own, 0)
        ones[:, j] = own >= 0
        is_dense[start : start + factor.width] = False
    dense = values_of([term for term in terms if not _is_factor(term)], batch)
    return Factored(dense, np.flatnonzero(is_dense), places, ones, starts[-1])


def stored_width(terms: Sequence[Regressors]) -> int:
    """About how many numbers a row of a large matrix takes."""
    return sum(2 if _is_factor(term) else term.width for term in terms)


def gram(design: Matrix, weights: Array) -> Array:
    if isinstance(design, Factored):
        return design.gram(weights)
    rooted = design * np.sqrt(weights)
    return rooted @ rooted.T


def _is_factor(term: Regressors) -> bool:
    return isinstance(term, CodedTerm) and term.indicated is not None

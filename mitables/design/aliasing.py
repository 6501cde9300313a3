"""Which columns add nothing to those before them, and a well-conditioned basis for the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from mitables.kernels.jit import (
    THREADED_WORK,
    Array,
    map_threads,
    serial_blas,
    spans,
    summing_kernel,
)

ALIASED = 1e-11  # the share of a column's length that must be new, as in R's glm
ROUNDING = 1e-14  # what is left of an exact combination, relative to the lengths that it adds up
# Cross-products square the condition number. Above this eigenvalue they keep ten digits.
WELL_CONDITIONED = 1e-6
PARTS = 4  # fixed, so that the sums are the same on any number of threads
LEAST_SPLIT_ROWS = 2_000  # with fewer, adding up the parts can cost as much as finding them


@dataclass(frozen=True, eq=False)
class WorkingBasis:
    """Columns with the span of a matrix, whose cross-products are safe to solve with.

    `columns` is `matrix[:, kept] @ transform`, and `transform` is upper triangular. Columns that
    are safe already stay as they are, so that indicators keep their zeros.
    """

    kept: Array
    transform: Array
    columns: Array
    gram: Array  # the cross-products of `columns`

    @classmethod
    @serial_blas
    def of(cls, matrix: Array) -> "WorkingBasis":
        """Of two columns that are aliased, the earlier is kept."""
        matrix = np.asarray(matrix, float)
        gram = cross_products(matrix)
        kept = clearly_independent(gram, lambda b: matrix @ b.T, lambda r: r.T @ matrix)
        if kept is None:
            return orthonormal_basis(matrix)
        columns = matrix if kept.all() else matrix.T[kept].T
        return cls(kept, np.eye(kept.sum()), columns, gram[np.ix_(kept, kept)])


def independent_columns(matrix: Array) -> Array:
    """Mark the columns that are no combination of those before them, as R's `glm` keeps."""
    return WorkingBasis.of(matrix).kept


def cross_products(matrix: Array) -> Array:
    """X′X."""
    work = matrix.size * (matrix.shape[1] / 16 + 1)
    return sum_over_rows(lambda rows: matrix[rows].T @ matrix[rows], len(matrix), work)


def map_rows(of_rows: Callable[[slice], Array], rows: int, work: float) -> list[Array]:
    """A function of each of a few runs of rows, on threads if the `work` repays them."""
    if work < THREADED_WORK or rows < LEAST_SPLIT_ROWS:
        return [of_rows(slice(0, rows))]
    return map_threads(of_rows, spans(rows, -(-rows // PARTS)), work)


def sum_over_rows(of_rows: Callable[[slice], Array], rows: int, work: float) -> Array:
    return reduce(np.add, map_rows(of_rows, rows, work))


def clearly_independent(
    gram: Array, times: Callable[[Array], Array], sums: Callable[[Array], Array]
) -> Array | None:
    """`independent_columns` the quick way, or None unless each is clearly new or clearly aliased.

    `times` gives Xb [row, set] from b [set, column], and `sums` X′r [set, column] from r.
    """
    lengths = np.sqrt(gram.diagonal())
    kept, inverse = _clearly_new(gram)
    # The trace of the scaled inverse bounds its greatest eigenvalue.
    if ((lengths[:, None] * inverse) ** 2).sum() * WELL_CONDITIONED > 1:
        return None
    if kept.all():
        return kept
    doubtful = np.flatnonzero(~kept)
    is_earlier = np.arange(kept.size) < doubtful[:, None]

    def fit_of(products: Array) -> Array:
        return (is_earlier * (products @ inverse)) @ inverse.T

    recipes = np.eye(kept.size)[doubtful] - fit_of(gram[doubtful])
    recipes -= fit_of(sums(times(recipes)))  # once leaves too much rounding
    left = np.linalg.norm(times(recipes), axis=0)
    return None if (left > ALIASED * lengths[doubtful]).any() else kept


@summing_kernel
def _clearly_new(gram: Array) -> tuple[Array, Array]:
    """Mark those columns, and give a triangle whose columns make them orthonormal."""
    kept = np.zeros(len(gram), np.bool_)
    recipes = np.zeros(gram.shape)
    for j in range(len(gram)):
        recipes[j, j] = 1
        left = gram[j, j]
        for earlier in range(j):
            along = 0.0
            for i in range(earlier + 1):
                along += gram[j, i] * recipes[earlier, i]
            for i in range(earlier + 1):
                recipes[j, i] -= along * recipes[earlier, i]
            left -= along * along
        kept[j] = left > WELL_CONDITIONED * gram[j, j]
        scale = 1 / np.sqrt(left) if kept[j] else 0.0
        for i in range(j + 1):
            recipes[j, i] *= scale
    return kept, recipes.T


def orthonormal_basis(matrix: Array) -> WorkingBasis:
    """The careful way, for such columns as years and their squares. The basis is orthonormal."""
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"))
    lengths = np.linalg.norm(triangle, axis=0)
    kept = np.zeros(lengths.size, bool)
    directions = np.zeros(triangle.T.shape)
    recipes = np.zeros((lengths.size, lengths.size))  # row j makes direction j from the columns
    for j, left in enumerate(triangle.T):
        recipe = np.zeros(lengths.size)
        recipe[j] = 1
        for _ in range(2):  # once leaves too much rounding
            along = directions[:j] @ left
            left = left - along @ directions[:j]
            recipe -= along @ recipes[:j]
        length = np.linalg.norm(left)
        if length > max(ALIASED * lengths[j], ROUNDING * (np.abs(recipe) @ lengths)):
            kept[j] = True
            directions[j] = left / length
            recipes[j] = recipe / length
    columns = (recipes[kept] @ matrix.T).T
    return WorkingBasis(kept, recipes[np.ix_(kept, kept)].T, columns, cross_products(columns))

"""Which columns add nothing to those before them, and a well-conditioned basis for the rest."""

from dataclasses import dataclass

import numpy as np

from mitables.kernels.jit import Array, serial_blas

ALIASED = 1e-11  # the share of a column's length that must be new, as in R's glm
ROUNDING = 1e-14  # what is left of an exact combination, relative to the lengths that it adds up
# Cross-products square the condition number. Above this eigenvalue they keep ten digits.
WELL_CONDITIONED = 1e-6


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
        return _from_cross_products(matrix) or _from_triangle(matrix)


def independent_columns(matrix: Array) -> Array:
    """Mark the columns that are no combination of those before them, as R's `glm` keeps."""
    return WorkingBasis.of(matrix).kept


def _from_cross_products(matrix: Array) -> WorkingBasis | None:
    """The quick way, or None unless each column is clearly new or clearly aliased."""
    gram = matrix.T @ matrix
    lengths = np.sqrt(np.diag(gram))
    kept = np.zeros(lengths.size, bool)
    inverse = np.zeros_like(gram)  # its columns make the kept columns orthonormal
    for j in range(lengths.size):
        earlier = inverse[:j, :j]
        along = gram[j, :j] @ earlier
        left = gram[j, j] - along @ along
        if left > WELL_CONDITIONED * gram[j, j]:
            kept[j] = True
            inverse[: j + 1, j] = np.append(-earlier @ along, 1) / np.sqrt(left)
    # The trace of the scaled inverse bounds its greatest eigenvalue.
    if ((lengths[:, None] * inverse) ** 2).sum() * WELL_CONDITIONED > 1:
        return None
    if kept.all():
        return WorkingBasis(kept, np.eye(kept.size), matrix, gram)
    doubtful = np.flatnonzero(~kept)
    is_earlier = np.arange(kept.size)[:, None] < doubtful
    residuals = matrix[:, doubtful]
    for _ in range(2):  # once leaves too much rounding
        residuals -= matrix @ (inverse @ (is_earlier * (inverse.T @ (matrix.T @ residuals))))
    if (np.linalg.norm(residuals, axis=0) > ALIASED * lengths[doubtful]).any():
        return None
    return WorkingBasis(
        kept, np.eye(kept.sum()), matrix.compress(kept, axis=1), gram[np.ix_(kept, kept)]
    )


def _from_triangle(matrix: Array) -> WorkingBasis:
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
    columns = matrix @ recipes[kept].T
    return WorkingBasis(kept, recipes[np.ix_(kept, kept)].T, columns, columns.T @ columns)

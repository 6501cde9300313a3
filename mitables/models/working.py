"""The columns that a fit works with: independent, well conditioned, and in their quickest form."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mitables.design.aliasing import clearly_independent, orthonormal_basis
from mitables.kernels.jit import Array
from mitables.models.columns import Columns
from mitables.models.grouped import GroupedColumns

FARTHEST_UNIT = 1e6  # from 1; beside a column much further off, another would pass for rounding


def columns_of(blocks: Sequence[Array]) -> Columns:
    """From blocks [column, pattern], which are laid side by side only if that is needed."""
    with np.errstate(over="ignore", invalid="ignore"):  # `Working` rescales such columns
        if (grouped := GroupedColumns.if_quicker(blocks)) is not None:
            return grouped
        return Columns.of((blocks[0] if len(blocks) == 1 else np.vstack(blocks)).T)


class Working(NamedTuple):
    """As a `WorkingBasis`, with the columns in the form that is quickest for them."""

    kept: Array
    transform: Array
    columns: Columns

    @classmethod
    def of(cls, columns: Columns) -> "Working":
        units = _units(columns)
        if units is not None:
            scaled = cls.of(columns_of([(columns.values / units).T]))
            return scaled._replace(transform=scaled.transform / units[scaled.kept, None])
        kept = clearly_independent(columns.gram, columns.times, columns.sums)
        if kept is None:
            basis = orthonormal_basis(columns.values)
            return cls(basis.kept, basis.transform, Columns.of(basis.columns))
        columns = columns if kept.all() else columns.only(kept)
        return cls(kept, np.eye(columns.width), columns)


def _units(columns: Columns) -> Array | None:
    """Powers of two that bring the columns near 1, if any is far from it."""
    squares = columns.gram.diagonal() / max(columns.length, 1)
    is_usual = (squares > FARTHEST_UNIT**-2) & (squares < FARTHEST_UNIT**2)
    if is_usual.all():
        return None
    units = np.ones(columns.width)
    greatest = np.abs(columns.only(~is_usual).values).max(axis=0, initial=0)
    units[~is_usual] = np.ldexp(1.0, np.frexp(greatest)[1])
    return None if (units == 1).all() else units

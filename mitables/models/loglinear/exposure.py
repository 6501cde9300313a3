"""What each cell's mean is a multiple of: its offset, and nothing if it is impossible."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mitables.data.dataset import Dataset
from mitables.data.labelled import labelled
from mitables.design.predictor import numbers_of
from mitables.errors import DataError, listing
from mitables.formula.expressions import Variable, columns_in
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.models.loglinear.covariates import CellReader, cell_name
from mitables.summary import counted
from mitables.tables.cells import Cells
from mitables.tables.levels import level_codes

# A level, or a list of them, for each of some variables.
Zero: TypeAlias = Mapping[Any, Any]


def listed_zeros(zeros: Zero | Sequence[Zero] | None) -> Sequence[Zero]:
    listed = [] if zeros is None else [zeros] if isinstance(zeros, Mapping) else zeros
    if not isinstance(listed, Sequence) or not all(isinstance(z, Mapping) and z for z in listed):
        raise DataError('structural_zeros must list cells, as [{"Class": "Crew", "Age": "Child"}].')
    return listed


def impossible_cells(cells: Cells, zeros: Sequence[Zero]) -> Array:
    """Marks in an array that is shaped as the table."""
    marked, names = np.zeros(cells.sizes, bool), Names(cells.names)
    for zero in zeros:
        chosen = [list(range(size)) for size in marked.shape]
        for name, wanted in zero.items():
            axis = names.position(name)
            levels = wanted if pd.api.types.is_list_like(wanted) else [wanted]
            chosen[axis] = level_codes(name, cells.scales[axis], levels)
        marked[np.ix_(*chosen)] = True
    if zeros and (clashes := marked[tuple(cells.codes)]).any():
        first = clashes.argmax()
        cell = np.ravel_multi_index(tuple(cells.codes[:, first]), cells.shape)
        raise DataError(
            f"The cell {cell_name(cells, cell)} is declared impossible, but holds "
            f"{counted(cells.counts[first], 'case')}. Correct the data or structural_zeros. To set "
            "a diagonal aside, add the term diag(a, b)."
        )
    return marked


def exposures_of_rows(dataset: Dataset, row_cells: Array, reader: CellReader) -> Array:
    """The rows of a cell add their exposures. A cell with no row had none."""
    dataset.query.source.need_rows("An offset")
    assert dataset.weights is not None
    offsets = np.zeros(row_cells.size)
    for column in dataset.formula.offsets:
        variable = dataset.variable(dataset.query.place_of[column])
        _check_known(variable, dataset, has_zeros=not reader.allowed.all())
        offsets += numbers_of(variable.name, dataset.source.column(column))
    exposures = _exponential(offsets)
    is_empty = (offsets == -np.inf) & (dataset.weights == 0)
    faulty = reader.allowed[row_cells] & ~is_empty & ~_is_usable(exposures)
    if faulty.any():
        raise _no_offset(reader.cells, row_cells[faulty.argmax()])
    return np.where(reader.allowed, np.bincount(row_cells, exposures, reader.allowed.size), 0.0)


def exposures_of_cells(dataset: Dataset, reader: CellReader) -> Array:
    """Cases and a Table have no row for an empty cell, so the dimensions must give the offset."""
    offsets = np.zeros(reader.allowed.size)
    for column in dataset.formula.offsets:
        variable = dataset.variable(dataset.query.place_of[column])
        if not set(columns_in(variable.expression)) <= set(reader.cells.names):
            raise DataError(
                f"The offset {variable.name} needs a frame of counts, with a row for each cell "
                "that had any exposure. Name its count column on the left of the ~, or pass "
                "offset= an array that is shaped as the table."
            )
        offsets[reader.allowed] += numbers_of(variable.name, reader.values(variable))
    return exposures_of_array(offsets.reshape(reader.cells.shape), reader)


def exposures_of_array(offset: ArrayLike, reader: CellReader) -> Array:
    cells = reader.cells
    try:
        offsets = np.asarray(offset, float)
    except (TypeError, ValueError):
        raise DataError("offset must name a column, or be an array of numbers.") from None
    if offsets.shape != cells.shape:
        raise DataError(
            f"offset has shape {offsets.shape}, but the table of {listing(cells.names)} has "
            f"{cells.shape}. For an offset by rows, pass the name of its column."
        )
    exposures = _exponential(offsets.ravel())
    if (faulty := reader.allowed & ~_is_usable(exposures)).any():
        raise _no_offset(cells, faulty.argmax())
    return np.where(reader.allowed, exposures, 0.0)


def _check_known(variable: Variable, dataset: Dataset, has_zeros: bool) -> None:
    """Dropping a row for its offset would lose exposure. An impossible cell's row needs none."""
    rows = dataset.all_rows
    assert rows.weights is not None
    for name in columns_in(variable.expression):
        missing = labelled(rows.column(rows.names.position(name))).codes < 0
        if has_zeros:
            missing &= rows.weights > 0
        if missing.any():
            raise DataError(
                f"The offset {variable.name} is missing in {counted(missing.sum(), 'row')}, the "
                f"first at position {missing.argmax()}. Give each row one, or leave those rows out."
            )


def _exponential(offsets: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.exp(offsets)


def _is_usable(exposures: Array) -> Array:
    return (exposures > 0) & (exposures < np.inf)


def _no_offset(cells: Cells, cell: int | np.integer) -> DataError:
    return DataError(
        f"The cell {cell_name(cells, cell)} has no finite offset, or one too large to be a "
        "logarithm. Give it the log of its exposure, or list it in structural_zeros."
    )

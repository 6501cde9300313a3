"""From a formula and data to a fitted loglinear model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.column import as_numbers
from mitables.data.source import Freq, Source
from mitables.errors import DataError, FormulaError, check_choice, check_whole, listing
from mitables.formula.formula import Names
from mitables.kernels.jit import Array
from mitables.models.loglinear.building import FUNCTIONS, read_model
from mitables.models.loglinear.fit import METHODS, LoglinearFit
from mitables.models.loglinear.table_model import TableModel
from mitables.results import recorded
from mitables.summary import counted
from mitables.tables.table import Cells, Table, level_code
from mitables.tables.xtabs import read_count_formula, tabulate

MOST_CELLS = 20_000_000


@recorded
def loglin(
    formula: str,
    data: Any,
    *,
    structural_zeros: Any = None,
    offset: Any = None,
    method: str = "auto",
    freq: Freq = None,
    na: str = "drop",
    bins: Any = None,
    seed: int = 0,
) -> LoglinearFit:
    """Fit a hierarchical loglinear model to the table of the formula's variables.

    Terms may use `score(a)`, `symm(a, b)` and `diag(a, b)`. `structural_zeros` lists impossible
    cells, each as `{variable: level}`. `offset` is added to the log of each cell: a column of a
    frame of counts, or an array shaped as the table. The p-value is simulated where χ² would be
    wrong; `method="chi2"` or `"simulate"` forces either.

    >>> import mitables as mt
    >>> mt.loglin("Freq ~ (Admit + Gender + Dept)^2", mt.datasets.load("ucb"))
    <LoglinearFit [Admit:Gender][Admit:Dept][Gender:Dept]: G² = 20.20, df = 5, p = 0.0011>
    """
    check_choice("method", method, METHODS)
    check_whole("seed", seed, least=0)
    row_offsets = None
    if isinstance(offset, str):
        data, row_offsets = _take_offsets(data, offset)
    parsed, read, side = read_count_formula(formula, data, freq, "loglin", FUNCTIONS)
    if not side.columns:
        raise FormulaError(f'{parsed.text!r} names no variables. Write it as "~ a * b + c".')
    columns = sorted(side.columns)  # so that the table does not depend on how the model is written
    table = tabulate(read, columns, side.categorical, na, bins)
    cells, size = table._cells, math.prod(table.shape)
    if size > MOST_CELLS or len(columns) > 32:
        raise DataError(
            f"The table of {listing(cells.names)} is too large to fit: it has {size:,} cells, and "
            f"the limit is {MOST_CELLS:,} (or 32 variables). Drop variables or merge levels. "
            "mi_test and two_step_test need only the occupied cells."
        )
    model = read_model(formula, side, {c: axis for axis, c in enumerate(columns)}, cells.names)
    counts = table.to_numpy().ravel().astype(float)
    allowed = ~_impossible(cells, structural_zeros, counts)
    if row_offsets is not None:
        if not isinstance(read, Source) or read.count_column is None or bins is not None:
            raise DataError(
                f"The offset column {offset!r} needs a frame of counts, with no bins. Otherwise "
                "pass offset as an array shaped as the table."
            )
        rows = replace(read, weights=row_offsets)
        exposure = tabulate(rows, columns, side.categorical, na, None).to_numpy().ravel()
    else:
        exposure = np.ones(size) if offset is None else _cell_exposures(offset, table)
    if (unknown := allowed & ~((exposure > 0) & (exposure < np.inf))).any():
        raise DataError(
            f"The cell {_cell_name(cells, unknown.argmax())} has no finite offset. Give it one, or "
            "list it in structural_zeros."
        )
    return LoglinearFit.of(
        TableModel(cells, counts, np.where(allowed, exposure, 0.0), model), method, seed
    )


def _cell_name(cells: Cells, cell: Any) -> str:
    places = zip(cells.names, cells.scales, np.unravel_index(cell, cells.sizes), strict=True)
    return ", ".join(f"{name}={scale.levels[code]!r}" for name, scale, code in places)


def _take_offsets(data: Any, name: str) -> tuple[Any, Array]:
    """The frame without its offset column, and each row's exposure, which rows of a cell add."""
    if isinstance(data, Table):
        raise DataError(f"offset={name!r} names a column, so the data must be a frame of counts.")
    source = Source.of_rows(data, "An offset column")
    position = source.names.position(name)
    offsets = as_numbers(source.column(position))
    if offsets is None or not (offsets < 300).all() or not np.isfinite(offsets).any():
        raise DataError(
            f"The offset column {name!r} must hold logarithms, with none missing or above 300. If "
            "it holds exposures, take their logs."
        )
    return source.frame.without(position), np.exp(offsets)


def _cell_exposures(offset: Any, table: Table) -> Array:
    try:
        offsets = np.asarray(offset, float)
    except (TypeError, ValueError):
        raise DataError("offset must name a column, or be an array of numbers.") from None
    if offsets.shape != table.shape:
        raise DataError(
            f"offset has shape {offsets.shape}, but the table of {listing(table.names)} has "
            f"{table.shape}. For an offset by rows, pass the name of its column."
        )
    with np.errstate(over="ignore"):
        return np.exp(offsets.ravel())


def _impossible(cells: Cells, zeros: Any, counts: Array) -> Array:
    marked, names = np.zeros(cells.sizes, bool), Names(cells.names)
    listed = [] if zeros is None else [zeros] if isinstance(zeros, Mapping) else zeros
    if not isinstance(listed, Sequence) or not all(isinstance(z, Mapping) and z for z in listed):
        raise DataError('structural_zeros must list cells, as [{"Class": "Crew", "Age": "Child"}].')
    for zero in listed:
        chosen = [list(range(size)) for size in marked.shape]
        for name, wanted in zero.items():
            axis = names.position(name)
            levels = wanted if pd.api.types.is_list_like(wanted) else [wanted]
            chosen[axis] = [level_code(name, cells.scales[axis], level) for level in levels]
        marked[np.ix_(*chosen)] = True
    if (clashes := marked.ravel() & (counts > 0)).any():
        first = clashes.argmax()
        raise DataError(
            f"The cell {_cell_name(cells, first)} is declared impossible, but holds "
            f"{counted(counts[first], 'case')}. Correct the data or structural_zeros. To set a "
            "diagonal aside, add the term diag(a, b)."
        )
    return marked.ravel()

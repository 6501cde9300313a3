"""From a formula and data to a fitted loglinear model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.read import read
from mitables.data.source import Freq
from mitables.errors import DataError, check_choice, check_whole, listing
from mitables.formula.names import Names, quote
from mitables.kernels.jit import Array
from mitables.models.loglinear.building import GRAMMAR, read_model
from mitables.models.loglinear.fit import METHODS, LoglinearFit
from mitables.models.loglinear.table_model import TableModel
from mitables.results import recorded
from mitables.summary import counted
from mitables.tables.cells import Cells
from mitables.tables.table import Table, level_code
from mitables.tables.xtabs import tabulate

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
    if isinstance(offset, str):
        formula = f"{formula} + offset({quote(offset)})"
    dataset = read(formula, data, GRAMMAR, freq=freq, na=na, bins=bins)
    query, side = dataset.query, dataset.formula.right
    cells, columns = tabulate(dataset, query.right), sorted(side.columns)
    table, size = Table(cells), math.prod(cells.shape)
    if size > MOST_CELLS or len(columns) > 32:
        raise DataError(
            f"The table of {listing(cells.names)} is too large to fit: it has {size:,} cells, and "
            f"the limit is {MOST_CELLS:,} (or 32 variables). Drop variables or merge levels. "
            "mi_test and two_step_test need only the occupied cells."
        )
    model = read_model(formula, side, {c: axis for axis, c in enumerate(columns)}, cells.names)
    counts = table.to_numpy().ravel().astype(float)
    allowed = ~_impossible(cells, structural_zeros, counts)
    if dataset.formula.offsets:
        places = [query.place_of[column] for column in dataset.formula.offsets]
        exposures = np.exp(np.array([dataset.encoded.numbers(place) for place in places]).sum(0))
        rows = replace(dataset, source=replace(dataset.source, weights=exposures))
        exposure = tabulate(rows, query.right).dense().ravel()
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

"""Layouts that would pass for cases but are not: row names and totals."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress

import numpy as np

from mitables.data.column import as_numbers
from mitables.data.labelled import labelled
from mitables.data.source import Source
from mitables.errors import DataError
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.summary import format_count

# What R, readr, pandas and Arrow call the column when an index is written out and read back.
ROW_NAMES = {"", "unnamed: 0", "unnamed: 0.1", "...1", "rownames", "row.names", "__index_level_0__"}
MOST_VARIABLES = 32  # a frame with more is no table
_TOTAL_WORDS = re.compile(
    r"total|totaal|gesamt|\b(?:all|overall|sum|sums|summe|suma|somme|margin|tot|σ)\b"
)


def row_name_columns(names: Names) -> list[int]:
    found = names.among(ROW_NAMES)
    if "column0" in names and "column1" not in names and len(names.labels) > 1:  # DuckDB's
        found.append(names.position("column0"))
    return found


def names_a_total(label: Hashable) -> bool:
    return isinstance(label, str) and _TOTAL_WORDS.search(label.casefold()) is not None


def check_no_total_rows(source: Source, columns: Sequence[int]) -> None:
    """Refuse counts that include their own totals, among the variables at these positions."""
    if len(columns) > MOST_VARIABLES or source.weights is None:
        return
    values, texts = {}, {}
    for j in columns:
        with suppress(DataError):  # containers, which label no cell
            column = source.column(j)
            if as_numbers(column) is None:
                texts[j] = labelled(column)
            values[j] = column
    totals = {
        j: [code for code, label in enumerate(text.distinct) if names_a_total(label)]
        for j, text in texts.items()
    }
    if not any(totals.values()):
        return
    codes = np.array([labelled(column).codes for column in values.values()])
    marked = np.array(
        [np.isin(own, totals.get(j, [])) for j, own in zip(values, codes, strict=True)]
    )
    # Beside a total, a blank or a label that no other row has stands for every level.
    is_cell = np.asarray(~marked.any(axis=0))
    summed = np.array([~np.isin(own, own[is_cell]) for own in codes])
    for j, marks in zip(values, marked, strict=True):
        rows = np.flatnonzero(marks)
        if rows.size and _are_sums(rows, codes, summed, is_cell, source.weights):
            label = texts[j].distinct[texts[j].codes[rows[0]]]
            raise _totals_error(source.names.labels[j], label, source.weights[rows[0]])


def _are_sums(rows: Array, codes: Array, summed: Array, is_cell: Array, counts: Array) -> bool:
    """Whether each of the first few of these rows is the sum of the cells that agree with it."""
    for row in rows[:MOST_VARIABLES]:
        fixed = ~summed[:, row]
        parts = is_cell & (codes[fixed] == codes[fixed, row, None]).all(axis=0)
        if not np.isclose(counts[parts].sum(), counts[row], 1e-9, 0):
            return False
    return bool(is_cell.sum() > rows.size)


def _totals_error(name: Hashable, label: object, count: float) -> DataError:
    return DataError(
        f"The counts include their totals: where {name!r} is {label!r}, the count "
        f"({format_count(count)}) is the sum of other rows. Drop the rows of totals."
    )

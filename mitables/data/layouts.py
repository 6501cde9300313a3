"""Layouts that would pass for cases but are not: row names, unannounced counts, and totals."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from mitables.data.column import as_numbers
from mitables.data.labelled import labelled
from mitables.data.source import Source
from mitables.errors import DataError
from mitables.formula.formula import Formula
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.summary import format_count

# What R, readr, pandas and Arrow call the column when an index is written out and read back.
ROW_NAMES = {"", "unnamed: 0", "unnamed: 0.1", "...1", "rownames", "row.names", "__index_level_0__"}
COUNT_NAMES = {"n", "count", "counts", "frequency", "frequencies", "freqs", "cases", "tally"}
COUNT_NAMES |= {"number", "total", "weight", "wt", "size", "len", "count_star()"}
MOST_VARIABLES = 32  # a frame with more is no table
MOST_CHECKED_CELLS = 100_000
_TOTAL_WORDS = re.compile(
    r"total|totaal|gesamt|\b(?:all|overall|sum|sums|summe|suma|somme|margin|tot|σ)\b"
)


def row_name_columns(names: Names) -> list[int]:
    found = names.among(ROW_NAMES)
    if "column0" in names and "column1" not in names and len(names.labels) > 1:  # DuckDB's
        found.append(names.position("column0"))
    return found


def check_not_counts(source: Source, formula: Formula) -> None:
    """Refuse a frame of cases whose rows are really a table's cells, beside their counts."""
    names = source.names
    if len(names.labels) > MOST_VARIABLES:
        return
    ignored = row_name_columns(names)
    columns = [column for column in range(len(names.labels)) if column not in ignored]
    suspects = [column for column in columns if column not in formula.named]
    named = [column for column in names.among(COUNT_NAMES) if column in suspects]
    if not suspects or (source.lazy and not named):
        return
    frame = source.frame.head(MOST_CHECKED_CELLS + 1) if source.lazy else source.frame
    if len(frame) > MOST_CHECKED_CELLS:
        return
    response = [column for column in formula.left.columns if column in columns]
    if not named and not (response and _is_balanced(frame.column(response[0]))):
        return
    for suspect in named or suspects:
        others = (frame.column(column) for column in columns if column != suspect)
        if not _may_be_counts(frame.column(suspect)) or not (sizes := _cell_sizes(others)):
            continue
        # Cases would repeat in so small a table. Under another name, only a full one is evidence.
        most_cells = max(len(frame) ** 2 / 2, 2) if named else len(frame) * (len(sizes) > 1)
        if math.prod(sizes) <= most_cells and (named or _is_like_counts(frame.column(suspect))):
            name = names.labels[suspect]
            raise DataError(
                f"The data are shaped like a table, with a row for each cell, and column {name!r} "
                f"looks like its counts. Pass freq={name!r} if it is, or freq=False if each row is "
                "one case."
            )


def _is_balanced(values: object) -> bool:
    counts = np.bincount(labelled(values).codes + 1)[1:]
    return bool(counts.size > 1 and counts.min() == counts.max())


def _may_be_counts(values: object) -> bool:
    numbers = as_numbers(values)
    if numbers is None:
        return False
    return bool((numbers >= 0).all() and (numbers == np.rint(numbers)).all() and numbers.max() > 1)


def _is_like_counts(values: object) -> bool:
    """Unlike the few small codes of a variable."""
    numbers = np.asarray(as_numbers(values))
    return bool(numbers.max() > numbers.size)


def _cell_sizes(columns: Iterable[object]) -> list[int]:
    """How many levels each column has, if no two rows are alike. Otherwise nothing."""
    try:
        codes = pd.DataFrame(dict(enumerate(labelled(values).codes for values in columns)))
    except DataError:  # containers, which no table has
        return []
    return [] if codes.duplicated().any() else codes.nunique().tolist()


def names_a_total(label: Hashable) -> bool:
    return isinstance(label, str) and _TOTAL_WORDS.search(label.casefold()) is not None


def check_no_total_rows(source: Source, columns: Sequence[int]) -> None:
    """Refuse counts that include their own totals, among the variables at these positions."""
    if len(columns) > MOST_VARIABLES or source.weights is None:
        return
    texts = {j: labelled(v) for j in columns if as_numbers(v := source.column(j)) is None}
    totals = {
        j: [code for code, label in enumerate(text.distinct) if names_a_total(label)]
        for j, text in texts.items()
    }
    if not any(totals.values()):
        return
    codes = np.array([labelled(source.column(j)).codes for j in columns])
    marked = np.array(
        [np.isin(own, totals.get(j, [])) for j, own in zip(columns, codes, strict=True)]
    )
    # Beside a total, a blank or a label that no other row has stands for every level.
    is_cell = np.asarray(~marked.any(axis=0))
    summed = np.array([~np.isin(own, own[is_cell]) for own in codes])
    for j, marks in zip(columns, marked, strict=True):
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

"""Tell a table's cells, beside counts that nobody named, from cases."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from mitables.data.column import as_numbers
from mitables.data.frames import Values
from mitables.data.labelled import labelled
from mitables.data.layouts import MOST_VARIABLES, row_name_columns
from mitables.data.source import Source
from mitables.errors import DataError
from mitables.formula.formula import Formula
from mitables.kernels.jit import Array

COUNT_NAMES = {"n", "count", "counts", "frequency", "frequencies", "freqs", "tally", "count_star()"}
# Tools name their tallies so, but as often these are measurements of a case.
DOUBTFUL_NAMES = {"cases", "number", "total", "weight", "wt", "size", "len"}
MOST_CHECKED_CELLS = 100_000
SURE_REPEATS = 7  # cases that should have so many equal pairs have none once in a thousand times


def check_not_counts(source: Source, formula: Formula) -> None:
    """Refuse a frame of cases whose rows are really a table's cells, beside their counts."""
    names = source.names
    if len(names.labels) > MOST_VARIABLES:
        return
    ignored = row_name_columns(names)
    columns = [column for column in range(len(names.labels)) if column not in ignored]
    unused = [column for column in columns if column not in formula.named]
    likely = [column for column in names.among(COUNT_NAMES) if column in unused]
    doubtful = [column for column in names.among(DOUBTFUL_NAMES) if column in unused]
    if not unused or (source.lazy and not likely and not doubtful):
        return
    frame = source.frame.head(MOST_CHECKED_CELLS + 1) if source.lazy else source.frame
    if len(frame) > MOST_CHECKED_CELLS:
        return
    response = [column for column in formula.left.columns if column in columns]
    if not (likely or doubtful or (response and _is_balanced(frame.column(response[0])))):
        return
    values = {column: frame.column(column) for column in columns}
    for suspect in [*likely, *doubtful] or unused:
        counts = as_numbers(values[suspect])
        if counts is None or not _may_be_counts(counts, strictly=suspect not in likely):
            continue
        others = {column: each for column, each in values.items() if column != suspect}
        for codes in _possible_tables(others, formula.named):
            # A panel has no equal rows either, but its subjects and visits alone tell them apart.
            if suspect in likely:
                is_table = _is_tally(codes, needed=response)
            elif suspect in doubtful:
                is_table = _is_tally(codes, needed=codes.columns.tolist())
            else:
                is_table = _is_full(codes) and counts.max() > counts.size  # unlike small codes
            if is_table:
                raise _counts_error(names.labels[suspect])


def _counts_error(name: object) -> DataError:
    return DataError(
        f"The data are shaped like a table, with a row for each cell, and column {name!r} looks "
        f"like its counts. Pass freq={name!r} if it is, or freq=False if each row is one case."
    )


def _is_balanced(values: Values) -> bool:
    counts = np.bincount(labelled(values).codes + 1)[1:]
    return bool(counts.size > 1 and counts.min() == counts.max())


def _may_be_counts(numbers: Array, strictly: bool) -> bool:
    """Unless taken `strictly`, counts may have gaps and fractions."""
    if strictly and not (numbers == np.rint(numbers)).all():
        return False
    return bool(not (numbers < 0).any() and (numbers > 1).any())


def _possible_tables(columns: dict[int, Values], written: Collection[int]) -> list[pd.DataFrame]:
    """The codes of the columns that could be dimensions, wherever they leave no two rows alike.

    Identifiers are none, and fractions may be the shares that stand beside counts.
    """
    try:
        codes = pd.DataFrame({column: labelled(each).codes for column, each in columns.items()})
    except DataError:  # containers, which no table has
        return []
    crossed = [c for c in columns if c in written or codes[c].duplicated().any()]
    whole = [c for c in crossed if c in written or not _has_fractions(columns[c])]
    choices = [whole] if whole == crossed else [whole, crossed]
    return [codes[choice] for choice in choices if _tells_rows_apart(codes[choice])]


def _has_fractions(values: Values) -> bool:
    numbers = as_numbers(values)
    return numbers is not None and bool((numbers > np.floor(numbers)).any())


def _tells_rows_apart(codes: pd.DataFrame) -> bool:
    return not codes.empty and not codes.duplicated().any()


def _cells(codes: pd.DataFrame) -> int:
    return math.prod(codes.nunique().tolist())


def _is_full(codes: pd.DataFrame) -> bool:
    return bool((codes.nunique() > 1).sum() > 1) and _cells(codes) == len(codes)


def _is_tally(codes: pd.DataFrame, needed: Sequence[int]) -> bool:
    """Whether cases would have repeated, and the rows do without any one `needed` column."""
    varying = [column for column in needed if codes[column].nunique() > 1]
    if any(_tells_rows_apart(codes.drop(columns=column)) for column in varying):
        return False
    # A column that the others determine, such as a distance between levels, adds no cells.
    for column in reversed(codes.columns):
        if _tells_rows_apart(codes.drop(columns=column)):
            codes = codes.drop(columns=column)
    agreeing = [(codes[column].value_counts(normalize=True) ** 2).sum() for column in codes]
    expected_repeats = math.comb(len(codes), 2) * math.prod(agreeing)
    return 2 * len(codes) > _cells(codes) or expected_repeats > SURE_REPEATS

"""The data that a call was given: its rows, its column names and its counts."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import pandas as pd

from mitables.data.column import as_numbers
from mitables.data.frames import Frame, NarwhalsFrame, PandasFrame, Values, take
from mitables.data.labelled import labelled
from mitables.data.lazy import LazyFrame
from mitables.data.weights import NoCountsError, Weighting, as_counts
from mitables.errors import DataError, FormulaError, listing
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.summary import counted, format_count, in_words

Freq: TypeAlias = Hashable | Literal[False] | None
NA_RULES = ("drop", "level", "raise")
NOT_WHOLE = (
    "the counts are not whole, so they are not cases and give no p-value, interval or AIC (pass "
    "sampling weights as survey=mt.Survey(weights=...))"
)
COUNTS_NAME = "freq"  # in any letter case
GLIMPSED_ROWS = 100  # of a lazy frame, enough to tell words from numbers


class AnyFrame(Protocol):
    """A frame of Polars, Arrow, DuckDB or Dask, in memory or lazy."""

    @property
    def columns(self) -> object: ...


@dataclass(frozen=True)
class Origin:
    """How the cases were read, for a summary to say."""

    freq: Hashable | None = None
    weighting: Weighting = Weighting.CASES
    dropped: float = 0
    incomplete: tuple[Hashable, ...] = ()  # the columns whose missing values were dropped
    row_names: tuple[Hashable, ...] = ()  # the columns that the dot left out as such
    shares_of: float = 0  # the cases behind a table of proportions
    sample_of: float = 0  # all the cases, where only a sample was brought into memory
    design: str = ""  # a survey's, in words
    # What a survey's weights were divided by, to add up to its cases. None where they are as given.
    mean_weight: float | None = None

    @property
    def is_survey(self) -> bool:
        return self.weighting is Weighting.SURVEY

    @property
    def allows_tests(self) -> bool:
        """Whether the sampling error is known, as it is for cases or a design, and not amounts."""
        return self.weighting is not Weighting.AMOUNTS

    def check_tests(self, purpose: str) -> None:
        if not self.allows_tests:
            raise DataError(f"{purpose} rests on tests, but {NOT_WHOLE}.")

    def count(self, total: float) -> float:
        """The n of some weights with this total. A survey's is its cases, free of rounding."""
        return total if self.mean_weight is None else round(total)

    @property
    def are_cases(self) -> bool:
        return self.weighting is Weighting.CASES

    def __add__(self, other: "Origin") -> "Origin":
        """Of two partitions of the same data."""
        return replace(
            self,
            weighting=other.weighting if self.are_cases else self.weighting,
            dropped=self.dropped + other.dropped,
            incomplete=tuple(dict.fromkeys(self.incomplete + other.incomplete)),
        )

    def size(self, n: float) -> str:
        if self.shares_of:
            whole = replace(self, shares_of=0, weighting=Weighting.CASES)
            return f"proportions of {whole.size(self.shares_of)}"
        if self.mean_weight is None and (self.design or not self.are_cases):
            return f"a weighted total of {format_count(n)}"
        return counted(n, "case")

    def describe(self, n: float) -> str:
        words = self.size(n)
        if self.sample_of:
            words += f", a sample of the {format_count(self.sample_of)} that there are"
        if self.design:
            words += f" from a survey ({self.design})"
        if self.freq is not None:
            words += f", counted in column {self.freq}"
        if self.dropped:
            words += f"; {format_count(self.dropped)} more dropped for missing values"
        if self.weighting is Weighting.AMOUNTS and not self.shares_of:
            words += f"; {NOT_WHOLE}"
        if self.row_names:
            words += f"; the row names in {in_words(map(repr, self.row_names))} left out"
        return words


class NoCasesError(DataError):
    """Nothing is left to analyse. For one partition among many, that is no fault."""

    def __init__(self, message: str, origin: Origin = Origin()) -> None:
        super().__init__(message)
        self.origin = origin


@dataclass(frozen=True, eq=False)
class Source:
    frame: Any  # a Frame; or a LazyFrame, until it is `gathered`
    names: Names
    weights: Array | None = None  # what they stand for is in `origin`
    count_column: int | None = None
    origin: Origin = Origin()
    settled: bool = False  # a table's cells, whose missing values were dealt with before
    kept: Array | None = None  # the frame's rows that are in use, if not all
    copies: int = 1  # of each of the user's rows in turn, which a cbind() makes
    index: pd.Index | None = None  # the labels of the user's rows, where they have an order

    @classmethod
    def of(cls, data: object, freq: Freq = None, variables: Collection[str] = ()) -> "Source":
        """Unless `freq` names it, a column among the `variables` is never the counts."""
        if not isinstance(freq, Hashable):
            raise DataError("freq takes the name of a column of counts, not the counts themselves.")
        source = open_source(data)
        if source.settled:
            if freq not in (None, False, "Freq"):
                raise DataError(f"A Table holds its own counts, so freq={freq!r} does not apply.")
            return source
        column = _count_column(source, freq, variables)
        if column is None:
            return source
        source = replace(source, count_column=column, origin=Origin(source.names.labels[column]))
        return source if source.lazy else source.counted(source.frame.column(column))

    @classmethod
    def of_rows(cls, data: object, purpose: str) -> "Source":
        """For what is done to each row, whatever it counts for."""
        source = open_source(data)
        if source.settled:
            raise DataError(f"{purpose} needs a data frame, not a Table. Pass its to_frame().")
        source.need_rows(purpose)
        return source

    @property
    def lazy(self) -> bool:
        return isinstance(self.frame, LazyFrame)

    @property
    def length(self) -> int:
        return len(self.frame) if self.kept is None else self.kept.size

    @property
    def n(self) -> float:
        return self.length if self.weights is None else self.origin.count(self.weights.sum().item())

    @property
    def rows(self) -> Array:
        return np.arange(len(self.frame)) if self.kept is None else self.kept

    @property
    def user_index(self) -> pd.Index | None:
        """For each row in use, the label of the user's row that it came from."""
        if self.index is None or (self.kept is None and self.copies == 1):
            return self.index
        return self.index[self.rows // self.copies]

    def need_rows(self, purpose: str) -> None:
        if self.lazy:
            raise DataError(
                f"{purpose} needs the rows in memory, and this frame is lazy. Collect it, or a "
                "sample of it, first."
            )

    def gathered(
        self, columns: Sequence[int], cuts: Mapping[int, Sequence[float]] | None = None
    ) -> "Source":
        """A source in memory that has at least these columns."""
        if not self.lazy:
            return self
        cells, counts = self.frame.gather(columns, self.count_column, cuts or {})
        return replace(self, frame=cells).counted(counts)

    def column(self, position: int) -> Values:
        return take(self.frame.column(position), self.kept)

    def labels(self, positions: Sequence[int]) -> list[Hashable]:
        return list(map(self.names.labels.__getitem__, positions))

    def keep(self, rows: Array) -> "Source":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, kept=self.rows[rows], weights=weights)

    def without_empty_rows(self) -> "Source":
        return self if self.weights is None or self.weights.all() else self.keep(self.weights > 0)

    def weighted(self, counts: Values, what: str, remedy: str = "") -> "Source":
        try:
            weights = as_counts(counts, what, remedy)
        except NoCountsError as error:
            raise NoCasesError(str(error)) from None
        origin = replace(self.origin, weighting=Weighting.of(weights))
        return replace(self, weights=weights, origin=origin)

    def counted(self, counts: Values) -> "Source":
        """Weighted by the values of the count column."""
        name = self.origin.freq
        unasked = str(name).strip().casefold() == COUNTS_NAME
        remedy = " If it does not hold counts, pass freq=False." if unasked else ""
        return self.weighted(counts, f"The count column {name!r}", remedy)

    def drop(self, missing: Array, columns: Sequence[int], remedy: str) -> "Source":
        """Leave out the rows that are `missing` in these columns, and count them.

        The `remedy` is for when none is left.
        """
        kept = self.keep(~missing)
        dropped = self.origin.dropped + self.n - kept.n
        incomplete = (*self.origin.incomplete, *self.labels(columns))
        origin = replace(self.origin, dropped=dropped, incomplete=incomplete)
        if kept.n == 0:
            raise NoCasesError(
                f"No rows are left: each has a missing value in {listing(self.labels(columns))}. "
                f"{remedy}",
                origin,
            )
        return replace(kept, origin=origin)


@singledispatch
def open_source(data: object) -> Source:
    """The rows of any kind of data, as yet uncounted. `Table` registers its own way."""
    frame = _open_frame(data)
    if isinstance(frame, LazyFrame):
        return Source(frame, Names(frame.labels))
    if len(frame) == 0:
        raise NoCasesError("The data have no rows.")
    index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(frame))
    return Source(frame, Names(frame.labels), index=index)


def _open_frame(data: object) -> Frame | LazyFrame:
    if isinstance(data, pd.DataFrame):
        return PandasFrame(data)
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"More than one column has the same name. {error}") from None
    if isinstance(frame, nw.DataFrame):
        return NarwhalsFrame(frame)
    if isinstance(frame, nw.LazyFrame):
        return LazyFrame(frame)
    message = f"The data must be a data frame here, not {type(data).__name__}."
    if isinstance(data, np.ndarray):
        message += " Wrap an array as pd.DataFrame(array, copy=False)."
    raise DataError(message)


def _count_column(source: Source, freq: Freq, variables: Collection[str]) -> int | None:
    names = source.names
    if freq is not None:
        return None if freq is False else names.position(freq)
    used = {names.position(name) for name in variables if name in names}
    if "Freq" in names:
        if names.position("Freq") in used:
            raise FormulaError(
                "Column 'Freq' holds the counts, so it cannot be a variable. If it is one, pass "
                "freq=False."
            )
        return names.position("Freq")
    found = [column for column in names.among([COUNTS_NAME]) if column not in used]
    found = [column for column in found if not _holds_words(source, column)]
    if len(found) > 1:
        alike = listing(names.labels[column] for column in found)
        raise DataError(f"Any of {alike} could hold the counts. Name one as freq=, or pass False.")
    return found[0] if found else None


def _holds_words(source: Source, column: int) -> bool:
    """Such as "daily" and "weekly", unlike counts of which some are mistyped."""
    frame = source.frame.head(GLIMPSED_ROWS) if source.lazy else source.frame
    values = frame.column(column)
    if as_numbers(values) is not None:
        return False
    labels = pd.Series(list(labelled(values).distinct), dtype=object)
    return not labels.empty and bool(pd.to_numeric(labels, errors="coerce").isna().all())

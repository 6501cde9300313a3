"""The data that a call was given: its rows, its column names and its counts."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from mitables.data.column import as_numbers
from mitables.data.frames import Frame, NarwhalsFrame, PandasFrame, take
from mitables.data.lazy import LazyFrame
from mitables.errors import DataError, listing
from mitables.formula.formula import Names
from mitables.kernels.jit import Array
from mitables.summary import counted, format_count

Freq: TypeAlias = Hashable | Literal[False] | None
NA_RULES = ("drop", "level", "raise")
MOST_CASES = 2**53  # counts stay exact as floats


@dataclass(frozen=True)
class Origin:
    """How the cases were read, for a summary to say."""

    freq: Hashable | None = None
    dropped: float = 0
    incomplete: tuple[Hashable, ...] = ()  # the columns whose missing values were dropped
    shares_of: float = 0  # the cases behind a table of proportions

    def size(self, n: float) -> str:
        if self.shares_of:
            return f"proportions of {counted(self.shares_of, 'case')}"
        return counted(n, "case")

    def describe(self, n: float) -> str:
        counts = "" if self.freq is None else f", counted in column {self.freq}"
        dropped = f"; {format_count(self.dropped)} more dropped for missing values"
        return self.size(n) + counts + (dropped if self.dropped else "")


class NoCasesError(DataError):
    """Nothing is left to analyse. For one partition among many, that is no fault."""

    def __init__(self, message: str, origin: Origin = Origin()) -> None:
        super().__init__(message)
        self.origin = origin


@dataclass(frozen=True, eq=False)
class Source:
    frame: Any  # a Frame; or a LazyFrame, until it is `gathered`
    names: Names
    weights: Array | None = None  # int64 if all are whole
    count_column: int | None = None
    origin: Origin = Origin()
    settled: bool = False  # a table's cells, whose missing values were dealt with before
    kept: Array | None = None  # the frame's rows that are in use, if not all
    skips_empty_rows: bool = False

    @classmethod
    def of(cls, data: Any, freq: Freq = None) -> "Source":
        if not isinstance(freq, Hashable):
            raise DataError("freq takes the name of a column of counts, not the counts themselves.")
        frame: Any = _open(data)
        source = cls(frame, names := Names(frame.labels))
        if not source.lazy and len(frame) == 0:
            raise NoCasesError("The data have no rows.")
        if freq is False or (freq is None and "Freq" not in names):
            return source
        column = names.position("Freq" if freq is None else freq)
        source = replace(source, count_column=column, origin=Origin(names.labels[column]))
        return source if source.lazy else source._weighted(frame.column(column))

    @classmethod
    def of_rows(cls, data: Any, purpose: str) -> "Source":
        """For what is done to each row, whatever it counts for."""
        source = cls.of(data, freq=False)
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
        return self.length if self.weights is None else self.weights.sum().item()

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
        source = replace(self, frame=cells)._weighted(counts)
        return source.without_empty_rows() if self.skips_empty_rows else source

    def column(self, position: int) -> Any:
        return take(self.frame.column(position), self.kept)

    def labels(self, positions: Sequence[int]) -> list[Hashable]:
        return [self.names.labels[position] for position in positions]

    def keep(self, rows: Array) -> "Source":
        weights = None if self.weights is None else self.weights[rows]
        kept = np.flatnonzero(rows) if self.kept is None else self.kept[rows]
        return replace(self, kept=kept, weights=weights)

    def without_empty_rows(self) -> "Source":
        if self.weights is None or self.weights.all():
            return replace(self, skips_empty_rows=True)
        return self.keep(self.weights > 0)

    def _weighted(self, counts: Any) -> "Source":
        name = self.origin.freq
        remedy = " If it does not hold counts, pass freq=False." if name == "Freq" else ""
        return replace(self, weights=as_counts(counts, f"The count column {name!r}", remedy))

    def drop(self, missing: Array, columns: Sequence[int]) -> "Source":
        """Leave out the rows that are `missing` in these columns, and count them."""
        kept = self.keep(~missing)
        dropped = self.origin.dropped + self.n - kept.n
        incomplete = (*self.origin.incomplete, *self.labels(columns))
        origin = replace(self.origin, dropped=dropped, incomplete=incomplete)
        if kept.n == 0:
            raise NoCasesError(
                f"No rows are left: each has a missing value in {listing(self.labels(columns))}. "
                'Leave out the emptiest columns, or pass na="level".',
                origin,
            )
        return replace(kept, origin=origin)


def _open(data: Any) -> Frame | LazyFrame:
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
    wrap = " Wrap an array as pd.DataFrame(array, copy=False)." * isinstance(data, np.ndarray)
    raise DataError(f"The data must be a data frame here, not {type(data).__name__}.{wrap}")


def as_counts(values: Any, what: str, remedy: str = "") -> Array:
    """Check that counts are finite, not negative and not all zero. Whole ones become integers."""
    counts = as_numbers(values)
    if counts is None:
        raise DataError(f"{what} must hold numbers.{remedy}")
    for fault, found in (
        ("missing", np.isnan(counts)),
        ("infinite", np.isinf(counts)),
        ("negative", counts < 0),
    ):
        if found.any():
            raise DataError(
                f"{what} has {counted(found.sum(), f'{fault} value')}, the first at position "
                f"{found.argmax()}. Counts must be finite and not negative.{remedy}"
            )
    if not counts.any():
        raise NoCasesError(f"{what} is all zeros, so there are no cases.{remedy}")
    if counts.max() >= MOST_CASES or counts.sum() >= MOST_CASES:
        raise DataError(f"{what} adds up to more than 2**53 cases, which is the limit.{remedy}")
    whole = np.rint(counts)
    # Counts that were computed, such as 0.07 * 100, are whole but for rounding.
    return whole.astype(np.int64) if np.allclose(counts, whole, 1e-13, 0) else counts.copy()

"""Each column's values against the response, summed over partitions in bounded space."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mitables.data.encode import Encoded
from mitables.data.frames import Values
from mitables.data.scale import Scale
from mitables.data.source import Origin
from mitables.data.times import Clock
from mitables.kernels.jit import Array
from mitables.tables.cells import sum_by

MOST_NUMBERS = 4096
MOST_LABELS = 1 << 16
ALL_BITS = 52


class Unrepeated(NamedTuple):
    """Whole numbers that no partition repeats."""

    least: float
    greatest: float
    squares: float  # of each partition's rows, summed

    def plus(self, other: "Unrepeated") -> "Unrepeated":
        least, greatest = min(self.least, other.least), max(self.greatest, other.greatest)
        return Unrepeated(least, greatest, self.squares + other.squares)


@dataclass(frozen=True, eq=False)
class Tally:
    """The counts [value, class] of one column. Missing values are NaN or None."""

    values: Array
    counts: Array
    dtype: pd.CategoricalDtype | None = None
    bits: int = ALL_BITS  # how finely the numbers are still kept
    overflowed: bool = False  # too many labels, so that none are kept
    serial: Unrepeated | None = None
    clock: Clock | None = None  # if the values are the days of dates or durations

    @classmethod
    def of(
        cls, encoded: Encoded, j: int, declared: bool, weights: Array | None, may_round: bool
    ) -> "Tally":
        scale, width = encoded.scales[j], encoded.scales[0].size
        if scale is None:
            values, codes = np.unique(encoded.continuous[j], return_inverse=True)
        else:
            values, codes = _values_of(scale), encoded.column(j)
        keys = codes.astype(np.int64) * width + encoded.column(0)
        counts = sum_by(keys, weights, values.size * width).reshape(-1, width)
        serial = None
        if (
            values.dtype.kind == "f"
            and j not in encoded.clocks
            and (values == np.rint(values)).all()
            and counts.sum() == values.size
        ):
            serial = Unrepeated(values[0], values[-1], float(values.size) ** 2)
        dtype = None
        if declared:
            dtype = pd.CategoricalDtype(scale.known_levels, ordered=scale.ordered)
        tally = cls(values, counts, dtype, serial=serial, clock=encoded.clocks.get(j))
        return tally.compact(may_round)

    def with_classes(self, places: Array, width: int) -> "Tally":
        counts = np.zeros((len(self.counts), width), self.counts.dtype)
        counts[:, places] = self.counts
        return replace(self, counts=counts)

    def plus(self, other: "Tally", may_round: bool) -> "Tally":
        serial = self.serial.plus(other.serial) if self.serial and other.serial else None
        dtype = self.dtype or other.dtype
        if self.dtype and other.dtype and not self.dtype.categories.equals(other.dtype.categories):
            categories = self.dtype.categories.union(other.dtype.categories, sort=None)
            if self.dtype.ordered:
                categories = self.dtype.categories.append(other.dtype.categories).unique()
            dtype = pd.CategoricalDtype(categories, self.dtype.ordered)
        values = np.concatenate([self.values, other.values])
        counts = np.concatenate([self.counts, other.counts])
        bits = min(self.bits, other.bits)
        overflowed = self.overflowed or other.overflowed
        clock = self.clock or other.clock
        return Tally(values, counts, dtype, bits, overflowed, serial, clock).compact(may_round)

    def compact(self, may_round: bool) -> "Tally":
        """Add up equal values. Too many numbers lose their last bits until they are few enough.

        That depends only on the set of all the numbers, and so not on the partitioning.
        """
        values, bits = self.values, self.bits
        if may_round and values.dtype.kind == "f":
            ordered = np.sort(values[~np.isnan(values)])
            while bits and np.count_nonzero(np.diff(_leading(ordered, bits))) >= MOST_NUMBERS:
                bits -= 1
            if bits < ALL_BITS:
                values = np.where(np.isfinite(values), _rounded(values, bits), values)
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        if self.overflowed or distinct.size > MOST_LABELS:
            return Tally(values[:0], self.counts[:0], overflowed=True)
        counts = np.column_stack([sum_by(codes, c.copy(), distinct.size) for c in self.counts.T])
        return replace(self, values=distinct, counts=counts, bits=bits)

    @property
    def is_serial(self) -> bool:
        """As in memory, but with repeats looked for only within each partition."""
        if self.serial is None or self.bits == ALL_BITS:
            return False
        low, high, squares = self.serial
        return bool(self.counts.sum() - 1 <= high - low < max(squares / 20, self.counts.sum()))

    def column(self, rows: Array) -> Values:
        values = self.values[rows]
        if self.clock is not None:
            return self.clock.column(values.astype(float))
        return values if self.dtype is None else pd.Categorical(values, dtype=self.dtype)


@dataclass(frozen=True, eq=False)
class Tallies:
    """A tally for each column. The first is the response's, whose values are the classes."""

    columns: list[Tally]
    may_round: list[bool]
    origin: Origin

    def __add__(self, other: "Tallies") -> "Tallies":
        origin = self.origin + other.origin
        if not (self.columns and other.columns):
            return replace(self if self.columns else other, origin=origin)
        own = self.columns[0].values
        places, classes = pd.factorize(np.concatenate([own, other.columns[0].values]))
        columns = [
            a.with_classes(places[: own.size], classes.size).plus(
                b.with_classes(places[own.size :], classes.size), may_round
            )
            for a, b, may_round in zip(self.columns, other.columns, self.may_round, strict=True)
        ]
        return Tallies(columns, self.may_round, origin)


def _values_of(scale: Scale) -> Array:
    scores = np.array(scale.scores or ())
    if scale.numeric and not (np.isfinite(scores) & (abs(scores) >= 2**53)).any():
        return scores
    return np.fromiter([*scale.known_levels, None], object, scale.size)


def _leading(numbers: Array, bits: int) -> Array:
    return numbers.view(np.int64) >> (ALL_BITS - bits)


def _rounded(numbers: Array, bits: int) -> Array:
    """Towards zero, so that rounding twice is the same as rounding once."""
    return (_leading(numbers, bits) << (ALL_BITS - bits)).view(np.float64)

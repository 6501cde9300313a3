"""What the codes of a column stand for."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mitables.data.ranges import numeric_order, read_range
from mitables.data.times import Clock, Times
from mitables.kernels.jit import Array

MISSING_LABEL = "(missing)"
MOST_NUMERIC_LEVELS = 10


@dataclass(frozen=True)
class Scale:
    """Code i stands for `levels[i]`. Columns that are alike share one scale."""

    levels: tuple[Hashable, ...]
    scores: tuple[float, ...] | None = None  # where the levels have an order; NaN for missing
    missing: bool = False  # whether the last level stands for missing values
    numeric: bool = False  # whether the levels are the column's own numbers, or times
    binning: Any = None  # the Intervals or Groups that made the levels, to replay on new rows
    clock: Clock | None = None  # for dates and durations, whose scores are days
    implied: bool = False  # whether the scores were read from labels that had no declared order

    @classmethod
    def of_numbers(cls, numbers: Sequence[float]) -> "Scale":
        whole = all(isinstance(number, int) or number.is_integer() for number in numbers)
        levels = tuple(map(int, numbers)) if whole else tuple(numbers)
        return cls(levels, tuple(map(float, numbers)), numeric=True)

    @classmethod
    def of_labels(cls, labels: Sequence[Hashable], ordered: bool = False) -> "Scale":
        scores = tuple(map(float, range(1, len(labels) + 1))) if ordered else None
        return cls(tuple(labels), scores)

    @classmethod
    def of_times(cls, times: Times) -> "Scale":
        days = tuple(times.days().tolist())
        return cls(tuple(times.labels()), days, numeric=True, clock=times.clock)

    @classmethod
    def of_declared(cls, labels: Sequence[Hashable], ordered: bool = False) -> "Scale":
        """Levels in the order given. Numbers score as themselves, and ranges by their rank."""
        ranges = {} if ordered else numeric_order(labels)
        if not ranges or len(ranges) < len(labels):
            return cls.of_labels(labels, ordered)
        points = all(span.low == span.high for span in ranges.values())
        score = {
            label: span.low if points else float(rank)
            for rank, (label, span) in enumerate(ranges.items(), 1)
        }
        return cls(tuple(labels), tuple(score[label] for label in labels), implied=True)

    @property
    def ordered(self) -> bool:
        """Whether the order of the levels is itself the scale, as in an ordered categorical."""
        return self.scores is not None and not self.implied

    @property
    def may_be_codes(self) -> bool:
        """Whether its order comes only from plain numbers, which could as well name classes."""
        return self.numeric or (self.implied and self.labels_are_numbers)

    @property
    def labels_are_numbers(self) -> bool:
        """Whether numbers are held as labels: a categorical of numbers, or digits as text."""
        if self.numeric or self.scores is None:
            return False
        spans = map(read_range, self.known_levels)
        return all(span is not None and span.low == span.high and not span.units for span in spans)

    @property
    def size(self) -> int:
        return len(self.levels)

    @property
    def known_levels(self) -> tuple[Hashable, ...]:
        return self.levels[:-1] if self.missing else self.levels

    def with_missing(self) -> "Scale":
        label = MISSING_LABEL
        while label in self.levels:
            label = f"({label})"
        scores = None if self.scores is None else (*self.scores, np.nan)
        return replace(self, levels=(*self.levels, label), scores=scores, missing=True)

    def subset(self, codes: Sequence[int]) -> "Scale":
        """The scale of these codes alone, which are in increasing order."""
        return replace(
            self,
            levels=tuple(self.levels[code] for code in codes),
            scores=None if self.scores is None else tuple(self.scores[code] for code in codes),
            missing=self.missing and self.size - 1 in codes,
        )


def code_type(size: int) -> type[np.unsignedinteger]:
    """The narrowest type that holds `size` different codes."""
    return np.uint8 if size <= 1 << 8 else np.uint16 if size <= 1 << 16 else np.uint32


def with_missing_last(codes: Array, scale: Scale) -> tuple[Array, Scale]:
    """Narrow codes in which -1 marks a missing value."""
    if codes.size and codes.min() < 0:
        codes, scale = np.where(codes < 0, scale.size, codes), scale.with_missing()
    return codes.astype(code_type(scale.size)), scale

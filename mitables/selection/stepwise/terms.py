"""The terms of the members' model. Each is a function of a row's codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Protocol

import numpy as np

from mitables.kernels.counting import look_up
from mitables.kernels.jit import Array
from mitables.selection.counting.batch import Batch

FEWEST_INDICATORS = 4  # fewer cost no more than a look-up of their level


class Regressors(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def columns(self) -> Sequence[int]:
        """Those that it reads."""

    def fill(self, batch: Batch, out: Array) -> None:
        """Write the values [regressor, row]."""


@dataclass(frozen=True, eq=False)
class CodedTerm:
    """A basis on one column's levels, times a score of its `partner`'s if it has one."""

    column: int
    basis: Array  # [regressor, level]
    partner: "CodedTerm | None" = None

    @cached_property
    def width(self) -> int:
        return len(self.basis)

    @cached_property
    def columns(self) -> Sequence[int]:
        return (self.column, *(self.partner.columns if self.partner else ()))

    @cached_property
    def indicated(self) -> Array | None:
        """If it is the indicators of many levels: each level's regressor, or -1."""
        if self.partner or self.width < FEWEST_INDICATORS:
            return None
        if not np.isin(self.basis, (0, 1)).all() or self.basis.sum(axis=0).max() > 1:
            return None
        return np.where(self.basis.any(axis=0), self.basis.argmax(axis=0), -1)

    def involves(self, column: int) -> bool:
        return column in self.columns

    def reading(self, new: int, old: int) -> "CodedTerm":
        """With one column in another's place."""
        partner = self.partner.reading(new, old) if self.partner else None
        return CodedTerm(new if self.column == old else self.column, self.basis, partner)

    def fill(self, batch: Batch, out: Array) -> None:
        look_up(self.basis, batch.column(self.column), out)
        if self.partner is not None:
            out *= values_of([self.partner], batch)


@dataclass(frozen=True, eq=False)
class Combination:
    """A few directions in the span of some terms."""

    terms: Sequence[CodedTerm]
    directions: Array  # [direction, regressor]

    @property
    def width(self) -> int:
        return len(self.directions)

    @property
    def columns(self) -> Sequence[int]:
        return columns_of(self.terms)

    @cached_property
    def _addends(self) -> list[CodedTerm]:
        ends = list(accumulate(term.width for term in self.terms))
        return [
            CodedTerm(term.column, own @ term.basis, term.partner)
            for term, own in zip(self.terms, np.hsplit(self.directions, ends[:-1]), strict=True)
        ]

    def fill(self, batch: Batch, out: Array) -> None:
        out[:] = 0
        each = np.empty_like(out)
        for addend in self._addends:
            addend.fill(batch, each)
            out += each


def columns_of(terms: Sequence[Regressors]) -> list[int]:
    return list(dict.fromkeys(column for term in terms for column in term.columns))


def width_of(terms: Sequence[Regressors]) -> int:
    return sum(term.width for term in terms)


def values_of(terms: Sequence[Regressors], batch: Batch) -> Array:
    """[regressor, row]."""
    values, start = np.empty((width_of(terms), batch.size)), 0
    for term in terms:
        stop = start + term.width
        term.fill(batch, values[start:stop])
        start = stop
    return values

"""The one design matrix: from terms and their predictors' values, for any rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from mitables.data.derive import values_of
from mitables.data.source import Source
from mitables.design.predictor import Predictor, numbers_of
from mitables.errors import DataError
from mitables.formula.expressions import Variable
from mitables.kernels.jit import Array, map_threads, thread_count
from mitables.summary import counted

Places: TypeAlias = tuple[int, ...]  # a term, as places among the predictors; () is the intercept


class Piece(NamedTuple):
    """One predictor's part in a product of columns."""

    place: int
    full: bool  # with a column for every level, since no earlier term spans the baseline


class Rows(NamedTuple):
    """What a design needs to know of some rows."""

    size: int
    values: Sequence[Array]  # of each predictor
    offset: Array | None = None

    @property
    def offset_or_zero(self) -> Array:
        return np.zeros(self.size) if self.offset is None else self.offset

    def take(self, rows: Array | slice) -> "Rows":
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else rows.size
        offset = None if self.offset is None else self.offset[rows]
        return Rows(size, [values[rows] for values in self.values], offset)


@dataclass(frozen=True, eq=False)
class Design:
    predictors: tuple[Predictor, ...]
    terms: tuple[Places, ...]
    offsets: tuple[Variable, ...] = ()
    spanned: tuple[Places, ...] = ()  # terms with no columns, since others include them

    def with_terms(self, terms: Sequence[Places]) -> "Design":
        return replace(self, terms=tuple(terms))

    def label(self, term: Places) -> str:
        return ":".join(self.predictors[p].label for p in term) or "Intercept"

    @property
    def formula(self) -> str:
        """The right side that gives this design."""
        parts = [self.label(term) for term in self.terms if term]
        parts += [f"offset({offset.code})" for offset in self.offsets]
        return " + ".join(parts if () in self.terms else ["0", *parts]) or "1"

    @cached_property
    def names(self) -> list[str]:
        """As patsy names the columns, with a term's first factor varying fastest."""
        names = []
        for pieces in (pieces for term in self.terms for pieces in self._products[term]):
            choices = [self.predictors[p].column_names(full) for p, full in reversed(pieces)]
            names += [":".join(reversed(choice)) or "Intercept" for choice in product(*choices)]
        return names

    @cached_property
    def spans(self) -> dict[Places, slice]:
        """Where each term's columns are."""
        spans, start = {}, 0
        for term in self.terms:
            width = sum(math.prod(map(self._width, pieces)) for pieces in self._products[term])
            spans[term] = slice(start, start + width)
            start += width
        return spans

    @property
    def width(self) -> int:
        return max((span.stop for span in self.spans.values()), default=0)

    def read(self, source: Source) -> Rows:
        """Replay every transform, bin and level on new raw rows."""
        values = [predictor.read(source) for predictor in self.predictors]
        offsets = [numbers_of(each.name, values_of(each, source)) for each in self.offsets]
        return Rows(source.length, values, total_offset(self.offsets, offsets))

    def matrix(self, rows: Rows) -> Array:
        """The columns of every term, [row, column], stored by column."""
        matrix = np.empty((self.width, rows.size))

        def fill(terms: Sequence[Places]) -> None:
            for term in terms:
                start = self.spans[term].start
                for pieces in self._products[term]:
                    block = products([self._columns(each, rows) for each in pieces], rows.size)
                    matrix[start : start + len(block)] = block
                    start += len(block)

        threads = thread_count()
        map_threads(fill, [self.terms[each::threads] for each in range(threads)], matrix.size)
        return matrix.T

    def _columns(self, piece: Piece, rows: Rows) -> Array:
        return self.predictors[piece.place].basis.columns(rows.values[piece.place], piece.full)

    def _width(self, piece: Piece) -> int:
        return len(self.predictors[piece.place].basis.suffixes(piece.full))

    @cached_property
    def _products(self) -> dict[Places, list[list[Piece]]]:
        """For each term, the products of columns that add it to those before."""
        known = set(map(frozenset, self.terms + self.spanned))
        is_factor = [predictor.is_factor for predictor in self.predictors]
        if all(frozenset(t) - {p} in known for t in self.terms for p in t if is_factor[p]):
            return {term: [[Piece(p, False) for p in term]] for term in self.terms}
        return _full_rank_products(self.terms + self.spanned, is_factor)


def products(factors: Sequence[Array], rows: int) -> Array:
    """Every product of one column from each [column, row], with the first varying fastest."""
    block = factors[0] if factors else np.ones((1, rows))
    for columns in factors[1:]:
        block = (columns[:, None] * block).reshape(len(columns) * len(block), rows)
    return block


def total_offset(variables: Sequence[Variable], values: Sequence[Array]) -> Array | None:
    for variable, numbers in zip(variables, values, strict=True):
        if (unknown := ~np.isfinite(numbers)).any():
            raise DataError(
                f"The offset {variable.name} is missing or infinite in "
                f"{counted(unknown.sum(), 'row')}. Give each row one, or leave those rows out."
            )
    return np.sum(values, axis=0) if values else None


def _full_rank_products(
    terms: Sequence[Places], is_factor: Sequence[bool]
) -> dict[Places, list[list[Piece]]]:
    """Where a term lacks its margins, patsy knows which factors it needs in full."""
    import patsy

    factors = [patsy.LookupFactor(f"v{p}") for p in range(len(is_factor))]
    sample = {f"v{p}": np.array(["a", "b"] if f else [0.0, 1.0]) for p, f in enumerate(is_factor)}
    asked = {term: patsy.Term([factors[p] for p in term]) for term in terms}
    info = patsy.design_matrix_builders([list(asked.values())], lambda: iter([sample]), 0)[0]

    def piece(part: patsy.SubtermInfo, p: int) -> Piece:
        return Piece(p, is_factor[p] and part.contrast_matrices[factors[p]].matrix.shape[1] == 2)

    return {
        term: [
            [piece(part, p) for p in term if factors[p] in part.factors]
            for part in info.term_codings[patsy_term]
        ]
        for term, patsy_term in asked.items()
    }

"""Design matrices in treatment coding, for the patterns of a table and for new rows."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from mitables.data.column import as_numbers, read_column
from mitables.data.replay import replay, translation
from mitables.data.scale import Scale
from mitables.errors import DataError, listing, warn
from mitables.kernels.jit import Array
from mitables.summary import counted

Term: TypeAlias = tuple[int, ...]  # places among the predictors; () is the intercept


@dataclass(frozen=True, eq=False)
class Predictor:
    """A factor, or a number. A number's missing values are 0, beside an indicator of them."""

    name: Hashable
    label: str  # as a formula writes it
    scale: Scale
    linear: bool
    shares: Array  # of the training cases at each level

    def column_names(self, full: bool) -> list[str]:
        name = self.label.strip("`") if self.label.startswith("`") else self.label
        if self.linear:
            return [name, *[f"{name}[missing]"] * self.scale.missing]
        if full:
            return [f"{name}[{level}]" for level in self.scale.levels]
        return [f"{name}[T.{level}]" for level in self.scale.levels[1:]]

    def columns(self, codes: Array) -> Array:
        """Its columns, with one for every level of a factor."""
        if self.linear:
            return self._number_columns(np.array(self.scale.scores)[codes])
        return (codes[:, None] == np.arange(self.scale.size)).astype(float)

    def read(self, raw: Any) -> Callable[[slice], Array]:
        """Its columns for any rows of raw values. What training never saw gets their average."""
        if self.linear:
            values = self._numbers(raw)
            unseen = np.isinf(values) | (np.isnan(values) & (not self.scale.missing))
            strangers = np.unique(values[unseen]).tolist()
        else:
            codes, own = replay(self.name, raw, self.scale)
            values = translation(own, self.scale)[codes]
            unseen = values < 0
            strangers = [own.levels[code] for code in np.unique(codes[unseen])]
        if strangers:
            warn(
                f"Column {self.name!r} has values that the fit never saw, {listing(strangers)}, in "
                f"{counted(unseen.sum(), 'row')}. There it takes its average effect over the "
                "training cases."
            )
        code = self._number_columns if self.linear else self.columns
        average = self._average()
        return lambda rows: np.where(unseen[rows, None], average, code(values[rows]))

    def _numbers(self, raw: Any) -> Array:
        if (numbers := as_numbers(raw)) is not None:
            return numbers
        codes, scale = read_column(self.name, raw, as_levels=False)
        if scale is None or scale.known_levels:
            raise DataError(f"Column {self.name!r} must hold numbers, as it did in the fit.")
        return np.full(codes.size, np.nan)

    def _average(self) -> Array:
        return (
            self.shares @ self.columns(np.arange(self.scale.size)) if self.linear else self.shares
        )

    def _number_columns(self, numbers: Array) -> Array:
        missing = np.isnan(numbers)
        return np.column_stack([np.where(missing, 0, numbers), missing][: 1 + self.scale.missing])


@dataclass(frozen=True, eq=False)
class Design:
    predictors: tuple[Predictor, ...]
    terms: tuple[Term, ...]

    def label(self, term: Term) -> str:
        return ":".join(self.predictors[p].label for p in term) or "Intercept"

    def names(self, term: Term) -> list[str]:
        """As patsy names the term's columns, with the first factor varying fastest."""
        names = []
        for part in self._parts[term]:
            choices = [self.predictors[p].column_names(full) for p, full in reversed(part)]
            names += [":".join(reversed(choice)) or "Intercept" for choice in product(*choices)]
        return names

    def width(self, term: Term) -> int:
        return sum(
            int(np.prod([len(self.predictors[p].column_names(full)) for p, full in part], 0, float))
            for part in self._parts[term]
        )

    def block(self, term: Term, columns: Sequence[Array], rows: int) -> Array:
        """The term's columns, from each predictor's."""
        blocks = [
            row_products([columns[p] if full else columns[p][:, 1:] for p, full in part], rows)
            for part in self._parts[term]
        ]
        return np.hstack([np.empty((rows, 0)), *blocks])

    def matrix(self, columns: Sequence[Array], rows: int) -> Array:
        return np.hstack([self.block(term, columns, rows) for term in self.terms])

    @property
    def _parts(self) -> dict[Term, list[list[tuple[int, bool]]]]:
        return _codings(self.terms, tuple(predictor.linear for predictor in self.predictors))


def row_products(factors: Sequence[Array], rows: int) -> Array:
    """Every product of one column from each matrix, with the first varying fastest."""
    block = np.ones((rows, 1))
    for columns in factors:
        block = (columns[:, :, None] * block[:, None, :]).reshape(rows, -1)
    return block


@lru_cache(maxsize=64)
def _codings(
    terms: tuple[Term, ...], linear: tuple[bool, ...]
) -> dict[Term, list[list[tuple[int, bool]]]]:
    """Ask patsy which factors each term needs in full, so that the design has full rank."""
    import patsy

    factors = [patsy.LookupFactor(f"v{p}") for p in range(len(linear))]
    sample = {f"v{p}": np.array([0.0, 1.0] if x else ["a", "b"]) for p, x in enumerate(linear)}
    asked = {term: patsy.Term([factors[p] for p in term]) for term in terms}
    info = patsy.design_matrix_builders([list(asked.values())], lambda: iter([sample]), 0)[0]

    def is_full(part: Any, p: int) -> bool:
        return linear[p] or part.contrast_matrices[factors[p]].matrix.shape[1] == 2

    return {
        term: [
            [(p, is_full(part, p)) for p in term if factors[p] in part.factors]
            for part in info.term_codings[patsy_term]
        ]
        for term, patsy_term in asked.items()
    }

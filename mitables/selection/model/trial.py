"""A model that is being tried: a form for each feature, and which of them are crossed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from mitables.design.design import Places, products
from mitables.kernels.jit import Array
from mitables.models.columns import Columns
from mitables.models.conditional.likelihood import ConditionalLikelihood
from mitables.models.likelihood import Likelihood
from mitables.models.maximum import Family, Maximum
from mitables.models.newton import ConvergenceError
from mitables.models.working import columns_of
from mitables.selection.model.cases import Cases
from mitables.selection.model.forms import Form, Part
from mitables.selection.model.matched import ConditionalQuadratic
from mitables.selection.model.quadratic import Quadratic


class Crossing(NamedTuple):
    in_full: bool  # or else by the scores
    log_choices: float = 0.0  # of the terms among which it was chosen


class Term(NamedTuple):
    places: Places  # among the features
    parts: tuple[Part, ...]

    @property
    def width(self) -> int:
        return int(np.prod([len(part.table) for part in self.parts]))

    def block(self, patterns: int) -> Array:
        """[column, pattern]."""
        return products([part.columns for part in self.parts], patterns)


Crossings: TypeAlias = Mapping[Places, Crossing]


@dataclass(frozen=True, eq=False)
class Layout:
    family: type[Likelihood]
    forms: tuple[Form, ...]
    crossings: Crossings = field(default_factory=dict)

    @cached_property
    def terms(self) -> list[Term]:
        mains = [Term((p,), (part,)) for p, form in enumerate(self.forms) for part in form.parts]
        crossed = sorted(self.crossings, key=lambda places: (len(places), places))
        return [Term((), ()), *mains, *map(self.crossed, crossed)]

    def crossed(self, places: Places) -> Term:
        """Numbers are crossed by their scores. Beside a factor, a term needs its own margins."""
        mains = tuple(self.forms[place].main for place in places)
        scores = tuple(self.forms[place].score for place in places)
        wanted = mains if self.crossings[places].in_full else scores
        return Term(places, mains if any(part.is_factor for part in wanted) else scores)

    def with_form(self, place: int, form: Form) -> "Layout":
        return replace(self, forms=(*self.forms[:place], form, *self.forms[place + 1 :]))

    def without(self, places: Places) -> "Layout":
        return replace(self, crossings={p: c for p, c in self.crossings.items() if p != places})


def columns_of_terms(terms: Sequence[Term], cases: Cases) -> Columns:
    blocks = [term.block(len(cases.counts)) for term in terms]
    return columns_of([cases.within_strata(block.T).T for block in blocks])


def maximum_of(
    columns: Columns, cases: Cases, likelihood: type[Likelihood], near: Maximum | None
) -> Maximum:
    family: Family = likelihood
    if likelihood is ConditionalLikelihood:
        family = partial(ConditionalLikelihood, starts=cases.starts)
    return Maximum.of(columns, cases.counts, family=family, near=near)


@dataclass(frozen=True, eq=False)
class Trial:
    cases: Cases
    layout: Layout
    columns: Columns  # aliased or not
    maximum: Maximum

    @classmethod
    def of(cls, layout: Layout, cases: Cases, near: Maximum | None = None) -> "Trial":
        columns = columns_of_terms(layout.terms, cases)
        return cls(cases, layout, columns, maximum_of(columns, cases, layout.family, near))

    def refitted(self, layout: Layout) -> "Trial | None":
        """Another layout's fit, if it can be found."""
        try:
            return self.of(layout, self.cases, self.maximum)
        except ConvergenceError:
            return None

    @property
    def matrix(self) -> Array:
        """[pattern, column]."""
        return self.columns.values

    @property
    def deviance(self) -> float:
        return self.maximum.deviance

    @cached_property
    def quadratic(self) -> Quadratic | ConditionalQuadratic:
        if self.layout.family is ConditionalLikelihood:
            return ConditionalQuadratic(self.matrix, self.maximum)
        return Quadratic(self.columns, self.maximum)

    def columns_of(self, places: Places) -> Array:
        """A mask of the columns that belong to just these features."""
        terms = self.layout.terms
        return np.repeat([term.places == places for term in terms], [term.width for term in terms])

    def deviance_without(self, places: Places) -> float:
        """Of the model in which these features have no part."""
        terms = self.layout.terms
        is_kept = [set(places).isdisjoint(term.places) for term in terms]
        columns = self.columns.only(np.repeat(is_kept, [term.width for term in terms]))
        return maximum_of(columns, self.cases, self.layout.family, None).deviance

    def separates_more_than(self, other: "Trial") -> bool:
        return bool(np.abs(self.maximum.infinite).sum() > np.abs(other.maximum.infinite).sum())

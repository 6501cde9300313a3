"""A regression on some of a sample's predictors, as model building sees it."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from mitables.data.source import Origin
from mitables.design.design import Design, Places
from mitables.formula.expressions import columns_in
from mitables.inference.independence import WITHHELD
from mitables.models.candidate import Candidate, Figures, ModelTest
from mitables.models.columns import Columns
from mitables.models.maximum import Family, Maximum
from mitables.models.nesting import is_nested, on_patterns_of
from mitables.models.sample import Sample
from mitables.models.sampled import nested_test
from mitables.models.sparse.cases import CaseScores
from mitables.models.sparse.nested import change_of_cases
from mitables.models.working import columns_of
from mitables.progress import Progress


@dataclass(frozen=True, eq=False)
class Submodel(Candidate[Places]):
    sample: Sample
    family: Family
    design: Design
    maximum: Maximum
    scores: CaseScores  # at the maximum
    kept: Sequence[Places] = ()  # the terms that may not go
    offered: Sequence[Places] | None = None  # those that may enter; or else any interaction
    columns: Columns | None = None  # the design's, aliased or not, if they are at hand

    @property
    def key(self) -> Hashable:
        return self._terms

    @property
    def description(self) -> str:
        return self.design.formula

    @property
    def origin(self) -> Origin:
        return self.sample.origin

    @property
    def figures(self) -> Figures:
        deviance, rank, n = self.maximum.deviance, self.maximum.rank, self.sample.n
        if not self.origin.are_cases:
            return Figures(deviance, math.nan, math.nan, math.nan)
        return Figures(deviance, n - rank, deviance + 2 * rank, deviance + math.log(n) * rank)

    def __contains__(self, term: Places) -> bool:
        return frozenset(term) in self._terms

    def label(self, term: Places) -> str:
        return self.design.label(term)

    def droppable(self) -> list[Places]:
        kept = set(map(frozenset, self.kept))
        return [
            term
            for term in filter(None, self.design.terms)
            if frozenset(term) not in kept and not any(set(term) < other for other in self._terms)
        ]

    def addable(self) -> list[Places]:
        if self.offered is None:
            return self._interactions()
        absent = [term for term in self.offered if term not in self]
        return [term for term in absent if not any(set(other) < set(term) for other in absent)]

    def changed(self, term: Places) -> Self:
        if term in self:
            return self.with_terms([t for t in self.design.terms if set(t) != set(term)])
        return self.with_terms(sorted([*self.design.terms, term], key=len))

    def with_terms(self, terms: Sequence[Places]) -> Self:
        """Fitted from where this one ended."""
        design, patterns = self.design.with_terms(terms), self.sample.patterns
        columns = self._columns_of(design)
        maximum = Maximum.of(
            columns, patterns.counts, patterns.rows.offset, family=self.family, near=self.maximum
        )
        scores = CaseScores.at(maximum.point)
        return replace(self, design=design, maximum=maximum, scores=scores, columns=columns)

    def is_within(self, other: Self) -> bool:
        return is_nested(self.sample, self.maximum.deviance, other.sample, other.family)

    def test(self, larger: Self, by_chi2: bool = False) -> ModelTest:
        df = larger.maximum.rank - self.maximum.rank
        deviance = max(self.maximum.deviance - larger.maximum.deviance, 0.0) if df else 0.0
        if not self.origin.allows_tests:
            return ModelTest.without_pvalue(deviance, df, WITHHELD)
        if not df:
            return ModelTest.without_pvalue(0.0, 0)
        if self.sample.survey is not None:
            found = nested_test(self.sample, self.maximum, larger.sample, larger.maximum, df)
            return ModelTest.of_survey(deviance, df, found)
        if by_chi2:
            return ModelTest.by_chi2(deviance, df)
        smaller, within = on_patterns_of(larger.sample, self.sample, self.maximum, larger.family)
        return change_of_cases(smaller.point, larger.scores, within, deviance, df)

    def term_tests(self, by_chi2: bool) -> dict[Places, ModelTest]:
        """Each term's test, given the terms that do not contain it."""
        tests = {}
        with Progress(enabled=True) as progress:
            for term in progress.over("Testing terms", [*filter(None, self.design.terms)]):
                terms = tuple(other for other in self.design.terms if not set(term) < set(other))
                larger = self if terms == self.design.terms else self.with_terms(terms)
                tests[term] = larger.changed(term).test(larger, by_chi2)
        return tests

    @cached_property
    def _terms(self) -> frozenset[frozenset[int]]:
        return frozenset(map(frozenset, self.design.terms))

    @cached_property
    def _columns(self) -> Columns:
        return self.columns or self._built(self.design)

    def _columns_of(self, design: Design) -> Columns:
        """Some of this model's, unless a term is new or is coded otherwise without the rest."""
        own = self.design
        kept = np.zeros(own.width, bool)
        for term in own.spans.keys() & design.spans.keys():
            kept[own.spans[term]] = True
        if [*compress(own.names, kept)] == design.names:
            return self._columns.only(kept)
        return self._built(design)

    def _built(self, design: Design) -> Columns:
        return columns_of([self.sample.matrix(design, self.family).T])

    def _interactions(self) -> list[Places]:
        """Those whose margins are all present. No column is crossed with itself."""
        inputs = [set(columns_in(each.variable.expression)) for each in self.design.predictors]
        wider = {
            tuple(sorted((*term, place)))
            for term in filter(None, self.design.terms)
            for place, columns in enumerate(inputs)
            if all(columns.isdisjoint(inputs[other]) for other in term)
        }
        return [
            term
            for term in sorted(wider, key=lambda term: (len(term), term))
            if term not in self and all(frozenset(term) - {p} in self._terms for p in term)
        ]

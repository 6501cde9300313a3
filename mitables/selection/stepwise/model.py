"""The members' model: a logit for each split of the response, fitted from sums over batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from mitables.data.survey import Sampling
from mitables.kernels.jit import Array
from mitables.models.logit.likelihood import evaluate_binary
from mitables.models.newton import maximise
from mitables.selection.counting.batch import Sums
from mitables.selection.counting.memory import Counter
from mitables.selection.counting.repeated import Repeated
from mitables.selection.problem import RESPONSE, Problem
from mitables.selection.stepwise.matrix import Matrix, gram, stored_width
from mitables.selection.stepwise.splits import (
    Dichotomy,
    Outcomes,
    SplitRows,
    nested_splits,
    split_rows,
)
from mitables.selection.stepwise.strata import conditioned, within
from mitables.selection.stepwise.terms import CodedTerm, Regressors, columns_of, width_of

RIDGE = 0.02  # a normal prior with a deviation of 7, which only matters under separation
TOLERANCE = 0.01  # in deviance; the tests correct for what is left of the gradient


class Fitted(NamedTuple):
    """One split's logit on the rows of a batch."""

    outcomes: Outcomes
    design: Matrix
    chances: Array  # [row, side]
    log_likelihood: float
    variances: Array

    @property
    def residuals(self) -> Array:
        return self.outcomes.counts[:, 1] - self.outcomes.batch.weights * self.chances[:, 1]


@dataclass(frozen=True, eq=False)
class SplitLogit:
    """One split's model, as a worker needs it."""

    split: Dichotomy
    terms: Sequence[CodedTerm]
    coefficients: Array

    def at(self, rows: SplitRows) -> Fitted:
        """The design may have further regressors after the model's own."""
        outcomes, design = rows
        coefficients = np.zeros(len(design))
        coefficients[: self.coefficients.size] = self.coefficients
        log_odds = coefficients @ design
        weights = outcomes.batch.weights
        if self.split.strata is not None:
            assert isinstance(design, np.ndarray)
            strata = outcomes.batch.column(self.split.strata)
            given = conditioned(log_odds, outcomes.counts, strata)
            return Fitted(outcomes, within(design, strata, given.variances), *given)
        no_offset = np.zeros(log_odds.size)
        chances, log_likelihood = evaluate_binary(log_odds[:, None], no_offset, outcomes.counts)
        return Fitted(
            outcomes, design, chances, log_likelihood, weights * chances[:, 0] * chances[:, 1]
        )


@dataclass(frozen=True, eq=False)
class Model:
    counter: Counter
    logits: Sequence[SplitLogit]
    is_ordered: bool
    log_likelihood: float
    survey: Sampling | None = None

    @classmethod
    def of_intercepts(cls, problem: Problem, is_ordered: bool, profiles: Array | None) -> "Model":
        counter = problem.counter
        splits = nested_splits(problem.class_totals, is_ordered, profiles, problem.matched)
        intercept = CodedTerm(RESPONSE, np.ones((1, counter.sizes[RESPONSE])))
        logits = [SplitLogit(split, [intercept], np.array([split.log_odds])) for split in splits]
        if problem.matched is None:
            log_likelihood = sum(split.log_likelihood for split in splits)
        else:
            log_likelihood = sum(
                _Likelihood(counter, logit.split, logit.terms).at(logit.coefficients).log_likelihood
                for logit in logits
            )
        return cls(counter, logits, is_ordered and len(splits) > 1, log_likelihood, problem.survey)

    @property
    def terms(self) -> Sequence[CodedTerm]:
        """The intercept is the first."""
        return self.logits[0].terms

    @property
    def width(self) -> int:
        return self.logits[0].coefficients.size

    @cached_property
    def coefficients(self) -> Array:
        """[split, regressor]."""
        return np.array([logit.coefficients for logit in self.logits])

    @cached_property
    def shares(self) -> Array:
        return np.array([logit.split.share for logit in self.logits])

    def detached(self) -> Callable[[Counter], "Model"]:
        """A way to make the same model on another counter of the same rows."""
        return partial(
            Model,
            logits=self.logits,
            is_ordered=self.is_ordered,
            log_likelihood=self.log_likelihood,
            survey=self.survey,
        )

    @cached_property
    def information(self) -> Array:
        """[split, regressor, regressor]."""
        work = partial(_informations, self.logits)
        return self.rows_with(()).total(work, self.width**2 / 16)[0]

    def rows_with(self, further: Sequence[Regressors]) -> Repeated[list[SplitRows]]:
        """Each split's rows, with the `further` regressors after the model's own."""
        terms = [*self.terms, *further]
        return _rows(self._counter_for(terms), [logit.split for logit in self.logits], terms)

    def _counter_for(self, terms: Sequence[Regressors]) -> Counter:
        """The cheapest one that has these terms' columns. Clusters and strata need rows."""
        if self.survey is not None or self.logits[0].split.strata is not None:
            return self.counter
        return self.counter.at_hand(columns_of(terms))

    def terms_of(self, column: int) -> list[CodedTerm]:
        return self._terms_by_column[column]

    def places_without(self, column: int) -> Array:
        is_kept = np.ones(self.width, bool)
        if column in self._terms_by_column:
            is_kept[self.places(self.terms_of(column))] = False
        return np.flatnonzero(is_kept)

    @cached_property
    def _terms_by_column(self) -> dict[int, list[CodedTerm]]:
        found: dict[int, list[CodedTerm]] = {}
        for term in self.terms:
            for column in set(term.columns):
                found.setdefault(column, []).append(term)
        return found

    def places(self, terms: Sequence[CodedTerm]) -> Array:
        """Where these of its terms are among the regressors."""
        return np.concatenate([self._places[term] for term in terms])

    def adding(self, terms: Sequence[CodedTerm]) -> "Model":
        starts = np.hstack([self.coefficients, np.zeros((len(self.logits), width_of(terms)))])
        return self._refitted([*self.terms, *terms], starts)

    def without(self, column: int) -> "Model":
        """The fit starts where this model's quadratic puts it, and with its curvature."""
        kept = [term for term in self.terms if not term.involves(column)]
        places = self.places(kept)
        rows = (self.information + RIDGE * np.eye(self.width))[:, places]
        curvatures = rows[:, :, places]
        starts = np.linalg.solve(curvatures, rows @ self.coefficients[..., None])[..., 0]
        return self._refitted(kept, starts, list(curvatures))

    @cached_property
    def _places(self) -> dict[CodedTerm, Array]:
        ends = np.cumsum([term.width for term in self.terms]).tolist()
        return {t: np.arange(end - t.width, end) for t, end in zip(self.terms, ends, strict=True)}

    def _refitted(
        self, terms: Sequence[CodedTerm], starts: Array, curvatures: Sequence[Array] = ()
    ) -> "Model":
        counter = self._counter_for(terms)
        points = [
            maximise(_Point(_Likelihood(counter, logit.split, terms), start, curvature), TOLERANCE)
            for logit, start, curvature in zip_longest(self.logits, starts, curvatures)
        ]
        log_likelihood = sum(point.log_likelihood for point in points)
        return replace(self, logits=[p.logit for p in points], log_likelihood=log_likelihood)


@dataclass(frozen=True, eq=False)
class _Likelihood:
    counter: Counter
    split: Dichotomy
    terms: Sequence[CodedTerm]

    def at(self, coefficients: Array) -> "_Point":
        return _Point(self, coefficients)

    @cached_property
    def rows(self) -> Repeated[list[SplitRows]]:
        return _rows(self.counter, [self.split], self.terms)

    @property
    def spread(self) -> Array:
        return np.eye(width_of(self.terms))  # every regressor is of order one


@dataclass(frozen=True, eq=False)
class _Point:
    likelihood: _Likelihood
    coefficients: Array
    known_curvature: Array | None = None  # of a point nearby, which is good enough to start with
    exact_curvature = True

    @property
    def logit(self) -> SplitLogit:
        return SplitLogit(self.likelihood.split, self.likelihood.terms, self.coefficients)

    @property
    def linear(self) -> Array:
        return self.coefficients  # which bound the log-odds, and need no rows

    @property
    def log_likelihood(self) -> float:
        return float(self._slope[0])

    @cached_property
    def value(self) -> float:
        return self.log_likelihood - RIDGE / 2 * float(self.coefficients @ self.coefficients)

    @cached_property
    def gradient(self) -> Array:
        return self._slope[1] - RIDGE * self.coefficients

    @cached_property
    def curvature(self) -> Array:
        if self.known_curvature is not None:
            return self.known_curvature
        width = self.coefficients.size
        work = partial(_informations, [self.logit])
        ((information,),) = self.likelihood.rows.total(work, width**2 / 16)
        return information + RIDGE * np.eye(width)

    @cached_property
    def _slope(self) -> Sums:
        return self.likelihood.rows.total(partial(_slope, self.logit), self.coefficients.size)


def fits(logits: Sequence[SplitLogit], rows: Sequence[SplitRows]) -> Iterator[Fitted]:
    return map(SplitLogit.at, logits, rows)


def _rows(
    counter: Counter, splits: Sequence[Dichotomy], terms: Sequence[Regressors]
) -> Repeated[list[SplitRows]]:
    width = (stored_width(terms) + 4) * sum(split.share for split in splits)
    return Repeated(counter, partial(split_rows, splits, terms), width)


def _slope(logit: SplitLogit, rows: Sequence[SplitRows]) -> Sums:
    fitted = logit.at(*rows)
    return np.array(fitted.log_likelihood), fitted.design @ fitted.residuals


def _informations(logits: Sequence[SplitLogit], rows: Sequence[SplitRows]) -> Sums:
    return [np.array([gram(fitted.design, fitted.variances) for fitted in fits(logits, rows)])]

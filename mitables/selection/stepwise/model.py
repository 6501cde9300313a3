"""The members' model: a logit for each split of the response, fitted from sums over batches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.logit.likelihood import evaluate_binary
from mitables.models.newton import maximise
from mitables.selection.counting.batch import Batch, Sums
from mitables.selection.counting.memory import Counter
from mitables.selection.problem import RESPONSE
from mitables.selection.stepwise.splits import Outcomes, Split
from mitables.selection.stepwise.terms import Regressors, Term, values_of, width_of

RIDGE = 0.02  # a normal prior with a deviation of 7, which only matters under separation
TOLERANCE = 0.01  # in deviance; the tests correct for what is left of the gradient


class Fitted(NamedTuple):
    """One split's logit on the rows of a batch."""

    outcomes: Outcomes
    design: Array  # [regressor, row]
    chances: Array  # [row, side]
    log_likelihood: float

    @property
    def residuals(self) -> Array:
        return self.outcomes.counts[:, 1] - self.outcomes.batch.weights * self.chances[:, 1]

    @property
    def variances(self) -> Array:
        return self.outcomes.batch.weights * self.chances[:, 0] * self.chances[:, 1]


@dataclass(frozen=True, eq=False)
class Logit:
    """One split's model, as a worker needs it."""

    split: Split
    terms: Sequence[Term]
    coefficients: Array

    def on(self, batch: Batch, further: Sequence[Regressors] = ()) -> Fitted:
        """The design has the `further` regressors after the model's own."""
        outcomes = self.split.outcomes(batch)
        design = values_of([*self.terms, *further], outcomes.batch)
        log_odds = self.coefficients @ design[: self.coefficients.size]
        no_offset = np.zeros(log_odds.size)
        return Fitted(
            outcomes, design, *evaluate_binary(log_odds[:, None], no_offset, outcomes.counts)
        )


@dataclass(frozen=True, eq=False)
class Model:
    counter: Counter
    logits: Sequence[Logit]
    is_ordered: bool
    log_likelihood: float

    @classmethod
    def of_intercepts(cls, counter: Counter, splits: Sequence[Split], is_ordered: bool) -> "Model":
        intercept = Term(RESPONSE, np.ones((1, counter.sizes[RESPONSE])))
        logits = [
            Logit(split, [intercept], np.array([math.log(split.cases[1] / split.cases[0])]))
            for split in splits
        ]
        cases = np.array([split.cases for split in splits], float)
        log_likelihood = (cases * np.log(cases / cases.sum(axis=1, keepdims=True))).sum()
        return cls(counter, logits, is_ordered and len(splits) > 1, float(log_likelihood))

    @property
    def terms(self) -> Sequence[Term]:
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

    def terms_of(self, column: int) -> list[Term]:
        return [term for term in self.terms if term.involves(column)]

    def places(self, terms: Sequence[Term]) -> Array:
        """Where these of its terms are among the regressors."""
        return np.concatenate([self._places[term] for term in terms])

    def adding(self, terms: Sequence[Term]) -> "Model":
        starts = np.hstack([self.coefficients, np.zeros((len(self.logits), width_of(terms)))])
        return self._refitted([*self.terms, *terms], starts)

    def without(self, column: int) -> "Model":
        kept = [term for term in self.terms if not term.involves(column)]
        return self._refitted(kept, self.coefficients[:, self.places(kept)])

    @cached_property
    def _places(self) -> dict[Term, Array]:
        ends = np.cumsum([term.width for term in self.terms]).tolist()
        return {t: np.arange(end - t.width, end) for t, end in zip(self.terms, ends, strict=True)}

    def _refitted(self, terms: Sequence[Term], starts: Array) -> "Model":
        points = [
            maximise(_Likelihood(self.counter, logit.split, terms).at(start), TOLERANCE)
            for logit, start in zip(self.logits, starts, strict=True)
        ]
        log_likelihood = sum(point.log_likelihood for point in points)
        return Model(self.counter, [p.logit for p in points], self.is_ordered, log_likelihood)


@dataclass(frozen=True, eq=False)
class _Likelihood:
    counter: Counter
    split: Split
    terms: Sequence[Term]

    def at(self, coefficients: Array) -> "_Point":
        return _Point(self, coefficients)

    @property
    def spread(self) -> Array:
        return np.eye(width_of(self.terms))  # every regressor is of order one


@dataclass(frozen=True, eq=False)
class _Point:
    likelihood: _Likelihood
    coefficients: Array
    exact_curvature = True

    @property
    def logit(self) -> Logit:
        return Logit(self.likelihood.split, self.likelihood.terms, self.coefficients)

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
        width = self.coefficients.size
        (information,) = self.likelihood.counter.total(
            partial(_curvature, self.logit), width**2 / 16
        )
        return information + RIDGE * np.eye(width)

    @cached_property
    def _slope(self) -> Sums:
        return self.likelihood.counter.total(partial(_slope, self.logit), self.coefficients.size)


def gram(design: Array, weights: Array) -> Array:
    rooted = design * np.sqrt(weights)
    return rooted @ rooted.T


def _slope(logit: Logit, batch: Batch) -> Sums:
    fitted = logit.on(batch)
    return np.array(fitted.log_likelihood), fitted.design @ fitted.residuals


def _curvature(logit: Logit, batch: Batch) -> Sums:
    fitted = logit.on(batch)
    return [gram(fitted.design, fitted.variances)]

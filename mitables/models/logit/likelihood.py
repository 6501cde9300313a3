"""The likelihood of binary and multinomial logits on grouped counts.

Coefficients are flat, class by class, for every class but the first.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.design.aliasing import sum_over_rows
from mitables.kernels.column_loops import add_batch_sums, batch_times
from mitables.kernels.jit import Array, kernel, summing_kernel
from mitables.kernels.vectors import exp_of_minus, log_of_one_plus
from mitables.models.columns import (
    CACHED_VALUES,
    LEAST_CHUNK_ROWS,
    DenseColumns,
)
from mitables.models.likelihood import Cholesky, Likelihood, Point
from mitables.models.logit.pairs import assemble, pair_covariances, pair_weights

LEAST_STARTING_SHARE = 1e-7  # above the rounding of cross-products, and below what moves a fit


def log_probabilities(linear: Array) -> Array:
    """From log-odds [pattern, class - 1] against the first class."""
    padded = np.vstack([np.zeros(linear.shape[0]), linear.T])
    padded -= padded.max(axis=0)
    return (padded - np.log(np.exp(padded).sum(axis=0))).T


@dataclass(frozen=True, eq=False)
class LogitLikelihood(Likelihood):
    """The offset is added to every class's log-odds against the first."""

    ridge: float = 0.0

    @property
    def others(self) -> int:
        return self.counts.shape[1] - 1

    @cached_property
    def shifts(self) -> Array:
        return np.zeros(len(self.counts)) if self.offset is None else np.array(self.offset, float)

    def at(self, coefficients: Array) -> "LogitPoint":
        return LogitPoint(self, coefficients)

    def start(self) -> Array:
        """The nearest that the columns come to the classes' overall log-odds."""
        totals = np.ones(len(self.counts)) @ self.counts + 0.5
        overall = np.log(totals[1:] / totals[0])
        if self.offset is None and self.columns.intercept:
            # With slopes of exactly zero the weights are even, and the first curvature is free.
            coefficients = np.zeros((self.others, self.columns.width))
            coefficients[:, 0] = overall / self.columns.intercept
            return coefficients.ravel()
        wanted = overall - self.shifts[:, None]
        return Cholesky.of(self.columns.gram).solve(self.columns.sums(wanted).T).T.ravel()

    def start_near(self, other: Point) -> Array:
        """One step of reweighted least squares from the other's fitted values.

        Cells that have vanished keep a little weight, so that they stay where they were.
        """
        floored = np.maximum(other.fitted, LEAST_STARTING_SHARE)
        floored /= (floored @ np.ones(self.others + 1))[:, None]
        shares = floored[:, 1:]
        centred = other.linear - ((shares * other.linear) @ np.ones(self.others))[:, None]
        change = shares * centred - other.fitted[:, 1:]
        working = self.counts[:, 1:] + self.trials[:, None] * change
        information = self.information(floored, self.trials)
        return Cholesky.of(information).solve(self.columns.sums(working).ravel())

    def owners(self, width: int) -> Array:
        return np.arange(width * self.others) % width

    def contrasts(self, transform: Array) -> Array:
        return transform if self.others == 1 else np.kron(np.eye(self.others), transform)

    def restraint(self, alive: Array) -> Array:
        even = alive / np.maximum(alive.sum(axis=1, keepdims=True), 1)
        return self.information(even, np.ones(len(even)))

    def information(self, fitted: Array, trials: Array) -> Array:
        return assemble(self.columns.grams(pair_weights(fitted, trials)), self.others)


@dataclass(frozen=True, eq=False)
class _Evaluation:
    linear: Array
    fitted: Array
    log_likelihood: float
    score: Array | None = None  # if it came with the rest


@dataclass(frozen=True, eq=False)
class LogitPoint(Point):
    likelihood: LogitLikelihood
    coefficients: Array

    @cached_property
    def _evaluation(self) -> _Evaluation:
        of = self.likelihood
        coefficients = self.coefficients.reshape(of.others, -1)
        if not (of.columns.width and isinstance(of.columns, DenseColumns)):
            linear = of.columns.times(coefficients)
            evaluate = evaluate_binary if of.others == 1 else _evaluate
            return _Evaluation(linear, *evaluate(linear, of.shifts, of.counts))
        linear = np.empty((len(of.counts), of.others))
        fitted = np.empty(of.counts.shape)
        by_column = of.columns.values.T

        def of_rows(rows: slice) -> Array:
            return _evaluate_in_one_pass(
                by_column, rows.start, rows.stop, coefficients, of.shifts, of.counts, linear, fitted
            )

        sums = sum_over_rows(of_rows, len(fitted), by_column.size * of.others)
        return _Evaluation(linear, fitted, float(sums[-1]), sums[:-1])

    @property
    def linear(self) -> Array:
        return self._evaluation.linear

    @property
    def fitted(self) -> Array:
        return self._evaluation.fitted

    @property
    def log_likelihood(self) -> float:
        return self._evaluation.log_likelihood

    @cached_property
    def value(self) -> float:
        penalty = self.likelihood.ridge / 2 * self.coefficients.dot(self.coefficients)
        return self.log_likelihood - penalty

    @cached_property
    def gradient(self) -> Array:
        score = self._evaluation.score
        if score is None:
            score = self._score(self.likelihood.counts)
        return score - self.likelihood.ridge * self.coefficients

    @cached_property
    def information(self) -> Array:
        information = self.likelihood.information(self.fitted, self.likelihood.trials)
        information.flat[:: len(information) + 1] += self.likelihood.ridge
        return information

    @property
    def leverages(self) -> Array:
        return self._pair_leverages.sum(axis=1)

    def _score(self, counts: Array) -> Array:
        return self.likelihood.columns.sums(_residuals(counts, self.fitted).T).ravel()

    @cached_property
    def _pair_leverages(self) -> Array:
        """[pattern, pair of classes]."""
        covariances = pair_covariances(self.factor.inverse, self.likelihood.others)
        variances = self.likelihood.columns.quadratics(covariances)
        return variances * pair_weights(self.fitted, self.likelihood.trials)


@kernel
def _evaluate(linear: Array, offset: Array, counts: Array) -> tuple[Array, float]:
    """The probabilities and the log-likelihood."""
    rows, classes = counts.shape
    fitted = np.empty((rows, classes))
    log_likelihood = 0.0
    for row in range(rows):
        top = 0.0
        for c in range(1, classes):
            top = max(top, linear[row, c - 1] + offset[row])
        fitted[row, 0] = top
        own = counts[row, 0] * top
        for c in range(1, classes):
            fitted[row, c] = top - (linear[row, c - 1] + offset[row])
            own += counts[row, c] * fitted[row, c]
        log_likelihood -= own
    odds = fitted.ravel()  # against the likeliest class
    for cell in range(odds.size):
        odds[cell] = exp_of_minus(odds[cell])
    for row in range(rows):
        rest = trials = 0.0
        likeliest = 0
        for c in range(classes):
            rest += fitted[row, c] * (fitted[row, c] < 1)
            likeliest += fitted[row, c] >= 1
            trials += counts[row, c]
        rest += likeliest - 1
        share = 1 / (1 + rest)
        for c in range(classes):
            fitted[row, c] *= share
        log_likelihood -= trials * math.log1p(rest)
    return fitted, log_likelihood


@summing_kernel
def evaluate_binary(linear: Array, offset: Array, counts: Array) -> tuple[Array, float]:
    """`_evaluate` for two classes, in a loop that vectorises."""
    fitted = np.empty((len(counts), 2))
    chances, sides, predictor = fitted.ravel(), counts.ravel(), linear.ravel()
    smaller_odds = np.empty(len(counts))
    for row in range(len(counts)):  # apart, since two short chains overlap better than a long one
        smaller_odds[row] = exp_of_minus(abs(predictor[row] + offset[row]))
    log_likelihood = 0.0
    for row in range(len(counts)):
        log_odds, odds = predictor[row] + offset[row], smaller_odds[row]
        others, events = sides[2 * row], sides[2 * row + 1]
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        chances[2 * row] = rarer if log_odds > 0 else likelier
        chances[2 * row + 1] = likelier if log_odds > 0 else rarer
        log_likelihood -= events * max(-log_odds, 0.0) + others * max(log_odds, 0.0)
        log_likelihood -= (others + events) * log_of_one_plus(odds)
    return fitted, log_likelihood


@kernel
def _evaluate_in_one_pass(
    by_column: Array,
    start: int,
    end: int,
    coefficients: Array,
    offset: Array,
    counts: Array,
    linear: Array,
    fitted: Array,
) -> Array:
    """Fill a run of rows of `linear` and `fitted`, and give their score and then log-likelihood.

    Each batch of rows is used again while it is in the cache.
    """
    others, width = coefficients.shape
    sums = np.zeros(coefficients.size + 1)
    score = sums[:-1].reshape(others, width)
    size = max(CACHED_VALUES // (width + 1), LEAST_CHUNK_ROWS)
    for first in range(start, end, size):
        stop = min(first + size, end)
        by_class = batch_times(by_column, first, stop, coefficients)
        batch = linear[first:stop]
        if others == 1:
            _copy(by_class, batch)
            shares, part = evaluate_binary(batch, offset[first:stop], counts[first:stop])
        else:
            for c in range(others):
                for row in range(len(batch)):
                    batch[row, c] = by_class[c, row]
            shares, part = _evaluate(batch, offset[first:stop], counts[first:stop])
        add_batch_sums(by_column, first, stop, _residuals(counts[first:stop], shares), score)
        sums[-1] += part
        _copy(shares, fitted[first:stop])
    return sums


@kernel
def _copy(source: Array, target: Array) -> None:
    """numba's own assignment to a slice is slow, both to compile and to run."""
    values, places = source.ravel(), target.ravel()
    for cell in range(values.size):
        places[cell] = values[cell]


@kernel
def _residuals(counts: Array, fitted: Array) -> Array:
    """Observed less expected [class - 1, pattern], with no rounding near certainty.

    It is a class's count times the others' probability, less their count times its probability.
    """
    rows, classes = counts.shape
    residuals = np.empty((classes - 1, rows))
    if classes == 2:
        sides, chances = counts.ravel(), fitted.ravel()
        for row in range(rows):
            other, event = 2 * row, 2 * row + 1
            residuals[0, row] = sides[event] * chances[other] - sides[other] * chances[event]
        return residuals
    for row in range(rows):
        cases = chance = 0.0  # of the classes before this one
        for c in range(1, classes):
            cases += counts[row, c - 1]
            chance += fitted[row, c - 1]
            residuals[c - 1, row] = counts[row, c] * chance - cases * fitted[row, c]
        cases = chance = 0.0  # of those after it
        for c in range(classes - 2, 0, -1):
            cases += counts[row, c + 1]
            chance += fitted[row, c + 1]
            residuals[c - 1, row] += counts[row, c] * chance - cases * fitted[row, c]
    return residuals

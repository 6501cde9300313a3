"""The score test of what one model adds to another, referred to its own first three cumulants.

The statistic is a sum over the cases and over their pairs, so its cumulants are sums over the
outcomes. Fitting the smaller model conditions on that model's scores, which is allowed for to first
order. Nothing is drawn, and nothing is fitted again.

A score can miss a strong effect in a rare level, or beside a wild value. The deviance does not, so
a cautious tail of that stands behind the test.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.inference.tails import chi2_log_tail, gamma_log_tail
from mitables.kernels.jit import Array
from mitables.models.candidate import ModelTest
from mitables.models.changes import BOUND, SCORE, TOO_SPARSE
from mitables.models.sparse.scores import Scores, whitener
from mitables.models.sparse.skews import Skews

# As in Σ (observed − expected)² / (expected + 1): one case in an all but empty cell would otherwise
# swamp the rest, which costs power and takes the law far from a gamma. From 0.5 to 1.5 are alike.
PADDING = 1.0
# The share of the statistic that fitting the nuisance may account for. Past it, first order fails.
MOST_INFLATION = 0.4
# The share of the variance that must come from pairs of cases. With less, most df have one case.
LEAST_PAIRED = 0.25
# A lone case can carry a score, but not a deviance. So the p-value is at least this share of the
# deviance's on 1 df, which keeps the worst level of a Poisson count under 7%.
LEAST_SHARE_OF_DEVIANCE_TAIL = 0.8
# Of the level, what the deviance's cautious tail may spend beside the score. It spends far less.
BOUND_SHARE = 0.1
LEAST_CASES_PER_DF = 2  # with fewer, no deviance could reach that tail


class Directions(NamedTuple):
    """Each is [coefficient, any]. All their scores are uncorrelated, and of unit variance."""

    nuisance: Array
    tested: Array

    @classmethod
    def of(cls, information: Array, is_old: Array) -> "Directions":
        """From the information of columns of about unit length. The smaller model has the old."""
        old = whitener(information[np.ix_(is_old, is_old)])
        own = information[np.ix_(~is_old, ~is_old)]
        shared = old.T @ information[np.ix_(is_old, ~is_old)]
        new = whitener(own - shared.T @ shared, own.diagonal().max(initial=0))
        nuisance = np.zeros((is_old.size, old.shape[1]))
        nuisance[is_old] = old
        tested = -nuisance @ (shared @ new)
        tested[~is_old] = new
        return cls(nuisance, tested)


@dataclass(frozen=True, eq=False)
class Addition:
    """Some directions to be tested, and the rest, at one fit."""

    scores: Scores
    directions: Directions
    sizes: Array | None = None  # the squares along all the directions, if they are known

    @property
    def rank(self) -> int:
        return self.directions.tested.shape[1]

    def suits_chi2(self, df: int) -> bool:
        """Whether the fall in deviance follows χ², by the rule for the counts of a table."""
        if self.rank < df:
            return False
        scores, form = self.scores, self._plain
        # If the directions are those of cells, this is the sum of 1 / expected.
        reciprocals = _sum(scores, form.squares**2 + 2 * form.means * form.own)
        tested = ExpectedCounts(df, 1 / reciprocals, reciprocals)
        return chi2_is_accurate(tested, df, ExpectedCounts.of_bias(form.inflation * df, df))

    def test(self, deviance: float, df: int) -> ModelTest:
        """At the smaller model's fit. There is no p-value if the cases are too few for any test."""
        too_sparse = ModelTest.without_pvalue(deviance, df, TOO_SPARSE)
        if not self.rank:
            return too_sparse
        scores, tested = self.scores, self.directions.tested
        reciprocals, axes = np.linalg.eigh(tested.T @ scores.products(self._plain.squares) @ tested)
        reciprocals = np.maximum(reciprocals, 0)
        form = _Form(self, tested @ axes, 1 / (1 + PADDING * reciprocals))
        if abs(form.inflation) > MOST_INFLATION:
            return too_sparse
        inflation = max(form.inflation, self._plain.inflation, 0.0)
        bound = _cautious_pvalue(deviance, reciprocals, inflation)
        if not form.has_pairs:
            has_cases = scores.expected.sum() >= LEAST_CASES_PER_DF * self.rank
            return ModelTest(deviance, df, bound, BOUND) if has_cases else too_sparse
        floor = LEAST_SHARE_OF_DEVIANCE_TAIL * math.exp(chi2_log_tail(deviance, 1))
        by_score = max(form.pvalue, floor)
        if bound / BOUND_SHARE < by_score:
            return ModelTest(deviance, df, bound / BOUND_SHARE, BOUND)
        return ModelTest(deviance, df, by_score, SCORE)

    @cached_property
    def nuisance_squares(self) -> Array:
        if self.sizes is None:
            return self.scores.squares(self.directions.nuisance)
        return self.sizes - self._plain.squares

    @cached_property
    def _plain(self) -> "_Form":
        return _Form(self, self.directions.tested, np.ones(self.rank))


@dataclass(frozen=True, eq=False)
class _Form:
    """The statistic Σ weight × score², over some directions of unit variance."""

    addition: Addition
    tested: Array
    weights: Array

    @property
    def scores(self) -> Scores:
        return self.addition.scores

    @cached_property
    def weighted(self) -> Array:
        return self.tested * np.sqrt(self.weights)

    @cached_property
    def squares(self) -> Array:
        """By outcome, the statistic of that case alone."""
        return self.scores.squares(self.weighted)

    @cached_property
    def means(self) -> Array:
        return self.scores.mean(self.squares)

    @cached_property
    def own(self) -> Array:
        """What a case supplies of the variance in each of its directions."""
        return self.means / np.minimum(self.scores.dimension, self.weights.size)

    @cached_property
    def free(self) -> Array:
        """By outcome, what is left of `squares` after their regression on the nuisance's scores."""
        scores, nuisance = self.scores, self.addition.directions.nuisance
        fixed = scores.along(nuisance @ (scores.totals(scores.expected * self.squares) @ nuisance))
        return self.squares - self.means - fixed

    @cached_property
    def inflation(self) -> float:
        """The share of the mean that is due to fitting the nuisance: 1 / m in strata of m cases."""
        scores, nuisance = self.scores, self.addition.nuisance_squares
        parts = self.means * scores.mean(nuisance) / scores.dimension - self.free * nuisance / 2
        return _sum(scores, parts) / self.weights.sum()

    @property
    def deflation(self) -> float:
        """What takes the statistic's mean to the sum of the weights."""
        return (1 - self.inflation) / (1 + self._skews.two_nuisance / 2 / self.weights.sum())

    @property
    def pvalue(self) -> float:
        scores = self.scores
        # The mean of the score, given the nuisance's.
        centre = -scores.totals(scores.expected * self.addition.nuisance_squares) / 2
        statistic = (((scores.gradient - centre) @ self.weighted) ** 2).sum()
        excess = statistic * self.deflation - self.weights.sum()
        return math.exp(gamma_log_tail(excess, self.variance, self.third_cumulant))

    @property
    def has_pairs(self) -> bool:
        return bool(self._of_pairs > LEAST_PAIRED * (self.weights**2).sum())

    @property
    def variance(self) -> float:
        return 2 * self._of_pairs * self._unfixed + _sum(self.scores, self.free**2)

    @property
    def third_cumulant(self) -> float:
        """By the number of cases that a product joins. One sum over pairs is bounded instead."""
        scores, squares, free, own = self.scores, self.squares, self.free, self.own
        with_all = scores.squares(self.tested * self.weights)  # an outcome's mean products, squared
        shared = scores.mean(with_all)
        others = 1 - np.minimum(self.means * own / np.maximum(shared, 1e-300), 1)
        skews = scores.totals(scores.expected * free) @ self.weighted
        of_one = _sum(scores, free**3)
        of_two = 6 * max(float(skews @ skews) - _sum(scores, free**2 * own), 0.0)
        of_two += 12 * _sum(scores, free * (with_all - squares * own))
        of_two += 4 * _sum(scores, (squares * with_all - own * shared) * others)
        of_three = (self.weights**3).sum() - _sum(scores, own * (3 * shared - 2 * self.means * own))
        return float(of_one + (of_two + 8 * of_three) * self._unfixed**3)

    @cached_property
    def _of_pairs(self) -> float:
        """Half the variance of the sum over pairs of cases."""
        return (self.weights**2).sum() - _sum(self.scores, self.means * self.own)

    @cached_property
    def _unfixed(self) -> float:
        """The share of that which is left, once the nuisance is fitted."""
        return math.exp(-self._skews.two_tested / (self.weights**2).sum())

    @cached_property
    def _skews(self) -> Skews:
        return Skews.of(self.scores, self.weighted, self.addition.directions.nuisance)


def _cautious_pvalue(deviance: float, reciprocals: Array, inflation: float) -> float:
    """From χ², with twice the allowance that small counts and the nuisance need.

    The sparsest direction counts as 2 df, on which a lone case's deviance has its exact tail.
    """
    df = (1 + np.minimum(2 * reciprocals, 1)).sum()
    return math.exp(chi2_log_tail(deviance * (1 - 2 * inflation), df))


def _sum(scores: Scores, values: Array) -> float:
    """Over the cases, of the mean of some values by outcome."""
    return float((scores.expected * values).sum())

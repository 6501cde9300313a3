"""The tests of an association: from χ² where that is accurate, and else given the margins."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, chdtrc, gammaln, ndtr

from mitables.association.measures import conditional
from mitables.association.measures.conditional import CornerLaw, sided
from mitables.association.measures.crossing import Crossing
from mitables.association.measures.formulas import centred_scores, freedom, margins, total
from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.kernels.jit import Array
from mitables.simulated import simulated_share
from mitables.tables.fourfold import corners

ALTERNATIVES = ("two-sided", "greater", "less")


class Tail(NamedTuple):
    pvalue: float
    method: str


UNTESTABLE = Tail(math.nan, "untestable")
TOO_LARGE = Tail(math.nan, "too large")


class Outcome(NamedTuple):
    term: str
    statistic: float
    df: float
    pvalue: float
    method: str
    alternative: str = "two-sided"


def run_tests(crossing: Crossing, alternative: str, seed: int) -> tuple[Outcome, ...]:
    varies = np.minimum(*freedom(crossing.counts)).ravel() > 0
    has_trend = crossing.is_ordinal or (crossing.is_fourfold and crossing.is_stratified)
    scores = crossing.scores if has_trend else None
    null = Independence(crossing.counts[varies], scores, crossing.are_cases, seed)
    outcomes = [null.pearson()]
    if scores:
        outcomes.append(null.trend(alternative))
    if crossing.ratings is not None:
        outcomes.append(symmetry(crossing.square, alternative, crossing.are_cases, seed))
    outcomes.append(null.fisher(alternative))
    return tuple(outcomes)


@dataclass(frozen=True, eq=False)
class Independence:
    """Tests of independence in every stratum. They share one set of random tables."""

    counts: Array  # [stratum, x, y], of the strata in which both vary
    scores: tuple[Array, Array] | None
    are_cases: bool
    seed: int

    def pearson(self) -> Outcome:
        df = int(np.multiply(*freedom(self.counts)).sum())
        statistic = float(self._squares(self.counts))
        if not self._testable:
            tail = UNTESTABLE
        elif chi2_is_accurate(ExpectedCounts.of(self._expected), df):
            tail = Tail(float(chdtrc(df, statistic)), "chi2")
        elif len(self.counts) == 1 and self._corner:
            tail = Tail(self._corner.tail("two-sided"), "exact")
        else:
            tail = self._simulated("pearson")
        return Outcome("pearson", statistic, df, *tail)

    def trend(self, alternative: str) -> Outcome:
        """Mantel's M², which is (n − 1) r² in one table."""
        z = float(self._correlation(self.counts)) if len(self.counts) else math.nan
        if not self._testable:
            tail = UNTESTABLE
        elif chi2_is_accurate(self._expected_in_trend, 1):
            tail = _normal_tail(z, alternative)
        elif self._corner:
            tail = Tail(self._corner.tail(alternative), "exact")
        else:
            tail = self._simulated("trend", alternative)
        return Outcome("trend", z**2, 1, *tail, alternative)

    def fisher(self, alternative: str) -> Outcome:
        if not self._is_fourfold:
            alternative = "two-sided"
        return Outcome("fisher", math.nan, math.nan, *self._fisher(alternative), alternative)

    def _fisher(self, alternative: str) -> Tail:
        if not self._testable:
            return UNTESTABLE
        if self._is_fourfold:
            return Tail(self._corner.fisher(alternative), "exact") if self._corner else TOO_LARGE
        listed = conditional.listed_fisher(self.counts[0]) if len(self.counts) == 1 else None
        return self._simulated("fisher") if listed is None else Tail(listed, "exact")

    @property
    def _testable(self) -> bool:
        return self.are_cases and len(self.counts) > 0

    @property
    def _is_fourfold(self) -> bool:
        return self.counts.shape[1:] == (2, 2)

    @cached_property
    def _corner(self) -> CornerLaw | None:
        return conditional.corner_law(self.counts) if self._is_fourfold else None

    @cached_property
    def _expected(self) -> Array:
        rows, columns = margins(self.counts)
        return rows / total(self.counts) * columns

    @property
    def _expected_in_trend(self) -> ExpectedCounts:
        """Strata of 2 × 2 add their corners, so they count as the one table that varies as much.

        Its least count is how far the sum's mean is from its bounds, as Mantel and Fleiss have it.
        """
        if not self._is_fourfold:
            return ExpectedCounts.of(self._expected)
        (a, b), (c, d) = corners(self._expected)
        least = min(np.minimum(a, d).sum(), np.minimum(b, c).sum())
        variance = (1 / total(1 / self._expected)).sum()
        return ExpectedCounts(4, least, 1 / variance)

    @cached_property
    def _trend_weights(self) -> Array:
        """What each case adds to the standardised sum of products of scores."""
        assert self.scores is not None
        n = total(self.counts)
        rows, columns = margins(self.counts / n)
        x, y = centred_scores(self.counts, *self.scores)
        variances = total(rows * x**2) * total(columns * y**2) * n * (n / np.where(n > 1, n - 1, n))
        return x * y / np.sqrt(variances.sum())

    def _squares(self, tables: Array) -> Array:
        divisors = np.where(self._expected > 0, self._expected, 1)
        return ((tables - self._expected) ** 2 / divisors).sum(axis=(-3, -2, -1))

    def _correlation(self, tables: Array) -> Array:
        return (tables * self._trend_weights).sum(axis=(-3, -2, -1))

    def _improbability(self, tables: Array) -> Array:
        return (gammaln(tables + 1) - gammaln(self.counts + 1)).sum(axis=(-3, -2, -1))

    @property
    def _statistics(self) -> dict[str, Callable[[Array], Array]]:
        trend = {"trend": self._correlation} if self.scores else {}
        return {"pearson": self._squares, "fisher": self._improbability, **trend}

    @cached_property
    def _draws(self) -> dict[str, Array]:
        batches = [
            {term: statistic(tables) for term, statistic in self._statistics.items()}
            for tables in conditional.random_tables(self.counts, self.seed)
        ]
        return {term: np.concatenate([batch[term] for batch in batches]) for term in batches[0]}

    def _simulated(self, term: str, alternative: str = "greater") -> Tail:
        if total(self.counts).max() >= conditional.MOST_DRAWN_CASES:
            return TOO_LARGE
        observed = self._statistics[term](self.counts)
        return _rank(sided(self._draws[term], alternative), float(sided(observed, alternative)))


def symmetry(square: Array, alternative: str, are_cases: bool, seed: int) -> Outcome:
    """McNemar's and Bowker's test. "greater" is that y takes the second level more often than x."""
    if square.shape[-1] > 2:
        alternative = "two-sided"
    rows, columns = np.triu_indices(square.shape[-1], 1)
    above = square[:, rows, columns]
    sizes = above + square[:, columns, rows]
    if square.shape[-1] == 2:  # the strata share one direction, so they are pooled
        above, sizes = above.sum(keepdims=True), sizes.sum(keepdims=True)
    above, sizes = above[sizes > 0], sizes[sizes > 0]
    roots = (2 * above - sizes) / np.sqrt(sizes)
    statistic = float(roots @ roots)
    df = sizes.size
    if not (are_cases and df):
        tail = UNTESTABLE
    elif chi2_is_accurate(ExpectedCounts.of(np.tile(sizes / 2, 2)), df):
        two_sided = Tail(float(chdtrc(df, statistic)), "chi2")
        tail = _normal_tail(roots.item(), alternative) if df == 1 else two_sided
    elif df == 1:
        less, greater = bdtr([above.item(), (sizes - above).item()], sizes.item(), 0.5).tolist()
        tails = {"less": less, "greater": greater, "two-sided": min(2 * less, 2 * greater, 1.0)}
        tail = Tail(tails[alternative], "exact")
    else:
        drawn = np.random.default_rng(seed).binomial(sizes, 0.5, (conditional.draws_for(df), df))
        tail = _rank(((2.0 * drawn - sizes) ** 2 / sizes).sum(axis=1), statistic)
    return Outcome("symmetry", statistic, df, *tail, alternative)


def _normal_tail(z: float, alternative: str) -> Tail:
    sides = 2 if alternative == "two-sided" else 1
    return Tail(sides * float(ndtr(-sided(np.array(z), alternative))), "chi2")


def _rank(drawn: Array, observed: float) -> Tail:
    """Ties count, and so does the observed table."""
    extreme = (drawn >= observed - conditional.TIES * max(abs(observed), 1)).sum()
    return Tail(simulated_share(int(extreme) + 1, drawn.size + 1), "simulated")

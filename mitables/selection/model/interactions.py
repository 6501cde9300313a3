"""Which interactions a logit needs beyond its main effects."""

import math
from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np

from mitables.design.design import Places, products
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array, serial_blas
from mitables.models.maximum import Maximum
from mitables.models.sample import Sample

ALPHA_SHARES = {2: 0.7, 3: 0.2, 4: 0.1}  # by the number of predictors in a term
MOST_TERMS = 200  # of one order above the second
MOST_COEFFICIENTS = 400
CASES_PER_CELL = 5


@serial_blas
def needed_interactions(
    sample: Sample, alpha: float, confirms: Callable[[Places, float], bool]
) -> list[Places]:
    """Add terms, lowest order first, and then delete any that the rest make needless.

    A term must pass both its LR test and its score test, corrected for the number of terms: in
    sparse tables one or the other is too liberal, but seldom both. Then it must be one that the
    caller `confirms` at that log level.
    """
    count, tester = len(sample.design.predictors), _Tester(sample)
    sizes = [len(p.column_names(full=True)) for p in sample.design.predictors]
    log_levels = {
        order: math.log(alpha * share / math.comb(count, order))
        for order, share in ALPHA_SHARES.items()
        if order <= count and (order == 2 or math.comb(count, order) <= MOST_TERMS)
    }
    chosen: list[Places] = []
    for order, log_level in log_levels.items():
        offered = [
            term
            for term in combinations(range(count), order)
            if math.prod(sizes[p] for p in term) * CASES_PER_CELL <= sample.n
        ]
        while True:
            passing = {
                t: p for t in offered if (p := tester.test(t, chosen, log_level)) < log_level
            }
            passing = {t: p for t, p in passing.items() if confirms(t, log_level)}
            if not passing:
                break
            chosen.append(min(passing, key=passing.__getitem__))
            offered.remove(chosen[-1])
    while True:
        margins = {
            term: tester.test(term, [t for t in chosen if t != term], 0) - log_levels[len(term)]
            for term in chosen
            if not any(set(term) < set(other) for other in chosen)
        }
        if max(margins.values(), default=-1) < 0:
            return [term for term in _hierarchy(chosen, count) if len(term) > 1]
        chosen.remove(max(margins, key=margins.__getitem__))


def _hierarchy(terms: Iterable[Places], count: int) -> tuple[Places, ...]:
    """These terms, all that they contain, and the main effects."""
    within = {
        part for term in terms for n in range(len(term)) for part in combinations(term, n + 1)
    }
    return tuple(sorted({(), *((p,) for p in range(count)), *within}, key=lambda t: (len(t), t)))


class _Tester:
    def __init__(self, sample: Sample) -> None:
        self._patterns = sample.patterns
        self._columns = [
            p.basis.columns(c, False)
            for p, c in zip(sample.design.predictors, sample.patterns.rows.values, strict=True)
        ]
        self._latest: tuple[tuple[Places, ...], Maximum] | None = None

    def test(self, term: Places, others: list[Places], log_level: float) -> float:
        """The greater log p-value of the two tests; the score test's, if it fails `log_level`."""
        terms = _hierarchy([*others, term], len(self._columns))
        width = sum(math.prod(len(self._columns[p]) for p in each) for each in terms)
        if width * (self._patterns.counts.shape[1] - 1) > MOST_COEFFICIENTS:
            return 0.0
        without = tuple(each for each in terms if each != term)
        if self._latest is None or self._latest[0] != without:
            self._latest = without, self._fit(without)
        smaller = self._latest[1]
        score = smaller.score_test(self._block(term))
        statistic, df = score.statistic, score.df
        if chi2_log_tail(statistic, df) < log_level:
            statistic = min(statistic, smaller.deviance - self._fit(terms, smaller).deviance)
        return float(chi2_log_tail(statistic, df))

    def _block(self, term: Places) -> Array:
        coded = [self._columns[p] for p in term]
        return products(coded, len(self._patterns.counts)).T

    def _fit(self, terms: tuple[Places, ...], near: Maximum | None = None) -> Maximum:
        design = np.hstack([self._block(term) for term in terms])
        return Maximum.of(design, self._patterns.counts, near=near)

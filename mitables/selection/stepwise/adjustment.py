"""Test a candidate in a logit of the members, where strata adjust too little or too much."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from mitables.kernels.jit import Array
from mitables.selection.counting.memory import Counter, MemoryCounter
from mitables.selection.problem import RESPONSE, Problem, counts_of
from mitables.selection.stepwise.regression import MOST_DUMMIES, Regression
from mitables.selection.stepwise.screen import TESTS
from mitables.tables.cells import number_cells

DENSE_STRATUM = 20
SAMPLES = (10_000, 100_000, 1_000_000)
OVERWHELMING = math.log(1e-16)


class Adjuster:
    """Runs the test on as few cases as settle it, and keeps the latest regressions."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._samples: dict[float, Counter] = {problem.n: problem.counter}
        self._given: list[int] = []
        self._fits: dict[float, Regression] = {}

    def log_pvalue(
        self, column: int, given: Sequence[int], log_costs: Array, enough: float, interactions: bool
    ) -> float:
        """The least of a trend, a main effect and interactions. All below `enough` are alike.

        They pay the `log_costs` of the trend, par and cmi tests that they answer to.
        """
        if self._given != sorted(given):
            self._given, self._fits = sorted(given), {}

        def least(cases: float, enough: float, interactions: bool) -> float:
            found = 0.0
            for test, log_pvalue in self._tests(self._fit(cases), column, interactions):
                if (found := min(found, log_pvalue + log_costs[TESTS.index(test)])) < enough:
                    break
            return found

        # What is overwhelming in a sample is overwhelming in the whole, whichever sample it was.
        beyond = min(enough, OVERWHELMING)
        for size in SAMPLES if enough > -math.inf else ():
            if size * 4 <= self._problem.n and least(size, beyond, False) < beyond:
                return beyond
        return least(self._most_cases(given), enough, interactions)

    def detach(self, given: Sequence[int]) -> MemoryCounter:
        """What a `Regression` on these columns needs, to be kept after the selection."""
        finer = [self._problem.finer[c].column for c in given if c in self._problem.finer]
        return self._sample(self._most_cases(given)).subset([RESPONSE, *given, *finer])

    def _most_cases(self, given: Sequence[int]) -> float:
        problem, most = self._problem, self._problem.counter.most_cells
        finer = [problem.finer[c].column for c in given if c in problem.finer]
        cells = math.prod(problem.counter.sizes[[*given, *finer]].tolist())
        return most if finer and min(cells, problem.n) > most else problem.n

    def _sample(self, cases: float) -> Counter:
        problem = self._problem
        if cases not in self._samples:
            self._samples[cases] = problem.counter.sample(cases / problem.n, problem.settings.seed)
        return self._samples[cases]

    def _fit(self, cases: float) -> Regression:
        if cases not in self._fits:
            self._fits[cases] = Regression(self._sample(cases), self._given, self._problem.finer)
            self._fits[cases].add_products()
        return self._fits[cases]

    def _tests(
        self, fit: Regression, column: int, interactions: bool
    ) -> Iterator[tuple[str, float]]:
        counts = counts_of(fit.strata, column)
        seen = np.flatnonzero(counts.any(axis=(1, 2)))
        scores = self._problem.scores(np.array([column]), counts.shape[0])[0, seen]
        # With many levels, the commonest are set against the rest.
        commonest = np.argsort(-counts[seen].sum(axis=(1, 2)), kind="stable")[:MOST_DUMMIES]
        coded = commonest if seen.size > MOST_DUMMIES else np.arange(1, seen.size)
        dummies, has_trend = np.arange(seen.size)[:, None] == coded, not np.isnan(scores).all()
        features = np.column_stack([dummies * 1.0, np.nan_to_num(scores, nan=0.5)][: 1 + has_trend])
        test, main = fit.test_of(counts[seen], features), slice(coded.size)
        if has_trend:
            yield "trend", test(slice(-1, None), None)
        main_effect = test(main, None)
        yield "par", main_effect
        if interactions:
            yield "cmi", main_effect + math.log(2)
            groupings = list(fit.cells[fit.sizes <= MOST_DUMMIES])
            joint, example = number_cells(fit.cells, range(len(fit.cells)), fit.sizes)
            if len(fit.cells) > 1 and example.size * DENSE_STRATUM <= counts.sum():
                groupings.append(joint)
            for groups in groupings:
                yield "cmi", test(main, groups) + math.log(2 * len(groupings))

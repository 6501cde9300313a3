"""The default method: forward entry and backward deletion, with tests that hold their level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import ClassVar

import numpy as np

from mitables.errors import DataError
from mitables.inference.calibration import calibrated_log_pvalue
from mitables.inference.strata import Strata
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.selection.counting.memory import Counter
from mitables.selection.pairs.scan import log_pair_count, nominated_pairs
from mitables.selection.problem import RESPONSE, Outcome, Problem
from mitables.selection.search import Evidence, search
from mitables.selection.stepwise.adjustment import OVERWHELMING, Adjuster
from mitables.selection.stepwise.screen import TESTS, Screen, Verdict
from mitables.summary import counted
from mitables.tables.cells import number_cells

MOST_FINALISTS = 8  # once one is significant, the screen is trusted for the order of the rest
DENSE = 0.95  # strata that retain this share of the information need no help
CLOSE = math.log(1000)  # a p-value is a close call unless it is this many times under the level


@dataclass(frozen=True)
class Stepwise:
    """Add the candidate with the least p-value, if that is below α over the number of candidates.

    After each entry the members are tested against each other at the same level. The p-values are
    calibrated for sparse tables, pay for cuts that looked at the response, and must also hold
    against the finer values of any binned column that is in. With `pairs`, half of α goes to
    letting two columns enter together when none can alone.
    """

    pairs: bool = False

    name: ClassVar[str] = "stepwise"
    default_bins: ClassVar[str] = "auto"
    needs_finer_values: ClassVar[bool] = True
    needs_rows: ClassVar[bool] = False

    def select(self, problem: Problem) -> Outcome:
        if not problem.origin.are_cases:
            raise DataError(
                "The counts are not whole numbers, so they are not cases and no test on them holds "
                'its level. Give counts of cases, or use method="mir", which uses χ² regardless.'
            )
        alpha = problem.settings.alpha / (2 if self.pairs else 1)
        level = alpha / max(problem.comparisons, 1)
        description = (
            f"stepwise, with calibrated tests. A feature needs p < {level:.2g} "
            f"({alpha:g} over {counted(problem.comparisons, 'candidate')})"
        )
        pair_level = math.log(alpha) - log_pair_count(problem) if self.pairs else None
        if pair_level is not None:
            description += f", and a pair p < {math.exp(pair_level):.2g}"
        return search(problem, CalibratedJudge(problem, math.log(level), pair_level), description)


class CalibratedJudge:
    most_swaps = 2

    def __init__(self, problem: Problem, log_level: float, pair_level: float | None) -> None:
        self._problem, self.log_level, self._pair_level = problem, log_level, pair_level
        self._clear = log_level - CLOSE
        self._adjuster = Adjuster(problem)

    def best(self, given: Sequence[int], columns: Array) -> tuple[Evidence | None, list[int]]:
        problem = self._problem
        screen = Screen(problem, problem.counter, given, columns, problem.settings.progress)
        hopeful = np.flatnonzero(screen.bounds < self.log_level)
        hopeful = hopeful[np.argsort(screen.bounds[hopeful].astype(np.float32), kind="stable")]
        passing: list[Evidence] = []
        for tried, i in enumerate(hopeful.tolist()):
            least = min((each.log_pvalue for each in passing), default=0.0)
            beaten = least < self._clear and screen.bounds[i] > least * (1 - 1e-6)
            if beaten or (passing and tried >= MOST_FINALISTS):
                break
            if (evidence := self._evidence(screen, i, given)).log_pvalue < self.log_level:
                passing.append(evidence)
        if given and len(passing) > 1 and min(each.rank for each in passing) >= self._clear:
            passing = [each._replace(rank=self._rank_in_logit(each, given)) for each in passing]
        best = reduce(lambda a, b: b if b.beats(a) else a, passing) if passing else None
        return best, columns[hopeful].tolist()

    def best_pair(self, given: Sequence[int], columns: Array) -> list[Evidence]:
        """Test the pairs with the strongest interactions, jointly, given the members."""
        if self._pair_level is None:
            return []
        problem, best, least = self._problem, [], self._pair_level
        for pair in self._nominated[np.isin(self._nominated, columns).all(axis=1)].tolist():
            cells = problem.counter.collapse([RESPONSE, *pair, *given])
            assert cells.weights is not None
            x, y, z = (
                number_cells(cells.codes, axes, cells.slot_sizes)[0]
                for axes in ([1, 2], [0], range(3, 3 + len(given)))
            )
            strata = Strata.of_cells(x, y, z, cells.weights)
            if chi2_log_tail(strata.deviance, strata.df) > 0.8 * least:
                continue  # where pairs have power χ² is too liberal, so this one cannot win
            log_pvalue = calibrated_log_pvalue(strata, problem.settings.seed)[0]
            if (log_pvalue := log_pvalue + problem.log_choices[pair].sum()) < least:
                least, figures = log_pvalue, (strata.deviance, strata.df, log_pvalue)
                best = [Evidence(column, *figures, "pair", log_pvalue) for column in pair]
        return best

    @cached_property
    def _nominated(self) -> Array:
        return nominated_pairs(self._problem)

    def weigh(self, counter: Counter, column: int, given: Sequence[int]) -> Evidence:
        return self._evidence(Screen(self._problem, counter, given, np.array([column])), 0, given)

    def _evidence(self, screen: Screen, i: int, given: Sequence[int]) -> Evidence:
        log_pvalue, test = self._test(screen, i, given)
        column = int(screen.columns[i])
        return Evidence(column, screen.deviance[i], int(screen.df[i]), log_pvalue, test, log_pvalue)

    def _test(self, screen: Screen, i: int, given: Sequence[int]) -> Verdict:
        """Test within the strata; and in a logit too, where strata adjust too little or too much.

        Bins adjust too little, so then both tests must hold. Sparse strata waste information, so
        then the logit decides a close call, if the strata agree as far as they are able to.
        """
        directed = screen.directed(i)
        settled = directed.log_pvalue < self._clear
        cmi = screen.cmi(i, directed.log_pvalue if settled else max(directed[0], self.log_level))
        stratified = min(cmi, directed)
        binned = not self._problem.finer.keys().isdisjoint(given)
        close = screen.retained < DENSE and stratified.log_pvalue > self._clear
        allowed = min(cmi.log_pvalue, screen.restored[i])
        if not (binned or close) or allowed >= self.log_level:
            return stratified
        in_strata = (
            Verdict(allowed, "adjusted") if close and allowed < stratified[0] else stratified
        )
        enough = max(in_strata.log_pvalue, min(OVERWHELMING, self._clear))
        column, costs = int(screen.columns[i]), screen.log_costs(i)
        in_logit = self._adjuster.log_pvalue(column, given, costs, enough, interactions=binned)
        if in_logit <= enough:
            return in_strata
        return Verdict(in_logit, "adjusted") if binned else min(Verdict(in_logit, "adjusted"), cmi)

    def _rank_in_logit(self, evidence: Evidence, given: Sequence[int]) -> float:
        """Among close calls, the logit is the steadier guide to which is the strongest."""
        costs = np.full(len(TESTS), self._problem.log_choices[evidence.column])
        interactions = evidence.test == "cmi"
        return self._adjuster.log_pvalue(evidence.column, given, costs, -math.inf, interactions)

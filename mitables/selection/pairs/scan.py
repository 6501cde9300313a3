"""Screen every pair of candidates, keeping only those that are worth a proper test."""

import math
from threading import Lock

import numpy as np
from scipy.special import ndtri

from mitables.errors import DataError
from mitables.kernels.jit import Array, map_threads, spans
from mitables.kernels.pairs import PAIR, score_pairs
from mitables.selection.problem import RESPONSE, Problem, information, scan_information

MOST_PAIR_ROWS = 1e14  # pairs × cases, which take hours
MOST_COUNTED_CASES = 1e7  # more are surely counts, whose rows are fewer
NOMINATED = 30
MOST_KEPT = 5_000_000
# A task's first columns, and its pairs × cases: few, so that an interrupt need not wait.
TASK_COLUMNS, TASK_WORK = 16, 1e9


def nominated_pairs(problem: Problem) -> Array:
    """The pairs [pair, 2] that a selection will try."""
    best = best_pairs(problem, NOMINATED)
    return np.column_stack([best["first"], best["second"]])


def contending_rank(problem: Problem) -> float:
    """The rank that about one pair reaches by chance. A significant pair is well above it."""
    return float(-ndtri(math.exp(-log_pair_count(problem))))


def log_pair_count(problem: Problem) -> float:
    return math.log(max(math.comb(problem.comparisons, 2), 1))


def best_pairs(problem: Problem, top: int, joint: bool = False) -> Array:
    """A PAIR record for each of the `top` pairs, best first, and with the earlier column first.

    By interaction, every other pair that could be significant follows. Coarse bins make correlated
    numbers seem to interact, and however many such pairs there are, they must not crowd out one.
    """
    counter, count = problem.counter, math.comb(problem.candidates.size, 2)
    if count * min(problem.n, MOST_COUNTED_CASES) > MOST_PAIR_ROWS or min(top, count) > MOST_KEPT:
        raise DataError(
            f"{count:,} pairs are too many: pairs × cases may be {MOST_PAIR_ROWS:.0e} at most, and "
            f"top {MOST_KEPT:,}. Narrow the candidates first, for instance with method='mim'."
        )
    if not count:
        return np.empty(0, PAIR)
    alone, par_df = np.zeros((2, counter.sizes.size))
    scores = scan_information(counter.stratify(RESPONSE, []), problem.candidates)
    alone[problem.candidates] = scores["deviance"]
    par_df[problem.candidates] = scores["df"]
    # Given the stronger of a pair, the CMI of the weaker bounds their interaction closely.
    order = problem.candidates[np.argsort(-scores["deviance"].astype(np.float32), kind="stable")]
    free_classes = int(np.count_nonzero(problem.class_totals)) - 1
    progress = problem.settings.progress
    progress.start("Pairs", count)

    def scan_against(first: int, later: Array, cutoff: float) -> Array:
        strata = counter.stratify(RESPONSE, [first], mixed_only=False)
        totals = strata.totals

        def score(counts: Array, block: Array) -> Array:
            given, dfs = information(counts, totals), par_df[block]
            out = np.empty(block.size, PAIR)
            score_pairs(counts, totals, given, dfs, alone[first], free_classes, joint, cutoff, out)
            return out

        found = strata.scan(later, score)
        progress.advance(later.size)
        passing = (found["rank"] >= cutoff).nonzero()[0]
        found = found[passing]
        if passing.size:
            found["first"] = np.minimum(first, later[passing])
            found["second"] = np.maximum(first, later[passing])
        return found

    leaders = _Leaders(top, math.inf if joint else contending_rank(problem))

    def scan_some(places: slice) -> None:
        for place in range(places.start, places.stop):
            leaders.offer(scan_against(order[place], order[place + 1 :], leaders.cutoff))

    tasks = spans(order.size - 1, int(min(TASK_COLUMNS, TASK_WORK / (order.size * problem.n))))
    map_threads(scan_some, tasks, count * problem.n / 16)
    return leaders.best()


class _Leaders:
    """The best pairs so far. The cutoff only saves work, so their order of arrival is moot."""

    def __init__(self, top: int, contending: float) -> None:
        self._top = top
        self._contending = contending
        self._room = top
        self._lock = Lock()
        self._pairs = [np.empty(0, PAIR)]
        self._held = 0
        self.cutoff = -1e300

    def offer(self, pairs: Array) -> None:
        if not pairs.size:
            return
        with self._lock:
            self._pairs.append(pairs)
            self._held += len(pairs)
            if self._held >= 1.2 * self._room:
                best = self.best()
                self._pairs = [best]
                self._held = self._room = len(best)
                self.cutoff = min(best["rank"][self._top - 1], self._contending) - 1e-6

    def best(self) -> Array:
        pairs = np.concatenate(self._pairs, dtype=PAIR)
        order = np.lexsort((pairs["second"], pairs["first"], -pairs["rank"].round(7)))
        contenders = min(np.count_nonzero(pairs["rank"] >= self._contending), MOST_KEPT)
        return pairs[order[: max(self._top, contenders)]]

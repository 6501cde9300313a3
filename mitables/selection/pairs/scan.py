"""Scan every pair of candidates, keeping only the best."""

import math
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.read import load
from mitables.data.source import Freq
from mitables.errors import DataError, FormulaError, check_choice, check_whole
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array, map_threads, spans
from mitables.kernels.pairs import PAIR, score_pairs
from mitables.progress import Progress
from mitables.results import recorded
from mitables.selection.pairs.result import Pairs, Scan
from mitables.selection.plan import Plan
from mitables.selection.prepare import prepare
from mitables.selection.problem import RESPONSE, Problem, Settings, information, scan_information

MOST_PAIR_ROWS = 1e14
NOMINATED = 30
MOST_KEPT = 5_000_000


@recorded
def mi_pairs(
    formula: str,
    data: Any,
    *,
    top: int = 100,
    by: str = "interaction",
    bins: Any = "quantile",
    na: str = "level",
    freq: Freq = None,
    progress: bool = True,
) -> Pairs:
    """The `top` pairs of columns, by their interaction on the response or `by="joint"` information.

    `deviance`, `df` and `pvalue` test the interaction, and `adjusted_pvalue` corrects for the
    number of pairs. `joint_deviance`, `joint_df` and `mi` (nats) measure all that the pair tells.

    >>> import mitables as mt
    >>> mt.mi_pairs("Survived ~ .", mt.datasets.load("titanic"), top=1).iloc[0, :2].tolist()
    ['Class', 'Sex']
    """
    check_whole("top", top)
    check_choice("by", by, ("interaction", "joint"))
    with Progress(progress) as bar:
        settings = Settings(alpha=0.05, k=None, seed=0, progress=bar)
        plan = Plan.of(formula, data, freq, bins, "quantile", na)
        prepared = prepare(plan, load(plan.query, na), settings)
        problem = prepared.problem
        if problem.held:
            raise FormulaError(f"mi_pairs takes no | part, as {formula!r} has. Leave it out.")
        found = best_pairs(problem, top, joint=by == "joint")
    first, second = found["first"], found["second"]
    log_pvalue = chi2_log_tail(found["scaled_deviance"], found["df"])
    log_cost = problem.log_choices[first] + problem.log_choices[second] + log_pair_count(problem)
    pairs = pd.DataFrame(
        {
            "first": [problem.names[column] for column in first],
            "second": [problem.names[column] for column in second],
            "deviance": found["deviance"],
            "df": found["df"].astype(int),
            "pvalue": np.exp(log_pvalue),
            "adjusted_pvalue": np.exp(np.minimum(log_pvalue + log_cost, 0)),
            "joint_deviance": found["joint_deviance"],
            "joint_df": found["joint_df"].astype(int),
            "mi": found["joint_deviance"] / (2 * problem.n),
        }
    )
    if not problem.origin.are_cases:
        pairs[["pvalue", "adjusted_pvalue"]] = np.nan
    order = np.argsort(log_pvalue * (by == "interaction"), kind="stable")
    scan = Scan(problem.names[RESPONSE], by, problem.n, problem.origin)
    return Pairs.of(pairs.iloc[order].reset_index(drop=True), scan)


def nominated_pairs(problem: Problem) -> Array:
    """The pairs [pair, 2] that a selection will try."""
    best = best_pairs(problem, NOMINATED)
    return np.column_stack([best["first"], best["second"]])


def log_pair_count(problem: Problem) -> float:
    return math.log(max(math.comb(problem.comparisons, 2), 1))


def best_pairs(problem: Problem, top: int, joint: bool = False) -> Array:
    """A PAIR record for each of the best pairs, with the earlier column first."""
    counter, count = problem.counter, math.comb(problem.candidates.size, 2)
    if count * min(problem.n, 1e7) > MOST_PAIR_ROWS or min(top, count) > MOST_KEPT:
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
        passing = np.flatnonzero(found["rank"] >= cutoff)
        found = found[passing]
        if passing.size:
            found["first"] = np.minimum(first, later[passing])
            found["second"] = np.maximum(first, later[passing])
        return found

    leaders = _Leaders(top)

    def scan_some(places: slice) -> None:
        for place in range(places.start, places.stop):
            leaders.offer(scan_against(order[place], order[place + 1 :], leaders.cutoff))

    # Short tasks, so that an interrupt does not wait for the whole scan.
    tasks = spans(order.size - 1, int(min(16, 1e9 / (order.size * problem.n))))
    map_threads(scan_some, tasks, count * problem.n / 16)
    return leaders.best()


class _Leaders:
    """The best pairs so far. The cutoff only saves work, so their order of arrival is moot."""

    def __init__(self, top: int) -> None:
        self._top = top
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
            if self._held >= 1.2 * self._top:
                best = self.best()
                self._pairs = [best]
                self._held = self._top
                self.cutoff = best["rank"][-1] - 1e-6

    def best(self) -> Array:
        pairs = np.concatenate(self._pairs)
        order = np.lexsort((pairs["second"], pairs["first"], -pairs["rank"].round(7)))
        return pairs[order[: self._top]]

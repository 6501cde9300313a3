"""Soft path feature selection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from mitables.errors import check_choice, check_whole
from mitables.kernels.jit import Array
from mitables.progress import Progress
from mitables.resampling import check_cases, deal_counts
from mitables.selection.counting.memory import MemoryCounter
from mitables.selection.filters.greedy import Entry, Filter, Greedy, best_places, outcome
from mitables.selection.filters.measures import NOISE, Measures, ratio
from mitables.selection.problem import RESPONSE, Outcome, Problem, counts_of

TUNED = range(6)
TUNING_FOLDS = 10


class Trace(NamedTuple):
    """The entries in turn, with each prefix's gain ratio and how often that has failed to rise."""

    entries: list[Entry]
    ratios: Array
    stale: Array

    def kept(self, k_stale: int) -> int:
        """The length of the prefix that the stopping rule returns."""
        end = min(int((self.stale <= k_stale).sum()) + 1, len(self.entries))
        start = max(end - k_stale - 1, 1)
        return start + 1 + int(best_places(self.ratios[start:end])[0]) if end > 1 else end


@dataclass(frozen=True)
class SPFS(Filter):
    """Soft path feature selection, as a `method=` of `mi_select`.

    It comes from "A feature selection method utilizing path accumulation cost, redundancy
    minimization, and interaction maximization for the diagnosis of coronary heart disease". It
    starts from the greatest SU(j, C), and adds the candidate j with the greatest sum over the
    selected i of √SU(j, C)·Rel(i, j), where Rel = T / SU(i, j) − T / SU(j, C). A zero SU bars a
    candidate.

    Parameters
    ----------
    k_stale : int or "cv"
        Once the gain ratio I(S; C) / H(S) has failed to rise more often than this, the best of the
        last `k_stale` + 1 prefixes is returned. `"cv"` chooses from 0 to 5 by the ten-fold accuracy
        of naive Bayes. `mi_select`'s `k=` replaces this rule.
    sign : {"redundancy", "synergy"}
        The first is as in the authors' program and results: T = I(i; C) + I(j; C) − I(i, j; C), and
        a negative T bars a candidate. The second follows their text: the opposite sign, and no bar.

    Examples
    --------
    >>> import mitables as mt
    >>> anes = mt.datasets.load("anes96")
    >>> mt.mi_select("vote ~ .", anes, method=mt.SPFS(k_stale=1)).selected[0]
    'PID'
    """

    k_stale: int | str = 2
    sign: str = "redundancy"

    name: ClassVar[str] = "spfs"

    def __post_init__(self) -> None:
        check_choice("sign", self.sign, ("redundancy", "synergy"))
        if self.k_stale != "cv":
            check_whole('k_stale, unless it is "cv",', self.k_stale, least=0)

    @property
    def needs_rows(self) -> bool:
        return self.k_stale == "cv"

    def select(self, problem: Problem) -> Outcome:
        measures = Measures(problem)
        k = problem.settings.k
        tuning = None
        search = Greedy(measures, floor=0)
        description = f"SPFS, with the {self.sign} sign of the three-way information"
        if k is not None:
            entries, reason = search.take(self._scores, k)
            prefixes = (search.members[: end + 1] for end in range(len(entries)))
            trace, kept = _trace(entries, list(map(measures.gain_ratio, prefixes))), len(entries)
        else:
            if self.k_stale == "cv":
                tuning = self._tune(problem)
                k_stale = int(tuning["k_stale"][tuning["chosen"]].item())
            else:
                k_stale = int(self.k_stale)
            description += f" and k_stale = {k_stale}"
            if tuning is not None:
                description += ", by cross-validation"
            trace = self._walk(search, k_stale)
            kept, reason = trace.kept(k_stale), search.why_it_ended()
            if trace.stale.max(initial=0) > k_stale:
                reason = f"The gain ratio failed to rise more often than k_stale = {k_stale}."
            if kept < len(trace.entries):
                reason += f" The first {kept} of {len(trace.entries)} steps had the best ratio."
        rel = np.array([each.score / measures.su[each.column] ** 0.5 for each in trace.entries])
        rel[:1] = np.nan
        more = {"rel": rel, "gain_ratio": trace.ratios, "stale": trace.stale}
        more["kept"] = np.arange(rel.size) < kept
        return outcome(
            measures, trace.entries, reason, description, more=more, kept=kept, tuning=tuning
        )

    def _scores(self, measures: Measures, search: Greedy) -> Iterator[Array]:
        yield measures.su
        total, allowed = np.zeros_like(measures.su), measures.su > 0
        while True:
            member = search.members[-1]
            pair = measures.pair(member, search.rest[allowed[search.rest]])
            three_way = measures.synergy(pair) * (1 if self.sign == "synergy" else -1)
            closeness = measures.symmetric(measures.redundancy_in(pair, member), member)
            allowed &= (closeness > 0) & ((three_way >= 0) | (self.sign == "synergy"))
            total += ratio(three_way, closeness) - ratio(three_way, measures.su)
            yield np.where(allowed & (total > NOISE), np.sqrt(measures.su) * total, 0)

    def _walk(self, search: Greedy, k_stale: int) -> Trace:
        trace = _trace([], [])
        for entry in search.entries(self._scores):
            ratios = [*trace.ratios, search.measures.gain_ratio(search.members)]
            trace = _trace([*trace.entries, entry], ratios)
            if trace.stale[-1] > k_stale:
                break
        return trace

    def _tune(self, problem: Problem) -> pd.DataFrame:
        """Select afresh in each training fold, and score each `k_stale` on the fold left out."""
        cells = problem.counter.collapse([RESPONSE, *problem.held, *problem.candidates.tolist()])
        assert cells.weights is not None
        rng = np.random.default_rng(problem.settings.seed)
        check_cases(problem.origin, 'k_stale="cv"')
        folds = deal_counts(cells.codes[0], cells.weights, TUNING_FOLDS, rng, 'k_stale="cv"')
        right, sizes = np.zeros(len(TUNED)), np.zeros(len(TUNED))
        problem.settings.progress.start("Tuning", len(folds))
        for tested in folds:
            counter = MemoryCounter(cells.codes, cells.sizes, cells.weights - tested, cells.slots)
            training = replace(
                problem,
                counter=counter,
                class_totals=counter.stratify(RESPONSE, [], mixed_only=False).totals[:, 0],
                settings=problem.settings._replace(progress=Progress(False)),
            )
            search = Greedy(Measures(training), floor=0)
            trace = self._walk(search, max(TUNED))
            for k_stale in TUNED:
                kept = trace.kept(k_stale)
                guesses = _naive_bayes(counter, [*problem.held, *search.members[:kept]])
                right[k_stale] += tested[guesses == cells.codes[0]].sum()
                sizes[k_stale] += kept / len(folds)
            problem.settings.progress.advance(1)
        return pd.DataFrame(
            {
                "k_stale": TUNED,
                "accuracy": right / problem.n,
                "features": sizes,
                "chosen": np.arange(right.size) == right.argmax(),
            }
        )


def _trace(entries: list[Entry], ratios: list[float]) -> Trace:
    failed = np.zeros(len(ratios), np.int64)
    failed[2:] = np.diff(ratios[1:]) <= NOISE
    return Trace(entries, np.array(ratios), np.cumsum(failed))


def _naive_bayes(counter: MemoryCounter, columns: list[int]) -> Array:
    """The likeliest class of each of the counter's rows, with one added to every count."""
    strata = counter.stratify(RESPONSE, [], mixed_only=False)
    totals = strata.totals[:, 0]
    log_joint = np.tile(np.log(totals + 1), (counter.codes.shape[1], 1))
    for column in columns:
        counts = counts_of(strata, column)[:, :, 0] + 1
        log_joint += np.log(counts / counts.sum(axis=0))[counter.codes[counter.slots[column]]]
    return log_joint.argmax(axis=1)

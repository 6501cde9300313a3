"""Filters that score whole subsets, by best-first search: CFS and consistency."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import ClassVar, TypeAlias

import numpy as np

from mitables.kernels.jit import Array
from mitables.selection.filters.greedy import Entry, Filter, best_places, outcome, reached
from mitables.selection.filters.measures import NOISE, Measures
from mitables.selection.problem import MOST_RIVALS, RESPONSE, Outcome, Problem

PATIENCE = 5
NO_GAIN = f"{PATIENCE} subsets in a row were extended without a gain."

Path: TypeAlias = tuple[Entry, ...]
# The merit of some members with each of some other columns.
Merits: TypeAlias = Callable[[list[int], Array], Array]


@dataclass(frozen=True)
class CFS(Filter):
    """Hall's (2000) correlation-based selection, as a `method=` of `mi_select`.

    It seeks the subset with the greatest merit. That of k features is Σ SU(j, C) / √(k + 2·Σ SU(i,
    j)), where SU is the symmetric uncertainty, C is the class, and the second sum is over pairs.

    Parameters
    ----------
    locally_predictive : bool
        Then, as Weka does, add in order of SU(j, C) each feature that is closer to the class than
        to any that is in.

    Examples
    --------
    >>> import mitables as mt
    >>> anes = mt.datasets.load("anes96")
    >>> mt.mi_select("vote ~ .", anes, method=mt.CFS(locally_predictive=False)).selected[0]
    'PID'
    """

    locally_predictive: bool = True

    name: ClassVar[str] = "cfs"

    def select(self, problem: Problem) -> Outcome:
        measures, k = Measures(problem), problem.settings.k

        @cache
        def closeness(member: int) -> Array:
            return measures.symmetric(measures.redundancy(member, problem.candidates), member)

        def merits(members: list[int], columns: Array) -> Array:
            shared = sum(map(closeness, members), np.zeros_like(measures.su))
            spread = shared[members].sum() + 1 + 2 * shared[columns]
            return (measures.su[members].sum() + measures.su[columns]) / np.sqrt(spread)

        entries = list(best_first(problem, merits, 0.0))
        searched, members = len(entries), [entry.column for entry in entries]
        rest = np.setdiff1d(problem.candidates[measures.su[problem.candidates] > 0], members)
        checked = 0
        while self.locally_predictive and len(members) != k:
            for member in members[checked:]:
                rest = rest[closeness(member)[rest] < measures.su[rest] - NOISE]
            if not rest.size:
                break
            checked, place = len(members), best_places(measures.su[rest])[:1]
            entries.append(Entry(int(rest[place][0]), float(merits(members, rest[place])[0]), []))
            members.append(entries[-1].column)
            rest = np.delete(rest, place)
        description = "CFS, the subset with the greatest merit by best-first search" + (
            ", and then the locally predictive features" if self.locally_predictive else ""
        )
        reason = reached(len(entries)) if len(entries) == k else NO_GAIN
        local = {"locally_predictive": np.arange(len(entries)) >= searched}
        return outcome(measures, entries, reason, description, more=local)


@dataclass(frozen=True)
class Consistency(Filter):
    """Dash and Liu's (2003) measure: the share of cases in the majority class of their cell.

    The search is best-first, as in Weka.
    """

    name: ClassVar[str] = "consistency"

    def select(self, problem: Problem) -> Outcome:
        measures = Measures(problem)

        def merits(members: list[int], columns: Array) -> Array:
            strata = measures.stratify(RESPONSE, members, mixed_only=True)
            return 1 - strata.scan(columns, _minorities) / measures.n

        alone = _minorities(measures.stratify(RESPONSE).totals[None, None], problem.candidates)
        entries = best_first(problem, merits, 1 - alone[0] / measures.n, perfect=1.0)
        reason = reached(len(entries)) if len(entries) == problem.settings.k else NO_GAIN
        if entries and entries[-1].score >= 1 - NOISE:
            reason = "Every cell holds one class only."
        description = "consistency, the share of cases in their cell's majority, best first"
        return outcome(measures, entries, reason, description)


def best_first(problem: Problem, merits: Merits, empty: float, perfect: float = np.inf) -> Path:
    """Extend the best subset not yet extended, until `PATIENCE` in a row bring no gain."""
    queue: list[tuple[float, int, Path, Iterator[Path]]] = []
    ages, seen = count(), set()

    def offer(paths: Iterator[Path], age: int) -> None:
        if path := next(paths, None):
            heapq.heappush(queue, (-round(path[-1].score, 12), age, path, paths))

    best: Path = ()
    merit, stale = empty, 0
    queue.append((-empty, next(ages), best, iter(())))
    problem.settings.progress.start("Searching", 0)
    while queue and stale < PATIENCE and merit < perfect - NOISE:
        _, age, path, siblings = heapq.heappop(queue)
        offer(siblings, age)
        members = [entry.column for entry in path]
        if frozenset(members) in seen:
            continue
        seen.add(frozenset(members))
        stale += 1
        rest = problem.candidates[~np.isin(problem.candidates, members)]
        if rest.size and len(members) != problem.settings.k:
            scores = merits(members, rest)
            if scores.max() > merit + NOISE:
                best = next(_extensions(path, rest, scores))
                merit, stale = best[-1].score, 0
            offer(_extensions(path, rest, scores), next(ages))
        problem.settings.progress.advance(1)
    return best


def _extensions(path: Path, columns: Array, scores: Array) -> Iterator[Path]:
    """The path with each of the columns, best first."""
    while columns.size:
        first, *ties = best_places(scores)[: MOST_RIVALS + 1].tolist()
        yield (*path, Entry(int(columns[first]), float(scores[first]), columns[ties].tolist()))
        columns, scores = np.delete(columns, first), np.delete(scores, first)


def _minorities(counts: Array, _: Array) -> Array:
    return (counts.sum(axis=2) - counts.max(axis=2)).sum(axis=(1, 2))

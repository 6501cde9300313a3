"""The ranking filters. C is the class, j a candidate, and i each feature that is already in."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mitables.kernels.jit import Array
from mitables.selection.filters.greedy import (
    DEFAULT_K,
    Criterion,
    Filter,
    Greedy,
    outcome,
    tied_from,
)
from mitables.selection.filters.measures import Measures, Pair, ratio
from mitables.selection.problem import RESPONSE, Outcome, Problem

FIRST_WOKEN = 24
CHEAP_VALUES = 100_000  # counting so many costs less than setting up a pass

Term: TypeAlias = Callable[[Pair], Array]


def mim(measures: Measures, search: Greedy) -> Iterator[Array]:
    """I(j; C), as praznik's MIM."""
    while True:
        yield measures.relevance


def mrmr(measures: Measures, search: Greedy) -> Iterator[Array]:
    """I(j; C) less the mean of I(i; j): the difference form of Peng, Long and Ding (2005)."""
    yield measures.relevance
    total = np.zeros_like(measures.relevance)
    while True:
        total += measures.redundancy(search.members[-1], search.rest)
        yield measures.relevance - total / len(search.members)


def jmi(measures: Measures, search: Greedy) -> Iterator[Array]:
    """The sum of I(i, j; C): Yang and Moody (1999)."""
    return _sum_over_pairs(measures, search, lambda pair: pair.joint)


def disr(measures: Measures, search: Greedy) -> Iterator[Array]:
    """The sum of I(i, j; C) / H(i, j, C): Meyer and Bontempi (2006)."""
    return _sum_over_pairs(measures, search, lambda pair: ratio(pair.joint, pair.entropy))


def jmim(measures: Measures, search: Greedy) -> Iterator[Array]:
    """The least I(i, j; C): Bennasar, Hicks and Setchi (2015)."""
    return _least_over_pairs(measures, search, lambda pair: pair.joint)


def njmim(measures: Measures, search: Greedy) -> Iterator[Array]:
    """The least I(i, j; C) / H(i, j, C): Bennasar, Hicks and Setchi (2015)."""
    return _least_over_pairs(measures, search, lambda pair: ratio(pair.joint, pair.entropy))


def cmi(measures: Measures, search: Greedy) -> Iterator[Array]:
    """I(j; C | all that are in), as praznik's CMI."""
    yield measures.relevance
    while True:
        strata = measures.stratify(RESPONSE, search.members, mixed_only=True)
        yield measures.scan(strata, search.rest).information


def cmim(measures: Measures, search: Greedy) -> Iterator[Array]:
    """The least of I(j; C) and each I(j; C | i): Fleuret (2004)."""
    return _least_over_pairs(measures, search, lambda pair: pair.conditional, measures.relevance)


def iwfs(measures: Measures, search: Greedy) -> Iterator[Array]:
    """1 + SU(j, C), times each interaction weight 1 + I(i; j; C) / (H(i) + H(j)), where
    I(i; j; C) = I(i, j; C) − I(i; C) − I(j; C): Zeng et al. (2015).
    """
    scores = 1 + measures.su
    while True:
        yield scores
        member = search.members[-1]
        synergy = measures.synergy(measures.pair(member, search.rest))
        scores = scores * (1 + ratio(synergy, measures.entropy[member] + measures.entropy))


def _sum_over_pairs(measures: Measures, search: Greedy, term: Term) -> Iterator[Array]:
    yield measures.relevance
    scores = np.zeros_like(measures.relevance)
    while True:
        scores += term(measures.pair(search.members[-1], search.rest))
        yield scores


def _least_over_pairs(
    measures: Measures, search: Greedy, term: Term, ceilings: Array | None = None
) -> Iterator[Array]:
    """Scores only fall, so a candidate sleeps until its old score could win.

    They wake in growing batches, because each batch costs a pass for every member.
    """
    yield measures.relevance
    scores = np.full(measures.relevance.size, np.inf) if ceilings is None else ceilings.copy()
    unpaired = defaultdict[int, Array](lambda: np.ones(scores.size, bool))
    asleep, awake = search.rest, search.rest[:0]
    batch = max(FIRST_WOKEN, int(CHEAP_VALUES / measures.n))

    def lower(columns: Array, member: int) -> None:
        if (columns := columns[unpaired[member][columns]]).size:
            terms = term(measures.pair(member, columns))
            scores[columns] = np.minimum(scores[columns], terms[columns])
            unpaired[member][columns] = False

    def rivals() -> Array:
        return asleep[scores[asleep] >= tied_from(scores[awake].max(initial=0))]

    if ceilings is None:
        lower(asleep, search.members[0])
    while True:
        while asleep.size and rivals().size:
            # Thin out a crowd first. A pair tells least where its member does.
            for member in sorted(search.members, key=measures.relevance.__getitem__):
                if awake.size and (crowd := rivals()).size > batch:
                    lower(crowd, member)
            if not rivals().size:
                break
            ranked = asleep[np.argsort(-scores[asleep])]
            woken, asleep = ranked[:batch], ranked[batch:]
            for member in search.members:
                lower(woken, member)
            awake = np.concatenate([awake, woken])
            batch = max(batch, awake.size)
        yield scores
        awake = awake[awake != search.members[-1]]
        lower(awake, search.members[-1])


CRITERIA: dict[str, tuple[Criterion, str]] = {
    "mim": (mim, "MIM, the greatest I(j; C)"),
    "mrmr": (mrmr, "mRMR in its difference form, I(j; C) less the mean of I(i; j)"),
    "jmi": (jmi, "JMI, the sum of I(i, j; C)"),
    "disr": (disr, "DISR, the sum of I(i, j; C) / H(i, j, C)"),
    "jmim": (jmim, "JMIM, the least I(i, j; C)"),
    "njmim": (njmim, "NJMIM, the least I(i, j; C) / H(i, j, C)"),
    "cmi": (cmi, "CMI, I(j; C) given every i at once"),
    "cmim": (cmim, "CMIM, the least of I(j; C) and each I(j; C | i)"),
    "iwfs": (iwfs, "IWFS, 1 + SU(j, C) times the interaction weight with each i"),
}
ENDING_AT_ZERO = (mim, cmi, cmim)  # for these, a score of zero means no information


@dataclass(frozen=True)
class Ranking(Filter):
    """The top k, ten by default, by one of the `CRITERIA`."""

    name: str

    def select(self, problem: Problem) -> Outcome:
        criterion, formula = CRITERIA[self.name]
        measures = Measures(problem)
        search = Greedy(measures, floor=0 if criterion in ENDING_AT_ZERO else -np.inf)
        entries, reason = search.take(criterion, problem.settings.k or DEFAULT_K)
        description = f"{formula}, for a candidate j, the class C and the selected features i"
        return outcome(measures, entries, reason, description)

"""Near misses that can enter together, though none can alone."""

import math
from collections.abc import Callable, Mapping

from mitables.inference.tails import chi2_log_tail
from mitables.selection.stepwise.scores import Evidence, Scores

NEAR = math.log(0.02)  # few columns of noise come this near, so there are few pairs to try
MASKED_SHARE = 0.1  # of α, for all pairs; little of it is spent, since few pairs are correlated


def group(
    scores: Scores, missed: Mapping[int, Evidence], log_level: Callable[[int], float], most: int
) -> list[Evidence]:
    """The most that all pass the `log_level` for their number, each given those before it.

    `missed` has the calibrated tests by their places in `scores`, the strongest first.
    """
    chain: list[Evidence] = []
    after, tests, passing = scores, dict(missed), 0
    while tests and len(chain) < most:
        best = min(tests, key=lambda place: tests[place].rank)
        if tests[best].log_paid >= log_level(most):
            break
        chain.append(tests[best])
        if max(each.log_paid for each in chain) < log_level(len(chain)):
            passing = len(chain)
        after = after.given(best)
        tests = {
            place: _given(scores, after, place, missed[place])
            for place in tests
            if missed[place].offer.column != chain[-1].offer.column
        }
    return chain[:passing]


def _given(before: Scores, after: Scores, place: int, alone: Evidence) -> Evidence:
    """A test once others have entered, with the calibration that it had alone."""
    now = after.directions(place)
    calibration = alone.statistic / max(before.directions(place).statistic, 1e-300)
    return Evidence.of(alone.offer, now.statistic * calibration, now.df)


def masked_pair(
    scores: Scores, missed: Mapping[int, Evidence], log_level: float, log_pair_level: float
) -> list[Evidence]:
    """Two that mask each other, as correlated columns with opposite effects do.

    The second passes given the first, and the pair pays for being one of all pairs.
    """
    near = [place for place, evidence in missed.items() if evidence.log_pvalue < NEAR]
    for i, one in enumerate(near[:-1]):
        first, after = missed[one], scores.given(one)
        for other in near[i + 1 :]:
            if first.offer.column == missed[other].offer.column:
                continue
            second = _given(scores, after, other, missed[other])
            if second.log_paid >= log_level:
                continue
            joint = chi2_log_tail(first.statistic + second.statistic, first.df + second.df)
            log_paid = joint + first.offer.log_cost + second.offer.log_cost
            if log_paid < log_pair_level + math.log(MASKED_SHARE):
                return [first, second]
    return []

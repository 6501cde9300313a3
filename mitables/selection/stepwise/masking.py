"""Two near misses that mask each other, as correlated columns with opposite effects do."""

import math
from collections.abc import Mapping
from itertools import combinations

from mitables.inference.tails import chi2_log_tail
from mitables.selection.stepwise.scores import Evidence, Scores

NEAR = math.log(0.02)  # few columns of noise come this near, so there are few pairs to try
MASKED_SHARE = 0.1  # of α, for all pairs; little of it is spent, since few pairs are correlated


def masked_pair(
    scores: Scores, missed: Mapping[int, Evidence], log_level: float, log_pair_level: float
) -> list[Evidence]:
    """A pair whose second passes given the first, and which pays for being one of all pairs.

    `missed` has the calibrated tests by their places in `scores`, the strongest first.
    """
    near = [place for place, evidence in missed.items() if evidence.log_pvalue < NEAR]
    for one, other in combinations(near, 2):
        first, alone = missed[one], missed[other]
        if first.offer.column == alone.offer.column:
            continue
        unmasked = scores.given(one).directions(other)
        calibration = alone.statistic / scores.directions(other).statistic
        second = Evidence.of(alone.offer, unmasked.statistic * calibration, unmasked.df)
        joint = chi2_log_tail(first.statistic + second.statistic, first.df + second.df)
        log_paid = joint + first.offer.log_cost + second.offer.log_cost
        if second.log_paid < log_level and log_paid < log_pair_level + math.log(MASKED_SHARE):
            return [first, second]
    return []

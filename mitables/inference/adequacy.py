"""The one rule for when a deviance may be referred to χ².

A count with mean m adds about 1 / (6m) to the mean of G². These biases add up faster than the
spread of χ² does, so it is their sum that matters, and not whether each count reaches five.
"""

import math
from typing import NamedTuple

import numpy as np

from mitables.kernels.jit import Array

# In standard deviations of χ². A shift of this size takes a level of 5% to about 5.5%.
MOST_BIAS = 0.04
# A small count makes G² lumpy, and other df smooth it: the least count times the df must reach
# this. On 1 df, a Poisson count with mean 5 still has a level of 7%.
LEAST_COUNT_TIMES_DF = 10.0
# One df is a contrast of four counts, as in an odds ratio. With fewer df than that among the
# counts, the statistic pools them, and takes only that share of their bias.
COUNTS_PER_DF = 4


class ExpectedCounts(NamedTuple):
    """All that the rule needs of some expected counts, so that they need not be laid out."""

    size: float
    least: float
    sum_of_reciprocals: float

    @classmethod
    def of(cls, counts: Array) -> "ExpectedCounts":
        """Counts that must be zero do not vary, and are left out."""
        positive = np.maximum(counts[counts > 0], 1e-100)  # so that no reciprocal overflows
        return cls(positive.size, positive.min(initial=np.inf), (1 / positive).sum())

    @classmethod
    def of_bias(cls, bias: float, df: int) -> "ExpectedCounts":
        """Counts that would move the mean of a deviance on `df` by so much, either way."""
        return cls(df, math.inf, 6 * abs(bias))

    def bias(self, df: int) -> float:
        """Roughly what these counts add to the mean of a deviance on `df`."""
        share = min(COUNTS_PER_DF * df / max(self.size, 1), 1)
        return share * self.sum_of_reciprocals / 6


def chi2_is_accurate(
    tested: ExpectedCounts, df: int, nuisance: ExpectedCounts | None = None
) -> bool:
    """Whether χ² on `df` holds its level for a deviance.

    `tested` are the counts that the deviance compares with their fit under the null: the cells
    for goodness of fit, or the margins that a larger model adds. In the second case `nuisance`
    are the margins that both models fit, which inflate the deviance if they are small.
    """
    if df == 0:
        return True
    bias = tested.bias(df) + (nuisance.bias(df) if nuisance else 0.0)
    smooth = tested.least * df >= LEAST_COUNT_TIMES_DF
    return bool(smooth and bias <= MOST_BIAS * math.sqrt(2 * df))

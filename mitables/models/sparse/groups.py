"""The fit of a regression to groups of cases that share their probabilities, however small.

The statistic is Pearson's, padded as in any score test here, less what each case gives alone. What
is left asks whether two cases of a group agree more often than the fit says. It has exact
cumulants, and does not move with the coefficients to first order.
"""

import math
from typing import NamedTuple

import numpy as np

from mitables.inference.tails import gamma_log_tail
from mitables.kernels.jit import Array, serial_blas
from mitables.models.changes import SCORE
from mitables.models.sparse.addition import PADDING
from mitables.models.sparse.cases import CaseScores

LEAST_VARIANCE = 1.0  # that of four pairs at even odds, which all agree one time in sixteen


class GroupedFit(NamedTuple):
    pvalue: float
    dispersion: float  # the variance of the counts, over that of independent cases
    method: str = SCORE


@serial_blas
def grouped_fit(
    counts: Array, scores: CaseScores, patterns: Array | slice = slice(None)
) -> GroupedFit | None:
    """For counts [group, class], with each group's pattern in the fit that has these `scores`.

    None if too few cases share a group: a few ties among measurements make no table.
    """
    n = counts.sum(axis=1)
    if n[n > 1].sum() <= n.sum() / 2:
        return None
    chances = scores.chances[patterns]
    leverages = scores.mean(scores.sizes)[patterns, 0]
    expected = n[:, None] * chances
    weights = 1 / (expected + PADDING)
    # Two cases of classes c and d give (weights[c] if c is d) + halves[c] + halves[d].
    shares = weights * chances

    def mean(values: Array) -> Array:
        return (chances * values).sum(axis=1)

    common = mean(shares)
    halves = common[:, None] / 2 - shares
    alone = weights + 2 * halves
    statistic = (weights * (counts - expected) ** 2 - counts * alone).sum()

    # The traces of the powers of one case's weighted covariance.
    first = shares.sum(axis=1) - common
    second = (shares**2).sum(axis=1) - 2 * mean(shares**2) + common**2
    third = (shares**3).sum(axis=1) - 3 * mean(shares**3) + 3 * mean(shares**2) * common - common**3
    cubes = 2 * mean(halves**3) + 6 * mean(halves**2) * mean(halves)
    cubes += mean(chances * (alone**3 - 8 * halves**3))

    # The share of each group's variation that the coefficients take up.
    taken = np.minimum(n * leverages / np.maximum(np.count_nonzero(chances, axis=1) - 1, 1), 1)
    pairs = n * (n - 1) * (1 - taken)
    variance = 2 * pairs @ second
    if not variance >= LEAST_VARIANCE:
        return None
    excess = statistic + (first * taken * n * (n - 1) / np.maximum(n - taken, 1)).sum()
    skew = pairs @ (8 * (n - 2) * third + 4 * cubes)
    pvalue = math.exp(gamma_log_tail(excess, variance, skew))
    return GroupedFit(pvalue, float(1 + excess / (n * (1 - taken) @ first)))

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

LEAST_LEFT = 0.5  # a case with more leverage is alone in its group, and makes no pair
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
    sizes = scores.sizes[patterns]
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

    # One case's leverage in each way that it can vary, and the share of its group's variation that
    # the coefficients take up.
    leverages = mean(sizes) / np.maximum(np.count_nonzero(chances, axis=1) - 1, 1)
    taken = np.minimum(n * leverages, 1)
    left = np.maximum(1 - leverages, LEAST_LEFT)
    # Fitted chances understate the variance of a pair, as in sampling without replacement. But
    # where a class's few cases are fixed by the fit, they make fewer pairs than its chance says.
    fixed = mean(sizes**2) / np.maximum(mean(sizes), 1e-300) - leverages
    scales = np.exp(-fixed) / left**3
    pairs = n * (n - 1) * (1 - taken) * scales
    variance = 2 * pairs @ second
    if not variance >= LEAST_VARIANCE:
        return None
    # The fit makes two cases' residuals disagree, by so much.
    undone = mean(shares * sizes) * (1 + scores.leverages[patterns, 0])
    excess = statistic + (n * (n - 1)) @ undone
    skew = (pairs * np.sqrt(scales)) @ (8 * (n - 2) * third + 4 * cubes)
    pvalue = math.exp(gamma_log_tail(excess, variance, skew))
    return GroupedFit(pvalue, float(1 + excess / (n * (1 - taken) @ first)))

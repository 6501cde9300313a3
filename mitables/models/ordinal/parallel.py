"""A test that the odds are proportional: that each slope is the same at every threshold.

It asks whether the residuals of Y ≤ j are related to the columns, beyond what one set of slopes
can absorb. Unlike the likelihood's scores, those residuals are bounded. The exact variance of the
statistic shows whether χ² can be trusted, and rare classes are pooled until it can.
"""

import math
from typing import NamedTuple

import numpy as np

from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array, serial_blas
from mitables.models.likelihood import Cholesky
from mitables.models.maximum import Maximum

MOST_GROUPS = 6  # of classes; more would spread a departure over too many df
MOST_MOMENTS = 1_500  # thresholds times columns, whose cube is the work
# The variance of the statistic may exceed χ²'s by this share, which takes 5% to about 6%.
MOST_EXCESS_VARIANCE = 0.2


class ProportionalOdds(NamedTuple):
    statistic: float
    df: int
    pvalue: float
    groups: int  # of neighbouring classes, between which the slopes were compared


@serial_blas
def proportional_odds(maximum: Maximum) -> ProportionalOdds | None:
    """None where there is nothing to test, or the cases are too few for χ²."""
    likelihood = maximum.point.likelihood
    width = likelihood.columns.width
    if width < 2 or maximum.infinite.any():
        return None
    totals = likelihood.counts.sum(axis=0)
    starts = np.arange(totals.size)  # each group's first class
    while starts.size > 2:
        if starts.size <= MOST_GROUPS and (starts.size - 1) * width <= MOST_MOMENTS:
            counts = np.add.reduceat(likelihood.counts, starts, axis=1)
            fitted = np.add.reduceat(maximum.fitted, starts, axis=1)
            if found := _test(likelihood.columns.values, counts, fitted):
                return found
        sizes = np.add.reduceat(totals, starts)
        # The pooling that does most for the smaller of two neighbours.
        gains = 1 / sizes[:-1] + 1 / sizes[1:]
        starts = np.delete(starts, gains.argmax() + 1)
    return None


def _test(x: Array, counts: Array, fitted: Array) -> ProportionalOdds | None:
    trials = counts.sum(axis=1)
    groups = counts.shape[1]
    cuts = groups - 1
    width = x.shape[1]
    pairs = list(np.ndindex(cuts, cuts))
    is_below = np.triu(np.ones((groups, cuts)))
    residuals = is_below - (fitted @ is_below)[:, None]  # [pattern, group, cut]
    covariances = np.einsum("ig,igj,igk->ijk", fitted, residuals, residuals)
    moments = (np.einsum("ig,igj->ji", counts, residuals) @ x).ravel()
    blocks = np.empty((cuts, width, cuts, width))
    for j, k in pairs:
        blocks[j, :, k] = x.T @ (x * (trials * covariances[:, j, k])[:, None])
    factor = Cholesky.of(blocks.reshape(cuts * width, -1))
    if factor.singular:
        return None

    # How the moments move with each threshold and each common slope.
    moves = np.zeros((cuts, width, cuts + width - 1))
    for j in range(cuts):
        moves[j, :, j] = blocks[j, :, j, 0]
        moves[j, :, cuts:] = blocks[j, :, j, 1:]
    moves = moves.reshape(cuts * width, -1)
    weighted = factor.solve(moves)
    form = factor.inverse - weighted @ Cholesky.of(moves.T @ weighted).solve(weighted.T)
    df = (cuts - 1) * (width - 1)

    # One case's own part in the statistic is a quadratic form in its residuals.
    own = np.empty_like(covariances)
    for j, k in pairs:
        own[:, j, k] = (x @ form.reshape(blocks.shape)[j, :, k] * x).sum(axis=1)
    parts = (residuals @ own * residuals).sum(axis=2)
    spread = own @ covariances
    variances = (fitted * parts**2).sum(axis=1) - (fitted * parts).sum(axis=1) ** 2
    excess = trials @ (variances - 2 * np.einsum("ijk,ikj->i", spread, spread))
    if not excess <= MOST_EXCESS_VARIANCE * 2 * df:
        return None
    statistic = max(float(moments @ form @ moments), 0.0)
    return ProportionalOdds(statistic, df, math.exp(chi2_log_tail(statistic, df)), groups)

"""Score tests under a sampling design, whose variance comes from the clusters' totals."""

import math
from collections.abc import Sequence

import numpy as np

from mitables.kernels.jit import Array
from mitables.selection.counting.batch import Sums
from mitables.selection.stepwise.model import Model, fits
from mitables.selection.stepwise.splits import SplitRows

LEAST_TILTED = 1.0  # nearer the centre the normal law serves, and the saddlepoint is 0 / 0
MOST_TILT = 10  # times the normal law's. Beyond it nearly all signs agree, and that law errs safely


def cluster_totals(model: Model, contrasts: Array, rows: Sequence[SplitRows]) -> Sums:
    """Each contrast's score, [cluster, split, contrast]."""
    assert model.survey is not None
    totals = []
    for fitted, own in zip(fits(model.logits, rows), contrasts, strict=True):
        span = fitted.outcomes.batch.span
        survey = model.survey.take(np.arange(span.start, span.stop)[fitted.outcomes.places])
        totals.append(survey.totals((own @ fitted.design * fitted.residuals).T))
    return [np.stack(totals, axis=1)]


def design_share(totals: Array, statistic: float) -> float:
    """How much of a χ² statistic is left by the test on `totals` [cluster, direction].

    It is never more than all: where events are rare, clusters can agree by having none.
    """
    df = totals.shape[1]
    if not (df and statistic > 0):
        return 0.0
    along = totals @ np.linalg.lstsq(totals, np.ones(len(totals)), rcond=None)[0]
    return min(_by_signs(along, df) / statistic, 1.0)


def _by_signs(totals: Array, df: int) -> float:
    """The χ² that is as rare as so large a sum, if each cluster's sign were a toss of a coin.

    A t test takes the totals for normal. Unequal weights and sizes leave a few of them large, and
    its statistic then seldom reaches the tail where selection works. This is by the saddlepoint.
    Strata can only lessen the sum's variance, so it is safe to ignore them.
    """
    from scipy.optimize import brentq

    scaled = totals / (np.linalg.norm(totals) or 1)
    sizes = np.abs(scaled)
    normal = float(abs(scaled.sum()))

    def excess(tilt: float) -> float:
        return float(sizes @ np.tanh(tilt * sizes)) - normal

    if normal < LEAST_TILTED or excess(MOST_TILT * normal) <= 0:
        return normal**2
    tilt = brentq(excess, 0, MOST_TILT * normal)
    tilted = tilt * sizes
    log_mean = (np.logaddexp(tilted, -tilted) - math.log(2)).sum()
    root = math.sqrt(2 * (tilt * normal - log_mean))
    wald = math.sqrt(tilted**2 @ (1 - np.tanh(tilted) ** 2))
    bartlett = (df + 2) / 3  # how the correction grows with the df, for normal totals
    return max(root + bartlett * math.log(wald / root) / root, normal) ** 2

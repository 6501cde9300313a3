"""Score tests under a sampling design, whose variance comes from the clusters' totals."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, fdtrc

from mitables.data.survey import Sampling
from mitables.kernels.jit import Array
from mitables.selection.counting.batch import Batch, Sums
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.terms import Regressors


def cluster_totals(
    model: Model, further: Sequence[Regressors], contrasts: Array, batch: Batch
) -> Sums:
    """Each contrast's score, [cluster, split, contrast]."""
    assert model.survey is not None
    totals = []
    for logit, own in zip(model.logits, contrasts, strict=True):
        fitted = logit.on(batch, further)
        rows = np.arange(batch.span.start, batch.span.stop)[fitted.outcomes.places]
        totals.append(model.survey.take(rows).totals((own @ fitted.design * fitted.residuals).T))
    return [np.stack(totals, axis=1)]


def design_share(survey: Sampling, totals: Array, statistic: float) -> float:
    """How much of a χ² statistic is left by Hotelling's test on `totals` [cluster, direction].

    It is never more than all: so few clusters can agree by chance, far out in the tail.
    """
    df = totals.shape[1]
    residual_df = survey.df - df + 1
    if not (df and statistic > 0 and residual_df > 0):
        return 0.0
    scores = totals.sum(axis=0)
    wald = scores @ np.linalg.pinv(survey.covariance(totals), hermitian=True) @ scores
    pvalue = fdtrc(df, residual_df, wald * residual_df / (df * survey.df))
    return min(float(chdtri(df, pvalue)) / statistic, 1.0)

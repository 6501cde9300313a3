"""Upper tails as logarithms, so that rankings survive underflow."""

import numpy as np
from scipy import special

from mitables.kernels.jit import Array


def chi2_log_tail(statistic: Array | float, df: Array | float) -> Array:
    """log P(χ² ≥ statistic). It is 0 on 0 df."""
    x, shape = np.broadcast_arrays(np.maximum(statistic, 0) / 2, np.divide(df, 2))
    tail = np.where(shape > 0, special.gammaincc(shape, x), 1.0)
    logs = np.array(np.log(np.maximum(tail, 1e-300)))
    if (far := tail < 1e-290).any():
        x, shape = x[far], shape[far]
        logs[far] = shape * np.log(x) - x - special.gammaln(shape) - np.log(x - shape + 1)
    return logs


def gamma_log_tail(excess: Array | float, variance: Array | float, third: Array | float) -> Array:
    """The tail beyond mean + `excess` of the shifted gamma with this variance and third cumulant.

    Without a positive skew it is all but normal, which errs on the safe side.
    """
    deviation = np.sqrt(np.maximum(variance, 1e-12))
    df = 8 / np.maximum(third / deviation**3, 1e-3) ** 2
    logs = chi2_log_tail(df + excess / deviation * np.sqrt(2 * df), df)
    return np.where(variance > 1e-12, logs, 0.0)

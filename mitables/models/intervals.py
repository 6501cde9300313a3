"""Limits and p-values of coefficients: Wald's, or from the profile of the likelihood."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from mitables.inference.few_clusters import Worth
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.models.likelihood import Point
from mitables.models.maximum import Maximum
from mitables.models.profile import profile
from mitables.progress import Progress


def wald_table(values: Array, errors: Array, level: float, worth: Worth) -> pd.DataFrame:
    reach = worth.margins(errors, level)
    pvalues = worth.pvalues(values, errors)
    limits = {"conf_low": values - reach, "conf_high": values + reach}
    return pd.DataFrame({"estimate": values, "std_error": errors, **limits, "pvalue": pvalues})


def coefficient_table(
    maximum: Maximum, point: Point, level: float, profiled: Array
) -> pd.DataFrame:
    """A row for each coefficient at `point`, aliased or not. The mask says which to profile."""
    values = maximum.spread(maximum.contrasts @ point.coefficients)
    errors = np.sqrt(np.diag(maximum.covariance_at(point)))
    z = NormalDist().inv_cdf((1 + level) / 2)
    low = values - z * errors
    high = values + z * errors
    statistics = (values / errors) ** 2
    places = np.flatnonzero(~np.isnan(values))
    with Progress(enabled=True) as progress:
        progress.start("Profile intervals", int(np.count_nonzero(profiled[places])))
        for place, contrast in zip(places, maximum.contrasts, strict=True):
            if profiled[place]:
                found = profile(point, contrast, z)
                low[place] = found.low
                high[place] = found.high
                statistics[place] = found.statistic
                progress.advance(1)
    pvalues = maximum.spread(np.exp(chi2_log_tail(statistics[places], 1)))
    columns = {"estimate": values, "std_error": errors, "conf_low": low, "conf_high": high}
    return pd.DataFrame(columns | {"pvalue": pvalues})

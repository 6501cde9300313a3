"""Limits and p-values of coefficients: Wald's, or from the profile of the likelihood."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from mitables.inference.few_clusters import Worth
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.models.likelihood import Point
from mitables.models.maximum import Maximum
from mitables.models.profile import profile
from mitables.progress import Progress
from mitables.summary import in_words

# The score of a count of k has a squared skew of 1 / k. From five on, Wald's level stays near 6%.
NEGLIGIBLE_SQUARED_SKEW = 0.2
# With this, so it does for counts of one to four, where it would reach 13%, 9%, 7% and 7%.
WIDENING_PER_SQUARED_SKEW = 0.7
MOST_NAMED = 6


class Widening(NamedTuple):
    """The factors on standard errors in Wald limits and tests, to each side of the estimates."""

    below: Array
    above: Array

    @classmethod
    def none(cls, size: int = 1) -> "Widening":
        return cls(np.ones(size), np.ones(size))

    @classmethod
    def of_skews(cls, skews: Array) -> "Widening":
        """The log of a small count may be far above its mean's, but not far below."""
        excess = np.clip(skews**2, NEGLIGIBLE_SQUARED_SKEW, 1) - NEGLIGIBLE_SQUARED_SKEW
        factors = 1 + WIDENING_PER_SQUARED_SKEW * excess
        return cls(np.where(skews > 0, factors, 1), np.where(skews < 0, factors, 1))

    @property
    def greater(self) -> Array:
        return np.maximum(self.below, self.above)

    def in_words(self, names: Sequence[str]) -> list[str]:
        """A note that names the estimates which are widened, the most first."""
        percents = np.ceil(100 * (self.greater - 1))
        order = np.argsort(-percents, kind="stable")
        places = order[percents[order] > 0]
        widened = [f"{names[place]} ({percents[place]:.0f}%)" for place in places]
        if not widened:
            return []
        return [
            "Some estimates rest on small counts or on cases of high leverage, so their limits "
            "and p-values take the standard error as larger, on one side or both: "
            f"{in_words(widened, MOST_NAMED)}."
        ]


def wald_table(
    values: Array, errors: Array, level: float, worth: Worth, widening: Widening | None = None
) -> pd.DataFrame:
    widening = widening or Widening.none()
    reach = worth.margins(errors, level)
    towards_zero = np.where(values > 0, widening.below, widening.above)
    pvalues = worth.pvalues(values, errors * towards_zero)
    limits = {
        "conf_low": values - reach * widening.below,
        "conf_high": values + reach * widening.above,
    }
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

"""A logit's coefficients: by maximum likelihood, or by Firth's penalty under separation."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.models.maximum import Maximum
from mitables.models.newton import ConvergenceError, Point, profile_limit

STARTS = (0, 0.01, 0.03, 0.1, 0.3)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays are [class - 1, column], with NaN for a column that is aliased."""

    maximum: Maximum
    point: Point
    infinite: Array  # the sign of the infinity that the unpenalised estimate runs to, or 0

    @classmethod
    def of(cls, maximum: Maximum, firth: bool) -> "Estimates":
        infinite, point = maximum.infinite(), maximum.point
        if infinite.any() or firth:
            point = _firth_maximum(point, separated=bool(infinite.any()))
        return cls(maximum, point, infinite)

    @property
    def firth(self) -> bool:
        return self.point.likelihood.firth

    @property
    def values(self) -> Array:
        return self.spread(self.maximum.contrasts @ self.point.coefficients)

    @property
    def errors(self) -> Array:
        contrasts = self.maximum.contrasts
        solved = np.linalg.solve(self.point.information, contrasts.T)
        return self.spread(np.sqrt((contrasts * solved.T).sum(axis=1)))

    def spread(self, estimable: Array) -> Array:
        """Lay flat values for the estimable coefficients out over all the columns."""
        others = self.point.likelihood.counts.shape[1] - 1
        full = np.full((others, self.maximum.estimable.size), np.nan)
        full[:, self.maximum.estimable] = estimable.reshape(others, -1)
        return full

    def table(self, level: float, most: int | None = None) -> pd.DataFrame:
        """Wald inference, or for the first `most` under Firth's penalty, the profile's."""
        values, errors = self.values.ravel(), self.errors.ravel()
        z = NormalDist().inv_cdf((1 + level) / 2)
        low, high, statistic = values - z * errors, values + z * errors, (values / errors) ** 2
        places = np.flatnonzero(~np.isnan(values))
        if self.firth:
            for i, contrast in zip(places[:most], self.maximum.contrasts, strict=False):
                low[i], high[i] = (profile_limit(self.point, contrast, q) for q in (-z, z))
                statistic[i] = 2 * (self.point.value - self._held_at_zero(contrast, errors[i]))
        pvalues = np.full(values.size, np.nan)
        places = places[~np.isnan(statistic[places])]
        pvalues[places] = np.exp(chi2_log_tail(statistic[places], 1))
        columns = {"estimate": values, "std_error": errors, "conf_low": low, "conf_high": high}
        return pd.DataFrame(columns | {"pvalue": pvalues})

    def _held_at_zero(self, contrast: Array, error: float) -> float:
        """Approach zero in stages, since the penalty is undefined far from the data."""
        point, estimate = self.point, contrast @ self.point.coefficients
        stages = min(math.ceil(abs(estimate) / error / 3), 5)
        try:
            for value in np.linspace(estimate, 0, stages + 1)[1:]:
                point = point.likelihood.maximise(point.coefficients, (contrast, value), 1e-10)
        except ConvergenceError:
            return math.nan
        return point.value if point.value < self.point.value + 1e-6 else math.nan  # another peak


def _firth_maximum(unpenalised: Point, separated: bool) -> Point:
    """Under separation it can have several peaks, so climb from along the way to infinity too."""
    likelihood, found = replace(unpenalised.likelihood, firth=True), []
    for share in STARTS if separated else STARTS[:1]:
        with suppress(ConvergenceError):
            found.append(likelihood.maximise(share * unpenalised.coefficients, tolerance=1e-16))
    if not found:
        raise ConvergenceError
    return max(found, key=lambda point: round(point.value, 8))

"""What can still be said of an estimate that is infinite, in a fit that has no penalty."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mitables.kernels.jit import Array
from mitables.models.columns import Columns
from mitables.models.intervals import coefficient_table
from mitables.models.likelihood import Likelihood
from mitables.models.maximum import Maximum
from mitables.progress import Progress

MOST_DOUBLINGS = 9  # which move the log-odds by 256; further on, probabilities underflow


class OneSided(NamedTuple):
    conf_low: float
    conf_high: float
    pvalue: float


def limits_of(maximum: Maximum) -> Array:
    """The coefficients, with infinity for those that run to it."""
    signs = maximum.infinite
    return np.where(signs == 0, maximum.coefficients, np.copysign(np.inf, signs))


def finite_covariance(maximum: Maximum, covariance: Array) -> Array:
    finite = maximum.infinite == 0
    return np.where(np.outer(finite, finite), covariance, np.nan)


def unbounded_table(maximum: Maximum, level: float, shown: Array, profile: bool) -> pd.DataFrame:
    """A `coefficient_table` in which the infinite slopes that are `shown` have their one limit."""
    signs = maximum.infinite
    table = coefficient_table(maximum, maximum.point, level, shown & (signs == 0) & profile)
    table["estimate"] = limits_of(maximum)
    table.loc[signs != 0, ["std_error", *OneSided._fields]] = np.nan
    places = np.flatnonzero(table["estimate"].notna())
    with Progress(enabled=True) as progress:
        progress.start("One-sided intervals", int(np.count_nonzero(shown & (signs != 0))))
        for place, contrast in zip(places.tolist(), maximum.contrasts, strict=True):
            if shown[place] and signs[place]:
                found = one_sided(maximum, contrast, signs[place], level)
                table.loc[place, list(OneSided._fields)] = list(found)
                progress.advance(1)
    return table


def one_sided(maximum: Maximum, contrast: Array, sign: int, level: float) -> OneSided:
    """The profile interval and test of a contrast of the slopes of `maximum.point`.

    No data could be more extreme, so the likelihood ratio is their chance, and that is the
    two-sided mid-p value: the rule of three. χ² on 1 df would be far too ready.

    Each point is fitted afresh, for there is no peak to leave. The finite limit is NaN if it is
    too far out to be found.
    """
    from scipy.optimize import brentq

    likelihood = maximum.point.likelihood
    matrix = likelihood.columns.values
    by_column = np.bincount(likelihood.owners(matrix.shape[1]), contrast)
    pivot = np.abs(by_column / likelihood.columns.lengths).argmax()
    held = matrix[:, pivot] / by_column[pivot]  # the column whose coefficient is the contrast
    others = np.delete(matrix - np.outer(held, by_column), pivot, axis=1)
    held = held - held.mean()
    offset = 0 if likelihood.offset is None else likelihood.offset
    critical = -2 * math.log1p(-level)

    def family(columns: Columns, counts: Array, offset: Array | None) -> Likelihood:
        return replace(likelihood, columns=columns, offset=offset)

    def excess(value: float) -> float:
        fit = Maximum.of(others, likelihood.counts, offset + value * held, family=family)
        return fit.deviance - maximum.deviance - critical

    at_zero = excess(0)
    limit, inner = math.nan, 0.0
    outer = sign * math.copysign(1, at_zero) / np.ptp(held)
    for _ in range(MOST_DOUBLINGS):
        if excess(outer) * at_zero <= 0:
            limit = brentq(excess, inner, outer, xtol=1e-8 * abs(outer))
            break
        inner = outer
        outer *= 2
    else:
        if at_zero < 0:  # the likelihood is as high in the other direction
            limit = -sign * math.inf
    pvalue = math.exp(-max(at_zero + critical, 0) / 2)
    return OneSided(limit, math.inf, pvalue) if sign > 0 else OneSided(-math.inf, limit, pvalue)

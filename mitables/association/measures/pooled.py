"""Mantel–Haenszel estimates from counts shaped [..., stratum, group, outcome].

Each interval inverts the estimating equation, with its variance at the candidate value. So it
holds in a few large strata or in many small ones, and where an estimate is zero or infinite.
"""

import numpy as np

from mitables.association.measures.catalogue import Estimates
from mitables.kernels.jit import Array
from mitables.tables.fourfold import corners, critical_z


def odds_ratio(counts: Array, level: float) -> Estimates:
    """With Sato's variance."""
    (a, b), (c, d) = corners(counts)
    n = a + b + c + d
    spread = (a * d * (b + c + 1) + b * c * (a + d + 1)) / n**2
    return _ratio(a * d / n, b * c / n, spread, level)


def risk_ratio(counts: Array, level: float) -> Estimates:
    """With Greenland and Robins's variance."""
    (a, b), (c, d) = corners(counts)
    n = a + b + c + d
    spread = (a * d * (c + d) + b * c * (a + b)) / n**2
    return _ratio(d * (a + b) / n, b * (c + d) / n, spread, level)


@np.errstate(divide="ignore", invalid="ignore")
def risk_difference(counts: Array, level: float) -> Estimates:
    """With Sato's variance, which is linear in the difference."""
    (a, b), (c, d) = corners(counts)
    first = a + b
    second = c + d
    n = first + second
    weight = (first * second / n).sum(axis=-1)
    estimate = ((a * d - b * c) / n).sum(axis=-1) / weight
    slopes = (second**2 * b - first**2 * d + first * second * (first - second) / 2) / n**2
    slope = slopes.sum(axis=-1) / weight**2
    at_zero = ((a * d + b * c) / (2 * n)).sum(axis=-1) / weight**2
    variance = np.maximum(at_zero + slope * estimate, 0)
    shift = critical_z(level) ** 2 * slope / 2
    reach = np.sqrt(critical_z(level) ** 2 * variance + shift**2)
    low, high = np.clip([estimate + shift - reach, estimate + shift + reach], -1, 1)
    return Estimates(estimate, np.sqrt(variance), low, high)


@np.errstate(divide="ignore", invalid="ignore")
def _ratio(tops: Array, bottoms: Array, spreads: Array, level: float) -> Estimates:
    """The limits are the ratios ψ with (top − ψ bottom)² = z² ψ spread."""
    top, bottom, spread = (terms.sum(axis=-1) for terms in (tops, bottoms, spreads))
    half = critical_z(level) ** 2 * spread / 2
    root = top * bottom + half + np.sqrt(half * (half + 2 * top * bottom))
    error = np.sqrt(spread / np.where(top * bottom > 0, top * bottom, np.nan))
    return Estimates(top / bottom, error, top**2 / root, root / bottom**2)


POOLED = {"odds_ratio": odds_ratio, "risk_ratio": risk_ratio, "risk_difference": risk_difference}

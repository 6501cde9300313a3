"""Score limits for 2 × 2 tables, after Miettinen and Nurminen. They need no count to be positive.

Tables are shaped [..., group, outcome]. Each measure is of the second outcome, in the second group
against the first. A limit is where the best fit with that value has the critical Pearson X².
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mitables.kernels.jit import Array

HALVINGS = 48
FARTHEST_LOG = 80.0  # beyond the log of any ratio of products of counts


class Limits(NamedTuple):
    low: Array
    high: Array


def critical_z(level: float) -> float:
    return float(ndtri((1 + level) / 2))


def last_accepted(
    accepts: Callable[[Array], Array],
    inside: Array | float,
    outside: Array | float,
    halvings: int = HALVINGS,
) -> Array:
    """Bisect many brackets at once, for where `accepts` stops being true."""
    for _ in range(halvings):
        middle = np.add(inside, outside) / 2
        accepted = accepts(middle)
        inside = np.where(accepted, middle, inside)
        outside = np.where(accepted, outside, middle)
    return np.asarray(inside)


@np.errstate(divide="ignore", invalid="ignore")
def odds_ratio(tables: Array) -> Array:
    (a, b), (c, d) = corners(tables)
    return a * d / (b * c)


@np.errstate(divide="ignore", invalid="ignore")
def odds_ratio_limits(tables: Array, level: float) -> Limits:
    """NaN where a row or a column is empty."""

    def lower(counts: Array) -> Array:
        room = np.minimum(counts[..., 0, 0], counts[..., 1, 1])

        def fit(share: Array) -> Array:
            return counts + (share * room)[..., None, None] * np.array([[-1, 1], [1, -1]])

        share = last_accepted(lambda share: _fits(counts, fit(share), level), 0.0, 1.0)
        return odds_ratio(fit(share))

    return Limits(lower(tables), 1 / lower(tables[..., ::-1, :]))


@np.errstate(divide="ignore", invalid="ignore")
def risk_ratio_limits(tables: Array, level: float) -> Limits:
    """NaN where a group is empty, or there are no events."""

    def lower(counts: Array) -> Array:
        (a, b), (c, d) = corners(counts)
        estimate = (d / (c + d)) / (b / (a + b))

        def accepts(log_ratio: Array) -> Array:
            ratio = np.exp(log_ratio)
            half = (ratio * (c + d + b) + a + b + d) / 2
            square = half**2 - ratio * (a + b + c + d) * (b + d)
            first = (b + d) / (half + np.sqrt(np.maximum(square, 0)))
            return _fits(counts, _with_risks(counts, first, ratio * first), level)

        start = np.minimum(np.log(estimate), FARTHEST_LOG)
        return np.where(
            estimate > 0, np.exp(last_accepted(accepts, start, -FARTHEST_LOG)), estimate
        )

    return Limits(lower(tables), 1 / lower(tables[..., ::-1, :]))


@np.errstate(divide="ignore", invalid="ignore")
def risk_difference_limits(tables: Array, level: float) -> Limits:
    """NaN where a group is empty."""

    def lowered(events: Array, size: Array, multiplier: Array) -> Array:
        half = (multiplier + size) / 2
        root = np.sqrt(np.maximum(half**2 - multiplier * events, 0))
        return events / size * (size / (half + root))

    def lower(counts: Array) -> Array:
        (a, b), (c, d) = corners(counts)

        def risks(log_multiplier: Array) -> tuple[Array, Array]:
            """The best fit under a Lagrange multiplier on the difference."""
            multiplier = np.exp(log_multiplier)
            return 1 - lowered(a, a + b, multiplier), lowered(d, c + d, multiplier)

        def accepts(log_multiplier: Array) -> Array:
            return _fits(counts, _with_risks(counts, *risks(log_multiplier)), level)

        first, second = risks(last_accepted(accepts, -FARTHEST_LOG, FARTHEST_LOG))
        return second - first

    return Limits(lower(tables), -lower(tables[..., ::-1, :]))


def corners(tables: Array) -> Array:
    """The tables' two axes first, to unpack as `(a, b), (c, d)`."""
    return np.moveaxis(tables.astype(float), (-2, -1), (0, 1))


def _with_risks(counts: Array, first: Array, second: Array) -> Array:
    risks = np.stack([first, second], axis=-1).clip(0, 1)
    return counts.sum(axis=-1, keepdims=True) * np.stack([1 - risks, risks], axis=-1)


def _fits(counts: Array, fitted: Array, level: float) -> Array:
    n = counts.sum(axis=(-2, -1))
    pearson = ((counts - fitted) ** 2 / np.maximum(fitted, 1e-12)).sum(axis=(-2, -1))
    return pearson * (n - 1) / n <= critical_z(level) ** 2

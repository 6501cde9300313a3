"""Each measure as a function of a table of proportions, with its gradient.

Tables are shaped [..., x, y], for `y ~ x`, and each adds up to 1. With the covariance C of its
cells, from any design, a measure has the variance gᵀ C g. A measure that is undefined is NaN.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mitables.kernels.jit import Array

ROUNDING = 1e-14  # a denominator below this is zero


class Value(NamedTuple):
    """Both keep the table's two axes, so that they broadcast."""

    estimate: Array
    gradient: Array


Formula = Callable[[Array], Value]


def total(cells: Array) -> Array:
    return cells.sum(axis=(-2, -1), keepdims=True)


def margins(p: Array) -> tuple[Array, Array]:
    return p.sum(axis=-1, keepdims=True), p.sum(axis=-2, keepdims=True)


def variance(p: Array, gradient: Array) -> Array:
    """Of a measure, times n, if the cases are independent."""
    return total(p * (gradient - total(p * gradient)) ** 2)


def freedom(p: Array) -> tuple[Array, Array]:
    """The occupied rows, and columns, less one."""
    rows, columns = margins(p)
    return total(rows > 0) - 1, total(columns > 0) - 1


def centred_scores(counts: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """The scores of the rows and of the columns, less their means in each table."""
    rows, columns = margins(counts / total(counts))
    return x[:, None] - total(rows * x[:, None]), y - total(columns * y)


def mean_square_contingency(p: Array) -> Value:
    """X² / n."""
    rows, columns = (np.where(margin > 0, margin, 1) for margin in margins(p))
    ratios = p / (rows * columns)
    by_row, by_column = margins(p * ratios)
    expected = np.multiply(*margins(p))
    squares = total((p - expected) ** 2 / (rows * columns))
    return Value(squares, 2 * ratios - by_row / rows - by_column / columns)


def squared_cramers_v(p: Array) -> Value:
    return _ratio(mean_square_contingency(p), Value(np.minimum(*freedom(p)), np.zeros(1)))


def cramers_v(p: Array) -> Value:
    return _root(squared_cramers_v(p))


def information(p: Array) -> Value:
    rows, columns = margins(p)
    logs = _log(p) - _log(rows) - _log(columns)
    return Value(np.maximum(total(p * logs), 0), logs - 1)


def outcome_entropy(p: Array) -> Value:
    _, columns = margins(p)
    return Value(-total(columns * _log(columns)), -_log(columns) - 1)


def uncertainty(p: Array) -> Value:
    """Theil's U: the share of the entropy of y that x explains."""
    return _ratio(information(p), outcome_entropy(p))


def gamma(p: Array) -> Value:
    rows, columns = margins(p)
    return _ratio(_concordance(p), _pairs(p, 1 - rows - columns + p))


def tau_b(p: Array) -> Value:
    across, down = (_pairs(p, 1 - margin) for margin in margins(p))
    product = Value(
        across.estimate * down.estimate,
        across.gradient * down.estimate + across.estimate * down.gradient,
    )
    return _ratio(_concordance(p), _root(product))


def somers_d(p: Array) -> Value:
    """Of y given x: among the pairs that differ in x."""
    rows, _ = margins(p)
    return _ratio(_concordance(p), _pairs(p, 1 - rows))


def kappa(p: Array) -> Value:
    return _agreement(p, 1 - np.eye(p.shape[-1]))


def weighted_kappa(p: Array) -> Value:
    ranks = np.arange(p.shape[-1], dtype=float)
    return _agreement(p, np.abs(ranks[:, None] - ranks))


@np.errstate(divide="ignore", invalid="ignore")
def log_odds_ratio(p: Array) -> Value:
    signs = np.array([[1, -1], [-1, 1]])
    return Value(total(signs * np.log(p)), signs / p)


@np.errstate(divide="ignore", invalid="ignore")
def log_risk_ratio(p: Array) -> Value:
    risks, slopes = _risks(p)
    return Value(np.diff(np.log(risks), axis=-2), slopes / risks)


@np.errstate(divide="ignore", invalid="ignore")
def risk_difference(p: Array) -> Value:
    risks, slopes = _risks(p)
    return Value(np.diff(risks, axis=-2), slopes)


def _risks(p: Array) -> tuple[Array, Array]:
    """Each row's share of the second outcome, and the gradient of the second less the first."""
    rows, _ = margins(p)
    risks = p[..., 1:] / rows
    return risks, np.array([[-1], [1]]) * (np.array([0, 1]) - risks) / rows


def _agreement(p: Array, distances: Array) -> Value:
    rows, columns = margins(p)
    by_row = (distances * columns).sum(axis=-1, keepdims=True)
    by_column = (distances * rows).sum(axis=-2, keepdims=True)
    by_chance = Value(total(rows * by_row), by_row + by_column)
    share = _ratio(Value(total(p * distances), distances), by_chance)
    return Value(1 - share.estimate, -share.gradient)


def _concordance(p: Array) -> Value:
    """The chance that two cases are concordant, less the chance that they are discordant."""
    balance = p
    for axis in (-2, -1):  # what comes before a cell, less what comes after it
        balance = 2 * balance.cumsum(axis) - balance - balance.sum(axis, keepdims=True)
    return _pairs(p, balance)


def _pairs(p: Array, partners: Array) -> Value:
    """A mean over pairs of cases, from its mean for a case in each cell."""
    return Value(total(p * partners), 2 * partners)


def _ratio(top: Value, bottom: Value) -> Value:
    divisor = np.where(bottom.estimate > ROUNDING, bottom.estimate, np.nan)
    ratio = top.estimate / divisor
    return Value(ratio, (top.gradient - ratio * bottom.gradient) / divisor)


def _root(square: Value) -> Value:
    root = np.sqrt(np.maximum(square.estimate, 0))
    return Value(root, square.gradient / (2 * np.where(root > ROUNDING, root, np.nan)))


def _log(shares: Array) -> Array:
    return np.log(np.where(shares > 0, shares, 1))

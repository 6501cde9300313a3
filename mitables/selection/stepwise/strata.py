"""A split's logit given each stratum's number of events, so that strata need no coefficients."""

from typing import NamedTuple

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.conditional.recursion import moments


class Conditioned(NamedTuple):
    chances: Array  # [row, side]
    log_likelihood: float
    variances: Array


def conditioned(log_odds: Array, counts: Array, strata: Array) -> Conditioned:
    """The chances are exact. The variances are Hájek's, for regressors centred `within` strata."""
    order = np.argsort(strata, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(strata)))
    log_likelihood, excess, _ = moments(
        log_odds[order], counts[order], starts, np.empty((order.size, 0))
    )
    trials, events = counts.sum(axis=1), counts[:, 1].copy()
    events[order] += excess
    chances = (events / trials).clip(0, 1)
    each = chances * (1 - chances)
    totals = np.maximum(np.bincount(strata, trials * each), 1e-300)[strata]
    crowding = np.bincount(strata, trials * (each / totals) ** 2)[strata]
    variances = trials * each / np.maximum(1 - crowding, 1e-3)
    return Conditioned(np.column_stack([1 - chances, chances]), log_likelihood, variances)


def within(values: Array, strata: Array, weights: Array) -> Array:
    """Values [regressor, row], less their weighted means in each stratum."""
    totals = np.maximum(np.bincount(strata, weights), 1e-300)
    means = np.array([np.bincount(strata, each * weights) / totals for each in values])
    return values - means.take(strata, axis=1)

"""A p-value from simulated statistics, drawing no more of them than the answer needs."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import bdtr

from mitables.inference.tails import gamma_log_tail
from mitables.kernels.jit import Array
from mitables.progress import Progress
from mitables.simulated import Simulated, log_share

MOST_DRAWS = 4_999
LOOK_EVERY = 50
BEYOND_DOUBT = math.log(1e-7)
CLEARLY_LESS = 1e-4  # the chance of so few extreme draws, if the p-value were its rival's
JACKKNIFE_GROUPS = 10


def affordable_draws(share: float, least: int = 399) -> int:
    """How many draws fit a budget, of which each takes this share. One short of a hundred."""
    return min(max(int(0.01 / share) * 100 - 1, least), MOST_DRAWS)


def simulated_log_pvalue(
    gaps: Iterator[float], most: int, deviance: float, n: float, rival: float = 0.0
) -> float | None:
    """The tail of a deviance, from draws of it less its observed value. None if none differs.

    This is Besag and Clifford's sequential test: it stops once a twentieth of `most` draws are
    as extreme, ties included. If none at all is, the tail is extrapolated from their moments.
    A caller who wants it only if it is above a `rival` p-value gets a rough one that is not.
    """
    rounding, enough = 1e-7 + 1e-13 * n, (most + 1) // 20
    seen: list[float] = []
    extreme, varies = 0, False
    with Progress(enabled=True) as progress:
        for count in progress.over("Simulating", range(1, most + 1)):
            seen.append(gap := next(gaps))
            extreme += gap >= -rounding
            varies |= abs(gap) > rounding
            if extreme >= enough and varies:
                return log_share(extreme, count)
            if count % LOOK_EVERY:
                continue
            if varies and bdtr(extreme, count, rival) < CLEARLY_LESS:
                return log_share(extreme + 1, count + 1)
            if not extreme and _beyond(seen, deviance) < BEYOND_DOUBT:
                return _extrapolated(seen, deviance)
    if not varies:
        return None
    by_rank = log_share(extreme + 1, most + 1)
    return by_rank if extreme else min(by_rank, _extrapolated(seen, deviance))


def _extrapolated(gaps: list[float], deviance: float) -> Simulated:
    """The tail beyond the draws, with the jackknife's error over groups of them."""
    draws = np.array(gaps)
    groups = np.arange(draws.size) % JACKKNIFE_GROUPS
    tails = [_beyond(draws[groups != group], deviance) for group in range(JACKKNIFE_GROUPS)]
    error = math.sqrt((JACKKNIFE_GROUPS - 1) * np.var(tails))
    tail = _beyond(draws, deviance)
    known_bound = math.log(2 / (draws.size + 1))  # the next rank, which two errors need not pass
    return Simulated(tail, min(error, abs(known_bound - tail) / 2))


def _beyond(gaps: list[float] | Array, deviance: float) -> float:
    """A cautious gamma tail: never thinner than the likelihood ratio, which lumpy laws follow."""
    excess = -float(np.mean(gaps))
    centred = np.array(gaps) + excess
    variance = max(centred.var() * (1 + 3 / math.sqrt(len(gaps))), 1e-6)
    third = max((centred**3).mean(), 2 * variance**2 / max(deviance - excess, 1.0))
    return max(float(gamma_log_tail(excess, variance, third)), -excess / 2)

"""Conditional tests of fit for tables [stratum, x, y], by walks that keep the fitted margins.

The walk goes back from the observed table to a hub, and out from the hub once for each draw. The
observed table is then exchangeable with the draws, so the test is valid however slowly it mixes.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mitables.inference.montecarlo import affordable_draws, simulated_log_pvalue
from mitables.kernels import walks
from mitables.kernels.jit import Array

STEP_BUDGET = 2e6
LONG_WALK = 20_000
CASES_PER_CELL = 6  # with more, moving one case at a time is too slow
LEAST_MOVES = 2_000

Walk = Callable[[Array, Array], float]


def no_interaction_log_pvalue(
    counts: Array, fitted: Array, deviance: float, seed: int, sharing: int = 1, rival: float = 0.0
) -> float | None:
    """Given all three two-way margins. None if no other table was found."""
    n, cells = int(counts.sum()), int(np.count_nonzero(fitted))
    if n <= CASES_PER_CELL * cells:
        steps = max(n, 100)
        return _log_pvalue(
            counts, [_ghost_walk(counts, fitted, steps)], steps, deviance, seed, sharing, rival
        )
    steps = max(2 * cells, min(CASES_PER_CELL * cells, LEAST_MOVES), 100)
    stages = [_ghost_walk(counts, fitted, steps), _box_walk(fitted, layers=2)]
    return _log_pvalue(counts, stages, 4 * steps, deviance, seed, sharing, rival)


def stated_association_log_pvalue(
    counts: Array, fitted: Array, deviance: float, seed: int
) -> float | None:
    """Given each stratum's margins, where the odds ratios are those of `fitted`."""
    steps = _box_moves(int(np.count_nonzero(fitted)), layers=1)
    return _log_pvalue(counts, [_box_walk(fitted, layers=1)], steps, deviance, seed)


def _log_pvalue(
    counts: Array,
    stages: Sequence[Walk],
    steps: float,
    deviance: float,
    seed: int,
    sharing: int = 1,
    rival: float = 0.0,
) -> float | None:
    def gaps() -> Iterator[float]:
        state = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        hub = np.array(counts, np.int64, order="C")
        to_hub = sum(walk(hub, state) for walk in reversed(stages))
        while True:
            table = hub.copy()
            yield to_hub + sum(walk(table, state) for walk in stages)

    work = steps * sharing  # so many tests share one budget
    most = affordable_draws(work / STEP_BUDGET, least=399 if work < LONG_WALK else 199)
    return simulated_log_pvalue(gaps(), most, deviance, counts.sum(), rival)


def _ghost_walk(counts: Array, fitted: Array, steps: int) -> Walk:
    """All of its tuning comes from the margins, or the draws would not be exchangeable."""
    rows, columns, pairs = (np.ascontiguousarray(counts.sum(axis), np.int64) for axis in (2, 1, 0))
    weights = (rows[:, :, None] + 1.0) * (columns[:, None, :] + 1.0) * (pairs + 1.0)
    shares = weights / (fitted + 1) * (fitted > 0)
    copies = np.ceil(shares * (4 * np.count_nonzero(fitted) + 1000) / shares.sum()).astype(int)
    starts = np.argwhere(copies).repeat(copies[copies > 0], axis=0)
    odds = (copies / weights).reshape(len(counts), -1)
    length = 1 + counts.size / counts.sum() / 2  # of a trip, roughly
    trips, path = int(1.5 * steps / length) + 10, np.empty((int(100 * length), 6), np.int64)
    lines = (rows, columns, pairs.ravel())

    def walk(table: Array, state: Array) -> float:
        flat = table.reshape(len(table), -1)
        return walks.ghost_walk(flat, lines, starts, odds, trips, path, state)

    return walk


def _box_moves(cells: int, layers: int) -> int:
    """Six a cell all but erase the starting table. A small table can afford more."""
    return max(6 * cells, min(12 * layers * cells, 4 * LEAST_MOVES))


def _box_walk(fitted: Array, layers: int) -> Walk:
    fitted, cells = np.ascontiguousarray(fitted), np.ascontiguousarray(np.argwhere(fitted))
    bounds = np.searchsorted(cells[:, 0], np.arange(len(fitted) + 1))
    moves = _box_moves(len(cells), layers)
    return lambda table, state: walks.box_walk(table, fitted, cells, bounds, layers, moves, state)

"""Iterative proportional fitting over a tree of margins, with Anderson acceleration.

`work` holds the cells, then the margins to be fitted (the leaves), then the wider margins whose
partial sums they share. Each row of `visits` enters or leaves one margin, in depth-first order.
"""

import math

import numpy as np

from mitables.kernels.jit import Array, kernel, summing_kernel
from mitables.kernels.vectors import dot

# A visit: its kind, its parent's slice of `work`, its own, and where its keys and scores start.
ENTER, LEAVE, LEAF, SCORED_LEAF = range(4)
MEMORY = 24
LONGEST_JUMP = 4.0


@kernel
def fill_keys(shape: Array, strides: Array, keys: Array) -> None:
    """Give each cell of an array of this shape the sum of its indices times `strides`."""
    keys[0], filled = 0, 1
    for axis in range(shape.size - 1, -1, -1):
        for level in range(1, shape[axis]):
            shift, later = level * strides[axis], keys[level * filled :]
            for i in range(filled):
                later[i] = keys[i] + shift
        filled *= shape[axis]


@summing_kernel
def _total(values: Array) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


@kernel
def _add_multiple(values: Array, factor: float, other: Array) -> None:
    for i in range(values.size):
        values[i] += factor * other[i]


@kernel
def _gather(parent: Array, keys: Array, margin: Array) -> None:
    for j in range(margin.size):
        margin[j] = 0.0
    for i in range(parent.size):
        margin[keys[i]] += parent[i]


@kernel
def collect_margins(visits: Array, keys: Array, scores: Array, work: Array, sizes: Array) -> None:
    """Sum the cells into every margin. `sizes` gets the leaves' totals without their scores."""
    cells = visits[0, 2]
    for v in range(visits.shape[0]):
        kind, start = visits[v, 0], visits[v, 3]
        parent, margin = work[visits[v, 1] : visits[v, 2]], work[start : visits[v, 4]]
        own = keys[visits[v, 5] :]
        if kind != LEAVE:
            _gather(parent, own, margin)
        if kind >= LEAF:
            for j in range(margin.size):
                sizes[start - cells + j] = margin[j]
                margin[j] *= kind == LEAF
        if kind == SCORED_LEAF:
            for i in range(cells):
                margin[own[i]] += parent[i] * scores[visits[v, 6] + i]


@kernel
def _sweep(
    visits: Array, keys: Array, scores: Array, work: Array, leaves: Array, fitting: bool
) -> float:
    """Fit each leaf in turn, noting the log of its multipliers; or else apply those noted.

    `leaves` is their targets, sizes and log multipliers. Returns the worst relative misfit.
    """
    cells, worst = visits[0, 2], 0.0
    for v in range(visits.shape[0]):
        kind, start, stop = visits[v, 0], visits[v, 3], visits[v, 4]
        parent, margin = work[visits[v, 1] : visits[v, 2]], work[start:stop]
        own, spare = keys[visits[v, 5] :], work[work.size - (stop - cells) :]
        if kind == ENTER and not fitting:  # the margin collects multipliers alone
            for j in range(margin.size):
                margin[j] = spare[j] = 1.0
            continue
        if kind == ENTER:
            _gather(parent, own, margin)
            for j in range(margin.size):
                spare[j] = margin[j]
            continue
        if kind == LEAVE:
            for j in range(margin.size):
                margin[j] = margin[j] / spare[j] if spare[j] > 0 else 0.0
        else:
            targets, sizes = leaves[0, start - cells :], leaves[1, start - cells :]
            logs = leaves[2, start - cells :]
            if kind == SCORED_LEAF:
                score = scores[visits[v, 6] :]
                if fitting:  # one Newton step for each slope
                    for j in range(margin.size):
                        margin[j], spare[j] = targets[j], 1e-14 * sizes[j]
                    for i in range(cells):
                        margin[own[i]] -= parent[i] * score[i]
                        spare[own[i]] += parent[i] * score[i] * score[i]
                    for j in range(margin.size):
                        logs[j] = 0.0
                        if sizes[j] > 0:
                            logs[j] = min(max(margin[j] / spare[j], -1.0), 1.0)
                            worst = max(worst, abs(margin[j]) / sizes[j])
                for i in range(cells):
                    parent[i] *= math.exp(logs[own[i]] * score[i])
                continue
            if fitting:
                _gather(parent, own, margin)
            for j in range(margin.size):
                if not fitting:
                    margin[j] = math.exp(logs[j])
                elif targets[j] > 0 and margin[j] > 0:
                    margin[j] = targets[j] / margin[j]
                    logs[j] = math.log(margin[j])
                    worst = max(worst, abs(logs[j]))
                else:
                    margin[j] = logs[j] = 0.0
        for i in range(parent.size):
            parent[i] *= margin[own[i]]
    return worst


@kernel
def scale_cells(
    visits: Array,
    keys: Array,
    scores: Array,
    work: Array,
    leaves: Array,
    tolerance: float,
    sweeps: int,
) -> float:
    """Scale the cells in `work` to the targets in `leaves`. Returns the last relative misfit.

    After each sweep it jumps to where the recent sweeps are heading, unless that would undo
    more likelihood than the sweep gained.
    """
    cells, targets, logs, size = work[: visits[0, 2]], leaves[0], leaves[2], leaves.shape[1]
    history, scratch = np.empty((2, MEMORY, size)), np.empty((4, size))
    changes, moves = history[0], history[1]  # in the weighted steps, and in where they lead
    weights, residual, previous, jump = scratch[0], scratch[1], scratch[2], scratch[3]
    for j in range(size):
        weights[j], jump[j], previous[j] = math.sqrt(leaves[1, j]), 0.0, 0.0
    held, misfit, total, sweep = 0, np.inf, 0.0, 0
    while sweep < sweeps:
        fitting = sweep >= 0  # not a literal, so that `_sweep` is compiled once
        misfit = _sweep(visits, keys, scores, work, leaves, fitting)
        sweep += 1
        if misfit <= tolerance or sweep == sweeps:
            break
        before, total = total, _total(cells)
        gain = dot(targets, logs) - total + before
        held %= MEMORY
        change, move = changes[held], moves[held]
        for j in range(size):
            residual[j] = weights[j] * logs[j]
            change[j], move[j] = residual[j] - previous[j], jump[j] + logs[j]
            previous[j], jump[j] = residual[j], 0.0
        if sweep < 3:
            continue
        length = dot(change, change)
        for h in range(held):
            overlap = dot(change, changes[h])
            _add_multiple(change, -overlap, changes[h])
            _add_multiple(move, -overlap, moves[h])
        left = dot(change, change)
        if not left > 1e-12 * length:
            held = 0
            continue
        shrink = 1 / math.sqrt(left)
        for j in range(size):
            change[j] *= shrink
            move[j] *= shrink
        held += 1
        for h in range(held):
            _add_multiple(jump, -dot(changes[h], residual), moves[h])
        longest = LONGEST_JUMP
        for j in range(size):
            longest = max(longest, abs(jump[j]))
        for j in range(size):
            logs[j] = jump[j] = jump[j] * LONGEST_JUMP / longest
        _sweep(visits, keys, scores, work, leaves, not fitting)
        before, total = total, _total(cells)
        if dot(targets, jump) - total + before < -gain / 2 - 1e-13 * before:
            for j in range(size):
                logs[j], jump[j] = -jump[j], 0.0
            _sweep(visits, keys, scores, work, leaves, not fitting)
            held, total = 0, before
    return misfit

"""One cheap pass that clears the members which the others cannot predict, so no trees are grown."""

import math
from collections.abc import Sequence

import numpy as np

from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.kernels.trees import above_share
from mitables.selection.counting.batch import Batch
from mitables.selection.stepwise.boosting import OPENINGS

GROUPS = 8  # of each column's bytes
FALSE_ALARMS = 0.1  # of the members that nothing predicts; an alarm only costs a try at the trees
SEEDS = 1 + max(seed for opening in OPENINGS for seed in opening)


def are_predictable(
    codes: Array,
    ordered: Array,
    seeds: Sequence[int],
    owners: Array,
    residuals: Array,
    weights: Array,
) -> Array:
    """For each row of `residuals`, whether it varies with a column in the cells of any opening.

    The `codes` of the column that owns a row are no evidence about it.
    """
    cells = np.zeros(weights.size, np.uint8)
    for seed in seeds:
        cells = 2 * cells + above_share(codes[seed], weights, 0.5)[codes[seed]]
    sizes = codes.max(axis=1).astype(np.int64) + 1
    levels = min(sizes.max(), GROUPS)
    joint = np.empty_like(codes)
    for own, out, size, in_order in zip(codes, joint, sizes.tolist(), ordered, strict=True):
        groups = own if size <= levels else own // -(-size // GROUPS) if in_order else own % GROUPS
        np.add(cells * np.uint8(levels), groups, out=out)
    columns = np.arange(len(codes) + 1)
    batch = Batch(joint, columns, slice(0, weights.size), weights, threaded=True)
    values = np.vstack([weights, residuals * weights])
    sums = batch.level_sums(columns[:-1], columns * levels * 2**SEEDS, values)
    sums = sums.reshape(len(codes), *[2] * SEEDS, levels, len(values))
    variances = np.maximum(residuals**2 @ weights / weights.sum(), 1e-300)

    least = np.zeros(len(residuals))
    for opening in OPENINGS:
        table = sums.sum(axis=tuple(1 + seed for seed in range(SEEDS) if seed not in opening))
        table = table.reshape(len(codes), -1, levels, len(values))
        gains = _explained(table) - _explained(table.sum(axis=2, keepdims=True))
        dfs = np.maximum(np.count_nonzero(table[..., 0], axis=2) - 1, 0).sum(axis=1)
        gains[owners, np.arange(owners.size)] = 0
        statistics = gains / variances
        best = ((statistics - dfs[:, None]) / np.sqrt(dfs[:, None] + 1)).argmax(axis=0)
        found = chi2_log_tail(statistics[best, np.arange(best.size)], dfs[best])
        least = np.minimum(least, found)
    return least < math.log(FALSE_ALARMS / (len(OPENINGS) * len(codes)))


def _explained(table: Array) -> Array:
    """Σ sum² / weight over [column, cell, level], for each lane but the weights' own."""
    return (table[..., 1:] ** 2 / np.maximum(table[..., :1], 1e-300)).sum(axis=(1, 2))

"""The interaction of each pair in a block of counts [second, its level, class, first's level]."""

import math

import numpy as np

from mitables.kernels.jit import Array, kernel
from mitables.kernels.moments import ROUGH, cell_moments

MOST_SWEEPS = 500
# Where an expected count is smaller, G² can fall short of its df on average.
LEAST_EXPECTED = 1.0
NO_INTERACTION = -1e9  # the rank of a pair that cannot have one
PAIR = np.dtype(
    [
        ("rank", float),  # a normal deviate
        ("deviance", float),  # Int
        ("df", float),  # if no fitted count is zero
        ("cells", float),
        ("least_fitted", float),
        ("sum_of_reciprocals", float),  # of the fitted counts
        ("joint_deviance", float),
        ("joint_df", float),
        ("first", np.int64),  # the two columns, which the caller fills in
        ("second", np.int64),
    ]
)


@kernel
def _normal_deviate(deviance: float, df: float) -> float:
    """Wilson and Hilferty's, which ranks χ² statistics on different df."""
    spread = 2 / (9 * df)
    return (np.cbrt(deviance / df) - 1 + spread) / math.sqrt(spread)


@kernel
def _least_deviance(deviate: float, df: float) -> float:
    """The inverse of `_normal_deviate`, which is far quicker for needing no cube root."""
    spread = 2 / (9 * df)
    root = 1 - spread + deviate * math.sqrt(spread)
    return df * root * root * root


@kernel
def _no_interaction_deviance(table: Array, fitted: Array) -> float:
    """Fit all three two-way margins by proportional scaling."""
    rows, classes, strata = table.shape
    cells, scaled = table.reshape(-1), fitted.reshape(-1)
    for i in range(cells.size):
        scaled[i] = 1.0
    for _ in range(MOST_SWEEPS):
        worst = 0.0
        for length, stride in ((rows, classes * strata), (classes, strata), (strata, 1)):
            for outer in range(0, cells.size, length * stride):
                for start in range(outer, outer + stride):
                    wanted = found = 0.0
                    for i in range(start, start + length * stride, stride):
                        wanted += cells[i]
                        found += scaled[i]
                    for i in range(start, start + length * stride, stride):
                        scaled[i] *= wanted / found if found else 0.0
                    worst = max(worst, abs(wanted - found))
        if worst < 1e-6:
            break
    deviance = 0.0
    for i in range(cells.size):
        deviance += 2 * cells[i] * math.log(cells[i] / scaled[i]) if cells[i] else 0.0
    return max(deviance, 0.0)


@kernel
def _independence_mean(rows: Array, columns: Array) -> float:
    """The mean of a two-way table's G², given these margins."""
    n = mean = 0.0
    for row in rows:
        n += row
    for row in rows:
        for column in columns:
            mean += cell_moments(n, row, column, ROUGH).mean if row else 0.0
    return mean


@kernel
def _null_mean(table: Array) -> float:
    """Roughly the mean of Int: that of the conditional G², less that of the pooled table's.

    It is 0 unless both sides vary in two strata or more, and else at least 1.
    """
    levels, classes, strata = table.shape
    own, pooled = np.empty(levels + classes), np.zeros(levels + classes)  # rows, then columns
    mean, informative = 0.0, 0
    for s in range(strata):
        for line in range(own.size):
            own[line] = 0.0
        for level in range(levels):
            for c in range(classes):
                own[level] += table[level, c, s]
                own[levels + c] += table[level, c, s]
        share = _independence_mean(own[:levels], own[levels:])
        if share > 0:
            mean += share
            informative += 1
            for line in range(own.size):
                pooled[line] += own[line]
    if informative < 2:
        return 0.0
    return max(mean - _independence_mean(pooled[:levels], pooled[levels:]), 1.0)


@kernel
def _is_dense(table: Array, needed: Array) -> bool:
    """Whether every level has the cases that are `needed` in each stratum."""
    for level in range(table.shape[0]):
        for s in range(table.shape[2]):
            size = 0
            for c in range(table.shape[1]):
                size += table[level, c, s]
            if size < needed[s]:
                return False
    return True


@kernel
def score_pairs(
    counts: Array,
    totals: Array,
    given_first: Array,
    par_dfs: Array,
    first_deviance: float,
    free_classes: int,
    joint: bool,
    cutoff: float,
    out: Array,
) -> None:
    """Fill in the PAIR record of those that could rank at `cutoff` or above. The rest rank -inf.

    `given_first[j]` is the second's INFORMATION given the first, and `par_dfs[j]` its df alone.
    Pairs rank by their `joint` information, or by their Int as a χ² with Int's null mean.
    """
    fitted, whole = np.empty(counts.shape[1:]), counts.dtype.type(0.5) == 0
    needed = np.empty(totals.shape[1])
    for s in range(needed.size):
        n, rarest = 0.0, np.inf
        for c in range(totals.shape[0]):
            n += totals[c, s]
            rarest = min(rarest, totals[c, s])
        needed[s] = LEAST_EXPECTED * n / rarest if n else 0.0
    for j in range(counts.shape[0]):
        table, pair = counts[j], out[j]
        conditional = given_first[j]["deviance"]
        df = max(given_first[j]["df"] - par_dfs[j], 0.0)
        joint_df = (given_first[j]["occupied"] - 1) * free_classes
        pair["rank"] = -np.inf
        if joint:
            most, mean = first_deviance + conditional, joint_df
        else:  # Int is at most the CMI
            most = conditional
            mean = df if not whole or _is_dense(table, needed) else _null_mean(table)
        is_hopeless = most < _least_deviance(cutoff, mean) if mean else cutoff > NO_INTERACTION
        if is_hopeless:
            continue
        rank = _normal_deviate(most, mean) if mean else NO_INTERACTION
        deviance = _no_interaction_deviance(table, fitted)
        if not joint and rank > NO_INTERACTION:
            # Either column's own effect may be what leaves the cells sparse.
            mean = min(_null_mean(table), _null_mean(table.T)) if whole else df
            rank = min(rank, _normal_deviate(deviance, mean)) if mean else NO_INTERACTION
        pair["rank"] = rank
        pair["deviance"] = deviance
        pair["df"] = df
        pair["cells"] = fitted.size
        pair["least_fitted"] = np.inf
        pair["sum_of_reciprocals"] = 0.0
        for count in fitted.ravel():
            pair["least_fitted"] = min(pair["least_fitted"], count)
            pair["sum_of_reciprocals"] += 1 / count
        pair["joint_deviance"] = first_deviance + conditional
        pair["joint_df"] = joint_df

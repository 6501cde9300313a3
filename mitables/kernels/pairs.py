"""The interaction of each pair in a block of counts [second, its level, class, first's level]."""

import math

import numpy as np

from mitables.kernels.jit import Array, kernel
from mitables.kernels.moments import ROUGH, cell_moments

MOST_SWEEPS = 500
PAIR = np.dtype(
    [
        ("rank", float),  # a normal deviate
        ("deviance", float),  # Int
        ("df", float),
        ("scaled_deviance", float),  # Int over its bias in sparse tables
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
def _null_mean(table: Array, totals: Array) -> float:
    """The mean of the pair's conditional G², given the margins of each stratum."""
    mean = 0.0
    for s in range(table.shape[2]):
        n = 0.0
        for c in range(table.shape[1]):
            n += totals[c, s]
        for level in range(table.shape[0]):
            size = 0.0
            for c in range(table.shape[1]):
                size += table[level, c, s]
            for c in range(table.shape[1]):
                mean += cell_moments(n, size, float(totals[c, s]), ROUGH).mean
    return mean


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
    Pairs rank by their interaction, or by their `joint` information.
    """
    fitted, whole = np.empty(counts.shape[1:]), counts.dtype.type(0.5) == 0
    for j in range(counts.shape[0]):
        conditional = given_first[j]["deviance"]
        df = max(given_first[j]["df"] - par_dfs[j], 0.0)
        joint_df = (given_first[j]["occupied"] - 1) * free_classes
        if joint:
            rank = _normal_deviate(first_deviance + conditional, joint_df)
        elif df == 0:
            rank = -1e9
        else:  # Int is at most the CMI, and a deviate above 0 needs more than df - 1
            rank = _normal_deviate(conditional, df) if conditional > df - 1 or cutoff < 0 else -1.0
        pair = out[j]
        pair["rank"] = -np.inf
        if rank < cutoff:
            continue
        deviance = scaled = _no_interaction_deviance(counts[j], fitted) if df else 0.0
        if df and whole:  # squared, because the far tail is inflated more than the mean is
            scaled /= max((_null_mean(counts[j], totals) - par_dfs[j]) / df, 1.0) ** 2
        pair["rank"] = _normal_deviate(scaled, df) if df and not joint else rank
        pair["deviance"] = deviance
        pair["df"] = df
        pair["scaled_deviance"] = scaled
        pair["joint_deviance"] = first_deviance + conditional
        pair["joint_df"] = joint_df

"""Score tests of partial association and of trend that stay valid far into the tail.

A stratum's table splits into 2 × 2 tables (a level against the later levels, a class against
the later classes), each hypergeometric given those before it. Summed over strata, each part
gives one normal score, and the parts are uncorrelated. Their squares add up to the Par test; a
weighted sum of them is the trend test.
"""

import math

import numpy as np

from mitables.kernels.jit import Array, kernel, summing_kernel

# Poisson-like counts are lumpy. Moving them this share of a step inwards holds the level.
CONTINUITY = 0.25
PARTIAL = np.dtype([("par", float), ("par_df", float), ("trend", float), ("trend_df", float)])


@kernel
def normal_score(excess: float, variance: float, third: float, fourth: float) -> float:
    """The signed likelihood root of a centred sum, taken as a scaled difference of Poissons.

    That law has the sum's second and third cumulants and a fourth that is no smaller. It is
    exact for rare events and for large counts, and its root has a closed form.
    """
    step = math.sqrt(fourth / variance)
    if step < 0.01:
        return excess / math.sqrt(variance)
    sign = 1.0 if excess > 0 else -1.0
    steps = abs(excess) / step - CONTINUITY
    if steps <= 0:
        return 0.0
    up = max((variance + sign * third / step) / (2 * step * step), 1e-12)
    down = max((variance - sign * third / step) / (2 * step * step), 1e-12)
    value = steps + up - down
    root = math.sqrt(value * value + 4 * up * down)
    tilt = math.log((value + root) / (2 * up) if value > 0 else 2 * down / (root - value))
    return sign * math.sqrt(max(2 * (tilt * value - root + up + down), 0.0))


@summing_kernel
def score_partial(
    counts: Array, totals: Array, orders: Array, class_order: Array, scores: Array, out: Array
) -> None:
    """Give each candidate its PARTIAL record: the Par and trend statistics, with their df.

    `counts` is [candidate, level, class, stratum] and `totals` is [class, stratum]. Levels are
    split off in the order `orders[j]`. A level whose score is NaN has no part in the trend, and
    must come before those that have.
    """
    _, levels, classes, strata = counts.shape
    sizes = np.empty((levels, strata))
    class_left = np.empty((classes, strata))
    work = np.empty((5, strata))
    later_size, later_score, gap, pool, level_left = work[0], work[1], work[2], work[3], work[4]
    trend_sums, trend_variances = np.empty(classes), np.empty(classes)
    for j in range(counts.shape[0]):
        for s in range(strata):
            later_size[s] = later_score[s] = 0.0
        for level in range(levels):
            score = scores[j, level] if scores[j, level] == scores[j, level] else 0.0
            size = sizes[level]
            for s in range(strata):
                size[s] = 0.0
            for c in range(classes):
                row = counts[j, level, c]
                for s in range(strata):
                    size[s] += row[s]
            for s in range(strata):
                later_size[s] += size[s]
                later_score[s] += size[s] * score
        for c in range(classes):
            trend_sums[c] = trend_variances[c] = 0.0
            for s in range(strata):
                class_left[c, s] = totals[c, s]
        found = out[j]
        found["par"] = found["par_df"] = found["trend"] = found["trend_df"] = 0.0

        for level in orders[j, : levels - 1]:
            scored = scores[j, level] == scores[j, level]
            score, size = scores[j, level] if scored else 0.0, sizes[level]
            for s in range(strata):
                pool[s], level_left[s] = later_size[s], size[s]
                later_size[s] -= size[s]
                later_score[s] -= size[s] * score
                gap[s] = score - later_score[s] / max(later_size[s], 1.0)
            for c in class_order[: classes - 1]:
                row, left = counts[j, level, c], class_left[c]
                excess = variance = third = fourth = drift = 0.0
                for s in range(strata):
                    n, r, m, seen = pool[s], level_left[s], left[s], float(row[s])
                    per_row = 1 / max(n, 1.0)
                    spread = r * m * (n - r) * (n - m) * per_row * per_row / max(n - 1, 1.0)
                    skew = (n - 2 * r) * (n - 2 * m) * per_row / max(n - 2, 1.0)
                    excess += seen - r * m * per_row
                    variance += spread
                    third += spread * skew
                    fourth += spread * skew * skew
                    drift += spread * gap[s]
                    pool[s], level_left[s], left[s] = n - m, r - seen, m - seen
                if variance > 0:
                    z = normal_score(excess, variance, third, fourth)
                    found["par"] += z * z
                    found["par_df"] += 1
                    if scored:
                        trend_sums[c] += z * drift / math.sqrt(variance)
                        trend_variances[c] += drift * drift / variance
            row, left = counts[j, level, class_order[-1]], class_left[class_order[-1]]
            for s in range(strata):
                left[s] -= row[s]

        for c in range(classes):
            if trend_variances[c] > 1e-12:
                found["trend"] += trend_sums[c] ** 2 / trend_variances[c]
                found["trend_df"] += 1

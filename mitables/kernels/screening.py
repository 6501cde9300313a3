"""Rough score tests of many columns, from their residuals and weights by level."""

import math

import numpy as np

from mitables.kernels.jit import Array, kernel

LINE, CURVE, STEP, INTERACTION = range(4)
LEAST_VARIANCE = 0.02  # a direction with less than that of a fraction of one event has no test
LEAST_STEP_VARIANCE = 1.0
SCREEN_CUTS = (0.1, 1 / 3, 2 / 3, 0.9)  # shares of the weight at which a grid is grouped
SCREENED = np.dtype([("log_pvalue", "f8"), ("choice", "i8"), ("choices", "i8")])


@kernel
def _rough_log_tail(statistic: float, df: int) -> float:
    """The first term of χ²'s tail, which is close wherever the tail is small."""
    if df == 0 or statistic <= df:
        return 0.0
    x, shape = statistic / 2, df / 2
    return min(shape * math.log(x) - x - math.lgamma(shape) - math.log(x - shape + 1), 0.0)


@kernel
def _widest(starts: Array) -> int:
    widest = 1
    for j in range(starts.size - 1):
        widest = max(widest, starts[j + 1] - starts[j])
    return widest


@kernel
def _centred(line: Array, weights: Array, out: Array) -> float:
    """Centre the scores on their weighted mean, where missing ones go. Returns the variance."""
    total = moment = variance = 0.0
    for level in range(line.size):
        if not math.isnan(line[level]):
            total += weights[level]
            moment += weights[level] * line[level]
    for level in range(line.size):
        out[level] = 0.0 if math.isnan(line[level]) else line[level] - moment / max(total, 1e-300)
        variance += weights[level] * out[level] ** 2
    return variance


@kernel
def _grouped(line: Array, weights: Array, is_grid: bool, groups: Array) -> int:
    """Each level's group: itself, or on a grid a run of levels. Returns their number."""
    if not is_grid:
        for level in range(line.size):
            groups[level] = level
        return line.size
    total, running = weights.sum(), 0.0
    for level in range(line.size):
        groups[level] = len(SCREEN_CUTS) + 1 if math.isnan(line[level]) else 0
        if not math.isnan(line[level]):
            for cut in SCREEN_CUTS:
                groups[level] += running + weights[level] / 2 > cut * total
        running += weights[level]
    return len(SCREEN_CUTS) + 2


@kernel
def _between_groups(
    groups: Array, count: int, residuals: Array, weights: Array, work: Array
) -> tuple[float, int]:
    """χ² of the residuals between groups of levels, and its df."""
    work[:, :count] = 0
    for level in range(residuals.size):
        work[0, groups[level]] += residuals[level]
        work[1, groups[level]] += weights[level]
    statistic, df = 0.0, -1
    for group in range(count):
        if work[1, group] > LEAST_VARIANCE:
            statistic += work[0, group] ** 2 / work[1, group]
            df += 1
    return statistic, max(df, 0)


@kernel
def _add_steps(
    line: Array, centred: Array, residuals: Array, weights: Array, variance: float, steps: Array
) -> None:
    """Add to `steps` [statistic and df, first level], given a line that has this `variance`."""
    total = max(weights.sum(), 1e-300)
    above = weight = moment = 0.0
    for level in range(line.size - 1, 0, -1):
        above += residuals[level]
        weight += weights[level]
        moment += weights[level] * centred[level]
        spread = weight * (1 - weight / total) - moment**2 / max(variance, 1e-300)
        if spread > LEAST_STEP_VARIANCE and weights[level] > 0:
            steps[0, level] += above**2 / spread
            steps[1, level] += 1
        if math.isnan(line[level]):  # the missing level steps alone
            above = weight = 0.0


@kernel
def screen_shapes(
    residuals: Array,
    weights: Array,
    explained: Array,
    lines: Array,
    starts: Array,
    is_grid: Array,
    is_member: Array,
    out: Array,
) -> None:
    """Roughly test each column's line, curve and best step, from its sums [split, level].

    `explained` [split, direction, level] has sums of weights times orthonormal directions of the
    model, whose share of a line's variance is taken off. A member's line is in the model already.
    A step's `choice` is its first level, or the missing level alone.
    """
    widest = _widest(starts)
    centred, steps = np.empty(widest), np.empty((2, widest))
    groups, work = np.empty(widest, np.int64), np.empty((2, widest))
    for j in range(starts.size - 1):
        own = slice(starts[j], starts[j + 1])
        line = lines[own]
        on_scale = not math.isnan(line[0])
        linear, linear_df, curved, curved_df = 0.0, 0, 0.0, 0
        steps[:, : line.size] = 0
        for split in range(len(residuals)):
            r, w = residuals[split, own], weights[split, own]
            count = _grouped(line, w, is_grid[j], groups)
            statistic, df = _between_groups(groups, count, r, w, work)
            curved += statistic
            curved_df += max(df - (is_member[j] and on_scale), 0)
            if not on_scale:
                continue
            variance = _centred(line, w, centred)
            score, left = 0.0, variance
            for level in range(line.size):
                score += r[level] * centred[level]
            for direction in explained[split]:
                shared = 0.0
                for level in range(line.size):
                    shared += direction[starts[j] + level] * centred[level]
                left -= shared**2
            if left > max(LEAST_VARIANCE, 1e-4 * variance):
                linear += score**2 / left
                linear_df += 1
            _add_steps(line, centred, r, w, variance if is_member[j] else math.inf, steps)
        out[j, LINE]["log_pvalue"] = _rough_log_tail(linear, linear_df)
        out[j, CURVE]["log_pvalue"] = _rough_log_tail(curved, curved_df)
        best = 0
        for level in range(1, line.size):
            out[j, STEP]["choices"] += steps[1, level] > 0
            if steps[0, level] - steps[1, level] > (steps[0, best] - steps[1, best]) * 1.00001:
                best = level
        out[j, STEP]["choice"] = best
        out[j, STEP]["log_pvalue"] = _rough_log_tail(steps[0, best], int(steps[1, best]))


@kernel
def screen_interactions(
    crossed: Array,
    residuals: Array,
    weights: Array,
    lines: Array,
    starts: Array,
    barred: Array,
    out: Array,
) -> None:
    """Roughly test each column with its best partner, other than the one `barred` to it.

    `crossed` [split, partner, level] sums residuals times each partner's standardised effect.
    """
    widest = _widest(starts)
    centred, groups, work = np.empty(widest), np.arange(widest), np.empty((2, widest))
    statistics = np.empty(crossed.shape[1])
    for j in range(starts.size - 1):
        own = slice(starts[j], starts[j + 1])
        line = lines[own]
        df = 0
        statistics[:] = 0
        for split in range(len(weights)):
            r, w = residuals[split, own], weights[split, own]
            variance = _centred(line, w, centred)
            if math.isnan(line[0]):
                main, main_df = _between_groups(groups, line.size, r, w, work)
                df += 2 * main_df
                for partner in range(statistics.size):
                    sums = crossed[split, partner][own]
                    varying, _ = _between_groups(groups, line.size, sums, w, work)
                    statistics[partner] += main + varying
            elif variance > LEAST_VARIANCE:
                df += 2
                main = 0.0
                for level in range(line.size):
                    main += r[level] * centred[level]
                for partner in range(statistics.size):
                    score = 0.0
                    for level in range(line.size):
                        score += crossed[split, partner, starts[j] + level] * centred[level]
                    statistics[partner] += (main**2 + score**2) / variance
        if barred[j] >= 0:
            statistics[barred[j]] = 0
        best = statistics.argmax()
        out[j, INTERACTION]["choice"] = best
        out[j, INTERACTION]["choices"] = statistics.size
        out[j, INTERACTION]["log_pvalue"] = _rough_log_tail(statistics[best], df)

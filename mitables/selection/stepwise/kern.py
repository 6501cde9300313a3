"""TEMP"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mitables.kernels.jit import Array, kernel

LANES = 8


@intrinsic
def _add_lanes(_context: Any, sums: Any, level: Any, values: Any, row: Any) -> Any:
    """sums[level] += values[row] in one vector instruction, for arrays [anything, LANES]."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vectors = ir.VectorType(ir.FloatType(), LANES).as_pointer()

        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            return builder.gep(builder.bitcast(array.data, vectors), [arguments[place + 1]])

        target, source = address(0), address(2)
        total = builder.fadd(builder.load(target, align=4), builder.load(source, align=4))
        builder.store(total, target, align=4)

    return types.void(sums, types.int64, values, types.int64), build


@kernel
def add_by_level(
    codes: Array, slots: Array, first: int, starts: Array, values: Array, sums: Array
) -> None:
    """Add values[group, row] to sums[group, starts[j] + the row's code in column j]."""
    rows = values.shape[1]
    for group in range(len(values)):
        own, out = values[group], sums[group]
        # Four columns at a time, since a level that comes twice running must wait for its own sum.
        whole = slots.size - slots.size % 4
        for j in range(0, whole, 4):
            a, b = codes[slots[j], first:], codes[slots[j + 1], first:]
            c, d = codes[slots[j + 2], first:], codes[slots[j + 3], first:]
            at_a, at_b, at_c, at_d = starts[j], starts[j + 1], starts[j + 2], starts[j + 3]
            for row in range(rows):
                _add_lanes(out, at_a + a[row], own, row)
                _add_lanes(out, at_b + b[row], own, row)
                _add_lanes(out, at_c + c[row], own, row)
                _add_lanes(out, at_d + d[row], own, row)
        for j in range(whole, slots.size):
            a, at_a = codes[slots[j], first:], starts[j]
            for row in range(rows):
                _add_lanes(out, at_a + a[row], own, row)


@kernel
def look_up(table: Array, codes: Array, out: Array) -> None:
    """out[j, row] = table[j, codes[row]]."""
    for j in range(len(table)):
        values, column = table[j], out[j]
        for row in range(codes.size):
            column[row] = values[codes[row]]


# ---- screening

LINE, CURVE, STEP, INTERACTION = range(4)
LEAST_VARIANCE = 0.02  # a direction with less than that of a fraction of one event has no test
LEAST_STEP_VARIANCE = 1.0
FEW_LEVELS = 10  # up to this many levels on a scale, a curve is a value for each
SCREEN_CUTS = (0.1, 1 / 3, 2 / 3, 0.9)  # shares of the weight at which a longer scale is grouped
SCREENED = np.dtype([("log_pvalue", "f8"), ("choice", "i8"), ("choices", "i8")])


@kernel
def _rough_log_tail(statistic: float, df: int) -> float:
    """The first term of χ²'s tail, which is close wherever the tail is small."""
    if df == 0 or statistic <= df:
        return 0.0
    x, shape = statistic / 2, df / 2
    return min(shape * math.log(x) - x - math.lgamma(shape) - math.log(x - shape + 1), 0.0)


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
def _grouped(line: Array, weights: Array, groups: Array) -> int:
    """Each level's group: itself, or on a long scale a run of levels. Returns their number."""
    if line.size <= FEW_LEVELS or math.isnan(line[0]):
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
def screen_shapes(
    residuals: Array,
    weights: Array,
    explained: Array,
    lines: Array,
    starts: Array,
    is_member: Array,
    out: Array,
) -> None:
    """Roughly test each column's line, curve and best step, from its sums [split, level].

    `explained` [split, direction, level] has sums of weights times orthonormal directions of the
    model, whose share of a line's variance is taken off. A member's line is in the model already.
    A step's `choice` is its first level, or the missing level alone.
    """
    widest = max([starts[j + 1] - starts[j] for j in range(starts.size - 1)])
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
            statistic, df = _between_groups(groups, _grouped(line, w, groups), r, w, work)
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
            total = w.sum()
            above = weight = moment = 0.0
            for level in range(line.size - 1, 0, -1):
                above += r[level]
                weight += w[level]
                moment += w[level] * centred[level]
                spread = weight * (1 - weight / max(total, 1e-300))
                spread -= moment**2 / max(variance, 1e-300) if is_member[j] else 0.0
                if spread > LEAST_STEP_VARIANCE and w[level] > 0:
                    steps[0, level] += above**2 / spread
                    steps[1, level] += 1
                if math.isnan(line[level]):
                    above = weight = 0.0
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
    """Roughly test each column with its best partner, which is not the one that it is `barred` from.

    `crossed` [split, partner, level] sums residuals times each partner's standardised effect.
    """
    widest = max([starts[j + 1] - starts[j] for j in range(starts.size - 1)])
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


# ---- trees

DEPTH = 3
FORKS = 2**DEPTH - 1
LEVEL_PRICE = 0.8  # the best parting of unordered levels gains about 0.64 a level from noise alone


@kernel
def _best_parting(
    sums: Array, size: int, ordered: bool, noise: float, order: Array
) -> tuple[float, int]:
    """The gain of the best cut of levels [level, residual and weight] in `order`, and its place."""
    count, residual, weight = 0, 0.0, 0.0
    for level in range(size):
        if sums[level, 1] > 0:
            order[count] = level
            count += 1
            residual += sums[level, 0]
            weight += sums[level, 1]
    if not ordered:  # an insertion sort by mean
        for i in range(1, count):
            level, k = order[i], i
            mean = sums[level, 0] / sums[level, 1]
            while k and sums[order[k - 1], 0] / sums[order[k - 1], 1] > mean:
                order[k] = order[k - 1]
                k -= 1
            order[k] = level
    order[count:] = -1
    best, place, left, left_weight = 0.0, 0, 0.0, 0.0
    for i in range(count - 1):
        left += sums[order[i], 0]
        left_weight += sums[order[i], 1]
        excess = left - residual * left_weight / weight
        spread = left_weight * (1 - left_weight / weight)
        if excess**2 > best * spread * (1 + 1e-9):
            best, place = excess**2 / spread, i + 1
    return best - (0.0 if ordered else noise * LEVEL_PRICE * max(count - 2, 0)), place


@kernel
def grow_tree(
    codes: Array,
    usable: Array,
    sizes: Array,
    ordered: Array,
    residuals: Array,
    weights: Array,
    noise: float,
    price: float,
    columns: Array,
    goes_right: Array,
    nodes: Array,
) -> float:
    """Grow a tree in `columns` [fork] and `goes_right` [fork, code], and return what it gains.

    A fork must gain `price` times the `noise`. A root that is set already stays. Each row's leaf is
    left in `nodes`, unless nothing is gained.
    """
    order = np.empty(256, np.int64)
    sums = np.empty((2 ** (DEPTH - 1), 256, 2))
    weighted = residuals * weights
    nodes[:] = 0
    total = 0.0
    for depth in range(DEPTH):
        first, count = 2**depth - 1, 2**depth
        if columns[first] < 0:
            best = np.full(count, price * noise)
            for column in usable:
                own = codes[column]
                sums[:count, : sizes[column]] = 0
                for row in range(own.size):
                    sums[nodes[row], own[row], 0] += weighted[row]
                    sums[nodes[row], own[row], 1] += weights[row]
                for node in range(count):
                    gain, place = _best_parting(
                        sums[node], sizes[column], ordered[column], noise, order
                    )
                    if gain > best[node] * (1 + 1e-9):
                        best[node], columns[first + node] = gain, column
                        goes_right[first + node] = 0
                        if ordered[column]:
                            goes_right[first + node, order[place] :] = 1
                        for level in order[place:]:
                            if level >= 0:
                                goes_right[first + node, level] = 1
            for node in range(count):
                total += best[node] if columns[first + node] >= 0 else 0.0
            if not total:
                return 0.0
        _descend(codes, columns, goes_right, first, nodes)
    return total


@kernel
def _descend(codes: Array, columns: Array, goes_right: Array, first: int, nodes: Array) -> None:
    """Move each row down from its node in the layer that begins at fork `first`."""
    for row in range(nodes.size):
        fork = np.uint64(first + nodes[row])
        code = codes[np.uint64(max(columns[fork], 0)), row]
        nodes[row] = 2 * nodes[row] + goes_right[fork, code]


@kernel
def add_trees(codes: Array, columns: Array, goes_right: Array, leaves: Array, out: Array) -> None:
    nodes = np.empty(out.size, np.uint8)
    for tree in range(len(leaves)):
        nodes[:] = 0
        for depth in range(DEPTH):
            _descend(codes, columns[tree], goes_right[tree], 2**depth - 1, nodes)
        for row in range(out.size):
            out[row] += leaves[tree, nodes[row]]

"""Cut sorted columns: at quantiles, or where the classes are best separated."""

import math

import numpy as np

from mitables.kernels.encoding import nearest_breaks
from mitables.kernels.information import n_log_n
from mitables.kernels.jit import Array, kernel


@kernel
def quantile_breaks(cumulative: Array, count: int, out: Array) -> int:
    """Cut ordered groups, with these running totals, into about `count` equal runs.

    Lists how many groups lie before each break, and returns the number of breaks. Ties can leave
    fewer runs than were asked for.
    """
    if not count >= cumulative[-1] >= cumulative.size:
        return nearest_breaks(cumulative, count, out)
    for group in range(1, cumulative.size):
        out[group - 1] = group
    return cumulative.size - 1


@kernel
def quantile_runs(
    values: Array,
    known: Array,
    classes: Array,
    weights: Array | None,
    count: int,
    each_value_up_to: int,
    sizes: Array,
    breaks: Array,
    counts: Array,
) -> None:
    """Fill in the `Runs` of some `SortedColumns`."""
    rows = values.shape[1]
    ends, cumulative = np.empty(rows, np.int64), np.empty(rows)
    for j in range(len(values)):
        column, own, distinct, total = values[j], breaks[j], 0, 0.0
        for i in range(known[j]):
            total += 1.0 if weights is None else weights[j, i]
            ends[distinct] = i + 1
            cumulative[distinct] = total
            distinct += i + 1 == known[j] or column[i] != column[i + 1]
        if distinct <= each_value_up_to:
            sizes[j] = distinct
            for run in range(distinct):
                own[run] = ends[run]
        else:
            sizes[j] = quantile_breaks(cumulative[:distinct], count, own) + 1
            for run in range(sizes[j] - 1):
                own[run] = ends[own[run] - 1]
            own[sizes[j] - 1] = known[j]
        start = 0
        for run in range(sizes[j] + 1):
            stop = own[run] if run < sizes[j] else rows
            for i in range(start, stop):
                counts[j, run, classes[j, i]] += 1.0 if weights is None else weights[j, i]
            start = stop


@kernel
def _spread(counts: Array) -> tuple[float, float, int]:
    """The total of some class counts, that total times their entropy, and the classes seen."""
    total, inner, seen = 0.0, 0.0, 0
    for count in counts:
        total += count
        inner += n_log_n(count)
        seen += count > 0
    return total, n_log_n(total) - inner, seen


@kernel
def _tabled(table: Array, count: float) -> float:
    return table[np.uint64(np.int64(count))] if table.size else n_log_n(count)


@kernel
def mdlp_cuts(
    values: Array, classes: Array, weights: Array, width: int, table: Array, cut: Array
) -> None:
    """Mark in `cut` each row of a sorted column before which Fayyad and Irani's rule cuts.

    `table` is empty, or else the weights are whole and it holds n log n up to their total.
    """
    counts = np.empty((3, width))
    whole, left, right = counts[0], counts[1], counts[2]
    start = 0
    while start < values.size:  # split the first open interval until it will not split
        stop = start + 1
        while stop < values.size and not cut[stop]:
            stop += 1
        for c in range(width):
            whole[c] = left[c] = 0.0
        for i in range(start, stop):
            whole[classes[i]] += weights[i]
        n, spread, seen = _spread(whole)
        best, least, size, inner = start, spread, 0.0, n_log_n(n) - spread
        for i in range(start, stop - 1):
            before, total = left[classes[i]], whole[classes[i]]
            after = left[classes[i]] = min(before + weights[i], total)
            inner += _tabled(table, after) - _tabled(table, before)
            inner += _tabled(table, total - after) - _tabled(table, total - before)
            size += weights[i]
            if values[i] != values[i + 1]:
                split = _tabled(table, size) + _tabled(table, max(n - size, 0.0)) - inner
                if split < least - 1e-10 * n:
                    best, least = i + 1, split
        for c in range(width):
            left[c] = right[c] = 0.0
        for i in range(start, stop):
            counts[1 if i < best else 2, classes[i]] += weights[i]
        left_n, left_spread, left_seen = _spread(left)
        right_n, right_spread, right_seen = _spread(right)
        if best > start:
            cost = math.log(max(n - 1, 1)) + seen * math.log(3) + math.log1p(-2 * 3.0**-seen)
            cost += left_seen * left_spread / left_n + right_seen * right_spread / right_n
            if spread - least > cost - seen * spread / n:
                cut[best] = True
                continue
        start = stop


@kernel
def best_partitions(cumulative: Array, deviances: Array, previous: Array) -> None:
    """Find the runs of ordered bins with the greatest G², for each number of runs.

    `cumulative[b]` holds the class counts of the first b bins. `deviances[g, b]` gets the G² of
    their best g + 1 runs, less a constant, and `previous[g, b]` the start of the last run.
    """
    counts = np.empty(cumulative.shape[1])
    for stop in range(1, cumulative.shape[0]):
        for g in range(deviances.shape[0]):
            deviances[g, stop] = -np.inf
        for start in range(stop):
            for c in range(counts.size):
                counts[c] = max(cumulative[stop, c] - cumulative[start, c], 0.0)
            run = -2 * _spread(counts)[1]
            if start == 0:
                deviances[0, stop], previous[0, stop] = run, 0
                continue
            for g in range(1, deviances.shape[0]):
                if deviances[g - 1, start] + run > deviances[g, stop] + 1e-9:
                    deviances[g, stop], previous[g, stop] = deviances[g - 1, start] + run, start


@kernel
def partition_columns(counts: Array, sizes: Array, deviances: Array, previous: Array) -> None:
    """The `best_partitions` of each column's bins, from counts [column, bin, class]."""
    cumulative = np.zeros((counts.shape[1], counts.shape[2]))
    for j in range(len(counts)):
        for b in range(sizes[j]):
            for c in range(counts.shape[2]):
                cumulative[b + 1, c] = cumulative[b, c] + counts[j, b, c]
        best_partitions(cumulative[: sizes[j] + 1], deviances[j], previous[j])

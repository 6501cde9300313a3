"""Regression trees on bytes. Fork f has the forks 2f + 1 and 2f + 2 below it."""

import numpy as np

from mitables.kernels.jit import Array, kernel
from mitables.kernels.vectors import add_four_numbers

DEPTH = 4
FORKS = 2**DEPTH - 1
BYTES = 256
RESIDUAL, WEIGHT, SQUARE = range(3)  # what is summed, in rows of four
PADDED = BYTES + 5  # so that histograms do not lie a multiple of 4 kB apart, which stalls loads
LEVEL_PRICE = 0.8  # the best parting of unordered levels gains about 0.64 a level from noise alone


@kernel
def above_share(codes: Array, weights: Array, share: float) -> Array:
    """For each byte, whether its middle case is above this share of them all."""
    cases, above = np.zeros(BYTES), np.empty(BYTES, np.uint8)
    total = below = 0.0
    for row in range(codes.size):
        cases[codes[row]] += weights[row]
        total += weights[row]
    for code in range(BYTES):
        above[code] = below + cases[code] / 2 > share * total
        below += cases[code]
    return above


@kernel
def _sort_by_mean(sums: Array, order: Array, count: int) -> None:
    for i in range(1, count):
        level, k = order[i], i
        mean = sums[level, RESIDUAL] / sums[level, WEIGHT]
        while k and sums[order[k - 1], RESIDUAL] / sums[order[k - 1], WEIGHT] > mean:
            order[k] = order[k - 1]
            k -= 1
        order[k] = level


@kernel
def _best_parting(sums: Array, order: Array, count: int, variance: float) -> tuple[float, int]:
    """χ² for the best cut of the levels in `order`, and its place.

    Each side's own squares bound it, so that a few wild residuals cannot pay for a fork.
    """
    residual = weight = square = 0.0
    for i in range(count):
        residual += sums[order[i], RESIDUAL]
        weight += sums[order[i], WEIGHT]
        square += sums[order[i], SQUARE]
    best = left = left_weight = left_square = 0.0
    place = 0
    for i in range(count - 1):
        left += sums[order[i], RESIDUAL]
        left_weight += sums[order[i], WEIGHT]
        left_square += sums[order[i], SQUARE]
        right_weight = weight - left_weight
        excess = left * weight - residual * left_weight
        own = left_square * right_weight**2 + (square - left_square) * left_weight**2
        spread = max(own, variance * left_weight * right_weight * weight)
        if excess * excess > best * spread * (1 + 1e-9):
            best, place = excess * excess / spread, i + 1
    return best, place


@kernel
def _add_columns(codes: Array, columns: Array, nodes: Array, values: Array, sums: Array) -> None:
    """Sum by [column, byte, node], four columns at once so that no sum waits for the last."""
    a, b, c, d = codes[columns[0]], codes[columns[1]], codes[columns[2]], codes[columns[3]]
    stride = sums.shape[1] * PADDED
    for row in range(nodes.size):
        node = nodes[row] * PADDED
        add_four_numbers(sums, node + a[row], values, row)
        add_four_numbers(sums, stride + node + b[row], values, row)
        add_four_numbers(sums, 2 * stride + node + c[row], values, row)
        add_four_numbers(sums, 3 * stride + node + d[row], values, row)


@kernel
def _try_column(
    sums: Array, ordered: bool, variance: float, to_beat: float, order: Array, goes_right: Array
) -> float:
    """One node's best χ² on a column, from `sums` [byte], which are cleared for the next.

    If it beats `to_beat`, `goes_right` [byte] gets the fork.
    """
    count = 0
    for code in range(len(sums)):
        order[count] = code
        count += sums[code, WEIGHT] > 0
    if not ordered:
        _sort_by_mean(sums, order, count)
    statistic, place = _best_parting(sums, order, count, variance)
    if not ordered:
        statistic -= LEVEL_PRICE * max(count - 2, 0)
    if statistic > to_beat:
        for code in range(BYTES):
            goes_right[code] = ordered and code >= order[place]
        for i in range(place, count):
            goes_right[order[i]] = 1
    for i in range(count):
        for lane in range(3):
            sums[order[i], lane] = 0.0
    return statistic


@kernel
def grow_tree(
    codes: Array,
    usable: Array,
    ordered: Array,
    sizes: Array,
    residuals: Array,
    weights: Array,
    variance: float,
    price: float,
    forks: Array,
    goes_right: Array,
    nodes: Array,
) -> float:
    """Grow a tree in `forks` and `goes_right` [fork, byte], and return the χ² that it gains.

    A column's bytes are below its size. A fork must gain `price`, and those that are set already
    stay. Each row's leaf is left in `nodes`, unless nothing is gained.
    """
    order, four = np.empty(BYTES, np.int64), np.empty(4, np.int64)
    values = np.zeros((nodes.size, 4))
    for row in range(nodes.size):
        values[row, WEIGHT] = weights[row]
        values[row, RESIDUAL] = weights[row] * residuals[row]
        values[row, SQUARE] = weights[row] * residuals[row] ** 2
        nodes[row] = 0
    total = 0.0
    for depth in range(DEPTH):
        first, width = 2**depth - 1, 2**depth
        if forks[first] < 0:
            best, sums = np.zeros(width), np.zeros((4, width, PADDED, 4))
            for j in range(usable.size):
                if j % 4 == 0:
                    for i in range(4):
                        four[i] = usable[min(j + i, usable.size - 1)]
                    _add_columns(codes, four, nodes, values, sums)
                for node in range(width):
                    to_beat = max(best[node] * (1 + 1e-9), price)
                    own, fork = sums[j % 4, node, : sizes[usable[j]]], goes_right[first + node]
                    statistic = _try_column(own, ordered[usable[j]], variance, to_beat, order, fork)
                    if statistic > to_beat:
                        best[node], forks[first + node] = statistic, usable[j]
            for node in range(width):
                total += best[node]
            if not total:
                return 0.0
        _descend(codes, forks, goes_right, first, nodes)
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

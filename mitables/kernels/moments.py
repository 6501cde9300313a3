"""The mean of G² under independence, given the margins: a sum of hypergeometric expectations."""

import math
from typing import NamedTuple

from mitables.kernels.information import n_log_n
from mitables.kernels.jit import Array, kernel


class Care(NamedTuple):
    series_from: float  # the expected count from which a series stands in for the sum
    least_term: float  # of the sum, relative to the mode


class CellMoments(NamedTuple):
    mean: float
    variance: float


EXACT, ROUGH = Care(30.0, 1e-13), Care(8.0, 1e-5)


@kernel
def cell_moments(n: float, r: float, c: float, care: Care) -> CellMoments:
    """The null mean of one cell's deviance, and roughly its share of the variance of G²."""
    expected, free = r * c / n, (1 - r / n) * (1 - c / n)
    if expected == 0 or free == 0:
        return CellMoments(0.0, 0.0)
    if expected >= care.series_from:
        ratio, skew = free * n / (n - 1), (n - 2 * r) * (n - 2 * c) / (n * (n - 2))
        mean = ratio + (ratio * ratio / 2 - ratio * skew / 3) / expected
        return CellMoments(mean, 2 * mean * mean / free)
    total = first = second = 0.0
    log_expected, mode = math.log(expected), math.floor((r + 1) * (c + 1) / (n + 2))
    for direction in (1.0, -1.0):
        k, weight = float(mode), 1.0
        while weight > care.least_term:
            if direction > 0 or k < mode:
                deviance = 2 * (n_log_n(k) - k * log_expected - k + expected)
                total += weight
                first += weight * deviance
                second += weight * deviance * deviance
            if direction > 0:
                weight *= (r - k) * (c - k) / ((k + 1) * (n - r - c + k + 1))
            else:
                weight *= k * (n - r - c + k) / ((r - k + 1) * (c - k + 1))
            k += direction
    mean = first / total
    return CellMoments(mean, (second / total - mean * mean) / free if n > 2 else 0.0)


@kernel
def null_means(totals: Array, bounds: Array, out: Array) -> None:
    """The exact null mean of G² for each pair of sorted margins, the slices `bounds[k]`."""
    for k in range(bounds.shape[0]):
        rows, columns = totals[bounds[k, 0] : bounds[k, 1]], totals[bounds[k, 2] : bounds[k, 3]]
        n = out[k] = row_mean = cell_mean = 0.0
        for total in rows:
            n += total
        for i in range(rows.size):
            if i == 0 or rows[i] != rows[i - 1]:  # equal margins share the work
                row_mean = 0.0
                for j in range(columns.size):
                    if j == 0 or columns[j] != columns[j - 1]:
                        cell_mean = cell_moments(n, float(rows[i]), float(columns[j]), EXACT).mean
                    row_mean += cell_mean
            out[k] += row_mean

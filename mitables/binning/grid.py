"""A number as one byte, so finely that a model of the codes is a model of the number."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from mitables.binning.sorted_columns import WeightedClasses
from mitables.data.scale import Scale
from mitables.kernels.encoding import code_intervals
from mitables.kernels.grid import jump_statistics
from mitables.kernels.jit import Array

MOST_BINS = 240  # with the jumps and the missing code, they fit a byte
MOST_JUMPS = 8
WINDOW = 6  # the bins on each side of a jump that show it
JUMP_STATISTIC = 20  # χ² beyond its df; noise reaches that in about one column of a thousand
# Bins narrow towards the tails as the cube root of a normal density, which loses the least.
_SHARES = ndtr(np.sqrt(3) * ndtri(np.arange(1, MOST_BINS) / MOST_BINS))


@dataclass(frozen=True, eq=False)
class FineBins:
    """Right-closed bins, and then missing values."""

    cuts: Array
    ranks: Array  # each bin's normal score

    def code(self, numbers: Array) -> Array:
        return _code(numbers, self.cuts)


def on_grid(numbers: Array, response: WeightedClasses) -> tuple[Array, Scale]:
    """The codes, and a scale whose scores are the bins' mean values."""
    cuts = _quantile_cuts(numbers, response.weights)
    codes = _code(numbers, cuts)
    counts = response.against(codes, cuts.size + 2)
    if jumps := [_exact_cut(numbers, codes, response, counts, at) for at in _jumps(counts)]:
        cuts = np.union1d(cuts, jumps)
        codes = _code(numbers, cuts)
        counts = response.against(codes, cuts.size + 2)
    cases = counts[:-1].sum(axis=1)
    weighted = numbers if response.weights is None else numbers * response.weights
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.bincount(codes, weighted, cuts.size + 2)[:-1] / cases
    grid = FineBins(cuts, _normal_scores(cases.astype(float).tobytes()))
    scores = means if (np.abs(means) < 1e150).all() else grid.ranks
    scale = Scale(_levels(cases.size), tuple(scores.tolist()), numeric=True, binning=grid)
    return codes, scale.with_missing() if counts[-1].any() else scale


@lru_cache(maxsize=16)
def _normal_scores(packed_cases: bytes) -> Array:
    """Of bins with so many cases, which are the same in every column that has no ties."""
    cases = np.frombuffer(packed_cases)
    scores = ndtri((np.cumsum(cases) - cases / 2) / max(cases.sum(), 1e-300))
    return np.where(np.isfinite(scores), scores, 0)


@cache
def _levels(size: int) -> tuple[int, ...]:
    return tuple(range(size))


def _code(numbers: Array, cuts: Array) -> Array:
    codes = np.empty(numbers.size, np.uint8)
    code_intervals(numbers, cuts, cuts.size + 1, codes)
    return codes


def _quantile_cuts(numbers: Array, weights: Array | None) -> Array:
    order = None if weights is None else np.argsort(numbers)
    ordered = np.sort(numbers) if order is None else numbers[order]
    ordered = ordered[: ordered.searchsorted(np.nan)]
    is_end = ordered[1:] != ordered[:-1]
    if np.count_nonzero(is_end) < MOST_BINS:
        return ordered[:-1][is_end]
    if weights is None:
        places = np.ceil(_SHARES * ordered.size).astype(np.int64) - 1
    else:
        running = np.cumsum(weights[order][: ordered.size])
        places = np.searchsorted(running, _SHARES * running[-1])
    cuts = ordered[places]
    return cuts[cuts < np.concatenate([cuts[1:], ordered[-1:]])]


def _jumps(counts: Array) -> list[int]:
    """The bins whose neighbours on one side differ sharply from those on the other.

    A flag for such a threshold would know more than the codes do, unless a cut fell exactly there.
    """
    statistics = np.empty(len(counts) - 1)  # missing values have no neighbours
    jump_statistics(counts.T, WINDOW, statistics)
    jumps: list[int] = []
    while len(jumps) < MOST_JUMPS and statistics.max() > JUMP_STATISTIC + 2 * counts.shape[1]:
        jumps.append(int(statistics.argmax()))
        statistics[max(jumps[-1] - WINDOW, 0) : jumps[-1] + WINDOW + 1] = 0
    return jumps


def _exact_cut(
    numbers: Array, codes: Array, response: WeightedClasses, counts: Array, at: int
) -> float:
    """The likeliest place for the jump, among the rows of the bins around it."""
    first, last = max(at - WINDOW, 0), min(at + WINDOW, len(counts) - 2)
    below, above = counts[first:at].sum(axis=0) + 0.5, counts[at + 1 : last + 1].sum(axis=0) + 0.5
    rows = np.flatnonzero((codes >= first) & (codes <= last))
    values, places = np.unique(numbers[rows], return_inverse=True)
    log_ratios = np.log(below / below.sum()) - np.log(above / above.sum())
    gains = np.cumsum(response.take(rows).against(places, values.size) @ log_ratios)
    return float(values[gains[:-1].round(9).argmax()])

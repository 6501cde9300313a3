"""The binning rules. Each says how many choices it had, so that a test can pay for them."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from mitables.binning.sorted_column import SortedColumn, WeightedClasses
from mitables.data.column import MOST_NUMERIC_LEVELS
from mitables.data.groups import Groups
from mitables.data.intervals import DEFAULT_QUANTILES, Intervals
from mitables.data.scale import Scale
from mitables.errors import DataError
from mitables.inference.tails import chi2_log_tail
from mitables.kernels import chaid as chaid_kernels
from mitables.kernels import cuts as cut_kernels
from mitables.kernels.information import n_log_n_table
from mitables.kernels.jit import Array

CHAID_ALPHA = 0.05
MOST_CHAID_LEVELS = 200
AUTO_GRID = 30  # a multiple of three, so that the tertiles are on it
MOST_AUTO_BINS = 4
# Searched cuts pay this factor beyond their number of placings: for the choice of how many to
# make, and so that they add little to the α that the tertiles have spent.
AUTO_SURCHARGE = 10


class Binning(NamedTuple):
    method: str
    rule: Intervals | Groups
    log_choices: float = 0.0  # the log of the Bonferroni multiplier


def mdlp(column: SortedColumn) -> Binning:
    """Fayyad and Irani's recursive entropy cuts, at midpoints, stopped by description length."""
    breaks = _mdlp_breaks(column.values, column.response, price=1.0)
    intervals = Intervals(column.cuts(breaks, slack=1e-9))
    return Binning("mdlp", intervals, math.log(math.comb(column.breaks.size, breaks.size)))


def _mdlp_breaks(values: Array, response: WeightedClasses, price: float) -> Array:
    cut = np.zeros(values.size, bool)
    weights = np.ones(cut.size) if response.weights is None else response.weights.astype(float)
    table = n_log_n_table(cut.size + 1 if response.weights is None else 0)
    cut_kernels.mdlp_cuts(values, response.classes, weights, response.width, table, price, cut)
    return np.flatnonzero(cut)


def auto(column: SortedColumn) -> Binning:
    """The best two to four runs of 30 quantile bins where they beat tertiles, else tertiles."""
    grid, tertiles = column.quantile_breaks(AUTO_GRID), column.quantile_breaks(DEFAULT_QUANTILES)
    if grid.size > 1:
        counts = column.counts(grid)
        deviances, previous = _best_partitions(counts, MOST_AUTO_BINS)
        cuts = np.arange(1, min(MOST_AUTO_BINS, grid.size + 1))
        log_choices = np.log([AUTO_SURCHARGE * math.comb(grid.size, number) for number in cuts])
        tertile_deviance = _best_partitions(column.counts(tertiles), tertiles.size + 1)[0][-1]
        free_classes = np.count_nonzero(counts.sum(axis=0)) - 1
        *searched, plain = chi2_log_tail(
            [*deviances[cuts], tertile_deviance], np.append(cuts, tertiles.size) * free_classes
        )
        best = int(np.argmin(searched + log_choices))
        if searched[best] + log_choices[best] < plain:
            starts = [grid.size + 1]
            for runs in range(cuts[best], 0, -1):
                starts.insert(0, previous[runs, starts[0]])
            intervals = Intervals(column.cuts(grid[np.array(starts[:-1]) - 1]))
            return Binning("search", intervals, float(log_choices[best]))
    return Binning("quantile", Intervals(column.cuts(tertiles)))


def _best_partitions(counts: Array, most: int) -> tuple[Array, Array]:
    """The G² of the best 1, 2, ... `most` runs of bins, and the table to trace them back by."""
    cumulative = np.zeros((counts.shape[0] + 1, counts.shape[1]))
    np.cumsum(counts, axis=0, out=cumulative[1:])
    deviances = np.empty((most, cumulative.shape[0]))
    previous = np.zeros(deviances.shape, np.int64)
    cut_kernels.best_partitions(cumulative, deviances, previous)
    return deviances[:, -1] - deviances[0, -1], previous


def chaid(column: SortedColumn) -> Binning:
    """Kass's ordinal merging, of the values if they are few and of their deciles otherwise."""
    if not column.values.size:
        return Binning("chaid", Intervals(()))
    few = column.breaks.size < MOST_NUMERIC_LEVELS
    breaks = column.breaks if few else column.quantile_breaks(MOST_NUMERIC_LEVELS)
    groups, missing_bin, log_choices = _merge(column.counts(breaks), column.missing, ordered=True)
    intervals = Intervals(column.cuts(breaks[groups[1:] > groups[:-1]]), missing_bin)
    return Binning("chaid", intervals, log_choices)


def chaid_levels(name: Hashable, counts: Array, scale: Scale) -> Binning:
    """Kass's merging of levels, with counts [level, class]: ordinal if they have an order."""
    seen = np.flatnonzero(counts[: len(scale.known_levels)].any(axis=1))
    if seen.size > MOST_CHAID_LEVELS:
        raise DataError(
            f"Column {name!r} has {seen.size:,} levels, and CHAID merges at most "
            f"{MOST_CHAID_LEVELS}. Leave it out, or pool its rare levels first."
        )
    if not seen.size:
        return Binning("chaid", Groups(()))
    ordered, missing = scale.scores is not None, counts[-1] * scale.missing
    if ordered:  # a categorical of numbers may list them in any order
        seen = seen[np.argsort(np.array(scale.scores)[seen], kind="stable")]
    groups, missing_bin, log_choices = _merge(counts[seen], missing, ordered)
    members = [[scale.levels[code] for code in seen[groups == g]] for g in range(groups.max() + 1)]
    return Binning("chaid", Groups(tuple(map(tuple, members)), ordered, missing_bin), log_choices)


def _merge(counts: Array, missing: Array, ordered: bool) -> tuple[Array, int | None, float]:
    """Each category's group, the group that missing values join, and Kass's log multiplier."""
    known, floating = counts.shape[0], bool(missing.any())
    counts = np.vstack([counts, missing]) if floating else counts
    firsts = np.empty(counts.shape[0], np.int64)
    chaid_kernels.merge_categories(counts.astype(float), known * ordered, CHAID_ALPHA, firsts)
    ranks = np.cumsum(firsts == np.arange(firsts.size))
    groups, c, r = ranks[firsts] - 1, firsts.size, int(ranks[-1])
    if r == 1:
        choices = 1
    elif not ordered:
        signed = sum((-1) ** i * math.comb(r, i) * (r - i) ** c for i in range(r))
        choices = signed // math.factorial(r)
    elif floating:
        choices = math.comb(c - 2, r - 2) + r * math.comb(c - 2, r - 1)
    else:
        choices = math.comb(c - 1, r - 1)
    joined = floating and firsts[-1] < known
    return groups[:known], int(groups[-1]) if joined else None, math.log(choices)


SUPERVISED = {"auto": auto, "chaid": chaid, "mdlp": mdlp}

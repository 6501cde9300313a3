"""The binning rules. Each says how many choices it had, so that a test can pay for them."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import comb, stirling2, xlogy

from mitables.binning.sorted_columns import SortedColumns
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


Rule: TypeAlias = Callable[[SortedColumns], list[Binning]]


class _Merger(NamedTuple):
    groups: list[int]  # of each known category
    missing_bin: int | None  # the group that missing values join
    log_choices: float  # Kass's


def quantiles(columns: SortedColumns, count: int = DEFAULT_QUANTILES) -> list[Binning]:
    runs = columns.quantile_runs(count)
    return [
        Binning("quantile", Intervals(columns.cuts(j, runs.breaks[j, :size].tolist()[:-1])))
        for j, size in enumerate(runs.sizes.tolist())
    ]


def mdlp(columns: SortedColumns) -> list[Binning]:
    """Fayyad and Irani's recursive entropy cuts, at midpoints, stopped by description length."""
    rows = columns.values.shape[1]
    table = n_log_n_table(rows + 1 if columns.weights is None else 0)
    ones, binnings = np.ones(rows), []
    for j, known in enumerate(columns.known.tolist()):
        values, cut = columns.values[j, :known], np.zeros(known, bool)
        weights = ones if columns.weights is None else columns.weights[j]
        cut_kernels.mdlp_cuts(values, columns.classes[j], weights, columns.width, table, cut)
        breaks = cut.nonzero()[0].tolist()
        places = np.count_nonzero(values[1:] != values[:-1]) if breaks else 0
        intervals = Intervals(columns.cuts(j, breaks, slack=1e-9))
        binnings.append(Binning("mdlp", intervals, math.log(math.comb(places, len(breaks)))))
    return binnings


def auto(columns: SortedColumns) -> list[Binning]:
    """The best two to four runs of 30 quantile bins where they beat tertiles, else tertiles."""
    grid, tertiles = columns.quantile_runs(AUTO_GRID), columns.quantile_runs(DEFAULT_QUANTILES)
    each = np.arange(grid.sizes.size)
    deviances = np.zeros((each.size, MOST_AUTO_BINS, grid.counts.shape[1]))
    previous = np.zeros(deviances.shape, np.int64)
    cut_kernels.partition_columns(grid.counts, grid.sizes, deviances, previous)
    whole = deviances[each, :, grid.sizes]  # [column, cuts]

    tertiles.counts[each, tertiles.sizes] = 0  # missing values have no say
    free_classes = np.count_nonzero(tertiles.counts.sum(axis=1), axis=1) - 1
    plain = chi2_log_tail(
        _fit_of(tertiles.counts) - whole[:, 0], (tertiles.sizes - 1) * free_classes
    )
    cuts, places = np.arange(1, MOST_AUTO_BINS), grid.sizes[:, None] - 1
    log_choices = np.log(AUTO_SURCHARGE * np.maximum(comb(places, cuts), 1))
    searched = chi2_log_tail(whole[:, 1:] - whole[:, :1], cuts * free_classes[:, None])
    searched = np.where((cuts <= places) & (places > 1), searched + log_choices, np.inf)

    def binning(j: int, wins: bool) -> Binning:
        if not wins:
            breaks = tertiles.breaks[j, : tertiles.sizes[j]].tolist()[:-1]
            return Binning("quantile", Intervals(columns.cuts(j, breaks)))
        best, starts = searched[j].argmin(), [grid.sizes[j]]
        for runs in range(cuts[best], 0, -1):
            starts.insert(0, previous[j, runs, starts[0]])
        breaks = [grid.breaks[j, start - 1] for start in starts[:-1]]
        return Binning("search", Intervals(columns.cuts(j, breaks)), float(log_choices[j, best]))

    return list(map(binning, each.tolist(), (searched.min(axis=1) < plain).tolist()))


def _fit_of(counts: Array) -> Array:
    """Twice the log-likelihood of the classes given the bins, from counts [column, bin, class]."""
    sizes = counts.sum(axis=2)
    return 2 * (xlogy(counts, counts).sum(axis=(1, 2)) - xlogy(sizes, sizes).sum(axis=1))


def chaid(columns: SortedColumns) -> list[Binning]:
    """Kass's ordinal merging, of the values if they are few and of their deciles otherwise."""
    runs = columns.quantile_runs(MOST_NUMERIC_LEVELS, each_value_up_to=MOST_NUMERIC_LEVELS)
    sizes = runs.sizes + (columns.known < columns.values.shape[1])
    firsts = np.empty(runs.counts.shape[:2], np.int64)
    chaid_kernels.merge_columns(runs.counts, runs.sizes, sizes, CHAID_ALPHA, firsts)
    binnings = []
    for j, known in enumerate(runs.sizes.tolist()):
        groups, missing_bin, log_choices = _merger(firsts[j, : sizes[j]].tolist(), known, True)
        ends = runs.breaks[j].tolist()
        breaks = [ends[run] for run in range(known - 1) if groups[run + 1] > groups[run]]
        intervals = Intervals(columns.cuts(j, breaks), missing_bin)
        binnings.append(Binning("chaid", intervals, log_choices))
    return binnings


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
    ordered = scale.scores is not None
    if ordered:  # a categorical of numbers may list them in any order
        seen = seen[np.argsort(np.array(scale.scores)[seen], kind="stable")]
    categories = [*seen, -1] if scale.missing and counts[-1].any() else seen
    firsts = np.empty(len(categories), np.int64)
    own = np.ascontiguousarray(counts[categories], float)
    chaid_kernels.merge_categories(own, seen.size if ordered else 0, CHAID_ALPHA, firsts)
    groups, missing_bin, log_choices = _merger(firsts.tolist(), seen.size, ordered)
    members: list[list[Hashable]] = [[] for _ in range(max(groups) + 1)]
    for code, group in zip(seen.tolist(), groups, strict=True):
        members[group].append(scale.levels[code])
    return Binning("chaid", Groups(tuple(map(tuple, members)), ordered, missing_bin), log_choices)


def _merger(firsts: Sequence[int], known: int, ordered: bool) -> _Merger:
    """From the first category of each one's group. The missing values may follow those `known`."""
    numbers = {first: number for number, first in enumerate(dict.fromkeys(firsts))}
    groups = [numbers[first] for first in firsts]
    c, r = len(firsts), len(numbers)
    floating = c > known
    if r == 1:
        choices = 1
    elif not ordered:
        choices = stirling2(c, r, exact=True)
    elif floating:
        choices = math.comb(c - 2, r - 2) + r * math.comb(c - 2, r - 1)
    else:
        choices = math.comb(c - 1, r - 1)
    joined = floating and firsts[-1] < known
    return _Merger(groups[:known], groups[-1] if joined else None, math.log(choices))


RULES: dict[str, Rule] = {"auto": auto, "chaid": chaid, "mdlp": mdlp, "quantile": quantiles}

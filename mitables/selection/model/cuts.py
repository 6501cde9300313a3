"""Where a number's steps go: a grid of round cut points, and a greedy search among them."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mitables.data.intervals import cut_between
from mitables.kernels.jit import Array
from mitables.selection.model.bounds import with_stand_ins
from mitables.selection.model.forms import FEWEST_CASES, Feature
from mitables.selection.model.quadratic import NEGLIGIBLE, Slope

MOST_CUTS = 6  # more cannot be read, and a spline does as well
BAND_WIDTHS = (1, 2, 4, 8, 16)  # in cells; of a wider band, either edge shows by itself


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells of a feature's values. The missing value has one of its own, after the rest."""

    cuts: Array
    cell_of_value: Array
    middles: Array  # the value that stands for each cell
    below: Array  # the cases before each edge, from the first cell's lower one

    @classmethod
    def of(cls, feature: Feature, size: int) -> "Grid":
        """About `size` equal cells, and one for each value that many cases share."""
        known = with_stand_ins(feature.known)
        totals = feature.totals[: known.size]
        running = np.cumsum(totals)
        marks = np.arange(known.size)
        if known.size > size:
            spikes = np.flatnonzero(totals >= max(running[-1] / size / 2, FEWEST_CASES))
            quantiles = np.searchsorted(running, np.linspace(0, running[-1], size + 1))
            marks = np.concatenate([quantiles, spikes - 1, spikes, spikes + 1])
            marks = np.unique(marks.clip(0, known.size - 1))
        cuts = np.array([cut_between(*gap, slack=0.5) for gap in pairwise(known[marks].tolist())])
        if (known == np.rint(known)).all():
            cuts = np.floor(cuts)
        ends, first = np.unique(np.searchsorted(known, cuts, "right"), return_index=True)
        below = np.concatenate([[0], running[ends - 1], running[-1:]])
        middles = np.searchsorted(running, (below[:-1] + below[1:]) / 2)
        if not feature.is_complete:
            ends = np.append(ends, known.size)
            middles = np.append(middles, known.size)
        cells = np.searchsorted(ends, np.arange(feature.totals.size), "right")
        return cls(cuts[first], cells, middles, below)

    @property
    def log_choices(self) -> float:
        """Of one cut."""
        return math.log(self.cuts.size)

    def above(self, edges: Array) -> Array:
        """An indicator [edge, cell] of the known values above each edge."""
        cells = np.arange(self.middles.size)
        return ((cells >= edges[:, None]) & (cells <= self.cuts.size)).astype(float)


def best_cuts(grid: Grid, slope: Slope, price: float, at_least_one: bool) -> list[float]:
    """Add the best cut, or the two around the best band, while they gain their price."""
    last = grid.cuts.size + 1
    lows = np.concatenate([np.zeros(last - 1, int), *(np.arange(1, last - w) for w in BAND_WIDTHS)])
    highs = np.concatenate([np.arange(1, last), *(np.arange(1 + w, last) for w in BAND_WIDTHS)])
    is_cut = np.zeros(last + 1, bool)
    is_cut[[0, last]] = True
    while (room := MOST_CUTS + 2 - is_cut.sum()) > 0:
        nearest = np.abs(grid.below[:, None] - grid.below[is_cut]).min(axis=1)
        may_cut = is_cut | (nearest >= FEWEST_CASES)
        added = 2 - is_cut[lows].astype(int) - is_cut[highs]
        allowed = may_cut[lows] & may_cut[highs] & (added > 0) & (added <= room)
        allowed &= grid.below[highs] - grid.below[lows] >= FEWEST_CASES
        net = np.where(allowed, _band_gains(slope, lows, highs) - price * added, -np.inf)
        best = net.argmax()
        is_owed = at_least_one and room == MOST_CUTS
        if not allowed[best] or (net[best] <= 0 and not is_owed):
            break
        edges = np.array([lows[best], highs[best]])
        slope = slope.given(grid.above(edges[~is_cut[edges]]))
        is_cut[edges] = True
    return grid.cuts[is_cut[1:-1]].tolist()


def _band_gains(slope: Slope, lows: Array, highs: Array) -> Array:
    """What an indicator of the cells between each two edges promises."""
    cells, lanes = slope.score.shape
    scores = np.vstack([np.zeros(lanes), slope.score.cumsum(axis=0)])
    sums = np.zeros((cells + 1, lanes, cells + 1, lanes))
    sums[1:, :, 1:] = slope.information.cumsum(axis=0).cumsum(axis=2)
    score = scores[highs] - scores[lows]
    information = sums[highs, :, highs] + sums[lows, :, lows] + NEGLIGIBLE * np.eye(lanes)
    information -= sums[lows, :, highs] + sums[highs, :, lows]
    return (score * np.linalg.solve(information, score[..., None])[..., 0]).sum(axis=1)

"""The interaction of binned columns, against a logit in which each column has its own curve.

Within a coarse bin a number still varies, and a correlated partner tells where in the bin it is.
That looks like an interaction, unless the main effects are of the numbers themselves. Here the
score's bias is the product of two errors: the curve's, and that of predicting the tested cell from
the curves. Both shrink as the grid and the knots grow with n, and the product beats 1/√n.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mitables.association.score import FAR_TAIL
from mitables.binning.grid import on_grid
from mitables.binning.sorted_columns import WeightedClasses
from mitables.data.encode import Encoded
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.kernels.partial import normal_score
from mitables.models.columns import Columns
from mitables.models.likelihood import Cholesky
from mitables.models.logit.likelihood import LogitLikelihood, LogitPoint
from mitables.models.newton import maximise
from mitables.tables.cells import Cells, number_rows

MOST_COEFFICIENTS = 600  # past this, the table of the fine levels is quicker to test
RIDGE = 0.01  # a normal prior with a deviation of 10, which only matters under separation
TOLERANCE = 1e-4  # in deviance
ALIASED = 1e-11  # of the information is added to it, so that a projection ignores what it lacks
LEAST_VARIANCE = 0.01  # of a direction's score, in cases: with less there is nothing to test


class Interaction(NamedTuple):
    deviance: float
    df: int
    log_pvalue: float


NOTHING_TO_TEST = Interaction(0.0, 0, 0.0)


@dataclass(frozen=True, eq=False)
class Side:
    """One column of a pair, in levels fine enough for its own effect."""

    codes: Array  # each row's level
    bins: Array  # each level's bin
    curve: Array | None  # [level, regressor]: what its own effect has besides the bins

    @classmethod
    def of_levels(cls, codes: Array, size: int) -> "Side":
        return cls(codes, np.arange(size), None)

    @classmethod
    def of_bins(cls, bins: Array, unbinned: Encoded, weights: Array | None, n: float) -> "Side":
        """`unbinned` has the response, and then the column as it was."""
        numbers = unbinned.continuous.get(1)
        if numbers is None:
            fine, scale = unbinned.column(1), unbinned.scales[1]
        else:
            one_class = WeightedClasses(np.zeros(bins.size, np.uint8), 1, weights)
            fine, scale = on_grid(numbers, one_class)
        known = len(scale.known_levels)
        step = 1 if numbers is None else math.ceil(known / _levels_for(n))
        runs = np.where(fine < known, fine // step, known)
        codes, rows = number_rows([runs.astype(np.uint32), bins], bins.size)
        if numbers is None:
            curve = np.eye(rows.size)
        else:
            values = np.array(scale.scores)[fine]
            cases = np.ones(codes.size) if weights is None else weights
            means = np.bincount(codes, values * cases) / np.bincount(codes, cases)
            curve = _hats(means, _knots_for(n))
        return cls(codes.astype(np.min_scalar_type(rows.size)), bins[rows], curve)

    @property
    def is_binned(self) -> bool:
        return self.curve is not None

    @property
    def bin_count(self) -> int:
        return int(self.bins.max()) + 1

    def indicators(self, levels: Array) -> Array:
        """Of every bin but the first."""
        return (self.bins[levels, None] == np.arange(1, self.bin_count)).astype(float)


def is_affordable(first: Side, second: Side, classes: int) -> bool:
    curves = sum(side.curve.shape[1] for side in (first, second) if side.curve is not None)
    return (first.bin_count * second.bin_count + curves) * (classes - 1) <= MOST_COEFFICIENTS


def against_curves(cells: Cells, first: Side, second: Side) -> Interaction:
    """The cells are of the response and the two sides' levels. The p-value is from the score."""
    classes, *sides_codes = cells.codes
    pattern_of_cell, patterns = number_rows(sides_codes, classes.size)
    counts = np.zeros((patterns.size, cells.sizes[0]))
    counts[pattern_of_cell, classes] = cells.counts
    counts = np.ascontiguousarray(counts[:, counts.any(axis=0)])
    levels = [codes[patterns] for codes in sides_codes]
    sides = list(zip((first, second), levels, strict=True))
    rows, columns = (side.indicators(own) for side, own in sides)
    curves = [side.curve[own] for side, own in sides if side.curve is not None]
    additive = np.hstack([np.ones((patterns.size, 1)), rows, columns, *curves])
    products = (rows[:, :, None] * columns[:, None, :]).reshape(patterns.size, -1)
    design = np.hstack([additive, products])

    smaller = LogitLikelihood(Columns.of(additive), counts, ridge=RIDGE)
    fit = maximise(smaller.at(np.zeros(smaller.others * additive.shape[1])), TOLERANCE)
    start = np.zeros((smaller.others, design.shape[1]))
    start[:, : additive.shape[1]] = fit.coefficients.reshape(smaller.others, -1)
    null = LogitLikelihood(Columns.of(design), counts, ridge=RIDGE).at(start.ravel())
    score = _score_test(null, design, additive.shape[1])
    if not score.df:
        return NOTHING_TO_TEST
    gain = maximise(null, TOLERANCE).log_likelihood - fit.log_likelihood
    return score._replace(deviance=max(2 * gain, 0.0))


def _score_test(null: LogitPoint, design: Array, fitted_width: int) -> Interaction:
    """Rao's test. Far out, where χ² fails for rare events, each direction allows for its skew."""
    likelihood, chances = null.likelihood, null.fitted
    information = likelihood.information(chances, likelihood.trials)
    is_tested = likelihood.owners(design.shape[1]) >= fitted_width
    own = information[np.ix_(~is_tested, ~is_tested)]
    factor = Cholesky.of(own + ALIASED * own.max() * np.eye(len(own)))
    contrasts = np.eye(is_tested.size)[:, is_tested]
    contrasts[~is_tested] = -factor.solve(information[np.ix_(~is_tested, is_tested)])
    variances, directions = np.linalg.eigh(contrasts.T @ information @ contrasts)
    contrasts = contrasts @ directions[:, variances > LEAST_VARIANCE]
    df = contrasts.shape[1]
    if not df:
        return NOTHING_TO_TEST
    # What one case adds to each direction's score: [class, pattern, direction].
    values = design @ contrasts.reshape(likelihood.others, design.shape[1], df)
    values = np.concatenate([np.zeros((1, len(design), df)), values])
    by_pattern = partial(np.einsum, "pc,cpd->pd")
    values -= by_pattern(chances, values)
    scores = by_pattern(likelihood.counts, values).sum(axis=0)
    seconds = by_pattern(chances, values * values)
    variances = likelihood.trials @ seconds
    share = _share_left(null, own)
    statistic = share * float((scores**2 / variances).sum())
    log_pvalue = float(chi2_log_tail(statistic, df))
    if log_pvalue < FAR_TAIL:
        thirds = by_pattern(chances, values * values * values)
        least_fourths = thirds**2 / np.maximum(seconds, 1e-300)
        cumulants = variances, likelihood.trials @ thirds, likelihood.trials @ least_fourths
        normal = share * sum(z**2 for z in map(normal_score, scores, *cumulants))
        log_pvalue = min(float(chi2_log_tail(min(normal, statistic), df)), FAR_TAIL)
    return Interaction(statistic, df, log_pvalue)


def _share_left(null: LogitPoint, information: Array) -> float:
    """(n − p) / n, as in a t test, with the effective numbers of cases and of coefficients."""
    trials = null.likelihood.trials
    variances = 1 - (null.fitted**2).sum(axis=1)
    cases = (trials @ variances) ** 2 / (trials @ variances**2)
    sizes = np.maximum(np.linalg.eigvalsh(information), 0)
    coefficients = (sizes / (sizes + RIDGE)).sum() / null.likelihood.others
    return float(max(1 - coefficients / cases, 0))


def _levels_for(n: float) -> float:
    """The bias from what varies within a level is of order √n / levels², so this makes it fall."""
    return max(2 * n ** (1 / 3), 20)


def _knots_for(n: float) -> int:
    """The rate at which a linear spline fits a smooth curve best."""
    return round(1 + n ** (1 / 5))


def _hats(values: Array, knots: int) -> Array:
    """A linear spline with knots at evenly spaced levels, and an indicator of missing values."""
    is_missing = np.isnan(values)
    known = values[~is_missing]
    if not known.size:
        return np.empty((values.size, 0))
    places = np.unique(known[np.linspace(0, known.size - 1, knots).round().astype(int)])
    hats = np.zeros((values.size, places.size))
    for j, hat in enumerate(np.eye(places.size)[1:], 1):
        hats[~is_missing, j] = np.interp(known, places, hat)
    hats[:, 0] = is_missing
    return hats

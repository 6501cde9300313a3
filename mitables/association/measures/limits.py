"""Intervals for the measures of a table of any size. Counts are shaped [table, x, y]."""

from collections.abc import Callable

import numpy as np
from scipy.special import chndtr, ndtr

from mitables.association.measures import formulas
from mitables.association.measures.formulas import Formula, margins, total, variance
from mitables.inference.strata import Strata
from mitables.kernels import moments
from mitables.kernels.jit import Array
from mitables.tables.fourfold import Limits, critical_z, last_accepted

# Frank–Wolfe steps. The first is exact for a linear measure; the later ones are damped, since the
# best empty cell to fill can alternate.
STEPS = (1.0, 0.7, 0.5, 0.5, 0.4, 0.3, 0.3, 0.2)
# Of Cressie and Read's statistics, from G² at 0 to X² at 1. X² lets an empty cell hold so much
# that intervals are too wide in sparse tables. Nearer to G², they grow too narrow in 2 × 2 ones.
POWER = 0.5
LOG_OFFSETS = (25.0, -60.0)  # from one that leaves a table as observed, to one lost in rounding
OFFSET_HALVINGS = 26  # which settle a limit to about six digits
NORMAL_FROM = 1e5  # a noncentral χ² with this mean is normal, and slow to sum


def score_limits(formula: Formula, counts: Array, level: float) -> Limits:
    """The range of a measure over the populations that a test of fit, on 1 df, does not reject.

    Every limit is the measure of a real table, so it is within bounds, and an empty cell may hold
    cases in that table.
    """
    n = total(counts)
    observed = counts / n
    reach = 1 + POWER * (POWER + 1) / 2 * critical_z(level) ** 2 / np.maximum(n - 1, 1)
    signs = np.array([-1, 1]).reshape(2, 1, 1, 1)
    table = np.stack([observed, observed])
    value = formula(table)
    best = signs * value.estimate
    for step in STEPS:
        farthest = _farthest(observed, signs * np.nan_to_num(value.gradient), reach)
        table = table + step * (farthest - table)
        value = formula(table)
        best = np.maximum(best, signs * value.estimate)
    return Limits(*(signs * best)[..., 0, 0])


def _farthest(observed: Array, slopes: Array, reach: Array) -> Array:
    """The table p that is greatest along `slopes`, with mean (observed / p)^POWER ≤ `reach`."""
    gaps = slopes.max(axis=(-2, -1), keepdims=True) - slopes
    gaps = gaps / np.maximum(total(observed * gaps), 1e-100)

    def fit(log_offset: Array) -> Array:
        roots = (gaps + np.exp(log_offset)) ** (1 / (POWER + 1))
        return observed / roots * (total(observed * roots**POWER) / reach) ** (1 / POWER)

    log_offset = last_accepted(lambda tried: total(fit(tried)) <= 1, *LOG_OFFSETS, OFFSET_HALVINGS)
    table = fit(log_offset)
    steepest = gaps < 1e-9  # if these cells are empty, they take what is left
    table = table + np.maximum(1 - total(table), 0) * steepest / total(steepest)
    return table / total(table)


def cramers_v_limits(counts: Array, level: Array | float) -> Limits:
    n = total(counts)
    rows, columns = formulas.freedom(counts)
    null_mean = rows * columns * n / np.maximum(n - 1, 1)
    most = n * np.minimum(rows, columns)
    squares = _noncentral_limits(formulas.squared_cramers_v, counts, level, most, null_mean)
    return Limits(*np.sqrt(squares))


def uncertainty_limits(counts: Array, level: float) -> Limits:
    return _uncertainty_limits(counts, level, _mean_deviance(counts))


def effective_limits(term: str, counts: Array, level: Array) -> Limits:
    """For "cramers_v" or "uncertainty", from a survey's counts over their design effect."""
    if term == "cramers_v":
        return cramers_v_limits(counts, level)
    return _uncertainty_limits(counts, level, np.multiply(*formulas.freedom(counts)))


def _uncertainty_limits(counts: Array, level: Array | float, null_mean: Array) -> Limits:
    n = total(counts)
    most = 2 * n * formulas.outcome_entropy(counts / n).estimate
    return _noncentral_limits(formulas.uncertainty, counts, level, most, null_mean)


def _mean_deviance(counts: Array) -> Array:
    """The mean of each table's G² under independence, given its margins."""
    means = np.zeros((len(counts), 1, 1))
    varies = np.minimum(*formulas.freedom(counts)) > 0
    if varies.any():
        strata = Strata.of_array(np.moveaxis(counts, 0, -1))
        distinct = np.empty(strata.margins.copies.size)
        moments.null_means(strata.totals, strata.margins.bounds, distinct)
        means[varies] = distinct[strata.margins.pair_of_stratum]
    return means


@np.errstate(divide="ignore", invalid="ignore")
def _noncentral_limits(
    formula: Formula, counts: Array, level: Array | float, most: Array, null_mean: Array
) -> Limits:
    """For a measure from 0 to 1 that is a χ² statistic, as a share of the `most` that it can be.

    Such a measure is biased upward, and far from normal near independence. So its statistic is
    referred to a noncentral χ², scaled to have the variance that the measure has at each candidate
    value: that of a table on the line from independence to the observed one.
    """
    n = total(counts)
    observed = counts / n
    independent = np.multiply(*margins(observed))
    estimate = np.minimum(formula(observed).estimate, 1)
    # Small counts stretch the statistic's whole law, and not its mean alone.
    inflation = np.fmax(null_mean / np.multiply(*formulas.freedom(counts)), 1)

    def law(value: Array, table: Array) -> Callable[[Array], Array]:
        own = formula(table)
        spread = most * variance(table, own.gradient) / (4 * n * own.estimate)
        spread = np.where(own.estimate > 1e-12, spread * (1 - value) / (1 - own.estimate), 1)
        spread = np.maximum(spread * inflation, 1e-9)
        df = np.maximum(null_mean * (1 - value), 1e-9) / spread
        return lambda share: _noncentral_cdf(most * share / spread, df, most * value / spread)

    def accepts_below(step: Array) -> Array:
        table = independent + step * (observed - independent)
        value = formula(table).estimate
        cdf = law(value, table)
        # The interval always reaches the estimate. What that saves of one tail goes to the other.
        return 1 - cdf(estimate) >= 1 - level - np.minimum(cdf(value), (1 - level) / 2)

    def accepts_above(value: Array) -> Array:
        return law(value, observed)(estimate) >= (1 - level) / 2

    step = last_accepted(accepts_below, 1.0, 0.0)
    low = formula(independent + step * (observed - independent)).estimate
    low = np.where(step < 1e-9, 0 * estimate, low)
    return Limits(low[..., 0, 0], last_accepted(accepts_above, estimate, 1.0)[..., 0, 0])


def _noncentral_cdf(statistic: Array, df: Array, noncentrality: Array) -> Array:
    mean = df + noncentrality
    normal = ndtr((statistic - mean) / np.sqrt(2 * df + 4 * noncentrality))
    summed = chndtr(statistic, np.minimum(df, NORMAL_FROM), np.minimum(noncentrality, NORMAL_FROM))
    return np.where(mean < NORMAL_FROM, summed, normal)

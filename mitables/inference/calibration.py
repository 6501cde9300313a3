"""The null distribution of G² given each stratum's margins.

Given their margins the strata are independent. Where their tables can be listed, the tail is a
convolution. Otherwise their cumulants add up, and a shifted gamma matches the first three.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mitables.inference.strata import Strata
from mitables.inference.tails import gamma_log_tail
from mitables.kernels import moments, tables
from mitables.kernels.jit import Array, map_threads, spans
from mitables.progress import Progress
from mitables.simulated import Simulated, log_share

DENSE_EXPECTED = 10.0  # from here on, a stratum's G² is a multiple of χ²
LISTED_TABLES = 100_000
LISTED_PER_STRATUM = 6_000
DRAWS = 20_000
DRAW_WORK = 2e7
LATTICE_WORK = 3e6
PERMUTATION_BATCH = 2_500
ROUNDING = 2e-14  # of Σ n log n
MOST_LISTED_CASES = 1e12  # past this, rounding would swamp the chances of the tables


class Listing(NamedTuple):
    """The tables of some pairs of margins, pair by pair, where they are few enough to list."""

    sizes: Array  # how many tables each pair has, or 0 if too many
    values: Array  # Σ n log n
    chances: Array

    @classmethod
    def of(cls, totals: Array, bounds: Array) -> "Listing":
        most = min(LISTED_PER_STRATUM, max(LISTED_TABLES // len(bounds), 8))
        values, chances = np.empty((2, len(bounds), most))
        sizes = np.empty(len(bounds), np.int64)
        tables.list_margins(totals, bounds, values, chances, sizes)
        used = np.arange(most) < sizes[:, None]
        return cls(sizes, values[used], chances[used])


class Laws(NamedTuple):
    """G² less its mean, in the listed or the sampled tables of some pairs of margins."""

    pairs: Array  # of each table
    gaps: Array
    chances: Array

    @classmethod
    def of(cls, sizes: Array, values: Array, chances: Array) -> "Laws":
        """From so many values of Σ n log n for each pair in turn."""
        pairs = np.arange(sizes.size).repeat(sizes)
        gaps = 2 * (values - values[(np.cumsum(sizes) - sizes)[pairs]])
        return cls(pairs, gaps - np.bincount(pairs, chances * gaps)[pairs], chances)

    def mean(self, values: Array) -> Array:
        return np.bincount(self.pairs, self.chances * values)

    @property
    def variances(self) -> Array:
        return self.mean(self.gaps * self.gaps)

    @property
    def thirds(self) -> Array:
        return self.mean(self.gaps * self.gaps * self.gaps)


def calibrated_log_pvalue(strata: Strata, seed: int) -> tuple[float, str]:
    """The log of the conditional p-value, and whether it is "exact" or by "cumulants"."""
    if strata.df == 0:
        return 0.0, "exact"
    margins = strata.margins
    dfs, copies = strata.dfs[margins.example], margins.copies
    means = np.empty(copies.size)
    moments.null_means(strata.totals, margins.bounds, means)
    variances, thirds = 2 * means**2 / dfs, 8 * means**3 / dfs**2
    is_sparse = strata.least_expected[margins.example] < DENSE_EXPECTED
    is_sparse &= strata.sizes[margins.example] < MOST_LISTED_CASES
    sparse = sampled = np.flatnonzero(is_sparse)
    if sparse.size:
        listing = Listing.of(strata.totals, margins.bounds[sparse])
        is_listed = listing.sizes > 0
        listed, sampled = sparse[is_listed], sparse[~is_listed]
        laws = Laws.of(listing.sizes[is_listed], listing.values, listing.chances)
        variances[listed], thirds[listed] = laws.variances, laws.thirds
        if listed.size == copies.size:
            tail = _exact_tail(strata, listing, variances > 1e-12)
            if tail > 1e-290:
                return math.log(min(tail, 1.0)), "exact"
    log_tail = partial(gamma_log_tail, strata.deviance - copies @ means)
    if not sampled.size:
        return float(log_tail(copies @ variances, copies @ thirds)), "cumulants"
    laws = _sample(strata, sparse, sampled, seed)
    draws = np.bincount(laws.pairs)
    # Unbiased, or the errors of many small samples would add up.
    variances[sampled] = laws.variances * draws / (draws - 1)
    thirds[sampled] = laws.thirds * draws / (draws - 1) * draws / (draws - 2)
    variance, third = float(copies @ variances), float(copies @ thirds)
    return _with_error(log_tail, variance, third, laws, copies[sampled]), "cumulants"


def _sample(strata: Strata, sparse: Array, sampled: Array, seed: int) -> Laws:
    """Draw tables of the `sampled` pairs, within a budget that all the `sparse` ones share."""
    margins = strata.margins
    costs = _draw_costs(strata)
    # The errors of different strata average out, so the draws are shared among them.
    count, cost = margins.copies[sparse].sum(), margins.copies[sparse] @ costs[sparse]
    each = max(min(DRAWS / count, DRAW_WORK / cost), DRAWS / 10 / count)
    draws = np.maximum(each * margins.copies[sampled], 8).astype(np.int64)
    # In rounds, since a kernel cannot be interrupted.
    rounds = min(math.ceil(draws @ costs[sampled] / (2 * DRAW_WORK)), draws.min())
    draws = -(-draws // rounds)
    edges = np.concatenate([[0], np.cumsum(draws)])
    bounds, states = margins.bounds[sampled], strata.streams(seed)[sampled]
    values = np.zeros((rounds, edges[-1]))
    with Progress(enabled=rounds > 1) as progress:
        for some in progress.over("Drawing tables", values):
            tables.sample_margins(strata.totals, bounds, states, edges, some)
    sizes = rounds * draws
    return Laws.of(sizes, values.T.ravel(), (1 / sizes).repeat(sizes))


def _draw_costs(strata: Strata) -> Array:
    """The work of one random table, for each pair of margins."""
    example = strata.margins.example
    cells = strata.lengths[example].prod(axis=1)
    return np.minimum(strata.sizes[example], tables.ROWS_PER_CELL * cells)


def _with_error(
    log_tail: Callable[[Array, Array], Array],
    variance: float,
    third: float,
    sample: Laws,
    copies: Array,
) -> Simulated:
    """The tail, and by the delta method the error that it takes from the sampled cumulants."""
    steps = 1e-4 * max(variance, 1e-12) ** np.array([1, 1.5])
    nudges = np.vstack([np.zeros(2), np.diag(steps)])
    tail, *nudged = log_tail(*(np.array([variance, third]) + nudges).T)
    by_variance, by_third = (nudged - tail) / steps
    gaps, pairs = sample.gaps, sample.pairs
    influences = gaps * (by_variance * gaps + by_third * (gaps**2 - 3 * sample.variances[pairs]))
    spreads = sample.mean((influences - sample.mean(influences)[pairs]) ** 2)
    return Simulated(tail, math.sqrt(copies**2 @ (spreads / np.bincount(pairs))))


def _exact_tail(strata: Strata, listing: Listing, varies: Array) -> float:
    """Convolve the listed strata on a fine lattice. Returns 0 if that would be too much work.

    The observed tables are rounded to the lattice as the listed ones are, so ties are counted.
    """
    pairs = strata.margins.pair_of_stratum
    listed = listing.sizes
    terms = np.flatnonzero(varies[pairs])
    terms = terms[np.argsort(-listed[pairs[terms]], kind="stable")]  # the first costs nothing
    points = min(LATTICE_WORK / (listed[pairs[terms[1:]]].sum() + 12 * terms.size + 1), 1 << 16)
    if points < 250 * math.sqrt(terms.size):
        return 0.0
    values, starts = listing.values, np.cumsum(listed) - listed
    lowest = np.minimum.reduceat(values, starts)
    observed = strata.cell_terms[terms] - lowest[pairs[terms]]
    rounding = 1e-9 + ROUNDING * strata.cell_terms.sum()
    if observed.sum() < 2 * rounding:
        return 1.0
    width = observed.sum() / (points - math.pi / 10)  # irrational, so that nothing rounds from ½
    steps = np.rint(np.minimum((values - lowest.repeat(listed)) / width, 2 * points))
    bounds = np.column_stack([starts, starts + listed])[pairs[terms]]
    target = int(np.rint(observed / width).sum()) - int(rounding / width)
    return tables.lattice_tail(steps.astype(np.int64), listing.chances, bounds, target)


def permutation_log_pvalue(strata: Strata, permutations: int, seed: int) -> float:
    """Permute within strata. Ties count, and so does the observed table."""
    margins, streams = strata.margins, strata.streams(seed)
    observed = strata.cell_terms.sum()

    def count_as_extreme(batch: slice) -> int:
        sums = np.zeros(batch.stop - batch.start)
        states = streams ^ np.uint64(batch.start * 0xD1342543DE82EF95 % 2**64)
        tables.sample_strata(strata.totals, margins.bounds, margins.copies, states, sums)
        progress.advance(sums.size)
        return int((sums >= observed - 1e-9 - ROUNDING * observed).sum())

    # In batches, since a kernel cannot be interrupted.
    cost = int(margins.copies @ _draw_costs(strata))
    batches = spans(permutations, min(PERMUTATION_BATCH, int(DRAW_WORK) // cost))
    with Progress(enabled=True) as progress:
        progress.start("Permuting", permutations)
        extreme = sum(map_threads(count_as_extreme, batches, 30 * permutations * strata.df))
    return log_share(extreme + 1, permutations + 1)

"""The null distribution of G² given each stratum's margins.

Given their margins the strata are independent. Where their tables can be listed, the tail is a
convolution. Otherwise their cumulants add up, and a shifted gamma matches the first three.
"""

import math
from typing import NamedTuple

import numpy as np

from mitables.inference.strata import Strata
from mitables.inference.tails import gamma_log_tail
from mitables.kernels import moments, tables
from mitables.kernels.jit import Array, map_threads, spans
from mitables.simulated import log_share

DENSE_EXPECTED = 10.0  # from here on, a stratum's G² is a multiple of χ²
LISTED_TABLES = 100_000
LISTED_PER_STRATUM = 6_000
DRAWS = 20_000
DRAW_WORK = 2e7
LATTICE_WORK = 3e6
PERMUTATION_BATCH = 2_500
ROUNDING = 2e-14  # of Σ n log n
MOST_LISTED_CASES = 1e12  # past this, rounding would swamp the chances of the tables


class Survey(NamedTuple):
    """The null law of Σ n log n, for each pair of margins that was surveyed."""

    records: Array  # of tables.SURVEY
    values: Array  # [pair, table], as far as its tables were listed
    chances: Array


def calibrated_log_pvalue(strata: Strata, seed: int) -> tuple[float, str]:
    """The log of the conditional p-value, and whether it is "exact" or by "cumulants"."""
    if strata.df == 0:
        return 0.0, "exact"
    margins = strata.margins
    dfs, copies = strata.dfs[margins.example], margins.copies
    means = np.empty(copies.size)
    moments.null_means(strata.totals, margins.bounds, means)
    variances, thirds = 2 * means**2 / dfs, 8 * means**3 / dfs**2
    sparse = strata.least_expected[margins.example] < DENSE_EXPECTED
    sparse &= strata.sizes[margins.example] < MOST_LISTED_CASES
    if sparse.any():
        survey = _survey(strata, sparse, seed)
        variances[sparse] = 4 * survey.records["variance"]
        thirds[sparse] = 8 * survey.records["third"]
        if sparse.all() and survey.records["listed"].all():
            tail = _exact_tail(strata, survey, variances > 1e-12)
            if tail > 1e-290:
                return math.log(min(tail, 1.0)), "exact"
    excess = strata.deviance - copies @ means
    return float(gamma_log_tail(excess, copies @ variances, copies @ thirds)), "cumulants"


def _survey(strata: Strata, sparse: Array, seed: int) -> Survey:
    """List or sample the tables of the sparse strata, within a fixed budget of work."""
    margins = strata.margins
    example, copies = margins.example[sparse], margins.copies[sparse]
    cells = strata.lengths[example].prod(axis=1)
    cost = np.minimum(strata.sizes[example], tables.ROWS_PER_CELL * cells)
    # The errors of different strata average out, so the draws are shared among them.
    each = max(min(DRAWS / copies.sum(), DRAW_WORK / (copies @ cost)), DRAWS / 10 / copies.sum())
    draws = np.maximum(each * copies, 8).astype(np.int64)
    most = min(LISTED_PER_STRATUM, max(LISTED_TABLES // copies.size, 8))
    records = np.empty(copies.size, tables.SURVEY)
    values, chances = np.empty((2, copies.size, most))
    bounds, streams = margins.bounds[sparse], strata.streams(seed)[sparse]
    tables.survey_strata(strata.totals, bounds, streams, draws, values, chances, records)
    return Survey(records, values, chances)


def _exact_tail(strata: Strata, survey: Survey, varies: Array) -> float:
    """Convolve the listed strata on a fine lattice. Returns 0 if that would be too much work.

    The observed tables are rounded to the lattice as the listed ones are, so ties are counted.
    """
    pairs = strata.margins.pair_of_stratum
    listed = survey.records["listed"]
    terms = np.flatnonzero(varies[pairs])
    terms = terms[np.argsort(-listed[pairs[terms]], kind="stable")]  # the first costs nothing
    points = min(LATTICE_WORK / (listed[pairs[terms[1:]]].sum() + 12 * terms.size + 1), 1 << 16)
    if points < 250 * math.sqrt(terms.size):
        return 0.0
    used = np.arange(survey.values.shape[1]) < listed[:, None]
    values, starts = survey.values[used], np.cumsum(listed) - listed
    lowest = np.minimum.reduceat(values, starts)
    observed = strata.cell_terms[terms] - lowest[pairs[terms]]
    rounding = 1e-9 + ROUNDING * strata.cell_terms.sum()
    if observed.sum() < 2 * rounding:
        return 1.0
    width = observed.sum() / (points - math.pi / 10)  # irrational, so that nothing rounds from ½
    steps = np.rint(np.minimum((values - lowest.repeat(listed)) / width, 2 * points))
    bounds = np.column_stack([starts, starts + listed])[pairs[terms]]
    target = int(np.rint(observed / width).sum()) - int(rounding / width)
    return tables.lattice_tail(steps.astype(np.int64), survey.chances[used], bounds, target)


def permutation_log_pvalue(strata: Strata, permutations: int, seed: int) -> float:
    """Permute within strata. Ties count, and so does the observed table."""
    margins, streams = strata.margins, strata.streams(seed)
    observed = strata.cell_terms.sum()

    def count_as_extreme(batch: slice) -> int:
        sums = np.zeros(batch.stop - batch.start)
        states = streams ^ np.uint64(batch.start * 0xD1342543DE82EF95 % 2**64)
        tables.sample_strata(strata.totals, margins.bounds, margins.copies, states, sums)
        return int((sums >= observed - 1e-9 - ROUNDING * observed).sum())

    batches = spans(permutations, min(PERMUTATION_BATCH, int(DRAW_WORK) // strata.df))
    extreme = sum(map_threads(count_as_extreme, batches, 30 * permutations * strata.df))
    return log_share(extreme + 1, permutations + 1)

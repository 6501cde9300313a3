"""The law of tables shaped [stratum, x, y] under independence, given each stratum's margins."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mitables.kernels import tables
from mitables.kernels.jit import Array, spans
from mitables.tables.fourfold import corners

TIES = 1e-7  # relative, as in R's fisher.test
CORNER_ROUNDING = 1e-6  # in cases: values that are as far from the mean, on either side, tie
UNDERFLOW_DEVIATIONS = 40  # and as many cases again, since a rare cell has a longer tail
MOST_VARIANCE = 1e8  # of one table's corner, to list its values
MOST_CONVOLVED_VARIANCE = 5e4  # the work of convolving strata grows with it
MOST_LISTED_TABLES = 200_000
MOST_DRAWN_CASES = 1e9  # numpy's limit
MOST_DRAWS, LEAST_DRAWS = 9_999, 199
DRAW_BUDGET = 3e6  # in cells, or cases if they are fewer
BATCH_CELLS = 2_000_000


class CornerLaw(NamedTuple):
    """Of the last cell of 2 × 2 tables, summed over strata, less its mean."""

    values: Array
    chances: Array
    observed: float

    def tail(self, alternative: str) -> float:
        """Two-sided, it is by distance from the mean, as for X²."""
        gaps = sided(self.values, alternative) - sided(np.array(self.observed), alternative)
        return min(float(self.chances[gaps >= -CORNER_ROUNDING].sum()), 1.0)

    def fisher(self, alternative: str) -> float:
        if alternative != "two-sided":
            return self.tail(alternative)
        own = self.chances[np.abs(self.values - self.observed) < 0.5].sum()
        return min(float(self.chances[self.chances <= own * (1 + TIES)].sum()), 1.0)


def sided(signed: Array, alternative: str) -> Array:
    """A signed statistic, turned so that greater is more extreme."""
    return {"two-sided": np.abs, "greater": np.positive, "less": np.negative}[alternative](signed)


def corner_law(counts: Array) -> CornerLaw | None:
    """None if there are too many cases to list."""
    (a, b), (c, d) = corners(counts)
    n = a + b + c + d
    means = (c + d) * (b + d) / n
    variances = means * (a + b) * (a + c) / (n * (n - 1))
    if variances.sum() > (MOST_VARIANCE if len(counts) == 1 else MOST_CONVOLVED_VARIANCE):
        return None
    reaches = UNDERFLOW_DEVIATIONS * (np.sqrt(variances) + 4)
    starts = np.maximum(d - np.minimum(a, d), np.floor(means - reaches))
    stops = np.minimum(d + np.minimum(b, c), np.ceil(means + reaches))
    chances = np.ones(1)
    least = 0.0
    for k, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        moved = np.arange(start, stop) - d[k]
        odds = (b[k] - moved) * (c[k] - moved) / ((a[k] + moved + 1) * (d[k] + moved + 1))
        logs = np.concatenate([[0], np.log(odds).cumsum()])
        own = np.exp(logs - logs.max())
        chances = np.convolve(chances, own / own.sum())
        kept = np.flatnonzero(chances > 1e-300)
        chances = chances[kept[0] : kept[-1] + 1]
        least += start + kept[0]
    values = least + np.arange(chances.size) - means.sum()
    return CornerLaw(values, chances, float(d.sum() - means.sum()))


def listed_fisher(table: Array) -> float | None:
    """Fisher's p-value for one table, or None if its margins allow too many to list."""
    rows, columns = (np.sort(totals[totals > 0]) for totals in (table.sum(1), table.sum(0)))
    values, chances = np.empty((2, MOST_LISTED_TABLES))
    found = tables.enumerate_tables(rows, columns, values, chances)
    if not found:
        return None
    of_margins = gammaln(rows + 1).sum() + gammaln(columns + 1).sum() - gammaln(rows.sum() + 1)
    rounding = TIES + 1e-14 * gammaln(rows.sum() + 1)
    own = np.exp(of_margins - gammaln(table + 1).sum() + rounding)
    return min(float(chances[:found][chances[:found] <= own].sum()), 1.0)


def draws_for(work: float) -> int:
    return int(np.clip(DRAW_BUDGET / work, LEAST_DRAWS, MOST_DRAWS))


def random_tables(counts: Array, seed: int) -> Iterator[Array]:
    """Batches of tables with the same margins, shaped [draw, stratum, x, y]."""
    rng = np.random.default_rng(seed)
    n = counts.sum()
    draw = _shuffled if n < 2 * counts.size else _cell_by_cell
    for batch in spans(draws_for(min(n, counts.size)), max(BATCH_CELLS // counts.size, 1)):
        yield draw(counts, batch.stop - batch.start, rng)


def _shuffled(counts: Array, draws: int, rng: np.random.Generator) -> Array:
    strata, x, y = np.unravel_index(np.arange(counts.size).repeat(counts.ravel()), counts.shape)
    shuffled = y[np.argsort(strata + rng.random((draws, y.size)), axis=1)]
    shape = (draws, *counts.shape)
    cells = np.ravel_multi_index((np.arange(draws)[:, None], strata, x, shuffled), shape)
    return np.bincount(cells.ravel(), minlength=draws * counts.size).reshape(shape)


def _cell_by_cell(counts: Array, draws: int, rng: np.random.Generator) -> Array:
    drawn = np.empty((draws, *counts.shape), np.int64)
    left = np.tile(counts.sum(axis=1), (draws, 1, 1))
    for i, wanted in enumerate(counts.sum(axis=2).T[:-1]):
        later = left.sum(axis=-1)
        for j in range(counts.shape[2]):
            later -= left[..., j]
            drawn[..., i, j] = rng.hypergeometric(left[..., j], later, wanted)
            wanted = wanted - drawn[..., i, j]
        left -= drawn[..., i, :]
    drawn[..., -1, :] = left
    return drawn

"""The conditional score test of partial association: the generalised Cochran–Mantel–Haenszel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.errors import DataError
from mitables.inference.montecarlo import affordable_draws, simulated_log_pvalue
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.kernels.partial import PARTIAL, score_partial

LEAST_VARIANCE = 2.0  # of every summed count, for the statistic to be χ²
FAR_TAIL = math.log(0.005)
DRAW_BUDGET = 3e5  # in cells
MOST_DRAWN_CASES = 1e9
MOST_PAIRS = 4_000


@dataclass(frozen=True, eq=False)
class CommonScore:
    """The X × Y counts summed over strata, against their null law given each stratum's margins."""

    counts: Array  # [stratum, x, y]
    df: int

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        strata, height, width = self.counts.shape
        if height * width > MOST_PAIRS:
            raise DataError(
                f"The Cochran–Mantel–Haenszel test takes at most {MOST_PAIRS:,} pairs of levels, "
                f"and this table has {height:,} × {width:,}. Merge levels, or use mi_test."
            )
        sizes = self.counts.sum(axis=(1, 2)).astype(float)
        rows, columns = (self.counts.sum(axis=axis) / sizes[:, None] for axis in (2, 1))
        down, across = (
            shares[:, :, None] * (np.eye(shares.shape[1]) - shares[:, None, :])
            for shares in (rows, columns)
        )
        # A stratum of fractional counts may hold less than one case, and then has no variance.
        scales = np.divide(sizes**2, sizes - 1, out=np.zeros(strata), where=sizes > 1)
        covariance = np.tensordot(down * scales[:, None, None], across, (0, 0))
        means = ((rows.T * sizes) @ columns).ravel()
        return means, covariance.transpose(0, 2, 1, 3).reshape(means.size, -1)

    @cached_property
    def _whitening(self) -> Array:
        covariance = self._moments[1]
        spreads = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
        values, vectors = np.linalg.eigh(covariance / spreads / spreads[:, None])
        kept = (np.arange(values.size) >= values.size - self.df) & (values > 1e-14)
        return vectors[:, kept] / np.sqrt(values[kept]) / spreads[:, None]

    def _statistics(self, sums: Array) -> Array:
        return (((sums - self._moments[0]) @ self._whitening) ** 2).sum(axis=-1)

    @property
    def statistic(self) -> float:
        return float(self._statistics(self.counts.sum(axis=0).ravel()))

    def log_pvalue(self, seed: int) -> float:
        """From χ², or on rare levels by permutation. Far out, where both fail, by a partition."""
        if self._moments[1].diagonal().min() >= LEAST_VARIANCE:
            tail = float(chi2_log_tail(self.statistic, self.df))
            return tail if tail > FAR_TAIL else min(self._partitioned(), FAR_TAIL)
        if self.counts.sum() >= MOST_DRAWN_CASES:
            return self._partitioned()
        most = affordable_draws(self.counts.size / DRAW_BUDGET)
        tail = simulated_log_pvalue(self._gaps(seed, most // 20 + 1), most, self.statistic, 0) or 0
        return tail if tail > -math.log(most) else self._partitioned()

    def _gaps(self, seed: int, batch: int) -> Iterator[float]:
        """Draw the strata cell by cell, a batch of tables at a time."""
        rng, observed = np.random.default_rng(seed), self.statistic
        rows, columns = self.counts.sum(axis=2).T, self.counts.sum(axis=1).T
        while True:
            left = columns[:, None, :].repeat(batch, axis=1)
            sums = np.empty((batch, len(rows), len(columns)))
            for i, wanted in enumerate(rows[:-1]):
                later = left.sum(axis=0)
                for j, column in enumerate(left):
                    later -= column
                    drawn = rng.hypergeometric(column, later, wanted)
                    column -= drawn
                    sums[:, i, j], wanted = drawn.sum(axis=1), wanted - drawn
            sums[:, -1] = left.sum(axis=2).T
            yield from (self._statistics(sums.reshape(batch, -1)) - observed).tolist()

    def _partitioned(self) -> float:
        counts = np.ascontiguousarray(self.counts.transpose(1, 2, 0)[None], float)
        levels, classes = (np.argsort(counts[0].sum(axis=(a, 2)), kind="stable") for a in (1, 0))
        out = np.empty(1, PARTIAL)
        scores = np.full((1, levels.size), np.nan)
        score_partial(counts, counts[0].sum(axis=0), levels[None], classes, scores, out)
        return float(chi2_log_tail(out["par"].item(), out["par_df"].item()))

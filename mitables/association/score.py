"""The conditional score test of partial association: the generalised Cochran–Mantel–Haenszel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.association.summed import SummedCounts
from mitables.inference.montecarlo import affordable_draws, simulated_log_pvalue
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.kernels.partial import PARTIAL, score_partial
from mitables.kernels.tables import sample_sums
from mitables.simulated import log_share

LEAST_VARIANCE = 2.0  # of every summed count, for the statistic to be χ²
FAR_TAIL = math.log(0.005)
DRAW_BUDGET = 3e5  # in cells
MOST_DRAWN_CASES = 1e9


@dataclass(frozen=True, eq=False)
class CommonScore:
    """The X × Y counts summed over strata, against their null law given each stratum's margins."""

    counts: Array  # [stratum, x, y]
    df: int

    @cached_property
    def _law(self) -> SummedCounts:
        return SummedCounts.of(self.counts, self.df)

    @property
    def statistic(self) -> float:
        return float(self._law.distances(self.counts.sum(axis=0)[None]).item())

    def log_pvalue(self, seed: int) -> float:
        """From χ², or on rare levels by permutation. Far out, where both fail, by a partition."""
        if self._law.variances.min() >= LEAST_VARIANCE:
            tail = float(chi2_log_tail(self.statistic, self.df))
            return tail if tail > FAR_TAIL else min(self._partitioned(), FAR_TAIL)
        if self.counts.sum() >= MOST_DRAWN_CASES:
            return self._partitioned()
        most = affordable_draws(self.counts.size / DRAW_BUDGET)
        tail = simulated_log_pvalue(self._gaps(seed, most // 20 + 1), most, self.statistic, 0) or 0
        if tail > -math.log(most):
            return tail
        # No draw was as extreme. The partition may sharpen that finding, but never undo it.
        return min(self._partitioned(), log_share(1, most + 1))

    def _gaps(self, seed: int, batch: int) -> Iterator[float]:
        state = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        observed = self.statistic
        rows, columns = (np.ascontiguousarray(self.counts.sum(axis), np.int64) for axis in (2, 1))
        while True:
            sums = np.zeros((batch, *self.counts.shape[1:]))
            sample_sums(rows, columns, state, sums)
            yield from (self._law.distances(sums) - observed).tolist()

    def _partitioned(self) -> float:
        counts = np.ascontiguousarray(self.counts.transpose(1, 2, 0)[None], float)
        levels, classes = (np.argsort(counts[0].sum(axis=(a, 2)), kind="stable") for a in (1, 0))
        out = np.empty(1, PARTIAL)
        scores = np.full((1, levels.size), np.nan)
        score_partial(counts, counts[0].sum(axis=0), levels[None], classes, scores, out)
        return float(chi2_log_tail(out["par"].item(), out["par_df"].item()))

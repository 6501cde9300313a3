"""Three tests of each candidate given the strata, cheap for all and exact for the few that matter.

CMI sees any association, Par one that the strata share, and trend a monotone one. They split α
between them, and a candidate's p-value is the least of the three, each over its share.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mitables.inference.calibration import calibrated_log_pvalue
from mitables.inference.strata import Strata
from mitables.inference.tails import gamma_log_tail
from mitables.kernels import moments, partial
from mitables.kernels.information import INFORMATION
from mitables.kernels.jit import Array
from mitables.progress import Progress
from mitables.selection.counting.memory import Counter
from mitables.selection.problem import RESPONSE, Problem, counts_of, information

TESTS = ("cmi", "par", "trend")
# Each test's share of α, by whether there are strata and whether the candidate has a scale.
# Without strata Par is the CMI over again.
_SHARES = np.array([[[1, 0, 0], [0.5, 0, 0.5]], [[0.35, 0.65, 0], [0.2, 0.15, 0.6]]])
_LOG_COSTS = -np.log(_SHARES, where=_SHARES > 0, out=np.full(_SHARES.shape, -np.inf))
HOPELESS = 1.5  # standard deviations; the tail of a statistic nearer its mean is not worked out
LEAST_RETAINED = 0.5
_SCORES = np.dtype([("cmi", INFORMATION), ("null", moments.MOMENTS), ("parts", partial.PARTIAL)])


class Verdict(NamedTuple):
    log_pvalue: float
    test: str


class Screen:
    def __init__(
        self,
        problem: Problem,
        counter: Counter,
        given: Sequence[int],
        columns: Array,
        progress: Progress | None = None,
    ) -> None:
        self.columns, self._problem, self._progress = columns, problem, progress
        self._strata = counter.stratify(RESPONSE, given)
        totals = self._strata.totals
        self._class_order = np.argsort(totals.sum(axis=1), kind="stable")
        memo_rows = np.minimum(totals.sum(axis=0), moments.MEMO_ROWS) + 1
        self._memo_starts = np.cumsum(memo_rows) - memo_rows
        self._memo = np.full(memo_rows.sum(), -1.0, moments.MOMENTS)

        scores = self._strata.scan(columns, self._score)
        cmi, null, parts = scores["cmi"], scores["null"], scores["parts"]
        self.deviance, self.df = cmi["deviance"], cmi["df"]
        mean, variance = null["mean"], null["variance"]
        par, par_df = parts["par"], parts["par_df"]
        trend, trend_df = parts["trend"], parts["trend_df"]
        stratified = int(self._strata.occupied > 1)
        self._log_costs = _LOG_COSTS[stratified, (trend_df > 0).astype(int)].T
        self._log_costs += problem.log_choices[columns]

        # The variance is rough, so take a tail that is no heavier than χ²'s, and allow slack.
        scale = np.minimum(variance / np.maximum(mean, 1e-12), 2)
        excess = np.array([self.deviance - mean, par - par_df, trend - trend_df])
        variances = np.array([variance, 2 * par_df, 2 * trend_df])
        thirds = np.array([2 * scale * variance, 8 * par_df, 8 * trend_df])
        hopeful = (excess > HOPELESS * np.sqrt(variances)) | (columns.size == 1)
        self._logs = np.zeros(excess.shape)
        self._logs[hopeful] = gamma_log_tail(excess[hopeful], variances[hopeful], thirds[hopeful])
        self._logs[0] -= np.minimum(-0.4 * self._logs[0], 12) + 1
        #: about the share of the information that the strata leave for a test
        self.retained = max(1 - (self._strata.occupied - 1) / problem.n, LEAST_RETAINED)
        #: the par and trend log p-values as they would be, had the strata lost nothing
        self.restored = (self._logs[1:] / self.retained + self._log_costs[1:]).min(axis=0)
        self._logs += self._log_costs
        #: no more than each candidate's log p-value, but for the error of the screen
        self.bounds = np.minimum(self._logs[0], self.restored)

    def log_costs(self, i: int) -> Array:
        """What each of the i-th column's tests pays, for its share of α and for its cuts."""
        return self._log_costs[:, i]

    def directed(self, i: int) -> Verdict:
        """The stronger of the i-th column's par and trend tests."""
        return min(Verdict(float(self._logs[test, i]), TESTS[test]) for test in (1, 2))

    def cmi(self, i: int, to_beat: float) -> Verdict:
        """The i-th column's CMI test. It is calibrated only if it could beat that log p-value."""
        if self.df[i] == 0 or self._logs[0, i] >= to_beat:
            return Verdict(0.0, TESTS[0])
        strata = Strata.of_array(counts_of(self._strata, self.columns[i]))
        calibrated = calibrated_log_pvalue(strata, self._problem.settings.seed)[0]
        return Verdict(min(calibrated + self._log_costs[0, i], 0.0), TESTS[0])

    def _score(self, counts: Array, block: Array) -> Array:
        totals, out = self._strata.totals, np.empty(block.size, _SCORES)
        scores = self._problem.scores(block, counts.shape[1])
        # Rare levels are split off first, after the missing level of a scale.
        level_totals = counts.reshape(*counts.shape[:2], totals.size).sum(axis=2)
        level_totals[:, -1] *= ~np.isnan(scores[:, -1]) | np.isnan(scores[:, 0])
        orders = np.argsort(level_totals, axis=1, kind="stable")
        null, parts = np.empty(block.size, moments.MOMENTS), np.empty(block.size, partial.PARTIAL)
        moments.screen_moments(counts, totals, self._memo_starts, self._memo, null)
        partial.score_partial(counts, totals, orders, self._class_order, scores, parts)
        out["cmi"], out["null"], out["parts"] = information(counts, totals), null, parts
        if self._progress is not None:
            self._progress.advance(block.size)
        return out

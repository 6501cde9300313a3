"""The proper test of each pair that the screen kept."""

import heapq
import math

import numpy as np
from scipy.special import log_ndtr

from mitables.association.split import CommonFit
from mitables.data.dataset import Dataset
from mitables.data.scale import Scale
from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.inference.independence import Triple
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array, serial_blas
from mitables.selection.pairs.additive import (
    Interaction,
    Side,
    against_curves,
    is_affordable,
)
from mitables.selection.pairs.scan import log_pair_count
from mitables.selection.prepare import Prepared
from mitables.selection.problem import RESPONSE
from mitables.simulated import Simulated
from mitables.tables.cells import Cells

MOST_SHARING = 100  # pairs share the draws of one test, until a verdict on one is in doubt
DOUBTFUL = math.log(1e-3), math.log(0.25)  # adjusted p-values about the usual levels
SCREEN_ERROR = math.log(20)  # how far the screen may overstate a log p-value


class PairTester:
    """Takes PAIR records, in the screen's order."""

    def __init__(self, prepared: Prepared, dataset: Dataset) -> None:
        self._prepared = prepared
        self._problem = prepared.problem
        self._encoded = dataset.encoded
        self._weights = dataset.weights
        self._sides: dict[int, Side] = {}

    @serial_blas
    def all(self, pairs: Array) -> tuple[Array, list[Interaction]]:
        self._problem.settings.progress.start("Testing", pairs.size)
        return pairs, list(map(self._test, pairs, self._textbook(pairs)))

    @serial_blas
    def best(self, pairs: Array, top: int) -> tuple[Array, list[Interaction]]:
        """The `top` by p-value. Testing ends once the screen puts the rest far behind them."""
        self._problem.settings.progress.start("Testing", pairs.size)
        hopes = (log_ndtr(-pairs["rank"]) - SCREEN_ERROR).tolist()
        tests: list[Interaction] = []
        strengths: list[float] = []  # a heap of the leaders' −log p
        for pair, textbook, hope in zip(pairs, self._textbook(pairs), hopes, strict=True):
            if len(strengths) == top and strengths[0] > -hope:
                break
            tests.append(self._test(pair, textbook))
            push = heapq.heappush if len(strengths) < top else heapq.heappushpop
            push(strengths, -tests[-1].log_pvalue)
        order = np.argsort(np.round([test.log_pvalue for test in tests], 7), kind="stable")[:top]
        return pairs[order], [tests[place] for place in order]

    def _textbook(self, pairs: Array) -> list[Interaction]:
        deviances, dfs = pairs["deviance"], pairs["df"].astype(int)
        log_pvalues = chi2_log_tail(deviances, dfs)
        return list(map(Interaction, deviances.tolist(), dfs.tolist(), log_pvalues.tolist()))

    def _test(self, pair: np.void, textbook: Interaction) -> Interaction:
        self._problem.settings.progress.advance(1)
        columns = int(pair["first"]), int(pair["second"])
        if self._prepared.binned.keys().isdisjoint(columns):
            fitted = ExpectedCounts(pair["cells"], pair["least_fitted"], pair["sum_of_reciprocals"])
            if fitted.least > 0 and chi2_is_accurate(fitted, textbook.df):
                return textbook
        first, second = map(self._side, columns)
        cells = self._cells(first, second)
        has_bins = first.is_binned or second.is_binned
        if has_bins and is_affordable(first, second, cells.sizes[0]):
            return against_curves(cells, first, second)
        return self._in_table(cells)

    def _in_table(self, cells: Cells) -> Interaction:
        """As `two_step_test` tests "response ~ first | second"."""
        problem = self._problem
        fit = CommonFit.of(Triple(cells, [0], [1], [2]))
        if not problem.origin.are_cases:  # it serves only to rank the pairs
            return Interaction(fit.deviance, fit.df, fit.textbook_log_pvalue)
        log_pairs = log_pair_count(problem)
        sharing = min(round(math.exp(log_pairs)), MOST_SHARING)
        log_pvalue = fit.tail(problem.settings.seed, sharing=sharing).log_pvalue
        if sharing > 1 and _is_in_doubt(log_pvalue, log_pairs):
            log_pvalue = fit.tail(problem.settings.seed).log_pvalue
        return Interaction(fit.deviance, fit.df, log_pvalue)

    def _side(self, column: int) -> Side:
        if column not in self._sides:
            codes, size = self._encoded.column(column), self._encoded.scales[column].size
            if column in self._prepared.binned:
                unbinned = self._prepared.keep([RESPONSE, column]).rows.encoded
                self._sides[column] = Side.of_bins(codes, unbinned, self._weights, self._problem.n)
            else:
                self._sides[column] = Side.of_levels(codes, size)
        return self._sides[column]

    def _cells(self, first: Side, second: Side) -> Cells:
        encoded = self._encoded
        codes = np.array([encoded.column(RESPONSE), first.codes, second.codes])
        sizes = encoded.scales[RESPONSE].size, first.bins.size, second.bins.size
        scales = [Scale.of_labels(range(size)) for size in sizes]
        names = ["the response", "a column", "its partner"]
        return Cells.count(names, scales, codes, self._weights, self._problem.origin)


def _is_in_doubt(log_pvalue: float, log_pairs: float) -> bool:
    """Whether more draws could move a simulated p-value across a usual level, once adjusted."""
    if not isinstance(log_pvalue, Simulated):
        return False
    adjusted, reach = log_pvalue + log_pairs, 2 * log_pvalue.error
    return adjusted + reach > DOUBTFUL[0] and adjusted - reach < DOUBTFUL[1]

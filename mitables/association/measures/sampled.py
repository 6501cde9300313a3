"""An association under a survey design: errors from the covariance of its cells, and F tests."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from mitables.association.measures import formulas
from mitables.association.measures.catalogue import AGREEMENT, MEASURES, NOMINAL, Estimates
from mitables.association.measures.conditional import sided
from mitables.association.measures.crossing import Crossing
from mitables.association.measures.formulas import total
from mitables.association.measures.limits import effective_limits
from mitables.association.measures.pooled import POOLED
from mitables.inference.few_clusters import CellLeverage, Worth
from mitables.inference.independence import independence_test
from mitables.inference.rao_scott import (
    LEAST_EFFECT,
    RAO_SCOTT,
    RaoScott,
    SampledCells,
    has_variance,
    linearised_errors,
)
from mitables.kernels.jit import Array

STEP = 1e-5  # of a count, for a central difference: its error and its rounding are both near 1e-10


class SurveyOutcome(NamedTuple):
    term: str
    statistic: float  # F
    df: float
    num_df: float
    den_df: float
    pvalue: float
    method: str
    alternative: str = "two-sided"


@dataclass(frozen=True, eq=False)
class SampledCrossing:
    crossing: Crossing
    rows: SampledCells

    def tests(self, alternative: str) -> tuple[SurveyOutcome, ...]:
        crossing = self.crossing
        general = independence_test(crossing.triple, "auto", 1, 0)
        outcomes = [_outcome("pearson", general.df, general.rao_scott)]
        if crossing.is_ordinal or crossing.is_fourfold:
            outcomes.append(self._linear_test("trend", self._trend(), alternative))
        if crossing.ratings is not None:
            outcomes.append(self._linear_test("symmetry", self._asymmetries(), alternative))
        return tuple(outcomes)

    @np.errstate(divide="ignore", invalid="ignore")
    def measure(self, term: str, level: float) -> Estimates:
        """In each stratum."""
        measure = MEASURES[term]
        counts = self.crossing.tables[term]
        estimate = measure.of(counts, level, are_cases=False).estimate
        n = total(counts)
        gradient = measure.formula(counts / n).gradient
        slopes = (gradient - total(counts / n * gradient)) / n
        places = self._places.tables[term].reshape(len(counts), -1)
        blocks = self._covariance[places[:, :, None], places[:, None, :]]
        slopes = slopes.reshape(places.shape)
        error = np.sqrt(np.maximum(np.einsum("si,sij,sj->s", slopes, blocks, slopes), 0))
        effect = error[:, None, None] ** 2 / (formulas.variance(counts / n, gradient) / n)
        is_known = (effect > LEAST_EFFECT) & np.isfinite(effect)
        error = np.where(is_known.ravel(), error, np.nan)
        influences = np.zeros((len(self._covariance), len(counts)))
        influences[places, np.arange(len(counts))[:, None]] = slopes
        of_means = term in NOMINAL or (self.crossing.is_fourfold and term not in AGREEMENT)
        worth = self._worth(influences, of_means=of_means)
        if term not in NOMINAL:
            return _with_limits(estimate, error, worth, level, measure.is_ratio)
        t_levels = 2 * ndtr(stdtrit(worth.df, (1 + level) / 2)) - 1
        effect = np.where(is_known, effect / worth.share[:, None, None], 1)
        low, high = effective_limits(term, counts / effect, t_levels[:, None, None])
        limits = np.minimum(low, estimate), np.maximum(high, estimate)
        return Estimates(estimate, error, *np.where(is_known.ravel(), limits, np.nan))

    @np.errstate(divide="ignore", invalid="ignore")
    def pooled(self, term: str, level: float) -> Estimates:
        counts = self.crossing.counts
        is_ratio = MEASURES[term].is_ratio

        def value(changes: Array) -> Array:
            estimate = POOLED[term](counts + changes.reshape(-1, *counts.shape), level).estimate
            return np.log(estimate) if is_ratio else estimate

        occupied = np.flatnonzero(counts)
        steps = np.diag(STEP * counts.ravel())[occupied]
        slopes = np.zeros(counts.size + 1)
        slopes[occupied + 1] = (value(steps) - value(-steps)) / (2 * steps.sum(axis=1))
        for_cases = slopes[1:] ** 2 @ counts.ravel()
        error = linearised_errors(np.array([slopes @ self._covariance @ slopes]), for_cases)
        error[error == 0] = np.nan  # an estimate on its bound
        worth = self._worth(slopes[:, None], of_means=False)
        estimate = POOLED[term](counts[None], level).estimate
        return _with_limits(estimate, error, worth, level, is_ratio)

    def _worth(self, influences: Array, *, of_means: bool) -> Worth:
        """From influences [place, estimate]. Each case has the mean square of its row's.

        A measure `of_means` compares the rows' own distributions, and so has fitted each row.
        """
        counts = self.crossing.counts.reshape(-1, self.crossing.counts.shape[-1])
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        by_row = np.nan_to_num(influences[1:], posinf=0, neginf=0).reshape(*counts.shape, -1)
        squared = np.einsum("ry,rye->re", shares, by_row**2)
        leverage = self._leverage_of_rows
        return leverage.each_of_means(squared) if of_means else leverage.each_alone(squared)

    @cached_property
    def _leverage_of_rows(self) -> CellLeverage:
        strata, height, width = self.crossing.counts.shape
        rows = replace(self.rows, cells=(self._numbered.cells - 1) // width)
        return rows.leverage(np.arange(strata * height))

    @cached_property
    def _places(self) -> Crossing:
        """With each cell's number from 1 as its count, so that 0 is a cell that cannot occur."""
        counts = self.crossing.counts
        return replace(self.crossing, counts=np.arange(1, counts.size + 1).reshape(counts.shape))

    @cached_property
    def _covariance(self) -> Array:
        """Of the weighted counts, by `_places`."""
        return self._numbered.covariance(np.arange(self.crossing.counts.size + 1))

    @cached_property
    def _numbered(self) -> SampledCells:
        places = self._places.counts[self.crossing.positions]
        return replace(self.rows, cells=places[self.rows.cells])

    def _trend(self) -> Array:
        """[1, place]: the product of the scores, each centred in its stratum."""
        assert self.crossing.scores is not None
        x, y = formulas.centred_scores(self.crossing.counts, *self.crossing.scores)
        return np.append(0, x * y)[None]

    def _asymmetries(self) -> Array:
        """[pair, place]: each cell less its mirror. Strata of 2 × 2 share a direction, so pool."""
        square = self._places.square
        rows, columns = np.triu_indices(square.shape[-1], 1)
        above, below = square[:, rows, columns].ravel(), square[:, columns, rows].ravel()
        pairs = np.arange(above.size) if rows.size > 1 else np.zeros(above.size, int)
        contrasts = np.zeros((pairs.max() + 1, self.crossing.counts.size + 1))
        contrasts[pairs, above] = 1
        contrasts[pairs, below] = -1
        return contrasts

    def _linear_test(self, term: str, contrasts: Array, alternative: str) -> SurveyOutcome:
        """That these sums of the counts, which share no cell, are all zero."""
        counts = np.append(0, self.crossing.counts)
        variances = contrasts**2 @ counts
        contrasts = contrasts[variances > 0] / np.sqrt(variances[variances > 0])[:, None]
        sums = contrasts @ counts
        effects = contrasts @ self._covariance @ contrasts.T
        test = None
        if has_variance(effects):
            worth = self._numbered.leverage(np.arange(counts.size)).joint(contrasts.T)
            test = RaoScott.of(float(sums @ sums), sums.size, effects, worth)
        outcome = _outcome(term, sums.size, test)
        has_direction = term == "trend" or self.crossing.is_fourfold
        if test is None or alternative == "two-sided" or not has_direction:
            return outcome
        t = sided(np.copysign(np.sqrt(test.statistic), sums[0]), alternative)
        return outcome._replace(pvalue=float(stdtr(test.den_df, -t)), alternative=alternative)


def _with_limits(
    estimate: Array, error: Array, worth: Worth, level: float, is_ratio: bool
) -> Estimates:
    """By t: on the log of a ratio, and on Fisher's z of a measure from −1 to 1."""
    reach = np.outer([-1, 1], worth.margins(error, level))
    if is_ratio:
        return Estimates(estimate, error, *(estimate * np.exp(reach)))
    limits = np.tanh(np.arctanh(estimate) + reach / (1 - estimate**2))
    return Estimates(estimate, error, *limits)


def _outcome(term: str, df: int, test: RaoScott | None) -> SurveyOutcome:
    if test is None:
        return SurveyOutcome(term, np.nan, df, np.nan, np.nan, np.nan, "untestable")
    pvalue = float(np.exp(test.log_pvalue))
    return SurveyOutcome(term, test.statistic, df, test.num_df, test.den_df, pvalue, RAO_SCOTT)

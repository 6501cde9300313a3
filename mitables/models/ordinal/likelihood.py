"""The likelihood of the cumulative logit, logit P(Y ≤ j) = threshold_j − x·β − offset.

The design's first column is the intercept, and the thresholds take its place: the coefficients are
the thresholds, and then one for each other column. Every class must have a case.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, xlogy

from mitables.kernels.jit import Array
from mitables.models.likelihood import Cholesky, Likelihood, Point


def class_probabilities(thresholds: Array, linear: Array) -> Array:
    """[pattern, class], as products, since differences lose the small ones to rounding."""
    bounds = np.concatenate([[-np.inf], thresholds, [np.inf]])
    cuts = bounds - linear[:, None]
    return expit(cuts[:, 1:]) * expit(-cuts[:, :-1]) * -np.expm1(-np.diff(bounds))


class CumulativeLikelihood(Likelihood):
    @property
    def cuts(self) -> int:
        return self.counts.shape[1] - 1

    def at(self, coefficients: Array) -> "CumulativePoint":
        return CumulativePoint(self, coefficients)

    def start(self) -> Array:
        totals = self.counts.sum(axis=0)
        if not (totals.all() and self.columns.intercept):
            raise ValueError("A cumulative logit needs an intercept, and a case in every class.")
        below = np.cumsum(totals)[:-1]
        linear = np.zeros(len(self.counts)) if self.offset is None else -self.offset
        return self._imitating(np.log(below / (totals.sum() - below)), linear)

    def start_near(self, other: Point) -> Array:
        thresholds = other.coefficients[: self.cuts]
        return self._imitating(thresholds, thresholds[0] - other.linear[:, 0])

    def owners(self, width: int) -> Array:
        return np.concatenate([np.zeros(self.cuts, int), np.arange(1, width)])

    def contrasts(self, transform: Array) -> Array:
        contrasts = np.eye(self.cuts + len(transform) - 1)
        contrasts[: self.cuts, self.cuts :] = -transform[0, 1:]
        contrasts[self.cuts :, self.cuts :] = transform[1:, 1:]
        return contrasts

    def restraint(self, alive: Array) -> Array:
        """A cut is held in place if it has a living cell on each side."""
        some_below = np.logical_or.accumulate(alive, axis=1)[:, :-1]
        some_above = np.logical_or.accumulate(alive[:, ::-1], axis=1)[:, -2::-1]
        held = (some_below & some_above).astype(float)
        return self.information(held, np.zeros(self.cuts - 1))

    def information(self, own: Array, between: Array) -> Array:
        """From weights [pattern, cut] on each cut's log-odds, and on the gaps between cuts."""
        gaps = np.diff(np.eye(self.cuts), axis=0)
        thresholds = np.diag(own.sum(axis=0)) + gaps.T @ (between[:, None] * gaps)
        cross = -self.columns.sums(own)[:, 1:]
        slopes = self.columns.grams(own.sum(axis=1, keepdims=True))[1:, 1:, 0]
        return np.block([[thresholds, cross], [cross.T, slopes]])

    def _imitating(self, thresholds: Array, linear: Array) -> Array:
        slopes = Cholesky.of(self.columns.gram).solve(self.columns.sums(linear[:, None])[0])
        intercept = slopes[0] * self.columns.intercept
        return np.concatenate([thresholds - intercept, slopes[1:]])


@dataclass(frozen=True, eq=False)
class CumulativePoint(Point):
    """A class's log-probability is log F(upper cut) + log F(−lower cut) + log(1 − exp(−gap)).

    So the likelihood is that of a binary logit at each cut, of the classes on its two sides, and a
    term for each gap between thresholds. The information is the observed one, as in `MASS::polr`.
    """

    likelihood: CumulativeLikelihood
    coefficients: Array

    @property
    def thresholds(self) -> Array:
        return self.coefficients[: self.likelihood.cuts]

    @cached_property
    def linear(self) -> Array:
        slopes = np.append(0, self.coefficients[self.likelihood.cuts :])
        return self.thresholds - self.likelihood.columns.times(slopes[None])

    @cached_property
    def _sides(self) -> tuple[Array, Array]:
        """The probabilities [pattern, cut] of being below each cut, and above it."""
        offset = self.likelihood.offset
        log_odds = self.linear if offset is None else self.linear - offset[:, None]
        return expit(log_odds), expit(-log_odds)

    @cached_property
    def fitted(self) -> Array:
        below, above = self._sides
        fitted = np.ones(self.likelihood.counts.shape)
        fitted[:, :-1] = below
        fitted[:, 1:] *= above
        fitted[:, 1:-1] *= -np.expm1(-np.diff(self.thresholds))
        return fitted

    @cached_property
    def log_likelihood(self) -> float:
        if (np.diff(self.thresholds) <= 0).any():
            return -math.inf
        return float(xlogy(self.likelihood.counts, self.fitted).sum())

    @cached_property
    def gradient(self) -> Array:
        counts = self.likelihood.counts
        residuals = self._residuals(counts, slice(None))
        thresholds = residuals.sum(axis=0) - self._gap_scores(counts.sum(axis=0))
        slopes = -self.likelihood.columns.sums(residuals.sum(axis=1, keepdims=True))[0, 1:]
        return np.concatenate([thresholds, slopes])

    def case_scores(self, patterns: Array, classes: Array) -> Array:
        """[row, coefficient]: the gradient for one case of each row's pattern and class."""
        counts = classes[:, None] == np.arange(self.likelihood.cuts + 1)
        residuals = self._residuals(counts, patterns)
        columns = self.likelihood.columns.values[patterns, 1:]
        slopes = -residuals.sum(axis=1, keepdims=True) * columns
        return np.hstack([residuals - self._gap_scores(counts), slopes])

    def _residuals(self, counts: Array, patterns: Array | slice) -> Array:
        """Of the binary logit at each cut."""
        below, above = self._sides
        return counts[:, :-1] * above[patterns] - counts[:, 1:] * below[patterns]

    def _gap_scores(self, counts: Array) -> Array:
        """What the terms for the gaps take from each threshold's score."""
        return np.diff(counts[..., 1:-1] * self._gap_odds, prepend=0, append=0)

    @cached_property
    def information(self) -> Array:
        own, between = self._weights
        return self.likelihood.information(own, between.sum(axis=0))

    @property
    def leverages(self) -> Array:
        columns = self.likelihood.columns
        cuts = self.likelihood.cuts
        covariance = self.factor.inverse
        thresholds = covariance[:cuts, :cuts]
        cross = np.pad(covariance[:cuts, cuts:], ((0, 0), (1, 0)))
        slopes = np.pad(covariance[cuts:, cuts:], (1, 0))[:, :, None]
        of_cuts = np.diag(thresholds) - 2 * columns.times(cross) + columns.quadratics(slopes)
        of_gaps = np.diag(np.diff(np.diff(thresholds, axis=0), axis=1))
        own, between = self._weights
        return (own * of_cuts).sum(axis=1) + between @ of_gaps

    @property
    def _gap_odds(self) -> Array:
        gaps = np.diff(self.thresholds)
        return np.exp(-gaps) / -np.expm1(-gaps)

    @property
    def _weights(self) -> tuple[Array, Array]:
        """Each pattern's curvature in the log-odds at each cut, and in each gap."""
        counts = self.likelihood.counts
        below, above = self._sides
        own = (counts[:, :-1] + counts[:, 1:]) * below * above
        return own, counts[:, 1:-1] * self._gap_odds * (1 + self._gap_odds)

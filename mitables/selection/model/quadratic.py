"""The log-likelihood near a fit, as a quadratic. It says which changes are worth a refit.

A *lane* is one linear predictor: a multinomial logit has one for each class but the first.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.columns import Columns
from mitables.models.likelihood import Cholesky
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.maximum import Maximum
from mitables.models.score import ScoreTest

RIDGE = 1e-10  # of each diagonal, so that aliased columns can be solved for
NEGLIGIBLE = 1e-4  # information, on columns of order one: that of a ten-thousandth of a case


@dataclass(frozen=True, eq=False)
class Slope:
    """What the likelihood says of some columns, given others."""

    score: Array  # [column, lane]
    information: Array  # [column, lane, column, lane]

    def along(self, basis: Array) -> "Slope":
        """Of the combinations [new column, column]."""
        half = np.tensordot(basis, self.information, (1, 0))
        return Slope(basis @ self.score, np.tensordot(half, basis, (2, 1)).transpose(0, 1, 3, 2))

    def given(self, basis: Array) -> "Slope":
        """With these combinations fitted."""
        size = self.score.size
        root = self.along(basis).inverse_root
        cross = root.T @ np.tensordot(basis, self.information, (1, 0)).reshape(-1, size)
        score = (root.T @ (basis @ self.score).ravel()) @ cross
        return Slope(
            self.score - score.reshape(self.score.shape),
            self.information - (cross.T @ cross).reshape(self.information.shape),
        )

    @property
    def test(self) -> ScoreTest:
        """The fall in deviance that fitting the columns promises."""
        scores = self.score.ravel() @ self.inverse_root
        return ScoreTest(float(scores @ scores), scores.size)

    @cached_property
    def inverse_root(self) -> Array:
        size = self.score.size
        variances, directions = np.linalg.eigh(self.information.reshape(size, size))
        usable = variances > NEGLIGIBLE + 100 * RIDGE * variances.max(initial=0)
        return directions[:, usable] / np.sqrt(variances[usable])


class Quadratic:
    """An ordinal logit's thresholds are taken to move as one, like an intercept."""

    def __init__(self, columns: Columns, maximum: Maximum) -> None:
        likelihood, fitted = maximum.point.likelihood, maximum.fitted
        self._columns = columns
        self._trials = likelihood.trials
        coefficients = np.nan_to_num(maximum.coefficients)
        self._ridits: Array | None = None
        if isinstance(likelihood, LogitLikelihood):
            self._shares = fitted[:, 1:]
            self._residuals = likelihood.counts[:, 1:] - self._trials[:, None] * self._shares
            self._own = self._trials[:, None] * self._shares * (1 - self._shares)
        else:
            ridits = 2 * np.cumsum(fitted, axis=1) - fitted - 1
            self._ridits = ridits
            self._shares = np.zeros((len(fitted), 1))
            self._residuals = (likelihood.counts * ridits).sum(axis=1, keepdims=True)
            self._own = (self._trials * (fitted * ridits**2).sum(axis=1))[:, None]
            coefficients = coefficients[-columns.width :]
        self.lanes = self._own.shape[1]
        self.coefficients = coefficients.reshape(self.lanes, -1).T  # [column, lane]
        if self.lanes == 1:
            information = columns.grams(self._own)[:, :, 0]
        else:
            information = LogitLikelihood(columns, likelihood.counts).information(
                fitted, self._trials
            )
        self._information = information + np.diag(RIDGE * (np.diag(information) + 1))

    def of_columns(self, block: Array) -> Slope:
        """Of adding these columns [column, pattern]."""
        return self._projected(block)[0]

    def case_scores(self, block: Array, patterns: Array, classes: Array) -> Array:
        """[row, direction]: what one case of each row says of adding these columns.

        Over independent cases, the directions' totals would be uncorrelated and of variance 1.
        """
        if self._ridits is None:
            residuals = (classes[:, None] == 1 + np.arange(self.lanes)) - self._shares[patterns]
        else:
            residuals = self._ridits[patterns, classes][:, None]
        slope, regression = self._projected(block)
        root = slope.inverse_root
        new = root.reshape(len(block), self.lanes, root.shape[1])
        old = (regression @ root).reshape(self.lanes, self._columns.width, root.shape[1])
        scores = np.zeros((patterns.size, root.shape[1]))
        for lane in range(self.lanes):
            left = block.T @ new[:, lane] - self._columns.times(old[lane].T)
            scores += residuals[:, lane, None] * left[patterns]
        return scores

    def _projected(self, block: Array) -> tuple[Slope, Array]:
        """The columns' slope, and the regression of their scores on the fitted ones."""
        width, lanes = len(block), self.lanes
        own = np.empty((width, lanes, width, lanes))
        cross = np.empty((width, lanes, lanes, self._columns.width))
        for lane, weights in enumerate(self._weights):
            weighted = (block[:, None] * weights).reshape(width * lanes, -1)
            own[..., lane] = (weighted @ block.T).reshape(width, lanes, width)
            cross[:, :, lane] = self._columns.sums(weighted.T).reshape(width, lanes, -1)
        flat = cross.reshape(width * lanes, -1)
        regression = self._factor.solve(flat.T)
        explained = (flat @ regression).reshape(own.shape)
        return Slope(block @ self._residuals, own - explained), regression

    def of_cells(self, cells: Array, replaced: Array, effects: Array) -> Slope:
        """Of an indicator for each cell, in place of the `replaced` columns.

        `cells` has each pattern's, and `effects` [cell, lane] is what those columns now give.
        """
        count, lanes = len(effects), self.lanes
        places = (cells[:, None] * lanes + np.arange(lanes)).ravel()
        cross = np.empty((count, lanes, lanes, self._columns.width))
        for lane, weights in enumerate(self._weights):
            cross[:, :, lane] = self._columns.sums_by_cell(weights, cells, count)
        others = np.tile(~replaced, lanes)
        flat = cross.reshape(count * lanes, -1)[:, others]
        factor = Cholesky.of(self._information[np.ix_(others, others)])
        information = -(flat @ factor.solve(flat.T)).reshape(count, lanes, count, lanes)
        each = np.arange(count)
        information[each, :, each] += cross[..., 0]  # the first column is the intercept
        score = np.bincount(places, self._residuals.ravel(), count * lanes).reshape(count, lanes)
        return Slope(score + np.tensordot(information, effects), information)

    def loss_without(self, columns: Array) -> float:
        """The rise in deviance that leaving out these columns threatens: Wald's statistic."""
        own = np.tile(columns, self.lanes)
        coefficients = self.coefficients[columns].T.ravel()
        covariance = self._factor.inverse[np.ix_(own, own)]
        return float(coefficients @ Cholesky.of(covariance).solve(coefficients))

    @cached_property
    def _factor(self) -> Cholesky:
        return Cholesky.of(self._information)

    @cached_property
    def _weights(self) -> Array:
        """[lane, lane, pattern]."""
        shares = np.ascontiguousarray(self._shares.T)
        weights = -self._trials * shares[:, None] * shares
        each = np.arange(self.lanes)
        weights[each, each] = self._own.T
        return weights

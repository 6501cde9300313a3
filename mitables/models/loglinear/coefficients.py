"""Coefficients, their covariance, and leverages, from a QR factorisation of the weighted design."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mitables.design.aliasing import independent_columns
from mitables.design.design import Design
from mitables.errors import DataError
from mitables.inference.few_clusters import Worth
from mitables.inference.rao_scott import linearised_errors, where_estimable
from mitables.kernels.jit import Array, spans
from mitables.models.intervals import NEGLIGIBLE_SQUARED_SKEW, Widening, wald_table
from mitables.models.loglinear.factors import CHUNK_VALUES, CellDesign
from mitables.models.loglinear.table_model import TableModel

CODINGS = ("treatment", "sum")
MOST_COEFFICIENTS = 5_000
MOST_WORK = 2e12  # cells × coefficients²
UNRELATED = 1e-7  # a column's coefficient on another, below which it is the rounding of zero


class Solution(NamedTuple):
    basis: Array  # the columns that span the design on the facial set
    inverse: Array  # of their R
    values: Array  # their coefficients
    estimable: Array  # which of those are finite


@dataclass(frozen=True, eq=False)
class Coefficients:
    problem: TableModel
    coding: str

    @cached_property
    def _columns(self) -> CellDesign:
        return CellDesign(self.problem.cells, self.problem.model, self.coding)

    @property
    def design(self) -> Design:
        return self._columns.design

    @property
    def count(self) -> int:
        return self._columns.design.width

    @property
    def work(self) -> float:
        return self.problem.counts.size * self.count**2

    def _check_size(self) -> None:
        if self.count > MOST_COEFFICIENTS or self.work > MOST_WORK:
            raise DataError(
                f"The model is too large for coefficients and leverages: it has {self.count:,} "
                f"coefficients on {self.problem.counts.size:,} cells. The limits are "
                f"{MOST_COEFFICIENTS:,}, and {MOST_WORK:.0e} for cells × coefficients². Merge "
                "levels, or drop terms."
            )

    @property
    def names(self) -> list[str]:
        self._check_size()
        return self._columns.design.names

    def _chunks(self, cells: Array) -> Iterator[tuple[Array, Array]]:
        """The marked cells and their rows of the design, a few at a time."""
        self._check_size()
        marked, count = np.flatnonzero(cells), self.count
        for span in spans(marked.size, max(CHUNK_VALUES // count, 2 * count)):
            yield marked[span], self._columns.matrix(marked[span])

    def _triangle(self, weights: Array) -> Array:
        """R of the weighted design, with the linear predictor as a last column."""
        triangle: Array = np.empty((0, self.count + 1))
        for rows, design in self._chunks(weights > 0):
            linear = np.log(weights[rows] / self.problem.exposure[rows])
            weighted = np.column_stack([design, linear]) * np.sqrt(weights[rows])[:, None]
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, weighted]), mode="r"))
        return triangle

    @cached_property
    def _solution(self) -> Solution:
        problem = self.problem
        triangle, kept = self._triangle(problem.estimate.fitted), np.arange(self.count)
        if problem.estimate.rank < problem.nominal_rank < self.count:
            kept = kept[independent_columns(self._triangle(problem.allowed.astype(float))[:, kept])]
        is_full_rank = problem.estimate.rank == kept.size
        basis = kept if is_full_rank else kept[independent_columns(triangle[:, kept])]
        q, r = np.linalg.qr(triangle[:, basis])
        inverse = np.linalg.inv(r)
        solved = inverse @ (q.T @ triangle)
        # A column that only the facial set makes redundant takes its relatives off to infinity.
        lost = np.setdiff1d(kept if problem.estimate.rank < problem.nominal_rank else basis, basis)
        runs_away = (np.abs(solved[:, lost]) > UNRELATED).any(axis=1)
        return Solution(basis, inverse, solved[:, -1], ~runs_away)

    @cached_property
    def estimates(self) -> Array:
        """NaN for a coefficient that is aliased, or that has no finite estimate."""
        found = self._solution
        estimates = np.full(self.count, np.nan)
        estimates[found.basis[found.estimable]] = found.values[found.estimable]
        return estimates

    @cached_property
    def covariance(self) -> Array:
        """A survey's is linearised, and mere amounts have none."""
        found = self._solution
        places = found.basis[found.estimable]
        root = found.inverse[found.estimable]
        known = where_estimable(self._weighted(root) @ root.T, (root**2).sum(axis=1))
        covariance = np.full((self.count, self.count), np.nan)
        covariance[np.ix_(places, places)] = known
        return covariance

    def _weighted(self, root: Array) -> Array:
        """Rows on the whitened basis, times its covariance, which for cases is the identity."""
        if self.problem.whole:
            return root
        if self.problem.survey is None:
            return np.full(root.shape, np.nan)
        face, whitened = self._whitened
        return root @ (whitened.T @ self.problem.survey.covariance(face) @ whitened)

    def table(self, level: float) -> pd.DataFrame:
        """A row for each coefficient, with Wald limits."""
        errors = np.sqrt(self.covariance.diagonal())
        return wald_table(self.estimates, errors, level, self.worth, self.widening)

    @cached_property
    def worth(self) -> Worth:
        """Of each coefficient's variance."""
        return self._worth(self._root)

    @cached_property
    def widening(self) -> Widening:
        return self._widening(self._root * ~np.isnan(self.estimates)[:, None])

    @property
    def _root(self) -> Array:
        """Each coefficient, on the whitened basis."""
        found = self._solution
        root = np.zeros((self.count, found.basis.size))
        root[found.basis] = found.inverse
        return root

    def _widening(self, root: Array) -> Widening:
        """No score's squared skew is more than that of the least count."""
        fit = self.problem.estimate
        if not self.problem.whole or fit.fitted[fit.face].min() * NEGLIGIBLE_SQUARED_SKEW >= 1:
            return Widening.none(len(root))
        lengths = np.linalg.norm(root, axis=1)
        directions = self._solution.inverse @ root.T / np.where(lengths > 0, lengths, np.inf)
        skews = np.zeros(len(root))
        for rows, design in self._chunks(fit.face):
            columns = design[:, self._solution.basis]
            for span in spans(len(root), max(CHUNK_VALUES // rows.size, 1)):
                along = columns @ directions[:, span]
                skews[span] += fit.fitted[rows] @ (along * along * along)
        return Widening.of_skews(skews)

    def _whitening(self, rows: Array) -> Array:
        """Rows of the design, or sums of them, on the whitened basis."""
        return rows[:, self._solution.basis] @ self._solution.inverse

    def _worth(self, root: Array) -> Worth:
        if self.problem.survey is None:
            return Worth.of_cases()
        face, whitened = self._whitened
        return self.problem.survey.leverage(face).each(whitened @ root.T, whitened)

    @cached_property
    def _whitened(self) -> tuple[Array, Array]:
        """The cells of the facial set, and their rows of the design on the whitened basis."""
        face = np.flatnonzero(self.problem.estimate.face)
        return face, self._whitening(self._columns.matrix(face))

    @cached_property
    def leverage(self) -> Array:
        """NaN off the facial set."""
        fit = self.problem.estimate
        leverage = np.where(fit.face, 1.0, np.nan)
        if fit.df:
            for rows, design in self._chunks(fit.face):
                leverage[rows] = fit.fitted[rows] * (self._whitening(design) ** 2).sum(axis=1)
        return np.minimum(leverage, 1)

    def combinations(self, cells: Array, weights: Array, level: float) -> pd.DataFrame:
        """For each row of `cells`, a weighted sum of their log rates, with Wald limits.

        A sum may be estimable though its coefficients are not. If it is not, it is NaN.
        """
        basis = self._solution.basis
        sums = np.zeros((len(cells), len(self.names)))
        for weight, own in zip(weights, cells.T, strict=True):
            sums += weight * self._columns.matrix(own)
        estimates = sums[:, basis] @ self._solution.values
        if basis.size < self.count:
            triangle = self._triangle(self.problem.estimate.face.astype(float))[:, :-1]
            relations = np.linalg.lstsq(triangle[:, basis], triangle, rcond=None)[0]
            gaps = np.abs(sums - sums[:, basis] @ relations).max(axis=1)
            estimates[gaps > UNRELATED * np.abs(sums).max(axis=1)] = np.nan
        estimates[~self.problem.allowed[cells].all(axis=1)] = np.nan
        root = self._whitening(sums)
        errors = linearised_errors((self._weighted(root) * root).sum(axis=1), (root**2).sum(axis=1))
        errors[np.isnan(estimates)] = np.nan
        return wald_table(estimates, errors, level, self._worth(root), self._widening(root))

"""The maximum-likelihood fit of a design matrix, under any of the likelihoods."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from mitables.kernels.jit import Array, serial_blas
from mitables.models.columns import Columns
from mitables.models.likelihood import VANISHED, Likelihood, Point
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.newton import ConvergenceError, maximise
from mitables.models.score import ScoreTest, score_tests
from mitables.models.working import Working, columns_of

Family: TypeAlias = Callable[[Columns, Array, Array | None], Likelihood]

UNRESTRAINED = 1e-12  # an eigenvalue that is only rounding, on columns of unit length
INVOLVED = 1e-6  # the share of a coefficient that must lie along the ways to infinity
DWARFED = 1e-3  # the share of a column's length that is left without its outliers
LEAST_LEFT = 1e-15  # the same, where it can no longer be told from rounding
LARGE_DESIGN = 200_000  # values, from which a curvature costs as much as several steps
PATIENCE = 2  # the first steps are slow from any curvature, while they find the slopes' scale


@dataclass(frozen=True, eq=False)
class Maximum:
    """The unpenalised fit of some columns. It may be a supremum.

    Results are flat, in the likelihood's order of coefficients. `point` is in a working basis.
    """

    estimable: Array  # for each column of the design, whether it is not aliased
    contrasts: Array  # row i gives the i-th estimable coefficient from the point's
    point: Point

    @classmethod
    @serial_blas
    def of(
        cls,
        design: Array | Columns,
        counts: Array,
        offset: Array | None = None,
        *,
        family: Family = LogitLikelihood,
        near: "Maximum | None" = None,
    ) -> "Maximum":
        """Fit a design [pattern, column] to counts [pattern, class]. Each pattern has some cases.

        `near` is a fit of any other columns to the same counts and offset, to start from.
        """
        basis = Working.of(design if isinstance(design, Columns) else columns_of([design.T]))
        likelihood = family(basis.columns, np.ascontiguousarray(counts, float), offset)
        return cls(basis.kept, likelihood.contrasts(basis.transform), _fit(likelihood, near))

    @property
    def log_likelihood(self) -> float:
        return self.point.log_likelihood

    @property
    def deviance(self) -> float:
        return -2 * self.log_likelihood

    @property
    def rank(self) -> int:
        return self.point.coefficients.size

    @property
    def fitted(self) -> Array:
        """Probabilities [pattern, class]."""
        return self.point.fitted

    @property
    def coefficients(self) -> Array:
        """NaN where aliased. Where `infinite`, they are merely large."""
        return self.spread(self.contrasts @ self.point.coefficients)

    @property
    def covariance(self) -> Array:
        return self.covariance_at(self.point)

    @property
    @serial_blas
    def leverages(self) -> Array:
        """Each pattern's. They add up to the rank."""
        return self.point.leverages

    @cached_property
    def infinite(self) -> Array:
        """For each coefficient, the sign of the infinity that it runs to, or 0."""
        return self.spread(self.runaway(self.contrasts), fill=0)

    @serial_blas
    def runaway(self, contrasts: Array) -> Array:
        """For each contrast of the point's coefficients, the sign of its infinity, or 0.

        Only the cells whose fitted counts have not vanished can hold the coefficients in place.
        """
        likelihood = self.point.likelihood
        alive = (likelihood.counts > 0) | (likelihood.trials[:, None] * self.fitted > VANISHED)
        if alive.all():
            return np.zeros(len(contrasts), int)
        restraint = likelihood.restraint(alive)
        scales = self._scales_within(restraint)
        holds, directions = np.linalg.eigh(restraint / np.outer(scales, scales))
        flat = directions[:, holds < UNRESTRAINED]
        contrasts = contrasts / scales
        along = contrasts @ flat
        unheld = np.linalg.norm(along, axis=1) > INVOLVED * np.linalg.norm(contrasts, axis=1)
        runaway = along @ (flat.T @ (self.point.coefficients * scales))
        return np.where(runaway < 0, -1, 1) * unheld

    @serial_blas
    def score_test(self, added: Array) -> ScoreTest:
        """Rao's test of adding these columns [pattern, column]."""
        likelihood = self.point.likelihood
        basis = Working.of(columns_of([likelihood.columns.values.T, added.T]))
        wider = replace(likelihood, columns=basis.columns)
        is_old = wider.owners(wider.columns.width) < likelihood.columns.width
        padded = np.zeros(is_old.size)
        padded[is_old] = self.point.coefficients
        point = wider.at(np.linalg.solve(wider.contrasts(basis.transform), padded))
        return score_tests(point, is_old, [~is_old])[0]

    @serial_blas
    def covariance_at(self, point: Point) -> Array:
        """The inverse information, in the design's own coefficients, with NaN where aliased."""
        kept = self._is_estimable
        covariance = np.full((kept.size, kept.size), np.nan)
        covariance[np.ix_(kept, kept)] = self.contrasts @ point.factor.solve(self.contrasts.T)
        return covariance

    def spread(self, estimable: Array, fill: float = np.nan) -> Array:
        """Lay values for the estimable coefficients out over all of them."""
        full = np.full(self._is_estimable.size, fill)
        full[self._is_estimable] = estimable
        return full

    def _scales_within(self, restraint: Array) -> Array:
        """The columns' lengths, less any outliers whose cells have vanished.

        Beside those, the other values would pass for zeros. In mixed columns they may be rounding.
        """
        whole = self.point.likelihood.scales
        if np.count_nonzero(self.contrasts) > self.rank:
            return whole
        left = np.sqrt(np.abs(restraint.diagonal()))
        return np.where((left > LEAST_LEFT * whole) & (left < DWARFED * whole), left, whole)

    @cached_property
    def _is_estimable(self) -> Array:
        return self.estimable[self.point.likelihood.owners(self.estimable.size)]


def _fit(likelihood: Likelihood, near: Maximum | None) -> Point:
    cold = likelihood.at(likelihood.start())
    if near is not None:
        warm = likelihood.at(likelihood.start_near(near.point))
        if warm.value > cold.value:
            with suppress(ConvergenceError):  # it may begin too far along a way to infinity
                return maximise(warm)
    is_large = likelihood.columns.length * likelihood.columns.width > LARGE_DESIGN
    return maximise(cold, patience=PATIENCE if is_large else 0)

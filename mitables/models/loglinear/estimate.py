"""The extended maximum likelihood estimate: the facial set, and the fit on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.errors import DataError, warn
from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.kernels.jit import Array
from mitables.models.loglinear.margins import MarginSystem

TOLERANCE = 1e-11
FIRST_SWEEPS, MOST_SWEEPS = 100, 20_000
# A cell off the facial set is fitted at about the margins' misfit. This far above, it is on it.
CLEAR_OF_MISFIT = 1e4
MOST_DOUBTFUL_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """Flat arrays of cells. `fitted` is positive on the facial set, and zero elsewhere."""

    counts: Array
    fitted: Array
    rank: int
    converged: bool = True

    @property
    def face(self) -> Array:
        return self.fitted > 0

    @cached_property
    def df(self) -> int:
        return int(np.count_nonzero(self.fitted)) - self.rank

    @cached_property
    def deviance(self) -> float:
        return float(cell_deviances(self.counts, self.fitted).sum()) if self.df else 0.0

    @property
    def chi2_is_accurate(self) -> bool:
        return chi2_is_accurate(ExpectedCounts.of(self.fitted), self.df)


def cell_deviances(counts: Array, fitted: Array) -> Array:
    """Each cell's share of G², which is never negative."""
    excess = counts - fitted
    logs = np.log(np.divide(counts, fitted, out=np.ones(fitted.shape), where=counts > 0))
    return 2 * np.maximum(counts * logs - excess, 0)


def estimate(design: MarginSystem, counts: Array, start: Array) -> Estimate:
    """Fit the model as a multiple of `start`, which is zero in the impossible cells."""
    totals = design.totals(counts)
    fitted, misfit = design.scale(start, totals, TOLERANCE, FIRST_SWEEPS)
    face = fitted > 0  # so far, the cells in no empty margin
    rank = design.rank(face)
    sure = (counts > 0) | (fitted > CLEAR_OF_MISFIT * max(misfit, 1e-13) * totals[1].max())
    if (face & ~sure).any() and design.rank(sure) < rank:
        face[_vanishing_cells(design, sure, np.flatnonzero(face & ~sure))] = False
        fitted, misfit, rank = start * face, np.inf, design.rank(face)
    if np.count_nonzero(face) == rank:
        return Estimate(counts, counts.astype(float), rank)
    if misfit > TOLERANCE:
        fitted, misfit = design.scale(fitted, totals, TOLERANCE, MOST_SWEEPS)
    if not (converged := misfit <= TOLERANCE):
        warn(
            f"The loglinear fit did not converge in {MOST_SWEEPS:,} cycles: a fitted margin is "
            f"still off by {misfit:.1e} of its size. Merge rare levels, or drop terms."
        )
    return Estimate(counts, fitted, rank, converged)


def _vanishing_cells(design: MarginSystem, sure: Array, doubtful: Array) -> Array:
    """The doubtful cells that some direction of the parameters lowers, raising none.

    It must leave the sure cells alone. Such directions add up, so one programme finds them all.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    if doubtful.size > MOST_DOUBTFUL_CELLS:
        raise DataError(
            f"The table is too sparse for this model: {doubtful.size:,} empty cells may have no "
            f"estimate, and at most {MOST_DOUBTFUL_CELLS:,} can be checked. Merge levels, or drop "
            "variables or terms."
        )
    lowered, rows = design.matrix(doubtful), np.flatnonzero(sure)
    columns = lowered.shape[1]
    fixed = design.matrix(rows) if rows.size < 20 * columns else design.gram(rows)
    solution = linprog(
        np.repeat([0.0, -1.0], [columns, doubtful.size]),
        A_ub=sparse.hstack([lowered, sparse.identity(doubtful.size)]),
        b_ub=np.zeros(doubtful.size),
        A_eq=sparse.hstack([fixed, sparse.csr_array((fixed.shape[0], doubtful.size))]),
        b_eq=np.zeros(fixed.shape[0]),
        bounds=np.repeat([[-np.inf, np.inf], [0, 1]], [columns, doubtful.size], axis=0),
    )
    if not solution.success:
        raise DataError(
            f"The cells that this model fits as zero could not be found ({solution.message}). "
            "Merge rare levels, or drop terms."
        )
    return doubtful[solution.x[columns:] > 0.5]

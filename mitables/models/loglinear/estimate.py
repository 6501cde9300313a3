"""The extended maximum likelihood estimate: the facial set, and the fit on it."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from mitables.data.weights import ROUNDING
from mitables.errors import DataError, warn
from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.kernels.jit import Array, serial_blas
from mitables.models.loglinear.margins import MOST_RANK_COLUMNS, MarginSystem
from mitables.progress import Progress

if TYPE_CHECKING:
    from scipy.sparse import csr_array

STAGES = 3  # the first sweeps, the facial set, and the finish
TOLERANCE = 1e-11
FIRST_SWEEPS = 100
MOST_SWEEPS = 20_000
# A cell off the facial set is fitted at about the margins' misfit. This far above, it is on it.
CLEAR_OF_MISFIT = 1e4
MOST_DOUBTFUL_CELLS = 200_000
MOST_PRUNED_COLUMNS = 3_000  # of more, finding the redundant ones costs more than it saves
NEWTON_STEPS = 200
FLOPS_PER_VISIT = 50  # a factorisation does about this many while a sweep visits one cell
RIDGE = 1e-13  # of the unit diagonal: just enough to factorise a design that is not of full rank
LEAST_MEAN = 1e-300  # so that a cell of the facial set never underflows to zero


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
    with Progress(enabled=True) as progress:
        progress.start("Fitting", STAGES)
        return _estimate(design, counts, start, progress)


def _estimate(design: MarginSystem, counts: Array, start: Array, progress: Progress) -> Estimate:
    totals = design.totals(counts)
    fitted, misfit = design.scale(start, totals, TOLERANCE, FIRST_SWEEPS)
    progress.advance(1)
    face = fitted > 0  # so far, the cells in no empty margin
    rank = design.rank(face)
    sure = (counts > 0) | (fitted > CLEAR_OF_MISFIT * max(misfit, 1e-13) * totals[1].max())
    if (face & ~sure).any() and design.rank(sure) < rank:
        face[_vanishing_cells(design, sure, np.flatnonzero(face & ~sure))] = False
        fitted = start * face
        misfit = np.inf
        rank = design.rank(face)
    progress.advance(1)
    if np.count_nonzero(face) == rank:
        return Estimate(counts, counts.astype(float), rank)
    if misfit > TOLERANCE:
        fitted, misfit = _finish(design, counts, fitted, totals)
    if not (converged := misfit <= TOLERANCE):
        warn(
            f"The loglinear fit did not converge: a fitted margin is still off by {misfit:.1e} of "
            "its size. Merge rare levels, or drop terms."
        )
    return Estimate(counts, fitted, rank, converged)


def _finish(
    design: MarginSystem, counts: Array, start: Array, totals: Array
) -> tuple[Array, float]:
    """Scale for about as long as Newton's method would take, and then turn to it.

    Scaling crawls where fitted cells differ by many orders of magnitude, as in very sparse tables.
    """
    columns = totals.shape[1]
    affordable = columns**3 // (FLOPS_PER_VISIT * design.sweep_work)
    sweeps = min(FIRST_SWEEPS + affordable, MOST_SWEEPS)
    fitted, misfit = design.scale(start, totals, TOLERANCE, sweeps)
    rows = np.flatnonzero(start)
    fitted[rows] = np.maximum(fitted[rows], LEAST_MEAN)
    if misfit <= TOLERANCE or columns > MOST_RANK_COLUMNS:
        return fitted, misfit
    matrix = design.matrix(rows)
    matrix = matrix[:, np.flatnonzero(abs(matrix).sum(axis=0))]
    for _ in range(NEWTON_STEPS):
        fitted[rows] = _newton_step(matrix, counts[rows], fitted[rows])
        fitted, misfit = design.scale(fitted, totals, TOLERANCE, 1)
        if misfit <= TOLERANCE:
            break
    return fitted, misfit


@serial_blas
def _newton_step(matrix: "csr_array", counts: Array, means: Array) -> Array:
    """The means after one step, which is halved until the likelihood gains."""
    from scipy.linalg import cho_factor, cho_solve

    information = (matrix.T @ matrix.multiply(means[:, None])).toarray()
    lengths = np.sqrt(information.diagonal())
    information /= np.outer(lengths, lengths)
    information[np.diag_indices_from(information)] += RIDGE * len(lengths) ** 0.5
    score = matrix.T @ (counts - means) / lengths
    step = matrix @ (cho_solve(cho_factor(information, overwrite_a=True), score) / lengths)
    with np.errstate(over="ignore"):
        while counts @ step - means @ np.expm1(step) < -ROUNDING * counts.sum():
            step /= 2
    return np.maximum(means * np.exp(step), LEAST_MEAN)


def _vanishing_cells(design: MarginSystem, sure: Array, doubtful: Array) -> Array:
    """The doubtful cells that no table with the same sufficient statistics can fill.

    Changes that keep the statistics and lower no doubtful cell add up, so one programme raises
    every cell that can be raised. A rise is a part up to 1, which is counted, and a remainder.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    if doubtful.size > MOST_DOUBTFUL_CELLS:
        raise DataError(
            f"The table is too sparse for this model: {doubtful.size:,} empty cells may have no "
            f"estimate, and at most {MOST_DOUBTFUL_CELLS:,} can be checked. Merge levels, or drop "
            "variables or terms."
        )
    raised, rows = design.matrix(doubtful), np.flatnonzero(sure)
    free = design.matrix(rows) if rows.size < 20 * raised.shape[1] else design.gram(rows)
    if raised.shape[1] <= MOST_PRUNED_COLUMNS:
        kept = _spanning_columns(design.gram(np.concatenate([rows, doubtful])).toarray())
        raised, free = raised[:, kept], free[:, kept]
    sizes = [doubtful.size, doubtful.size, free.shape[0]]
    solve = partial(
        linprog,
        np.repeat([-1.0, 0.0, 0.0], sizes),
        A_eq=sparse.hstack([raised.T, raised.T, free.T]),
        b_eq=np.zeros(raised.shape[1]),
        bounds=np.repeat([[0, 1], [0, np.inf], [-np.inf, np.inf]], sizes, axis=0),
    )
    solution = solve(method="highs-ds")
    if not solution.success:  # the simplex method can stall on so degenerate a programme
        solution = solve(method="highs-ipm")
    if not solution.success:
        raise DataError(
            f"The cells that this model fits as zero could not be found ({solution.message}). "
            "Merge rare levels, or drop terms."
        )
    return doubtful[solution.x[: doubtful.size] < 0.5]


def _spanning_columns(gram: Array) -> Array:
    from scipy.linalg.lapack import dpstrf

    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-20))
    _, pivots, rank, _ = dpstrf(gram / np.outer(lengths, lengths), tol=1e-10)
    return np.sort(pivots[:rank] - 1)

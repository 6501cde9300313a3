"""A loglinear model's tests and residuals under a survey design."""

import numpy as np

from mitables.inference.rao_scott import RaoScott, check_size
from mitables.kernels.jit import Array, serial_blas
from mitables.models.loglinear.table_model import TableModel

EXACT = 1e-10  # a variance below this share of the fitted count is the rounding of zero


@serial_blas
def rao_scott_test(smaller: TableModel, larger: TableModel | None, df: int) -> RaoScott | None:
    """Against a model that has `df` more parameters; or, with None, against the saturated one."""
    assert smaller.survey is not None
    if not df:
        return None
    face = np.flatnonzero(smaller.estimate.face)
    null = smaller.estimate.fitted[face]
    added = _unexplained(smaller, face)
    alternative = (smaller.counts if larger is None else larger.estimate.fitted)[face]
    if larger is not None:
        columns = _weighted_design(larger, face, null)
        added = added @ np.linalg.svd(added.T @ columns, full_matrices=False)[0][:, :df]
    is_two_way = larger is None and sorted(smaller.model.margins) == [(0,), (1,)]
    is_two_way &= len(smaller.shape) == 2
    contrasts = added * np.sqrt(null)[:, None]
    return smaller.survey.test(face, null, alternative, contrasts, as_svychisq=is_two_way)


@serial_blas
def residual_errors(problem: TableModel) -> Array:
    """The standard error of each cell's raw residual. It is NaN where the fit must be exact."""
    assert problem.survey is not None
    face = np.flatnonzero(problem.estimate.face)
    roots, free = np.sqrt(problem.estimate.fitted[face]), _unexplained(problem, face)
    to_residuals = (free * roots[:, None]) @ (free.T / roots)
    variances = ((to_residuals @ problem.survey.covariance(face)) * to_residuals).sum(axis=1)
    errors = np.full(problem.counts.size, np.nan)
    errors[face] = np.sqrt(np.where(variances > EXACT * roots**2, variances, np.nan))
    return errors


def _unexplained(problem: TableModel, face: Array) -> Array:
    """An orthonormal basis [cell, df] of the Pearson residuals that the model can leave."""
    columns = _weighted_design(problem, face, problem.estimate.fitted[face])
    return np.linalg.svd(columns)[0][:, problem.estimate.rank :]


def _weighted_design(problem: TableModel, face: Array, fitted: Array) -> Array:
    check_size(face.size)
    columns = problem.design.matrix(face).toarray() * np.sqrt(fitted)[:, None]
    lengths = np.linalg.norm(columns, axis=0)
    return columns[:, lengths > 0] / lengths[lengths > 0]

"""The p-value of the step from one regression to a larger one, on the same cases."""

import numpy as np

from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.kernels.jit import Array, serial_blas
from mitables.models.candidate import ModelTest
from mitables.models.conditional.likelihood import ConditionalLikelihood, centred
from mitables.models.likelihood import Cholesky, Likelihood, Point
from mitables.models.sparse.addition import Addition, Directions
from mitables.models.sparse.cases import CaseScores


@serial_blas
def change_of_cases(
    smaller: Point, larger: CaseScores, within: Array | slice, deviance: float, df: int
) -> ModelTest:
    """By χ² if that will do, and otherwise by the score test.

    `larger` is at its own fit, which all the tests within it share, so it is asked first. `within`
    gives the smaller's pattern for each of its own.
    """
    if _is_dense(larger, df):
        return ModelTest.by_chi2(deviance, df)
    likelihood = larger.likelihood
    basis, is_old = _split(likelihood, smaller.likelihood.columns.values[within])

    def addition(scores: CaseScores, sizes: Array | None) -> Addition:
        nuisance, tested = Directions.of(basis.T @ scores.information @ basis, is_old)
        return Addition(scores, Directions(basis @ nuisance, basis @ tested), sizes)

    if addition(larger, larger.sizes).suits_chi2(df):
        return ModelTest.by_chi2(deviance, df)
    at_null = addition(CaseScores.of(likelihood, smaller, within), None)
    if at_null.suits_chi2(df):
        return ModelTest.by_chi2(deviance, df)
    return ModelTest.by_score(deviance, df, at_null.log_pvalue(deviance))


def _is_dense(scores: CaseScores, df: int) -> bool:
    """Whether any test on these df suits χ². No direction is sparser than the greatest outcome."""
    if scores.directions.shape[1] < len(scores.directions):
        return False
    greatest = scores.sizes.max()
    tested = ExpectedCounts(df, 1 / (3 * df * greatest), 3 * df * greatest)
    return chi2_is_accurate(tested, df, ExpectedCounts.of_bias(df * greatest, df))


def _split(likelihood: Likelihood, old: Array) -> tuple[Array, Array]:
    """A basis of the coefficients, and which of it spans these columns [pattern, column]."""
    columns, lengths = likelihood.columns, likelihood.columns.lengths[:, None]
    if isinstance(likelihood, ConditionalLikelihood):  # other patterns had other means
        old = centred(old, likelihood.starts, np.ones(len(old), bool))
    recipes = Cholesky.of(columns.gram).solve(columns.sums(old).T)
    rotation = np.linalg.qr(recipes * lengths, mode="complete")[0] / lengths
    return likelihood.contrasts(rotation), likelihood.owners(columns.width) < old.shape[1]

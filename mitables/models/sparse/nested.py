"""The p-value of the step from one regression to a larger one, on the same cases."""

import numpy as np

from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.kernels.jit import Array, serial_blas
from mitables.models.candidate import ModelTest
from mitables.models.columns import Columns
from mitables.models.conditional.likelihood import ConditionalLikelihood, centred
from mitables.models.likelihood import Cholesky, Likelihood, Point
from mitables.models.sparse.addition import Addition, Directions
from mitables.models.sparse.cases import CaseScores

SPARE_COMBINATIONS = 2  # so that the random ones are far from dependent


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
    basis, is_old = _split(likelihood, _on_patterns(smaller.likelihood.columns, likelihood, within))

    def addition(scores: CaseScores, sizes: Array | None) -> Addition:
        nuisance, tested = Directions.of(basis.T @ scores.information @ basis, is_old)
        return Addition(scores, Directions(basis @ nuisance, basis @ tested), sizes)

    if addition(larger, larger.sizes).suits_chi2(df):
        return ModelTest.by_chi2(deviance, df)
    at_null = addition(CaseScores.of(likelihood, smaller, within), None)
    if at_null.suits_chi2(df):
        return ModelTest.by_chi2(deviance, df)
    return at_null.test(deviance, df)


def _is_dense(scores: CaseScores, df: int) -> bool:
    """Whether any test on these df suits χ². No direction is sparser than the greatest outcome."""
    if scores.directions.shape[1] < len(scores.directions):
        return False
    greatest = scores.sizes.max()
    tested = ExpectedCounts(df, 1 / (3 * df * greatest), 3 * df * greatest)
    return chi2_is_accurate(tested, df, ExpectedCounts.of_bias(df * greatest, df))


def _on_patterns(smaller: Columns, larger: Likelihood, within: Array | slice) -> Columns:
    if isinstance(within, slice):
        return smaller
    values = smaller.values[within]
    if isinstance(larger, ConditionalLikelihood):  # other patterns had other means
        values = centred(values, larger.starts, np.ones(len(values), bool))
    return Columns.of(values)


def _split(likelihood: Likelihood, old: Columns) -> tuple[Array, Array]:
    """A basis of the coefficients, and which of it spans the old columns.

    What the old columns leave of a few random combinations spans all that they leave, so the work
    is in proportion to the columns that are added.
    """
    columns, lengths = likelihood.columns, likelihood.columns.lengths[:, None]
    added = columns.width - old.width
    recipes = np.random.default_rng(0).standard_normal((columns.width, added + SPARE_COMBINATIONS))
    left = columns.times((recipes / lengths).T)
    left = left - old.times(Cholesky.of(old.gram).solve(old.sums(left).T).T)
    new = np.linalg.svd(columns.sums(left).T / lengths, full_matrices=False)[0][:, :added]
    # Any intercept stays first, for an ordinal logit's thresholds to replace.
    rotation = np.linalg.qr(np.hstack([new, np.eye(columns.width, 1)]), mode="complete")[0]
    basis = likelihood.contrasts(np.roll(rotation, -added, axis=1) / lengths)
    return basis, likelihood.owners(columns.width) < old.width

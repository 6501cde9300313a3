import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime

from mitables.models.columns import Columns
from mitables.models.logit.firth import FirthLikelihood
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.maximum import Maximum
from mitables.models.ordinal.likelihood import CumulativeLikelihood, class_probabilities

FAMILIES = [LogitLikelihood, CumulativeLikelihood]


def problem(rng, classes, levels=3, rows=300):
    """With many levels, the design is mostly zeros."""
    indicators = np.eye(levels)[np.arange(rows) % levels, 1:]
    design = np.column_stack([np.ones(rows), rng.normal(size=rows), indicators])
    shares = class_probabilities(np.linspace(-1, 1, classes - 1), design[:, 1] / 2)
    return design, rng.multinomial(rng.integers(1, 9, rows), shares).astype(float)


@pytest.mark.parametrize("levels", [3, 20])
def test_a_binary_fit_with_an_offset_matches_statsmodels(rng, levels):
    design, counts = problem(rng, 2, levels)
    offset = rng.normal(size=300) + 20
    ours = Maximum.of(design, counts, offset)
    model = sm.GLM(counts[:, ::-1], design, sm.families.Binomial(), offset=offset)
    theirs = model.fit(tol=1e-13)
    assert_allclose(ours.coefficients, theirs.params, atol=1e-8)
    assert_allclose(ours.covariance, theirs.cov_params(), atol=1e-8)
    assert_allclose(ours.leverages, theirs.get_hat_matrix_diag(), atol=1e-8)
    added = rng.normal(size=(300, 2))
    test = ours.score_test(np.column_stack([1e9 + 1e3 * added, design[:, 1]]))
    assert test.df == 2
    assert test.statistic == pytest.approx(theirs.score_test(exog_extra=added)[0].item(), rel=1e-5)


def test_a_cumulative_fit_matches_statsmodels(rng):
    design, counts = problem(rng, 4)
    rows, classes = np.repeat(
        np.indices(counts.shape).reshape(2, -1), counts.ravel().astype(int), 1
    )
    model = OrderedModel(classes, design[rows, 1:], distr="logit")
    theirs = model.fit(method="newton", disp=0)
    ours = Maximum.of(design, counts, family=CumulativeLikelihood)
    thresholds = model.transform_threshold_params(theirs.params)[1:-1]
    assert_allclose(ours.coefficients, [*thresholds, *theirs.params[:3]], atol=1e-6)
    assert_allclose(ours.covariance[3:, 3:], theirs.cov_params()[:3, :3], atol=1e-6)
    assert_allclose(
        ours.fitted, class_probabilities(thresholds, design[:, 1:] @ theirs.params[:3]), atol=1e-6
    )


def test_a_cumulative_logit_of_two_classes_is_the_logit(rng):
    design, counts = problem(rng, 2)
    design[:, 1] += 1e5
    offset, added = rng.normal(size=300), rng.normal(size=(300, 2))
    logit, ordinal = (Maximum.of(design, counts, offset, family=each) for each in FAMILIES)
    signs = np.array([-1, 1, 1, 1])
    assert_allclose(ordinal.coefficients * signs, logit.coefficients, rtol=1e-6)
    assert_allclose(ordinal.covariance * np.outer(signs, signs), logit.covariance, rtol=1e-6)
    assert_allclose(ordinal.leverages, logit.leverages, rtol=1e-6)
    assert ordinal.score_test(added).statistic == pytest.approx(logit.score_test(added).statistic)


@pytest.mark.parametrize("family", [*FAMILIES, FirthLikelihood])
@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("levels", [3, 14])
def test_derivatives_match_differences(rng, family, classes, levels):
    design, counts = problem(rng, classes, levels)
    likelihood = family(Columns.of(design), counts, rng.normal(size=300))
    at = likelihood.start() + rng.normal(size=likelihood.start().size) / 20
    point = likelihood.at(at)
    slopes = approx_fprime(at, lambda b: likelihood.at(b).value, centered=True)
    assert_allclose(point.gradient, slopes, atol=1e-4)
    assert point.leverages.sum() == pytest.approx(at.size)
    if point.exact_curvature:
        bends = approx_fprime(at, lambda b: likelihood.at(b).gradient, centered=True)
        assert_allclose(point.information, -bends, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_separation_aliasing_and_warm_starts(rng, family):
    design, counts = problem(rng, 3)
    counts[design[:, 3] == 1] = [0, 0, 2]
    whole = Maximum.of(np.column_stack([design, design[:, 1]]), counts, family=family)
    owners = whole.point.likelihood.owners(5)
    assert np.isnan(whole.coefficients).tolist() == (owners == 4).tolist()
    assert (whole.infinite != 0).tolist() == (owners == 3).tolist()
    assert whole.infinite[-2] == 1
    for columns in ([0, 1, 2], [0, 3], [0]):
        cold = Maximum.of(design[:, columns], counts, family=family)
        warm = Maximum.of(design[:, columns], counts, family=family, near=whole)
        assert warm.deviance == pytest.approx(cold.deviance, abs=1e-8)
        assert abs(warm.infinite).tolist() == abs(cold.infinite).tolist()
        again = Maximum.of(design, counts, family=family, near=cold)
        assert again.deviance == pytest.approx(whole.deviance, abs=1e-8)


def test_no_columns_give_even_odds():
    assert Maximum.of(np.empty((1, 0)), np.array([[1, 3]])).deviance == pytest.approx(8 * np.log(2))


@pytest.mark.parametrize(("classes", "filled"), [(2, 1), (4, 1), (2, 0.2)])
def test_a_fit_that_is_split_over_threads_is_right_and_the_same_on_one(
    classes, filled, monkeypatch
):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(40_001, 42)) * (rng.random((40_001, 42)) < filled)
    design[:, 0] = 1
    linear = design @ rng.normal(size=(42, classes)) / 6
    counts = np.eye(classes)[(linear + rng.gumbel(size=linear.shape)).argmax(axis=1)]
    fits = []
    for threads in (1, 3):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        fits.append(Maximum.of(design, counts))
    alone, split = fits
    assert (alone.coefficients == split.coefficients).all()
    odds = np.exp(design @ split.coefficients.reshape(classes - 1, -1).T)
    fitted = odds / (1 + odds.sum(axis=1, keepdims=True))
    assert design.T @ (counts[:, 1:] - fitted) == pytest.approx(0, abs=1e-4)
    weights = fitted[:, :1] * (1 - fitted[:, :1])
    assert split.point.information[:42, :42] == pytest.approx(design.T @ (weights * design))
    assert split.leverages.sum() == pytest.approx(split.rank)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("levels", [3, 20])
@pytest.mark.parametrize("unit", [1e-70, 1e-18, 1e18, 1e70])
def test_a_fit_does_not_depend_on_units(rng, family, levels, unit):
    design, counts = problem(rng, 3, levels)
    plain = Maximum.of(design, counts, family=family)
    units = np.where(np.arange(design.shape[1]) == 1, unit, 1)
    scaled = Maximum.of(design * units, counts, family=family)
    units = units[plain.point.likelihood.owners(units.size)]
    assert_allclose(scaled.coefficients * units, plain.coefficients, atol=1e-7)
    assert_allclose(np.diag(scaled.covariance) * units**2, np.diag(plain.covariance), rtol=1e-6)


@pytest.mark.parametrize("outlier", [1e6, 1e12, 1e14])
def test_an_outlier_that_is_predicted_perfectly_is_no_separation(rng, outlier):
    design, counts = problem(rng, 2)
    without = Maximum.of(design, counts)
    found = Maximum.of(np.vstack([design, [1, outlier, 0, 0]]), np.vstack([counts, [0, 1]]))
    assert not found.infinite.any()
    assert_allclose(found.coefficients, without.coefficients, atol=1e-7)


def test_a_refit_of_a_separated_model_starts_near_its_supremum(rng):
    design, counts = problem(rng, 2, levels=20)
    counts[design[:, 0] > design[:, 2:].sum(axis=1)] = [3, 0]  # the baseline has no events
    larger = Maximum.of(np.column_stack([design, rng.normal(size=len(design))]), counts)
    smaller = Maximum.of(design, counts).point
    start = smaller.likelihood.at(smaller.likelihood.start_near(larger.point))
    assert start.value == pytest.approx(smaller.value, abs=0.1)
    assert start.fitted[0, 1] < 1e-8


@pytest.mark.parametrize("sets", [1, 3, 20])
@pytest.mark.parametrize("levels", [3, 20])
def test_products_with_some_columns_are_those_of_the_matrix(rng, levels, sets):
    design, _ = problem(rng, 2, levels)
    kept = np.arange(design.shape[1]) != 2
    columns = Columns.of(design).only(kept)
    matrix = design[:, kept]
    coefficients = rng.normal(size=(sets, columns.width))
    weights = rng.random((sets, len(matrix)))
    cells = rng.integers(4, size=len(matrix))
    assert_allclose(columns.values, matrix)
    assert_allclose(columns.gram, matrix.T @ matrix, atol=1e-12)
    assert_allclose(columns.times(coefficients), matrix @ coefficients.T, atol=1e-12)
    assert_allclose(columns.sums(weights.T), weights @ matrix, atol=1e-12)
    by_cell = [weights[:, cells == cell] @ matrix[cells == cell] for cell in range(4)]
    assert_allclose(columns.sums_by_cell(weights, cells, 4), by_cell, atol=1e-12)

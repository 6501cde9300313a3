import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from mitables.models.columns import Columns
from mitables.models.intervals import coefficient_table
from mitables.models.logit import firth
from mitables.models.logit.estimates import Estimates
from mitables.models.maximum import Maximum
from mitables.models.ordinal.likelihood import CumulativeLikelihood
from mitables.models.profile import profile

DOSE = np.arange(1.0, 9)
DESIGN = np.column_stack([np.ones(8), DOSE, np.arange(8) % 2])
EVENTS = np.array([0, 1, 1, 3, 2, 5, 4, 6])
COUNTS = np.column_stack([6 - EVENTS, EVENTS])


def profiled(estimates):
    every = np.ones(estimates.values.size, bool)
    return coefficient_table(estimates.maximum, estimates.point, 0.95, every)


def test_unpenalised_profiles_match_r():
    """From `confint(profile(glm(...), del = 0.02))` and `drop1`, in R 4.4."""
    maximum = Maximum.of(DESIGN, COUNTS, np.log(DOSE) / 2)
    table = profiled(Estimates.of(maximum, firth=False))
    assert_allclose(table.conf_low, [-7.9787374, 0.2733188, 0.0123386], atol=2e-5)
    assert_allclose(table.conf_high, [-2.5171904, 1.2093079, 3.3044728], atol=2e-5)
    assert_allclose(table.pvalue[1:], [0.000317741153, 0.048111552241], rtol=1e-5)


def test_a_limit_is_infinite_where_the_likelihood_never_falls():
    design = np.array([[1.0, 0], [1, 1]])
    maximum = Maximum.of(design, np.array([[5, 3, 4], [0, 0, 6]]), family=CumulativeLikelihood)
    found = profile(maximum.point, maximum.contrasts[2], 1.96)
    assert found.high == np.inf
    held = Maximum.of(
        design[:, :1],
        maximum.point.likelihood.counts,
        found.low * design[:, 1],
        family=CumulativeLikelihood,
    )
    assert held.deviance - maximum.deviance == pytest.approx(1.96**2, abs=1e-3)


def test_a_multinomial_firth_profile_matches_direct_optimisation():
    design, counts = DESIGN[:, :2], np.eye(3)[[0, 0, 0, 1, 1, 1, 2, 2]]

    def loss(flat):
        odds = np.exp(design @ np.column_stack([[0, 0], flat.reshape(2, 2).T]))
        shares = odds / odds.sum(axis=1, keepdims=True)
        information = sum(
            np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x))
            for p, x in zip(shares[:, 1:], design, strict=True)
        )
        return -2 * (counts * np.log(shares)).sum() - np.linalg.slogdet(information)[1]

    table = profiled(Estimates.of(Maximum.of(design, counts), firth=False))
    best, last = optimize.minimize(loss, np.zeros(4)), table.iloc[3]
    assert_allclose(table.estimate, best.x, atol=1e-3)
    falls = {last.conf_low: 3.841459, last.conf_high: 3.841459, 0: stats.chi2.isf(last.pvalue, 1)}
    for value, fall in falls.items():
        start = best.x[:3] * value / best.x[3]
        held = optimize.minimize(lambda b, value=value: loss(np.append(b, value)), start)
        assert held.fun - best.fun == pytest.approx(fall, abs=1e-3)


def test_the_careful_penalty_is_the_quick_one(rng, monkeypatch):
    likelihood = firth.FirthLikelihood(Columns.of(DESIGN), rng.integers(1, 5, (8, 3)) * 1.0)
    coefficients = rng.normal(size=6) / 3
    quick = likelihood.at(coefficients)
    expected = [quick.value, *quick.gradient, *quick.leverages]
    monkeypatch.setattr(firth, "MOST_INFLATION", 0)
    careful = likelihood.at(coefficients)
    assert_allclose([careful.value, *careful.gradient, *careful.leverages], expected)


@pytest.mark.parametrize("sizes", [[1], [1, 3, 1000, 10**6]])
@pytest.mark.parametrize("classes", [2, 3])
def test_limits_and_pvalues_of_tiny_separated_fits_exist_and_agree(rng, classes, sizes):
    for _ in range(8):
        rows = rng.integers(6, 16)
        levels = np.eye(3)[rng.integers(0, 3, rows), 1:]
        design = np.column_stack([np.ones(rows), rng.lognormal(size=rows), levels])
        ranks = stats.rankdata(design @ rng.normal(size=4), "ordinal").astype(int) - 1
        counts = np.eye(classes)[ranks * classes // rows] * rng.choice(sizes, (rows, 1))
        estimates = Estimates.of(Maximum.of(design, counts), firth=False)
        table = profiled(estimates).dropna(subset="estimate")
        assert estimates.firth
        assert np.isfinite(table).all(axis=None)
        assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()
        assert ((table.conf_low * table.conf_high > 0) == (table.pvalue < 0.05)).all()

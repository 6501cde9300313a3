import numpy as np
import pandas as pd
import pytest

import mitables as mt

FIGURES = ["odds_ratio", "std_error"]


def test_a_saturated_fit_has_the_observed_ratios(ucb):
    fit = mt.loglin("~ .^3", ucb)
    fitted, observed = (each.odds_ratios("Gender", "Dept") for each in (fit, fit.table))
    np.testing.assert_allclose(fitted[FIGURES], observed[FIGURES], rtol=1e-6)
    labels = ["Admit", "Gender", "Dept"]
    pd.testing.assert_frame_equal(fitted[labels], observed[labels])


def test_a_common_ratio_is_the_logits_though_a_stratum_has_no_events():
    counts = [[[5, 0], [6, 0]], [[8, 3], [4, 6]], [[7, 2], [5, 5]]]
    table = mt.Table(counts, {"z": list("abc"), "x": list("pq"), "y": list("uv")})
    ratio = mt.loglin("~ .^2", table).odds_ratios("y", "x")
    slope = mt.logit("y ~ x + z", table.slice(z=["b", "c"])).tidy().iloc[1]
    expected = [np.exp(slope.estimate), slope.std_error]
    assert ratio[FIGURES].to_numpy().ravel() == pytest.approx(expected, rel=1e-5)
    each = mt.loglin("~ .^3", table).odds_ratios("y", "x")
    np.testing.assert_allclose(each.odds_ratio, [np.nan, 4, 3.5], rtol=1e-6)
    assert "not estimable" in repr(each)
    assert "fixed at 1" in repr(mt.loglin("~ x*z + y*z", table).odds_ratios("y", "x"))


def test_uniform_association_has_one_local_ratio():
    table = mt.Table([[9, 4, 1], [5, 7, 4], [2, 5, 8]], {"a": [1, 2, 3], "b": [1, 2, 3]})
    fit = mt.loglin("~ a + b + score(a):score(b)", table)
    assert fit.odds_ratios("a", "b").odds_ratio.tolist() == pytest.approx(
        [np.exp(fit.params.iloc[-1])] * 4
    )


def test_rate_ratios_need_an_offset():
    wards = pd.DataFrame({"ward": list("abc"), "falls": [10, 30, 0], "days": [500, 750, 90]})
    ratios = mt.loglin("falls ~ ward + offset(log(days))", wards).rate_ratios()
    np.testing.assert_allclose(ratios.rate_ratio, [2, np.nan])
    assert ratios.std_error[0] == pytest.approx((1 / 10 + 1 / 30) ** 0.5)
    with pytest.raises(mt.MitablesError, match="no offset"):
        mt.loglin("falls ~ ward", wards).rate_ratios()


def test_a_surveys_ratio_has_the_limits_of_its_coefficient():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, [2, 2, 30], (300, 3)), columns=["x", "y", "psu"])
    fit = mt.loglin("~ x*y", rows, survey=mt.Survey(cluster="psu"))
    limits = ["conf_low", "conf_high"]
    np.testing.assert_allclose(fit.odds_ratios("x", "y")[limits], np.exp(fit.tidy()[limits][-1:]))

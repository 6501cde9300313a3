import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mitables as mt

DESIGN = mt.Survey("w", "psu", "region")


@pytest.fixture(scope="module")
def rows():
    """Made by arithmetic, so that R can make the same."""
    i = np.arange(1, 361)
    psu = (i - 1) // 12
    a = (i * i // 7 + psu // 4) % 3
    x = np.sin(i)
    latent = np.sin(1.7 * i * i) + 0.3 * x + 0.25 * a + 0.5 * np.cos(psu)
    columns = {"y": latent > 0.3, "grade": np.digitize(latent, [-0.2, 0.7]), "x": x}
    columns |= {"a": np.array(list("pqr"))[a], "b": i * i % 11 > 3}
    return pd.DataFrame(columns | {"w": 1.0 + i * 7 % 5, "psu": psu, "region": psu % 5})


def everything(rows):
    logit = mt.logit("y ~ a + x", rows, survey=DESIGN)
    ordinal = mt.ologit("grade ~ a + x", rows, survey=DESIGN)
    table = mt.loglin("~ (y + a + b)^2", rows, survey=DESIGN)
    test = mt.mi_test("y ~ a | b", rows, survey=DESIGN)
    frames = [test.tidy(), table.cells()]
    for fit in (logit, ordinal, table):
        frames += [fit.tidy(), fit.drop1(), fit.glance()]
    return np.concatenate([f.select_dtypes("number").to_numpy(float).ravel() for f in frames])


@pytest.mark.parametrize("scale", [1e-9, 0.37, 1e12])
def test_the_scale_of_the_weights_changes_nothing(rows, scale):
    scaled = everything(rows.assign(w=rows.w * scale))
    assert_allclose(scaled, everything(rows), rtol=1e-6, atol=1e-9)


def test_repeating_each_row_within_its_cluster_adds_no_evidence(rows):
    once, thrice = (mt.logit("y ~ a + x", d, survey=DESIGN) for d in (rows, pd.concat([rows] * 3)))
    assert_allclose(thrice.bse, once.bse)
    assert_allclose(thrice.term_tests().pvalue, once.term_tests().pvalue)


def test_counts_within_clusters_are_their_rows(rows):
    keys = ["a", "w", "psu", "region"]
    counts = rows.assign(no=~rows.y).groupby(keys, as_index=False)[["y", "no"]].sum()
    cells = rows.groupby([*keys, "y"], as_index=False).size()
    wanted = mt.logit("y ~ a", rows, survey=DESIGN)
    for fit in (
        mt.logit("cbind(y, no) ~ a", counts, survey=DESIGN),
        mt.logit("y ~ a", cells, freq="size", survey=DESIGN),
    ):
        assert fit.n == 360
        assert_allclose(fit.bse, wanted.bse)
        assert_allclose(fit.term_tests().pvalue, wanted.term_tests().pvalue)


def test_a_missing_value_is_a_weight_of_zero(rows):
    outside = (rows.psu == 3) | (rows.x > 0.8)
    lost, zero = rows.assign(a=rows.a.mask(outside)), rows.assign(w=rows.w.mask(outside, 0))
    for call, formula in ((mt.logit, "y ~ a"), (mt.loglin, "~ y + a"), (mt.mi_test, "y ~ a")):
        first, second = (call(formula, data, survey=DESIGN) for data in (lost, zero))
        assert first.n == second.n == (~outside).sum()
        assert_allclose(first.tidy().pvalue, second.tidy().pvalue)


def test_the_three_models_agree_where_they_coincide(rows):
    logit = mt.logit("y ~ a", rows, survey=DESIGN)
    ordinal = mt.ologit("y ~ a", rows, survey=DESIGN)
    assert_allclose(ordinal.bse, logit.bse[1:], rtol=1e-6)
    assert_allclose(ordinal.term_tests().pvalue, logit.term_tests().pvalue, rtol=1e-6)
    multinomial = mt.logit("a ~ y", rows, survey=DESIGN)
    assert_allclose(multinomial.bse.iloc[1], logit.bse[1:], rtol=1e-6)
    assert_allclose(mt.loglin("~ y * a", rows, survey=DESIGN).bse[-2:], logit.bse[1:], rtol=1e-6)
    given = mt.loglin("~ y * b + a * b", rows, survey=DESIGN)
    assert given.pvalue == pytest.approx(mt.mi_test("y ~ a | b", rows, survey=DESIGN).pvalue)


def test_changes_of_model_keep_the_design(rows):
    small, large = (mt.logit(f, rows, survey=DESIGN) for f in ("y ~ x", "y ~ x + a"))
    wanted = large.term_tests().pvalue[1]
    assert mt.anova(small, large).pvalue[1] == pytest.approx(wanted)
    assert small.add1("~ x + a").pvalue[0] == pytest.approx(wanted)
    assert_allclose(pickle.loads(pickle.dumps(small)).update(". ~ . + a").bse, large.bse)
    assert "survey=mt.Survey(weights='w'" in large.step("lrt").call
    assert np.isnan([large.aic, large.bic]).all()
    assert large.grouped_pvalue is None
    with pytest.raises(mt.MitablesError, match="no AIC"):
        large.step()
    with pytest.raises(mt.MitablesError, match="differ in their survey design"):
        mt.anova(small, mt.logit("y ~ x + a", rows, survey=mt.Survey("w")))
    with pytest.raises(mt.MitablesError, match="no likelihood to profile"):
        large.tidy(profile=True)
    with pytest.raises(mt.MitablesError, match=r"conditional logit .* cannot honour"):
        mt.logit("y ~ x | psu", rows, survey=DESIGN)


@pytest.mark.parametrize("fit", [mt.logit, mt.ologit])
def test_a_separated_coefficient_is_infinite_and_its_term_is_still_tested(rows, fit):
    model = fit("y ~ x + sure", rows.assign(sure=rows.y & rows.b), survey=DESIGN)
    found = model.tidy().set_index("term")
    assert found.estimate.iloc[-1] == np.inf
    assert found.iloc[-1].drop("estimate").isna().all()
    rest = rows.assign(w=rows.w.mask(rows.y & rows.b, 0))
    assert model.bse["x"] == pytest.approx(fit("y ~ x", rest, survey=DESIGN).bse["x"], rel=1e-5)
    assert model.term_tests().pvalue[1] < 1e-4
    assert "Separation" in str(model.summary())


def test_what_no_cluster_can_move_has_no_standard_error(rows):
    few = rows[rows.psu.isin([1, 6, 11])]
    fit = mt.logit("b ~ C(psu)", few, survey=DESIGN)
    assert fit.tidy()[["std_error", "pvalue"]].isna().all(axis=None)
    assert fit.drop1().method[0] == "untestable"
    assert mt.loglin("~ b * C(psu)", few, survey=DESIGN).bse[-2:].isna().all()
    strata = mt.association("b ~ y | C(psu)", few, survey=DESIGN).tidy()
    assert strata.std_error[strata.stratum != "pooled"].isna().all()


def test_contrasts_take_the_designs_covariance_and_df(rows):
    fit = mt.logit("y ~ a + x", rows, survey=DESIGN)
    figures = ["conf_low", "conf_high", "pvalue"]
    assert_allclose(fit.contrasts("a")[figures], fit.odds_ratios()[figures][:2])
    amounts = mt.logit("y ~ a", rows.assign(w=rows.w / 3), freq="w")
    assert amounts.contrasts("a")[figures].isna().all(axis=None)


def test_standard_errors_agree_with_svyglm_and_svyolr(rows):
    logit = mt.logit("y ~ a + x", rows, survey=DESIGN).tidy()
    assert_allclose(logit.std_error, [0.24195736, 0.33392976, 0.24320957, 0.17808183], rtol=1e-6)
    by_design_df = [-1.2752588, 0.15335985, 0.62430834, 0.25327027]
    assert (logit.conf_low < by_design_df).all()
    ordinal = mt.ologit("grade ~ a + x", rows, survey=DESIGN).tidy(thresholds=True)
    wanted = [0.28377323, 0.21322697, 0.16319396, 0.18904672, 0.24661415]
    assert_allclose(ordinal.std_error, wanted, rtol=1e-5)
    domain = mt.logit("y ~ a + x", rows.assign(x=rows.x.mask(rows.psu == 3)), survey=DESIGN)
    assert domain.design_df == 24
    assert_allclose(domain.bse, [0.23777889, 0.34654043, 0.2494969, 0.18009917], rtol=1e-6)


def test_the_test_of_independence_agrees_with_svychisq(rows):
    emptied = rows.assign(w=rows.w.mask(rows.y & (rows.a == "p"), 0))
    for data, wanted in (
        (rows, [6.90078345, 1.72659757, 43.1649394, 0.00373976905]),
        (emptied, [32.6502102, 1.89413855, 47.3534639, 2.1553601e-9]),
    ):
        found = mt.mi_test("y ~ a", data, survey=DESIGN).tidy()
        assert_allclose(found.loc[0, ["statistic", "num_df", "den_df", "pvalue"]].tolist(), wanted)

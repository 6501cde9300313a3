"""The contract that fits share. Stated values are from R 4.4's glm."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import mitables as mt

BOUND = "cbind(dead, 20 - dead) ~ sex + dose"


def budworms():
    """Collett's tobacco budworms, as in Venables and Ripley's Modern Applied Statistics with S."""
    dead = [1, 4, 9, 13, 18, 20, 0, 2, 6, 10, 12, 16]
    columns = {"dose": [*range(6)] * 2, "sex": ["M"] * 6 + ["F"] * 6, "dead": dead}
    return pd.DataFrame(columns, index=list("abcdefghijkl"))


def cases(n=300):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.uniform(1, 3, n)})
    data["g"] = rng.choice(list("abc"), n)
    data["gappy"] = np.where(np.arange(n) % 10 == 0, np.nan, rng.normal(size=n))
    latent = data["x"] + (data["g"] == "b") + rng.logistic(size=n)
    return data.assign(y=(latent > 0).astype(int), rating=np.digitize(latent, [-1, 0, 1]))


def test_rows_of_a_cbind_are_as_in_glm():
    model = mt.logit(BOUND, budworms())
    figures = [model.fitted, model.leverage]
    figures += [model.residuals(kind) for kind in ("raw", "pearson", "deviance", "standardized")]
    found = [each["a"] for each in [*figures, model.cooks_distance]]
    wanted = [0.08530076, 0.23191799, -0.03530076, -0.56517566, -0.60877981, -0.6448811, 0.04185669]
    assert_allclose(found, wanted, rtol=1e-6)
    assert model.aic - 2 * 88.18669229 == pytest.approx(42.86746523)
    assert model.loglik == -model.deviance / 2
    assert_allclose(np.sqrt(np.diag(model.cov_params())), model.bse)
    limits = model.tidy(profile=True)[["conf_low", "conf_high"]].iloc[2]
    assert_allclose(limits, [0.82287, 1.33906], atol=1e-4)


def test_single_changes_are_as_in_glm():
    model = mt.logit(BOUND, budworms())
    assert_allclose(model.drop1()["deviance"], [10.226968, 112.041549], rtol=1e-7)
    for added in (model.add1(), model.add1("~ .^2")):
        assert added["deviance"].tolist() == pytest.approx([1.7633369])
    table = mt.loglin("~ Admit * Gender", mt.datasets.load("ucb"))
    assert model.drop1().columns.equals(table.drop1().columns)


def test_rows_keep_their_labels_whatever_they_count_for():
    data = cases(60).set_axis(range(100, 160)).assign(Freq=np.arange(60) % 3)
    model = mt.logit("y ~ gappy + g", data)
    used = data.dropna()
    assert model.fitted.index.equals(used.index)
    assert_allclose(model.fitted, model.predict(used)[1])
    assert model.leverage.sum() == pytest.approx(4)
    assert not model.leverage[used["Freq"] == 0].any()
    assert (model.residuals() ** 2).sum() == pytest.approx(model.deviance)


def test_tables_and_lazy_frames_have_a_value_for_each_cell():
    ucb = mt.datasets.load("ucb")
    for data in (mt.xtabs("~ .", ucb), pl.from_pandas(ucb).lazy()):
        model = mt.logit("Admit ~ Gender + Dept", data)
        assert sorted(model.fitted.index.names) == ["Admit", "Dept", "Gender"]
        assert len(model.fitted) == 24
        cells = model.fitted.index.to_frame(index=False)
        assert_allclose(model.fitted, model.predict(cells).iloc[:, 1])


@pytest.mark.parametrize(("fit", "response"), [(mt.logit, "y"), (mt.ologit, "rating")])
@pytest.mark.parametrize(
    ("start", "change", "end"),
    [
        ("x + g", ". ~ . + log(z) - x", "g + log(z)"),
        ("np.log(z) + g", "~ . - log(z)", "g"),
        ("x + gappy", "~ . - gappy", "x"),
        ("x + g + offset(z)", "~ .^2", "x * g + offset(z)"),
        ("x + offset(z)", ". - offset(z)", "x"),
        ("x + offset(z)", "~ g", "g"),
        ("x", "~ .^2 + I(z > 1.5)", "x + I(z > 1.5)"),
    ],
)
def test_an_update_is_the_fit_of_its_formula(fit, response, start, change, end):
    data = cases()
    found, wanted = (
        fit(f"{response} ~ {start}", data).update(change),
        fit(f"{response} ~ {end}", data),
    )
    pd.testing.assert_series_equal(found.params, wanted.params)
    assert found.grouped_df == wanted.grouped_df
    assert eval(found.call).deviance == pytest.approx(wanted.deviance)


def test_an_error_points_into_the_change_as_it_was_typed():
    with pytest.raises(mt.FormulaError, match=r"~ \. \+ foo\(z\)"):
        mt.logit("y ~ x", cases()).update("~ . + foo(z)")


def test_bins_follow_their_columns():
    data = cases()
    model = mt.logit("y ~ x + g", data, bins={"x": 3})
    assert model.update("~ . + z").bins == model.bins
    assert model.update("~ . + z - x").bins == {}


def test_later_changes_to_the_frame_alter_nothing():
    data = cases()
    model = mt.logit("y ~ x", data)
    data.loc[:, ["x", "z"]] = 1.0
    wanted = mt.logit("y ~ x + z", cases())
    assert_allclose(model.fitted, mt.logit("y ~ x", cases()).fitted)
    for same in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(same.update("~ . + z").params, wanted.params)


def test_a_fit_on_a_lazy_frame_builds_and_pickles():
    import duckdb

    data = cases()
    model = mt.logit("y ~ g", duckdb.from_df(data))
    larger = model.update("~ . + x")
    wanted = mt.logit("y ~ g + x", data).drop1()["deviance"][1]
    assert mt.anova(model, larger)["deviance"][1] == pytest.approx(wanted)
    restored = pickle.loads(pickle.dumps(larger))
    assert restored.update("~ . - x").deviance == pytest.approx(model.deviance)
    with pytest.raises(mt.MitablesError, match="Run its call"):
        restored.update("~ . + z")


def test_a_step_keeps_its_rows_and_may_bring_in_columns():
    data = cases()
    best = mt.logit("y ~ gappy + z", data).step("bic", upper="~ . + x")
    assert best.terms == [("x",)]
    assert best.n == best.update("~ . + g").n == 270
    assert best.steps["bic"].iloc[-1] == pytest.approx(best.bic)
    assert eval(best.call).deviance == pytest.approx(best.deviance)
    assert best.predict(data[["x"]]).shape == (300, 2)
    assert ("z",) in mt.logit("y ~ x + z", data).step("bic", lower="~ z").terms


def test_comparisons_are_of_nested_models_of_the_same_cases():
    data = cases()
    model = mt.logit("y ~ x", data)
    assert mt.anova(model, mt.logit("y ~ ns(x, df = 3)", data))["df"][1] == 2
    assert mt.anova(mt.logit("y ~ offset(x)", data), model)["df"][1] == 1
    for other, message in [
        (model.update("~ . + gappy"), r"dropna\(subset=\['gappy'\]\)"),
        (model.update("~ z + g"), "not nested"),
        (model.update("~ . + g + offset(z)"), "not nested"),
        (model.update("rating ~ ."), "different responses"),
        (mt.logit("y ~ x + g", data.assign(y=data["y"].to_numpy()[::-1])), "same rows"),
        (mt.ologit("y ~ x + g", data), "one kind"),
    ]:
        with pytest.raises(mt.MitablesError, match=message):
            mt.anova(model, other)
    for build in (model.add1, model.step):
        with pytest.raises(mt.DataError, match="dropna"):
            build(upper="~ . + log(gappy + 9)")


def test_dropping_a_term_recodes_those_that_leant_on_it():
    data = cases().assign(h=lambda frame: frame["z"] > 2)
    model = mt.logit("y ~ 0 + g + h", data)
    wanted = mt.logit("y ~ 0 + h", data).deviance
    assert model.drop1()["residual_deviance"][0] == pytest.approx(wanted)


def test_the_null_deviance_has_the_offset():
    data = cases()
    null = mt.logit("y ~ offset(x)", data)
    assert mt.logit("y ~ g + offset(x)", data).null_deviance == pytest.approx(null.deviance)


def test_only_the_removal_of_a_needed_term_is_refused():
    titanic = mt.datasets.load("titanic")
    found = mt.loglin("~ . - Age + Class:Sex:Survived", titanic)
    assert found.margins == [("Class", "Sex", "Survived")]
    with pytest.raises(mt.FormulaError, match="hierarchical"):
        mt.loglin("~ . - Sex + Class:Sex", titanic)


def test_infinite_parameters_are_charged_for():
    fit = mt.loglin("~ Class * Age", mt.datasets.load("titanic"))  # no child was crew
    assert fit.rank == 7
    assert fit.aic == pytest.approx(2 * 8 - 2 * fit.loglik)


def test_summaries_do_not_mislead():
    data = cases()
    curved = mt.logit("y ~ ns(x, df = 2) + z + I(z^2) + g", data)
    assert curved.odds_ratios()["term"].tolist() == ["g[T.b]", "g[T.c]"]
    assert "ologit" in str(mt.logit("rating ~ x", data).summary())
    assert "ologit" not in str(curved.summary())
    failing = mt.logit("Admit ~ Gender", mt.datasets.load("ucb")).update("~ . + Dept")
    assert "does not fit" in failing.summary().blocks[0]


def test_a_lower_bound_must_be_within_the_model():
    model = mt.logit("Admit ~ Dept", mt.datasets.load("ucb"))
    with pytest.raises(mt.FormulaError, match="lower has 'Gender'"):
        model.step(lower="~ Gender")
    assert model.update(". ~ . + Gender").step(lower="~ Gender").terms == [("Dept",), ("Gender",)]

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats.contingency import odds_ratio

import mitables as mt


def sets(seed, strata=25):
    rng = np.random.default_rng(seed)
    stratum = rng.permutation(np.repeat(np.arange(strata), rng.integers(1, 9, strata)))
    x = rng.normal(size=stratum.size)
    y = rng.random(x.size) < 1 / (1 + np.exp(-x - rng.normal(size=strata)[stratum]))
    g = rng.choice(list("abc"), x.size)
    return pd.DataFrame({"y": y, "x": x, "g": g, "s": stratum, "age": 0.1 * stratum + 20})


def pairs(exposures):
    """From the case's and the control's exposure in each pair."""
    x = np.ravel(exposures)
    return pd.DataFrame({"x": x, "y": 1 - np.arange(x.size) % 2, "pair": np.arange(x.size) // 2})


@pytest.mark.parametrize("seed", range(5))
def test_pairs_give_the_ratio_of_the_discordant(seed):
    counts = np.random.default_rng(seed).integers(1, 30, 4)
    _, case_only, control_only, _ = counts
    model = mt.logit("y ~ x | pair", pairs(np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], counts, 0)))
    assert np.exp(model.params["x"]) == pytest.approx(case_only / control_only)
    assert model.bse["x"] ** 2 == pytest.approx(1 / case_only + 1 / control_only)


@pytest.mark.parametrize("seed", range(3))
def test_the_recursion_agrees_with_listing_every_choice_of_cases(seed):
    data = sets(seed)
    model = mt.logit("y ~ x + g + offset(x / 2) | s", data)
    loglik, score, information = 0, 0, 0
    for _, rows in data.groupby("s"):
        x = np.column_stack([rows["x"], rows["g"] == "b", rows["g"] == "c"])
        choices = combinations(range(len(x)), rows["y"].sum())
        sums = np.array([x[list(chosen)].sum(axis=0) for chosen in choices]) - rows["y"].values @ x
        linear = sums @ (model.params.to_numpy() + np.array([0.5, 0, 0]))
        chances = np.exp(linear - logsumexp(linear))
        loglik -= logsumexp(linear)
        score += chances @ sums
        information += np.cov(sums.T, aweights=chances, ddof=0) if len(sums) > 1 else 0
    assert model.loglik == pytest.approx(loglik)
    assert_allclose(score, 0, atol=1e-7)
    assert_allclose(model.cov_params(), np.linalg.inv(information), rtol=1e-7)
    assert_allclose(model.residuals().groupby(data["s"]).sum(), 0, atol=1e-10)


@pytest.mark.parametrize("table", [[[3, 1], [2, 5]], [[9000, 20000], [4000, 31000]]])
def test_one_table_of_counts_gives_the_conditional_estimate(table):
    data = pd.DataFrame(table, columns=["yes", "no"]).assign(x=[1, 0], s=1)
    model = mt.logit("cbind(yes, no) ~ x | s", data)
    assert np.exp(model.params["x"]) == pytest.approx(odds_ratio(table).statistic, rel=1e-7)


def test_counts_are_their_cases_and_given_columns_are_taken_jointly():
    cells = mt.datasets.load("titanic")
    cases = cells.loc[cells.index.repeat(cells["Freq"])]
    cases = cases.assign(both=cases["Class"].astype(str) + cases["Age"].astype(str))
    counted = mt.logit("Survived ~ Sex | Class + Age", cells)
    listed = mt.logit("Survived ~ Sex | both", cases, freq=False)
    pd.testing.assert_frame_equal(counted.tidy(), listed.tidy())
    assert counted.loglik == pytest.approx(listed.loglik)


def test_what_strata_determine_is_not_estimable():
    model = mt.logit("y ~ x * age | s", sets(0))
    assert model.aliased == ["age"]
    assert model.params.isna().tolist() == [False, True, False]
    assert "constant within strata" in str(model.summary())


def test_separation_is_named_and_has_one_limit():
    model = mt.logit("y ~ x | pair", pairs([[1, 0]] * 6 + [[1, 1]] * 3))
    assert model.separation == {"x": np.inf}
    low = model.odds_ratios()["conf_low"].item()
    assert (low / (1 + low)) ** 6 == pytest.approx(0.05)  # the mid-p limit of six discordant pairs
    assert "Separation" in str(model.summary())


def test_changed_models_keep_their_strata(tmp_path):
    data = sets(1)
    small = pickle.loads(pickle.dumps(mt.logit("y ~ x | s", data)))
    large = small.update(". ~ . + g")
    assert large.formula == "y ~ x + g | s"
    change = small.deviance - mt.logit(large.formula, data).deviance
    assert mt.anova(small, large)["deviance"][1] == pytest.approx(change)
    assert small.add1("~ . + g")["deviance"].item() == pytest.approx(change)
    assert large.step("bic").formula == "y ~ x | s"
    assert small.update(". ~ 1").deviance == pytest.approx(small.null_deviance)
    assert "given the strata" in mt.report(large, path=tmp_path / "sets.md").read_text()
    with pytest.raises(mt.MitablesError, match="different strata"):
        mt.anova(small, mt.logit("y ~ x | g", data))


def test_strata_are_neither_binned_nor_made_of_gaps():
    data = sets(2)
    data.loc[:9, "age"] = np.nan
    model = mt.logit("y ~ x | age", data, bins=3, na="level")
    assert model.n == len(data) - 10
    assert model.glance()["strata"].item() == data["age"].nunique()


def test_what_is_not_defined_is_refused():
    data = sets(0).assign(row=lambda d: d.index, w=0.5)
    with pytest.raises(mt.MitablesError, match="no probabilities"):
        mt.logit("y ~ x | s", data).predict(data)
    for formula, options, words in [
        ("g ~ x | s", {}, "binary response"),
        ("y ~ x | row", {}, "No stratum"),
        ("y ~ x | s", {"freq": "w"}, "whole counts"),
        ("y ~ x | s", {"firth": True}, "Firth"),
    ]:
        with pytest.raises(mt.MitablesError, match=words):
            mt.logit(formula, data, **options)


def test_a_changed_model_keeps_the_bins_of_its_strata():
    model = mt.logit("y ~ x | age", sets(0), bins={"age": 4})
    assert model.update(". ~ . + g").bins == model.bins
    assert model.glance()["strata"].item() == 4


def test_a_matching_variable_is_not_tested_and_step_drops_it(tmp_path):
    fit = mt.logit("y ~ x + age | s", sets(0))
    assert fit.term_tests()["pvalue"].isna().tolist() == [False, True]
    text = mt.report(fit, path=tmp_path / "sets.md", plots=False).read_text()
    assert "These data cannot test age." in text
    assert fit.step().formula == "y ~ x | s"


def test_of_two_aliased_terms_step_keeps_the_first():
    assert mt.logit("y ~ x + I(2 * x) | s", sets(0)).step("bic").formula == "y ~ x | s"


@pytest.mark.parametrize(("term", "remedy"), [("strata", r"y ~ x \| z"), ("cluster", "Survey")])
def test_the_terms_of_survival_point_to_their_spelling_here(term, remedy):
    with pytest.raises(mt.MitablesError, match=remedy):
        mt.logit(f"y ~ x + {term}(s)", sets(0))


def test_a_stratum_out_of_reach_is_refused_beside_a_larger_easy_one():
    cells = pd.DataFrame({"s": np.repeat([0, 1], 4), "x": [0, 0, 1, 1] * 2, "y": [0, 1] * 4})
    cells["n"] = [10**9, 1, 10**9, 1, *[10**8] * 4]
    with pytest.raises(mt.DataError, match="400,000,000 cases, too many to condition on"):
        mt.logit("y ~ x | s", cells, freq="n")

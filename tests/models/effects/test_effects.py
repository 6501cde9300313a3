import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import mitables as mt

LIMITS = ["conf_low", "conf_high"]
RATIO = ["odds_ratio", *LIMITS, "pvalue"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(1, 9, (2, 300))
    k = rng.integers(0, 3, 300)
    latent = 0.3 * x - 0.2 * z + 0.4 * k + rng.logistic(size=300)
    return pd.DataFrame(
        {
            "y": latent > 1,
            "grade": np.digitize(latent, [0, 1.5]),
            "x": x,
            "z": z,
            "k": k,
            "g": rng.choice(list("abc"), 300),
            "rank": pd.Categorical.from_codes(k, ["low", "mid", "high"], ordered=True),
            "w": rng.integers(0, 4, 300),
            "psu": np.arange(300) % 12,
        }
    )


@pytest.mark.parametrize(
    ("right", "focus", "at", "options"),
    [
        ("log(x) + g", "x", [2, 5], {}),
        ("ns(x, df = 3) * g + offset(z / 9)", "x", [2, 5, 8], {"freq": "w"}),
        ("scale(x) + I(x^2) + I(x * z)", "x", [2, 5], {}),
        ("cut(x, c(0, 3, 6, 10)) + z", "x", [2, 7], {}),
        ("x + I(x > 4):z", "x", [2, 7], {}),
        ("x * g", "x", [2, 8], {"bins": {"x": 3}}),
        ("C(k) + k:x", "k", [2, 0], {}),
        ("score(rank) + x", "rank", ["low", "high"], {}),
        ("relevel(g, ref = 'b') * x", "g", ["c", "a"], {}),
    ],
)
def test_a_column_is_set_as_predict_would_set_it(data, right, focus, at, options):
    model = mt.logit(f"y ~ {right}", data, **options)
    weights = data["w"] if "freq" in options else None
    chances = np.array([model.predict(data.assign(**{focus: value}))[True] for value in at])
    effects = model.effects(focus, at=at)
    assert effects[focus].tolist() == at
    assert_allclose(effects["probability"], np.average(chances, 1, weights))
    log_odds = np.average(logit(chances), 1, weights)
    assert_allclose(model.contrasts(focus, at=at)["odds_ratio"], np.exp(log_odds[1:] - log_odds[0]))


@pytest.mark.parametrize("fit", [mt.logit, mt.ologit])
@pytest.mark.parametrize("survey", [None, mt.Survey(weights="w", cluster="psu")])
def test_a_main_effect_has_the_odds_ratios_of_its_coefficients(data, fit, survey):
    model = fit("grade ~ g + x", data, survey=survey)
    ratios = model.odds_ratios(0.9).query("term != 'x'").sort_values("term", kind="stable")
    assert_allclose(model.contrasts("g", level=0.9)[RATIO], ratios[RATIO])


@pytest.mark.parametrize("fit", [mt.logit, mt.ologit])
def test_standard_errors_are_those_of_numerical_derivatives(data, fit):
    model = fit("grade ~ k + x", data)
    x = np.column_stack([np.ones(len(data)), np.full(len(data), 2), data["x"]])

    def chances(b):
        if fit is mt.ologit:
            return np.diff(expit(b[2:] - (x[:, 1:] @ b[:2])[:, None]), prepend=0, append=1)
        odds = np.exp(x @ np.vstack([np.zeros(3), b.reshape(2, 3)]).T)
        return odds / odds.sum(axis=1, keepdims=True)

    options = {"thresholds": True} if fit is mt.ologit else {}
    best, covariance = model.tidy(**options)["estimate"].to_numpy(), model.cov_params(**options)
    steps = 1e-6 * np.eye(best.size)
    slopes = np.stack([(chances(best + h) - chances(best - h)) / 2e-6 for h in steps], axis=2)
    for found, gradients in [
        (model.effects("k", at=2), slopes.mean(axis=0)),
        (model.predict(data.assign(k=2), level=0.95), slopes.reshape(-1, best.size)),
    ]:
        variances = np.einsum("ia,ab,ib->i", gradients, covariance, gradients)
        assert_allclose(found["std_error"], np.sqrt(variances), rtol=1e-6)


def test_predicted_limits_keep_the_index_and_stay_probabilities(data):
    model = mt.logit("y ~ x", data)
    rows = pd.DataFrame({"x": [0, -900, 9000]}, ["a", "b", "c"])
    found = model.predict(rows, level=0.95)
    assert found.index.equals(rows.index)
    assert_allclose(found.loc["a", LIMITS].astype(float), expit(model.tidy()[LIMITS].iloc[0]))
    assert found[LIMITS].stack().between(0, 1).all()
    assert model.predict(rows.iloc[:0], level=0.95).empty


def test_defaults_and_averaging_are_stated(data):
    model = mt.logit("y ~ log(x) * g", data)
    ratios = model.contrasts("x")
    quartiles = np.quantile(data["x"], [0.25, 0.75], method="inverted_cdf")
    assert ratios[["against", "x"]].to_numpy().tolist() == [quartiles.tolist()]
    assert "quartile" in repr(ratios)
    assert "depends on g" in repr(ratios)
    assert "depends on" not in repr(model.contrasts("x", by="g"))
    assert len(model.effects("x", by="g").plot(ax=Figure().subplots()).lines) == 3


def test_a_missing_combination_is_a_marked_row(data):
    model = mt.logit("y ~ g * rank", data.query("g != 'b' or rank != 'mid'"))
    ratios = model.contrasts("g", by="rank")
    assert ratios.loc[~ratios["estimable"], ["rank", "g"]].to_numpy().tolist() == [["mid", "b"]]
    assert ratios["odds_ratio"].isna().equals(~ratios["estimable"])
    assert model.effects("g")["estimable"].tolist() == [True, False, True]
    is_missing = (data["g"] == "b") & (data["rank"] == "mid")
    assert model.predict(data, level=0.95)["probability"].isna().equals(is_missing)


def test_a_column_that_another_determines_has_no_effect_of_its_own(data):
    model = mt.logit("y ~ x + twice", data.assign(twice=2 * data["x"]))
    assert not model.contrasts("x")["estimable"].any()
    assert model.predict(data.assign(twice=2 * data["x"]), level=0.9)["estimable"].all()


def test_under_separation_limits_are_the_profiles(data):
    parted = data.assign(y=data["y"] | (data["g"] == "c"))
    parted["grade"] = parted["grade"].where(parted["g"] != "c", 2)
    model = mt.logit("y ~ g", parted)
    for each in [model, mt.ologit("grade ~ g", parted), mt.logit("y ~ g | psu", parted)]:
        assert each.separation
        assert_allclose(each.contrasts("g")[RATIO], each.odds_ratios()[RATIO], rtol=1e-6)
    assert_allclose(model.effects("g")[LIMITS].iloc[0], expit(model.tidy()[LIMITS].iloc[0]))


@pytest.mark.parametrize("term", ["x", "log(x)"])
def test_a_selection_s_model_has_effects(data, term):
    model = mt.mi_select(f"y ~ {term} + z + g", data).fit()
    chances = [model.predict(data.assign(x=x))[True].mean() for x in (2, 8)]
    assert_allclose(model.effects("x", at=[2, 8])["probability"], chances)
    assert model.contrasts("x")["odds_ratio"].iloc[-1] > 1


def test_a_survey_averages_with_its_weights(data):
    model = mt.logit("y ~ g + x", data, survey=mt.Survey(weights="w", cluster="psu"))
    chance = np.average(model.predict(data.assign(g="a"))[True], weights=data["w"])
    assert model.effects("g")["probability"][0] == pytest.approx(chance)
    found = model.predict(pd.DataFrame({"g": ["a"], "x": [0]}), level=0.95)
    assert_allclose(found[LIMITS], expit(model.tidy()[LIMITS].iloc[:1]))


@pytest.mark.parametrize(
    ("focus", "options", "words"),
    [
        ("gg", {}, "Did you mean 'g'"),
        ("g", {"by": "g"}, "each column once"),
        ("g", {"at": ["a", "q"]}, "never saw 'q'"),
        ("x", {"at": ["a", "b"]}, "is a number"),
        ("x", {"at": [-1, 2]}, "no finite value"),
        ("x", {"at": 2}, "two values"),
        ("z", {}, "offset"),
        ("g", {"by": {"x": 2}}, "give those as at="),
        ("g", {"by": [["x"]]}, "a list of them"),
        ("g", {"level": 95}, "between 0 and 1"),
    ],
)
def test_bad_requests_are_named(data, focus, options, words):
    with pytest.raises(mt.MitablesError, match=words):
        mt.logit("y ~ log(x) + g + z + offset(z)", data).contrasts(focus, **options)


def test_what_prints_names_the_outcome_and_the_baseline(data):
    fit = mt.logit("y ~ g + x", data)
    assert repr(fit.effects("g")).startswith("Mean probability of y = True\n")
    assert "Odds of y = True against False, relative to g = a" in fit.contrasts("g")._repr_html_()
    assert "more row" not in str(fit.effects("x").summary())
    several = mt.logit("grade ~ x", data).contrasts("x", at=[2, 5])
    assert repr(several).startswith("Odds of each event against grade = 0, relative to x = 2\n")
    assert several.columns[:3].tolist() == ["x", "against", "event"]
    assert several.astype(str).iloc[0, :3].tolist() == ["5", "2", "1"]


@pytest.mark.parametrize("by", [pd.Index(["k"]), np.array(["k"]), {"k"}, ("k",)])
def test_any_collection_of_names_is_a_list(data, by):
    fit = mt.logit("y ~ g * k", data)
    assert_allclose(fit.contrasts("g", by)[RATIO], fit.contrasts("g", "k")[RATIO])


@pytest.mark.parametrize("level", [None, 0.9])
def test_no_rows_have_no_predictions(data, level):
    assert mt.logit("y ~ g * x", data).predict(data.head(0), level).empty


def test_a_column_named_row_is_a_focus_like_any_other(rng):
    rows = pd.DataFrame({"y": rng.choice(list("abc"), 90), "row": rng.choice(list("pq"), 90)})
    assert mt.logit("y ~ row", rows).effects("row").index.tolist() == list(range(6))

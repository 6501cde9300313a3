import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import mitables as mt
from mitables.selection.model.bounds import Bounds
from tests import designs, proxies


def study(log_odds, seed=0, **columns):
    data = pd.DataFrame(columns)
    return data.assign(y=np.random.default_rng(seed + 100).random(len(data)) < expit(log_odds))


def fitted(data, formula="y ~ .", **options):
    """The model, once its call is seen to give it again."""
    model = mt.mi_select(formula, data, **options).fit()
    again = eval(model.call, {"mt": mt, "data": data})
    assert again.params.index.tolist() == model.params.index.tolist()
    assert_allclose(again.params, model.params, rtol=1e-6, atol=1e-7)
    assert_allclose(again.predict(data), model.predict(data), atol=1e-7)
    assert again.fitted.index.equals(model.fitted.index)
    return model


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_straight_effect_is_a_line(rng):
    x = rng.normal(size=3000)
    assert fitted(study(x, x=x)).formula == "y ~ x"


def test_a_bend_is_a_spline_whichever_rows_are_dropped(rng):
    x = rng.normal(size=3000)
    data = study(x**2 - 1, x=x)
    assert fitted(data).formula.startswith("y ~ ns(x, df")
    data["y"] = data["y"].astype(float).mask(x > 2)
    assert "knots" in fitted(data).formula


def test_a_threshold_is_a_step_at_a_round_number(rng):
    x = rng.uniform(0, 100, 3000)
    assert fitted(study(3 * (x > 60) - 1.5, x=x)).call == (
        "mt.logit('y ~ x', data, bins={'x': [60.0]}, na='level')"
    )


def test_a_spike_is_caught(rng):
    x = np.where(rng.random(2000) < 0.1, 100, rng.integers(0, 400, 2000))
    model = fitted(study(np.where(x == 100, 2.5, -1), x=x))
    chances = model.predict(pd.DataFrame({"x": [95, 100, 105]}))[True]
    assert chances.tolist() == pytest.approx(expit([-1, 2.5, -1]), abs=0.06)


def test_a_logarithm_predicts_anywhere(rng):
    x = rng.lognormal(sigma=1.5, size=3000)
    model = fitted(study(np.log(x), x=x))
    assert model.formula.startswith("y ~ log(")
    chances = model.predict(pd.DataFrame({"x": [-5, 0, 1, 1e9]}))[True]
    assert chances.tolist() == pytest.approx([0, 0, 0.5, 1], abs=0.04)


def test_missing_numbers_get_an_indicator(rng):
    x, gaps = rng.normal(size=2000), rng.random(2000) < 0.2
    data = study(np.where(gaps, 2, x), x=np.where(gaps, np.nan, x))
    assert fitted(data).params.tolist() == pytest.approx([0, 1, 2], abs=0.35)


def test_the_call_drops_the_rows_that_the_selection_dropped(rng):
    x, gaps = rng.normal(size=2000), rng.random(2000) < 0.2
    data = study(x, x=x, other=np.where(gaps, np.nan, rng.normal(size=2000)))
    assert fitted(data, na="drop").n == (~gaps).sum()


def test_an_ordered_predictor_is_its_score_unless_its_levels_do_better(rng):
    codes = rng.integers(0, 4, 3000)
    dose = pd.Categorical.from_codes(codes, ["none", "low", "mid", "high"], ordered=True)
    assert fitted(study(0.6 * codes - 1, dose=dose)).formula == "y ~ score(dose)"
    assert fitted(study(1.5 * (codes % 2), dose=dose)).formula == "y ~ dose"


def test_dates_keep_their_call(rng):
    days = rng.integers(0, 1000, 3000)
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    assert fitted(study(2.0 * (days > 400) - 1, when=when)).bins
    assert not fitted(study(days / 200 - 2, when=when)).bins


def test_bins_that_were_asked_for_stay(rng):
    x, z = rng.normal(size=(2, 2000))
    data = study(x + z, x=x, z=z)
    assert fitted(data, bins={"x": [-1, 1]}).params.index.tolist()[1:] in (
        ["x[T.(-1, 1]]", "x[T.> 1]", "z"],
        ["z", "x[T.(-1, 1]]", "x[T.> 1]"],
    )
    assert set(mt.mi_select("y ~ .", data).fit(binned=True).bins) == {"x", "z"}


def test_counted_rows_give_the_model_of_their_cases(rng):
    x = rng.integers(0, 30, 3000)
    data = study((x - 15) ** 2 / 60 - 1, x=x)
    counts = data.value_counts().reset_index()
    assert_allclose(fitted(counts, freq="count").params, fitted(data).params, rtol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ z | drug", "y ~ drug | z"])
def test_adjustment_leaves_no_effect_to_a_null_drug(formula, rng):
    estimates = []
    for _ in range(10):
        model = mt.mi_select(formula, proxies.confounded_drug(rng)).fit()
        assert model.bins == {}
        estimates.append(model.params.filter(like="drug").sum())
    assert abs(np.mean(estimates)) < 0.08  # three standard errors


def test_scales_are_crossed_by_their_scores(rng):
    a, b = rng.integers(0, 3, (2, 3000))
    model = fitted(study(0.3 * (a + b) + (a - 1) * (b - 1), a=a, b=b))
    assert set(model.params.index) - {"a:b", "b:a"} == {"Intercept", "a", "b"}
    assert model.params.iloc[-1] == pytest.approx(1, abs=0.2)


def test_scales_are_crossed_in_full_where_scores_will_not_do(rng):
    a, b = rng.integers(0, 3, (2, 3000))
    model = fitted(study(0.6 * (a + b - 2) + 2.0 * ((a == 1) & (b == 1)), a=a, b=b))
    assert (len(model.params), model.aliased) == (9, [])


def test_a_slope_may_differ_by_group(rng):
    x, group = rng.normal(size=3000), rng.choice(list("abc"), 3000)
    model = fitted(study(x * np.where(group == "a", 2, 0.5) + (group == "b"), x=x, group=group))
    assert set(model.terms[-1]) == {"x", "group"}
    assert model.aliased == []


def test_the_election_model_is_small():
    model = fitted(mt.datasets.load("anes96"), "vote ~ .")
    assert len(model.params) < 12
    assert not model.separation


def test_the_family_follows_the_response(rng):
    x = rng.normal(size=1500)
    latent = x + rng.logistic(size=1500)
    continuous = fitted(pd.DataFrame({"x": x, "y": latent}))
    assert continuous.call.startswith("mt.ologit('y ~ x', data, bins={'y'")
    grades = np.digitize(latent, [-1, 0, 1])
    assert fitted(pd.DataFrame({"x": x, "y": grades})).call.startswith("mt.ologit")
    codes = np.array([2, 0, 3, 1])[grades]
    assert fitted(pd.DataFrame({"x": x, "y": codes})).call.startswith("mt.logit")
    assert fitted(designs.several_classes(rng, true=3)[0]).call.startswith("mt.logit")


def test_a_fit_to_a_sample_says_so(titanic):
    selection = mt.mi_select("Survived ~ .", titanic)
    kept = replace(selection._kept, rows=selection._kept.rows._replace(share=0.5))
    assert "a sample of" not in str(selection.fit().summary())
    assert "a sample of" in str(replace(selection, _kept=kept).fit().summary())


def test_a_fit_survives_a_pickle(rng):
    x = rng.normal(size=1000)
    data = study(x**2 - 1, x=x)
    model = fitted(data)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(data), model.predict(data))


@pytest.mark.parametrize(("n", "levels"), [(32, 2), (400, 2), (800, 4)])
def test_an_exact_xor_keeps_its_interaction(n, levels):
    a, b = np.arange(n) % levels, np.arange(n) // levels % levels
    data = pd.DataFrame({"a": a, "b": b, "y": (a + b) % levels}).map("v{}".format)
    model = fitted(data, pairs=True)
    assert len(model.terms[-1]) == 2
    assert model.firth
    assert model.accuracy == 1


def test_an_exact_xor_needs_no_pair_to_keep_its_interaction(rng):
    data = pd.DataFrame(rng.random((400, 2)) < 0.5, columns=["a", "b"]).eval("y = a != b")
    assert fitted(data.assign(c=1), "y ~ c | a + b").accuracy == 1


def test_an_xor_of_numbers_keeps_its_interaction(rng):
    data = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"]).eval("y = a * b > 0")
    assert mt.mi_select("y ~ .", data, pairs=True).fit().accuracy > 0.9


@pytest.mark.parametrize("progress", [False, True])
def test_a_bar_shows_only_if_the_selection_allowed_one(rng, monkeypatch, capsys, progress):
    x = rng.normal(size=(600, 7))
    data = study(x.sum(axis=1), **dict(zip("abcdefg", x.T, strict=True)))
    selection = mt.mi_select("y ~ .", data, progress=progress)
    monkeypatch.setattr("mitables.progress.PATIENCE", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    for method in (selection.fit, selection.identity):
        method()
        assert bool(capsys.readouterr().err) == progress


def test_columns_that_never_vary_may_be_held_in(rng):
    x = rng.normal(size=500)
    data = study(1.5 * x, x=x).assign(empty=np.nan, constant=1)
    held = mt.mi_select("y ~ x | empty + constant", data).fit()
    assert held.deviance == pytest.approx(mt.logit("y ~ x", data).deviance, rel=0.02)


@pytest.mark.parametrize("wild", [1e3, -1e12, np.inf, -np.inf])
def test_a_wild_value_leaves_a_line_straight(rng, wild):
    x = rng.normal(size=2000)
    data = study(x, x=x)
    clean = fitted(data).params.iloc[1]
    against_the_slope = data.index[data.y == (wild < 0)][0]
    data.loc[against_the_slope, "x"] = wild
    model = fitted(data)
    assert model.formula.startswith("y ~ pmin(x, " if wild > 0 else "y ~ pmax(x, ")
    assert model.params.iloc[1:].tolist() == pytest.approx([clean], abs=0.05)


def test_a_far_dose_that_many_share_is_not_wild():
    dose = np.repeat([0, 1, 2, 100], 100)
    assert Bounds.of(*np.unique(dose, return_counts=True)) == Bounds()
    assert Bounds.of(*np.unique(dose[:301:10], return_counts=True)).high < 3


def test_the_summary_says_what_a_missing_number_is_compared_with(rng):
    x = rng.normal(size=500)
    complete = study(x, x=x)
    assert "[missing]" not in str(fitted(complete).summary())
    summary = str(fitted(complete.assign(x=complete.x.mask(x > 1.5))).summary())
    assert "A [missing] coefficient of" in summary


def test_infinity_among_few_numbers_is_a_level(rng):
    codes = rng.integers(3, size=1000)
    assert fitted(study(codes - 1, x=np.array([0, 1, np.inf])[codes])).formula == "y ~ C(x)"


def test_many_infinite_values_can_have_their_own_effect(rng):
    x = rng.normal(size=4000)
    is_infinite = rng.random(4000) < 0.2
    model = fitted(study(np.where(is_infinite, -2, x), x=np.where(is_infinite, np.inf, x)))
    predicted = model.predict(pd.DataFrame({"x": [1, np.inf]})).iloc[:, 1]
    assert predicted.tolist() == pytest.approx(expit([1, -2]), abs=0.04)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_numbers_with_no_variance_to_compute_are_refused(rng, unit):
    x = rng.normal(size=500)
    with pytest.raises(mt.DataError, match=r"'x'.*Change its units"):
        mt.mi_select("y ~ .", study(x, x=x * unit)).fit()

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import optimize, special, stats

import mitables as mt
from tests import designs
from tests.helpers import as_cases, plausible_rate


@pytest.fixture
def mixed(rng):
    data = pd.DataFrame(
        {"x": rng.normal(size=600), "a": rng.choice(list("pqr"), 600), "b": rng.integers(0, 3, 600)}
    )
    log_odds = np.outer(data.x + (data.a == "q") - 0.3 * data.b, [0, 1, -0.5])
    return data.assign(y=designs.events(rng, log_odds[:, 1]), z=designs.classes(rng, log_odds))


def refit(model, data):
    return eval(model.call, {"mt": mt, "data": data})


@pytest.mark.parametrize(
    "right", ["x + a + b", "x * a", "a * C(b)", "a:C(b)", "a:x", "a + x - 1", "(x + a + b)**2", "1"]
)
def test_binary_fits_match_statsmodels(mixed, right):
    ours, theirs = mt.logit(f"y ~ {right}", mixed), smf.logit(f"y ~ {right}", mixed).fit(disp=0)
    names = theirs.params.index
    assert sorted(ours.params.index) == sorted(names)
    assert_allclose(ours.params[names], theirs.params, atol=1e-7)
    assert_allclose(ours.bse[names], theirs.bse, rtol=1e-6)
    assert_allclose([ours.aic, ours.bic], [theirs.aic, theirs.bic])
    assert_allclose(ours.predict(mixed)[1], theirs.predict(mixed), atol=1e-8)
    limits = ours.tidy(0.9).set_index("term").loc[names, ["conf_low", "conf_high"]]
    assert_allclose(limits, theirs.conf_int(0.1), atol=1e-6)


def test_multinomial_fits_match_statsmodels(mixed):
    ours, theirs = mt.logit("z ~ a + x", mixed), smf.mnlogit("z ~ a + x", mixed).fit(disp=0)
    assert_allclose(ours.params, theirs.params, atol=1e-7)
    assert_allclose(ours.bse, theirs.bse, rtol=1e-6)
    assert_allclose(ours.confusion, theirs.pred_table())
    assert ours.odds_ratios().event.tolist() == [1, 1, 1, 2, 2, 2]


def test_term_tests_respect_the_hierarchy(mixed):
    deviance = {f: mt.logit(f"y ~ {f}", mixed).deviance for f in ("a", "x", "a + x", "a * x")}
    tests = mt.logit("y ~ a * x", mixed).term_tests()
    smaller, larger = ["x", "a", "a + x"], ["a + x", "a + x", "a * x"]
    assert_allclose(
        tests.deviance, [deviance[a] - deviance[b] for a, b in zip(smaller, larger, strict=True)]
    )
    assert tests.df.tolist() == [2, 1, 2]


def test_auc_is_the_mann_whitney_share(mixed):
    model = mt.logit("y ~ a + b", mixed)
    risk = model.predict(mixed)[1].round(10)
    u = stats.mannwhitneyu(risk[mixed.y == 1], risk[mixed.y == 0]).statistic
    assert model.auc == pytest.approx(u / mixed.y.value_counts().prod())


def test_counts_cases_and_tables_agree(ucb):
    model = mt.logit("Admit ~ Gender + Dept", ucb)
    assert model.params["Gender[T.Female]"] == pytest.approx(-0.0998700882)
    assert (model.deviance, model.grouped_pvalue) == pytest.approx((5187.48849417, 0.00114407845))
    for data in (as_cases(ucb), mt.xtabs("~ .", ucb)):
        assert_frame_equal(mt.logit("Admit ~ Gender + Dept", data).tidy(), model.tidy())


def test_the_event_is_named():
    data = pd.DataFrame({"y": ["no"] * 8 + ["yes"] * 2})
    model = mt.logit("y ~ 1", data)
    assert model.predict(data)["yes"].tolist() == pytest.approx([0.2] * 10)
    assert "y = yes, against no" in str(model.summary())


def test_separation_is_diagnosed_and_fitted_by_firth():
    model = mt.logit("x2 ~ x1", mt.Table([[5, 5], [0, 5]]))
    assert model.separation == {"x1": math.inf}
    assert model.params["x1"] == pytest.approx(math.log(11))
    assert "x1 (+infinity)" in str(model.summary())
    paper = mt.logit("x2 ~ x1", mt.Table([[241, 54], [369, 0]]))
    assert paper.term_tests().deviance[0] == pytest.approx(93.6554, abs=5e-5)
    assert paper.separation == {"x1": -math.inf}
    assert np.isfinite(paper.tidy().iloc[:, 1:]).all(axis=None)


def test_multinomial_firth_adds_a_half_to_a_saturated_table():
    counts = np.array([[4, 0, 7], [1, 3, 0]])
    model = mt.logit("x2 ~ C(x1)", mt.Table(counts))
    expected = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    assert_allclose(model.predict(pd.DataFrame({"x1": [0, 1]})), expected, atol=1e-7)


def test_firth_and_its_profile_match_direct_optimisation(rng):
    x = rng.normal(size=25)
    y, design = x > 0.2, np.column_stack([np.ones(25), x])

    def loss(*beta):
        p = special.expit(design @ beta)
        penalty = np.linalg.slogdet(design.T * (p * (1 - p)) @ design)[1] / 2
        return -stats.bernoulli.logpmf(y, p).sum() - penalty

    best = optimize.minimize(lambda b: loss(*b), [0, 1], method="Nelder-Mead", tol=1e-10)
    slope = mt.logit("y ~ x", pd.DataFrame({"x": x, "y": y})).tidy().iloc[1]
    assert slope.estimate == pytest.approx(best.x[1], rel=1e-5)
    for value, drop in (
        (slope.conf_low, 3.841459),
        (slope.conf_high, 3.841459),
        (0, stats.chi2.isf(slope.pvalue, 1)),
    ):
        around = (-0.25 * value, -0.2 * value + 0.1)
        held = optimize.minimize_scalar(lambda a, b=value: loss(a, b), around).fun
        assert 2 * (held - best.fun) == pytest.approx(drop, abs=1e-4)


def test_strong_effects_and_awkward_units_are_not_separation(rng):
    x = rng.normal(size=2000)
    data = pd.DataFrame({"x": x, "y": designs.events(rng, 25 * x), "t": 1.7e9 + 1e3 * x})
    plain, shifted = mt.logit("y ~ x", data), mt.logit("y ~ t", data)
    assert not plain.firth
    assert not shifted.firth
    assert shifted.params["t"] * 1e3 == pytest.approx(plain.params["x"], rel=1e-6)


def test_aliased_terms_are_reported(mixed):
    model = mt.logit("y ~ x + twice + a", mixed.assign(twice=2 * mixed.x))
    assert model.aliased == ["twice"]
    assert_allclose(model.params.dropna(), mt.logit("y ~ x + a", mixed).params)
    assert model.term_tests().df.tolist() == [0, 0, 2]


def test_what_training_never_saw_costs_no_other_row(mixed):
    model = mt.logit("y ~ x + a", mixed)
    new = pd.DataFrame({"x": [0, 0, 0, np.nan], "a": ["q ", "new", None, "p"]}, index=list("wxyz"))
    with pytest.warns(mt.MitablesWarning) as caught:
        log_odds = special.logit(model.predict(new)[1])
    assert [str(w.message).split()[1] for w in caught] == ["'x'", "'a'"]
    b, shares = model.params, mixed.a.value_counts(normalize=True)
    average = shares.q * b["a[T.q]"] + shares.r * b["a[T.r]"]
    expected = b.Intercept + np.array([b["a[T.q]"], average, average, b.x * mixed.x.mean()])
    assert log_odds.to_dict() == pytest.approx(dict(zip("wxyz", expected, strict=True)))


def test_missing_numbers_as_a_level(mixed):
    mixed.loc[:49, "x"] = mixed.loc[590:, "y"] = np.nan
    model = mt.logit("y ~ x", mixed, na="level")
    assert (model.n, mt.logit("y ~ x", mixed).n) == (590, 540)
    assert model.predict(mixed[:1])[1][0] == pytest.approx(mixed.y[:50].mean())


@pytest.mark.parametrize(
    "options",
    [{}, {"na": "drop"}, {"bins": "chaid"}, {"bins": {"a": "chaid"}}, {"freq": "w"}],
    ids=str,
)
def test_the_printed_call_fits_the_same_model(mixed, options):
    data = mixed.drop(columns="z").rename(columns={"x": " odd 'name'-1"}).assign(w=1, gaps=1.0)
    data.iloc[::11, 0] = data.loc[::13, "gaps"] = np.nan
    model = mt.mi_select("y ~ . | a + b", data, **options).fit()
    again = refit(pickle.loads(pickle.dumps(model)), data)
    assert "C(b)" in model.call
    assert again.terms == model.terms
    assert [t for t in model.terms if len(t) == 1] == [("a",), ("b",), (" odd 'name'-1",)]
    assert_frame_equal(again.tidy(), model.tidy())
    rows = data.dropna()
    assert_frame_equal(again.predict(rows), model.predict(rows))


def test_predictions_replay_the_bins(mixed):
    model = mt.mi_select("y ~ x", mixed).fit(binned=True)
    binned = mt.discretize("y ~ x", mixed).transform(mixed)
    assert_allclose(model.predict(mixed)[1], binned.groupby("x", observed=True).y.transform("mean"))
    assert_frame_equal(model.predict(binned), model.predict(mixed))


def test_an_empty_selection_gives_the_intercept_model(mixed):
    selection = mt.mi_select("y ~ same", mixed.assign(same=1))
    assert selection.fit().terms == selection.identity().order == []
    assert selection.fit().predict(mixed)[1].mean() == pytest.approx(mixed.y.mean())


@pytest.mark.parametrize("name", designs.MODEL_DESIGNS)
def test_only_the_true_interactions_are_kept(rng, name):
    design, truth = designs.MODEL_DESIGNS[name]
    models = (mt.mi_select("y ~ .", design(rng)[0]).fit() for _ in range(20))
    found = [sorted(map(sorted, (t for t in model.terms if len(t) > 1))) for model in models]
    assert plausible_rate(found.count(list(map(sorted, truth))), 20, 0.9, 1)


def test_a_three_way_interaction_brings_its_margins(rng):
    x = rng.integers(0, 2, (4000, 3))
    data = designs.frame(x, designs.events(rng, x.sum(axis=1) - 1.5 - 2.5 * x.prod(axis=1)))
    assert [len(t) for t in mt.mi_select("y ~ .", data).fit().terms] == [1, 1, 1, 2, 2, 2, 3]


@pytest.mark.parametrize(
    ("formula", "extra", "message"),
    [
        ("x ~ a", {}, "continuous"),
        ("y ~ a", {"y": 1}, "one class"),
        ("y ~ x", {"x": [np.inf, *range(599)]}, "infinite"),
        ("y ~ C(x) * a * C(b)", {}, "too large"),
        ("z ~ a | b", {}, "binary response"),
        ("y ~ 0", {}, "no terms"),
    ],
)
def test_bad_requests(mixed, formula, extra, message):
    with pytest.raises(mt.MitablesError, match=message):
        mt.logit(formula, mixed.assign(**extra))


def test_firth_finds_the_higher_of_two_peaks():
    u = [0.21, 1.15, 0.44, 0.38, 2.09, 0.45, 2.14, 0.6, 12.48, 4.79]
    data = pd.DataFrame({"u": u, "a": list("rqqqrqqppq"), "y": np.array(u) > 0.8})
    model = mt.logit("y ~ u + a", data)
    assert model.params.tolist() == pytest.approx([-2.24, 1.899, 0.12, 0.05], abs=0.01)
    assert (model.tidy().pvalue < 0.999).all()


def test_a_hard_profile_does_not_cost_the_summary():
    data = pd.DataFrame(
        {
            "y": [0] * 5 + [1] * 4 + [2] * 4,
            "c": list("0123311221123"),
            "a": list("0101101010111"),
            "b": list("1000101101011"),
            "Freq": [1, 3, 1001, 1, 3, 1, 1000, 10**6, 10**6 + 1, 1000, 1, 1000, 1],
        }
    )
    model = mt.logit("y ~ c * a + b", data)
    table = model.tidy().dropna()
    assert len(table) > 10
    assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()
    assert "Separation" in str(model.summary())


def test_epoch_milliseconds_are_not_aliased(mixed):
    shifted = mt.logit("y ~ x", mixed.assign(x=1.7e12 + 1e3 * mixed.x))
    assert 1e3 * shifted.params["x"] == pytest.approx(
        mt.logit("y ~ x", mixed).params["x"], rel=1e-4
    )


def test_a_stray_word_in_a_binned_column_costs_its_own_row_only(mixed):
    model = mt.logit("y ~ x", mixed, bins=3)
    with pytest.warns(mt.MitablesWarning, match="saw, 'n/a', in 1 row"):
        found = model.predict(pd.DataFrame({"x": [-2, "2.5", "n/a"]}))
    assert_frame_equal(found[:2], model.predict(pd.DataFrame({"x": [-2, 2.5]})))


def test_the_summary_of_very_many_classes_points_to_their_coefficients(rng):
    data = pd.DataFrame({"x": rng.choice(list("abcdefghij"), 6000), "y": rng.integers(0, 18, 6000)})
    many = mt.logit("C(y) ~ x", data)
    assert "The 170 coefficients are too many to show" in str(many.summary())
    assert len(many.tidy()) == 170
    assert "x[T.b]" in str(mt.logit("C(y) ~ x", data[data.y < 9]).summary())

"""Tests between models, of coefficients and of fit, where the cases are few."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import mitables as mt
from tests.benchmarks.levels import loglinear, regressions
from tests.helpers import plausible_rate

STUDIES = {study.design: study for study in [*regressions.STUDIES, *loglinear.STUDIES]}


@pytest.mark.parametrize(
    "design",
    [
        "logit, 20 levels, 100 cases",
        "ordinal, 20 levels, 80 cases",
        "all two-way, 4 × 4 × 4 × 2, 150 cases",
    ],
)
def test_sparse_changes_hold_their_level(design):
    """By χ², or by tables drawn from the fit, each of these rejects 15% to 20%."""
    pvalues = STUDIES[design].pvalues(range(100), effect=False).iloc[:, 0]
    assert plausible_rate((pvalues <= 0.05).sum(), 100, 0.035, 0.065)
    assert plausible_rate((pvalues <= 0.5).sum(), 100, 0.45, 0.55)


def few_cases(n=60):
    rng = np.random.default_rng(0)
    columns = {"y": rng.integers(3, size=n), "z": rng.integers(3, size=n)}
    return pd.DataFrame(columns | {"x": rng.choice(list("abcdefgh"), n), "set": np.arange(n) // 5})


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (mt.logit, "I(y > 0) ~ z{}"),
        (mt.logit, "C(y) ~ z{}"),
        (mt.ologit, "y ~ z{}"),
        (mt.logit, "I(y > 0) ~ z{} | set"),
    ],
)
def test_every_route_and_form_of_data_gives_one_pvalue(function, formula):
    data = few_cases()
    smaller, larger = (function(formula.format(term), data) for term in ("", " + x"))
    counts = data.value_counts().rename("Freq").reset_index()
    recoded = function(formula.format(" + relevel(x, ref='d')"), counts[::-1])
    found = [
        mt.anova(smaller, larger),
        larger.drop1(),
        smaller.add1("~ . + x"),
        recoded.term_tests(),
    ]
    rows = pd.DataFrame([table.iloc[-1] for table in found])
    assert set(rows["method"]) == {"score"}
    assert_allclose(rows["pvalue"], rows["pvalue"].iloc[0], rtol=1e-6)


def test_a_sparse_pvalue_is_near_the_exact_conditional_one():
    data = few_cases(100).assign(y=lambda d: (d["y"] == 0) | (d["x"] == "a") & (d["z"] > 0))
    codes = pd.factorize(data["x"])[0]

    def between(y):
        return (np.bincount(codes, y - y.mean()) ** 2 / np.bincount(codes)).sum()

    rng, y = np.random.default_rng(0), data["y"].to_numpy(float)
    exact = np.mean([between(rng.permutation(y)) >= between(y) for _ in range(4000)])
    assert mt.logit("y ~ x", data).term_tests()["pvalue"][0] == pytest.approx(exact, rel=0.3)


def test_dense_data_keep_the_textbook_pvalues(ucb):
    model = mt.logit("Admit ~ Gender + Dept", ucb)
    tests, table = model.term_tests(), model.tidy()
    assert set(tests["method"]) == {"chi2"}
    assert_allclose(tests["pvalue"], stats.chi2.sf(tests["deviance"], tests["df"]))
    assert_allclose(table["pvalue"], 2 * stats.norm.sf(abs(model.params / model.bse)))


def test_a_level_for_each_case_has_no_pvalue_and_says_why():
    data = few_cases(30).assign(name=[f"n{i}" for i in range(30)])
    model = mt.logit("I(y > 0) ~ name", data)
    row = model.term_tests().iloc[0]
    assert (np.isnan(row["pvalue"]), row["method"]) == (True, "too sparse")
    assert "no test would hold its level" in " ".join(str(model.drop1().summary()).split())
    assert model.step("lrt").terms == []


def test_a_strong_effect_in_a_rare_level_is_found():
    """Three events in three cases, where the rest have one in a thousand. The score gives 0.28."""
    data = pd.DataFrame({"g": list("abcdefghij"), "k": [10] * 9 + [3], "n": [10_000] * 9 + [3]})
    row = mt.logit("cbind(k, n - k) ~ g", data).term_tests().iloc[0]
    assert row["method"] == "bound"
    assert stats.chi2.sf(row["deviance"], 9) < row["pvalue"] < 0.001


def test_a_lone_case_has_its_exact_tail():
    data = pd.DataFrame({"g": ["common", "lone"], "k": [1000, 1], "n": [100_000, 1]})
    row = mt.logit("cbind(k, n - k) ~ g", data).term_tests().iloc[0]
    assert row["pvalue"] == pytest.approx(1001 / 100_001, rel=0.01)


def with_wild_value(rng, slope):
    x = np.append(rng.normal(size=99), 300)
    return pd.DataFrame({"x": x, "y": slope * x + rng.logistic(size=100) > 0})


def test_a_wild_value_hides_no_effect_and_makes_none():
    rng = np.random.default_rng(0)
    model = mt.logit("y ~ x", with_wild_value(rng, 2))
    assert model.term_tests()["pvalue"][0] < 1e-6
    assert model.step("lrt").terms == [("x",)]
    nulls = pd.concat(mt.logit("y ~ x", with_wild_value(rng, 0)).term_tests() for _ in range(150))
    assert nulls["pvalue"].notna().all()
    assert plausible_rate((nulls["pvalue"] <= 0.05).sum(), 150, 0.01, 0.05)


@pytest.mark.parametrize(
    ("function", "formula"), [(mt.logit, "C(y) ~ z{}"), (mt.loglin, "~ y*z + z*x + x{}")]
)
def test_chi2_can_be_asked_for(function, formula):
    term = " + x" if function is mt.logit else " + x:y"
    smaller, larger = (function(formula.format(each), few_cases()) for each in ("", term))
    assert "chi2" not in set(larger.drop1()["method"])
    found = [
        mt.anova(smaller, larger, method="chi2")[1:],
        larger.drop1(method="chi2"),
        smaller.add1(f"~ .{term}", method="chi2"),
    ]
    if function is mt.logit:
        found.append(larger.term_tests(method="chi2"))
    for tests in found:
        assert set(tests["method"]) == {"chi2"}
        assert_allclose(tests["pvalue"], stats.chi2.sf(tests["deviance"], tests["df"].astype(int)))


def test_chi2_is_refused_for_a_survey():
    model = mt.logit("I(y > 0) ~ z", few_cases(), survey=mt.Survey(cluster="set"))
    with pytest.raises(mt.MitablesError, match="ignores the design"):
        model.term_tests(method="chi2")
    with pytest.raises(mt.MitablesError, match="method"):
        model.drop1(method="LRT")


def test_a_change_past_the_size_limit_is_not_blamed_on_the_cases(monkeypatch):
    monkeypatch.setattr("mitables.models.loglinear.scores.MOST_COLUMNS", 10)
    added = mt.loglin("~ (x + y + z + I(set > 5))^2", few_cases()).add1()
    assert set(added["method"]) == {"too large"}
    assert "too many coefficients" in " ".join(str(added.summary()).split())


def test_what_is_untestable_has_no_pvalue():
    model = mt.logit("I(y > 0) ~ z + twice", few_cases().assign(twice=lambda d: 2 * d["z"]))
    table = mt.loglin("~ x1*x2", mt.Table([[4, 0], [3, 0]]))
    for tests in (model.drop1(), table.drop1(), mt.anova(model, model), mt.anova(table, table)):
        assert tests["method"].iloc[-1] == "untestable"
        assert tests["pvalue"].isna().all()


def test_many_coefficients_widen_the_intervals():
    """With a coefficient for each pair, the Wald statistic is twice the conditional one."""
    exposed = np.array([[1, 0]] * 20 + [[0, 1]] * 12).ravel()
    data = pd.DataFrame({"y": [1, 0] * 32, "x": exposed, "pair": np.arange(64) // 2})
    model = mt.logit("y ~ x + C(pair)", data)
    row, matched = model.tidy().iloc[1], mt.logit("y ~ x | pair", data).tidy().iloc[0]
    assert row["pvalue"] == pytest.approx(matched["pvalue"], rel=0.15)
    ratio = model.contrasts("x", at=[0, 1]).iloc[0]
    assert_allclose(
        [np.log(ratio["conf_low"]), ratio["pvalue"]], row[["conf_low", "pvalue"]].tolist()
    )
    assert model.tidy(level=1 - row["pvalue"])["conf_low"][1] == pytest.approx(0, abs=1e-9)
    assert "cases of high leverage, so" in str(model.summary())


@pytest.mark.parametrize("trials", [13, 48, 90])
@pytest.mark.parametrize("rare_first", [False, True])
def test_a_coefficient_on_a_few_events_holds_its_level(trials, rare_first):
    """The exact levels of plain Wald tests are 12%, 8% and 6%."""
    events = np.arange(1, 7)
    pvalues = []
    for k in events:
        levels = ["b", "a"] if rare_first else ["a", "b"]
        data = pd.DataFrame({"g": levels, "k": [2000, k], "n": [200_000, trials]}).sort_values("g")
        logit = mt.logit("cbind(k, n - k) ~ g", data)
        rates = mt.loglin("k ~ g + offset(log(n))", data)
        table = mt.loglin("~ x1*x2", mt.Table(np.column_stack([data.n - data.k, data.k])))
        row = logit.tidy().iloc[1]
        for same in (logit.contrasts("g"), table.odds_ratios("x1", "x2"), table.tidy()):
            assert same["pvalue"].iloc[-1] == pytest.approx(row["pvalue"], rel=1e-4)
        limits = logit.tidy(level=1 - max(row["pvalue"], 1e-6)).iloc[1][["conf_low", "conf_high"]]
        assert row["pvalue"] < 1e-6 or limits.abs().min() == pytest.approx(0, abs=1e-6)
        pvalues.append([row["pvalue"], rates.rate_ratios()["pvalue"][0]])
    assert (stats.binom.pmf(events, trials, 0.01) @ (np.array(pvalues) <= 0.05) < 0.065).all()


def test_criteria_charge_for_infinite_parameters():
    counts = np.arange(1, 9).reshape(2, 2, 2)
    counts[0, 0] = 0
    fit = mt.loglin("~ .^2", mt.Table(counts))
    data = pd.DataFrame({"y": [0, 1, 2, 0, 1, 2, 2, 2], "g": list("aaaaaabb")})
    logit, ordinal = mt.logit("I(y > 1) ~ g", data), mt.ologit("y ~ g", data)
    assert (fit.mle_exists, bool(logit.separation), bool(ordinal.separation)) == (False, True, True)
    for model, parameters in [(fit, 7), (logit, 2), (ordinal, 3)]:
        assert model.aic == pytest.approx(2 * parameters - 2 * model.loglik)
        assert model.bic == pytest.approx(np.log(model.n) * parameters - 2 * model.loglik)


def test_the_note_on_wider_errors_names_its_rows():
    spector = sm.datasets.spector.load_pandas().data
    summary = " ".join(str(mt.logit("GRADE ~ .", spector).summary()).split())
    assert "one side or both: Intercept (14%) and GPA (1%)." in summary


def test_a_loglinear_summary_names_its_wider_errors_too():
    table = mt.Table([[30, 30], [58, 2]], {"g": ["a", "b"], "y": [0, 1]})
    fit = mt.loglin("~ g * y", table)
    row = fit.tidy().iloc[-1]
    widening = (row["estimate"] - row["conf_low"]) / (stats.norm.ppf(0.975) * row["std_error"])
    summary = " ".join(str(fit.summary()).split())
    assert f"one side or both: g[T.b]:y[T.1] ({np.ceil(100 * (widening - 1)):.0f}%)." in summary

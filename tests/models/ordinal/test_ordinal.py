import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import chdtrc

import mitables as mt

COUNTS = [20, 10, 5, 15, 12, 8, 9, 14, 12, 4, 10, 21]


def ratings(labels=(1, 2, 3)):
    return pd.DataFrame({"y": [*labels] * 4, "x": np.repeat(range(4), 3), "Freq": COUNTS})


def test_values_are_those_of_polr():
    model = mt.ologit("y ~ x", ratings())
    assert model.thresholds.to_dict() == pytest.approx({"1|2": 0.3696521, "2|3": 1.9587275})
    assert model.params["x"] == pytest.approx(0.7484253)
    errors = model.tidy(thresholds=True)["std_error"]
    assert_allclose(errors, [0.154759, 0.2782382, 0.3282674], rtol=1e-5)
    assert model.aic == pytest.approx(287.9373642)
    limits = model.tidy(profile=True)[["conf_low", "conf_high"]].iloc[0]
    assert_allclose(limits, [0.45163, 1.05996], atol=1e-4)
    assert_allclose(model.predict(ratings()), model.fitted)
    assert (model.residuals().to_numpy() ** 2).sum() == pytest.approx(model.deviance)


def test_every_way_to_give_the_order():
    ranges = ratings(["5-9", "10-19", "20+"])
    wide = pd.DataFrame(np.reshape(COUNTS, (4, 3)), columns=list("cab")).assign(x=range(4))
    for model in (
        mt.ologit("y ~ x", ranges),
        mt.ologit("y ~ x", ranges.astype({"y": "category"})),
        mt.ologit("ordered(y, levels = c('c', 'a', 'b')) ~ x", ratings("cab")),
        mt.ologit("cbind(c, a, b) ~ x", wide),
    ):
        assert model.params["x"] == pytest.approx(0.7484253)
    with pytest.raises(mt.DataError, match=r"ordered\(y, levels = c\("):
        mt.ologit("y ~ x", ratings("cab"))


def test_numbers_are_classes_unless_they_are_cut():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=80), "y": rng.normal(size=80)})
    assert len(mt.ologit("y ~ x", data).thresholds) == 79
    assert len(mt.ologit("y ~ x", data, bins={"y": 4}).thresholds) == 3


def test_separation_is_named():
    top = pd.DataFrame({"y": [3], "x": [1], "Freq": [6], "g": "b"})
    model = mt.ologit("y ~ x + g", pd.concat([ratings().assign(g="a"), top]))
    assert model.separation == {"g[T.b]": np.inf}
    assert_allclose(model.params, [0.7484253, np.inf], rtol=1e-6)
    assert_allclose(model.bse, [0.154759, np.nan], rtol=1e-5)
    row = model.tidy().iloc[1]
    assert 0 < row["conf_low"] < row["conf_high"] == np.inf
    assert row["pvalue"] == pytest.approx(chdtrc(2, model.drop1()["deviance"][1]), rel=1e-3)
    assert "Separation" in str(model.summary())


def test_the_limit_of_an_infinite_slope_is_where_its_profile_falls():
    data = pd.DataFrame({"y": [1, 1, 2, 2, 3, 3], "x": range(6)})
    model = mt.ologit("y ~ x", data)
    assert model.params["x"] == np.inf
    held = mt.ologit("y ~ offset(held)", data.assign(held=model.tidy()["conf_low"][0] * data["x"]))
    assert np.exp(held.loglik - model.loglik) == pytest.approx(0.05, rel=1e-4)


def test_it_is_reported_with_its_plot(tmp_path):
    text = mt.report(mt.ologit("y ~ x", ratings()), path=tmp_path / "report.html").read_text()
    assert "Thresholds" in text
    assert "Odds of a higher y" in text


def test_the_levels_that_factor_lists_are_in_order():
    data = mt.datasets.load("titanic").astype({"Class": str})
    listed = "levels = c('Crew', '3rd', '2nd', '1st')"
    model = mt.ologit(f"factor(Class, {listed}) ~ Sex", data)
    assert model.thresholds.index.tolist() == ["Crew|3rd", "3rd|2nd", "2nd|1st"]
    assert model.deviance == mt.ologit(f"ordered(Class, {listed}) ~ Sex", data).deviance
    with pytest.raises(mt.DataError, match=r"lowest in ordered\(factor\(Class\), levels"):
        mt.ologit("factor(Class) ~ Sex", data)


@pytest.mark.parametrize("seed", range(5))
def test_two_classes_give_the_logit(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=90), "g": rng.choice(list("abc"), 90)})
    data = data.assign(y=data["x"] + rng.logistic(size=90) > 0, Freq=rng.integers(1, 4, 90))
    ordinal, binary = mt.ologit("y ~ x * g", data), mt.logit("y ~ x * g", data)
    assert ordinal.thresholds.item() == pytest.approx(-binary.params["Intercept"])
    assert_allclose(ordinal.params, binary.params[1:], atol=1e-7)
    assert_allclose(ordinal.cov_params(), binary.cov_params().iloc[1:, 1:], atol=1e-7)
    assert ordinal.aic == pytest.approx(binary.aic)
    pd.testing.assert_frame_equal(ordinal.effects("g").tidy(), binary.effects("g").tidy())
    assert ordinal.proportional_odds is None


def test_with_two_groups_the_check_of_proportional_odds_is_pearson_s():
    data = ratings().query("x in (0, 3)")
    model = mt.ologit("y ~ x", data)
    expected = model.predict(data.iloc[::3]).to_numpy().ravel() * 35
    pearson = ((data["Freq"] - expected) ** 2 / expected).sum()
    assert model.proportional_odds[:2] == pytest.approx((pearson, 1))


def test_a_difference_in_spread_is_not_proportional():
    counts = [30, 60, 30, 1, 55, 10, 55, 0]
    data = pd.DataFrame({"y": [1, 2, 3, 4] * 2, "x": np.repeat([0, 1], 4), "Freq": counts})
    model = mt.ologit("y ~ x", data)
    assert model.proportional_odds.groups == 3
    assert "The odds are not proportional" in str(model.summary())


def test_the_check_is_withheld_where_it_rests_on_a_few_cases():
    data = pd.DataFrame({"y": [1, 2, 3] * 2, "x": np.repeat([0, 1], 3)})
    model = mt.ologit("y ~ x", data.assign(Freq=[200, 3, 200, 5, 1, 5]))
    assert model.proportional_odds is None
    assert "not tested" in str(model.summary())


def test_two_classes_are_given_no_order():
    data = ratings(["none", "marked", "none"])
    fit = mt.ologit("y ~ x", data)
    assert "the logit of y = none against marked" in str(fit.summary())
    assert "higher" not in str(fit.summary()) + repr(fit.contrasts("x"))
    assert_allclose(fit.leverage, mt.logit("y ~ x", data).leverage)


def test_leverages_are_the_diagonal_of_the_hat_matrix():
    data = ratings()
    fit = mt.ologit("y ~ x + I(2 * x)", data)

    def probabilities(values):
        below = 1 / (1 + np.exp(values[2] * data[["x"]].to_numpy() - values[:2]))
        return np.diff(below, prepend=0, append=1)

    values = np.append(fit.thresholds, fit.params["x"])
    steps = 1e-6 * np.eye(3)
    slopes = np.dstack([probabilities(values + h) - probabilities(values - h) for h in steps])
    roots = np.sqrt(data[["Freq"]].to_numpy() / probabilities(values))
    weighted = (slopes * roots[:, :, None]).reshape(-1, 3)
    hats = np.diag(weighted @ np.linalg.pinv(weighted))
    assert_allclose(fit.leverage, hats.reshape(-1, 3).sum(axis=1), rtol=1e-6)
    with pytest.raises(mt.MitablesError, match="defined for a binary logit"):
        _ = fit.cooks_distance

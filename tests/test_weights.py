"""Counts that are not whole never pass as cases, in any public function."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest

import mitables as mt

INFERENCE = re.compile(r"pvalue|std_error|conf_|^aic|^bic")
FRAMES = ("tidy", "glance", "drop1", "add1", "term_tests", "strata", "tests")
FORMULAS = {
    "association": "y ~ a | b",
    "discretize": "y ~ x",
    "logit": "y ~ a + b",
    "loglin": "~ y + a + b",
    "mi_identity": "y ~ a + b",
    "mi_pairs": "y ~ a + b + x",
    "mi_test": "y ~ a | b",
    "ologit": "y ~ a + b",
    "two_step_test": "y ~ a | b",
    "xtabs": "~ y + a",
}
REFUSING = {"mi_select", "compare", "stability"}
OTHERS = {"anova", "mi_power", "report"}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(200, 3)), columns=["y", "a", "b"])
    return frame.assign(x=rng.normal(size=200), w=rng.uniform(500, 9_000, 200))


def assert_no_inference(frame):
    figures = frame[[name for name in frame if INFERENCE.search(str(name))]]
    assert figures.isna().all(axis=None), figures


def test_every_public_function_is_walked():
    functions = {name for name in mt.__all__ if inspect.isfunction(getattr(mt, name))}
    assert functions == {*FORMULAS, *REFUSING, *OTHERS}


@pytest.mark.parametrize("name", FORMULAS)
def test_results_have_no_inference_and_point_to_survey(rows, name, tmp_path):
    result = getattr(mt, name)(FORMULAS[name], rows, freq="w")
    for part in (getattr(result, each) for each in FRAMES if hasattr(result, each)):
        assert_no_inference(part() if callable(part) else part)
    if hasattr(result, "bse"):
        assert np.isfinite(result.params).all()
        assert result.cov_params().isna().all(axis=None)
        assert_no_inference(mt.anova(result, result.update(". ~ . + a:b")))
        with pytest.raises(mt.DataError, match=r"mt\.Survey"):
            result.step()
    mt.report(result, path=tmp_path / "report.md")
    for text in (str(result.summary()), (tmp_path / "report.md").read_text()):
        assert "mt.Survey" in text
        assert not re.search(r"\bp [=<]|% level|significant|\bnan\b", text + repr(result))


def test_a_stated_association_and_a_pooled_ratio_are_not_tested(rows):
    assert np.isnan(mt.mi_test("y ~ a", rows, freq="w", odds_ratio=2).pvalue)
    test = mt.two_step_test("y ~ a | b", rows, freq="w")
    assert np.isnan([test.cmh.pvalue, test.mantel_haenszel.conf_low]).all()
    assert test.mantel_haenszel.estimate > 0


@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, {}) for name in sorted(REFUSING)), ("mi_select", {"method": "mir"})],
)
def test_what_rests_on_tests_or_on_resampling_refuses(rows, name, options):
    with pytest.raises(mt.DataError, match="not whole"):
        getattr(mt, name)("y ~ a + b", rows, freq="w", **options)


def test_power_takes_the_weights_as_a_population(rows):
    powers = [mt.mi_power("y ~ a", rows.assign(w=rows.w / k), n=900, freq="w") for k in (1, 1e6)]
    assert 0.05 < powers[0].power == pytest.approx(powers[1].power)


def test_amounts_give_a_logit_no_standardized_residuals():
    rows = pd.DataFrame({"y": [0, 1] * 3, "x": [0, 0, 1, 1, 2, 2], "w": np.arange(6) + 900.5})
    fit = mt.logit("y ~ x", rows, freq="w")
    assert fit.residuals("standardized").isna().all()
    assert fit.cooks_distance.isna().all()
    assert fit.leverage.sum() == pytest.approx(2)


@pytest.mark.parametrize("name", FORMULAS)
def test_weights_must_say_which_kind_they_are(name):
    with pytest.raises(mt.MitablesError, match=r"freq=.*Survey\(weights="):
        getattr(mt, name)(FORMULAS[name], pd.DataFrame(), weights="w")

import numpy as np
import pandas as pd
import pytest
from statsmodels.datasets import star98

import mitables as mt
from tests.benchmarks.levels import regressions
from tests.helpers import plausible_rate


def opening(model):
    """The first paragraph under the title."""
    return " ".join(str(model.summary()).split("\n\n")[0].split("\n", 2)[2].split())


def test_a_poor_fit_heads_the_summary(ucb):
    text = opening(mt.logit("Admit ~ Gender + Dept", ucb))
    assert text.startswith("The model does not fit the table of its variables (p = 0.001")
    assert opening(mt.logit("Admit ~ Gender * Dept", ucb)).startswith("Call")


def test_overdispersion_is_tested_though_some_counts_are_small():
    data = star98.load_pandas().data
    formula = "cbind(NABOVE, NBELOW) ~ LOWINC + PERBLACK + PERHISP + log(AVSALK)"
    model = mt.logit(formula, data)
    assert model.grouped_pvalue < 1e-100
    pearson = (model.residuals("pearson") ** 2).sum() / model.grouped_df
    assert model._by_patterns.dispersion == pytest.approx(pearson, rel=0.05)
    assert "overdispersion" in opening(model)
    assert 'survey=mt.Survey(cluster="row")' in opening(model)
    data["row"] = range(len(data))
    mended = mt.logit(formula, data, survey=mt.Survey(cluster="row"))
    assert (mended.bse > 4 * model.bse).all()


@pytest.mark.parametrize(("events", "differ"), [([2, 18], True), ([9, 11], False)])
def test_rows_may_differ_in_a_model_that_fits_their_sums(events, differ):
    data = pd.DataFrame({"dose": ["low"] * 6 + ["high"] * 6, "dead": events * 6})
    model = mt.logit("cbind(dead, 20 - dead) ~ dose", data)
    assert model.grouped_df == 0
    assert opening(model).startswith("The model does not fit its rows") == differ


def test_small_groups_hold_their_level():
    rng = np.random.default_rng(0)
    found = pd.DataFrame([regressions.misfit(rng, False, 60, 3, -1.0) for _ in range(150)])
    assert plausible_rate((found <= 0.05).sum().item(), 150, 0.035, 0.065)
    assert plausible_rate((found <= 0.5).sum().item(), 150, 0.45, 0.55)


def test_measurements_with_a_few_ties_make_no_table():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(1000, size=200), "y": rng.integers(2, size=200)})
    model = mt.logit("y ~ x", data)
    assert model.grouped_pvalue is None
    assert "saturated" not in str(model.summary())

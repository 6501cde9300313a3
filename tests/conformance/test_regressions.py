import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mitables as mt
from tests.conformance.shared import ANALYSES, analysed, analyses, needs_shared

pytestmark = needs_shared


@analyses("ologit")
def test_ordinal_fits_agree_with_polr(case):
    model = mt.ologit(case["formula"], analysed(case))
    assert model.params.index.tolist() == case["names"]
    assert_allclose(model.params, case["coef"], rtol=1e-6)
    assert_allclose(model.bse, case["se"], rtol=1e-6)
    assert_allclose(model.thresholds, case["thresholds"], rtol=1e-6)
    assert model.deviance == pytest.approx(case["deviance"], rel=1e-9)


@analyses("logit")
def test_logits_agree_with_glm_row_by_row(case):
    model = mt.logit(case["formula"], analysed(case))
    assert_allclose(model.fitted, case["fitted"], rtol=1e-6)
    assert_allclose(model.leverage, case["leverage"], rtol=1e-6)
    assert_allclose(model.residuals("pearson"), case["pearson"], rtol=1e-6)
    dropped = model.drop1()
    assert dropped["term"].tolist() == case["drop1"]["term"]
    assert dropped["df"].tolist() == case["drop1"]["df"]
    assert_allclose(dropped["deviance"], case["drop1"]["lrt"], rtol=1e-6)


@pytest.mark.parametrize(
    "right", [". | stratum", ". | C(stratum)", "spontaneous + induced | stratum"]
)
def test_a_selection_within_matched_sets_agrees_with_clogit(right):
    selection = mt.mi_select(f"case ~ {right}", pd.read_csv(ANALYSES / "data" / "infert.csv"))
    assert selection.selected == ["spontaneous", "induced"]
    assert_allclose(selection.fit().odds_ratios()["odds_ratio"], [7.285423, 4.091909], rtol=1e-6)
    assert_allclose(selection.fit().bse, [0.3524435, 0.3607124], rtol=1e-6)
    by_level = selection.fit(binned=True).odds_ratios()["odds_ratio"]
    assert_allclose(by_level, [7.719547, 51.163142, 4.000705, 16.765432], rtol=1e-6)

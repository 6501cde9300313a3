import pytest
from numpy.testing import assert_allclose

import mitables as mt
from tests.conformance.shared import analysed, analyses, needs_shared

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

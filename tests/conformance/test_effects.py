import numpy as np
from numpy.testing import assert_allclose

import mitables as mt
from tests.conformance.shared import analysed, analyses, needs_shared

pytestmark = needs_shared


@analyses("matched")
def test_the_conditional_logit(case):
    model, expected = mt.logit(case["formula"], analysed(case)), case["estimates"]
    assert model.params.index.tolist() == expected["names"]
    assert_allclose(model.params, expected["coef"], rtol=1e-5)
    assert_allclose(model.bse, expected["se"], rtol=1e-5)


@analyses("contrast")
def test_contrasts_and_effects(case):
    model = mt.logit(case["formula"], analysed(case))
    ratios, effects = model.contrasts(case["focus"], by=case["by"]), model.effects(case["focus"])
    assert_allclose(np.log(ratios["odds_ratio"]), case["log_odds_ratio"], rtol=1e-5)
    assert_allclose(ratios["std_error"], case["se"], rtol=1e-5)
    assert_allclose(effects["probability"], case["probability"], rtol=1e-5)
    assert_allclose(effects["std_error"], case["probability_se"], rtol=1e-5)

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

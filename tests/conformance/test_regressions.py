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

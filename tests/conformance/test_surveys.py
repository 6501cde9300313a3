import pytest
from numpy.testing import assert_allclose

import mitables as mt
from tests.conformance.shared import analysed, analyses


@analyses("survey")
def test_a_logit_agrees_with_svyglm(case):
    model = mt.logit(case["formula"], analysed(case), survey=mt.Survey(**case["design"]))
    wanted = case["estimates"]
    assert model.design_df == case["design_df"]
    assert_allclose(model.params[wanted["names"]], wanted["coef"], rtol=1e-5)
    assert_allclose(model.bse[wanted["names"]], wanted["se"], rtol=1e-5)


@analyses("survey")
def test_the_tests_of_independence_agree_with_svychisq(case):
    wanted, data, design = case["test"], analysed(case), mt.Survey(**case["design"])
    test = mt.mi_test(wanted["formula"], data, survey=design)
    fit = mt.loglin("~ " + wanted["formula"].replace("~", "+"), data, survey=design)
    for result in (test, fit):
        found = result.rao_scott
        assert found.statistic == pytest.approx(wanted["F"], rel=1e-5)
        assert_allclose([found.num_df, found.den_df], wanted["df"], rtol=1e-5)
        assert result.pvalue == pytest.approx(wanted["p"], rel=1e-5)

import pandas as pd
import pytest

import mitables as mt
from tests.conformance.shared import analysed, analyses, cases, dataset, needs_shared

pytestmark = needs_shared


@cases("logit")
def test_logit(case):
    model = mt.logit(f"{case['response']} ~ {case['formula']}", dataset(case["dataset"]))
    assert (model.levels[0], model.n, model.firth) == (case["baseline"], case["n"], False)
    assert model.grouped_df == case["grouped_df"]
    for name in ("deviance", "null_deviance", "aic", "grouped_deviance"):
        assert getattr(model, name) == pytest.approx(case[name], rel=1e-8, abs=1e-8)
    for ours, key in ((model.params, "coef"), (model.bse, "se")):
        expected = pd.DataFrame(case[key], case["names"])
        found = pd.DataFrame(ours).loc[case["names"], expected.columns]
        assert found.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-6, abs=1e-6)


@analyses("logit")
def test_a_whole_formula_gives_the_coefficients_of_glm(case):
    model, expected = mt.logit(case["formula"], analysed(case)), case["estimates"]
    assert list(model.params.index) == expected["names"]
    assert model.params.tolist() == pytest.approx(expected["coef"], rel=1e-6, abs=1e-6)
    assert model.bse.tolist() == pytest.approx(expected["se"], rel=1e-6, abs=1e-6)

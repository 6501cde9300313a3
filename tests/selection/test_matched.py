import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import mitables as mt
from tests import designs
from tests.helpers import plausible_rate


def sets_of_three(rng, log_odds, sets=400):
    """One case in each, and in no order."""
    x = rng.normal(size=(sets, 3, 2)) + rng.normal(size=(sets, 1, 1))
    y = np.eye(3, dtype=int)[designs.classes(rng, log_odds(x[..., 0], x[..., 1]))]
    data = designs.frame(x.reshape(-1, 2), y.ravel()).assign(set=np.repeat(range(sets), 3))
    return data.sample(frac=1, random_state=0)


def fitted(data, formula="y ~ . | set", **options):
    """The model, once its call is seen to give it again."""
    model = mt.mi_select(formula, data).fit(**options)
    again = eval(model.call, {"mt": mt, "data": data})
    assert model.call.count(" | set") == 1
    assert_frame_equal(again.tidy(), model.tidy())
    assert again.n == model.n
    return model


@pytest.mark.parametrize("name", designs.MATCHED_DESIGNS)
def test_false_features_are_rare(rng, name):
    studies = [designs.MATCHED_DESIGNS[name](rng) for _ in range(40)]
    found = [(set(mt.mi_select("y ~ . | set", data).selected), truth) for data, truth in studies]
    assert plausible_rate(sum(bool(chosen - truth) for chosen, truth in found), 40, 0, 0.05)
    assert plausible_rate(sum(chosen >= truth for chosen, truth in found), 40, 0.8, 1)


def test_straight_effects_stay_lines(rng):
    models = [fitted(sets_of_three(rng, np.add, 200)) for _ in range(30)]
    assert plausible_rate(sum(len(model.terms) > 2 for model in models), 30, 0, 0.05)
    assert plausible_rate(sum(len(model.params) == 2 for model in models), 30, 0.9, 1)


def test_a_bend_and_a_product_are_found_within_sets(rng):
    assert "ns(x1" in fitted(sets_of_three(rng, lambda a, b: a - a**2 / 2)).formula
    assert len(fitted(sets_of_three(rng, lambda a, b: a + b + a * b)).terms[-1]) == 2


@pytest.mark.parametrize("binned", [False, True])
def test_rows_with_no_set_are_left_out(rng, binned):
    data = sets_of_three(rng, np.add)
    data["set"] = data["set"].map("s{}".format).mask(data["set"] < 5)
    assert fitted(data, binned=binned).n == len(data) - 15


def test_what_the_sets_were_matched_on_is_not_estimable(rng):
    data = sets_of_three(rng, lambda a, b: a).eval("age = set % 37")
    assert fitted(data, "y ~ x1 | set + age").aliased[0].count("age") == 1


def test_the_identity_and_summary_are_conditional(rng):
    selection = mt.mi_select("y ~ . | set", sets_of_three(rng, np.add))
    model, terms = selection.fit(), selection.identity().terms
    assert_allclose(terms["deviance"].sum(), model.null_deviance - model.deviance)
    assert "The 400 strata of set are conditioned on" in str(selection.summary())


def test_an_empty_selection_has_no_coefficients(rng):
    assert fitted(sets_of_three(rng, np.add).assign(x1=1), "y ~ x1 | set").params.empty


def test_three_classes_are_refused(rng):
    data = pd.DataFrame({"y": list("abc") * 50, "x": rng.normal(size=150)})
    selection = mt.mi_select("y ~ x | set", data.assign(set=np.repeat(range(50), 3)))
    for method in (selection.fit, selection.identity):
        with pytest.raises(mt.DataError, match="binary response, but 'y' has 3 classes"):
            method()

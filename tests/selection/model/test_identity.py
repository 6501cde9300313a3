import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mitables as mt


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 30))
    log_odds = 0.4 * x.sum(axis=1) + x[:, 3] * x[:, 7]
    return pd.DataFrame(x).add_prefix("x").assign(y=rng.random(3000) < expit(log_odds))


@pytest.mark.parametrize("order", ["given", "rearranged"])
def test_the_terms_add_up_to_the_information_of_the_model(data, order):
    selection = mt.mi_select("y ~ .", data)
    identity, model = selection.identity(order), selection.fit()
    assert len(identity.order) > 25
    assert identity.deviance == pytest.approx(model.null_deviance - model.deviance)
    assert identity.terms.df.sum() == len(model.params) - 1
    assert "nested logits" in str(identity.summary())
    interactions = identity.terms.query("kind == 'Int' and kept")
    assert interactions.variable.tolist() in (["x3"], ["x7"])


def test_what_is_held_in_is_no_part_of_the_total(data):
    selection = mt.mi_select("y ~ . | x0", data)
    model = selection.fit()
    held = model.update("y ~ " + " + ".join(t for t in model.term_tests().term if "x0" in t))
    assert selection.identity().deviance == pytest.approx(held.deviance - model.deviance)

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import chdtrc

import mitables as mt
from mitables.selection.stepwise.survey import design_share
from tests import designs
from tests.helpers import plausible_rate

DESIGN = mt.Survey(weights="w", cluster="subject")


def subjects(rng, log_odds, count=200, visits=10):
    """Both numbers are constant within a subject, and so is much of the noise."""
    x = np.repeat(rng.normal(size=(count, 2)), visits, axis=0)
    latent = log_odds(*x.T) + np.repeat(2 * rng.normal(size=count), visits)
    latent += rng.logistic(size=len(x))
    weights = np.repeat(rng.lognormal(0, 0.5, count), visits)
    return designs.frame(x, latent).assign(subject=np.repeat(range(count), visits), w=weights)


def cut(data, kind="binary"):
    if kind == "binary":
        return data.assign(y=data["y"] > 0)
    grades = pd.cut(data["y"], [-np.inf, -1, 1, np.inf], labels=["b", "a", "c"])
    return data.assign(y=grades if kind == "ordered" else grades.astype(str))


@pytest.mark.parametrize("name", designs.SURVEY_DESIGNS)
def test_false_features_are_rare(rng, name):
    studies = (designs.SURVEY_DESIGNS[name](rng) for _ in range(40))
    false = [set(mt.mi_select("y ~ .", d, survey=DESIGN).selected) - truth for d, truth in studies]
    assert plausible_rate(sum(map(bool, false)), 40, 0, 0.05)


@pytest.mark.parametrize("binned", [False, True])
@pytest.mark.parametrize("kind", ["binary", "ordered", "nominal"])
def test_the_call_fits_the_same_model_by_the_design(rng, kind, binned):
    data = cut(subjects(rng, lambda a, b: 2 * a), kind)
    data.loc[:24, "w"] = 0
    selection = mt.mi_select("y ~ .", data, survey=DESIGN)
    model = selection.fit(binned=binned)
    assert f"survey=mt.{DESIGN!r}" in model.call
    assert model.call.startswith("mt.ologit") == (kind == "ordered" and not binned)
    again = eval(model.call, {"mt": mt, "data": data})
    assert_frame_equal(again.tidy(), model.tidy())
    assert_frame_equal(again.term_tests(), model.term_tests())
    assert selection.n == model.n == len(data) - 25


@pytest.mark.parametrize("kind", ["binary", "ordered", "nominal"])
def test_clusters_do_not_pass_for_curves_or_interactions(rng, kind):
    studies = (cut(subjects(rng, np.add), kind) for _ in range(25))
    models = [mt.mi_select("y ~ .", data, survey=DESIGN).fit() for data in studies]
    bent = [model.formula not in ("y ~ x1 + x2", "y ~ x2 + x1") for model in models]
    assert plausible_rate(sum(bent), 25, 0, 0.1)


def test_a_true_curve_and_a_true_interaction_are_found(rng):
    curved = cut(subjects(rng, lambda a, b: a + 1.5 * a**2 - 1, count=500))
    assert "ns(x1" in mt.mi_select("y ~ .", curved, survey=DESIGN).fit().formula
    crossed = cut(subjects(rng, lambda a, b: a + b + 1.5 * a * b, count=500))
    assert len(mt.mi_select("y ~ .", crossed, survey=DESIGN).fit().terms[-1]) == 2


def test_there_is_no_identity(rng):
    with pytest.raises(mt.MitablesError, match="cannot honour survey="):
        mt.mi_select("y ~ .", cut(subjects(rng, np.add)), survey=DESIGN).identity()


@pytest.mark.parametrize("tail", [0.02, 0.002])
def test_the_tail_is_that_of_every_choice_of_signs(rng, tail):
    sizes = rng.lognormal(0, 0.7, 18)
    signs = 1 - 2 * (np.arange(2**18)[:, None] >> np.arange(18) & 1)
    observed = signs[np.argsort(-np.abs(signs @ sizes))[int(tail * len(signs))]]
    statistic = 100 * design_share((observed * sizes)[:, None], 100)
    assert chdtrc(1, statistic) == pytest.approx(tail, rel=0.15)

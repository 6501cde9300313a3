"""Each family's scores against the derivatives of its own likelihood."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mitables as mt
from mitables.models.sparse import skews
from mitables.models.sparse.skews import Skews

FITS = {
    "binary": lambda data: mt.logit("I(y > 1) ~ x + g", data),
    "multinomial": lambda data: mt.logit("C(y) ~ x + g", data),
    "ordinal": lambda data: mt.ologit("y ~ x + g", data),
}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    columns = {"y": rng.integers(4, size=60), "x": rng.integers(5, size=60)}
    return pd.DataFrame(columns | {"g": rng.choice(list("abc"), 60)})


def naive_scores(point):
    """[pattern, class, coefficient]: the gradient of one case alone."""
    shape = point.fitted.shape
    cases = np.eye(point.fitted.size).reshape(-1, *shape)
    alone = [replace(point.likelihood, counts=case).at(point.coefficients) for case in cases]
    return np.array([each.gradient for each in alone]).reshape(*shape, -1)


@pytest.mark.parametrize("family", FITS)
def test_scores_match_their_twin(family, data):
    fit = FITS[family](data)
    scores, naive = fit._scores, naive_scores(fit._maximum.point)
    rng = np.random.default_rng(1)
    directions = rng.normal(size=(naive.shape[2], 3))
    weights = rng.random(naive.shape[:2])
    assert_allclose(scores.along(directions[:, 0]), naive @ directions[:, 0], atol=1e-10)
    assert_allclose(scores.squares(directions), ((naive @ directions) ** 2).sum(axis=2))
    assert_allclose(scores.totals(weights), np.einsum("ic,ick->k", weights, naive))
    information = np.einsum("ic,icj,ick->jk", scores.expected, naive, naive)
    assert_allclose(scores.information, information, atol=1e-10)
    third = np.einsum("ic,icj,ick->jk", scores.expected * (naive @ directions[:, 0]), naive, naive)
    assert_allclose(scores.third_moments(directions[:, 0]), third, atol=1e-10)
    assert (scores.expected * scores.sizes).sum() == pytest.approx(naive.shape[2])


def test_sets_with_one_case_have_exact_scores(data):
    data = data.assign(y=np.arange(60) % 3 == 0, set=np.arange(60) // 3)
    for response in ("y", "I(y == False)"):
        fit = mt.logit(f"{response} ~ x + g | set", data)
        scores = fit._scores
        products = scores.products(np.ones(scores.expected.shape))
        assert_allclose(products, fit._maximum.point.information)


def test_sampled_skews_are_near_the_listed_ones(data, monkeypatch):
    scores = FITS["multinomial"](data)._scores
    tested, nuisance = scores.directions[:, :4] * [1, 0.8, 0.6, 0.4], scores.directions[:, 4:]
    listed = Skews.of(scores, tested, nuisance)
    monkeypatch.setattr(skews, "MOST_WORK", 0)
    monkeypatch.setattr(skews, "SLIGHT", 0)
    monkeypatch.setattr(skews, "PROBES", 3000)
    assert_allclose(Skews.of(scores, tested, nuisance), listed, rtol=0.1)

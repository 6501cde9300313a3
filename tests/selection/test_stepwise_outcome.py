"""What a stepwise selection says of itself must be true."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mitables as mt
from mitables.selection import clusters
from mitables.selection.stepwise import search
from mitables.selection.stepwise.members import Member
from mitables.selection.stepwise.shapes import Offer, Shape
from mitables.selection.stepwise.terms import CodedTerm
from tests import proxies


@pytest.fixture
def numbers(rng):
    return pd.DataFrame(rng.normal(size=(2000, 4)), columns=list("abcd"))


def draw(rng, log_odds):
    return rng.random(len(log_odds)) < expit(log_odds)


def test_a_shift_in_an_ordered_response_is_reported_on_one_df(rng, numbers):
    selection = mt.mi_select("y ~ a", numbers.assign(y=0.4 * numbers.a + rng.logistic(size=2000)))
    found, entry = selection.tidy().iloc[0], selection.steps.iloc[0]
    assert found.df == entry.df == 1
    assert found.statistic == pytest.approx(entry.statistic, rel=0.01)
    assert "by a score test given the others" in str(selection.summary())


def test_both_sides_of_an_interaction_name_their_partner(rng, numbers):
    data = numbers.assign(y=draw(rng, numbers.a * (1 + numbers.b)))
    tests = mt.mi_select("y ~ a + b", data).tidy().set_index("term").test
    assert tests["a"].endswith("interaction with b")
    assert tests["b"].endswith("interaction with a")


def test_an_effect_of_being_missing_is_not_called_a_step(rng, numbers):
    is_missing = numbers.b > 0.5
    scale = numbers.a.round().clip(-1, 1) + (numbers.c > 0) + (numbers.d > 0)
    data = numbers.assign(a=scale.mask(is_missing), y=draw(rng, 2 * is_missing - 1))
    assert mt.mi_select("y ~ a", data).steps.test.tolist() == ["missing"]


def test_a_test_that_the_guard_weakened_says_so(rng):
    data = proxies.DESIGNS["the greatest of three"](rng)
    selection = mt.mi_select(proxies.formula(data), data, alpha=0.001)
    assert selection.missed.test[0].endswith(", guarded")
    assert "A guarded test" in str(selection.summary())


def test_losers_within_clusters_are_not_forgotten(rng, numbers):
    data = numbers.assign(y=draw(rng, numbers.a))
    selection = mt.mi_select("y ~ .", data, clusters=2, alpha=0.001)
    assert selection.stop_reason == "Nothing else won in its cluster."


def test_columns_are_clustered_on_a_sample_of_weighted_rows(rng, numbers, monkeypatch):
    monkeypatch.setattr(clusters, "MOST_VALUES", 2000)
    data = numbers.assign(y=draw(rng, numbers.a), w=rng.uniform(1, 3, 2000))
    survey = mt.Survey(weights="w")
    assert mt.mi_select("y ~ .", data, clusters=2, alpha=0.001, survey=survey).selected == ["a"]


def test_the_runners_up_of_two_cycles_are_called_winners_of_clusters(rng, numbers):
    data = numbers.assign(y=draw(rng, 2 * numbers.a + numbers.b))
    summary = mt.mi_select("y ~ .", data, clusters=4, k=1).summary()
    assert "The strongest of the clusters' other winners" in str(summary)


def test_a_column_without_room_is_not_called_insignificant(rng, numbers, monkeypatch):
    monkeypatch.setattr(search, "MOST_COEFFICIENTS", 2)
    selection = mt.mi_select("y ~ a + b", numbers.assign(y=draw(rng, 2 * numbers.a + numbers.b)))
    assert selection.selected == ["a"]
    assert "A test passed for b" in selection.stop_reason


def test_nothing_is_a_near_miss_after_a_perfect_predictor(numbers):
    selection = mt.mi_select("y ~ .", numbers.assign(y=numbers.a > 0, a=numbers.a > 0))
    assert selection.selected == ["a"]
    assert selection.missed.empty


def test_strata_of_one_class_are_not_called_too_few_cases(numbers):
    strata = np.arange(2000) // 4
    data = numbers.assign(y=strata % 2, stratum=[f"s{each}" for each in strata])
    assert "within too few strata" in mt.mi_select("y ~ . | stratum", data).stop_reason


def test_a_member_keeps_no_term_of_a_deleted_partner():
    main, partner = (CodedTerm(column, np.array([[0.0, 1.0]])) for column in (1, 2))
    terms = main, CodedTerm(1, main.basis, partner)
    member = Member((Offer(1, Shape.INTERACTION, "interaction", terms, 3.0, False),), np.ones(2))
    (offer,) = member.without(2, "levels").offers
    assert (offer.terms, offer.name) == ((main,), "levels")
    assert member.without(3, "levels") is member


def test_each_step_gains_its_own_information_though_several_enter_at_once():
    titanic = mt.datasets.load("titanic")
    steps = mt.mi_select("Survived ~ Sex + Class", titanic).steps
    first, both = (mt.logit(f"Survived ~ {terms}", titanic) for terms in ("Sex", "Sex + Class"))
    gains = [first.null_deviance - first.deviance, first.deviance - both.deviance]
    assert steps["term"].tolist() == ["Sex", "Class"]
    assert (steps["mi"] * 2 * 2201).tolist() == pytest.approx(gains, abs=0.5)


def test_columns_that_mask_each_other_enter_together(rng):
    masked = 0
    for _ in range(40):
        data = pd.DataFrame(rng.normal(size=(1000, 100))).add_prefix("x")
        data["x1"] = 0.9 * data.x0 + np.sqrt(1 - 0.9**2) * data.x1
        data["y"] = draw(rng, 2 * (data.x0 - data.x1))
        alone = 1000 * data[["x0", "x1"]].corrwith(data.y) ** 2
        if alone.between(6.5, 11).all():  # entry needs a χ² of 13
            masked += 1
            assert {"x0", "x1"} <= set(mt.mi_select("y ~ .", data).selected)
    assert masked

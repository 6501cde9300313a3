"""Selections on real data."""

import pandas as pd
import pytest

import mitables as mt
from tests.conformance.shared import SHARED, needs_shared

pytestmark = needs_shared


@pytest.fixture(scope="module")
def passengers():
    data = pd.read_csv(SHARED / "real" / "titanic_passengers.csv")
    return mt.mi_select("Survived ~ .", data, error="fdr", alpha=0.2)


def test_weak_entrants_do_not_cost_a_strong_feature_its_place(passengers):
    """With Fare, Parch and Embarked in, SibSp looks like their proxy; and then they fall too."""
    assert passengers.steps.query("term == 'SibSp'").action.tolist().count("drop") == 2
    assert "SibSp" in passengers.selected


def test_a_column_that_was_dropped_twice_is_tested_given_those_selected(passengers):
    fare = passengers.missed.set_index("term").loc["Fare"]
    assert fare.pvalue < fare.needed_pvalue
    assert "A test passed for Fare" in passengers.stop_reason


def test_alcohol_stays_though_density_and_sugar_nearly_determine_it():
    wines = pd.read_csv(SHARED / "real" / "whitewine.csv")
    assert "alcohol" in mt.mi_select("quality ~ .", wines).selected

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mitables as mt
from mitables.data.read import read
from mitables.models.logit.read import GRAMMAR

DESIGN = mt.Survey("w", "psu", "region")


@pytest.fixture
def rows():
    return pd.DataFrame(
        {
            "y": list("abababbaabab"),
            "x": [*"uuvvuvuvvu", None, None],
            "w": [1.0, 2, 3, 4, 5, 6, 7, 8, 0, 10, 11, 12],
            "psu": [1, 1, 2, 2, 3, 3] * 2,
            "region": ["north"] * 6 + ["south"] * 6,
        }
    )


def test_dropped_rows_stay_in_the_design_but_are_not_cases(rows):
    dataset = read("y ~ .", rows, GRAMMAR, survey=DESIGN)
    assert dataset.names == ["y", "x"]
    assert dataset.source.n == 9
    assert dataset.survey.strata.tolist() == [0, 0, 0, 1, 1, 1]
    assert dataset.survey.df == 3
    assert dataset.origin.describe(9).startswith("9 cases from a survey (weights w, 6 clusters")
    totals = dataset.survey.totals(dataset.survey.weights[:, None])
    by_hand = 3 * np.var([3, 7, 11], ddof=1) + 3 * np.var([15, 10, 0], ddof=1)
    assert_allclose(dataset.survey.covariance(totals), [[by_hand]])


def test_a_cluster_may_take_several_columns(rows):
    dataset = read("y ~ region", rows, GRAMMAR, survey=mt.Survey(cluster=["region", "psu"]))
    assert dataset.survey.df == 5


def test_a_table_is_weighted_and_is_not_taken_for_cases(rows):
    table = mt.xtabs("~ y + region", rows, survey=DESIGN)
    assert_allclose(table.to_numpy(), [[9, 19], [12, 29]])
    assert "a weighted total of 69" in repr(table)
    with pytest.raises(mt.DataError, match="with survey="):
        mt.mi_test("y ~ region", table.margin("region", "y"))
    with pytest.raises(mt.DataError, match="A Table has no rows"):
        mt.xtabs("~ y", table, survey=DESIGN)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("w", -1, "'w' has 1 negative value"),
        ("w", np.nan, "'w' has 1 missing value"),
        ("psu", np.nan, "cluster column 'psu' has 1 missing"),
        ("region", None, "stratum column 'region' has 1 missing"),
        ("region", "west", "only one cluster.*region = west"),
    ],
)
def test_a_faulty_design_is_refused(rows, column, value, message):
    rows[column] = rows[column].mask(rows.index == 0, value)
    with pytest.raises(mt.DataError, match=message):
        mt.xtabs("~ y", rows, survey=DESIGN)


def test_counts_need_a_cluster(rows):
    counted = rows.assign(Freq=2)
    assert mt.xtabs("~ y", counted, survey=DESIGN).n == pytest.approx(138)
    with pytest.raises(mt.DataError, match="drawn together"):
        mt.xtabs("~ y", counted, survey=mt.Survey("w"))


def test_a_survey_takes_names(rows):
    with pytest.raises(mt.DataError, match="names of columns"):
        mt.Survey(weights=rows.w)
    with pytest.raises(mt.DataError, match="at least one"):
        mt.Survey()


@pytest.mark.parametrize(
    "name",
    ["two_step_test", "mi_identity", "mi_pairs", "mi_power", "discretize", "compare", "stability"],
)
def test_what_cannot_honour_a_design_refuses_it(rows, name):
    with pytest.raises(mt.MitablesError, match=f"{name} .* cannot honour survey="):
        getattr(mt, name)("y ~ x", rows, survey=DESIGN)

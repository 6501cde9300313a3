import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mitables as mt
from tests.helpers import as_cases, as_counts, coded_rows


@given(coded_rows("yabc"), st.permutations("abc"))
def test_chain_rule_in_any_order(rows, order):
    table = mt.xtabs("~ .", rows)
    in_steps = sum(table.mi("y", name, given=order[:i]) for i, name in enumerate(order))
    assert table.mi("y", ["a", "b", "c"]) == pytest.approx(in_steps, abs=1e-12)


@given(coded_rows("xyz"))
def test_symmetry_and_bounds(rows):
    table = mt.xtabs("~ .", rows)
    assert table.mi("x", "y", "z") == table.mi("y", "x", "z")
    least = min(table.entropy("x", given="z"), table.entropy("y", given="z"))
    assert 0 <= table.mi("x", "y", "z") <= least + 1e-12
    assert 0 <= table.symmetric_uncertainty("x", "y") <= 1
    assert 0 <= table.gain_ratio("y", "x") <= 1


@given(coded_rows("xyz"))
def test_measures_match_their_entropy_forms(rows):
    table = mt.xtabs("~ .", rows)
    h = {
        k: stats.entropy(rows.value_counts(list(k)))
        for k in ("x", "y", "z", "xy", "xz", "yz", "xyz")
    }
    singles, pairs = h["x"] + h["y"] + h["z"], h["xy"] + h["xz"] + h["yz"]
    assert table.entropy() == pytest.approx(h["xyz"])
    assert table.multi_information() == pytest.approx(singles - h["xyz"], abs=1e-12)
    assert table.interaction_information() == pytest.approx(pairs - singles - h["xyz"], abs=1e-12)
    assert table.gain_ratio("y", "x") * h["x"] == pytest.approx(
        h["x"] + h["y"] - h["xy"], abs=1e-12
    )


@given(coded_rows("xyz"))
def test_cases_counts_and_arrays_make_the_same_table(rows):
    table = mt.xtabs("~ .", rows)
    assert table == mt.xtabs("Freq ~ .", as_counts(rows)) == mt.xtabs("~ .", rows[::-1])
    assert table == mt.Table(table.to_numpy(), table.levels) == mt.xtabs("~ .", table.to_frame())
    assert table == pickle.loads(pickle.dumps(table))


def test_exact_values():
    assert mt.xtabs("~ .", pd.DataFrame({"x": 0, "y": [1, 0, 0, 0]})).mi("x", "y") == 0
    assert mt.Table([[2, 0], [0, 2]]).mi("x1", "x2") == math.log(2)
    xor = mt.xtabs("~ .", pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}))
    assert xor.interaction_information("a", "b", "y", base=2) == 1


def test_margins_slices_proportions_and_merges(titanic):
    table = mt.xtabs("~ .", titanic)
    dense = table.to_numpy()
    assert table == mt.xtabs("~ .", as_cases(titanic))
    assert table.margin("Age", "Sex").to_numpy().tolist() == dense.sum((0, 3)).T.tolist()
    assert table.margin().to_numpy() == 2201
    sliced = table.slice(Age="Adult", Class=["1st", "Crew"])
    assert sliced.to_numpy().tolist() == dense[[0, 3], :, 1].tolist()
    assert table.margin("Sex", "Age").proportions("Sex").to_numpy().sum(axis=1).tolist() == [1, 1]
    merged = table.merge_levels("Class", {"Passenger": ["1st", "2nd", "3rd"]}).margin("Class")
    assert merged == mt.Table([1316, 885], {"Class": ["Passenger", "Crew"]})
    with pytest.raises(mt.DataError, match="Did you mean 'Crew'"):
        table.slice(Class="crew")


def test_a_table_shares_no_memory_with_its_user():
    counts = np.array([[1.5, 2], [3, 4]])
    table = mt.Table(counts)
    counts[0, 0] = table.to_numpy()[0, 1] = 9
    table.levels["x1"].append(7)
    assert table == mt.Table([[1.5, 2], [3, 4]])


def test_seventy_variables_stay_sparse(rng):
    table = mt.xtabs("~ .", pd.DataFrame(rng.integers(0, 3, (500, 70))))
    assert table.entropy() == pytest.approx(math.log(500))
    assert len(table.tidy()) == 500
    assert "more rows" in str(table)
    with pytest.raises(mt.DataError, match="too large for memory"):
        table.to_numpy()


def test_flat_print(ucb):
    lines = str(mt.xtabs("~ Gender + Admit", ucb)).splitlines()
    assert lines[2:6] == [
        "        Admit  Admitted  Rejected",
        "Gender",
        "Male              1,198     1,493",
        "Female              557     1,278",
    ]


def test_html_keeps_labels_as_text():
    page = mt.Table([1, 2], {"<script>": ["<b>", "&"]})._repr_html_()
    assert "<script>" not in page
    assert "&lt;b&gt;" in page


@pytest.mark.parametrize(
    ("counts", "levels", "message"),
    [
        ([[1, 2]], {"a": ["p", "q"]}, "shape"),
        ([1, 2], {"a": ["p", "p "]}, "distinct"),
        ([[1], [2, 3]], None, "rectangular"),
        ([1, -2], None, "negative"),
    ],
)
def test_bad_arrays(counts, levels, message):
    with pytest.raises(mt.DataError, match=message):
        mt.Table(counts, levels)


def test_published_totals():
    totals = {"titanic": 2201, "ucb": 4526, "haireye": 592, "housing": 1681}
    totals |= {"dayton": 2276, "coronary": 1841, "mental": 1660, "vision": 7477}
    assert {name: mt.xtabs("~ .", mt.datasets.load(name)).n for name in totals} == totals


def test_labelled_counts_are_read_by_their_labels(ucb):
    cases = as_cases(ucb)[["Admit", "Gender"]]
    table, crosstab = mt.xtabs("~ .", cases), pd.crosstab(cases.Admit, cases.Gender)
    assert mt.Table(crosstab) == mt.Table(cases.value_counts()) == table
    assert mt.Table(crosstab[::-1].T, table.levels) == table
    with pytest.raises(mt.DataError, match="margins=True"):
        mt.Table(pd.crosstab(cases.Admit, cases.Gender, margins=True))
    with pytest.raises(mt.DataError, match="not levels of 'a'"):
        mt.Table(crosstab, {"a": [0, 1], "b": [0, 1]})


@pytest.mark.parametrize("call", [mt.mi_test, mt.logit, mt.mi_select, mt.mi_identity])
def test_proportions_cannot_be_tested(ucb, call):
    with pytest.raises(mt.DataError, match="proportions"):
        call("Admit ~ Gender", mt.xtabs("~ .", ucb).proportions())

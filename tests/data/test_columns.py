"""The column rules, and the missing-value rules."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import mitables as mt


def tabulate(values, dtype=None, formula="~ x", **options):
    return mt.xtabs(formula, pd.DataFrame({"x": pd.Series(values, dtype=dtype)}), **options)


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]", "category", None])
def test_text_is_the_same_in_every_storage(dtype):
    table = tabulate(["q", "p", " p ", None, ""], dtype)
    assert (table.levels, table.to_numpy().tolist()) == ({"x": ["p", "q"]}, [2, 1])


@pytest.mark.parametrize("dtype", [object, float, "Int8", "Float64", "int64[pyarrow]", "Sparse"])
def test_numbers_are_the_same_in_every_storage(dtype):
    table = tabulate([10, 2, np.nan, 2], dtype)
    assert (table.levels, table.to_numpy().tolist()) == ({"x": [2, 10]}, [2, 1])


@pytest.mark.parametrize(
    ("values", "dtype", "levels"),
    [
        ([True, False, None], "boolean", [False, True]),
        ([True, False, None], object, [False, True]),
        ([Decimal("1.5"), Decimal(1), None], object, [1, 1.5]),
        ([1, "1", 1.0, "b"], object, ["1", "b"]),
        (["b", "a"], pd.CategoricalDtype(["b", "c", "a"]), ["b", "c", "a"]),
        ([2**60, 2**60 + 1], None, [2**60, 2**60 + 1]),
        (["10 days", "2 days"], "timedelta64[ns]", [pd.Timedelta(days=2), pd.Timedelta(days=10)]),
        ([0.1, 0.2], "float32", [0.1, 0.2]),
        (["2020-01-02", None], "datetime64[ns]", [pd.Timestamp("2020-01-02")]),
    ],
)
def test_levels(values, dtype, levels):
    assert tabulate(values, dtype).levels["x"] == levels


@pytest.mark.parametrize("other", ["Aa", "AA.", "ＡＡ"])
def test_labels_that_nearly_match_stay_distinct_with_a_warning(other):
    with pytest.warns(mt.MitablesWarning, match=f"'AA', '{other}'"):
        assert tabulate([other, "AA"]).shape == (2,)


def test_labels_that_look_the_same_are_the_same():
    assert tabulate(["café", "cafe\u0301", "café\u200b", "\xa0café"]).levels == {"x": ["café"]}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([f"{i},3" for i in range(50)], "decimal="),
        ([*map(str, range(50)), "n/a"], "because of 'n/a'"),
        ([f"{i}.5" for i in range(50)], "pd.to_numeric"),
        ([*(f"{i}.5" for i in range(50)), "７７"], "because of '７７'"),
        ([*range(50), "?"], r"because of '\?'"),
    ],
)
def test_numbers_stored_as_text_are_explained(values, cause):
    with pytest.raises(mt.DataError, match=cause):
        tabulate(values)
    assert tabulate(values, formula="~ C(x)").shape == (len(values),)


def test_the_remedy_for_numbers_beside_blanks_works():
    data = pd.DataFrame({"x": [*(f" {i}.5" for i in range(50)), " "]})
    with pytest.raises(mt.DataError, match="to_numeric and errors='coerce'"):
        mt.xtabs("~ x", data, bins=2)
    assert mt.xtabs("~ x", data.apply(pd.to_numeric, errors="coerce"), bins=2).n == 50


def test_a_title_above_the_header_is_suspected():
    data = pd.DataFrame([["x", "y"], ["a", "b"]], columns=["A report", "Unnamed: 1"])
    with pytest.raises(mt.DataError, match="skiprows="):
        mt.xtabs("~ x", data)
    with pytest.raises(mt.DataError) as saved_index:
        mt.xtabs("~ x", data.set_axis(["Unnamed: 0", "z"], axis=1))
    assert "skiprows" not in str(saved_index.value)


def test_an_empty_response_is_not_told_to_become_a_level():
    with pytest.raises(mt.DataError, match="The response has no values"):
        mt.mi_select("y ~ x", pd.DataFrame({"x": [0, 1, 0], "y": np.nan}))


def test_a_missing_mark_among_a_few_codes_gets_a_warning():
    with pytest.warns(mt.MitablesWarning, match="na_values"):
        tabulate(["0", "1", "2", "?"])


def test_continuous_columns_need_bins_or_c():
    with pytest.raises(mt.DataError, match=r"bins=.*C\(x\)"):
        tabulate(range(12))
    assert tabulate(range(10)).shape == (10,)
    assert tabulate(range(300), formula="~ C(x)").shape == (300,)
    assert tabulate(range(12), bins=3).to_numpy().tolist() == [4, 4, 4]
    assert tabulate(range(12), bins={"x": [2, 9]}).levels["x"] == ["<= 2", "(2, 9]", "> 9"]
    with pytest.raises(mt.MitablesError, match="looking at the response"):
        tabulate(range(12), bins="mdlp")


def test_missing_values():
    data = pd.DataFrame({"a": ["p", None, "q", "r"], "b": [1, 2, 2, None], "unused": None})
    dropped = mt.xtabs("~ a + b", data)
    assert dropped == mt.xtabs("~ a + b", data[["a", "b"]].dropna())
    assert "2 more dropped" in str(dropped)
    assert mt.xtabs("~ a + b", data, na="level").levels["b"] == [1, 2, "(missing)"]
    with pytest.raises(mt.DataError, match="'a' has 1 missing value"):
        mt.xtabs("~ a + b", data, na="raise")
    with pytest.raises(mt.DataError, match="No rows are left"):
        mt.xtabs("~ .", data)


def test_freq_is_the_counts_unless_told_otherwise(ucb):
    assert mt.xtabs("~ .", ucb).n == 4526
    assert "counted in column Freq" in str(mt.mi_test("Admit ~ Gender", ucb).summary())
    assert mt.xtabs("~ Admit", ucb, freq=False).n == 24
    assert mt.xtabs("~ .", ucb.rename(columns={"Freq": "n"}), freq="n") == mt.xtabs("Freq ~ .", ucb)
    with pytest.raises(mt.FormulaError, match="freq=False"):
        mt.mi_test("Admit ~ Freq", ucb)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([1, -1], "negative"),
        ([1, np.inf], "infinite"),
        ([1, np.nan], "missing"),
        ([0, 0], "all zeros"),
        (["1", "x"], "must hold numbers"),
        ([1, 1e300], "limit"),
    ],
)
def test_bad_counts(counts, message):
    with pytest.raises(mt.DataError, match=message):
        mt.xtabs("~ a", pd.DataFrame({"a": [0, 1], "Freq": counts}))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"a": []}), "no rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a "]), "More than one column"),
        (pd.DataFrame({"a": [[1], [2]]}), "lists"),
        ("data.csv", "not str"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(mt.DataError, match=message):
        mt.xtabs("~ a", data)

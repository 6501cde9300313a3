import io

import duckdb
import pandas as pd
import polars as pl
import pytest

import mitables as mt
from tests.helpers import as_cases

T = pd.DataFrame({"x": [*"aabb"], "y": ["no", "yes"] * 2, "Freq": [30, 10, 15, 25]})
G2 = pytest.approx(11.738403)


def as_lazy_polars(data):
    return pl.from_pandas(data).lazy()


@pytest.mark.parametrize("data", [T, as_cases(T)])
@pytest.mark.parametrize("reader", [pd.read_csv, pl.read_csv])
def test_the_dot_leaves_row_names_out_and_says_so(data, reader):
    written = reader(io.StringIO(data.to_csv()))
    for result in (mt.mi_test("y ~ .", written), mt.loglin("~ .", written)):
        assert (result.deviance, result.df) == (G2, 1)
        assert "row names" in str(result.summary())
    selection = mt.mi_select("y ~ .", written)
    assert selection.selected == ["x"]
    assert list(selection.set_aside.values()) == ["row names"]


@pytest.mark.parametrize("name", ["freq", "FREQ"])
def test_freq_is_the_counts_in_any_letter_case(name):
    assert mt.mi_test("y ~ x", T.rename(columns={"Freq": name})).deviance == G2


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ ."])
@pytest.mark.parametrize("name", ["count", "n", "Frequency", "Anzahl"])
def test_counts_under_another_name_are_an_error_that_offers_freq(formula, name):
    data = T.rename(columns={"Freq": name})
    with pytest.raises(mt.DataError, match=f"freq='{name}'"):
        mt.mi_test(formula, data)
    assert mt.mi_test(formula, data, freq=name).deviance == G2
    assert mt.mi_test(formula, data, freq=False).n == 4


@pytest.mark.parametrize("engine", [pd.DataFrame, as_lazy_polars, duckdb.from_df])
def test_a_sparse_tally_is_noticed_in_any_engine(engine):
    with pytest.raises(mt.DataError, match="freq='count'"):
        mt.xtabs("~ x + y", engine(as_cases(T.head(3)).value_counts().reset_index()))


def test_cases_may_have_a_variable_named_as_counts_are(rng):
    assert mt.mi_test("y ~ x", as_cases(T).assign(n=rng.integers(0, 9, 80))).deviance == G2


@pytest.mark.parametrize(
    "totals",
    [
        [("Total", "Total", 80)],
        [("TOTAL", None, 80)],
        [("Grand total", "-", 80)],
        [("a", "Subtotal", 40), ("b", "Subtotal", 40), ("Total", None, 80)],
        [("a", "Sum", 40), ("b", "Sum", 40), ("Sum", "no", 45), ("Sum", "yes", 35)],
        [("All", "no", 45), ("All", "yes", 35)],
    ],
)
@pytest.mark.parametrize("first", [False, True])
def test_totals_are_refused_wherever_they_stand(totals, first):
    parts = [T, pd.DataFrame(totals, columns=T.columns)]
    with pytest.raises(mt.DataError, match="include their totals"):
        mt.xtabs("~ y", pd.concat(parts[:: -1 if first else 1]))


def test_a_total_among_events_and_failures_is_refused():
    data = pd.DataFrame({"x": ["a", "b", "Total"], "no": [30, 15, 45], "yes": [10, 25, 35]})
    with pytest.raises(mt.DataError, match="'x' is 'Total'"):
        mt.logit("cbind(yes, no) ~ x", data)


def test_a_level_may_be_named_as_totals_are():
    assert mt.mi_test("y ~ x", T.replace({"b": "All"})).deviance == G2


@pytest.mark.parametrize("bad", ["1,300", "<5"])
def test_a_bad_count_is_quoted(bad):
    with pytest.raises(mt.DataError, match=f"it has '{bad}'"):
        mt.mi_test("y ~ x", T.assign(Freq=["30", bad, "15", "25"]))


@pytest.mark.parametrize(
    "changes",
    [
        {"share": [0.75, 0.25, 0.375, 0.625]},
        {"share": [0.75, 0.25, 0.25, 0.75]},
        {"cell": [*"pqrs"]},
        {"n": [30, 10, None, 25]},
        {"n": [30.5, 10, 15, 25]},
    ],
)
def test_counts_are_noticed_beside_shares_and_with_faults_of_their_own(changes):
    with pytest.raises(mt.DataError, match="freq='n'"):
        mt.mi_test("y ~ x", T.rename(columns={"Freq": "n"}).assign(**changes))


@pytest.mark.parametrize("name", ["size", "len", "count"])
def test_a_sparse_tally_of_many_variables_is_noticed(name, rng):
    cases = pd.DataFrame(rng.integers(0, 4, (300, 5)), columns=[*"yabcd"])
    with pytest.raises(mt.DataError, match=f"freq='{name}'"):
        mt.mi_test("y ~ a", cases.value_counts().reset_index(name=name))


@pytest.mark.parametrize("name", ["weight", "size", "count"])
@pytest.mark.parametrize(
    "design",
    [
        {"id": range(200)},
        {"height": [150 + row / 7 for row in range(200)]},
        {"id": [row // 4 for row in range(200)], "visit": [1, 2, 3, 4] * 50},
    ],
)
def test_cases_that_a_design_tells_apart_are_no_table(design, name, rng):
    data = pd.DataFrame(rng.integers(0, 2, (200, 2)), columns=["y", "x"]).assign(**design)
    data[name] = rng.integers(40, 90, 200)
    assert mt.mi_test("y ~ x", data).n == 200


def test_matched_pairs_may_have_been_weighed(rng):
    pairs = pd.DataFrame({"y": [0, 1] * 100, "pair": [row // 2 for row in range(200)]})
    data = pairs.assign(x=rng.integers(0, 2, 200), weight=rng.integers(40, 90, 200))
    assert mt.mi_test("y ~ x", data).n == 200


@pytest.mark.parametrize("formula", ["y ~ x + freq", "y ~ log(freq)", "I(freq > 2) ~ x"])
def test_a_freq_that_the_formula_uses_is_a_variable(formula, rng):
    assert mt.logit(formula, as_cases(T).assign(freq=rng.integers(1, 5, 80))).n == 80


@pytest.mark.parametrize("engine", [pd.DataFrame, as_lazy_polars])
def test_a_freq_of_words_is_a_variable(engine):
    data = as_cases(T).assign(freq=["daily", "weekly"] * 40)
    assert mt.mi_test("y ~ x", engine(data)).deviance == G2


@pytest.mark.parametrize("formula", ["y ~ log(Freq)", "cbind(Freq, 50 - Freq) ~ x"])
def test_freq_is_never_both_the_counts_and_a_variable_unasked(formula):
    with pytest.raises(mt.FormulaError, match="freq=False"):
        mt.logit(formula, T)


@pytest.mark.parametrize("name", ["Freq", "freq"])
def test_the_counts_may_be_taken_out_of_the_dot(name):
    assert mt.mi_test(f"y ~ . - {name}", T.rename(columns={"Freq": name})).deviance == G2


def test_an_update_does_not_turn_a_variable_into_the_counts(rng):
    model = mt.logit("y ~ freq", as_cases(T).assign(freq=rng.integers(1, 5, 80)))
    with pytest.raises(mt.DataError, match="freq=False"):
        model.update("~ x")


def test_constant_columns_do_not_make_a_few_cases_a_table():
    cases = pd.DataFrame({"y": list("abc"), "site": "north", "age": [31, 45, 52]})
    assert mt.xtabs("~ y", cases).n == mt.mi_test("y ~ site", cases).n == 3


def test_an_unused_column_of_lists_does_not_stop_a_frame_of_counts():
    cells = pd.DataFrame({"a": ["p", "q"], "notes": [[1], [2, 3]], "Freq": [3, 4]})
    assert mt.xtabs("Freq ~ a", cells).to_numpy().tolist() == [3, 4]

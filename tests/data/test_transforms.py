import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import mitables as mt

X = [1, 2, 2, 3, 5, 8, 8, 13, 21, 34, 55, 89]
DOSES = pd.DataFrame({"dose": [0, 1, 2, 3], "p": [0.1, 0.3, 0.55, 0.8], "n": 20})
DOSES["events"] = [2, 6, 11, 16]


def counts(term, **columns):
    table = mt.xtabs(f"~ {term}", pd.DataFrame(columns), na="level")
    return dict(zip(*table.levels.values(), table.to_numpy().tolist(), strict=True))


@pytest.mark.parametrize(
    ("term", "expected"),  # as R tabulates them
    [
        ("cut(x, 3)", {"(0.912,30.3]": 9, "(30.3,59.7]": 2, "(59.7,89.1]": 1}),
        ("cut(x, c(1, 5, 89), include.lowest = TRUE)", {"[1,5]": 5, "(5,89]": 7}),
        ("cut(x, [0, 5, np.inf], right=False)", {"[0,5)": 4, "[5,Inf)": 8}),
        ("cut(x, c(0, 5, 99), labels = c('low', 'high'))", {"low": 5, "high": 7}),
        ("I(x %in% 1:3 | x > 50)", {"FALSE": 6, "TRUE": 6}),
        ("I(-x^2 < -4 & !x == 8)", {"FALSE": 5, "TRUE": 7}),
        ("I(x %% 2 + (x > 20))", {0: 4, 1: 5, 2: 3}),
        ("I(log(x, base = 3) > 2)", {"FALSE": 7, "TRUE": 5}),
    ],
)
def test_functions_mean_what_they_do_in_r(term, expected):
    assert counts(term, x=X) == expected


def test_logic_has_three_values():
    a, b = [True, False, None, None], [None, None, True, None]
    assert counts("I(a | b)", a=a, b=b) == {"FALSE": 0, "TRUE": 2, "(missing)": 2}
    assert counts("I(a & b)", a=a, b=b) == {"FALSE": 1, "TRUE": 0, "(missing)": 3}


def test_labels_and_dates_can_be_compared():
    assert counts("I(a == b)", a=[*"uvw"], b=[*"uww"]) == {"FALSE": 1, "TRUE": 2}
    days = pd.date_range("2020-01-01", periods=12)
    assert counts("I(day > '2020-01-03')", day=days) == {"FALSE": 3, "TRUE": 9}
    with pytest.raises(mt.DataError, match=r"level 'Yes'.*Did you mean 'yes'"):
        counts("I(a == 'Yes')", a=["yes", "no"])
    with pytest.raises(mt.DataError, match="no order"):
        counts("I(a > 'no')", a=["yes", "no"])


def test_values_outside_the_breaks_are_not_lost_in_silence():
    with pytest.warns(mt.MitablesWarning, match="outside its breaks.*in 8 rows"):
        assert counts("cut(x, c(1, 5))", x=X)["(missing)"] == 8


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("cbind(events, n - events) ~ log(dose)", r"log\(dose\) has no.* 1 row \('a'\).*dose is 0"),
        ("cbind(events, n) ~ I(sqrt(dose - 2) > 0)", r"2 rows \('a', 'b'\)"),
        ("cbind(events, n) ~ scale(1 / dose)", r"1 row \('a'\)"),
        ("cbind(events, n) ~ dose + offset(log(dose))", r"1 row \('a'\)"),
        ("cbind(events, n / 2 - events) ~ dose", r"n/2 - events\).*2 rows \('c', 'd'\).*trials"),
        ("cbind(events, n) ~ scale(n)", "no spread"),
        ("cbind(events, n) ~ poly(dose, 4)", "more than 4 distinct values"),
    ],
)
def test_a_term_without_a_value_is_named_with_its_rows(formula, message):
    with pytest.raises(mt.DataError, match=message):
        mt.logit(formula, DOSES.set_axis([*"abcd"]))


def test_a_row_that_is_dropped_anyway_may_have_no_value():
    data = pd.DataFrame({"x": [0, 1, 1, 2], "y": [None, "u", "v", "u"]})
    assert mt.xtabs("~ log(x) + y", data).n == 3


def test_proportions_are_refused_with_a_formula_that_works():
    with pytest.raises(mt.DataError, match="proportions") as error:
        mt.logit("p ~ dose", DOSES, freq="n")
    offered = "cbind(p * n, (1 - p) * n)"
    assert offered in str(error.value)
    params = mt.logit(f"{offered} ~ dose", DOSES).params
    assert params.tolist() == pytest.approx([-2.096611, 1.163264], abs=1e-6)


@pytest.fixture
def study(rng):
    data = pd.DataFrame({"x": rng.gamma(2, 5, 400).round(), "g": rng.choice([*"uvw"], 400)})
    events = rng.binomial(3, 1 / (1 + np.exp(2 - np.log1p(data.x))))
    return data.assign(yes=events, no=3 - events)


def as_lazy_polars(data):
    return pl.from_pandas(data).lazy()


def as_dask(data):
    return dd.from_pandas(data, npartitions=3)


@pytest.mark.parametrize("engine", [pl.from_pandas, as_lazy_polars, duckdb.from_df, as_dask])
def test_every_engine_derives_alike(study, engine):
    formula = "cbind(yes, no) ~ ns(log1p(x), 3) + relevel(g, 'w')"
    ours, theirs = (mt.logit(formula, data).params for data in (study, engine(study)))
    pd.testing.assert_series_equal(ours, theirs)
    formula = "cbind(yes, no) ~ cut(x, 4) + I(g == 'u') + sqrt(x)"
    ours, theirs = (mt.mi_select(formula, data) for data in (study, engine(study)))
    assert ours.selected
    assert ours.table == theirs.table


def test_every_function_takes_transforms_as_it_takes_their_columns(study):
    long = study.melt(["x", "g"], var_name="y", value_name="Freq").assign(big=lambda d: d.x > 9)
    for function in (mt.mi_test, mt.mi_identity):
        written = function("cbind(yes, no) ~ I(x > 9) | g", study)
        assert written.deviance == pytest.approx(function("y ~ big | g", long).deviance)
    selection = mt.mi_select("cbind(yes, no) ~ log1p(x) + g", study)
    assert selection.selected == ["log1p(x)"]
    assert selection.fit().predict(study.head(3)).shape == (3, 2)
    assert "log1p(x)" in mt.discretize("cbind(yes, no) ~ log1p(x)", study).transform(study)
    frequencies = mt.stability("cbind(yes, no) ~ log1p(x) + g", study, resamples=3).frequencies
    assert frequencies["log1p(x)"] == 1


def test_a_table_of_a_transform_answers_to_the_same_formula(study):
    table = mt.xtabs("~ cut(x, 3) + g", study)
    assert mt.mi_test("g ~ cut(x, 3)", table) == mt.mi_test("g ~ cut(x, 3)", study)


def test_a_table_is_read_as_its_frame_is(rng):
    data = pd.DataFrame({"x": np.arange(600) % 15, "z": rng.integers(0, 6, 600)})
    data["y"] = rng.random(600) < data.x / 15
    table = mt.xtabs("~ C(x) + z + y", data)
    ours, theirs = (mt.logit("y ~ x + z", each, bins={"z": 2}).params for each in (data, table))
    pd.testing.assert_series_equal(ours, theirs)
    assert mt.discretize("y ~ x", table).cuts == mt.discretize("y ~ x", data).cuts
    result = mt.compare("y ~ C(x) + z", data, bins={"x": 3}, methods="stepwise", baselines=[])
    assert result.tidy().auc.min() > 0.7


def test_comparisons_do_not_chain():
    with pytest.raises(mt.FormulaError, match="Join them with &"):
        counts("I(2 < x < 8)", x=X)


@pytest.mark.parametrize(
    ("term", "baseline"),
    [
        ("relevel(factor(g), ref = 2)", "b"),
        ("C(g, Treatment(2))", "c"),
        ("relevel(factor(k), ref = '1')", 1),
        ("relevel(k, ref = 1)", 1),
        ("C(k, Treatment(1))", 1),
    ],
)
def test_a_reference_is_a_level_or_among_words_a_place(term, baseline):
    assert next(iter(counts(term, g=[*"abc"], k=[0, 1, 2]))) == baseline


def test_a_reference_that_r_would_take_as_another_level_is_refused():
    with pytest.raises(mt.FormulaError, match='ref = "0"'):
        counts("relevel(factor(k), ref = 1)", k=[0, 1, 2])


def test_a_time_in_a_comparison_is_on_its_columns_clock():
    evening = pd.date_range("2020-01-30 22:00", periods=4, freq="D", tz="America/New_York")
    assert counts("I(t >= '2020-01-31')", t=evening) == {"FALSE": 1, "TRUE": 3}
    assert counts("I(t > '36 hours')", t=evening - evening[0]) == {"FALSE": 2, "TRUE": 2}


def test_intervals_of_dates_are_labelled_by_dates():
    days = pd.date_range("2020-01-01", "2020-01-21").date
    assert counts("cut(t, 2)", t=days) == {
        "(2019-12-31,2020-01-11]": 11,
        "(2020-01-11,2020-01-21]": 10,
    }


def test_an_offset_counts_once_and_is_not_subtracted_by_a_minus():
    formula = "cbind(events, n - events) ~ offset(dose)"
    assert mt.logit(f"{formula} + offset(dose)", DOSES).loglik == mt.logit(formula, DOSES).loglik
    with pytest.raises(mt.FormulaError, match=r"offset\(-x\)"):
        mt.logit("cbind(events, n - events) ~ 1 - offset(dose)", DOSES)


def test_xtabs_makes_a_dimension_of_bound_counts():
    data = DOSES.assign(others=DOSES.n - DOSES.events)
    table = mt.xtabs("cbind(events, others) ~ dose", data)
    assert table.levels["cbind(events, others)"] == ["others", "events"]
    assert table.to_numpy().tolist() == [[18, 2], [14, 6], [9, 11], [4, 16]]


def test_a_missing_count_is_one_missing_value():
    data = DOSES.assign(events=[2, None, 11, 16])
    with pytest.raises(mt.DataError, match=r"1 missing value\. .* those rows out\.$"):
        mt.logit("cbind(events, n - events) ~ dose", data, na="raise")


def test_labels_that_are_numbers_compare_as_numbers_in_any_declared_order():
    doses = pd.DataFrame({"x": pd.Categorical(["1", "10", "10", "2", "5"])})
    assert mt.xtabs("~ I(x > 2)", doses).to_numpy().tolist() == [2, 3]

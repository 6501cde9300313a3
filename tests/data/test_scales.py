"""Columns that are scales without being plain doubles: times, ranges and single precision."""

from datetime import date, timedelta

import dask
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mitables as mt
from mitables.data.column import as_numbers, read_column
from tests.data.test_engines import ENGINES

STEP = np.repeat(np.arange(1, 41), 4)
EVENTS = np.tile(np.arange(4), 40) < np.repeat([1, 1, 2, 3, 3], 32)
RAMP_SLOPE = 0.081014
DURATIONS = pd.to_timedelta(STEP, "D")
DAYS = pd.Timestamp("2020-01-01") + DURATIONS
TIMES = {
    "duration": DURATIONS,
    "timedelta objects": pd.Series(DURATIONS.to_pytimedelta(), dtype=object),
    "seconds": DAYS.as_unit("s"),
    "nanoseconds": DAYS.as_unit("ns"),
    "zoned": DAYS.tz_localize("Asia/Tokyo"),
    "date objects": DAYS.date,
    "arrow dates": pd.array(DAYS.date, pd.ArrowDtype(pa.date32())),
}


def ramp(x):
    return pd.DataFrame({"x": x, "y": EVENTS})


def scale_of(values, dtype=None):
    return read_column("x", pd.Series(values, dtype=dtype), as_levels=False)[1]


@pytest.mark.parametrize("storage", TIMES)
def test_times_are_a_scale_in_days(storage):
    data = ramp(TIMES[storage])
    model = mt.logit("y ~ x", data)
    assert model.params["x"] == pytest.approx(RAMP_SLOPE, abs=1e-6)
    expected = mt.logit("y ~ x", ramp(STEP)).predict(ramp(STEP)[-3:])
    np.testing.assert_allclose(model.predict(data[-3:]), expected, rtol=1e-6)
    assert mt.mi_select("y ~ .", data).selected == ["x"]
    assert mt.xtabs("~ x", data).shape == (40,)
    assert mt.mi_test("y ~ x", data).deviance == mt.mi_test("y ~ C(x)", ramp(STEP)).deviance


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("storage", ["duration", "nanoseconds", "date objects"])
def test_times_are_selected_alike_in_every_engine(engine, storage):
    data = ramp(TIMES[storage])
    with dask.config.set({"dataframe.convert-string": False}):  # or it turns objects into text
        ours, theirs = (mt.mi_select("y ~ .", d) for d in (ENGINES[engine](data), data))
    assert ours.bins.labels == theirs.bins.labels
    assert ours.table == theirs.table


def test_a_time_is_the_same_number_in_any_unit():
    times = pd.DatetimeIndex(["1970-01-02 06:00", "2021-03-04 05:06:07", None])
    for unit in ("s", "ms", "us", "ns"):
        np.testing.assert_array_equal(as_numbers(times.as_unit(unit)), as_numbers(times))
    assert as_numbers(times)[0] == 1.25
    assert as_numbers(np.array([date(1970, 1, 3), None]))[0] == 2


@pytest.mark.parametrize("storage", ["seconds", "zoned", "date objects"])
@pytest.mark.parametrize("cut", ["2020-01-11", date(2020, 1, 11), pd.Timestamp("2020-01-11")])
def test_cut_points_may_be_dates(storage, cut):
    data = ramp(TIMES[storage])
    table = mt.xtabs("~ x", data, bins={"x": [cut]})
    assert table.levels["x"] == ["<= 2020-01-11", "> 2020-01-11"]
    assert table.to_numpy().tolist() == [40, 120]
    bins = mt.discretize("y ~ x", data, bins={"x": [cut]})
    assert bins.transform(data[39:41]).x.tolist() == table.levels["x"]
    with pytest.raises(mt.DataError, match="does not hold dates"):
        mt.xtabs("~ x", ramp(STEP), bins={"x": [cut]})


def test_learnt_cuts_read_as_times():
    assert mt.xtabs("~ x", ramp(DURATIONS), bins=2).levels["x"] == ["<= 20 days", "> 20 days"]
    hours = ramp(pd.Timestamp("2020-01-01") + DURATIONS / 24)
    assert mt.xtabs("~ x", hours, bins=2).levels["x"][0] == "<= 2020-01-01 20:00:00"
    assert mt.xtabs("~ x", ramp(DURATIONS), bins={"x": [timedelta(5)]}).to_numpy()[0] == 20
    bins = mt.discretize("y ~ x", ramp(DAYS), method="mdlp")
    assert bins.rules["x"].points == [pd.Timestamp("2020-01-17")]


def test_times_that_all_differ_are_no_identifier():
    selection = mt.mi_select("y ~ .", ramp(pd.date_range("2020-01-01", periods=160)))
    assert (selection.selected, selection.set_aside) == (["x"], {})


@pytest.mark.parametrize(
    "labels",
    [
        ["0-4", "5-9", "10-19", "20+"],
        ["<10", "10-20", ">20"],
        ["< 15k", "15-25k", "25k–100k", "> 100k"],
        ["(0,19]", "(19,100]", "(100,200]", "(200,Inf]"],
        ["0-39g/day", "40-79", "80-119", "120+"],
        ["0-5yrs", "6-11yrs", "12+ yrs"],
        ["-10--5", "−4 to 0", "1 to 5"],
        ["Under $5,000", "$5,000 - $9,999", "$10,000 or more"],
        ["1 year", "2 years", "10 years"],
        ["-2", "-1", "2", "10"],
        ["0", "1-2", "3-10", "≥ 11"],
    ],
)
def test_ranges_are_a_scale_in_numeric_order(labels):
    scale = scale_of(sorted(labels))
    assert list(scale.levels) == labels
    assert (np.diff(scale.scores) > 0).all()
    assert not scale.numeric


@pytest.mark.parametrize(
    "labels", [["1a", "1b", "2"], ["2 years", "6 months"], ["1-5", "2-3"], ["1/1", "1/2", "2/2"]]
)
def test_labels_that_make_no_one_scale_stay_nominal(labels):
    scale = scale_of(labels)
    assert (list(scale.levels), scale.scores) == (labels, None)


def test_other_labels_go_after_the_ranges():
    scale = scale_of(["10+", "5-9", "refused", "0-4"])
    assert (scale.levels, scale.scores) == (("0-4", "5-9", "10+", "refused"), None)


def test_a_categorical_keeps_its_order_and_is_scored_by_its_labels():
    scale = scale_of(["10+", "5-9", "0-4"], "category")
    assert (scale.levels, scale.scores) == (("0-4", "10+", "5-9"), (1, 3, 2))
    assert not scale.labels_are_numbers
    scale = scale_of([5, 1], pd.CategoricalDtype([5, 1, 20]))
    assert (scale.scores, scale.labels_are_numbers) == ((5, 1, 20), True)
    assert scale_of([5, 1], pd.CategoricalDtype([5, 1, 20], ordered=True)).scores == (1, 2, 3)


@pytest.mark.parametrize(
    "x", [pd.Categorical(STEP.astype(float)), [f"{5 * x}-{5 * x + 4}" for x in STEP]]
)
def test_the_trend_test_finds_a_ramp_in_labels(x):
    assert mt.mi_select("y ~ .", ramp(x)).selected == ["x"]


def test_the_lowest_range_is_the_baseline():
    model = mt.logit("y ~ x", ramp(np.where(STEP < 10, "<10", np.where(STEP > 20, ">20", "10-20"))))
    assert model.params.index.tolist() == ["Intercept", "x[T.10-20]", "x[T.>20]"]


@pytest.mark.parametrize("engine", ["pandas", *ENGINES])
def test_single_precision_falls_in_the_bin_of_its_decimal(engine):
    convert = ENGINES.get(engine, lambda frame: frame)
    data = pd.DataFrame({"x": (np.arange(1, 21) / 10).astype(np.float32)})
    for rows, sizes in ((data, [3, 8, 9]), (data[2:4], [1, 1, 0])):
        assert mt.xtabs("~ x", convert(rows), bins={"x": [0.3, 1.1]}).to_numpy().tolist() == sizes


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.floats(width=32), min_size=1), st.integers(0, 2**31))
def test_a_single_widens_to_the_decimal_that_it_prints_as(special, seed):
    rng = np.random.default_rng(seed)
    spread = rng.normal(size=500) * 10.0 ** rng.integers(-20, 30, 500)
    singles = np.array([*special, *spread, *2.0 ** np.arange(-60, 100)], np.float32)
    np.testing.assert_array_equal(as_numbers(singles), singles.astype(str).astype(float))


@pytest.mark.parametrize("dtype", ["Float32", "float32[pyarrow]", "float16", "Sparse[float32]"])
def test_narrow_floats_in_other_storage(dtype):
    assert as_numbers(pd.Series([0.3, np.nan], dtype=dtype))[0] == 0.3


def test_a_number_that_is_nearly_whole_keeps_its_level():
    values = [-1, 1e-20, 1 + 2**-52, 1]
    assert mt.xtabs("~ x", pl.DataFrame({"x": np.array(values)})).levels["x"] == sorted(values)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y %H:%M"])
def test_dates_left_as_text_get_a_warning(spelling):
    with pytest.warns(mt.MitablesWarning, match="pd.to_datetime"):
        assert mt.xtabs("~ x", ramp(DAYS.strftime(spelling))).shape == (40,)

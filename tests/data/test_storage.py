"""Every kind of frame agrees with pandas, whatever the types of its columns."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import product

import dask
import dask.dataframe as dd
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import mitables as mt
from mitables.data import frames

TENTHS = [tenth / 10 for tenth in range(-3, 14)]
INSTANTS = [datetime(2020, 3, 28) + timedelta(hours=7 * i) for i in range(14)]
DATES = [date(1969, 12, 20) + timedelta(3 * i) for i in range(14)]
DURATIONS = [timedelta(minutes=90 * i) for i in range(-2, 12)]
# An Arrow type, pandas' own type for the same, and values to draw cases and cut points from.
TYPES = [
    (pa.int8(), "Int8", [-128, -5, -1, 0, 1, 5, 127]),
    (pa.uint16(), "UInt16", list(range(14))),
    (pa.int64(), "Int64", [2**60, 2**60 + 1, 2**60 + 2, 0]),
    (pa.int64(), object, [-(2**60), -(2**60) - 1, 3]),
    (pa.float32(), "float32", TENTHS),
    (pa.float64(), "float64", [*TENTHS, float("nan"), float("inf")]),
    (pa.decimal128(9, 2), object, [Decimal(i) / 100 for i in range(7, 500, 29)]),
    (pa.bool_(), "boolean", [False, True]),
    (pa.string(), object, ["a", " a", "", "é", "0-4", "10+", "5-9"]),
    (pa.date32(), object, DATES),
    *((pa.timestamp(unit), f"datetime64[{unit}]", INSTANTS) for unit in ("ms", "us", "ns")),
    (
        pa.timestamp("ns", "UTC"),
        "datetime64[ns, UTC]",
        [pd.Timestamp(t, tz="UTC") for t in INSTANTS],
    ),
    *((pa.duration(unit), f"timedelta64[{unit}]", DURATIONS) for unit in ("ms", "ns")),
]


def without_integer_objects(frame):
    """Dask's own group-by would turn them into floats."""
    return frame.astype(
        {c: "Int64" for c in frame if pd.api.types.infer_dtype(frame[c]) == "integer"}
    )


KINDS = {
    "arrow": lambda table, _: pa.concat_tables([table[:1], table[1:]]),
    "arrow-backed pandas": lambda table, _: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda table, _: pl.from_arrow(table),
    "lazy polars": lambda table, _: pl.from_arrow(table).lazy(),
    "duckdb": lambda table, _: duckdb.from_arrow(table),
    "dask": lambda table, _: dd.from_pandas(table.to_pandas(types_mapper=pd.ArrowDtype), 2),
    "dask on numpy": lambda _, frame: dd.from_pandas(without_integer_objects(frame), 2),
}


@pytest.fixture(autouse=True, scope="module")
def _dask_keeps_objects():
    with dask.config.set({"dataframe.convert-string": False, "scheduler": "synchronous"}):
        yield


@pytest.mark.parametrize(("arrow_type", "dtype", "pool"), TYPES, ids=[str(t[0]) for t in TYPES])
@settings(max_examples=5, phases=[Phase.generate], derandomize=True)
@given(st.data())
def test_every_frame_agrees_with_pandas(arrow_type, dtype, pool, data):
    values = data.draw(st.lists(st.sampled_from([None, *pool]), min_size=3, max_size=30))
    values += data.draw(st.permutations([None, *pool]))[: data.draw(st.integers(0, 15))]
    table = pa.table({"x": pa.array(values, arrow_type)})
    frame = pd.DataFrame({"x": pd.Series(values, dtype=dtype)})
    calls = [partial(mt.xtabs, "~ C(x)", na="level")]
    if not isinstance(pool[0], str | bool) and frame.x.notna().any():
        cuts = data.draw(st.lists(st.sampled_from(pool[2:17]), min_size=1, max_size=3))
        bins = {"x": sorted({float(c) if isinstance(c, int) else c for c in cuts})}
        calls.append(partial(mt.xtabs, "~ x", na="level", bins=bins))
    for (kind, convert), call in product(KINDS.items(), calls):
        assert call(convert(table, frame)) == call(frame), kind


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("values", [[-5, 0, 5], [5, 0, -5], [0, 5, -5]])
def test_the_top_bin(kind, values):
    data = KINDS[kind](pa.table({"a": values}), pd.DataFrame({"a": values}))
    assert mt.xtabs("~ a", data, bins={"a": [-1, 1]}).to_numpy().tolist() == [1, 1, 1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["Int64", object])
def test_large_integers_stay_apart_beside_a_null(kind, dtype):
    values = [2**60, 2**60 + 1, 2**60 + 2, None]
    frame = pd.DataFrame({"a": pd.Series(values, dtype=dtype)})
    assert mt.xtabs("~ a", frame).levels["a"] == values[:3]
    data = KINDS[kind](pa.table({"a": values}), frame)
    assert mt.xtabs("~ a", data).levels["a"] == values[:3]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["*", "^b.*$", "t.b"])
def test_a_name_is_never_a_pattern(kind, name):
    frame = pd.DataFrame({"b": ["p", "p", "q"], name: ["u", "v", "v"], "c": [1, 2, 2]})
    assert mt.xtabs("~ .", KINDS[kind](pa.table(frame), frame)) == mt.xtabs("~ .", frame)


def test_a_duckdb_enum_keeps_its_order():
    data = duckdb.sql(
        "SELECT x::ENUM('low', 'mid', 'high') AS x FROM (VALUES ('high'), ('low'), (NULL)) t(x)"
    )
    table = mt.xtabs("~ x", data)
    assert (table.levels["x"], table.to_numpy().tolist()) == (["low", "mid", "high"], [1, 0, 1])
    assert table.to_frame().x.cat.ordered


@pytest.mark.parametrize("kind", ["arrow", "arrow-backed pandas"])
def test_a_null_in_an_arrow_dictionary_is_missing(kind):
    coded = pa.DictionaryArray.from_arrays([0, 1, 2, None, 0], ["q", None, "p"])
    table = mt.xtabs("~ x", KINDS[kind](pa.table({"x": coded}), None), na="level")
    assert (table.levels["x"], table.to_numpy().tolist()) == (["q", "p", "(missing)"], [2, 1, 2])


def test_polars_keeps_a_time_zone():
    frame = pd.DataFrame({"x": pd.DatetimeIndex(INSTANTS, tz="Asia/Tokyo")})
    tables = [
        mt.xtabs("~ x", d, bins={"x": ["2020-03-29"]}) for d in (pl.from_pandas(frame), frame)
    ]
    assert [table.to_numpy().tolist() for table in tables] == [[4, 10]] * 2


@pytest.mark.parametrize("order", "CF")
def test_a_very_wide_frame_is_read_as_a_narrow_one(rng, order, monkeypatch):
    frame = pd.DataFrame(rng.integers(0, 3, (300, 90)).copy(order), copy=False).add_prefix("x")
    frame = frame.astype({f"x{j}": "category" for j in range(20, 70)})
    frame["x30"] = frame.x30.cat.remove_categories(1)
    for j in range(70, 85):  # each is stored apart
        frame[f"x{j}"] = frame[f"x{j}"].astype("int8" if j % 2 else "float64")
    frame["y"] = (frame.x3 == 1) ^ (rng.random(300) < 0.1)
    with monkeypatch.context() as one_by_one:
        one_by_one.setattr(frames.PandasFrame, "blocks", lambda *_: ([], []))
        narrow = mt.mi_select("y ~ .", frame, method="mim", k=90).steps
    monkeypatch.setattr(frames, "BLOCK_BYTES", 7 * 300 * 8)
    pd.testing.assert_frame_equal(mt.mi_select("y ~ .", frame, method="mim", k=90).steps, narrow)

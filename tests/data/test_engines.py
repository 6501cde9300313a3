"""The same answers from every kind of frame, however it is partitioned."""

from decimal import Decimal
from itertools import pairwise

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import mitables as mt
from mitables.selection.counting.partitions import counter
from tests import designs
from tests.helpers import coded_rows


def partitioned(frame, edges=None):
    edges = [0, *sorted(edges or [0, 3, len(frame) // 2, len(frame) // 2]), len(frame)]
    parts = [dask.delayed(frame.iloc[a:b]) for a, b in pairwise(edges)]
    return dd.from_delayed(parts, meta=frame.iloc[:0])


def arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def polars_with_nan(frame):
    """Missing numbers are NaN in some rows, and null in the others."""
    odd = pl.int_range(pl.len()) % 2 == 1
    floats = pl.col(pl.Float64)
    return pl.from_pandas(frame).with_columns(
        pl.when(odd).then(floats.fill_null(np.nan)).otherwise(floats).name.keep()
    )


EAGER = {"polars": polars_with_nan, "arrow": arrow}
LAZY = {
    "lazy polars": lambda frame: polars_with_nan(frame).lazy(),
    "duckdb": lambda frame: duckdb.from_arrow(polars_with_nan(frame).to_arrow()),
    "dask": partitioned,
}
ENGINES = EAGER | LAZY


@pytest.fixture
def study(rng):
    data = designs.thresholds(rng)[0].iloc[:, [0, 1, 3, 9, -1]].round(2)
    data['odd "name".1'] = np.where(rng.random(1500) < 0.3 + 0.3 * data.y, "high", " low")
    data["flag"], data["id"], data["same"] = rng.random(1500) < 0.5, np.arange(1500), "s"
    data.loc[::9, "x1"] = data.loc[::7, 'odd "name".1'] = data.loc[:40, "y"] = np.nan
    return data


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=12)
@given(rows=coded_rows("abc"), scale=st.sampled_from([None, 1, 2**33]))
def test_the_same_table(engine, rows, scale):
    rows = rows.assign(a=rows.a.where(rows.a > 0), b=rows.b.map({1: "p", 2: " q", 3: "q"}))
    rows = rows.astype({"a": float, "b": "string"})
    if scale:
        rows = rows.assign(Freq=np.arange(1, len(rows) + 1) * scale)
    assert mt.xtabs("~ .", ENGINES[engine](rows), na="level") == mt.xtabs("~ .", rows, na="level")


@pytest.mark.parametrize("engine", ENGINES)
def test_the_same_results(engine, study):
    data = ENGINES[engine](study)
    for call in (
        lambda d: mt.mi_test('y ~ `odd "name".1` | x1 + flag', d, bins={"x1": [0, 1.2]}),
        lambda d: mt.two_step_test("y ~ x2 | flag", d, bins=3),
        lambda d: mt.loglin("~ (y + flag + x1)^2", d, bins={"x1": [0]}),
        lambda d: mt.logit("y ~ x1 + flag", d),
        lambda d: mt.discretize("y ~ x1 + x2", d, method="mdlp"),
        lambda d: mt.mi_select("y ~ .", d),
    ):
        assert str(call(data).summary()) == str(call(study).summary())


@pytest.mark.parametrize("engine", EAGER)
def test_rows_in_memory(engine, study):
    data, model = EAGER[engine](study), mt.mi_select("y ~ .", study).fit()
    assert_frame_equal(model.predict(data), model.predict(study))
    bins = mt.discretize("y ~ x1", study)
    assert type(bins.transform(data)) is type(data)
    assert mt.xtabs("~ x1", bins.transform(data)) == mt.xtabs("~ x1", bins.transform(study))
    curves = [mt.compare("y ~ .", d, methods=["mim"], folds=3).tidy() for d in (data, study)]
    assert_frame_equal(*curves)


@pytest.mark.parametrize(
    "convert",
    [
        arrow,
        partitioned,
        lambda d: pl.from_pandas(d).cast({"Sat": pl.Enum(["Low", "Medium", "High"])}),
    ],
)
def test_declared_order_survives(convert):
    housing = mt.datasets.load("housing")[::-1]
    assert mt.xtabs("~ Sat", convert(housing)) == mt.xtabs("~ Sat", housing)


@settings(max_examples=10)
@given(
    st.integers(0, 1000),
    st.lists(st.integers(0, 400), min_size=1, max_size=5),
    st.sampled_from(["stepwise", "mir", "spfs", "mrmr", "cmim", "jmim", "fcbf", "cfs"]),
    st.sampled_from([None, 2**31]),
)
def test_the_same_selection_from_any_partitioning(seed, edges, method, scale):
    rng = np.random.default_rng(seed)
    data = designs.main_effects(rng, n=400, m=5, count=3, effect=1.5)[0]
    data = data.assign(x2=data.x2.map({0: "p", 1: "q"}), x3=data.x3 + rng.random(400))
    data = data.assign(x4=pd.Categorical(data.x4, [2, 1, 0, 7], ordered=True))
    data = data.sort_values(["y", "x1"]).reset_index(drop=True)  # so that partitions lack levels
    if scale:
        data["Freq"] = rng.integers(0, 3, 400) * scale
    ours, theirs = (
        mt.mi_select("y ~ .", d, method=method) for d in (partitioned(data, edges), data)
    )
    assert_frame_equal(ours.steps, theirs.steps)
    assert (ours.table, ours.alternatives) == (theirs.table, theirs.alternatives)


@pytest.mark.parametrize(
    "options", [{"na": "drop"}, {"bins": {'odd "name".1': "chaid", "x1": "chaid"}}]
)
def test_options_hold_on_dask(study, options):
    ours, theirs = (mt.mi_select("y ~ . | x2", d, **options) for d in (partitioned(study), study))
    assert str(ours.summary()) == str(theirs.summary())
    assert str(ours.fit().summary()) == str(theirs.fit().summary())


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (designs.xor, {"pairs": True}),
        (designs.numeric_effects, {"clusters": 3}),
        (designs.DESIGNS["a count response"], {"error": "fdr"}),
        (designs.proxy_of_a_product, {}),
    ],
)
def test_the_whole_search_runs_on_dask(rng, design, options):
    data = design(rng)[0].iloc[:, [0, 1, 2, 3, 4, -1]]
    ours, theirs = (mt.mi_select("y ~ .", d, **options) for d in (partitioned(data), data))
    assert ours.selected
    assert_frame_equal(ours.tidy(), theirs.tidy(), rtol=1e-3)
    assert ours.table == theirs.table


def test_many_numbers_are_rounded_alike_in_any_partitioning(rng):
    data = designs.numeric_proxies(rng, n=20_000)[0].iloc[:, [0, 1, 6, -1]].sort_values("y")
    data = data.assign(id=np.arange(20_000)).reset_index(drop=True)
    first, second = (mt.mi_select("y ~ .", partitioned(data, e)) for e in ([9000], [5, 70, 15_000]))
    assert (first.selected, first.set_aside) == (["x1"], {"id": "identifier"})
    assert first.table == second.table
    assert first.bins.cuts["x1"] == pytest.approx(
        mt.mi_select("y ~ .", data).bins.cuts["x1"], abs=0.2
    )


@pytest.mark.parametrize("method", ["jmi", "mrmr"])
def test_a_step_is_one_pass(rng, monkeypatch, method):
    data, passes = designs.main_effects(rng, n=20_000, m=12, count=4, effect=1)[0], []
    real = counter.map_reduce
    monkeypatch.setattr(counter, "map_reduce", lambda *args: passes.append(1) or real(*args))
    mt.mi_select("y ~ .", partitioned(data), method=method, k=4)
    assert len(passes) <= 4 + 2  # with one for the response, and one for the final table


@pytest.mark.parametrize("engine", LAZY)
def test_what_needs_rows_or_good_counts_says_so(engine, study):
    data = LAZY[engine](study)
    with pytest.raises(mt.DataError, match="needs the rows"):
        mt.compare("y ~ .", data, methods=["mim"])
    with pytest.raises(mt.DataError, match="needs the rows"):
        mt.logit("y ~ flag", data).predict(data)
    with pytest.raises(mt.DataError, match="continuous"):
        mt.xtabs("~ x1", data)
    with pytest.raises(mt.DataError, match="negative"):
        mt.xtabs("~ a", LAZY[engine](pd.DataFrame({"a": [1, 1], "Freq": [5, -1]})))
    with pytest.raises(mt.DataError, match="no rows"):
        mt.mi_select("y ~ .", LAZY[engine](study[:0]))


def test_methods_that_need_rows_refuse_dask(study):
    for options in (
        {"method": "relieff"},
        {"method": mt.SPFS(k_stale="cv")},
        {"survey": mt.Survey("id")},
    ):
        with pytest.raises(mt.DataError, match="needs the rows"):
            mt.mi_select("y ~ .", partitioned(study), **options)


def test_a_memory_map_goes_in_without_a_copy(rng, tmp_path):
    data = designs.main_effects(rng, n=1500, m=80, count=2, effect=1.2)[0]
    np.save(tmp_path / "genotypes.npy", np.ascontiguousarray(data.iloc[:, :-1]))
    genotypes = np.load(tmp_path / "genotypes.npy", mmap_mode="r")
    frame = pd.DataFrame(genotypes, columns=data.columns[:-1], copy=False)
    frame["y"] = data.y
    assert_frame_equal(mt.mi_select("y ~ .", frame).steps, mt.mi_select("y ~ .", data).steps)
    assert np.shares_memory(frame["x1"].to_numpy(), genotypes)


@pytest.mark.parametrize("wrap", [lambda t: t, lambda t: t.to_pandas(types_mapper=pd.ArrowDtype)])
def test_arrow_types_keep_their_meaning(wrap):
    columns = {
        "decimal": pa.array([Decimal("10.5"), Decimal("2.0"), None]),
        "ordered": pa.DictionaryArray.from_arrays([1, 0, None], ["lo", "hi"], ordered=True),
        "view": pa.array(["q", "p", None], pa.string_view()),
        "single": pa.array([0.1, 0.2, None], pa.float32()),
    }
    levels = mt.xtabs("~ .", wrap(pa.table(columns))).levels
    assert list(levels.values()) == [[2, 10.5], ["lo", "hi"], ["p", "q"], [0.1, 0.2]]


def test_an_offset_column_in_polars(ucb):
    data = ucb.astype(str).assign(Freq=ucb.Freq, o=np.linspace(0, 1, 24))
    fits = [mt.loglin("Freq ~ .", d, offset="o") for d in (data, pl.from_pandas(data))]
    assert fits[0].deviance == pytest.approx(fits[1].deviance)

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mitables as mt
from tests.helpers import as_counts

METHODS = ["auto", "quantile", "mdlp", "chaid"]


def with_events(values, events, each=20):
    y = [int(i < count) for count in events for i in range(each)]
    return pd.DataFrame({"x": np.repeat(values, each), "y": y})


def naive_mdlp(x, y):
    def entropy(labels):
        return stats.entropy(np.unique(labels, return_counts=True)[1], base=2)

    def split_entropy(cut):
        return round(sum(side.mean() * entropy(y[side]) for side in (x < cut, x > cut)), 9)

    distinct = np.unique(x)
    if distinct.size < 2:
        return []
    cut = min((distinct[1:] + distinct[:-1]) / 2, key=split_entropy)
    low, high = y[x < cut], y[x > cut]
    delta = math.log2(3 ** len(set(y)) - 2) - len(set(y)) * entropy(y)
    delta += len(set(low)) * entropy(low) + len(set(high)) * entropy(high)
    if entropy(y) - split_entropy(cut) <= (math.log2(x.size - 1) + delta) / x.size + 1e-9:
        return []
    return [*naive_mdlp(x[x < cut], low), cut, *naive_mdlp(x[x > cut], high)]


@given(st.integers(0, 10**6))
def test_mdlp_matches_its_definition(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 20, 80)
    y = np.where(rng.random(80) < 0.15, rng.integers(0, 3, 80), x // 5 % 3)
    bins = mt.discretize("y ~ x", pd.DataFrame({"x": x, "y": y}), method="mdlp")
    assert bins.cuts["x"] == naive_mdlp(x, y)


def test_mdlp_cuts_between_distinct_values_and_replays():
    data = with_events([1, 2], [0, 8], each=10)
    for seed in range(5):
        bins = mt.discretize("y ~ x", data.sample(frac=1, random_state=seed), method="mdlp")
        assert bins.cuts == {"x": [1.5]}
    replayed = bins.transform(pd.DataFrame({"x": [-9, 1.5, 99, None]}, index=list("abcd"))).x
    assert replayed.dropna().to_dict() == {"a": "<= 1.5", "b": "<= 1.5", "c": "> 1.5"}
    assert mt.xtabs("~ x", bins.transform(data)).to_numpy().tolist() == [10, 10]


@pytest.mark.parametrize(
    ("values", "adjusted"), [([1, 2, 3, 4], 0.021871), (list("abcd"), 0.051033)]
)
def test_chaid_follows_kass(values, adjusted):
    data = with_events(values, [7, 7, 13, 13])
    bins = mt.discretize("y ~ x", data, method="chaid")
    assert bins.transform(data).x.cat.codes[::20].tolist() == [0, 0, 1, 1]
    found = bins.tidy().loc[0, ["pearson", "pvalue", "adjusted_pvalue"]].tolist()
    assert found == pytest.approx([7.2, 0.007290, adjusted], abs=1e-6)


def test_chaid_merges_only_neighbours_on_a_scale():
    events = [2, 18, 2]
    assert mt.discretize("y ~ x", with_events([1, 2, 3], events), method="chaid").cuts["x"] == [
        1.5,
        2.5,
    ]
    bins = mt.discretize("y ~ x", with_events(list("abc"), events), method="chaid")
    assert bins.groups["x"] == [["a", "c"], ["b"]]
    assert bins.transform(pd.DataFrame({"x": ["c", "new"]})).x.tolist() == ["a, c", "new"]


def test_chaid_lets_missing_values_float():
    data = with_events([1, 2, 3, np.nan], [2, 18, 18, 2])
    bins = mt.discretize("y ~ x", data, method="chaid")
    assert bins.labels["x"] == ["<= 1.5 or missing", "> 1.5"]
    assert bins.transform(data).x.notna().all()
    assert bins.tidy().adjusted_pvalue[0] / bins.tidy().pvalue[0] == pytest.approx(5)


def test_auto_finds_a_threshold_and_leaves_noise_in_tertiles(rng):
    data = pd.DataFrame(rng.random((3000, 2)), columns=["x", "noise"])
    cuts = mt.discretize("y ~ .", data.assign(y=rng.random(3000) < 0.2 + 0.6 * (data.x > 0.9))).cuts
    assert cuts["x"] == pytest.approx([0.9], abs=0.02)
    assert cuts["noise"] == pytest.approx(data.noise.quantile([1 / 3, 2 / 3]).tolist(), abs=0.002)


@pytest.mark.parametrize("method", METHODS)
def test_counts_give_the_same_cuts_as_cases(rng, method):
    x = rng.integers(0, 60, 900)
    data = pd.DataFrame({"x": x, "y": rng.random(900) < 0.2 + 0.5 * (x > 45)})
    cuts = mt.discretize("y ~ x", data, method=method).cuts
    assert cuts["x"]
    assert cuts == mt.discretize("y ~ x", as_counts(data), method=method).cuts


@pytest.mark.parametrize("method", METHODS)
def test_a_column_is_binned_alike_alone_and_among_others(rng, method):
    y = rng.integers(0, 3, 400)
    x = rng.normal(y, 1, (5, 400))
    data = pd.DataFrame({"a": x[0], "b": x[1].round(), "c": x[2], "d": np.nan, "e": 1.0, "y": y})
    data.loc[x[3] > 1.5, "c"] = np.nan
    together = mt.discretize("y ~ .", data, method=method).tidy()
    alone = [mt.discretize(f"y ~ {name}", data, method=method).tidy() for name in "abcde"]
    pd.testing.assert_frame_equal(together, pd.concat(alone, ignore_index=True))


@pytest.mark.parametrize("method", METHODS)
def test_extreme_values_are_cut_where_they_differ(method):
    pairs = [[-np.inf, 0], [0, np.inf], [1, np.nextafter(1, 2)], [-1e308, 1.7e308], [0, 5e-324]]
    for pair in pairs:
        data = with_events(pair, [0, 20])
        binned = mt.discretize("y ~ x", data, method=method).transform(data)
        assert binned.x.cat.codes.tolist() == data.y.tolist()


def test_quantiles_need_no_response_and_survive_ties():
    data = pd.DataFrame({"x": [0] * 90 + list(range(1, 11))})
    assert mt.discretize("~ x", data, method="quantile", bins=4).cuts == {"x": [0.5]}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"method": "mdpl"}, "Did you mean 'mdlp'"),
        ("y ~ x", {"bins": [2, 1]}, "increasing"),
        ("y ~ x", {"bins": 1}, "2 or more"),
        ("y ~ x", {"bins": {"xx": 3}}, "no column 'xx'"),
        ("y ~ text", {}, "does not hold numbers"),
        ("~ x", {"method": "mdlp"}, "need a response"),
    ],
)
def test_bad_requests(formula, options, message):
    with pytest.raises(mt.MitablesError, match=message):
        mt.discretize(formula, with_events([1, 2], [1, 9]).assign(text="t"), **options)

import math
import pickle

import numpy as np
import pandas as pd
import pytest

import mitables as mt
from mitables.selection.counting.memory import MemoryCounter, MemoryStrata
from mitables.selection.filters import FILTERS, criteria
from tests import designs
from tests.helpers import as_counts
from tests.selection import naive_filters as naive

COUNTING = [name for name in FILTERS if name != "relieff"]
seeds = pytest.mark.parametrize("seed", range(6))


def study(seed, n=150, m=10):
    """Noisy readings of two causes, with 2 to 4 levels, and 2 or 3 classes."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(n, 2))
    readings = causes @ rng.normal(size=(2, m)) + 1.5 * rng.normal(size=(n, m))
    features = np.array([pd.qcut(r, 2 + j % 3, labels=False) for j, r in enumerate(readings.T)]).T
    return designs.frame(
        features, designs.classes(rng, causes @ rng.normal(0, 2, (2, 2 + seed % 2)))
    )


def lists(data):
    return data.drop(columns="y").to_dict("list"), data["y"].tolist()


def scores(data, formula="y ~ .", **options):
    steps = mt.mi_select(formula, data, **options).tidy()
    return dict(zip(steps["term"], steps["score"], strict=True))


def selected(data, method, **options):
    return mt.mi_select("y ~ .", data, method=method, **options).selected


@seeds
@pytest.mark.parametrize("method", ["spfs", "iwfs", "cmim"])
def test_greedy_scores_match_their_definitions(method, seed):
    data = study(seed, m=40 if method == "cmim" else 10)  # so that some of CMIM's sleep
    ours, expected = scores(data, method=method, k=8), getattr(naive, method)(*lists(data), 8)
    assert list(ours) == list(expected)
    assert ours == pytest.approx(expected)


def test_cmim_wakes_a_candidate_that_ranked_low(rng):
    cause, weak = rng.integers(0, 2, (2, 2000))
    copies = [np.where(rng.random(2000) < 0.02, 1 - cause, cause) for _ in range(60)]
    y = designs.events(rng, 3 * cause + weak - 2)
    assert selected(designs.frame(np.array([cause, *copies, weak]).T, y), "cmim", k=2)[1] == "x62"


@seeds
def test_subset_filters_match_their_definitions(seed):
    data = study(seed, m=8)
    x, y = lists(data)
    assert selected(data, "fcbf") == naive.fcbf(x, y)
    assert selected(data, "cfs") == naive.cfs(x, y)
    assert selected(data, mt.CFS(locally_predictive=False)) == naive.best_first(x, y, naive.merit)
    consistent = scores(data, method="consistency")
    assert list(consistent) == naive.best_first(x, y, naive.consistency)
    assert max(consistent.values()) == pytest.approx(naive.consistency(x, y, list(consistent)))


@pytest.mark.parametrize(("seed", "m", "neighbors"), [(0, 10, 10), (1, 3, 4), (3, 260, 30)])
def test_relieff_matches_its_definition(seed, m, neighbors):
    data = study(seed, n=40, m=m)
    data.loc[0, "y"] = 7  # a class with no hits
    ours = scores(data, method=mt.ReliefF(neighbors), k=m)
    assert ours == pytest.approx(naive.relieff(*lists(data), neighbors), abs=1e-12)


def test_relieff_sees_a_pure_interaction_from_a_sample(rng):
    features = rng.integers(0, 2, (3000, 15))
    data = designs.frame(features, features[:, 3] ^ features[:, 7])
    assert set(selected(data, mt.ReliefF(samples=200), k=2)) == {"x4", "x8"}


@seeds
@pytest.mark.parametrize("k_stale", [0, 1, 2, 5])
def test_spfs_stops_by_the_gain_ratio(seed, k_stale):
    data = study(seed, n=300)
    selection = mt.mi_select("y ~ .", data, method=mt.SPFS(k_stale))
    assert selection.selected == naive.spfs_stopped(*lists(data), k_stale)
    steps = selection.steps
    assert steps["term"][steps["kept"]].tolist() == selection.selected
    table, terms = mt.xtabs("~ .", data), steps["term"].tolist()
    assert steps["gain_ratio"].iloc[-1] == pytest.approx(
        table.mi("y", terms) / table.entropy(terms)
    )


def test_spfs_tunes_k_stale_by_held_out_accuracy(rng):
    y = rng.integers(0, 2, 1500)
    data = designs.frame(np.where(rng.random((1500, 9)) < 0.3, 1 - y[:, None], y[:, None]), y)
    tuned = mt.mi_select("y ~ .", data, method=mt.SPFS("cv"))
    best = tuned.tuning.loc[tuned.tuning["accuracy"].idxmax()]
    assert best["chosen"]
    assert tuned.selected == selected(data, mt.SPFS(int(best["k_stale"])))
    assert best["accuracy"] > 0.75
    noise = designs.frame(rng.integers(0, 3, (200, 500)), np.arange(200) % 2)
    assert mt.mi_select("y ~ .", noise, method=mt.SPFS("cv")).tuning["accuracy"].max() < 0.61


def test_a_copy_is_redundant_and_an_alternative():
    data = pd.DataFrame({"y": [0, 0, 1, 1], "a": [0, 0, 1, 1], "a2": [0, 0, 1, 1], "b": [0, 1] * 2})
    for method in ("fcbf", "cfs", "consistency", "cmi", "cmim", "spfs"):
        assert mt.mi_select("y ~ .", data, method=method).alternatives == {"a": ["a2"]}
    data["y"] = 2 * data["a"] + data["b"]
    assert list(scores(data, method="mrmr", k=2).items()) == [
        ("a", pytest.approx(math.log(2))),
        ("b", pytest.approx(math.log(2))),
    ]
    text = " ".join(str(mt.mi_select("y ~ .", data, method="mrmr").summary()).split())
    assert all(words in text for words in ("difference form", "nats", "earlier column"))


@pytest.mark.parametrize("method", [*FILTERS, mt.SPFS("cv")], ids=str)
def test_every_filter_reads_cases_counts_and_tables_alike(method, rng):
    data = study(2, m=5).assign(same=1, gaps=rng.choice(["p", "q", None], 150))
    expected = scores(data.assign(id=[f"p{i}" for i in range(150)], row=range(150)), method=method)
    assert expected
    assert not {"same", "id", "row"} & set(expected)
    for form in (data[::-1], as_counts(data), mt.xtabs("~ .", data, na="level")):
        assert scores(form, method=method) == pytest.approx(expected)
    selection = pickle.loads(pickle.dumps(mt.mi_select("y ~ .", data, method=method, k=1)))
    assert len(selection.selected) == 1
    assert "k = 1" in selection.stop_reason
    assert selection.selected[0] in str(selection.summary())


@pytest.mark.parametrize("method", [*FILTERS, mt.SPFS("cv")], ids=str)
def test_no_candidates_give_an_empty_selection(method):
    selection = mt.mi_select("y ~ .", pd.DataFrame({"y": [0, 1, 1], "a": 1}), method=method)
    assert selection.selected == []
    assert "Nothing was selected" in str(selection.summary())


@pytest.mark.parametrize("method", COUNTING)
def test_measures_are_given_the_held_in_covariates(method, rng):
    z, cause = rng.integers(0, 2, (2, 3000))
    proxy = np.where(rng.random(3000) < 0.05, 1 - z, z)
    y = designs.events(rng, 3 * z + 1.5 * cause - 2.7)
    data = pd.DataFrame({"y": y, "z": z, "proxy": proxy, "cause": cause})
    assert list(scores(data, "y ~ proxy + cause", method=method, k=1)) == ["proxy"]
    steps = mt.mi_select("y ~ . | z", data, method=method, k=1).tidy()
    if method != "consistency":  # the cause changes no majority
        assert steps["term"].tolist() == ["cause"]
        assert steps["mi"][0] == pytest.approx(mt.xtabs("~ .", data).mi("y", "cause", given="z"))
    assert "proxy" not in steps["term"].tolist()


@pytest.mark.parametrize("method", COUNTING)
def test_counting_filters_leave_the_rows_to_the_provider(method, monkeypatch):
    scan, collapse, collapsed = MemoryStrata.scan, MemoryCounter.collapse, []

    def remote_scan(self, columns, score):
        return scan(self, columns, pickle.loads(pickle.dumps(score)))

    def counted_collapse(self, columns):
        collapsed.append(len(columns))
        return collapse(self, columns)

    monkeypatch.setattr(MemoryStrata, "scan", remote_scan)
    monkeypatch.setattr(MemoryCounter, "collapse", counted_collapse)
    assert selected(study(0), method, k=3)
    assert not collapsed
    assert not FILTERS[method]().needs_rows


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: mt.mi_select("y ~ . | x1", d, method="relieff"), "cannot hold"),
        (lambda d: selected(d.assign(Freq=0.5), "relieff"), "not whole"),
        (lambda d: selected(d.assign(Freq=0.5), mt.SPFS("cv")), "not whole"),
        (lambda d: selected(d.assign(Freq=10**6), mt.SPFS("cv")), "at most 10,000,000"),
        (lambda d: mt.SPFS(k_stale="auto"), "k_stale"),
        (lambda d: mt.SPFS(sign="plus"), "sign"),
        (lambda d: mt.FCBF(threshold=2), "threshold"),
        (lambda d: mt.ReliefF(neighbors=0), "neighbors"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(mt.MitablesError, match=words):
        call(study(0))


@pytest.mark.parametrize("method", ["cmim", "jmim", "njmim"])
def test_letting_candidates_sleep_changes_nothing(rng, method, monkeypatch):
    data = pd.DataFrame(rng.integers(0, 3, (400, 80))).add_prefix("x")
    data = data.assign(twin=data.x1, y=data.x0 + data.x1 + rng.normal(size=400) > 2)
    all_awake = mt.mi_select("y ~ .", data, method=method, k=15)
    monkeypatch.setattr(criteria, "CHEAP_VALUES", 0)
    monkeypatch.setattr(criteria, "FIRST_WOKEN", 2)
    lazy = mt.mi_select("y ~ .", data, method=method, k=15)
    pd.testing.assert_frame_equal(lazy.steps, all_awake.steps)
    assert lazy.alternatives == all_awake.alternatives

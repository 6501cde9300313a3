import pickle
from dataclasses import FrozenInstanceError

import numba
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mitables as mt
from tests import designs
from tests.helpers import as_cases, as_counts


@pytest.fixture
def study(rng):
    return designs.main_effects(rng, n=1500, m=10, count=2, effect=1.2)[0]


@pytest.mark.parametrize("method", ["stepwise", "mir"])
def test_cases_counts_and_tables_agree(titanic, method):
    steps = mt.mi_select("Survived ~ .", titanic, method=method).steps
    for data in (as_cases(titanic), mt.xtabs("~ .", titanic)):
        assert_frame_equal(mt.mi_select("Survived ~ .", data, method=method).steps, steps)


def test_numbers_and_missing_values_agree_as_cases_and_counts(rng):
    data = designs.thresholds(rng)[0].iloc[:, [0, 1, 3, -1]].round(1)
    data.loc[::9, "x1"] = np.nan
    cases = mt.mi_select("y ~ .", data)
    assert (cases.n, set(cases.selected)) == (1500, {"x1", "x2"})
    assert_frame_equal(mt.mi_select("y ~ .", as_counts(data)).steps, cases.steps)
    assert mt.mi_select("y ~ .", data, na="drop").n == len(data.dropna())


def test_thread_count_changes_nothing(rng, monkeypatch):
    data = designs.main_effects(rng, n=30_000, m=100, count=5, effect=0.3)[0]
    steps = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        steps.append(mt.mi_select("y ~ .", data).steps)
    assert_frame_equal(*steps, check_exact=True)


def test_a_summary_of_two_causes_enters_first_and_is_deleted(rng):
    a, b = rng.integers(0, 2, (2, 4000))
    total = np.where(rng.random(4000) < 0.1, rng.integers(0, 3, 4000), a + b)
    data = pd.DataFrame({"a": a, "b": b, "total": total, "y": designs.events(rng, 3 * (a + b - 1))})
    selection = mt.mi_select("y ~ .", data)
    assert set(selection.selected) == {"a", "b"}
    assert selection.steps.query("term == 'total'").action.tolist() == ["add", "drop"]


def test_degenerate_columns_are_set_aside_and_a_copy_is_an_alternative(study):
    rows = np.arange(len(study))
    data = study.sort_values("y").assign(
        same=1, empty=np.nan, row=rows, name=[f"p{i}" for i in rows], copy=lambda d: 2 - d.x1
    )
    before = data.copy()
    selection = mt.mi_select("y ~ .", data)
    assert selection.alternatives == {"x1": ["copy"], "x2": []}
    reasons = {"same": "constant", "empty": "constant", "row": "identifier", "name": "identifier"}
    assert selection.set_aside == reasons
    assert "Set aside (identifier): row and name." in str(selection.summary())
    assert mt.mi_select("y ~ row", data).selected == ["row"]
    assert_frame_equal(data, before)


def test_held_in_covariates_adjust_by_their_finer_values(rng):
    data = designs.numeric_proxies(rng, n=8000)[0]
    assert mt.mi_select("y ~ x2", data).selected == ["x2"]
    selection = mt.mi_select("y ~ x2 | x1", data, bins=3, alpha=0.001)
    assert (selection.selected, selection.held) == ([], ["x1"])
    assert mt.mi_test("y ~ x2 | x1", data, bins=3).pvalue < 1e-6


def test_an_interaction_with_a_binned_feature_is_found(rng):
    x, switch = rng.normal(size=3000), rng.integers(0, 2, 3000)
    y = designs.events(rng, x * (0.3 + 1.5 * switch))
    data = pd.DataFrame({"switch": switch, "x": x, "y": y})
    assert mt.mi_select("y ~ .", data).selected == ["x", "switch"]


def test_a_column_with_hundreds_of_levels_is_a_candidate(rng):
    county = rng.integers(0, 400, 20_000)
    y = designs.events(rng, rng.normal(size=400)[county])
    data = pd.DataFrame({"county": [f"c{c}" for c in county], "x": county % 2, "y": y})
    assert mt.mi_select("y ~ .", data).selected == ["county"]


@pytest.mark.parametrize("bins", ["auto", "quantile", "chaid", "mdlp", 4, [0], {"x1": [-1, 1]}])
def test_every_kind_of_bins(rng, bins):
    selection = mt.mi_select("y ~ .", designs.numeric_proxies(rng)[0], bins=bins, alpha=0.001)
    assert selection.selected == list(selection.bins.cuts) == ["x1"]


def test_stop_reasons(study, rng):
    assert mt.mi_select("y ~ .", study).stop_reason == "Nothing more is significant."
    assert "k = 1" in mt.mi_select("y ~ .", study, k=1).stop_reason
    assert "No candidates" in mt.mi_select("y ~ x1", study).stop_reason
    assert "too few" in mt.mi_select("y ~ .", study.groupby("y").head(3)).stop_reason
    determined = mt.mi_select("y ~ .", study.assign(y=study.x1))
    assert determined.selected == ["x1"]
    assert "perfectly predicted" in determined.stop_reason


def test_a_selection_is_a_frozen_value(study):
    selection = mt.mi_select("y ~ .", study)
    selection.selected.clear()
    with pytest.raises(FrozenInstanceError):
        selection.method = "other"
    copy = pickle.loads(pickle.dumps(selection))
    assert str(copy.summary()) == str(selection.summary())
    assert copy.tidy().term.tolist() == selection.selected != []
    assert "\n" not in repr(selection)


@pytest.mark.parametrize(
    ("formula", "extra", "options", "message"),
    [
        ("y ~ .", {"y": 1}, {}, "one class only"),
        ("y ~ .", {"y": np.nan}, {}, "No rows are left"),
        ("y ~ .", {}, {"error": "fdr", "method": "mir"}, "needs method"),
        ("y ~ .", {"y": [f"p{i}" for i in range(1500)]}, {}, "identifier"),
        ("y ~ .", {"Freq": 0.5}, {}, "not whole"),
        ("~ .", {}, {}, "one response"),
        ("y ~ 1", {}, {}, "no candidates"),
        ("y ~ x1 * x2", {}, {}, "interaction"),
        ("y ~ .", {}, {"method": "stepwize"}, "Did you mean 'stepwise'"),
        ("y ~ .", {}, {"alpha": 5}, "between 0 and 1"),
        ("y ~ .", {}, {"k": 0}, "1 or more"),
        ("y ~ .", {}, {"na": "omit"}, "na='omit'"),
        ("y ~ .", {}, {"bins": "chiad"}, "Did you mean 'chaid'"),
    ],
)
def test_bad_requests(study, formula, extra, options, message):
    with pytest.raises(mt.MitablesError, match=message):
        mt.mi_select(formula, study.assign(**extra), **options)

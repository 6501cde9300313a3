"""The scan of pairs, their entry together, and the two cycles."""

from itertools import combinations

import numba
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mitables as mt
from tests import designs
from tests.helpers import as_counts, plausible_rate


@pytest.fixture
def study(rng):
    x = np.column_stack([rng.integers(0, k, 3000) for k in [2, 3, 3, 4, 2, 3, 12, 3, 3, 3]])
    log_odds = np.outer(0.8 * x[:, 1] + 0.3 * (x[:, 0] ^ x[:, 4]) - 1, [0, 1, -1])
    return designs.frame(x, designs.classes(rng, log_odds)).astype({"x7": "category"})


def test_the_scan_agrees_with_testing_each_pair(study):
    pairs = mt.mi_pairs("y ~ .", study).set_index(["first", "second"])
    assert sorted(pairs.index) == sorted(combinations(study.columns[:-1], 2))
    assert pairs.index[0] == ("x1", "x5")
    for (a, b), row in pairs.iterrows():
        joint = mt.mi_test(f"y ~ {a} + {b}", study, method="chi2")
        additive = mt.logit(f"y ~ C({a}) + C({b})", study)
        assert (row.joint_deviance, row.joint_df) == pytest.approx((joint.deviance, joint.df))
        assert (row.deviance, row.df) == pytest.approx(
            (additive.grouped_deviance, additive.grouped_df)
        )
        assert row.adjusted_pvalue == pytest.approx(min(45 * row.pvalue, 1))


@pytest.mark.parametrize("by", ["interaction", "joint"])
def test_pruning_loses_no_pair(rng, by, monkeypatch):
    x = rng.integers(0, 3, (3000, 150))
    data = designs.frame(x, designs.events(rng, 0.3 * (x[:, :3] - 1).sum(axis=1)))
    everything = mt.mi_pairs("y ~ .", data, top=20_000, by=by)
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        assert_frame_equal(mt.mi_pairs("y ~ .", data, top=15, by=by), everything[:15])


def test_a_sparse_pair_is_tested_as_by_the_two_step_test(rng):
    for _ in range(5):
        x = rng.integers(0, 6, (600, 2))
        data = designs.frame(x, designs.events(rng, (x[:, 0] == x[:, 1]) - 2.5))
        pair = mt.mi_pairs("y ~ .", data).iloc[0]
        test = mt.two_step_test("y ~ x1 | x2", data).interaction
        assert (pair.deviance, pair.df) == pytest.approx((test.deviance, test.df))
        assert (pair.pvalue, pair.pvalue_error) == pytest.approx((test.pvalue, test.pvalue.error))


def test_levels_that_lie_where_nothing_happens_do_not_hide_a_pair(rng):
    """Discounting all of x2's df from those of the informative strata would leave none."""
    x = rng.integers(0, 2, (1200, 60))
    y = designs.events(rng, 3.0 * (x[:, 0] ^ x[:, 1]) - 1.5)
    x[:400, 0] = 2
    x[:400, 1] = rng.integers(2, 8, 400)
    y[:400] = 0
    pair = mt.mi_pairs("y ~ .", designs.frame(x, y), top=1).iloc[0]
    assert (pair["first"], pair["second"], pair.df) == ("x1", "x2", 1)
    assert pair.adjusted_pvalue < 1e-6


@pytest.mark.parametrize("curve", [lambda x: x, lambda x: x**2 - 1, lambda x: 2.0 * (x > 0.8) - 1])
def test_correlated_numbers_with_additive_effects_do_not_interact(rng, curve):
    def pvalue():
        x = designs.neighbours(rng, 20_000, 2, 0.7)
        data = designs.frame(x, designs.events(rng, curve(x).sum(axis=1)))
        return mt.mi_pairs("y ~ .", data).pvalue[0]

    assert plausible_rate(sum(pvalue() < 0.05 for _ in range(40)), 40, 0.05, 0.05)


def test_correlated_numbers_do_not_crowd_out_a_true_pair(rng):
    x = rng.normal(size=(40_000, 14))
    x[:, :12] += 1.5 * rng.normal(size=(40_000, 1))
    log_odds = 0.15 * x[:, :12].sum(axis=1) + 0.15 * np.sign(x[:, 12] * x[:, 13])
    data = designs.frame(x, designs.events(rng, log_odds))
    assert mt.mi_pairs("y ~ .", data, top=1).iloc[0, :2].tolist() == ["x13", "x14"]
    assert {"x13", "x14"} <= set(mt.mi_select("y ~ .", data, pairs=True).selected)


@pytest.mark.parametrize("bins", ["quantile", "mdlp", "chaid", 5, [0.0], {"x3": 2}])
def test_awkward_numbers_are_tested_under_any_bins(rng, bins):
    x = rng.normal(size=(1500, 5))
    y = designs.events(rng, x[:, 0] + x[:, 1] + 2 * x[:, 0] * x[:, 1])
    x[:, 1] = np.where(rng.random(1500) < 0.1, np.nan, x[:, 1])
    x[:, 2] = rng.integers(0, 6, 1500)
    x[:, 3] = np.exp(8 * x[:, 3]) * (rng.random(1500) < 0.5)
    data = designs.frame(x, y).assign(x6=pd.Categorical(rng.integers(0, 220, 1500)))
    pairs = mt.mi_pairs("y ~ .", data, bins=bins)
    assert pairs.iloc[0, :2].tolist() == ["x1", "x2"]
    assert pairs.adjusted_pvalue[0] < 1e-6 < pairs.adjusted_pvalue[1:].min(skipna=False)


def test_counts_give_the_same_pairs(study):
    data = study.iloc[:, [0, 1, 2, 4, -1]]
    assert_frame_equal(mt.mi_pairs("y ~ .", as_counts(data)), mt.mi_pairs("y ~ .", data))


@pytest.mark.parametrize("name", ["XOR among 300", "noise, rare alleles, 6% events"])
def test_pairs_find_an_xor_and_not_noise(rng, name):
    studies = (designs.PAIR_DESIGNS[name](rng) for _ in range(25))
    hits = sum(set(mt.mi_select("y ~ .", d, pairs=True).selected) == truth for d, truth in studies)
    assert plausible_rate(hits, 25, 0.95, 1)


def test_an_xor_needs_pairs_and_gets_its_interaction(rng):
    data = designs.xor(rng)[0]
    assert mt.mi_select("y ~ .", data, alpha=0.001).selected == []
    assert mt.mi_select("y ~ .", data, pairs=True, k=1, alpha=0.001).selected == []
    selection = mt.mi_select("y ~ .", data, pairs=True, clusters=8, alpha=0.001)
    assert selection.fit().terms == [("x1",), ("x2",), ("x1", "x2")]


def test_the_two_cycles_on_the_simulated_study():
    study = mt.datasets.simulate_snp_study()
    assert study.shape == (664, 208)
    for gene in ("snp001", "snp002"):
        table = mt.xtabs(f"~ {gene} + depressed", study, bins=[7])
        assert table.to_numpy().tolist() == [[241, 54], [369, 0]]
    selection = mt.mi_select("depressed ~ .", study, clusters=5)
    assert {name: twins for name, twins in selection.alternatives.items() if twins} == {
        "snp001": ["snp002"]
    }
    assert "among 207 candidates" in str(selection.summary())
    assert selection.steps.cycle.nunique() > 2
    assert "snp001[T.> 7]" in selection.fit().separation
    shuffled = mt.mi_select("depressed ~ .", study[::-1], clusters=5)
    assert_frame_equal(shuffled.steps, selection.steps)


def test_bad_requests(study):
    with pytest.raises(mt.MitablesError, match="stepwise"):
        mt.mi_select("y ~ .", study, method="mir", pairs=True)
    with pytest.raises(mt.MitablesError, match="clusters must"):
        mt.mi_select("y ~ .", study, clusters=0)
    with pytest.raises(mt.MitablesError, match=r"no \| part"):
        mt.mi_pairs("y ~ . | x1", study)

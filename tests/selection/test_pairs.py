"""The scan of pairs, their entry together, and the two cycles."""

from itertools import combinations

import numba
import numpy as np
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
    data = designs.main_effects(rng, n=3000, m=150, count=3, effect=0.5)[0]
    everything = mt.mi_pairs("y ~ .", data, top=20_000, by=by)
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        assert_frame_equal(mt.mi_pairs("y ~ .", data, top=15, by=by), everything[:15])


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

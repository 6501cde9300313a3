import numpy as np
import pandas as pd
import pytest

import mitables as mt
from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.inference.strata import Strata


def cells(count, size):
    return ExpectedCounts.of(np.full(size, float(count)))


def test_biases_add_up_over_many_cells():
    assert chi2_is_accurate(cells(20, 4), 1)
    assert not chi2_is_accurate(cells(20, 400), 100)


def test_a_small_count_matters_only_on_few_df():
    assert not chi2_is_accurate(ExpectedCounts.of(np.array([4.0, *[1e4] * 3])), 1)
    assert chi2_is_accurate(ExpectedCounts.of(np.array([4.0, *[1e4] * 35])), 25)


def test_matched_pairs_are_too_sparse_though_the_tested_margin_is_large():
    assert chi2_is_accurate(cells(500, 4), 1, nuisance=cells(500, 8))
    assert not chi2_is_accurate(cells(500, 4), 1, nuisance=cells(1, 4000))


def test_strata_summarise_their_cells_without_laying_them_out(rng):
    counts = rng.integers(1, 30, (3, 4, 5))
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum(axis=(0, 1))
    assert Strata.of_array(counts).expected == pytest.approx(ExpectedCounts.of(expected))


@pytest.mark.parametrize(("scale", "dense"), [(1, False), (3, True)])
def test_one_hypothesis_gets_one_verdict_from_every_function(scale, dense):
    counts = scale * np.array([4, 9, 6, 7, 5, 12])
    data = pd.DataFrame({"x": list("aabbcc"), "y": list("nynyny"), "Freq": counts})
    assert (mt.mi_test("y ~ x", data).method == "chi2") == dense
    assert (mt.loglin("Freq ~ x + y", data).method == "chi2") == dense

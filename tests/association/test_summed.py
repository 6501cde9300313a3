"""The covariance of summed counts, and tests of tables with very many levels."""

import numpy as np
import pandas as pd
import pytest

import mitables as mt
from mitables.association.summed import SummedCounts
from mitables.kernels.tables import sample_sums


def naive_distance(counts):
    excess, covariance = 0, 0
    for table in counts:
        n = table.sum()
        x, y = table.sum(axis=1) / n, table.sum(axis=0) / n
        excess += (table - n * np.outer(x, y)).ravel()
        covariance += np.kron(*(np.diag(p) - np.outer(p, p) for p in (x, y))) * n**2 / (n - 1)
    rank = np.linalg.matrix_rank(covariance, 1e-9, hermitian=True)
    return excess @ np.linalg.pinv(covariance, 1e-11, hermitian=True) @ excess, rank


@pytest.mark.parametrize("shape", [(1, 2, 150), (3, 120, 2), (8, 3, 90), (2, 16, 17), (5, 3, 3)])
@pytest.mark.parametrize("mean", [0.3, 50])
def test_the_distance_is_the_generalised_inverse_form(rng, shape, mean):
    counts = rng.poisson(mean, shape)
    counts[:, 0, 0] += 2
    expected, df = naive_distance(counts)
    found = SummedCounts.of(counts, df).distances(counts.sum(axis=0)[None])
    assert found.item() == pytest.approx(expected)


def test_sampled_sums_have_their_margins_and_moments(rng):
    counts = rng.poisson(1.5, (4, 3, 5))
    sums = np.zeros((20_000, 3, 5))
    sample_sums(counts.sum(axis=2), counts.sum(axis=1), np.ones(1, np.uint64), sums)
    assert (sums.sum(axis=1) == counts.sum(axis=(0, 1))).all()
    assert (sums.sum(axis=2) == counts.sum(axis=(0, 2))).all()
    law = SummedCounts.of(counts, 8)
    assert sums.var(axis=0) == pytest.approx(law.variances, rel=0.05)
    assert law.distances(sums).mean() == pytest.approx(8, rel=0.02)


def test_thousands_of_levels_are_tested(rng):
    x, z = rng.integers(0, 3000, 12_000), rng.integers(0, 2, 12_000)
    data = pd.DataFrame({"x": pd.Categorical(x), "z": z, "y": rng.random(12_000) < 0.3 + x % 2 / 4})
    test = mt.two_step_test("y ~ x | z", data)
    assert max(test.cmi.pvalue, test.partial.pvalue, test.cmh.pvalue) < 1e-4
    assert test.interaction.pvalue > 0.001

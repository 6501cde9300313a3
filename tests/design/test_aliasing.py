import numpy as np
import pytest
from numpy.testing import assert_allclose

from mitables.design.aliasing import WorkingBasis, independent_columns


def naive_independent(matrix):
    ranks = [np.linalg.matrix_rank(matrix[:, : j + 1]) for j in range(matrix.shape[1])]
    return np.diff(ranks, prepend=0) > 0


def test_earlier_columns_are_kept_whatever_their_units(rng):
    for _ in range(200):
        matrix = rng.integers(0, 2, (rng.integers(1, 10), rng.integers(1, 10))).astype(float)
        units = 10.0 ** rng.integers(-8, 9, matrix.shape[1])
        assert independent_columns(matrix * units).tolist() == naive_independent(matrix).tolist()


@pytest.mark.parametrize("origin", [0, 2000])
def test_powers_of_years_are_kept_and_made_safe(rng, origin):
    year = origin + rng.integers(0, 25, 300).astype(float)
    matrix = np.column_stack([year**0, year, year**2, (year - 7) ** 2, year**3])
    basis = WorkingBasis.of(matrix)
    assert basis.kept.tolist() == [True, True, True, False, True]
    assert_allclose(basis.columns, matrix[:, basis.kept] @ basis.transform, atol=1e-7)
    assert np.linalg.cond(basis.columns / np.linalg.norm(basis.columns, axis=0)) < 1e3


def test_a_duration_is_aliased_with_its_timestamps(rng):
    start = 1.7e9 + rng.integers(0, 10**7, 500)
    duration = rng.integers(1, 60, 500)
    matrix = np.column_stack([np.ones(500), start, start + duration, duration, rng.random(500)])
    assert independent_columns(matrix).tolist() == [True, True, True, False, True]


def test_indicators_keep_their_zeros(rng):
    matrix = np.column_stack([np.ones(100), np.eye(4)[rng.integers(0, 4, 100)]])
    assert WorkingBasis.of(matrix).columns.tolist() == matrix[:, :4].tolist()

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mitables.models.grouped import FEWEST_PATTERNS, GroupedColumns
from mitables.models.maximum import Maximum
from mitables.models.working import columns_of

ROWS = FEWEST_PATTERNS + 7


@pytest.fixture
def design(rng):
    """Two factors, two numbers, and a number that is mostly zero."""
    first, second = (np.eye(size)[rng.integers(size, size=ROWS), 1:] for size in (7, 14))
    seldom = rng.choice([0, 1.5, -2, 7], ROWS, p=[0.88, 0.04, 0.04, 0.04])
    one, other = rng.normal(size=(2, ROWS))
    return np.column_stack([np.ones(ROWS), one, first, seldom, other, second])


@pytest.mark.parametrize("sets", [1, 3, 10])
@pytest.mark.parametrize("dropped", [[], [0, 3, 9], [1, 9], [0, *range(2, 8), *range(10, 23)]])
def test_products_are_those_of_the_matrix(rng, design, sets, dropped):
    kept = ~np.isin(np.arange(design.shape[1]), dropped)
    whole = columns_of([design.T[:5], design.T[5:]])
    assert isinstance(whole, GroupedColumns)
    columns, x = whole.only(kept), design[:, kept]
    weights = rng.random((ROWS, sets))
    coefficients = rng.normal(size=(sets, x.shape[1]))
    matrices = np.einsum("sa,sb->abs", coefficients, coefficients)
    cells = rng.integers(4, size=ROWS)
    by_cell = np.einsum("ic,is,ia->csa", np.eye(5)[cells], weights, x)
    assert (columns.values == x).all()
    assert_allclose(columns.gram, x.T @ x)
    assert_allclose(columns.times(coefficients), x @ coefficients.T)
    assert_allclose(columns.sums(weights), weights.T @ x)
    assert_allclose(columns.grams(weights), np.einsum("ia,ib,is->abs", x, x, weights))
    assert_allclose(columns.quadratics(matrices), (x @ coefficients.T) ** 2, atol=1e-10)
    assert_allclose(columns.sums_by_cell(weights.T, cells, 5), by_cell)


def test_a_value_that_the_sample_of_rows_may_miss_is_kept(design):
    for row in range(3):
        odd = design.copy()
        odd[row, 3] = 0.25
        columns = columns_of([odd.T])
        assert isinstance(columns, GroupedColumns)
        assert (columns.values == odd).all()


@pytest.mark.parametrize("levels", [63, 64, 65, 200])
def test_indicators_of_any_number_are_grouped(rng, levels):
    block = np.vstack([np.eye(levels)[:, rng.integers(levels, size=ROWS)], rng.normal(size=ROWS)])
    assert (GroupedColumns.if_quicker([block]).values == block.T).all()


def test_indicators_that_do_not_repeat_are_not_grouped(rng):
    block = np.vstack([rng.normal(size=ROWS), rng.random((30, ROWS)) < 0.5])
    assert GroupedColumns.if_quicker([block]) is None


@pytest.mark.parametrize("unit", [1, 1e-30])
def test_a_fit_is_the_same_without_groups(rng, design, unit, monkeypatch):
    design = np.column_stack([design, design[:, 1] + design[:, 2]])
    counts = np.eye(3)[(design[:, :3] + rng.gumbel(size=(ROWS, 3))).argmax(axis=1)]
    design[:, 9] *= unit
    grouped = Maximum.of(design, counts)
    assert isinstance(grouped.point.likelihood.columns, GroupedColumns)
    monkeypatch.setattr("mitables.models.grouped.FEWEST_PATTERNS", np.inf)
    plain = Maximum.of(design, counts)
    assert_allclose(grouped.coefficients, plain.coefficients, rtol=1e-6)
    assert_allclose(grouped.leverages, plain.leverages, rtol=1e-6)

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import mitables as mt
from mitables.selection.counting import memory, repeated
from mitables.selection.stepwise import matrix
from mitables.selection.stepwise.terms import CodedTerm, values_of


def test_factors_kept_as_levels_multiply_as_their_indicators_do(rng, monkeypatch):
    monkeypatch.setattr(matrix, "FEWEST_ZEROS", 1)
    sizes = np.array([7, 3, 12])
    codes = np.array([rng.integers(0, size, 200) for size in sizes], np.uint8)
    batch = memory.MemoryCounter(codes, sizes, None).all_rows
    line = CodedTerm(1, rng.normal(size=(1, 3)))
    terms = [
        line,
        CodedTerm(0, np.eye(7)[1:]),
        CodedTerm(0, np.eye(7)[1:], line),
        CodedTerm(2, np.eye(12)[[0, 3, 4, 9, 11]]),
    ]
    rows = np.arange(0, 200, 3)
    factored = matrix.matrix_of(terms, batch).take(rows, axis=1)
    dense = values_of(terms, batch)[:, rows]
    weights, contrasts = rng.random(rows.size), rng.normal(size=(4, len(dense)))
    assert isinstance(factored, matrix.Factored)
    assert_allclose(matrix.gram(factored, weights), (dense * weights) @ dense.T, atol=1e-12)
    assert_allclose(factored @ weights, dense @ weights)
    assert_allclose(contrasts @ factored, contrasts @ dense)
    assert_allclose(contrasts[0] @ factored, contrasts[0] @ dense)


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(matrix, "FEWEST_ZEROS", 1), (repeated, "MOST_KEPT", 0), (memory, "FEW_ROWS", 0)],
)
def test_each_way_of_passing_over_the_rows_gives_one_selection(
    rng, monkeypatch, module, name, value
):
    codes = rng.integers(0, 8, (3000, 5))
    latent = rng.normal(size=8)[codes[:, 0]] + rng.normal(size=8)[codes[:, 1]]
    data = pd.DataFrame(np.array(list("pqrstuvw"))[codes], columns=list("abcde"))
    data["y"] = np.array(list("xyz"))[np.digitize(latent + rng.logistic(size=3000), [-1, 1])]
    usual = mt.mi_select("y ~ .", data)
    steps, tests = usual.steps, usual.tidy()
    monkeypatch.setattr(module, name, value)
    other = mt.mi_select("y ~ .", data)
    assert set(usual.selected) >= {"a", "b"}
    assert_frame_equal(other.steps, steps, rtol=1e-6)
    assert_frame_equal(other.tidy(), tests, rtol=1e-6)

"""Marks for missing, and text that only looks like numbers."""

import numpy as np
import pandas as pd
import pytest

import mitables as mt
from tests.data.test_engines import ENGINES, partitioned


def frame(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype), "y": np.arange(len(values)) % 2})


@pytest.mark.parametrize("dtype", [None, "category"])
@pytest.mark.parametrize("mark", ["?", ".", "NA", "n/a", "NULL", "-"])
def test_a_mark_among_labels_is_quoted(mark, dtype):
    data = frame(["a", "b", mark], dtype)
    with pytest.warns(mt.MitablesWarning) as caught:
        assert mt.xtabs("~ x", data).shape == (3,)
    assert f"'x' has {mark!r}" in str(caught[0].message)
    assert mt.xtabs("~ C(x)", data).shape == (3,)


@pytest.mark.parametrize("engine", ["pandas", *ENGINES])
@pytest.mark.parametrize(
    ("values", "quoted"),
    [
        ([*np.linspace(-3, 3, 50), -99, -99], "-99"),
        ([*range(100, 600, 7), -99], "-99"),
        ([*range(18, 100), 999, 9999], "999, 9999"),
        ([1, 2, 3, 4, 5] * 9 + [99], "99"),
    ],
)
def test_nines_far_from_the_rest_are_quoted(values, quoted, engine):
    data = ENGINES.get(engine, lambda data: data)(frame(values))
    with pytest.warns(mt.MitablesWarning, match=f"'x' has {quoted}\\."):
        mt.mi_select("y ~ x", data)


@pytest.mark.parametrize(
    "values",
    [["+", "-"], [0, 99], [*range(100)], [*range(0, 42_000, 999), 99_999], [*range(-99, 99, 9)]],
)
def test_honest_values_get_no_warning(values, recwarn):
    mt.mi_select("y ~ x", frame(values * 3))
    assert not recwarn


def test_a_partition_is_not_judged_alone(recwarn):
    mt.mi_select("y ~ x", partitioned(frame([1, 2, 99, *range(99)]), [3]))
    assert not recwarn


def test_tickets_are_identifiers_but_spoilt_measurements_are_errors():
    digits = [str(3000 + 7 * i) for i in range(60)]
    tickets = frame([*digits, *digits[:9], *(f"PC {ticket}" for ticket in digits[:15])])
    assert mt.mi_select("y ~ .", tickets).set_aside == {"x": "identifier"}
    for strays in (["refused"] * 9, ["O12"], [f"{i} kg" for i in range(15)], ["3,5", "4,5"]):
        with pytest.raises(mt.DataError, match="mostly numbers"):
            mt.mi_select("y ~ .", frame([*digits, *strays]))

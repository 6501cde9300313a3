import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mitables.summary import Grid

SIZES = st.floats(-15, 15).map(lambda power: 10**power)


def printed(**columns):
    rows = Grid.of(pd.DataFrame(columns)).rows
    return dict(zip(columns, zip(*rows, strict=True), strict=True))


@given(st.lists(SIZES, min_size=1, max_size=6), st.sampled_from(["odds_ratio", "deviance", "x"]))
def test_a_column_has_one_format(numbers, name):
    texts = printed(**{name: numbers})[name]
    assert len({re.sub(r"[\d+-]", "0", text.partition(".")[2]) for text in texts}) == 1


@given(st.lists(SIZES, min_size=1, max_size=6))
def test_no_ratio_is_rounded_away(ratios):
    for texts in printed(odds_ratio=ratios, conf_low=ratios).values():
        assert [float(t.replace(",", "")) for t in texts] == pytest.approx(ratios, rel=0.051, abs=0)


def test_a_small_slope_keeps_its_digits():
    table = printed(estimate=[0.000317, 2.5], std_error=[1.1e-5, 0.3], odds_ratio=[1.000317, 12.18])
    assert [texts[0] for texts in table.values()] == ["0.000317", "0.000011", "1.000317"]

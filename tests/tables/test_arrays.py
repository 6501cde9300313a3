"""Crosstabs as people bring them: with their labels in a column, or their totals left in."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

import mitables as mt

CROSSTAB = pd.DataFrame([[30, 10], [15, 25]], ["a", "b"], ["no", "yes"])


def with_total(frame, label, place):
    total = frame.sum().to_frame(label).T
    return pd.concat([frame[:place], total, frame[place:]])


def test_labels_in_a_column():
    frame = pd.read_csv(StringIO("x,no,yes\na,30,10\nb,15,25"))
    with pytest.raises(mt.DataError, match=r"Table\(frame.set_index\('x'\)\)"):
        mt.Table(frame)
    assert mt.Table(frame.set_index("x")).to_numpy().tolist() == [[30, 10], [15, 25]]
    with pytest.warns(mt.MitablesWarning, match="set_index"):
        mt.Table(frame.assign(x=[0, 1]))
    with pytest.raises(mt.DataError, match="'<5' among its counts"):
        mt.Table(CROSSTAB.assign(yes=["10", "<5"]))


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("label", ["All", "TOTAL ", "Sum", "Grand total", "Row_Total"])
def test_named_totals_anywhere(label, place):
    frame = with_total(CROSSTAB, label, place)
    for counts in (frame, frame.T, frame.stack(), frame["no"], frame / 80):
        with pytest.raises(mt.DataError, match=f"totals: level {label.strip()!r}"):
            mt.Table(counts)
    with pytest.raises(mt.DataError, match="totals"):
        mt.Table(frame.to_numpy(), {"x": frame.index, "y": frame.columns})


def test_totals_under_any_name():
    frame = with_total(CROSSTAB, "Yhteensä", 2)
    with pytest.warns(mt.MitablesWarning, match="'Yhteensä' of 'x1' is the sum"):
        mt.Table(frame)
    both = with_total(frame.T, "Kaikki", 0)
    with pytest.raises(mt.DataError, match=r"'Kaikki'.*'Yhteensä'.*totals"):
        mt.Table(both)
    with pytest.warns(mt.MitablesWarning, match="is the sum"):
        mt.Table(both.to_numpy())


def test_the_grand_total_of_a_nested_crosstab(ucb):
    counts = pd.crosstab([ucb.Dept, ucb.Gender], ucb.Admit, ucb.Freq, aggfunc="sum", margins=True)
    with pytest.raises(mt.DataError, match="margins=True"):
        mt.Table(counts.drop(columns="All"))


@pytest.mark.parametrize(
    ("labels", "counts"),
    [
        (["None", "Some", "All"], [[30, 10], [15, 25], [7, 9]]),
        (["Partial", "Total"], [[30, 10], [15, 25]]),
        (["AA", "AB", "BB"], [[250, 100], [500, 200], [250, 100]]),
        (["a", "b", "c"], [[1, 2], [2, 1], [3, 3]]),
    ],
)
def test_honest_tables_pass(labels, counts):
    assert mt.Table(pd.DataFrame(counts, labels)).n == np.sum(counts)

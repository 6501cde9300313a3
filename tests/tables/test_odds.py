import pickle

import numpy as np
import pytest

import mitables as mt

LEVELS = {"a": ["p", "q", "r"], "b": ["u", "v", "w"]}


def test_local_ratios_are_of_adjacent_levels():
    ratios = mt.Table([[4, 2, 1], [3, 6, 0], [1, 5, 7]], LEVELS).odds_ratios("a", "b")
    assert ratios.odds_ratio.tolist() == pytest.approx([4, 0, 2.5, np.inf])
    assert ratios.loc[1, ["a", "b"]].tolist() == ["q against p", "w against v"]
    assert ratios.conf_low[1] == 0 < ratios.conf_high[1] < np.inf


def test_each_stratum_has_the_interval_of_association(ucb):
    ratios = pickle.loads(pickle.dumps(mt.xtabs("~ .", ucb).odds_ratios("Admit", "Gender", 0.9)))
    rows = mt.association("Admit ~ Gender | Dept", ucb, level=0.9).tidy()
    rows = rows.query("term == 'odds_ratio' and stratum != 'pooled'")
    limits = ["std_error", "conf_low", "conf_high"]
    np.testing.assert_allclose(ratios[limits], rows[limits])
    assert ratios.Dept.tolist() == list("ABCDEF")


def test_amounts_have_no_limits(ucb):
    shares = mt.xtabs("~ Admit + Gender", ucb).proportions()
    ratios = shares.odds_ratios("Admit", "Gender")
    assert ratios.odds_ratio.item() == pytest.approx(1.84108)
    assert ratios[["std_error", "conf_low", "conf_high"]].isna().all(axis=None)
    with pytest.raises(mt.MitablesError, match="twice"):
        shares.odds_ratios("Admit", "Admit")

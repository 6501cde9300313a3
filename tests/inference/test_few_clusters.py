import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mitables as mt
from mitables.data import survey
from tests.helpers import plausible_rate
from tests.survey_designs import DESIGNS, SURVEY, Design, draw


def test_two_equal_arms_have_the_t_test_of_their_clusters():
    events = np.array([2, 5, 3, 4, 1, 8, 6, 7, 5, 9])  # 30% and 70%, so the arms vary alike
    psu = np.repeat(range(10), 10)
    rows = pd.DataFrame({"y": np.tile(range(10), 10) < events[psu], "arm": psu >= 5, "psu": psu})
    found = mt.logit("y ~ arm", rows, survey=mt.Survey(cluster="psu")).tidy().iloc[1]
    wanted = stats.ttest_ind(events[5:] / 10, events[:5] / 10).confidence_interval()
    slope = 0.3 * 0.7  # of a risk in its log-odds
    assert (found.conf_high - found.conf_low) * slope == pytest.approx(wanted.high - wanted.low)


@pytest.mark.parametrize("design", [Design(12, 4, 8, 0.5), Design(12, 4, 2, 0.9)])
def test_the_share_is_the_mean_of_the_linearised_variance(rng, design):
    rows = draw(design, rng)
    fit = mt.logit("y ~ t + u", rows, survey=SURVEY)
    x, w = np.column_stack([np.ones(len(rows)), rows.t, rows.u]), rows.w.to_numpy()
    v = (fit.fitted * (1 - fit.fitted)).to_numpy()
    influences = np.linalg.solve(x.T * w * v @ x, x.T * w)
    to_residuals = np.eye(len(x)) - v[:, None] * x @ influences
    members = rows.psu.to_numpy() == np.arange(12)[:, None]
    centring = (np.eye(12) - np.tile(np.eye(4), (3, 3)) / 3) * 3 / 2
    wanted = []
    for influence in influences:
        totals = members * influence @ to_residuals
        wanted.append(np.trace(centring @ (totals * v) @ totals.T) / (influence**2 @ v))
    assert_allclose(fit._uncertainty.worth(np.eye(3)).share, wanted, rtol=1e-6)


def test_sparse_totals_give_what_dense_ones_do(rng, monkeypatch):
    rows = draw(Design(12, 4, 20, 0.5), rng)

    def figures():
        fits = [mt.ologit("grade ~ x + t", rows, survey=SURVEY)]
        fits.append(mt.loglin("~ (y + x + z)^2", rows, survey=SURVEY))
        frames = [frame for fit in fits for frame in (fit.tidy(), fit.drop1())]
        measured = mt.association("y ~ arm | z", rows, survey=SURVEY)
        frames += [measured.tidy(), measured.tests]
        return np.concatenate([f.select_dtypes(float).to_numpy().ravel() for f in frames])

    dense = figures()
    monkeypatch.setattr(survey, "MOST_DENSE_VALUES", 0)
    assert_allclose(figures(), dense, rtol=1e-6, atol=1e-9)


def test_many_predictions_have_nearly_the_limits_of_a_few(rng):
    rows = draw(DESIGNS["30 unequal clusters"], rng)
    fit = mt.logit("y ~ arm + t + u", rows, survey=SURVEY)
    many, few = (fit.predict(each, level=0.95) for each in (rows, rows[::10]))
    widths = (many.conf_high - many.conf_low).to_numpy()[::10]
    assert_allclose(widths, few.conf_high - few.conf_low, rtol=0.1)


def test_strata_that_are_clusters_leave_a_pooled_ratio_its_precision(rng):
    rows = draw(DESIGNS["30 clusters of 20"], rng)
    pooled = mt.association("y ~ z | C(psu)", rows, survey=SURVEY).tidy().iloc[0]
    assert 2 < np.log(pooled.conf_high / pooled.estimate) / pooled.std_error < 2.3


def test_one_exposed_cluster_is_no_evidence(rng):
    rows = draw(DESIGNS["30 clusters of 20"], rng)
    rows = rows.assign(alone=rows.psu == (rows.groupby("psu").y.mean() - 0.7).abs().idxmin())
    fit = mt.logit("y ~ alone", rows, survey=SURVEY)
    assert fit.params.iloc[1] / fit.bse.iloc[1] > 3
    assert fit.tidy().pvalue[1] > 0.05
    assert fit.term_tests().pvalue[0] > 0.05


def test_what_no_cluster_can_move_has_no_error(rng):
    rows = draw(DESIGNS["30 clusters of 20"], rng)
    first, second = (rows.groupby("psu").y.mean() - 0.5).abs().nsmallest(2).index
    rows["k"] = np.select([rows.psu == first, rows.psu == second], ["b", "c"], "a")
    fit = mt.logit("y ~ k", rows, survey=SURVEY)
    risks = fit.effects("k")
    assert risks.conf_low.isna().tolist() == [False, True, True]
    rebased = mt.logit("y ~ relevel(k, 'b')", rows, survey=SURVEY).effects("k", at=["a"])
    assert rebased.conf_low.item() == pytest.approx(risks.conf_low[0])
    pair = rows[rows.k != "a"]
    pair = pd.concat([pair.assign(z=0), pair.assign(z=1)])
    unmoved = [
        fit.contrasts("k", at=["b", "c"]).iloc[0],
        mt.loglin("~ y * k", rows, survey=SURVEY).odds_ratios("y", "k").iloc[1],
        mt.association("y ~ k | z", pair, survey=SURVEY).tidy().iloc[0],
    ]
    for row in unmoved:
        assert row[["std_error", "conf_low", "conf_high"]].isna().all()


def test_the_two_way_test_holds_its_level_with_one_exposed_cluster(rng):
    samples = (draw(DESIGNS["30 clusters of 20"], rng) for _ in range(100))
    tests = (
        mt.mi_test("y ~ alone", rows.assign(alone=rows.psu == 0), survey=SURVEY) for rows in samples
    )
    assert plausible_rate(sum(test.pvalue < 0.05 for test in tests), 100, 0, 0.05)


def test_very_unequal_weights_hold_the_level_in_a_sparse_table(rng):
    def pvalue():
        rows = pd.DataFrame(rng.integers([3, 6, 2], size=(200, 3)), columns=["y", "x", "z"])
        rows["w"] = rng.lognormal(0, 0.9, 200)
        return mt.mi_test("y ~ x | z", rows, survey=mt.Survey("w")).pvalue

    assert plausible_rate(sum(pvalue() < 0.05 for _ in range(100)), 100, 0, 0.05)


def test_measures_that_are_one_in_a_fourfold_table_share_their_limits(rng):
    rows = draw(DESIGNS["30 unequal clusters"], rng)
    found = mt.association("y ~ I(arm + 0)", rows, survey=SURVEY).tidy().set_index("term")
    assert_allclose(found.loc["somers_d"], found.loc["risk_difference"])
    limits = found[["conf_low", "conf_high"]]
    assert_allclose(limits.loc["gamma"], np.tanh(np.log(limits.loc["odds_ratio"]) / 2))


def test_a_summary_says_how_to_get_from_an_error_to_its_pvalue(rng):
    fit = mt.logit("y ~ 1", draw(DESIGNS["30 unequal clusters"], rng), survey=SURVEY)
    text = " ".join(str(fit.summary()).split())
    factor, df = map(float, re.search(r"factor \((.*?)\) .*? df \((.*?)\)", text).groups())
    row = fit.tidy().iloc[0]
    wanted = 2 * stats.t.sf(abs(row.estimate) / (factor * row.std_error), df)
    assert row.pvalue == pytest.approx(wanted, rel=0.05)


def test_few_unequal_clusters_hold_the_level(rng):
    fits = (
        mt.logit("y ~ t + site", draw(Design(12, 1, 20, 0.7), rng), survey=SURVEY)
        for _ in range(200)
    )
    assert plausible_rate(sum(fit.tidy().pvalue.iloc[-1] < 0.05 for fit in fits), 200, 0, 0.05)

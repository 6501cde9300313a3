import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats
from scipy.special import gammaln, xlogy

import mitables as mt
from mitables.models.loglinear import conditional
from tests.helpers import coded_rows, plausible_rate, table_of


@given(coded_rows("xyz", most_rows=60))
def test_the_parts_add_up_and_are_loglinear_fits(rows):
    test, fit = mt.two_step_test("x ~ y | z", rows), mt.loglin("~ .^2", rows, method="chi2")
    interaction, partial = test.interaction, test.partial
    assert min(interaction.deviance, partial.deviance) >= 0
    assert interaction.deviance + partial.deviance == pytest.approx(test.cmi.deviance)
    assert (interaction.deviance, interaction.df) == (pytest.approx(fit.deviance, abs=1e-7), fit.df)
    assert partial.df == mt.anova(fit.update("~ . - x:y"), fit).df[1]
    assert test.strata["partial"].sum() == pytest.approx(partial.deviance, abs=1e-7)
    assert "Conclusion" in str(test.summary())


def test_ucb_admissions(ucb):
    test = pickle.loads(pickle.dumps(mt.two_step_test("Admit ~ Gender | Dept", ucb)))
    tidy = test.tidy()
    assert tidy.deviance.tolist() == pytest.approx([21.7355, 20.2043, 1.5312], abs=1e-4)
    assert (tidy.df.tolist(), test.conclusion) == ([6, 5, 1], "interaction")
    assert test.alpha_interaction == pytest.approx(test.alpha_partial) == 1 - 0.95**0.5
    assert test.cmh.statistic == pytest.approx(1.52460666)
    assert test.mantel_haenszel.estimate == pytest.approx(0.90469683)
    assert test.strata.odds_ratio[0] == pytest.approx(512 * 19 / (313 * 89))
    strict = mt.two_step_test("Admit ~ Gender | Dept", ucb, alpha_interaction=1e-4)
    assert strict.conclusion == "independence"


def test_one_stratum_spends_all_of_alpha_on_the_association():
    test = mt.two_step_test("x ~ y", table_of([[575, 425], [530, 470]]))
    assert 0.03 < test.partial.pvalue < 0.05
    assert test.conclusion == "partial association"


def test_larger_strata_refuse_an_odds_ratio():
    table = table_of([[8, 2], [2, 8], [5, 5]], [[8, 2], [2, 8], [9, 1]])
    test = mt.two_step_test("x ~ y | z", table)
    assert (test.interaction.deviance, test.interaction.df) == (pytest.approx(2.543488), 2)
    assert test.conclusion == "partial association"
    with pytest.raises(mt.DataError, match="two levels"):
        _ = test.mantel_haenszel


def test_what_cannot_be_tested_is_not_independence():
    for table in (table_of([[3, 4], [0, 0]], [[0, 0], [2, 5]]), table_of(*[np.eye(2)] * 2)):
        assert mt.two_step_test("x ~ y | z", table).conclusion == "untestable"


@pytest.mark.parametrize("copies", [2, 30, 10**6])
def test_an_interaction_that_allows_no_small_move(copies):
    x, y, z = np.indices((3, 3, 3))
    test = mt.two_step_test("x1 ~ x2 | x3", mt.Table(copies * (x == (y + z) % 3)))
    assert test.conclusion == "interaction"


def fibre(counts):
    """Every 3 × 3 × 2 table with these two-way margins."""
    for free in itertools.product(range(-6, 7), repeat=4):
        move = np.pad(np.reshape(free, (2, 2)), (0, 1))
        move[2] -= move.sum(axis=0)
        move[:, 2] -= move.sum(axis=1)
        if (table := counts + np.stack([move, -move], axis=2)).min() >= 0:
            yield table


@pytest.mark.parametrize("kind", ["ghost", "box"])
def test_each_walk_visits_tables_as_often_as_it_should(rng, kind):
    counts = rng.poisson(1.2, (3, 3, 2)) + 1
    fitted = mt.loglin("~ .^2", mt.Table(counts)).fitted.to_numpy().reshape(counts.shape)
    listed = np.array(list(fibre(counts)))
    chances = np.exp(-gammaln(listed + 1).sum(axis=(1, 2, 3)))
    values = 2 * xlogy(listed, listed).sum(axis=(1, 2, 3))
    ghost, box = conditional._ghost_walk(counts, fitted, 100), conditional._box_walk(fitted, 2)
    table, state, start = counts.copy(), np.ones(1, np.uint64), 2 * xlogy(counts, counts).sum()
    seen = start + np.cumsum(
        [(ghost if kind == "ghost" else box)(table, state) for _ in range(20_000)]
    )
    assert seen[-1] == pytest.approx(2 * xlogy(table, table).sum())
    assert any(np.array_equal(table, other) for other in listed)
    for cut in np.quantile(seen, [0.25, 0.5, 0.95]) + 1e-6:
        exact = chances[values > cut].sum() / chances.sum()
        assert (seen > cut).mean() == pytest.approx(exact, abs=0.015)


def test_both_parts_hold_their_levels_when_sparse(rng):
    def tests(pattern):
        means = np.multiply.outer(pattern, np.ones(27))
        return [mt.two_step_test("x1 ~ x2 | x3", mt.Table(rng.poisson(means))) for _ in range(200)]

    interactions = [test.interaction.pvalue for test in tests([[3, 0.5], [2, 2], [0.5, 3]])]
    partials = [test.partial.pvalue for test in tests([[1, 1], [2, 2], [0.1, 0.1]])]
    for pvalues in map(np.array, (interactions, partials)):
        assert plausible_rate((pvalues <= 0.05).sum(), 200, 0.035, 0.065)
        assert plausible_rate((pvalues <= 0.5).sum(), 200, 0.45, 0.55)


def test_a_stated_odds_ratio():
    counts = np.array([[60, 40], [30, 70]])
    table = mt.Table(counts, {"x": ["a", "b"], "y": ["no", "yes"]})
    assert mt.mi_test("x ~ y", table, odds_ratio=3.5).deviance == pytest.approx(0, abs=1e-9)
    plain = mt.mi_test("x ~ y", table)
    assert mt.mi_test("x ~ y", table, odds_ratio=1).pvalue == pytest.approx(plain.pvalue)
    null = np.array([[50, 50], [40, 60]])  # the same margins, and an odds ratio of 1.5
    labelled = pd.DataFrame(null * [1, 7], ["a", "b"], ["no", "yes"])[::-1]
    for stated in ({"odds_ratio": 1.5}, {"against": null * [[3], [1]]}, {"against": labelled}):
        test = mt.mi_test("x ~ y", table, **stated)
        assert (test.deviance, test.df) == (
            pytest.approx(2 * xlogy(counts, counts / null).sum()),
            1,
        )


def test_a_stated_odds_ratio_gets_the_conditional_tail_when_sparse():
    law, corner = stats.nchypergeom_fisher(20, 10, 10, 3.0), np.arange(11)
    tables = [table_of([[a, 10 - a], [10 - a, a]]) for a in corner]
    deviances = [mt.mi_test("x ~ y", t, odds_ratio=3, method="chi2").deviance for t in tables]
    exact = law.pmf(corner[np.array(deviances) >= deviances[4]]).sum()
    assert mt.mi_test("x ~ y", tables[4], odds_ratio=3).pvalue == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"odds_ratio": -1}, "positive"),
        ({"odds_ratio": [1, 2]}, "one number"),
        ({"against": [[0, 1], [1, 1]]}, "zero where x is 0 and y is 0"),
        ({"against": [[1, 1, 1]]}, "shape"),
        ({"odds_ratio": 2, "against": [[1, 1], [1, 1]]}, "not both"),
    ],
)
def test_a_bad_statement_is_named(stated, message):
    with pytest.raises(mt.MitablesError, match=message):
        mt.mi_test("x ~ y", table_of([[8, 2], [2, 8]]), **stated)


@pytest.mark.parametrize("shares", [[[0.28, 0.22], [0.22, 0.28]], [[0.4, 0.1], [0.1, 0.4]]])
def test_the_planned_sample_has_its_power(rng, shares):
    planned = mt.mi_power("x1 ~ x2", mt.Table(shares), power=0.8)
    samples = rng.multinomial(planned.n, np.ravel(shares), 1500).reshape(-1, 2, 2)
    hits = sum(mt.mi_test("x1 ~ x2", mt.Table(sample)).pvalue <= 0.05 for sample in samples)
    assert planned.power >= 0.8
    assert plausible_rate(hits, 1500, planned.power - 0.01, planned.power + 0.01)


def test_power_for_an_odds_ratio_takes_only_margins():
    even, tilted = mt.Table([[1, 1], [1, 1]]), mt.Table([[3, 2], [2, 3]])
    stated = mt.mi_power("x1 ~ x2", even, n=300, odds_ratio=2.25)
    assert stated.power == pytest.approx(mt.mi_power("x1 ~ x2", tilted, n=300).power)
    assert mt.mi_power("x1 ~ x2", tilted, n=900, null_odds_ratio=2.25).power == pytest.approx(0.05)
    with pytest.raises(mt.DataError, match="no sample"):
        mt.mi_power("x1 ~ x2", even, power=0.8)


def test_a_common_association_that_no_permutation_reaches_is_significant():
    """Five rare levels agree, which the partition that gives the far tail barely sees."""
    common = pd.DataFrame({"x": [0] * 6 + [1] * 6, "y": [0, 1] * 6})
    rare = pd.DataFrame({"x": range(2, 7), "y": range(2, 7)})
    rows = pd.concat([common.assign(z=0), rare.assign(z=0), common.assign(z=1)])
    partial = mt.two_step_test("y ~ x | z", rows).partial
    assert partial.method == "score"
    assert partial.pvalue < 0.001

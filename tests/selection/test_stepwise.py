import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import hadamard
from scipy.special import expit

import mitables as mt
from mitables.selection.stepwise.splits import nested_splits
from tests import designs, proxies
from tests.helpers import plausible_rate


@pytest.mark.parametrize(
    "name",
    [
        "noise, 664 × 165",
        "noise, numeric",
        "noise, five classes",
        "1 effect, rare alleles, 6% events",
        "4 main effects, 664 × 165",
        "6 main effects, 2,000 × 100",
        "3 main effects and 2 interactions",
        "numeric proxies, r = 0.8",
        "proxies of a sum",
        "numeric thresholds with proxies",
        "a flag of a threshold",
        "a proxy of a product",
        "an ordered response",
        "a continuous response",
    ],
)
def test_recovery_and_false_features(rng, name):
    studies = (designs.DESIGNS[name](rng) for _ in range(40))
    runs = [(set(mt.mi_select("y ~ .", data).selected), truth) for data, truth in studies]
    assert plausible_rate(sum(found == truth for found, truth in runs), 40, 0.9, 1)
    assert plausible_rate(sum(not found <= truth for found, truth in runs), 40, 0, 0.05)


@pytest.mark.parametrize("name", designs.MANY_FEATURES)
def test_dozens_of_features_are_all_found(rng, name):
    studies = (designs.MANY_FEATURES[name](rng) for _ in range(6))
    exact = sum(set(mt.mi_select("y ~ .", data).selected) == truth for data, truth in studies)
    assert plausible_rate(exact, 6, 0.9, 1)


@pytest.mark.parametrize(
    "name",
    [
        "65 sites and age",
        "slopes in 11 groups",
        "both high, 20,000 rows",
        "the greatest of three",
        "an oblique threshold",
        "a product of three",
        "a table of three factors",
    ],
)
def test_a_proxy_seldom_enters_even_as_the_only_candidate(rng, name):
    studies = (proxies.DESIGNS[name](rng) for _ in range(20))
    entered = sum(bool(mt.mi_select(proxies.formula(data), data).selected) for data in studies)
    assert plausible_rate(entered, 20, 0, 0.1)


def test_the_guard_lets_a_true_feature_stand(rng):
    data = proxies.of_numbers(rng, proxies.greatest, n=6000, effect=0.4)
    assert mt.mi_select(proxies.formula(data), data).selected == ["p"]


def test_the_false_discovery_rate_holds_and_finds_more(rng):
    shares, gained = [], 0
    for _ in range(25):
        data, truth = designs.FDR_DESIGNS["10 of 30 numbers, 400 rows"](rng)
        found = set(mt.mi_select("y ~ .", data, error="fdr", alpha=0.2).selected)
        shares.append(len(found - truth) / max(len(found), 1))
        gained += len(found & truth) - len(set(mt.mi_select("y ~ .", data).selected) & truth)
    assert np.mean(shares) < 0.2 + 3 * stats.sem(shares)
    assert gained > 25


def test_each_row_is_one_test(rng):
    selection = mt.mi_select("y ~ .", designs.thresholds(rng)[0])
    for frame in (selection.steps, selection.missed, selection.tidy()):
        statistics = frame["statistic" if "statistic" in frame else "deviance"]
        assert frame.pvalue.tolist() == pytest.approx(stats.chi2.sf(statistics, frame.df), 1e-6, 0)
    assert len(selection.missed) == 8
    assert (selection.missed.pvalue >= selection.missed.needed_pvalue).all()
    assert selection.missed.term[0] in str(selection.summary())


def test_a_members_deviance_is_that_of_the_logit(titanic):
    found = mt.mi_select("Survived ~ .", titanic).tidy().set_index("term")
    tests = mt.logit("Survived ~ .", titanic).term_tests().set_index("term").loc[found.index]
    assert found.deviance.tolist() == pytest.approx(tests.deviance.tolist(), abs=0.03)
    assert found.df.tolist() == tests.df.tolist()


def test_an_order_is_used_only_where_it_is_declared_or_numeric(rng):
    data = designs.DESIGNS["an ordered response"](rng)[0]
    ordered, nominal = (mt.mi_select(f"{y} ~ x1", data) for y in ("y", "C(y)"))
    assert (ordered.steps.df[0], nominal.steps.df[0]) == (1, 4)
    assert "5 ordered classes" in str(ordered.summary())
    assert "5 unordered classes" in str(nominal.summary())


def test_a_feature_that_only_spreads_an_ordered_response_is_found(rng):
    x = rng.integers(0, 2, 2000)
    y = np.digitize(rng.normal(size=2000) * (1 + x), [-1.5, -0.5, 0.5, 1.5])
    assert mt.mi_select("y ~ x", pd.DataFrame({"x": x, "y": y})).selected == ["x"]


@pytest.mark.parametrize("ordered", [False, True])
def test_the_splits_factorise_the_classes(ordered):
    totals = np.array([5, 0, 40, 3, 3, 20, 9])
    chances = np.ones(totals.size)
    for split in nested_splits(totals, ordered):
        inside = split.sides >= 0
        chances[inside] *= (np.array(split.cases) / sum(split.cases))[split.sides[inside]]
    assert chances[totals > 0] == pytest.approx(totals[totals > 0] / totals.sum())


def test_no_feature_keeps_a_place_that_its_neighbour_would_fill_better(rng):
    swaps = 0
    for _ in range(6):
        data, _ = designs.many_numbers(rng, 1000, 40, 8, effect=0.5, r=0.85)
        selection = mt.mi_select("y ~ .", data)
        swaps += (selection.steps.action == "drop").sum()
        deviance = mt.logit(f"y ~ {' + '.join(selection.selected)}", data).deviance
        for name, rivals in selection.alternatives.items():
            for rival in rivals:
                others = [rival if each == name else each for each in selection.selected]
                # The search compares score statistics of normal scores, so not to the digit.
                assert mt.logit(f"y ~ {' + '.join(others)}", data).deviance > deviance - 2
    assert swaps


def test_weak_features_enter_together_under_fdr_though_none_can_alone():
    """Six orthogonal features of p = 0.046 and two of none: the first alone would need 0.023."""
    cells = pd.DataFrame(np.indices([2] * 8).reshape(8, -1).T).add_prefix("x")
    signs = (2 * cells - 1).iloc[:, :6].sum(axis=1)
    counts = pd.concat([cells.assign(y=1, n=32 + signs // 2), cells.assign(y=0, n=32 - signs // 2)])
    plain = mt.mi_select("y ~ .", counts, freq="n", alpha=0.2)
    assert plain.selected == []
    assert (plain.missed.pvalue > plain.missed.needed_pvalue).all()
    together = mt.mi_select("y ~ .", counts, freq="n", error="fdr", alpha=0.2)
    assert sorted(together.selected) == [f"x{j}" for j in range(6)]


def test_the_runners_up_are_listed_when_k_stops_the_search(rng):
    data, truth = designs.SIX_EFFECTS(rng)
    selection = mt.mi_select("y ~ .", data, k=2)
    assert {*selection.selected, *selection.missed.term[:4]} == truth
    assert f"A test passed for {selection.missed.term[0]}," in selection.stop_reason


def test_a_limit_that_is_not_reached_changes_nothing():
    """Five strong features, and twenty so weak that only more than twelve together would pass."""
    signs = np.tile(hadamard(32)[:, 1:], (2, 1))
    y = np.repeat([1, -1], 32)
    effects = np.repeat([9, 3, 0], [5, 20, 6])
    counts = pd.DataFrame(signs).add_prefix("x").assign(y=y, n=270 + y * (signs @ effects))
    free, limited = (
        mt.mi_select("y ~ .", counts, freq="n", error="fdr", alpha=0.2, k=k) for k in (None, 100)
    )
    assert limited.selected == free.selected


def test_a_swap_says_so_and_loses_no_information(rng):
    swaps = 0
    for _ in range(25):
        data, _ = designs.many_numbers(rng, 300, 12, 3, effect=2, r=0.97)
        steps = mt.mi_select("y ~ .", data).steps
        for step in steps[steps.test.str.contains("replaced by")].itertuples():
            successor = steps.loc[step.Index + 1]
            assert (step.action, successor.action) == ("drop", "add")
            assert step.test.endswith(f"replaced by {successor.term}")
            entry = steps[steps.term == step.term].iloc[0]  # a curve may lose to a line by its df
            if entry.test.startswith("line") and successor.test.startswith("line"):
                swaps += 1
                assert successor.mi > step.mi
    assert swaps


@pytest.mark.parametrize("shape", ["step", "interaction"])
def test_an_exact_copy_is_an_alternative_whatever_the_shape(rng, shape):
    data = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    log_odds = 3 * (data.b > 2.2) - 1 if shape == "step" else data.a * (1 + 1.5 * data.b)
    data = data.assign(copy=data.b, y=rng.random(3000) < expit(log_odds))
    alternatives = mt.mi_select("y ~ .", data).alternatives
    assert alternatives.get("b") == ["copy"] or alternatives.get("copy") == ["b"]


def test_a_member_whose_curve_was_only_a_stand_in_stays_by_its_line(rng):
    stayed = 0
    for _ in range(12):
        x = rng.normal(size=3000)
        parts = x[:, None] ** 2 + 1.5 * rng.normal(size=(3000, 3))
        data = pd.DataFrame(parts).add_prefix("part").assign(x=x)
        data["y"] = designs.events(rng, 0.25 * parts.sum(axis=1) + 0.16 * x - 0.75)
        selection = mt.mi_select("y ~ .", data)
        own = selection.steps.query("term == 'x'")
        if "x" in selection.selected:
            assert own["action"].tolist() == ["add"]
            stayed += own["test"].tolist() == ["curve"]
    assert stayed > 3

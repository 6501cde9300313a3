import numpy as np
import pandas as pd
import pytest

import mitables as mt
from mitables.selection.stepwise.splits import nested_splits


def clouds(rng, classes=8, causes=6, noise=10, n=1500):
    """Each class is a normal cloud about a centre of its own, and is named by a number."""
    y = rng.integers(0, classes, n)
    x = rng.normal(size=(n, causes + noise))
    x[:, :causes] += rng.normal(size=(classes, causes))[y]
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def sides_of(split):
    return {frozenset(np.flatnonzero(split.sides == side).tolist()) for side in (0, 1)}


def test_classes_that_are_alike_stay_together():
    profiles = np.array([[1, 0.3], [-1, 0], [1, -0.3], [-1, 0], [-1, 0]])
    first, *later = nested_splits(np.full(5, 100), False, profiles)
    assert sides_of(first) == {frozenset({0, 2}), frozenset({1, 3, 4})}
    assert len(later) == 3


def test_differences_within_noise_leave_the_classes_halved_by_size():
    totals = np.array([10, 50, 20, 20])
    profiles = np.array([[0.1], [0], [0], [0]])
    assert sides_of(nested_splits(totals, False, profiles)[0]) == {
        frozenset({1}),
        frozenset({0, 2, 3}),
    }


def test_the_names_of_the_classes_do_not_matter(rng):
    data = clouds(rng)
    steps = [
        mt.mi_select("y ~ .", data.assign(y=rng.permutation([*"abcdefgh"])[data["y"]])).steps
        for _ in range(2)
    ]
    assert steps[0]["term"].tolist() == steps[1]["term"].tolist()
    assert steps[0]["statistic"].to_numpy() == pytest.approx(steps[1]["statistic"], rel=0.02)


@pytest.mark.parametrize("dtype", ["int64", "category"])
def test_numbers_that_only_name_the_classes_lose_their_order(rng, dtype):
    data = clouds(rng).astype({"y": dtype})
    selection = mt.mi_select("y ~ .", data)
    assert "8 unordered classes. Most differences" in str(selection.summary())
    assert selection.selected == mt.mi_select("C(y) ~ .", data).selected
    assert {f"x{j}" for j in range(6)} <= set(selection.selected)
    assert isinstance(selection.fit(), mt.LogitFit)


def test_a_declared_order_is_kept(rng):
    data = clouds(rng).astype({"y": pd.CategoricalDtype(range(8), ordered=True)})
    assert "in 8 ordered classes." in str(mt.mi_select("y ~ .", data).summary())


@pytest.mark.parametrize("slope", [0, 0.15, 1])
def test_a_rating_keeps_its_order_beside_a_column_that_rises_and_falls(rng, slope):
    x = rng.normal(size=(3000, 6))
    y = np.digitize(slope * x[:, :4].sum(axis=1) + rng.logistic(size=3000), [-2, -1, 0, 1, 2])
    data = pd.DataFrame(x).add_prefix("x").assign(bent=abs(y - 2.5) + x[:, 5], y=y)
    assert "in 6 ordered classes." in str(mt.mi_select("y ~ .", data).summary())


def test_a_split_that_has_used_up_its_cases_adds_no_df_to_a_score_test(rng):
    """Class c is all but separated, so whether any cases are left to it is a matter of chance."""
    dfs = set()
    for _ in range(6):
        y = rng.integers(0, 3, 900)
        held = pd.DataFrame(rng.normal(size=(900, 30)) + (y == 2)[:, None]).add_prefix("x")
        data = held.assign(z=rng.normal(size=900) + 0.8 * (y == 1), y=np.array([*"abc"])[y])
        selection = mt.mi_select(f"y ~ z | {' + '.join(held)}", data)
        dfs.add(selection.steps["df"][0])
        assert selection.tidy()["df"].tolist() == [2]  # its deviance is of all the classes
    assert 1 in dfs


def test_a_logit_claims_no_order_for_mere_numbers(rng):
    data = clouds(rng, classes=3, n=200)
    assert "If they have an order" in " ".join(str(mt.logit("y ~ x0", data).summary()).split())
    ordered = data.astype({"y": pd.CategoricalDtype(range(3), ordered=True)})
    assert "The classes of y have an order" in str(mt.logit("y ~ x0", ordered).summary())


def keeps_its_order(data, **options):
    return " ordered classes" in str(mt.mi_select("y ~ .", data, k=1, **options).summary())


@pytest.mark.parametrize("labels", [[0, 1], [*"abcdef"]])
def test_rare_levels_of_noise_do_not_cost_a_count_its_order(rng, labels):
    for _ in range(8):
        is_rare = rng.random((1000, 150)) < 0.01 * (len(labels) - 1)
        codes = is_rare * rng.integers(1, len(labels), is_rare.shape)
        data = pd.DataFrame(np.array(labels)[codes]).add_prefix("x")
        assert keeps_its_order(data.assign(y=rng.poisson(1, 1000)))


def test_sampling_weights_do_not_cost_a_rating_its_order(rng):
    data = pd.DataFrame(rng.normal(size=(1500, 30))).add_prefix("x")
    data["y"] = np.digitize(0.4 * data["x0"] + rng.logistic(size=1500), np.arange(-2.5, 3))
    assert keeps_its_order(data.assign(w=rng.lognormal(5, 1.2, 1500)), survey=mt.Survey("w"))


def test_weaker_columns_that_only_spread_a_rating_do_not_cost_it_its_order(rng):
    for _ in range(5):
        x = rng.normal(size=(6000, 7))
        latent = x[:, 0] + x[:, 1] + np.exp(0.25 * x[:, 2:].sum(axis=1)) * rng.logistic(size=6000)
        y = np.digitize(latent, [-2.5, -0.8, 0.8, 2.5])
        assert keeps_its_order(pd.DataFrame(x).add_prefix("x").assign(y=y))


def test_only_classes_that_have_cases_are_counted(rng):
    data = clouds(rng, classes=4, n=300).astype({"y": pd.CategoricalDtype(range(9), ordered=True)})
    assert "in 4 ordered classes." in str(mt.mi_select("y ~ .", data).summary())

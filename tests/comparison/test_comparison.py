import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import zscore
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import mitables as mt
from mitables.comparison import classifiers
from mitables.comparison.cases import Cases
from mitables.comparison.fold import BASELINES, Choice, Fold
from mitables.comparison.lasso import Lasso
from mitables.comparison.stability import nogueira
from mitables.comparison.step_aic import step_aic
from mitables.resampling import deal, subsample
from mitables.selection.problem import Settings
from mitables.selection.select import METHODS, resolve_method
from mitables.sklearn import MISelector
from tests import designs
from tests.helpers import as_cases


def study(rng, n=300, m=8):
    """Two causes: a number with gaps, and text."""
    x = rng.normal(size=(n, m))
    data = designs.frame(x, designs.events(rng, 2.5 * x[:, 0] + 2.5 * (x[:, 1] > 0) - 2))
    data["x2"] = np.where(x[:, 1] > 0, "high", "low")
    data.loc[::20, "x1"] = np.nan
    return data


def cases_of(data, formula="y ~ .", groups=None):
    return Cases.of(formula, data, groups, None, "level", None, "a test")


def test_folds_are_stratified_and_keep_groups_whole(rng):
    classes, groups = (rng.random(1000) < 0.1).astype(int), rng.integers(0, 100, 1000)
    assert np.ptp(pd.crosstab(deal(classes, 10, rng), classes).to_numpy(), axis=0).max() <= 1
    dealt = deal(classes, 5, rng, groups)
    assert pd.Series(dealt).groupby(groups).nunique().max() == 1
    assert np.ptp(np.bincount(dealt, classes)) <= 3
    assert (deal(classes, 5, rng, groups) != dealt).any()
    drawn = subsample(classes, 0.632, rng)
    assert np.bincount(classes[drawn]) == pytest.approx(0.632 * np.bincount(classes), abs=1)
    assert pd.Series(subsample(classes, 0.5, rng, groups)).groupby(groups).nunique().max() == 1


@pytest.mark.parametrize("method", [*METHODS, mt.SPFS("cv"), *BASELINES], ids=str)
def test_the_classes_left_out_cannot_reach_a_prediction(method, rng, monkeypatch):
    """Nor can the features of one case left out reach another's."""
    data, training, predictions = study(rng, n=200, m=5), np.arange(200) < 150, []
    changed = data.copy()
    changed.loc[150:, "y"] = 1 - changed.loc[150:, "y"]
    changed.loc[175:, ["x1", "x3"]] *= 50
    monkeypatch.setattr(Fold, "_metrics", lambda _, p: predictions.append(p.scores[:25]))
    for frame in (data, changed):
        fold = Fold(cases_of(frame), training, smote=True, seed=0)
        chosen = method if method in BASELINES else resolve_method(method)
        fold.score(fold.choose(chosen, Settings.of(0.05, None, 0), binned=True), classifiers.logit)
    assert np.ptp(predictions[0][:, 1]) > 0.1
    np.testing.assert_allclose(*predictions, atol=1e-12)


@pytest.mark.parametrize("smote", [False, True])
def test_noise_scores_chance(smote, rng):
    data = designs.frame(rng.integers(0, 3, (200, 600)), np.arange(200) % 4 == 0)
    options = {"baselines": ["lasso"], "folds": 5, "curve": 0, "smote": smote}
    table = mt.compare("y ~ .", data, methods=["spfs", "mim", "jmi"], **options).tidy()
    assert table["auc"].between(0.3, 0.7).all()
    assert table["balanced_accuracy"].between(0.35, 0.65).all()


def test_a_fold_scores_as_the_selected_logit_would(rng):
    data, training = study(rng), np.arange(300) % 3 > 0
    fold = Fold(cases_of(data), training, smote=False, seed=0)
    ours = fold.score(
        fold.choose(resolve_method("jmi"), Settings.of(0.05, 2, 0), True), classifiers.logit
    )
    model = mt.mi_select("y ~ .", data[training], method="jmi", k=2).fit(False, binned=True)
    chances, y = model.predict(data[~training])[1].round(12), data["y"][~training]
    assert ours == pytest.approx(
        [
            metrics.accuracy_score(y, chances > 0.5),
            metrics.balanced_accuracy_score(y, chances > 0.5),
            metrics.roc_auc_score(y, chances),
        ]
    )


def test_smote_balances_the_training_rows_only(rng):
    data, seen = study(rng), []

    def classifier(training, classes, tested):
        seen.append((np.bincount(classes).tolist(), len(tested)))
        return classifiers.logit(training, classes, tested)

    Fold(cases_of(data), np.arange(300) < 200, smote=True, seed=0).score(Choice([1]), classifier)
    assert seen == [([data["y"][:200].value_counts().max()] * 2, 100)]


def test_a_comparison_reports_everything(rng):
    data = study(rng)
    before, options = data.copy(), {"folds": 4, "repeats": 2, "curve": 3}
    result = pickle.loads(pickle.dumps(mt.compare("y ~ .", data, **options)))
    pd.testing.assert_frame_equal(data, before)
    table, curves = result.tidy().set_index("method"), result.curves
    assert table.index.tolist() == ["stepwise", "spfs", "mrmr", *BASELINES]
    assert (table["auc"] > 0.7).all()
    assert table.loc["all", "features"] == 8
    assert (result.frequencies.loc["x1"] == 1).all()
    assert table["features"].tolist() == pytest.approx(result.frequencies.sum().tolist())
    own = result.folds.query("method == 'lasso'")["accuracy"]
    assert (len(own), table.loc["lasso", "accuracy_sd"]) == (8, pytest.approx(own.std()))
    stepwise = curves[curves["method"] == "stepwise"]
    assert stepwise["auc"].iloc[-1] == pytest.approx(table.loc["stepwise", "auc"])
    assert stepwise["auc"].iloc[0] < stepwise["auc"].iloc[1]
    assert "4-fold cross-validation, 2 times" in str(result.summary())
    pd.testing.assert_frame_equal(mt.compare("y ~ .", data, **options).folds, result.folds)
    assert not mt.compare("y ~ .", data, seed=1, **options).folds.equals(result.folds)


@pytest.mark.parametrize("classes", [2, 3])
def test_every_classifier_learns(classes, rng):
    data = study(rng, n=240, m=4)
    data["y"] = np.array(["no", "yes", "very"])[data["y"] * (1 + (data["x3"] > 0) * (classes - 2))]
    judges = [*classifiers.NAMES, RidgeClassifier()]
    options = {"methods": "jmi", "baselines": [], "folds": 2, "curve": 0, "smote": True}
    table = mt.compare("y ~ .", data, classifier=judges, binned=classes == 2, **options).tidy()
    assert table["classifier"].tolist() == [*classifiers.NAMES, "RidgeClassifier"]
    assert (table["auc"] > 0.7).all()


def test_related_cases_stay_in_one_fold(rng):
    people = designs.frame(rng.normal(size=(80, 30)), np.arange(80) % 2)
    copies = pd.concat([people] * 3, ignore_index=True)
    visits = copies.assign(x1=rng.normal(size=240), person=[str(i % 80) for i in range(240)])

    def auc(data, **options):
        options |= {"methods": "all", "baselines": [], "classifier": "random_forest", "folds": 3}
        return mt.compare("y ~ .", data, **options).tidy()["auc"].item()

    assert auc(copies, groups=False) > 0.9
    assert auc(copies) < 0.7
    assert auc(visits, groups="person") < 0.7
    assert "person" not in cases_of(visits, groups="person").terms
    gappy = visits.drop(columns="person").assign(y=visits["y"].where(visits.index > 4))
    groups = cases_of(gappy, groups=visits["person"]).groups
    assert groups.tolist() == [i % 80 for i in range(235)]


def test_counts_are_expanded_and_common_patterns_are_not_duplicates(titanic):
    options = {"methods": "mrmr", "baselines": ["step_aic"], "folds": 3}
    from_counts = mt.compare("Survived ~ . | Sex", titanic, **options)
    from_cases = mt.compare("Survived ~ . | Sex", as_cases(titanic), **options)
    assert from_counts.n == 2201
    assert from_counts.frequencies.index.tolist() == ["Class", "Age"]
    pd.testing.assert_frame_equal(from_counts.folds, from_cases.folds)
    assert mt.compare("Survived ~ .", mt.xtabs("~ .", titanic), **options).n == 2201


def test_rare_levels_and_classes_and_odd_names_are_tolerated(rng):
    data = study(rng, n=120, m=3).rename(columns={"x1": " a b", "x3": 7})
    data.loc[0, "x2"], data.loc[1, "y"], data.loc[2, 7] = "once", 2, np.inf
    table = mt.compare("y ~ .", data, folds=3, smote=True, bins={"x2": "chaid"}).tidy()
    assert (table["accuracy"] > 0.55).all()
    assert table["auc"].notna().all()


@pytest.mark.parametrize("classes", [2, 3])
def test_the_lasso_meets_its_optimality_conditions(classes, rng):
    x = rng.normal(size=(300, 12)) + rng.normal(size=(300, 1))
    y, penalty = designs.classes(rng, x[:, :classes]), 0.02
    (ours,) = Lasso(x, y, free=1).path([penalty], np.full((1, 300), 1 / 300))
    design, ours = np.column_stack([np.ones(300), zscore(x)]), ours[:, 0].T
    slopes = design.T @ (np.eye(classes)[y] - softmax(design @ ours, axis=1)) / 300 / penalty
    active = ours[2:] != 0
    assert 0 < active.mean() < 0.8
    assert slopes[:2] == pytest.approx(0, abs=0.02)
    assert slopes[2:][active] == pytest.approx(np.sign(ours[2:][active]), abs=0.02)
    assert abs(slopes[2:][~active]).max() < 1.02


@pytest.mark.parametrize("seed", range(3))
def test_stepwise_aic_matches_refitting_every_move(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(300, 9))
    x[:, 8] = x[:, 0] + x[:, 1] + 0.7 * x[:, 8]  # enters first, and then has to leave
    y = designs.classes(rng, np.outer(x[:, 0] + x[:, 1] + 0.3 * x[:, 2], range(2 + seed % 2)))
    data, members = designs.frame(x, y), set()

    def aic(columns):
        return mt.logit(" + ".join(["y ~ 1", *(f"x{j + 1}" for j in columns)]), data).aic

    while (best := min([members, *(members ^ {j} for j in range(9))], key=aic)) != members:
        members = best
    assert set(step_aic(list(x.T[:, :, None]), 0, y)) == members


def test_nogueiras_index(rng):
    assert nogueira(np.array([1, 1, 0, 0]), 10) == 1
    assert nogueira(np.array([0.5, 0.5]), 2) == -1
    assert nogueira((rng.random((200, 50)) < 0.2).mean(axis=0), 200) == pytest.approx(0, abs=0.005)
    assert np.isnan(nogueira(np.zeros(3), 5))


def test_stability_tells_causes_from_noise(rng):
    data = study(rng, n=600, m=20)
    steady = pickle.loads(pickle.dumps(mt.stability("y ~ .", data, resamples=20)))
    assert steady.frequencies[:2].to_dict() == {"x1": 1, "x2": 1}
    assert steady.selections.shape == (20, 20)
    assert steady.tidy().columns.tolist() == ["term", "frequency", "method", "n"]
    assert f"{steady.index:.3f}" in str(steady.summary())
    padded = mt.stability("y ~ .", data, method="jmi", k=8, bins=3, resamples=20)
    assert padded.index < 0.7 < steady.index


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"methods": ["spf"]}, "Did you mean 'spfs'"),
        ({"methods": [], "baselines": []}, "nothing to compare"),
        ({"methods": {"all": "jmi"}}, "baseline's"),
        ({"baselines": ["ridge"]}, "baselines"),
        ({"classifier": "forest"}, "random_forest"),
        ({"classifier": LogisticRegression}, "such as"),
        ({"folds": 1}, "folds"),
        ({"folds": 400}, "300 cases cannot fill"),
        ({"groups": "x2"}, "2 groups cannot fill"),
        ({"groups": "x1"}, "missing values"),
        ({"groups": [1, 2]}, "each row"),
        ({"groups": "y", "folds": 2}, "one class"),
    ],
)
def test_bad_options_are_refused(options, words, rng):
    with pytest.raises(mt.MitablesError, match=words):
        mt.compare("y ~ .", study(rng), **options)


def test_baselines_that_are_too_wide_are_refused(rng):
    data = designs.frame(rng.integers(0, 3, (50, 1100)), np.arange(50) % 2)
    with pytest.raises(mt.DataError, match=r'baselines=\["lasso"\]'):
        mt.compare("y ~ .", data)


@pytest.mark.parametrize(
    ("module", "options"),
    [("xgboost", {"classifier": "xgboost"}), ("imblearn.over_sampling", {"smote": True})],
)
def test_a_missing_package_names_its_extra(module, options, rng, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(mt.MitablesError, match=r"mitables\[ml\]"):
        mt.compare("y ~ .", study(rng), **options)


def test_the_error_rate_reaches_the_selection(rng):
    data, _ = designs.many_numbers(rng, n=400, m=30, count=20, effect=0.35)

    def found(error):
        options = {"error": error, "alpha": 0.2}
        compared = mt.compare("y ~ .", data, methods="stepwise", baselines=[], folds=2, **options)
        selector = MISelector(**options).fit(data.drop(columns="y"), data["y"])
        stable = mt.stability("y ~ .", data, resamples=2, **options)
        return [compared.tidy()["features"][0], selector.support_.sum(), stable.frequencies.sum()]

    assert np.greater(found("fdr"), found("fwer")).all()
    with pytest.raises(mt.MitablesError, match="stepwise"):
        mt.compare("y ~ .", data, methods="jmi", error="fdr")

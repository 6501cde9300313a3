import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import mitables as mt
from mitables.sklearn import Discretizer, MISelector
from tests import designs


@pytest.fixture
def patients(rng):
    x = pd.DataFrame(rng.normal(size=(400, 3)), rng.permutation(400), ["noise", " dose", "Freq"])
    x["y"] = rng.choice(["north", "south", None], 400)
    ill = designs.events(rng, 4 * (x[" dose"] > 0) + 2 * (x["y"] == "north") - 2.7)
    return x, np.array(["well", "ill"])[np.asarray(ill)]


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize(
    "estimator",
    [MISelector(), MISelector("jmi", k=2, bins=3), Discretizer(), Discretizer("quantile")],
    ids=repr,
)
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_a_pipeline_keeps_names_and_can_be_tuned(patients):
    x, y = patients
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_pipeline(MISelector(), Discretizer("mdlp"), encoder, LogisticRegression())
    grid = {"miselector__method": ["stepwise", "jmi", mt.SPFS(1)], "miselector__k": [1, 2]}
    search = GridSearchCV(steps.set_output(transform="pandas"), grid, cv=3, scoring="roc_auc")
    assert search.fit(x, y).best_score_ > 0.85
    assert search.best_estimator_[:2].get_feature_names_out().tolist() == [" dose", "y"]


def test_the_selector_agrees_with_mi_select(patients):
    x, y = patients
    selector = MISelector("mrmr", k=2).set_output(transform="pandas").fit(x, y)
    expected = mt.mi_select("ill ~ .", x.assign(ill=y), method="mrmr", k=2, freq=False)
    pd.testing.assert_frame_equal(selector.selection_.steps, expected.steps)
    pd.testing.assert_frame_equal(selector.transform(x), x[[" dose", "y"]])
    assert MISelector().fit(x.to_numpy(), y).get_feature_names_out().tolist() == ["x1", "x3"]


def test_the_discretizer_replays_its_bins():
    x = pd.DataFrame({"dose": [1] * 10 + [2] * 10, "site": ["b", "a"] * 10})
    fitted = Discretizer("mdlp").fit(x, [0] * 12 + [1] * 8)
    new = pd.DataFrame({"dose": [-9, 1.5, 99, np.nan], "site": ["b", " b", "c", None]})
    assert fitted.levels_ == [["<= 1.5", "> 1.5"], ["a", "b"]]
    np.testing.assert_array_equal(
        fitted.transform(new), [[0, 1], [0, 1], [1, np.nan], [np.nan] * 2]
    )


def test_the_discretizer_numbers_text_alone():
    x = pd.DataFrame({"site": ["b", "a"] * 10})
    assert Discretizer().fit_transform(x, [0, 1] * 10)[:2].tolist() == [[1], [0]]


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.DataFrame.to_arrow])
def test_other_frames_keep_their_types(convert):
    x = pl.DataFrame(
        {
            "grade": pl.Series(["low", "high"] * 20, dtype=pl.Enum(["low", "mid", "high"])),
            "visits": [2, 2, 10, 10, None] * 8,
            "site": ["p"] * 20 + ["q"] * 20,
        }
    )
    y = [0, 1] * 20
    assert MISelector().fit_transform(convert(x), y).equals(convert(x.select("grade")))
    fitted = Discretizer("quantile").fit(convert(x), y)
    assert fitted.levels_[1:] == [["<= 6", "> 6"], ["p", "q"]]
    assert fitted.levels_[0][0] == "low"
    expected = Discretizer("quantile").fit_transform(x.to_pandas(), y)
    np.testing.assert_array_equal(fitted.transform(convert(x))[:, 1:], expected[:, 1:])
    selected = MISelector().set_output(transform="polars").fit_transform(x, y)
    assert selected.schema == x.select("grade").schema


def test_rows_are_matched_by_position(patients):
    x, y = patients
    assert " dose" in MISelector().fit(x, pd.Series(y)).selection_.selected


def test_one_against_one_scores_are_not_taken_for_classes(rng):
    y = np.arange(150) % 3
    data = pd.DataFrame({"x": 3 * y + rng.normal(size=150), "y": y})
    pairs, classes = (
        mt.compare(
            "y ~ .",
            data,
            methods=["mim"],
            folds=3,
            baselines=[],
            classifier=SVC(decision_function_shape=shape),
        )
        for shape in ("ovo", "ovr")
    )
    np.testing.assert_array_equal(*(c.tidy().select_dtypes("number") for c in (pairs, classes)))

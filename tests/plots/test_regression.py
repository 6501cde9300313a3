import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import mitables as mt


@pytest.fixture(scope="module")
def model():
    return mt.logit("vote ~ selfLR + age", mt.datasets.load("anes96"))


def drawn(fit, kind, **options):
    return fit.plot(kind, ax=Figure().subplots(), **options)


def dots(ax):
    return [line for line in ax.lines if line.get_marker() == "o"]


def test_the_roc_curve_encloses_the_auc(model):
    x, y = drawn(model, "roc").lines[-1].get_data()
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(model.auc)


def test_a_saturated_model_is_calibrated_and_has_no_residuals():
    saturated = mt.logit("Class ~ Sex * Survived", mt.datasets.load("titanic"))
    for line in drawn(saturated, "calibration").lines[1:]:
        assert_allclose(*line.get_data())
    for line in dots(drawn(saturated, "residuals")):
        assert_allclose(line.get_ydata(), 0, atol=1e-9)


def test_residuals_are_binned(model):
    assert len(dots(drawn(model, "residuals", bins=12))[0].get_xdata()) == 12


def test_leverage_names_the_most_influential_row(model):
    first = drawn(model, "leverage").get_legend().get_texts()[0]
    assert first.get_text() == f"Row {model.cooks_distance.idxmax()}"

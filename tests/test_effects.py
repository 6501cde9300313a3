import pickle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mitables as mt
from mitables.data.source import Origin
from mitables.effects import Caption, Effects

ROWS = pd.DataFrame(
    {
        "dose": [1.0, 2.0, 3.0],
        "odds_ratio": [2.0, np.nan, 0.5],
        "conf_low": [1.0, np.nan, 0.2],
        "conf_high": [4.0, np.nan, 0.9],
    }
)
CAPTION = Caption("Doses", "odds_ratio", ("dose",), 0.9, 50, Origin(), ("One is lost.",))


def test_chosen_rows_stay_effects_and_other_frames_do_not():
    effects = pickle.loads(pickle.dumps(Effects.of(ROWS, CAPTION)))
    assert "One is lost." in repr(effects[effects["dose"] > 1])
    assert type(effects[["dose", "conf_low"]]) is pd.DataFrame
    assert type(effects.tidy()) is pd.DataFrame


def test_ratios_make_a_forest_plot_that_marks_what_is_not_estimable():
    ax = Effects.of(ROWS, CAPTION).plot(ax=Figure().subplots())
    assert ax.get_xscale() == "log"
    assert [label.get_text() for label in ax.get_yticklabels()][1] == "dose = 2"
    assert [text.get_text() for text in ax.texts] == ["not estimable"]


def test_rows_along_a_number_make_a_curve():
    ax = Effects.of(ROWS, CAPTION._replace(along="dose")).plot(ax=Figure().subplots())
    assert ax.lines[0].get_xdata().tolist() == [1, 2, 3]


def test_a_report_takes_effects(tmp_path):
    mt.report(Effects.of(ROWS, CAPTION), path=tmp_path / "doses.html")
    assert "One is lost." in (tmp_path / "doses.html").read_text()


def test_the_rows_of_two_results_take_the_caption_of_neither():
    other = Effects.of(ROWS, CAPTION._replace(title="Another outcome", notes=()))
    both = pd.concat([Effects.of(ROWS, CAPTION), other])
    assert type(both) is pd.DataFrame
    assert both["dose"].tolist() == [1, 2, 3, 1, 2, 3]
    assert type(other.round(2).sort_values("dose").dropna()) is Effects

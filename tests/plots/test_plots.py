import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from matplotlib import pyplot
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import mitables as mt
from mitables.plots import KINDS
from mitables.plots.tiles import SHADES, UNSHADED, lay_out
from mitables.summary import p_equals
from tests import designs
from tests.gallery import HOSTILE, LONG, results
from tests.helpers import table_of


def drawn_texts(ax):
    texts = [*ax.texts, ax.title, *(ax.get_legend().get_texts() if ax.get_legend() else [])]
    for axis in (ax.xaxis, ax.yaxis) if ax.axison else ():
        low, high = sorted(axis.get_view_interval())
        ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
        texts += [axis.label, *(label for place, label in ticks if low <= place <= high)]
    return [text for text in texts if text.get_text()]


def faults(ax):
    """The texts that leave the figure, or overlap another."""
    ax.figure.draw_without_rendering()
    page = ax.figure.bbox.padded(1)
    boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in drawn_texts(ax)]
    clipped = [text for text, box in boxes if page.count_contains(box.corners()) < 4]
    return clipped + [(a, b) for (a, x), (b, y) in combinations(boxes, 2) if x.overlaps(y)]


def shades(ax):
    (tiles,) = (each for each in ax.collections if isinstance(each, PolyCollection))
    return [to_hex(colour).upper() for colour in tiles.get_facecolors()]


def shades_of(residuals):
    bands = np.digitize(np.ravel(residuals), [-4, -2, 0, 2, 4])
    return [SHADES[band] for band in bands]


def words(ax):
    return " ".join(" ".join(text.get_text() for text in drawn_texts(ax)).split())


def edges(ax):
    return {text.get_text() for text in ax.texts if text.get_fontweight() == "bold"}


def test_every_plot_of_every_result_is_legible():
    found, drawn = {}, set()
    for name, result in results().items():
        for kind in KINDS.get(type(result), ()):
            if kind != "gain_ratio" or name == "spfs":
                found[name, kind] = faults(result.plot(kind))
                drawn.add(type(result))
                pyplot.close()
    assert drawn == set(KINDS)
    assert {case: texts for case, texts in found.items() if texts} == {}


@pytest.mark.parametrize("name", ["table", "thirty_features"])
def test_a_plot_fits_the_axes_that_it_is_given(name):
    ax = Figure((6.4, 4.8), layout="constrained").subplots()
    assert results()[name].plot(ax=ax) is ax
    assert not faults(ax)
    assert not pyplot.get_fignums()


@given(arrays(int, array_shapes(max_dims=5, max_side=3), elements=st.integers(0, 4)))
def test_tiles_are_in_proportion_to_counts_and_apart(counts):
    counts.flat[0] += 1
    starts, lengths = (each.reshape(2, -1) for each in lay_out(counts, (400, 300)))
    areas, ends = lengths.prod(axis=0), starts + lengths
    assert_allclose(areas / areas.sum(), counts.ravel() / counts.sum(), atol=1e-12)
    assert starts.min() >= -1e-9
    assert (ends.max(axis=1) <= np.array([400, 300]) + 1e-9).all()
    crossing = (starts[:, :, None] < ends[:, None]) & (starts[:, None] < ends[:, :, None])
    assert not np.triu(crossing.all(axis=0), 1).any()


def test_a_mosaic_is_shaded_by_its_model_and_marks_empty_cells(titanic):
    table = mt.xtabs("~ .", titanic)
    counts = table.to_numpy()
    expected = stats.contingency.expected_freq(counts)
    assert shades(table.plot()) == shades_of(((counts - expected) / expected**0.5)[counts > 0])

    fit = results()["loglinear"]
    ax = table.plot(fit=fit, residuals="standardized")
    assert shades(ax) == shades_of(fit.residuals("standardized").fillna(0)[counts.ravel() > 0])
    marks = [len(each.get_offsets()) for each in ax.collections if isinstance(each, PathCollection)]
    assert marks == [4, 4]  # empty, and impossible


def test_a_test_is_shaded_by_its_own_null():
    table = table_of([[200, 50], [50, 200]], [[100, 25], [25, 100]])
    two = mt.two_step_test("x ~ y | z", table)
    plain = {UNSHADED}
    assert set(shades(two.cmi.plot())) == {SHADES[0], SHADES[-1]}
    assert set(shades(two.interaction.plot())) == plain
    assert set(shades(mt.mi_test("x ~ y | z", table, odds_ratio=16).plot())) == plain


def test_a_wide_table_is_drawn_as_a_margin(rng):
    cases = pd.DataFrame(rng.integers(0, 2, (300, 70))).add_prefix("v")
    assert re.search("allowing for the choice .* p = 1.0000", words(mt.xtabs("~ .", cases).plot()))
    cases.loc[:150, "v69"] = cases["v50"]
    table = mt.xtabs("~ .", cases)
    assert edges(table.plot()) >= {"v50", "v69"}
    assert "Summed over v0, v1" in words(table.plot())
    with pytest.raises(mt.DataError, match="tiles"):
        table.plot(variables=table.names)


@pytest.mark.parametrize("names", [list("abcdefgh"), [f"{n} {i}" for n in LONG for i in "12"]])
def test_an_eight_way_mosaic_shows_where_the_misfit_is(names):
    codes = np.indices([2] * 8)
    table = mt.Table(10 + 6 * (codes[1] ^ codes[6] ^ codes[7]), dict.fromkeys(names, (0, 1)))
    fit = mt.loglin("~ .^2", table)
    for ax in (table.plot(), fit.plot(), table.plot(fit=fit)):
        assert {name[-1] for name in edges(ax)} == {names[axis][-1] for axis in (1, 6, 7)}
        assert set(shades(ax)) == {SHADES[0], SHADES[-1]}
        assert re.search(r"3 of 8 variables .* Summed over (.*, ){3}.* and .*\.", words(ax))
        assert not faults(ax)
    assert f"all the variables G² = {fit.deviance:.2f} {fit.df} df" in words(fit.plot())


def test_a_residual_that_the_sums_hide_is_named():
    counts = np.full([2] * 8, 100)
    counts[(1,) * 8] = 165
    ax = mt.loglin("~ .", mt.Table(counts)).plot()
    assert re.search(r"hide a residual of 6\.\d, at x1 = 1, .* x8 = 1\.", words(ax))


def test_the_mosaic_of_a_test_never_sums_over_its_subject():
    ax = mt.mi_test("a ~ h | b + c + d + e + f + g", results()["eight_table"]).plot()
    assert {"a", "h"} <= edges(ax)


def test_pale_tiles_keep_their_sign_and_the_legend_gives_the_test():
    table = mt.Table([[12, 9], [9, 12]])
    ax = table.plot()
    assert shades(ax) == [SHADES[3], SHADES[2], SHADES[2], SHADES[3]]
    test = mt.mi_test("x1 ~ x2", table)
    assert f"G² = {test.deviance:.2f} 1 df {p_equals(test.pvalue)}" in words(ax)


def test_single_cases_are_not_dark_in_a_sparse_mosaic():
    ax = mt.Table(np.eye(20, dtype=int)).plot()
    assert "Deviance residual" in words(ax)
    assert SHADES[-1] not in shades(ax)


def share_in_band(counts):
    ax = mt.loglin("~ .", mt.Table(counts), method="chi2").plot("halfnormal")
    band, dots = ax.collections[:2]
    return band.get_paths()[0].contains_points(dots.get_offsets()).mean()


def test_the_half_normal_band_holds_true_models_however_sparse(rng):
    for mean in (0.3, 30):
        assert np.mean([share_in_band(rng.poisson(mean, (8, 8, 8))) for _ in range(5)]) > 0.85
    assert share_in_band(rng.poisson(rng.uniform(10, 50, (8, 8, 8)))) < 0.2


@pytest.mark.parametrize("kind", ["residuals", "halfnormal", "leverage"])
def test_the_worst_cells_name_their_variables(kind):
    label = results()["eight_fit"].plot(kind).get_legend().get_texts()[0].get_text()
    assert re.findall(r"(\w) = ", label) == list("abcdefgh")


def test_odds_ratios_say_which_level_is_against_which(ucb):
    drawn = words(mt.logit("Admit ~ Gender + Dept", ucb).plot())
    assert "Odds of Admit = Rejected against Admitted" in drawn
    assert "Gender = Female against Male Dept = B against A" in drawn
    drawn = words(mt.logit("vote ~ ns(age, df=2) + selfLR", mt.datasets.load("anes96")).plot())
    assert "selfLR, per unit" in drawn
    assert "left out: ns(age" in drawn


def test_forests_show_the_estimates():
    two, model = results()["two_step"], results()["hostile_logit"]
    ratios = [*two.strata["odds_ratio"], two.mantel_haenszel.estimate]
    for result, expected in [(two, ratios), (model, model.odds_ratios()["odds_ratio"])]:
        assert_allclose([line.get_xdata()[0] for line in result.plot().lines[1:]], expected)


def test_bars_add_up_to_the_information(rng):
    xor = pd.DataFrame(rng.integers(0, 2, (400, 2)), columns=["a", "b"]).eval("y = a != b")
    selection, paired = results()["selection"], mt.mi_select("y ~ .", xor, pairs=True)
    for each in (selection, paired):
        total = each.table.mi(each.response, each.selected)
        assert sum(bar.get_width() for bar in each.identity().plot().patches) == pytest.approx(
            total
        )
        gains = [bar.get_width() for bar in each.plot().patches]
        assert_allclose(gains, each.steps["mi"])
        assert sum(gains) <= total


def test_an_empty_selection_names_the_strongest_candidate(rng):
    data = designs.frame(rng.normal(size=(200, 5)), np.arange(200) % 2)
    selection = mt.mi_select("y ~ .", data, alpha=1e-6)
    assert f"strongest was {selection.missed['term'][0]}: p" in selection.plot().texts[0].get_text()


def test_bins_show_the_response_rate():
    bins, anes = results()["bins"], mt.datasets.load("anes96")
    rates = bins.transform(anes).groupby("income", observed=True)["vote"].mean()
    assert_allclose(bins.plot(columns="income").lines[0].get_xdata(), rates)


def test_the_graph_has_an_edge_for_each_association(titanic):
    assert len(mt.loglin("~ Class*Sex*Age + Sex*Survived", titanic).plot("graph").lines) == 4


def test_labels_are_never_mathematics():
    texts = drawn_texts(results()["hostile_fit"].plot())
    assert {"y_$^$", *HOSTILE[1:]} <= {text.get_text() for text in texts}
    assert not any(text.get_parse_math() for text in texts)


def test_long_labels_that_differ_in_the_middle_stay_distinct():
    levels = [f"{'before ' * 12}{word}{' after' * 12}" for word in ("north", "south")]
    texts = [text.get_text() for text in mt.Table([3, 4], {"a": levels}).plot().texts]
    assert ["north" in texts[0], "south" in texts[1]] == [True, True]


def test_chosen_pairs_keep_their_plot():
    pairs = results()["thirty_pairs"]
    assert len(pairs[pairs["df"] > 0].head(3).plot().patches) == 3
    assert type(pairs[["deviance"]]) is type(pairs.tidy()) is pd.DataFrame


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("loglinear", {"kind": "residual"}, "Did you mean 'residuals'"),
        ("table", {"colour": "red"}, "no option 'colour'"),
        ("table", {"variables": ["Clas"]}, "Did you mean 'Class'"),
        ("table", {"ax": [1, 2]}, "one matplotlib Axes"),
        ("selection", {"kind": "gain_ratio"}, "spfs"),
        ("logit", {"top": 0}, "top must be"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(mt.MitablesError, match=message):
        results()[name].plot(**options)


def test_a_fit_of_other_counts_is_refused(titanic):
    with pytest.raises(mt.DataError, match="other counts"):
        mt.xtabs("~ .", titanic.assign(Freq=titanic["Freq"] + 1)).plot(fit=results()["loglinear"])

"""Forest plots of odds ratios, and the power curve."""

from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy import special

from mitables.association import two_step_words
from mitables.association.power import Power
from mitables.association.two_step import TwoStepTest
from mitables.errors import check_whole
from mitables.inference.independence import Triple
from mitables.kernels.jit import Array
from mitables.models.logit.fit import LogitFit
from mitables.models.odds import curved_terms, level_contrasts
from mitables.models.regression import RegressionFit
from mitables.plots.canvas import (
    BLUE,
    GREY,
    INK,
    MOST_ROWS,
    ORANGE,
    ROW_LETTERS,
    Canvas,
    first,
    legend,
    log_x,
    marker,
)
from mitables.plots.labels import cell_labels, shortened, told_apart
from mitables.summary import in_words

NAMED_CURVES = 3
FARTHEST_RATIO = 1e6
POOLED = "Mantel–Haenszel"
FOREST = ["odds_ratio", "conf_low", "conf_high"]


def strata(test: TwoStepTest, canvas: Canvas, top: int = MOST_ROWS) -> None:
    """The largest strata: their odds ratios if they are 2 × 2, or else their deviances."""
    triple = test._triple
    # A variable may be named as one of the figures is, so the two are parted by position.
    figures = test.strata.iloc[:, len(triple.z) :]
    places = largest_strata(canvas, figures["n"].to_numpy(), figures["df"].to_numpy() > 0, top)
    figures = figures.iloc[places]
    labels = stratum_labels(triple, places)
    title = f"The association of {two_step_words.subject(triple)}"
    if "odds_ratio" not in figures:
        ax = canvas.ready_rows(title, labels, "G² in the stratum")
        ax.barh(np.arange(len(labels)) - 0.19, figures["interaction"], 0.38, color=ORANGE)
        ax.barh(np.arange(len(labels)) + 0.19, figures["partial"], 0.38, color=BLUE)
        ax.axvline(0, color=INK, lw=0.8)
        legend(ax, [(Patch(color=ORANGE), "Interaction"), (Patch(color=BLUE), "Partial")])
        return
    common = test.mantel_haenszel
    rows = np.vstack([figures[FOREST], [common.estimate, common.conf_low, common.conf_high]])
    axis = f"Odds ratio of {two_step_words.contrast(triple)}"
    if test.cmi.origin.are_cases:
        axis += f" ({100 * (1 - test.alpha):g}% interval)"
    forest(canvas.ready_rows(title, [*labels, POOLED], axis), rows, pooled=True)


def largest_strata(canvas: Canvas, sizes: Array, informative: Array, top: int) -> Array:
    """Their places, in order. Those that say nothing of the association are the first to go."""
    check_whole("top", top)
    if sizes.size > top:
        which = "" if informative.all() else ", the informative first"
        canvas.note(f"Shown: the {top} largest of {sizes.size:,} strata{which}.")
    return np.sort(np.lexsort([-sizes, ~informative])[:top])


def stratum_labels(triple: Triple, places: Array) -> list[str]:
    margin = triple.cells.margin(triple.z)
    levels = [
        [scale.levels[code] for scale, code in zip(margin.scales, codes, strict=True)]
        for codes in margin.codes[:, places].T
    ]
    return cell_labels(margin.names, levels)


def odds_ratios(
    model: RegressionFit, canvas: Canvas, level: float = 0.95, top: int = MOST_ROWS
) -> None:
    ratios = model.odds_ratios(level)
    if ratios.empty:
        lacking = "term with an odds ratio" if model.terms else "terms but the intercept"
        return canvas.say(f"The model has no {lacking}.")
    shown = first(ratios.sort_values("pvalue", kind="stable"), top).sort_index()
    if len(shown) < len(ratios):
        canvas.note(f"Shown: the {len(shown)} of {len(ratios):,} with the least p-values.")
    if any(len(term) > 1 for term in model.terms):
        canvas.note("A term within an interaction is at the others' baseline, or zero.")
    if curves := curved_terms(model._design):
        names = in_words(map(model._design.label, curves), NAMED_CURVES)
        canvas.note(f"Curves have no one ratio, and are left out: {names}.")
    labels = _coefficient_labels(model, shown["term"].tolist())
    if "event" in shown:
        events = told_apart(shown["event"], partial(shortened, most=24))
        labels = [f"{event}: {label}" for event, label in zip(events, labels, strict=True)]
    penalty = ", Firth" if isinstance(model, LogitFit) and model.firth else ""
    axis = f"Odds ratio ({100 * level:g}% interval{penalty})"
    forest(canvas.ready_rows(f"Odds of {model._odds_of}", labels, axis), shown[FOREST].to_numpy())


def _coefficient_labels(model: RegressionFit, terms: list[str]) -> list[str]:
    """A level is named with its baseline, and a number with its step."""
    labels = dict(zip(terms, told_apart(terms, partial(shortened, most=ROW_LETTERS)), strict=True))
    for predictor in model._design.predictors:
        if not predictor.is_factor and (column := predictor.column_names(False)[0]) in labels:
            labels[column] += ", per unit"
    contrasts = level_contrasts(model._design)
    shorten = partial(shortened, most=32)
    for variable, group in groupby(contrasts, lambda term: contrasts[term].variable):
        own = list(group)
        levels = [contrasts[own[0]].baseline, *(contrasts[term].level for term in own)]
        baseline, *others = told_apart(levels, shorten)
        for term, level in zip(own, others, strict=True):
            phrase = f"{level} against {baseline}"
            gap = " " if len(f"{variable}{phrase}") < ROW_LETTERS else "\n"
            labels[term] = f"{shortened(variable, ROW_LETTERS)} ={gap}{phrase}"
    return [labels[term] for term in terms]


def power(result: Power, canvas: Canvas) -> None:
    ax = canvas.open(f"Power against the null that {result.null}", height=4.6)
    cases = np.linspace(0, 2.5 * result.n, 200)
    critical = special.chdtri(result.df, result.alpha)
    curve = 1 - special.chndtr(critical, result.df, np.minimum(2 * cases * result.mi, 1e6))
    (line,) = ax.plot(cases, curve, color=BLUE)
    (point,) = ax.plot(result.n, result.power, "o", color=ORANGE, mec=INK)
    ax.axhline(result.alpha, color=GREY, ls="--", lw=0.8)
    ax.set(xlabel="Cases", ylabel=f"Power at α = {result.alpha:g}", ylim=(0, 1.03), xlim=(0, None))
    found = f"{result.power:.3f} at n = {result.n:,}"
    if result.method == "simulated":
        found += ", simulated"
    legend(ax, [(line, "Noncentral χ²"), (point, found)])


def forest(ax: Axes, rows: Array, pooled: bool = False) -> None:
    """Each row is an estimate with its interval. Those beyond the axis point off its end."""
    inside = rows[(rows > 1 / FARTHEST_RATIO) & (rows < FARTHEST_RATIO)]
    low = inside.min(initial=1)
    high = inside.max(initial=1)
    margin = max((high / low) ** 0.08, 1.02)
    low /= margin
    high *= margin
    log_x(ax, low, high)
    ax.axvline(1, color=INK, lw=0.8)
    estimates, lows, highs = np.clip(rows, low, high).T
    places = np.arange(len(rows))
    colours = np.where(pooled & (places == places[-1]), ORANGE, BLUE)
    ax.hlines(places, lows, highs, colours.tolist(), lw=1.4)
    shapes = np.select([estimates == low, estimates == high, colours == ORANGE], list("<>D"), "s")
    for place, (estimate, shape, colour) in enumerate(zip(estimates, shapes, colours, strict=True)):
        if pd.isna(estimate):
            mark_not_estimable(ax, place)
        else:
            ax.plot(estimate, place, shape, color=colour, ms=5.5, clip_on=False, zorder=3)
    ends = [("<", "Zero, or off the scale"), (">", "Infinite, or off the scale")]
    if entries := [(marker(BLUE, shape), words) for shape, words in ends if shape in shapes]:
        legend(ax, entries)


def mark_not_estimable(ax: Axes, place: int) -> None:
    beside = ax.get_yaxis_transform()
    ax.text(0.02, place, "not estimable", transform=beside, va="center", size=7, c="#666")

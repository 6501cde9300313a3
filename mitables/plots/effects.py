"""Forest plots of odds ratios, and the power curve."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy import special

from mitables.association.power import Power
from mitables.association.two_step import TwoStepTest
from mitables.kernels.jit import Array
from mitables.models.logit.fit import LogitFit
from mitables.models.regression import RegressionFit
from mitables.plots.canvas import (
    BLUE,
    GREY,
    INK,
    MOST_ROWS,
    ORANGE,
    Canvas,
    first,
    legend,
    log_x,
    marker,
    shortened,
)
from mitables.summary import in_words

FARTHEST_RATIO = 1e6


def strata(test: TwoStepTest, canvas: Canvas, top: int = MOST_ROWS) -> None:
    """The largest strata: their odds ratios if they are 2 × 2, or else their deviances."""
    triple, frame = test._triple, test.strata
    x, y, z = (in_words(triple.names(axes)) for axes in (triple.x, triple.y, triple.z))
    # A variable may be named as one of the figures is, so the two are parted by position.
    levels, figures = frame.iloc[:, : len(triple.z)], frame.iloc[:, len(triple.z) :]
    figures = first(figures.sort_values("n", ascending=False, kind="stable"), top).sort_index()
    labels = [
        ", ".join(map(str, levels.loc[row].astype(object).fillna("(missing)"))) or "All"
        for row in figures.index
    ]
    title = f"{x} and {y}" + (f", by {z}" if z else "")
    if "odds_ratio" not in figures:
        ax = canvas.rows(title, labels, "G² in the stratum", len(frame))
        ax.barh(np.arange(len(labels)) - 0.19, figures["interaction"], 0.38, color=ORANGE)
        ax.barh(np.arange(len(labels)) + 0.19, figures["partial"], 0.38, color=BLUE)
        ax.axvline(0, color=INK, lw=0.8)
        legend(ax, [(Patch(color=ORANGE), "Interaction"), (Patch(color=BLUE), "Partial")])
        return
    common = test.mantel_haenszel
    rows = figures[["odds_ratio", "conf_low", "conf_high"]].to_numpy()
    rows = np.vstack([rows, [common.estimate, common.conf_low, common.conf_high]])
    if len(frame) > len(labels):
        title += f" (the {len(labels)} largest of {len(frame):,})"
    event, exposed, other = (
        _level(test, *at) for at in [(triple.x, 1), (triple.y, 1), (triple.y, 0)]
    )
    axis = (
        f"Odds ratio of {shortened(x, 16)} = {event}, for {shortened(y, 16)} = {exposed} against "
        f"{other} ({100 * (1 - test.alpha):g}% interval)"
    )
    forest(canvas.rows(title, [*labels, "Mantel–Haenszel"], axis), rows, pooled=True)


def odds_ratios(
    model: RegressionFit, canvas: Canvas, level: float = 0.95, top: int = MOST_ROWS
) -> None:
    ratios = model.odds_ratios(level)
    if ratios.empty:
        lacking = "term with an odds ratio" if model.terms else "terms but the intercept"
        return canvas.say(f"The model has no {lacking}.")
    shown = first(ratios.sort_values("pvalue", kind="stable"), top).sort_index()
    labels: Sequence[str] = shown["term"].tolist()
    if "event" in shown:
        labels = [f"{shortened(e, 16)}: {t}" for e, t in zip(shown["event"], labels, strict=True)]
    penalty = ", Firth" if isinstance(model, LogitFit) and model.firth else ""
    axis = f"Odds ratio ({100 * level:g}% interval{penalty})"
    ax = canvas.rows(f"Odds of {model._odds_of}", labels, axis, len(ratios))
    forest(ax, shown[["odds_ratio", "conf_low", "conf_high"]].to_numpy())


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


def _level(test: TwoStepTest, axes: list[int], place: int) -> str:
    """The first or second occupied level of one side."""
    margin = test._triple.cells.margin(axes)
    codes = margin.codes[:, place]
    levels = (scale.levels[code] for scale, code in zip(margin.scales, codes, strict=True))
    return shortened(", ".join(map(str, levels)), 14)


def forest(ax: Axes, rows: Array, pooled: bool = False) -> None:
    """Each row is an estimate with its interval. Those beyond the axis point off its end."""
    inside = rows[(rows > 1 / FARTHEST_RATIO) & (rows < FARTHEST_RATIO)]
    low, high = inside.min(initial=1), inside.max(initial=1)
    margin = max((high / low) ** 0.08, 1.02)
    low, high = low / margin, high * margin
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

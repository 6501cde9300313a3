"""Plots of selections, identities, bins and pairs."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from mitables.association.identity import Identity, Part
from mitables.binning.bins import Bins
from mitables.errors import MitablesError, check_whole
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.models.summary import LEVEL
from mitables.plots.canvas import (
    BLUE,
    COLOURS,
    FONT,
    GREEN,
    GREY,
    INK,
    MOST_ROWS,
    ORANGE,
    Canvas,
    first,
    legend,
    marker,
)
from mitables.plots.labels import shortened
from mitables.selection.pairs.result import Pairs
from mitables.selection.result import Selection
from mitables.summary import p_equals

Columns: TypeAlias = Hashable | Sequence[Hashable] | None

NOTHING = "Nothing was selected."
MOST_KEYED_CLASSES = 12


def path(selection: Selection, canvas: Canvas, top: int = MOST_ROWS) -> None:
    steps = selection.steps
    if "cycle" in steps:
        steps = steps[steps["cycle"] == "final"]
    if steps.empty:
        return canvas.say(_nothing(selection))
    shown = first(steps, top)
    title = f"Selection for {selection.response}, by {selection.method}"
    places = np.arange(len(shown))
    kept = shown["term"].isin(selection.selected).to_numpy()
    if "action" not in shown:
        ax = canvas.rows(title, shown["term"].tolist(), "Score at entry", len(steps))
        ax.barh(places, shown["score"], 0.7, color=np.where(kept, BLUE, GREY))
        ax.axvline(0, color=INK, lw=0.8)
        if not kept.all():
            legend(ax, [(Patch(color=BLUE), "Selected"), (Patch(color=GREY), "Not kept")])
        return
    dropped = (shown["action"] == "drop").to_numpy()
    labels = [f"{'−' if d else '+'} {term}" for d, term in zip(dropped, shown["term"], strict=True)]
    ax = canvas.rows(title, labels, "Information gained at each step, in nats", len(steps))
    changes = shown["mi"].to_numpy() * np.where(dropped, -1, 1)
    ends = changes.cumsum()
    ax.barh(places, changes, 0.7, ends - changes, color=np.where(dropped, ORANGE, BLUE))
    ax.set_xlim(min(ends.min(), 0), 1.04 * max(ends.max(), 1e-9))
    _beside(ax, [p_equals(pvalue) for pvalue in shown["pvalue"]])
    if dropped.any():
        legend(ax, [(Patch(color=BLUE), "Added"), (Patch(color=ORANGE), "Deleted")])


def _nothing(selection: Selection) -> str:
    if selection.missed.empty:
        return NOTHING
    best = selection.missed.iloc[0]
    return (
        f"{NOTHING}\nThe strongest was {shortened(best['term'], 30)}: {p_equals(best['pvalue'])}."
    )


def gain_ratio(selection: Selection, canvas: Canvas, top: int = MOST_ROWS) -> None:
    steps = selection.steps
    if "gain_ratio" not in steps:
        raise MitablesError(f'Only method="spfs" has a gain ratio, not {selection.method!r}.')
    if steps.empty:
        return canvas.say(NOTHING)
    shown = first(steps, top)
    title = f"SPFS for {selection.response}"
    axis = "Gain ratio of the features so far, I(S; C) / H(S)"
    ax = canvas.rows(title, [f"+ {term}" for term in shown["term"]], axis, len(steps))
    ratios = shown["gain_ratio"]
    places = np.arange(len(shown))
    ax.plot(ratios, places, color=GREY)
    ax.scatter(
        ratios, places, 36, np.where(shown["kept"], BLUE, "white"), edgecolors=BLUE, zorder=3
    )
    if not shown["kept"].all():
        legend(ax, [(marker(BLUE), "Selected"), (marker(BLUE, mfc="white"), "Past the cut")])


def identity(result: Identity, canvas: Canvas, top: int = MOST_ROWS) -> None:
    """A bar for each variable: its Par, or its MI if it is first, and then its Int."""
    check_whole("top", top)
    bars: dict[tuple[Hashable, Hashable], list[Part]] = {}
    for part in result._parts:
        bars.setdefault((part.variable, part.against), []).insert(0, part)
    if not bars:
        return canvas.say("The identity has no terms.")
    shown = list(bars)[:top]
    labels = [x if result.response is not None else _pair(x, y) for x, y in shown]
    about = "" if result.response is None else f" about {result.response}"
    title = f"Information{about}"
    ax = canvas.rows(title, labels, "Nats, given the variables above", len(bars))
    colours = {"MI": GREEN, "Par": BLUE, "Int": ORANGE}
    for place, key in enumerate(shown):
        start = 0.0
        for part in bars[key]:
            face, hatch = (colours[part.kind], None) if part.kept else ("white", "////")
            ax.barh(place, part.test.mi, 0.7, start, fc=face, ec=colours[part.kind], hatch=hatch)
            start += part.test.mi
    ax.set_xlim(0, 1.04 * max(1e-9, *(sum(p.test.mi for p in bars[key]) for key in shown)))
    words = {"MI": "Marginal", "Par": "Partial (Par)", "Int": "Interaction (Int)"}
    kinds = {part.kind for part in result._parts}
    entries = [(Patch(color=colours[kind]), words[kind]) for kind in words if kind in kinds]
    if not all(part.kept for part in result._parts):
        entries.append((Patch(fc="white", ec=INK, hatch="////"), "Not significant"))
    legend(ax, entries)


def bins(result: Bins, canvas: Canvas, columns: Columns = None, top: int = MOST_ROWS) -> None:
    """Each bin's rate of the second class; or its share of each class, if there are more."""
    check_whole("top", top)
    rows = _bin_rows(result, columns, top)
    if not rows:
        return canvas.say("No column was binned.")
    shown = rows[:top]
    if len(rows) > top:  # rather than a column in part
        shown = [row for row in shown if row.column != rows[top].column] or shown
    labels = [row.label for row in shown]
    counts = np.array([row.counts for row in shown])
    totals = counts.sum(axis=1)
    title = f"{result.response}, by bin"
    if result.response is None:
        ax = canvas.rows("Bins", labels, "Cases", len(rows))
        ax.barh(range(len(shown)), totals, 0.7, color=BLUE)
    elif len(result._classes) == 2:
        ax = canvas.rows(title, labels, "", len(rows))
        _rates(ax, result, counts)
    else:
        ax = canvas.rows(title, labels, "Share", len(rows))
        _stack(ax, counts / totals[:, None], result._classes)
    if result.response is not None:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        _beside(ax, [f"n = {total:,.0f}" for total in totals])
    for boundary in np.flatnonzero(np.diff([row.column for row in shown])):
        ax.axhline(boundary + 0.5, color=GREY, lw=0.6)


class _BinRow(NamedTuple):
    column: int
    label: str
    counts: Array  # of each class


def _bin_rows(result: Bins, columns: Columns, top: int) -> list[_BinRow]:
    """The occupied bins. If there are too many, the most significant columns come first."""
    names = list(result._columns)
    if columns is not None:
        wanted = np.ravel(np.array(columns, object))
        names = [names[Names(names).position(name)] for name in wanted]
    elif result.response is not None and sum(map(len, result.labels.values())) > top:
        names = [names[j] for j in np.argsort(result.tidy()["adjusted_pvalue"], kind="stable")]
    rows = []
    for column, name in enumerate(names):
        binned = result._columns[name]
        for label, counts in zip(binned.labels, binned.counts, strict=True):
            if counts.any():
                rows.append(_BinRow(column, f"{shortened(name, 28)}: {label}", counts))
    return rows


def _rates(ax: Axes, result: Bins, counts: Array) -> None:
    places = np.arange(len(counts))
    totals = counts.sum(axis=1)
    rates = counts[:, 1] / totals
    axis = f"Share with {result.response} = {result._classes[1]}"
    if result.origin.are_cases:
        axis += " (95% interval)"
        ax.hlines(places, *wilson_limits(rates, totals), BLUE, lw=1.4)
    ax.plot(rates, places, "o", color=BLUE, ms=5, clip_on=False)
    overall = next(iter(result._columns.values())).counts.sum(axis=0)
    line = ax.axvline(overall[1] / overall.sum(), color=INK, lw=0.8, ls="--")
    ax.set(xlabel=axis, xlim=(0, min(ax.get_xlim()[1], 1)))
    legend(ax, [(line, "All cases")])


def pairs(result: Pairs, canvas: Canvas, top: int = 20) -> None:
    if result.empty:
        return canvas.say("There are no pairs.")
    shown = first(result, top)
    scan = result._caption
    labels = list(map(_pair, shown["first"], shown["second"]))
    joint = scan.by == "joint"
    significant = shown["adjusted_pvalue"] <= LEVEL
    axis = "G² of the pair jointly" if joint else "G² of the interaction"
    ax = canvas.rows(f"Pairs for {scan.response}", labels, axis, len(result))
    lengths = shown["joint_deviance" if joint else "deviance"]
    ax.barh(range(len(shown)), lengths, 0.7, color=np.where(significant, ORANGE, GREY))
    _beside(ax, [f"{df:,} df" for df in shown["joint_df" if joint else "df"]])
    if scan.origin.are_cases:
        found = Patch(color=ORANGE), f"Interacts: adjusted p ≤ {LEVEL:g}"
        legend(ax, [found, (Patch(color=GREY), "No interaction found")])


def _pair(one: object, other: object) -> str:
    return f"{shortened(one, 26)} × {shortened(other, 26)}"


def _beside(ax: Axes, notes: list[str]) -> None:
    """A note at the right of each row."""
    size = min(FONT - 1, float(ax.get_yticklabels()[0].get_fontsize()))
    for place, note in enumerate(notes):
        ax.text(1.02, place, note, transform=ax.get_yaxis_transform(), va="center", size=size)


def _stack(ax: Axes, shares: Array, classes: tuple[Hashable, ...]) -> None:
    from matplotlib import colormaps

    many = len(classes) > len(COLOURS)
    colours = colormaps["viridis"](np.linspace(0, 1, len(classes))) if many else COLOURS
    starts = shares.cumsum(axis=1) - shares
    entries = []
    for j, name in enumerate(classes):
        bars = ax.barh(range(len(shares)), shares[:, j], 0.7, starts[:, j], fc=colours[j], ec="w")
        entries.append((bars[0], name))
    ax.set_xlim(0, 1)
    legend(ax, entries[:: math.ceil(len(entries) / MOST_KEYED_CLASSES)])


def wilson_limits(shares: Array, cases: Array) -> tuple[Array, Array]:
    from statsmodels.stats.proportion import proportion_confint

    return proportion_confint(shares * cases, cases, method="wilson")

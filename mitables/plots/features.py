"""Plots of selections, identities, bins and pairs."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtri

from mitables.association.identity import Identity
from mitables.binning.bins import Bins
from mitables.errors import MitablesError, check_whole
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.plots.canvas import (
    BLUE,
    COLOURS,
    FONT,
    GREY,
    INK,
    MOST_ROWS,
    ORANGE,
    Canvas,
    first,
    legend,
    marker,
    shortened,
)
from mitables.selection.pairs.result import Pairs
from mitables.selection.result import Selection
from mitables.summary import p_equals

NOTHING = "Nothing was selected."


def path(selection: Selection, canvas: Canvas, top: int = MOST_ROWS) -> None:
    steps = selection.steps
    if "cycle" in steps:
        steps = steps[steps["cycle"] == "final"]
    if steps.empty:
        return canvas.say(_nothing(selection))
    shown, title = first(steps, top), f"Selection for {selection.response}, by {selection.method}"
    places, kept = np.arange(len(shown)), shown["term"].isin(selection.selected).to_numpy()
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
    shown, title = first(steps, top), f"SPFS for {selection.response}"
    axis = "Gain ratio of the features so far, I(S; C) / H(S)"
    ax = canvas.rows(title, [f"+ {term}" for term in shown["term"]], axis, len(steps))
    ratios, places = shown["gain_ratio"], np.arange(len(shown))
    ax.plot(ratios, places, color=GREY)
    ax.scatter(
        ratios, places, 36, np.where(shown["kept"], BLUE, "white"), edgecolors=BLUE, zorder=3
    )
    legend(ax, [(marker(BLUE), "Selected"), (marker(BLUE, mfc="white"), "Past the cut")])


def identity(result: Identity, canvas: Canvas, top: int = MOST_ROWS) -> None:
    """A bar for each variable: its Par, or its MI if it is first, and then its Int."""
    check_whole("top", top)
    bars: dict[tuple[Hashable, Hashable], list[Any]] = {}
    for part in result._parts:
        bars.setdefault((part.variable, part.against), []).insert(0, part)
    if not bars:
        return canvas.say("The identity has no terms.")
    shown = list(bars)[:top]
    labels = [x if result.response is not None else _pair(x, y) for x, y in shown]
    about = "" if result.response is None else f" about {result.response}"
    title = f"Information{about}"
    ax = canvas.rows(title, labels, "Nats, given the variables above", len(bars))
    colours = {"MI": COLOURS[2], "Par": BLUE, "Int": ORANGE}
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


def bins(result: Bins, canvas: Canvas, columns: Any = None, top: int = MOST_ROWS) -> None:
    """Each bin's rate of the second class; or its share of each class, if there are more."""
    check_whole("top", top)
    names = list(result._columns)
    if columns is not None:
        wanted = columns if pd.api.types.is_list_like(columns) else [columns]
        names = [names[Names(names).position(name)] for name in wanted]
    elif result.response is not None and sum(map(len, result.labels.values())) > top:
        names = [names[j] for j in np.argsort(result.tidy()["adjusted_pvalue"], kind="stable")]
    rows = [
        (place, f"{shortened(name, 28)}: {label}", counts)
        for place, name in enumerate(names)
        for binned in [result._columns[name]]
        for label, counts in zip(binned.labels, binned.counts, strict=True)
        if counts.any()
    ]
    if not rows:
        return canvas.say("No column was binned.")
    cut = rows[top][0] if len(rows) > top else None  # the column that would be shown in part
    shown = [row for row in rows[:top] if row[0] != cut] or rows[:top]
    owners, labels, counts = map(np.array, zip(*shown, strict=True))
    totals, places, classes = counts.sum(axis=1), np.arange(len(labels)), result._classes
    if result.response is None:
        ax = canvas.rows("Bins", labels.tolist(), "Cases", len(rows))
        ax.barh(places, totals, 0.7, color=BLUE)
    elif len(classes) == 2:
        axis = f"Share with {shortened(result.response, 30)} = {classes[1]} (95% interval)"
        ax = canvas.rows(f"{result.response}, by bin", labels.tolist(), axis, len(rows))
        ax.hlines(places, *_wilson(counts[:, 1], totals), BLUE, lw=1.4)
        ax.plot(counts[:, 1] / totals, places, "o", color=BLUE, ms=5, clip_on=False)
        overall = next(iter(result._columns.values())).counts.sum(axis=0)
        ax.axvline(overall[1] / overall.sum(), color=INK, lw=0.8, ls="--")
        ax.set_xlim(0, min(ax.get_xlim()[1], 1))
    else:
        ax = canvas.rows(f"{result.response}, by bin", labels.tolist(), "Share", len(rows))
        _stack(ax, counts / totals[:, None], classes)
    if result.response is not None:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        _beside(ax, [f"n = {total:,.0f}" for total in totals])
    for boundary in np.flatnonzero(np.diff(owners)):
        ax.axhline(boundary + 0.5, color=GREY, lw=0.6)


def pairs(result: Pairs, canvas: Canvas, top: int = 20) -> None:
    if result.empty:
        return canvas.say("There are no pairs.")
    shown, (response, by, _, _) = first(result, top), result._caption
    labels = list(map(_pair, shown["first"], shown["second"]))
    joint, significant = by == "joint", shown["adjusted_pvalue"] < 0.05
    axis = "G² of the pair jointly" if joint else "G² of the interaction"
    ax = canvas.rows(f"Pairs for {response}", labels, axis, len(result))
    lengths = shown["joint_deviance" if joint else "deviance"]
    ax.barh(range(len(shown)), lengths, 0.7, color=np.where(significant, ORANGE, GREY))
    _beside(ax, [f"{df:,} df" for df in shown["joint_df" if joint else "df"]])
    entries = [(Patch(color=ORANGE), "Interacts: adjusted p < 0.05"), (Patch(color=GREY), "Other")]
    if result._caption.origin.are_cases:
        legend(ax, entries)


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
    starts, entries = shares.cumsum(axis=1) - shares, []
    for j, name in enumerate(classes):
        bars = ax.barh(range(len(shares)), shares[:, j], 0.7, starts[:, j], fc=colours[j], ec="w")
        entries.append((bars[0], name))
    ax.set_xlim(0, 1)
    legend(ax, entries[:: -(-len(entries) // 12)])


def _wilson(events: Array, cases: Array) -> tuple[Array, Array]:
    z = ndtri(0.975)
    reach = z * np.sqrt(events * (cases - events) / cases + z**2 / 4)
    return (events + z**2 / 2 - reach) / (cases + z**2), (events + z**2 / 2 + reach) / (
        cases + z**2
    )

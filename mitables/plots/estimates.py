"""A frame of estimates, as a forest plot or as curves with bands."""

import numpy as np
import pandas as pd

from mitables.effects import LIMITS, Effects
from mitables.plots.canvas import BLUE, COLOURS, MOST_ROWS, Canvas, TooLargeError, first, legend
from mitables.plots.effects import forest, mark_not_estimable
from mitables.plots.labels import LINE_LETTERS, cell_labels

LEGEND_LETTERS = 68


def estimates(effects: Effects, canvas: Canvas, top: int = MOST_ROWS) -> None:
    """Curves if the rows run along a number, and otherwise the first `top` rows."""
    caption = effects._caption
    if effects.empty:
        return canvas.say("There are no estimates.")
    measure = caption.measure.replace("_", " ").capitalize()
    axis = f"{measure} ({100 * caption.level:g}% interval)"
    if caption.along is not None:
        return _curves(effects, canvas, axis)
    shown = first(effects, top)
    labels = _labels(shown[list(caption.labels)])
    ax = canvas.ready_rows(caption.title, labels, axis, len(effects))
    rows = shown[[caption.measure, *LIMITS]].to_numpy(float)
    if caption.measure.endswith("ratio"):
        return forest(ax, rows)
    values, lows, highs = rows.T
    places = np.arange(len(rows))
    ax.hlines(places, lows, highs, BLUE, lw=1.4)
    ax.plot(values, places, "s", color=BLUE, ms=5.5, clip_on=False)
    ax.set_xlim(left=0)
    for place in places[np.isnan(values)]:
        mark_not_estimable(ax, place)


def _curves(effects: Effects, canvas: Canvas, axis: str) -> None:
    caption = effects._caption
    others = [label for label in caption.labels if label != caption.along]
    curves = effects.tidy().groupby(np.array(_labels(effects[others], LEGEND_LETTERS)), sort=False)
    if len(curves) > len(COLOURS):
        raise TooLargeError(
            f"A plot shows {len(COLOURS)} curves at most, not {len(curves)}. Choose some rows."
        )
    ax = canvas.open(caption.title, height=4.6)
    ax.set(xlabel=str(caption.along), ylabel=axis)
    entries = []
    for (label, rows), colour in zip(curves, COLOURS, strict=False):
        rows = rows.sort_values(caption.along)
        along = rows[caption.along].to_numpy()
        ax.fill_between(along, rows["conf_low"], rows["conf_high"], color=colour, alpha=0.18, lw=0)
        (line,) = ax.plot(along, rows[caption.measure], color=colour)
        entries.append((line, label))
    ax.set_ylim(bottom=0)
    if others:
        legend(ax, entries)


def _labels(columns: pd.DataFrame, width: int = LINE_LETTERS) -> list[str]:
    """Each row's values, with the names of the columns that are not phrases already."""
    names = [None if name in ("term", "contrast") else name for name in columns.columns]
    rows = [
        [f"{value:g}" if isinstance(value, float) else value for value in row]
        for row in columns.astype(object).to_numpy()
    ]
    return cell_labels(names, rows, width)

"""Measures of association, with their intervals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mitables.association.measures import words
from mitables.association.measures.catalogue import MEASURES
from mitables.association.measures.result import Association
from mitables.errors import check_choice
from mitables.kernels.jit import Array
from mitables.plots.canvas import BLUE, INK, MOST_ROWS, ORANGE, Canvas
from mitables.plots.effects import (
    POOLED,
    forest,
    largest_strata,
    mark_not_estimable,
    stratum_labels,
)

FIGURES = ["estimate", "conf_low", "conf_high"]


def measures(
    result: Association, canvas: Canvas, measure: str | None = None, top: int = MOST_ROWS
) -> None:
    """One measure in the largest strata. Without strata, all that share the first one's axis."""
    crossing = result._crossing
    term = words.leading_term(crossing) if measure is None else measure
    check_choice("measure", term, list(crossing.tables))
    rows = result.tidy()
    is_ratio = MEASURES[term].is_ratio
    is_pooled = False
    if crossing.is_stratified:
        rows = rows[rows["term"] == term]
        pooled = rows[rows["stratum"] == words.POOLED_STRATUM]
        strata = rows.drop(pooled.index)
        estimable = strata["estimate"].notna().to_numpy()
        places = largest_strata(canvas, crossing.counts.sum(axis=(1, 2)), estimable, top)
        rows = pd.concat([strata.iloc[places], pooled])
        labels = stratum_labels(crossing.triple, places)
        if is_pooled := not pooled.empty:
            labels.append(POOLED)
        axis = _label(term)
    else:
        alike = [name for name in crossing.tables if MEASURES[name].is_ratio == is_ratio]
        rows = rows[rows["term"].isin(alike if measure is None else [term])]
        labels = list(map(_label, rows["term"]))
        axis = "Ratio" if is_ratio else "Estimate"
    if is_ratio or term == "risk_difference":
        axis += f" of {words.contrast(crossing)}"
    if crossing.has_errors:
        axis += f" ({100 * result.level:g}% interval)"
    title = f"The association of {words.subject(crossing)}"
    draw = forest if is_ratio else _linear_forest
    draw(
        canvas.ready_rows(title, labels, axis),
        rows[FIGURES].to_numpy(),
        is_pooled,
    )


def _label(term: str) -> str:
    label = MEASURES[term].label
    return label[0].upper() + label[1:]


def _linear_forest(ax: Axes, rows: Array, pooled: bool = False) -> None:
    ax.axvline(0, color=INK, lw=0.8)
    for place, (estimate, low, high) in enumerate(rows):
        colour, shape = (ORANGE, "D") if pooled and place == len(rows) - 1 else (BLUE, "s")
        ax.hlines(place, low, high, colour, lw=1.4)
        ax.plot(estimate, place, shape, color=colour, ms=5.5)
        if np.isnan(estimate):
            mark_not_estimable(ax, place)

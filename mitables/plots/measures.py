"""Measures of association, with their intervals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mitables.association.measures import words
from mitables.association.measures.catalogue import MEASURES
from mitables.association.measures.result import Association
from mitables.errors import check_choice
from mitables.kernels.jit import Array
from mitables.plots.canvas import BLUE, INK, MOST_ROWS, ORANGE, Canvas, first
from mitables.plots.effects import forest, mark_not_estimable

FIGURES = ["estimate", "conf_low", "conf_high"]


def measures(
    result: Association, canvas: Canvas, measure: str | None = None, top: int = MOST_ROWS
) -> None:
    """One measure in the largest strata. Without strata, all that share the first one's axis."""
    crossing, rows = result._crossing, result.tidy()
    term = words.leading_term(crossing) if measure is None else measure
    check_choice("measure", term, list(crossing.tables))
    is_ratio = MEASURES[term].is_ratio
    title = words.subject(crossing)
    axis = term
    if crossing.is_stratified:
        rows = rows[rows["term"] == term]
        pooled = rows["stratum"] == words.POOLED_STRATUM
        strata = rows[~pooled].assign(n=crossing.counts.sum(axis=(1, 2)))
        largest = first(strata.sort_values("n", ascending=False, kind="stable"), top).sort_index()
        if len(largest) < len(strata):
            title += f" (the {len(largest)} largest of {len(strata):,})"
        rows = pd.concat([largest, rows[pooled]])
        labels = rows["stratum"].tolist()
    else:
        alike = [name for name in crossing.tables if MEASURES[name].is_ratio == is_ratio]
        rows = rows[rows["term"].isin(alike if measure is None else [term])]
        labels = rows["term"].tolist()
        axis = "Ratio" if is_ratio else "Estimate"
    if is_ratio or term == "risk_difference":
        axis += f" of {words.contrast(crossing)}"
    if crossing.has_errors:
        axis += f" ({100 * result.level:g}% interval)"
    draw = forest if is_ratio else _linear_forest
    draw(
        canvas.rows(title, labels, axis),
        rows[FIGURES].to_numpy(),
        labels[-1] == words.POOLED_STRATUM,
    )


def _linear_forest(ax: Axes, rows: Array, pooled: bool = False) -> None:
    ax.axvline(0, color=INK, lw=0.8)
    for place, (estimate, low, high) in enumerate(rows):
        colour, shape = (ORANGE, "D") if pooled and place == len(rows) - 1 else (BLUE, "s")
        ax.hlines(place, low, high, colour, lw=1.4)
        ax.plot(estimate, place, shape, color=colour, ms=5.5)
        if np.isnan(estimate):
            mark_not_estimable(ax, place)

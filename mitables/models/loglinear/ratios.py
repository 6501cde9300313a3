"""A loglinear fit's local odds ratios and rate ratios, with Wald limits."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd

from mitables.effects import LIMITS, Caption, Effects
from mitables.errors import MitablesError, check_probability
from mitables.kernels.jit import Array
from mitables.models.loglinear.coefficients import Coefficients
from mitables.models.loglinear.table_model import TableModel
from mitables.models.odds import odds_ratios
from mitables.summary import in_words
from mitables.tables.odds import Neighbours, error_note

CROSS_PRODUCT = np.array([1.0, -1.0, -1.0, 1.0])


def fitted_odds_ratios(found: Coefficients, a: Hashable, b: Hashable, level: float) -> Effects:
    check_probability("level", level)
    problem = found.problem
    cells = problem.cells
    local = Neighbours.of(cells, a, b)
    terms = [{axis for factor in term for axis in factor.columns} for term in problem.model.terms]
    joining = [axes for axes in terms if axes.issuperset(local.axes)]
    modifiers = [axis for axis in local.rest if any(axis in axes for axes in joining)]
    others = [axis for axis in local.rest if axis not in modifiers]
    sizes = [problem.shape[axis] for axis in modifiers]
    local.check_size(math.prod(sizes))

    corners = _corners(problem, local, modifiers, others)
    figures = found.combinations(corners, CROSS_PRODUCT, level).rename(
        columns={"estimate": "odds_ratio"}
    )
    with np.errstate(over="ignore"):
        figures[["odds_ratio", *LIMITS]] = np.exp(figures[["odds_ratio", *LIMITS]])

    notes = []
    if (figures["std_error"] == 0).any():
        notes.append("A ratio whose std_error is 0 is fixed at 1 by the model, and not estimated.")
    if joining and others:
        same = in_words(cells.names[axis] for axis in others)
        notes.append(f"The model makes each ratio the same at every level of {same}.")
    if problem.has_offset:
        notes.append("The offset is left out, so these are ratios of rate ratios.")
    if figures["odds_ratio"].isna().any():
        notes.append("A blank ratio is not estimable: it rests on cells that are fitted as zero.")
    codes = np.indices(sizes).reshape(len(sizes), math.prod(sizes))
    strata = cells.margin(modifiers).frame(codes)
    return local.effects("Fitted", strata, figures, level, notes)


def _corners(
    problem: TableModel, local: Neighbours, modifiers: list[int], others: list[int]
) -> Array:
    """The four cells of each ratio, at a level of the `others` where all are possible, if any."""
    places = np.arange(problem.counts.size).reshape(problem.shape)
    layers = places.transpose(*others, *modifiers, *local.axes)
    copies = math.prod(problem.shape[axis] for axis in others)
    corners = local.squares(layers.reshape(-1, *layers.shape[-2:])).reshape(copies, -1, 4)
    chosen = problem.allowed[corners].all(axis=2).argmax(axis=0)
    return corners[chosen, np.arange(chosen.size)]


def rate_ratios(found: Coefficients, table: pd.DataFrame, level: float) -> Effects:
    """From the fit's `tidy()`."""
    problem = found.problem
    if not (problem.has_offset or problem.properties.offsets):
        raise MitablesError(
            "The model has no offset, so it has no rates. Add offset(log(exposure)) to the "
            "formula, or use odds_ratios(a, b)."
        )
    rows = odds_ratios(table, found.design).rename(columns={"odds_ratio": "rate_ratio"})
    rows.insert(2, "std_error", table["std_error"])
    origin = problem.cells.origin
    notes = ["Each level is against the first, and a number is for one unit more."]
    if any(len(term) > 1 for term in problem.model.terms):
        notes.append("An interaction is a ratio of rate ratios. Its parts are at the first levels.")
    if rows["rate_ratio"].isna().any():
        notes.append("A blank ratio is not estimable: it is aliased, or rests on no events.")
    notes.append(error_note(rows, origin))
    caption = Caption(
        "Rate ratios", "rate_ratio", ("term",), level, problem.n, origin, tuple(notes)
    )
    return Effects.of(rows.reset_index(drop=True), caption)

"""Which coefficients are the logs of odds ratios."""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from mitables.design.bases import Levels, Line
from mitables.design.design import Design, Places
from mitables.design.predictor import Numbers, Predictor
from mitables.formula.expressions import columns_in
from mitables.summary import MOST_ROWS, in_words


class Contrast(NamedTuple):
    variable: Hashable
    level: Hashable
    baseline: Hashable


def curved_terms(design: Design) -> list[Places]:
    """The terms with a column that cannot move while the others stay, as in x + I(x^2)."""
    inputs = {
        place: frozenset(columns_in(predictor.variable.expression))
        for place, predictor in enumerate(design.predictors)
        if not predictor.is_factor
    }
    uses = Counter(inputs.values())

    def is_curved(place: int) -> bool:
        basis = design.predictors[place].basis
        if not isinstance(basis, Numbers):
            return False
        return not isinstance(basis.curve, Line) or uses[inputs[place]] > 1

    return [term for term in design.terms if any(map(is_curved, term))]


def baselines_in_words(design: Design) -> list[str]:
    """What each level's odds ratio is against."""
    used = sorted({place for term in design.terms for place in term})
    baselines = [
        f"{predictor.name} = {baseline}"
        for predictor in (design.predictors[place] for place in used)
        if (baseline := _baseline(predictor)) is not None
    ]
    if not baselines:
        return []
    return [f"A level's odds ratio is against its baseline: {in_words(baselines, MOST_ROWS)}."]


def level_contrasts(design: Design) -> dict[str, Contrast]:
    """Which level against which, by the name of a main effect's coefficient."""
    phrases = {}
    for predictor in design.predictors:
        if isinstance(predictor.basis, Levels) and (baseline := _baseline(predictor)) is not None:
            levels = zip(
                predictor.column_names(False), predictor.basis.scale.levels[1:], strict=True
            )
            for column, level in levels:
                phrases[column] = Contrast(predictor.name, level, baseline)
    return phrases


def _baseline(predictor: Predictor) -> str | None:
    basis = predictor.basis
    if isinstance(basis, Levels) and basis.coding == "treatment" and basis.scale.size > 1:
        return str(basis.scale.levels[0])
    return None


def odds_ratios(coefficients: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The rows of a `tidy()` that are contrasts, as odds ratios. They keep their index."""
    # The intercept, or the factor that takes its place, gives odds and no ratio of them.
    of_levels = [t for t in design.terms if all(design.predictors[p].is_factor for p in t)]
    left_out = [*of_levels[:1], *curved_terms(design)]
    names = [name for term in left_out for name in design.names[design.spans[term]]]
    odds = coefficients[~coefficients["term"].isin(names)].drop(columns="std_error")
    scaled = ["estimate", "conf_low", "conf_high"]
    with np.errstate(over="ignore"):
        odds[scaled] = np.exp(odds[scaled])
    return odds.rename(columns={"estimate": "odds_ratio"})

"""Which coefficients are the logs of odds ratios."""

from collections import Counter

import numpy as np
import pandas as pd

from mitables.design.bases import Line
from mitables.design.design import Design, Places
from mitables.design.predictor import Numbers
from mitables.formula.expressions import columns_in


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

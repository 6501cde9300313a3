"""The regression on the features that a selection chose."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from mitables.association.identity import identity_of
from mitables.data.column import MOST_NUMERIC_LEVELS
from mitables.data.response import Response
from mitables.design.design import Design, Places, Rows
from mitables.design.predictor import Predictor
from mitables.errors import check_probability
from mitables.models.call import Call
from mitables.models.logit.fit import LogitFit
from mitables.models.logit.read import fit_logit
from mitables.models.sample import Sample
from mitables.selection.model.chosen import Chosen
from mitables.selection.model.interactions import needed_interactions
from mitables.selection.problem import RESPONSE


def fit_model(chosen: Chosen, interactions: bool, alpha: float) -> LogitFit:
    check_probability("alpha", alpha)
    cells = chosen.kept.cells
    learnt = [
        Predictor.of_levels(v, f"C({v.code})" if s.numeric else v.code, codes, s, cells.counts)
        for v, s, codes in list(zip(chosen.kept.variables, cells.scales, cells.codes, strict=True))[
            1:
        ]
    ]
    mains: list[Places] = [(), *((p,) for p in range(len(learnt)))]
    design = Design(tuple(predictor for predictor, _ in learnt), tuple(mains))
    rows = Rows(cells.counts.size, [values for _, values in learnt])
    response = Response(cells.names[0], cells.codes[0], cells.scales[0]).observed(cells.counts)
    sample = Sample(response, design, rows, cells.counts, cells.origin)
    if interactions:
        needed = needed_interactions(sample, alpha, _confirmer(chosen, alpha))
        sample = replace(sample, design=design.with_terms([*mains, *needed]))
    return fit_logit(_call(chosen, sample.design), sample, after_selection=True)


def _confirmer(chosen: Chosen, alpha: float) -> Callable[[Places, float], bool]:
    """The further checks of a term that has passed its tests. They are slow, so they wait."""
    cells = chosen.kept.cells
    identity = cache(lambda: identity_of(cells, True, 0, "rearranged", alpha, chosen.seed))

    def confirms(term: Places, log_level: float) -> bool:
        return len(term) == 2 or identity()._interacts([cells.names[p + 1] for p in term])

    return confirms


def _call(chosen: Chosen, design: Design) -> Call:
    origin, scale = chosen.kept.cells.origin, chosen.kept.cells.scales[RESPONSE]
    response, right = chosen.kept.variables[RESPONSE].code, design.formula
    if scale.numeric and scale.size > MOST_NUMERIC_LEVELS:
        response = f"C({response})"
    scales = zip(chosen.kept.cells.names, chosen.kept.cells.scales, strict=True)
    bins = {name: own.binning for name, own in scales if own.binning}
    options: dict[str, Any] = {"bins": bins} if bins else {}
    options["na"] = chosen.na
    if chosen.freq is not None:
        options["freq"] = chosen.freq
    # Rows that were dropped for columns that the model leaves out must be dropped again.
    others = [name for name in origin.incomplete if name not in chosen.kept.cells.names]
    data = f"data.dropna(subset={others!r})" if others else "data"
    return Call(f"{response} ~ {right}", options, data)

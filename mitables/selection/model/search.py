"""From a selection to the layout of its model: the family, the forms, then the interactions."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

from mitables.kernels.jit import serial_blas
from mitables.models.conditional.likelihood import ConditionalLikelihood
from mitables.models.likelihood import MOST_COEFFICIENTS, Likelihood
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.ordinal.likelihood import CumulativeLikelihood
from mitables.progress import Progress
from mitables.selection.kept import Kept
from mitables.selection.model.cases import Cases
from mitables.selection.model.chosen import Chosen
from mitables.selection.model.interactions import with_interactions
from mitables.selection.model.sampled import design_effect
from mitables.selection.model.shapes import Shapes
from mitables.selection.model.trial import Layout, Trial


class Request(NamedTuple):
    interactions: bool
    alpha: float
    binned: bool


class Found(NamedTuple):
    cases: Cases
    layout: Layout


# So that fit() and identity() search once between them, and a selection's pickle does not grow.
_LATEST: WeakKeyDictionary[Kept, tuple[Request, Found]] = WeakKeyDictionary()


def find_model(chosen: Chosen, request: Request, progress: Progress) -> Found:
    latest, found = _LATEST.get(chosen.kept, (None, None))
    if found is None or latest != request:
        found = _search(chosen, request, progress)
        _LATEST[chosen.kept] = request, found
    return found


@serial_blas
def _search(chosen: Chosen, request: Request, progress: Progress) -> Found:
    cases = Cases.of(chosen, request.binned)
    forms = tuple(feature.simplest for feature in cases.features)
    layouts = [Layout(family, forms) for family in _families(chosen, cases, request.binned)]
    affordable = [layout for layout in layouts if _coefficients(layout, cases) <= MOST_COEFFICIENTS]
    if not (affordable and forms and cases.events):  # its fit will say what is wrong, if anything
        return Found(cases, layouts[0])
    for form in forms:
        form.main.learn()  # which refuses numbers that are too large or too small
    fits = {}
    for layout in affordable:
        start = Trial.of(layout, cases)
        shapes = Shapes(cases, start.quadratic.lanes)
        fits[shapes.chosen(start, progress)] = shapes
    trial = _least_bic(list(fits), cases)
    if request.interactions:
        trial = fits[trial].simplified(with_interactions(trial, cases, request.alpha, progress))
    return Found(cases, trial.layout)


def _least_bic(trials: list[Trial], cases: Cases) -> Trial:
    price = math.log(cases.n)
    if cases.survey is not None and len(trials) > 1:
        null = Trial.of(Layout(LogitLikelihood, ()), cases)
        price *= max(design_effect(null, trial.matrix.T) for trial in trials)
    return min(trials, key=lambda trial: trial.deviance + price * trial.maximum.rank)


def _families(chosen: Chosen, cases: Cases, binned: bool) -> list[type[Likelihood]]:
    scale = cases.response.scale
    if cases.strata is not None:
        return [ConditionalLikelihood]
    if binned or scale.size < 3 or not chosen.kept.is_ordered:
        return [LogitLikelihood]
    if scale.may_be_codes:
        return [CumulativeLikelihood, LogitLikelihood]
    return [CumulativeLikelihood]


def _coefficients(layout: Layout, cases: Cases) -> int:
    sizes = [f.totals.size - 1 if f.numbers is None else 2 - f.is_complete for f in cases.features]
    others = cases.response.scale.size - 1
    if layout.family is LogitLikelihood:
        return (1 + sum(sizes)) * others
    return sum(sizes) + others

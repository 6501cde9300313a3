"""Whether each member still passes, given the others and what they can predict of it."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.selection.problem import Problem
from mitables.selection.stepwise.guard import Guard, discounted, guarded
from mitables.selection.stepwise.members import Member
from mitables.selection.stepwise.model import RIDGE, Model
from mitables.selection.stepwise.scores import Evidence, Scores
from mitables.selection.stepwise.screen import Screen
from mitables.selection.stepwise.shapes import Offer
from mitables.selection.stepwise.terms import Combination

CLEAR = math.log(100)  # a rough test that passes this many times over saves a refit


class Failure(NamedTuple):
    evidence: Evidence
    without: Model


class Standing:
    def __init__(
        self,
        problem: Problem,
        model: Model,
        screen: Screen,
        seeds: Sequence[int],
        members: Mapping[int, Member],
        log_level: float,
    ) -> None:
        self._model, self._members, self._log_level = model, members, log_level
        self._screen = screen
        self._guard = Guard(problem, model, seeds)
        self._covariances = np.linalg.inv(model.information + RIDGE * np.eye(model.width))
        self._offers = {column: member.whole(model) for column, member in members.items()}
        self._targets = {
            column: span_of(offer, model.coefficients[:, model.places(offer.terms)])
            for column, offer in self._offers.items()
        }
        self._suspects = self._guard.suspects(self._targets)

    def failure(self, column: int, was_guarded: bool) -> Failure | None:
        """None if all its terms pass together, or else its first shape or its simplest does."""
        model, member = self._model, self._members[column]
        offer, target = self._offers[column], self._targets[column]
        places = model.places(offer.terms)
        wald = self._wald(places)
        is_clear = self._is_clear(offer, wald, CLEAR)
        is_suspect = column in self._suspects and not (is_clear and was_guarded)
        predict = cache(partial(self._guard.predictions, column, target))
        if is_clear and is_suspect and predict().forests:
            effects = model.coefficients[:, places] @ target.directions.T @ predict().unexplained
            rough = self._guard.rough_statistic(effects)
            is_clear = self._is_clear(offer, discounted(max(wald, rough), rough), 2 * CLEAR)
        if is_clear:
            return None

        without = model.without(offer.column)
        (whole,) = Scores(without, [offer]).calibrated([0])
        if is_suspect and whole.log_paid < self._log_level and predict().forests:
            whole = guarded(without, whole, target, predict().forests)
        if whole.log_paid < self._log_level:
            return None
        first = member.offers[0]
        others = simpler_offers(first, self._screen)
        # Entry guards along a one-step estimate, so without that a column could come and go.
        if len(member.offers) > 1 or (whole.is_guarded and places.size > 1):
            others = [first, *others]
        if first_to_pass(self._guard, without, others, self._log_level):
            return None
        return Failure(whole, without)

    def _wald(self, places: Array) -> float:
        """It understates strong evidence, which is safe here."""
        estimates = self._model.coefficients[:, places, None]
        own = self._covariances[:, places[:, None], places]
        return float((estimates * np.linalg.solve(own, estimates)).sum())

    def _is_clear(self, offer: Offer, statistic: float, margin: float) -> bool:
        df = len(self._model.logits) * sum(term.width for term in offer.terms)
        log_paid = chi2_log_tail(statistic, df) + offer.log_cost
        return self._model.survey is None and bool(log_paid < self._log_level - margin)


def simpler_offers(offer: Offer, screen: Screen) -> list[Offer]:
    """A rich shape can fail by its df or by its search, where a line would pass."""
    simplest = screen.simplest_offer(offer.column)
    return [] if (simplest.shape, simplest.pooled) == (offer.shape, offer.pooled) else [simplest]


def first_to_pass(
    guard: Guard, model: Model, offers: Sequence[Offer], log_level: float
) -> Evidence | None:
    """Of some offers of a column that is not in the model, under the guard."""
    if not offers:
        return None
    scores = Scores(model, offers)
    for place, evidence in enumerate(scores.calibrated(range(len(offers)))):
        if evidence.log_paid < log_level:
            evidence = guard_against(guard, model, evidence, scores.estimates(place))
        if evidence.log_paid < log_level:
            return evidence
    return None


def guard_against(guard: Guard, model: Model, evidence: Evidence, estimates: Array) -> Evidence:
    """The evidence for an offer that is not in the model, less what the members can predict."""
    target = span_of(evidence.offer, estimates)
    forests = guard.predictions(evidence.offer.column, target).forests
    return guarded(model, evidence, target, forests) if forests else evidence


def span_of(offer: Offer, coefficients: Array) -> Combination:
    """The directions of an offer's effects [split, regressor]."""
    if len(coefficients) == 1:
        return Combination(offer.terms, coefficients / (np.linalg.norm(coefficients) or 1))
    _, sizes, directions = np.linalg.svd(coefficients, full_matrices=False)
    return Combination(offer.terms, directions[sizes >= 1e-6 * sizes[0]])

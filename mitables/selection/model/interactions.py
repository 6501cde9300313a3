"""Which interactions a model needs beyond its main effects."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mitables.design.design import Places
from mitables.inference.tails import chi2_log_tail
from mitables.models.likelihood import MOST_COEFFICIENTS as MOST_IN_A_MODEL
from mitables.progress import Progress
from mitables.selection.model.cases import Cases
from mitables.selection.model.sampled import share_left
from mitables.selection.model.trial import Crossing, Layout, Term, Trial, columns_of_terms

ALPHA_SHARES = {2: 0.7, 3: 0.2, 4: 0.1}  # by the number of features in a term
# A held-in variable has a test of its own. Its interactions are further chances for it to seem
# significant, so they get only this much of their level.
HELD_SHARE = 0.25
SCORES_SHARE = 2 / 3  # of a term's level, where it can also be crossed in full
MOST_TERMS = 35  # of one order above the second: the triples of seven features
MOST_COEFFICIENTS = 16  # of one term, as for two factors of five levels; more cannot be read
EVENTS_PER_COEFFICIENT = 5  # of the whole model; with fewer, the tests are too liberal


class _Offer(NamedTuple):
    places: Places
    crossing: Crossing


def with_interactions(trial: Trial, cases: Cases, alpha: float, progress: Progress) -> Trial:
    """Add terms, lowest order first, and then delete any that the rest make needless.

    A term must pass both its score test and its LR test, corrected for the number of terms: in
    sparse tables one or the other is too liberal, but seldom both.
    """
    search = _Search(trial, cases, math.log(alpha))
    count = len(cases.features)
    for order in ALPHA_SHARES:
        if order == 2 or math.comb(count, order) <= MOST_TERMS:
            while search.add_some(order, progress):
                pass
    search.prune(progress)
    return search.trial


class _Search:
    def __init__(self, trial: Trial, cases: Cases, log_alpha: float) -> None:
        self.trial = trial
        self._cases = cases
        self._log_alpha = log_alpha
        self._tried: set[_Offer] = set()
        self._losses: dict[tuple[Layout, Places], float] = {}

    def add_some(self, order: int, progress: Progress) -> bool:
        """Screen every term, and test those that pass: scores first, and the strongest first."""
        offers = [offer for offer in self._offers(order) if offer not in self._tried]
        screened = progress.over("Screening interactions", offers)
        margins = {offer: self._screened(offer) for offer in screened}
        start = self.trial
        passing = [offer for offer in offers if margins[offer] < 0]
        passing.sort(key=lambda each: (each.crossing.in_full, margins[each]))
        for offer in progress.over("Testing interactions", passing):
            if self.trial is start or self._screened(offer) < 0:
                self._tried.add(offer)
                self.trial = self._tested(offer) or self.trial
        return self.trial is not start

    def prune(self, progress: Progress) -> None:
        highest_first = sorted(self.trial.layout.crossings, key=len, reverse=True)
        for places in progress.over("Deleting interactions", highest_first):
            trial, layout = self.trial, self.trial.layout
            if any(set(places) < set(other) for other in layout.crossings):
                continue
            crossing, own = layout.crossings[places], trial.columns_of(places)
            df = int(trial.maximum.estimable[own].sum()) * trial.quadratic.lanes
            is_plain = self._cases.survey is None
            if is_plain and self._margin(trial.quadratic.loss_without(own), df, crossing) < 0:
                continue
            smaller = trial.refitted(layout.without(places))
            if smaller is None:
                continue
            share = share_left(smaller, trial.columns.only(own).values.T)
            loss = share * (smaller.deviance - trial.deviance)
            if self._margin(loss, df, crossing) >= 0:
                self.trial = smaller

    def _offers(self, order: int) -> Iterator[_Offer]:
        layout, count = self.trial.layout, len(self._cases.features)
        for places in combinations(range(count), order):
            log_choices = math.log(math.comb(count, order) / ALPHA_SHARES[order])
            if any(self._cases.features[place].is_held for place in places):
                log_choices -= math.log(HELD_SHARE)
            by_scores, in_full = (_Offer(places, Crossing(each)) for each in (False, True))
            plain, full = (
                self._with(each, layout).crossed(places) for each in (by_scores, in_full)
            )
            if plain.parts == full.parts:
                yield _Offer(places, Crossing(False, log_choices))
            else:
                yield _Offer(places, Crossing(False, log_choices - math.log(SCORES_SHARE)))
                yield _Offer(places, Crossing(True, log_choices - math.log(1 - SCORES_SHARE)))

    def _with(self, offer: _Offer, layout: Layout) -> Layout:
        """With the term and its margins. In full, a scale that has levels is taken by them."""
        places, crossing = offer
        crossings = dict(layout.crossings)
        for order in range(2, len(places) + 1):
            for margin in combinations(places, order):
                if margin not in crossings or crossing.in_full > crossings[margin].in_full:
                    crossings[margin] = crossing
        for place in places if crossing.in_full else ():
            if (levels := self._cases.features[place].levels) is not None:
                layout = layout.with_form(place, levels)
        return replace(layout, crossings=crossings)

    def _null(self, offer: _Offer, larger: Layout) -> Layout:
        """The larger layout, with this term as it is now."""
        present = self.trial.layout.crossings.get(offer.places)
        if present is None:
            return larger.without(offer.places)
        return replace(larger, crossings={**larger.crossings, offer.places: present})

    def _new_terms(self, layout: Layout, places: Places) -> list[Term]:
        """Those within these features that the present model lacks."""
        present = self.trial.layout
        mains = [p for p in places if layout.forms[p] is not present.forms[p]]
        terms = [Term((p,), (layout.forms[p].main,)) for p in mains]
        for order in range(2, len(places) + 1):
            for each in combinations(places, order):
                term = layout.crossed(each)
                if each not in present.crossings or term != present.crossed(each):
                    terms.append(term)
        return terms

    def _screened(self, offer: _Offer) -> float:
        """How far its log p-value promises to lie above its level."""
        trial, quadratic = self.trial, self.trial.quadratic
        terms = self._new_terms(self._with(offer, trial.layout), offer.places)
        if not terms or terms[-1].places != offer.places or not terms[-1].width:
            return math.inf
        width = terms[-1].width
        rank = trial.maximum.rank + sum(term.width for term in terms) * quadratic.lanes
        df = width * quadratic.lanes
        is_large = df > MOST_COEFFICIENTS or rank * EVENTS_PER_COEFFICIENT > self._cases.events
        if is_large and (offer.places not in self._cases.pairs or rank > MOST_IN_A_MODEL):
            return math.inf
        block = np.vstack([term.block(trial.columns.length) for term in terms])
        slope = quadratic.of_columns(block)
        if len(terms) > 1:
            each = np.eye(len(block))
            slope = slope.given(each[:-width]).along(each[-width:])
        test = slope.test
        return self._margin(test.statistic, test.df, offer.crossing)

    def _tested(self, offer: _Offer) -> Trial | None:
        """The model with the term, if it passes."""
        layout = self._with(offer, self.trial.layout)
        null = self._null(offer, layout)
        is_present = null.terms == self.trial.layout.terms
        smaller = self.trial if is_present else self.trial.refitted(null)
        if smaller is None:
            return None
        added = columns_of_terms([layout.crossed(offer.places)], self._cases).values
        score, share = smaller.maximum.score_test(added), share_left(smaller, added.T)
        if self._margin(share * score.statistic, score.df, offer.crossing) >= 0:
            return None
        larger = smaller.refitted(layout)
        if larger is None:
            return None
        gain = smaller.deviance - larger.deviance
        if self._margin(share * gain, score.df, offer.crossing) >= 0:
            return None
        if larger.separates_more_than(self.trial) and not self._is_essential(offer.places, gain):
            return None
        return larger

    def _is_essential(self, places: Places, gain: float) -> bool:
        """Whether its features tell more through the term than the model has of them without it."""
        if places in self._cases.pairs:
            return True
        # One feature tells no more than all of them, and its fit serves many terms.
        subsets = [*combinations(places, 1), places]
        return all(gain > self._loss_without(subset) for subset in subsets)

    def _loss_without(self, places: Places) -> float:
        key = (self.trial.layout, places)
        if key not in self._losses:
            self._losses[key] = self.trial.deviance_without(places) - self.trial.deviance
        return self._losses[key]

    def _margin(self, statistic: float, df: int, crossing: Crossing) -> float:
        return float(chi2_log_tail(statistic, df)) + crossing.log_choices - self._log_alpha

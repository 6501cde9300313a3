"""The identity of a selection: from its table, or from nested logits once its strata run out."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from mitables.association.identity import ORDERS, Identity, Part, identity_of, parts_of_step
from mitables.errors import MitablesError, check_choice, check_probability
from mitables.inference.independence import MITest
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import serial_blas
from mitables.models.maximum import Maximum
from mitables.progress import Progress
from mitables.selection.model.chosen import Chosen
from mitables.selection.model.search import Found, Request, find_model
from mitables.selection.model.trial import Term, columns_of_terms, maximum_of
from mitables.tables.cells import Cells

EVENTS_PER_CELL = 5  # on average, outside the commonest class: the usual rule for a table
MOST_STRATIFYING = 6  # variables; the order is chosen by a test for each pair of them
OTHER_FORMS = 20  # so that all the forms but the simplest add little to a test's level


def selection_identity(chosen: Chosen, order: str, alpha: float) -> Identity:
    check_choice("order", order, ORDERS)
    check_probability("alpha", alpha)
    if chosen.kept.survey is not None:
        raise MitablesError(
            "identity() takes its cases as independent, so it cannot honour survey=. For tests of "
            "the selected features that do, use fit().term_tests()."
        )
    cells, matched = chosen.kept.cells, chosen.kept.matched
    if matched is None and _has_strata(cells):
        identity = identity_of(cells, True, chosen.held, order, alpha, chosen.seed)
        return replace(identity, after_selection=True)
    with Progress(chosen.shows_progress) as progress:
        found = find_model(chosen, Request(True, alpha, False), progress)
        features = found.cases.features
        places = [place for place, feature in enumerate(features) if not feature.is_held]
        if order == "rearranged":
            crossed = {place for places in found.layout.crossings for place in places}
            places.sort(key=lambda place: place not in crossed)
        held = cells.names[1 : 1 + chosen.held]
        parts = tuple(_nested(found, held, places, alpha, progress))
    return Identity(
        cells.names[0],
        found.cases.n,
        alpha,
        found.cases.origin,
        tuple(features[place].variable.name for place in places),
        held,
        parts,
        after_selection=True,
        from_logits=True,
    )


def _has_strata(cells: Cells) -> bool:
    classes, *sizes = cells.shape
    if len(sizes) < 2:
        return True
    events = cells.n - cells.margin([0]).counts.max()
    is_dense = events >= EVENTS_PER_CELL * math.prod(sizes) * (classes - 1)
    return bool(is_dense and len(sizes) <= MOST_STRATIFYING)


@serial_blas
def _nested(
    found: Found, held: tuple[Hashable, ...], places: list[int], alpha: float, progress: Progress
) -> list[Part]:
    """A feature's Par is its main effect, and its Int is its interactions with those before."""
    cases, layout = found
    names = [feature.variable.name for feature in cases.features]
    given = [place for place, feature in enumerate(cases.features) if feature.is_held]
    earlier = held
    chain = _Chain(found, [term for term in layout.terms if set(term.places) <= set(given)])
    parts = []
    for place in progress.over("Fitting nested logits", places):
        own = [t for t in layout.terms if place in t.places and set(t.places) <= {place, *given}]
        mains = [term for term in own if len(term.places) == 1]
        crossed = [term for term in own if len(term.places) > 1]
        form, log_choices = layout.forms[place], 0.0
        if form is not cases.features[place].simplest:
            log_choices = form.log_choices + math.log(OTHER_FORMS)
        partial = chain.add(mains, log_choices, f"{names[place]} has no effect")
        interaction = None
        if crossed:
            log_choices = sum(layout.crossings[term.places].log_choices for term in crossed)
            interaction = chain.add(crossed, log_choices, f"{names[place]} has no interaction")
        parts += parts_of_step(
            names[place], cases.response.name, earlier, interaction, partial, alpha
        )
        given.append(place)
        earlier = (*earlier, names[place])
    return parts


class _Chain:
    """Nested models, each fitted from the last."""

    def __init__(self, found: Found, terms: list[Term]) -> None:
        self._cases, self._layout = found
        self._columns = columns_of_terms(self._layout.terms, self._cases)
        self._terms = terms
        self._maximum = self._fit(None)

    def add(self, terms: list[Term], log_choices: float, null: str) -> MITest:
        """Their likelihood-ratio test, which pays for the choices that led to them."""
        smaller = self._maximum
        self._terms = [*self._terms, *terms]
        self._maximum = self._fit(smaller)
        deviance = max(smaller.deviance - self._maximum.deviance, 0.0)
        df = self._maximum.rank - smaller.rank
        log_pvalue = min(float(chi2_log_tail(deviance, df)) + log_choices, 0.0)
        return MITest(null, deviance, df, log_pvalue, self._cases.n, "chi2")

    def _fit(self, near: Maximum | None) -> Maximum:
        every = self._layout.terms
        kept = np.repeat([term in self._terms for term in every], [term.width for term in every])
        return maximum_of(self._columns.only(kept), self._cases, self._layout.family, near)

"""The identity of a selection."""

from dataclasses import replace

from mitables.association.identity import Identity, identity_of
from mitables.selection.model.chosen import Chosen


def selection_identity(chosen: Chosen, order: str, alpha: float) -> Identity:
    identity = identity_of(chosen.kept.cells, True, chosen.held, order, alpha, chosen.seed)
    return replace(identity, after_selection=True)

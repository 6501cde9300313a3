"""Which of the screened offers get a proper test, and in what order."""

import math
from collections.abc import Iterator

import numpy as np

from mitables.kernels.jit import Array
from mitables.selection.stepwise.screen import Screen
from mitables.selection.stepwise.shapes import Offer
from mitables.selection.stepwise.terms import width_of

SLACK = math.log(3)  # an offer is hopeful if its screen comes this near to passing
OUTSHONE = math.log(10)  # by another shape of a column that passes many times over
MOST_OFFERED = 400  # regressors that are tested on one pass


def finalists(
    screen: Screen, margins: Array, at_once: float, runners_up: int
) -> Iterator[list[Offer]]:
    """The hopeful offers, the best first, and then as many `runners_up` as the last pass holds.

    `margins` [view, column, shape] says how far each log p-value is above its level.
    """
    flat = margins.ravel()
    wanted = min(np.count_nonzero(flat < SLACK) + runners_up, np.count_nonzero(np.isfinite(flat)))
    order = np.argsort(flat.astype(np.float32), kind="stable")[:wanted]
    places = np.transpose(np.unravel_index(order, margins.shape)).tolist()
    offers: list[Offer] = []
    best: dict[int, float] = {}
    width = 0
    for margin, (view, j, shape) in zip(flat[order].tolist(), places, strict=True):
        if best.setdefault(j, margin) < min(margin - OUTSHONE, -2 * OUTSHONE):
            continue
        offers.append(screen.offer(view, j, shape))
        width += width_of(offers[-1].terms)
        if width >= MOST_OFFERED or len(offers) >= at_once:
            yield offers
            if margin >= SLACK:
                return
            offers, width = [], 0
    if offers:
        yield offers

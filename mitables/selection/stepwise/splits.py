"""Any response as nested binary splits of its classes. Their logits are independent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mitables.kernels.jit import Array
from mitables.selection.counting.batch import Batch
from mitables.selection.problem import RESPONSE
from mitables.selection.stepwise.matrix import Matrix, matrix_of
from mitables.selection.stepwise.terms import Regressors, values_of

OUTSIDE = -1
LEAST_DIFFERENCE = 4  # χ² for each df, short of which classes count as alike


class Outcomes(NamedTuple):
    """The rows of a batch that a split is about."""

    batch: Batch
    counts: Array  # [row, side]

    @property
    def places(self) -> Array | slice:
        return slice(None) if self.batch.rows is None else self.batch.rows


@dataclass(frozen=True, eq=False)
class Dichotomy:
    sides: Array  # for each class, 0, 1 or OUTSIDE
    cases: tuple[float, float]
    # Of all the cases. A shift in every cumulative logit moves this split's logit by as much.
    share: float
    strata: int | None = None  # the column within whose levels its events are conditioned on

    @property
    def log_odds(self) -> float:
        return math.log(self.cases[1] / self.cases[0])

    @property
    def log_likelihood(self) -> float:
        return sum(cases * math.log(cases / sum(self.cases)) for cases in self.cases)

    def outcomes(self, batch: Batch) -> Outcomes:
        sides = self.sides.take(batch.column(RESPONSE))
        if sides.min() == OUTSIDE:
            rows = np.flatnonzero(sides != OUTSIDE)
            batch, sides = batch.keep(rows), sides[rows]
        counts = np.empty((batch.size, 2))
        np.multiply(batch.weights, sides, out=counts[:, 1])
        np.subtract(batch.weights, counts[:, 1], out=counts[:, 0])
        return Outcomes(batch, counts)


class SplitRows(NamedTuple):
    outcomes: Outcomes
    design: Matrix


def split_rows(
    splits: Sequence[Dichotomy], terms: Sequence[Regressors], batch: Batch
) -> list[SplitRows]:
    """Each split's rows of the terms. Within strata they will be centred, and so are dense."""
    outcomes = [split.outcomes(batch) for split in splits]
    make = matrix_of if splits[0].strata is None else values_of
    if len(splits) == 1:
        return [SplitRows(own, make(terms, own.batch)) for own in outcomes]
    whole = make(terms, batch)
    return [
        SplitRows(own, whole if own.batch.rows is None else whole.take(own.batch.rows, axis=1))
        for own in outcomes
    ]


def nested_splits(
    totals: Array, ordered: bool, profiles: Array | None = None, strata: int | None = None
) -> list[Dichotomy]:
    """Part the classes again and again: by their `profiles`, or else into halves of the cases.

    A logit fits badly where either side mixes unlike classes.
    """
    order = np.arange(totals.size) if ordered else np.argsort(-totals, kind="stable")
    splits, pending = [], [order[totals[order] > 0]]
    while pending:
        classes = pending.pop(0)
        own = totals[classes]
        parted = None if profiles is None else _unlike_groups(own, profiles[classes])
        is_second = _halves(own) if parted is None else parted
        sides = np.full(totals.size, OUTSIDE, np.int8)
        sides[classes] = is_second
        cases = own[~is_second].sum(), own[is_second].sum()
        splits.append(Dichotomy(sides, cases, own.sum() / totals.sum(), strata))
        pending += [half for half in (classes[~is_second], classes[is_second]) if half.size > 1]
    return splits


def _halves(totals: Array) -> Array:
    """Whether each class is in the later half of the cases."""
    running = np.cumsum(totals)
    return np.arange(totals.size) > np.abs(2 * running[:-1] - running[-1]).argmin()


def _unlike_groups(totals: Array, profiles: Array) -> Array | None:
    """Whether each class is apart from the first, by the best cut of the profiles' main axis."""
    centred = profiles - np.average(profiles, axis=0, weights=totals)
    _, sizes, axes = np.linalg.svd(centred * np.sqrt(totals)[:, None], full_matrices=False)
    if sizes[0] ** 2 < LEAST_DIFFERENCE * (totals.size - 1):
        return None
    positions = centred @ axes[0]
    order = np.argsort(positions, kind="stable")
    below = np.cumsum(totals[order])[:-1]
    between = np.cumsum((totals * positions)[order])[:-1] ** 2 / (below * (totals.sum() - below))
    is_above = np.argsort(order) > between.argmax()
    return is_above != is_above[0]

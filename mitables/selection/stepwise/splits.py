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


def nested_splits(totals: Array, ordered: bool, strata: int | None = None) -> list[Dichotomy]:
    """Halve the cases again and again, with the classes in their order or else by size."""
    order = np.arange(totals.size) if ordered else np.argsort(-totals, kind="stable")
    splits, pending = [], [order[totals[order] > 0]]
    while pending:
        classes = pending.pop(0)
        running = np.cumsum(totals[classes])
        cut = 1 + int(np.abs(2 * running[:-1] - running[-1]).argmin())
        sides = np.full(totals.size, OUTSIDE, np.int8)
        sides[classes] = np.arange(classes.size) >= cut
        cases = running[cut - 1], running[-1] - running[cut - 1]
        splits.append(Dichotomy(sides, cases, running[-1] / totals.sum(), strata))
        pending += [half for half in (classes[:cut], classes[cut:]) if half.size > 1]
    return splits

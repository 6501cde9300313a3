"""The guard against proxies: what the members can predict of a column is no evidence for it.

Whatever the logit misses in the members, a noisy copy of that would supply. So the copy is
predicted from the members by small boosted trees, and is tested again given the prediction.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.likelihood import Cholesky
from mitables.selection.counting.batch import Batch
from mitables.selection.problem import RESPONSE, Problem
from mitables.selection.stepwise import kern as trees
from mitables.selection.stepwise.model import Model, gram
from mitables.selection.stepwise.scores import ALIASED, Evidence, Scores
from mitables.selection.stepwise.terms import Combination, values_of

MOST_CASES = 50_000  # that the trees learn from; the test uses them all
MOST_VALUES = 20_000_000  # of the design on those cases
MOST_TREES = 60
RATE = 0.7
FIRST_PRICE = 14  # in χ², of a fork among a few columns: noise seldom pays it
LATER_PRICE = 7  # once there is something to predict, missing it costs more than fitting noise
PATIENCE = 6  # trees in a row that gain nothing
SEED_SHARES = (0.5, 0.25, 0.75, 0.1, 0.9, 0.4, 0.6)
MISSED = 0.1  # the trees are taken to miss this share of what they took off the evidence


@dataclass(frozen=True, eq=False)
class Forest:
    """It reads `columns` through `bytes`, which pool the rarest levels of those that have many."""

    columns: Sequence[int]
    bytes: Sequence[Array]
    forks: Array  # [tree, fork]: a place among the columns, or -1
    goes_right: Array  # [tree, fork, byte]
    leaves: Array  # [tree, leaf]
    width = 1

    def fill(self, batch: Batch, out: Array) -> None:
        out[:] = 0
        codes = _as_bytes(self.columns, self.bytes, batch)
        trees.add_trees(codes, self.forks, self.goes_right, self.leaves, out[0])


class Guard:
    """For one model. `seeds` are members that may matter only in interactions."""

    def __init__(
        self, problem: Problem, model: Model, seeds: Sequence[int], others: Sequence[int] = ()
    ) -> None:
        self._model = model
        self._columns = sorted({term.column for term in model.terms[1:]})
        share = min(MOST_CASES, MOST_VALUES / model.width) / problem.n
        wanted = [RESPONSE, *self._columns, *others]
        self._batch = batch = problem.counter.sample(wanted, share, problem.settings.seed).all_rows
        scales = [problem.scales[column] for column in self._columns]
        self._bytes = [
            _pooling(batch, c, scale.size) for c, scale in zip(self._columns, scales, strict=True)
        ]
        self._codes = _as_bytes(self._columns, self._bytes, batch)
        self._sizes = np.array([min(scale.size, 256) for scale in scales])
        self._ordered = np.array([s.scores is not None and s.size <= 256 for s in scales])
        self._seeds = [self._columns.index(seed) for seed in seeds if seed in self._columns]
        self._design = values_of(model.terms, batch)
        self._gram = gram(self._design, batch.weights)

    def predictions(self, column: int, target: Combination) -> list[Forest]:
        """What the other members say of each direction, beyond the span of their terms."""
        usable = np.array([j for j, c in enumerate(self._columns) if c != column], np.int64)
        if not usable.size:
            return []
        known = self._model.places([t for t in self._model.terms if not t.involves(column)])
        factor = Cholesky.of(self._gram[known[:, None], known] + ALIASED * np.eye(known.size))

        def unexplained(values: Array) -> Array:
            slopes = np.zeros(len(self._gram))
            slopes[known] = factor.solve((self._design @ (values * self._batch.weights))[known])
            return values - slopes @ self._design

        forests = (
            self._boost(values, usable, unexplained) for values in values_of([target], self._batch)
        )
        return [forest for forest in forests if forest]

    def _boost(
        self, target: Array, usable: Array, unexplained: Callable[[Array], Array]
    ) -> Forest | None:
        weights, nodes = self._batch.weights, np.empty(target.size, np.uint8)
        residuals, whole = unexplained(target), weights @ target**2 / weights.sum()
        seeds = [seed for seed in self._seeds if seed in usable][:2]
        forks: list[Array] = []
        rights: list[Array] = []
        leaves: list[Array] = []
        shares, failures, turn = cycle(SEED_SHARES), 0, 0
        while len(leaves) < MOST_TREES and failures <= (PATIENCE if leaves else len(seeds)):
            noise = weights @ residuals**2 / weights.sum()
            if noise < 1e-10 * whole:
                break
            own, right = np.full(trees.FORKS, -1), np.zeros((trees.FORKS, 256), np.uint8)
            if failures:  # an interaction may show nothing at the root, so force one
                turn += 1
                own[0] = seeds[turn % len(seeds)]
                right[0] = self._above(own[0], next(shares) if leaves else 0.5)
            price = (LATER_PRICE if leaves else FIRST_PRICE) + 2 * math.log(usable.size)
            gain = trees.grow_tree(
                self._codes,
                usable,
                self._sizes,
                self._ordered,
                residuals,
                weights,
                noise,
                price,
                own,
                right,
                nodes,
            )
            if not gain:
                failures += 1
                continue
            failures = 0
            sums, cases = (
                np.bincount(nodes, w, trees.FORKS + 1) for w in (weights * residuals, weights)
            )
            leaves.append(RATE * sums / np.maximum(cases, 1e-300))
            forks.append(own)
            rights.append(right)
            seeds += [j for j in dict.fromkeys(own.tolist()) if j >= 0 and j not in seeds]
            residuals = unexplained(residuals - leaves[-1][nodes])
        if not leaves:
            return None
        scaled = np.array(leaves) / np.abs(leaves).max()
        return Forest(self._columns, self._bytes, np.array(forks), np.array(rights), scaled)

    def _above(self, j: int, share: float) -> Array:
        cases = np.bincount(self._codes[j], self._batch.weights, 256)
        return np.cumsum(cases) - cases / 2 > share * cases.sum()


def guarded(
    model: Model, plain: Evidence, target: Combination, forests: Sequence[Forest]
) -> Evidence:
    """Test the directions in which the evidence lay again, given their predictions."""
    offer = plain.offer
    (again,) = Scores(model, [offer], forests, [[target]]).calibrated([0])
    before, after = math.sqrt(plain.statistic), math.sqrt(min(again.statistic, plain.statistic))
    return Evidence.of(offer, max(after - MISSED * (before - after), 0) ** 2, plain.df)


def _pooling(batch: Batch, column: int, size: int) -> Array:
    if size <= 256:
        return np.arange(size, dtype=np.uint8)
    cases = np.bincount(batch.column(column), batch.weights, size)
    return np.argsort(np.argsort(-cases, kind="stable")).clip(max=255).astype(np.uint8)


def _as_bytes(columns: Sequence[int], tables: Sequence[Array], batch: Batch) -> Array:
    codes = np.empty((len(columns), batch.size), np.uint8)
    for out, column, table in zip(codes, columns, tables, strict=True):
        out[:] = batch.column(column) if table.size <= 256 else table[batch.column(column)]
    return codes

"""The guard against proxies: what the members can predict of a column is no evidence for it.

Whatever the logit misses in the members, a noisy copy of that would supply. So the copy is
predicted from the members by small boosted trees, and is tested again given the prediction.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mitables.binning.grid import FineBins
from mitables.data.scale import MOST_NUMERIC_LEVELS, Scale
from mitables.kernels.jit import Array
from mitables.kernels.trees import BYTES
from mitables.models.likelihood import Cholesky
from mitables.selection.counting.batch import Batch
from mitables.selection.counting.memory import at_most
from mitables.selection.problem import RESPONSE, Problem
from mitables.selection.stepwise.boosting import Booster, Trees
from mitables.selection.stepwise.matrix import gram, matrix_of, stored_width
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.scores import Evidence, Scores
from mitables.selection.stepwise.strata import within
from mitables.selection.stepwise.suspects import SEEDS, are_predictable
from mitables.selection.stepwise.terms import Combination, values_of

MOST_CASES = 25_000  # that the trees learn from; the test uses them all
MOST_VALUES = 20_000_000  # of the design on those cases
MISSED = 0.1  # the trees are taken to miss this share of what they took off the evidence
EXPLAINED = 1e-8  # a direction with no more of its variance left is the other members' own
INDEX_BYTES = 40  # to a standard deviation, so that a byte spans three each way


@dataclass(frozen=True, eq=False)
class Forest:
    """It reads `columns` through `bytes`, and then a linear `index`, which allows oblique forks."""

    columns: Sequence[int]
    bytes: Sequence[Array]  # for each column, the byte of each level
    index: Combination
    trees: Trees
    width = 1

    def fill(self, batch: Batch, out: Array) -> None:
        codes = _as_bytes(self.columns, self.bytes, batch)
        codes[-1] = _index_bytes(values_of([self.index], batch)[0])
        self.trees.predict(codes, out[0])


class Prediction(NamedTuple):
    forests: list[Forest]  # of the directions that have anything to predict
    unexplained: Array  # [direction, case of the guard's sample]


class Guard:
    """For one model. `seeds` are the members that most seem to interact."""

    def __init__(
        self, problem: Problem, model: Model, seeds: Sequence[int], others: Sequence[int] = ()
    ) -> None:
        self._model = model
        matched = [] if problem.matched is None else [problem.matched]
        self._columns = sorted({*matched, *(term.column for term in model.terms[1:])})
        most = min(MOST_CASES, MOST_VALUES / stored_width(model.terms))
        if model.survey or matched:  # a sample of rows would break clusters and strata up
            most = math.inf
        wanted = [RESPONSE, *self._columns, *others]
        sample = at_most(problem.counter, wanted, problem.n, most, problem.settings.seed)
        self._batch = batch = sample.all_rows
        self._shares = batch.weights / batch.weights.sum()
        scales = [problem.scales[column] for column in self._columns]
        self._bytes = [np.arange(min(scale.size, BYTES), dtype=np.uint8) for scale in scales]
        self._codes = _as_bytes(self._columns, self._bytes, batch)
        self._many_levels = {j: scale.size for j, scale in enumerate(scales) if scale.size > BYTES}
        self._ordered = np.array([*map(_is_cut_in_order, scales), True])
        self._seeds = [self._columns.index(seed) for seed in seeds if seed in self._columns]
        self._strata = batch.column(*matched) if matched else None
        self._design = self._centred = matrix_of(model.terms, batch)
        if matched:
            self._centred = self._within(values_of(model.terms, batch))
        self._gram = gram(self._centred, self._shares)

    def _within(self, values: Array) -> Array:
        return values if self._strata is None else within(values, self._strata, self._shares)

    def _clustering(self, residuals: Array) -> float:
        """How many times more the residuals' sums vary than those of independent cases."""
        if self._model.survey is None:
            return 1.0
        weighted = residuals * self._batch.weights
        totals = self._model.survey.totals(weighted)
        return max(float(totals @ totals / (weighted @ residuals)), 1.0)

    def suspects(self, targets: Mapping[int, Combination]) -> set[int]:
        """The members that the others may predict. For the rest, trees would find nothing."""
        seeds = self._seeds[:SEEDS]
        cleared = [column for column in targets if self._columns.index(column) not in seeds]
        if not cleared or len(seeds) < SEEDS or self._many_levels:
            return set(targets)
        owners: list[int] = []
        slopes = []
        for column in cleared:
            target = targets[column]
            own = np.zeros((target.width, len(self._gram)))
            own[:, self._model.places(target.terms)] = target.directions
            known, factor = self._others(column)
            own[:, known] -= factor.solve(self._gram[known] @ own.T).T
            owners += [self._columns.index(column)] * target.width
            slopes.append(own)
        residuals = np.vstack(slopes) @ self._centred
        found = are_predictable(
            self._codes[:-1],
            self._ordered[:-1],
            seeds,
            np.array(owners),
            residuals,
            self._batch.weights,
        )
        return (targets.keys() - cleared) | {self._columns[j] for j in np.array(owners)[found]}

    def _others(self, column: int) -> tuple[Array, Cholesky]:
        """The places of the regressors that do not involve a column, and their Gram's factor."""
        known = self._model.places_without(column)
        return known, Cholesky.of(self._gram[known[:, None], known] + 1e-10 * np.eye(known.size))

    def predictions(self, column: int, target: Combination) -> Prediction:
        """What the other members say of each direction, beyond the span of their terms."""
        usable = [j for j, other in enumerate(self._columns) if other != column]
        directions = self._within(values_of([target], self._batch))
        if not usable:
            return Prediction([], directions)
        terms = [term for term in self._model.terms if not term.involves(column)]
        known, factor = self._others(column)

        def regress(values: Array) -> Array:
            slopes = np.zeros(len(self._gram))
            slopes[known] = factor.solve((self._centred @ (values * self._shares))[known])
            return slopes

        def unexplained(values: Array) -> Array:
            return self._within(values[None])[0] - regress(values) @ self._centred

        forests, seeds = [], [seed for seed in self._seeds if seed in usable] or usable
        for values in directions:
            slopes = regress(values)
            linear = slopes @ self._design
            centre = self._shares @ linear
            residuals = values - self._within(linear[None])[0]
            is_explained = self._shares @ residuals**2 <= EXPLAINED * (self._shares @ values**2)
            values[:] = residuals
            if is_explained:
                continue
            spread = math.sqrt(self._shares @ (linear - centre) ** 2) + EXPLAINED
            codes, tables = self._codes.copy(), list(self._bytes)
            for j in self._many_levels.keys() & usable:
                tables[j] = self._bytes_by_mean(j, values)
                codes[j] = tables[j][self._batch.column(self._columns[j])]
            codes[-1] = _index_bytes((linear - centre) / spread)
            booster = Booster(codes, self._ordered, self._batch.weights, self._clustering(values))
            if trees := booster.fit(values, [*usable, len(codes) - 1], seeds, unexplained):
                slopes[0] -= centre
                index = Combination(terms, slopes[None, known] / spread)
                forests.append(Forest(self._columns, tables, index, trees))
        return Prediction(forests, directions)

    def _bytes_by_mean(self, j: int, values: Array) -> Array:
        """A column with too many levels for a byte has them pooled by their mean value."""
        codes, size = self._batch.column(self._columns[j]), self._many_levels[j]
        cases = np.bincount(codes, self._batch.weights, size)
        means = np.bincount(codes, self._batch.weights * values, size) / (cases + 1)
        return _index_bytes(means / (means.std() + EXPLAINED))

    def rough_statistic(self, effects: Array) -> float:
        """A score statistic for the parts [split, case] of a member's effect that are its own.

        Taking them off the log-odds leaves a model without the member, at no cost of fitting.
        """
        if self._strata is not None:  # whose log-odds are not known
            return 0.0
        statistic = 0.0
        for logit, own in zip(self._model.logits, effects, strict=True):
            outcomes = logit.split.outcomes(self._batch)
            own = own[outcomes.places]
            chances = expit((logit.coefficients @ self._design)[outcomes.places] - own)
            variances = outcomes.batch.weights * chances * (1 - chances)
            residuals = outcomes.counts[:, 1] - outcomes.batch.weights * chances
            spread = max(variances @ own**2, (residuals * own) ** 2 @ (1 / outcomes.batch.weights))
            statistic += max(residuals @ own, 0) ** 2 / max(spread, 1e-300)
        return statistic


def _is_cut_in_order(scale: Scale) -> bool:
    """Dozens of declared levels may be codes, whatever they look like, and part in any way."""
    is_short = scale.scores is not None and scale.size <= MOST_NUMERIC_LEVELS + 1
    return is_short or isinstance(scale.binning, FineBins) or scale.size > BYTES


def _index_bytes(standardised: Array) -> Array:
    return np.rint(standardised * INDEX_BYTES + BYTES // 2).clip(0, BYTES - 1).astype(np.uint8)


def guarded(
    model: Model, plain: Evidence, target: Combination, forests: Sequence[Forest]
) -> Evidence:
    """Test the directions in which the evidence lay again, given their predictions."""
    offer = plain.offer
    (again,) = Scores(model, [offer], forests, [[target]]).calibrated([0])
    statistic = discounted(plain.statistic, again.statistic)
    return Evidence.of(offer, statistic, plain.df)._replace(is_guarded=True)


def discounted(before: float, after: float) -> float:
    """A statistic after the guard, less an allowance for what the trees have missed."""
    root = math.sqrt(min(after, before))
    return max(root - MISSED * (math.sqrt(before) - root), 0) ** 2


def _as_bytes(columns: Sequence[int], tables: Sequence[Array], batch: Batch) -> Array:
    codes = np.empty((len(columns) + 1, batch.size), np.uint8)
    for out, column, table in zip(codes[:-1], columns, tables, strict=True):
        out[:] = batch.column(column) if table.size <= BYTES else table[batch.column(column)]
    return codes

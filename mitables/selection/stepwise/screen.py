"""One pass that roughly tests every shape of every column, from its sums by level."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mitables.data.scale import MOST_NUMERIC_LEVELS
from mitables.kernels import screening
from mitables.kernels.jit import Array
from mitables.selection.counting.batch import Batch, Sums
from mitables.selection.problem import Problem
from mitables.selection.stepwise.matrix import gram
from mitables.selection.stepwise.model import Model, SplitLogit, fits
from mitables.selection.stepwise.shapes import (
    MOST_LEVELS,
    ORDERED_SHARE,
    Offer,
    Shape,
    Shapes,
    standardised,
)
from mitables.selection.stepwise.splits import split_rows
from mitables.selection.stepwise.terms import CodedTerm, values_of

HOPEFUL = math.log(0.1)  # weaker columns wait for a thorough pass
NEGLIGIBLE = 1e-4  # a variance that single-precision sums cannot tell from none
MOST_SUMS = 1 << 22  # in one pass, and so the most that a partition sends


class Screened:
    """The shapes of the columns that are screened, with their levels laid end to end."""

    def __init__(self, columns: Array, shapes: Sequence[Shapes]) -> None:
        self.columns, self.shapes = columns, shapes
        self.place = {column: j for j, column in enumerate(columns.tolist())}
        self.starts = np.cumsum([0, *(each.scale.size for each in shapes)])
        self.lines = np.concatenate([np.empty(0), *(each.line for each in shapes)])
        self.is_grid = np.array([each.is_grid for each in shapes])
        self.log_costs = np.array([each.log_costs for each in shapes])

    @classmethod
    def of(cls, problem: Problem, columns: Array) -> "Screened":
        scales = [problem.scales[column] for column in columns.tolist()]
        shapes = {id(scale): Shapes(scale) for scale in scales}  # columns that are alike share one
        return cls(columns, [shapes[id(scale)] for scale in scales])

    def subset(self, places: Array) -> "Screened":
        return Screened(self.columns[places], [self.shapes[j] for j in places.tolist()])

    def blocks(self, lanes: int) -> Iterator[slice]:
        """Runs of columns whose sums fit one pass."""
        passes = (self.starts[1:] - 1) * lanes // MOST_SUMS
        edges = [0, *(np.flatnonzero(np.diff(passes)) + 1).tolist(), passes.size]
        return map(slice, edges, edges[1:])


class Screen:
    """Tests are [view, column, shape]. An ordered response has two views: pooled, and by split.

    Given the members' `effects` it is thorough: it tries interactions with them, and allows for
    what they share with each line.
    """

    def __init__(
        self,
        model: Model,
        columns: Screened,
        members: Collection[int],
        effects: Sequence[CodedTerm] = (),
    ) -> None:
        self._model, self.columns, self._effects = model, columns, effects
        self._is_member = np.isin(columns.columns, list(members))
        views = 2 if model.is_ordered else 1
        self._tests = np.zeros((views, columns.columns.size, len(Shape)), screening.SCREENED)
        self._weights = np.empty(columns.starts[-1])
        self._likeness = np.zeros((columns.columns.size, len(effects)))
        splits = len(model.logits)
        lanes = 2 * (splits + len(effects) * (1 if model.is_ordered else splits))
        for block in columns.blocks(lanes):
            self._screen(block, lanes)
        self._log_costs = self._costs()
        #: each test's rough log p-value, with what it must pay
        self.log_pvalues = self._tests["log_pvalue"] + self._log_costs

    def hopeful(self, members: Collection[int]) -> Screened:
        """The members, and the columns that are worth screening again before the last pass."""
        least = (self._tests["log_pvalue"] + self._log_choices).min(axis=(0, 2))
        is_kept = (least < HOPEFUL) | np.isin(self.columns.columns, list(members))
        return self.columns.subset(np.flatnonzero(is_kept))

    def weights(self, column: int) -> Array:
        """The information at each of a column's levels."""
        j, starts = self.columns.place[column], self.columns.starts
        return self._weights[starts[j] : starts[j + 1]]

    def likeness(self, member: int) -> Array:
        """The share of the variance of a member's effect that each column's levels account for."""
        return self._likeness[:, [effect.column for effect in self._effects].index(member)]

    def interacting(self, members: Collection[int]) -> list[int]:
        """The members, with those that most seem to interact first."""
        if len(members) < 3:
            return list(members)
        places = [self.columns.place[column] for column in members]
        tests = self._tests[0, places, Shape.INTERACTION]
        partners = [self._effects[choice].column for choice in tests["choice"]]
        pairs = list(zip(partners, members, strict=True))
        order = np.argsort(tests["log_pvalue"].round(4), kind="stable")
        return list(dict.fromkeys(column for i in order for column in pairs[i]))

    def held(self, column: int) -> Offer:
        """How a column that is held in begins: a number as a line, and labels with every level."""
        j = self.columns.place[column]
        shapes = self.columns.shapes[j]
        is_number = shapes.is_grid or (
            shapes.scale.numeric and shapes.scale.size <= MOST_NUMERIC_LEVELS + 1
        )
        return self.offer(0, j, shapes.simplest if is_number else Shape.CURVE, most_levels=None)

    def simplest_offer(self, column: int) -> Offer:
        j = self.columns.place[column]
        return self.offer(0, j, self.columns.shapes[j].simplest)

    def best_offer(self, column: int) -> Offer:
        j = self.columns.place[column]
        view, shape = divmod(int(self.log_pvalues[:, j].round(4).argmin()), len(Shape))
        return self.offer(view, j, shape)

    def offer(self, view: int, j: int, shape: int, most_levels: int | None = MOST_LEVELS) -> Offer:
        column, shapes = int(self.columns.columns[j]), self.columns.shapes[j]
        weights, choice = self.weights(column), self._tests["choice"][view, j, shape]
        name = shapes.name(Shape(shape))
        terms: tuple[CodedTerm, ...]
        match Shape(shape):
            case Shape.LINE:
                terms = (CodedTerm(column, shapes.straight(weights)),)
            case Shape.CURVE:
                terms = (CodedTerm(column, shapes.curved(weights, most_levels)),)
            case Shape.STEP:
                terms = (CodedTerm(column, shapes.step(choice)),)
                if np.isnan(shapes.line[choice]):
                    name = "missing"
            case Shape.INTERACTION:
                (main,) = self.offer(view, j, shapes.simplest).terms
                terms = main, CodedTerm(column, main.basis, self._effects[choice])
        pooled = self._model.is_ordered and view == 0
        log_cost = float(self._log_costs[view, j, shape])
        return Offer(column, Shape(shape), name, terms, log_cost, pooled)

    def _screen(self, block: slice, lanes: int) -> None:
        model, columns, effects = self._model, self.columns, self._effects
        levels = slice(columns.starts[block.start], columns.starts[block.stop])
        starts = columns.starts[block.start : block.stop + 1] - levels.start
        work = partial(
            _sums, model.logits, model.is_ordered, effects, columns.columns[block], starts
        )
        sums, grams = model.counter.total(work, starts.size * (1 + lanes / 8))
        splits, views = len(model.logits), len(grams)
        sums = np.ascontiguousarray(sums.T)
        by_split = sums[:splits], sums[splits : 2 * splits]
        crossed, shared = sums[2 * splits :].reshape(2, views, len(effects), starts[-1])
        residuals, weights = by_split
        if model.is_ordered:
            residuals, weights = (model.shares @ residuals)[None], (model.shares**2 @ weights)[None]
        self._weights[levels] = weights.sum(axis=0)

        lines = columns.lines[levels]
        is_grid, is_member = columns.is_grid[block], self._is_member[block]
        explained = np.empty((views, 0, starts[-1]))
        if effects:
            spread = _Spread.of(grams)
            shared = shared - spread.means[:, :, None] * weights[:, None]
            explained = spread.whitening @ shared
            crossed = (crossed - spread.means[:, :, None] * residuals[:, None]) / spread.deviations
            own = [columns.place[effect.column] - block.start for effect in effects]
            barred = np.full(starts.size - 1, -1)
            for partner, j in enumerate(own):
                if 0 <= j < barred.size:
                    barred[j] = partner
            screening.screen_interactions(
                crossed, residuals, weights, lines, starts, barred, self._tests[0, block]
            )
            between = (shared[0] / spread.deviations[0]) ** 2 / np.maximum(weights[0], 1e-300)
            accounted = np.add.reduceat(between, starts[:-1], axis=1)
            self._likeness[block] = accounted.T / grams[0, 0, 0]
        screening.screen_shapes(
            residuals, weights, explained, lines, starts, is_grid, is_member, self._tests[0, block]
        )
        if model.is_ordered:
            nothing = np.empty((splits, 0, starts[-1]))
            screening.screen_shapes(
                *by_split, nothing, lines, starts, is_grid, is_member, self._tests[1, block]
            )

    @property
    def _log_choices(self) -> Array:
        return np.log(np.maximum(self._tests["choices"], 1))

    def _costs(self) -> Array:
        """A test pays for its share of α, and for the cuts or partners that it chose among."""
        costs = self.columns.log_costs + self._log_choices
        untried = self._tests["choices"] == 0
        costs[:, :, Shape.STEP :][untried[:, :, Shape.STEP :]] = math.inf
        if self._model.is_ordered:
            costs -= np.log([ORDERED_SHARE, 1 - ORDERED_SHARE])[:, None, None]
        return costs


def effect_of(model: Model, column: int, weights: Array) -> CodedTerm:
    """A member's main effect as one score for each level, from the split where it is greatest."""
    terms = [term for term in model.terms_of(column) if term.partner is None]
    effects = model.coefficients[:, model.places(terms)] @ np.vstack([t.basis for t in terms])
    shares = weights / (weights.sum() or 1.0)
    sizes = effects**2 @ shares - (effects @ shares) ** 2
    return CodedTerm(column, standardised(effects[(model.shares * sizes).argmax()], weights)[None])


@dataclass(frozen=True, eq=False)
class _Spread:
    """Of the members' effects under each view's weights."""

    means: Array  # [view, effect]
    deviations: Array  # [view, effect, 1]
    whitening: Array  # [view, direction, effect]

    @classmethod
    def of(cls, grams: Array) -> "_Spread":
        totals = np.maximum(grams[:, :1, :1], 1e-300)
        means = grams[:, 0, 1:] / totals[:, 0]
        centred = grams[:, 1:, 1:] - totals * means[:, :, None] * means[:, None]
        variances = np.diagonal(centred / totals, axis1=1, axis2=2)
        values, vectors = np.linalg.eigh(centred)
        roots = np.sqrt(np.where(values > NEGLIGIBLE * totals[:, 0], values, np.inf))
        deviations = np.sqrt(np.where(variances > NEGLIGIBLE, variances, np.inf))
        return cls(means, deviations[:, :, None], vectors.transpose(0, 2, 1) / roots[:, :, None])


def _sums(
    logits: Sequence[SplitLogit],
    pooled: bool,
    effects: Sequence[CodedTerm],
    columns: Array,
    starts: Array,
    batch: Batch,
) -> Sums:
    """By level: each split's residuals and weights, and then each view's times each effect."""
    residuals, weights = own = np.zeros((2, len(logits), batch.size))
    rows = split_rows([logit.split for logit in logits], logits[0].terms, batch)
    for split, fitted in enumerate(fits(logits, rows)):
        residuals[split, fitted.outcomes.places] = fitted.residuals
        weights[split, fitted.outcomes.places] = fitted.variances
    if pooled:
        shares = np.array([logit.split.share for logit in logits])
        residuals, weights = (shares @ residuals)[None], (shares**2 @ weights)[None]
    values = values_of([logits[0].terms[0], *effects], batch)
    by_view = np.array([residuals, weights], np.float32)
    products = by_view[:, :, None] * values[1:].astype(np.float32)
    lanes = np.vstack([each.reshape(-1, batch.size) for each in (own, products)], dtype=np.float32)
    return batch.level_sums(columns, starts, lanes), np.array([gram(values, w) for w in weights])

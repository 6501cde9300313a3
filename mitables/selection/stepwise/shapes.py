"""The shapes in which a column may act, each with its share of α."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mitables.binning.grid import FineBins
from mitables.data.scale import Scale
from mitables.kernels.jit import Array
from mitables.selection.stepwise.terms import CodedTerm

MOST_LEVELS = 256  # of a candidate's levels, the rest share the baseline with the commonest
KNOTS = (0.02, 0.25, 0.5, 0.75, 0.98)  # shares of the weight; the outer two keep outliers out
ROUNDING = 1e-5  # of summed weights, which must not decide a knot that falls between two bins


class Shape(IntEnum):
    LINE = 0
    CURVE = 1  # a spline, or a value for each level
    STEP = 2
    INTERACTION = 3  # with the effect of a member


# Most effects are nearly monotone. With few levels a step is a curve, and two levels are a line.
_SHARES = {
    "levels": (0, 0.95, 0, 0.05),
    "binary": (0.95, 0, 0, 0.05),
    "short scale": (0.85, 0.1, 0, 0.05),
    "long scale": (0.7, 0.1, 0.15, 0.05),
}
ORDERED_SHARE = 0.75  # for a shift along an ordered response; the rest is for any other change


class Offer(NamedTuple):
    """One way for a column to enter the model, and what its p-value must pay."""

    column: int
    shape: Shape
    name: str
    terms: tuple[CodedTerm, ...]
    log_cost: float
    pooled: bool  # whether it is tested as one shift along an ordered response

    def moved_to(self, copy: int) -> "Offer":
        """The same terms, on a column that has the same levels."""
        terms = tuple(term.reading(copy, self.column) for term in self.terms)
        return self._replace(column=copy, terms=terms)


@dataclass(frozen=True, eq=False)
class Shapes:
    """Of one scale. The `weights` of its levels say where the information is."""

    scale: Scale

    @cached_property
    def line(self) -> Array:
        """Each level's score, or NaN. A number's are normal scores, which no outlier can sway."""
        scale, line = self.scale, np.full(self.scale.size, np.nan)
        if isinstance(scale.binning, FineBins):
            line[: scale.binning.ranks.size] = scale.binning.ranks
        elif scale.size == 2:
            line[:] = 0, 1
        elif self._in_order:
            line[: self._values.size] = self._values / (self._values.std() or 1)
        return line

    @cached_property
    def log_costs(self) -> Array:
        if np.isnan(self.line[0]):
            kind = "levels"
        elif self.scale.size == 2:
            kind = "binary"
        else:
            kind = "short scale" if self.scale.size == 3 else "long scale"
        return np.array([-math.log(share) if share else math.inf for share in _SHARES[kind]])

    @property
    def is_grid(self) -> bool:
        return isinstance(self.scale.binning, FineBins)

    def name(self, shape: Shape) -> str:
        if shape is Shape.CURVE and not self.is_grid:
            return "levels"
        return "levels" if self.scale.size == 2 and shape is Shape.LINE else shape.name.lower()

    @property
    def simplest(self) -> Shape:
        return Shape.CURVE if np.isnan(self.line[0]) else Shape.LINE

    def straight(self, weights: Array) -> Array:
        return standardised(self.line, weights)[None]

    def curved(self, weights: Array, most_levels: int | None = MOST_LEVELS) -> Array:
        if not self.is_grid:
            return self.levels(weights, most_levels)
        values = self._values
        running = np.cumsum(weights[: values.size])
        wanted = (np.array(KNOTS) - ROUNDING) * running[-1]
        knots = np.unique(values[running.searchsorted(wanted)])
        # Beyond the outer knots only the line goes on, so that no outlier has a say.
        hats = np.zeros((knots.size, self.scale.size))
        hats[:, : values.size] = [np.interp(values, knots, hat) for hat in np.eye(knots.size)]
        return np.vstack([self.straight(weights), hats[1:], *self._missing])

    def levels(self, weights: Array, most: int | None = MOST_LEVELS) -> Array:
        commonest = np.argsort(-weights, kind="stable")[1:most]
        indicated = np.sort(commonest[weights[commonest] > 0])
        return (indicated[:, None] == np.arange(weights.size)).astype(float)

    def step(self, first: int) -> Array:
        """From this level up; or, if it is the missing one, that alone."""
        above = np.arange(self.scale.size) >= first
        return (above & (np.isnan(self.line) == np.isnan(self.line[first])))[None].astype(float)

    @property
    def _in_order(self) -> bool:
        return self.scale.scores is not None and len(self.scale.known_levels) > 1

    @cached_property
    def _values(self) -> Array:
        values = np.array(self.scale.scores)[: len(self.scale.known_levels)]
        return values if (np.abs(values) < 1e150).all() else np.arange(values.size, dtype=float)

    @property
    def _missing(self) -> list[Array]:
        return [self.step(self.scale.size - 1)] if self.scale.missing else []


def standardised(scores: Array, weights: Array) -> Array:
    """With missing scores at the mean."""
    known = ~np.isnan(scores)
    shares = weights[known] / (weights[known].sum() or 1.0)
    centred = np.where(known, scores - shares @ scores[known], 0)
    return centred / (math.sqrt(shares @ centred[known] ** 2) or 1)

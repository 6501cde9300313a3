"""How one variable becomes columns: its levels, a line, a polynomial or a natural spline.

Each basis gives [column, row]. Steps are the levels of a variable that was binned.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from mitables.data.scale import Scale
from mitables.errors import DataError
from mitables.kernels.jit import Array

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

CUBIC = 3


@dataclass(frozen=True, eq=False)
class Levels:
    """Indicators. Unless all are wanted, the first is the baseline, or they sum to zero."""

    scale: Scale
    shares: Array  # of the cases at each level, which the code -1 stands for
    coding: str = "treatment"

    @classmethod
    def learn(cls, scale: Scale, codes: Array, weights: Array | None) -> tuple["Levels", Array]:
        """The levels that have cases, and the codes among those."""
        totals = np.bincount(codes, weights, scale.size)
        seen = np.flatnonzero(totals)
        if seen.size < scale.size:
            codes = np.where(totals > 0, np.cumsum(totals > 0) - 1, -1)[codes]
            scale = scale.subset(seen.tolist())
        return cls(scale, totals[seen] / totals.sum()), codes

    def suffixes(self, full: bool) -> list[str]:
        if full:
            return [f"[{level}]" for level in self.scale.levels]
        if self.coding == "sum":
            return [f"[S.{level}]" for level in self.scale.levels[:-1]]
        return [f"[T.{level}]" for level in self.scale.levels[1:]]

    def columns(self, codes: Array, full: bool) -> Array:
        table = np.column_stack([np.eye(self.scale.size), self.shares])
        if not full:
            table = table[:-1] - table[-1] if self.coding == "sum" else table[1:]
        return table.take(codes, axis=1)


@dataclass(frozen=True)
class Line:
    suffixes = ("",)

    def columns(self, numbers: Array) -> Array:
        return numbers[None]


@dataclass(frozen=True, eq=False)
class Polynomial:
    """R's `poly`: orthonormal on the training cases, by a three-term recurrence, or raw powers."""

    degree: int
    centres: Array | None = None
    lengths: Array | None = None  # of the constant, and then of each step before it is normalised

    @classmethod
    def learn(
        cls, label: str, numbers: Array, weights: Array, degree: int = 1, raw: bool = False
    ) -> "Polynomial":
        if raw:
            return cls(degree)
        if (distinct := np.unique(numbers).size) <= degree:
            raise DataError(
                f"{label} needs more than {degree} distinct values, and has {distinct}. Lower the "
                "degree."
            )
        centres, lengths = [], [np.sqrt(weights.sum())]
        previous, current = np.zeros(numbers.size), np.full(numbers.size, 1 / lengths[0])
        for _ in range(degree):
            centres.append(weights @ (numbers * current**2))
            following = (numbers - centres[-1]) * current - lengths[-1] * previous
            lengths.append(np.sqrt(weights @ following**2))
            previous, current = current, following / lengths[-1]
        return cls(degree, np.array(centres), np.array(lengths))

    @property
    def suffixes(self) -> tuple[str, ...]:
        return _numbered(self.degree)

    def columns(self, numbers: Array) -> Array:
        if self.centres is None or self.lengths is None:
            return numbers ** np.arange(1, self.degree + 1)[:, None]
        columns = [np.zeros(numbers.size), np.full(numbers.size, 1 / self.lengths[0])]
        for centre, last, length in zip(self.centres, self.lengths, self.lengths[1:], strict=False):
            columns.append(((numbers - centre) * columns[-1] - last * columns[-2]) / length)
        return np.array(columns[2:])


@dataclass(frozen=True)
class NaturalSpline:
    """R's `ns`: cubic between the knots, and straight beyond the ends."""

    knots: tuple[float, ...]
    ends: tuple[float, float]

    @classmethod
    def learn(
        cls,
        label: str,
        numbers: Array,
        weights: Array,
        df: int = 1,
        knots: tuple[float, ...] | None = None,
        ends: tuple[float, float] | None = None,
    ) -> "NaturalSpline":
        low, high = ends or (numbers.min().item(), numbers.max().item())
        if knots is None:
            inside = (numbers >= low) & (numbers <= high)
            shares = np.linspace(0, 1, df + 1)[1:-1]
            placed = quantiles(numbers[inside], weights[inside], shares) if inside.any() else shares
            knots = tuple(_moved_off(_moved_off(placed, low), high).tolist())
        if low == high or not all(low < knot < high for knot in knots):
            raise DataError(
                f"{label} needs its knots strictly between {low:g} and {high:g}. Its values are "
                "too few or too tied for that many: lower df, or state knots=."
            )
        return cls(knots, (low, high))

    @property
    def suffixes(self) -> tuple[str, ...]:
        return _numbered(len(self.knots) + 1)

    def columns(self, numbers: Array) -> Array:
        inside = np.clip(numbers, *self.ends)
        columns = self._curves(inside)
        if (beyond := numbers != inside).any():
            columns[beyond] += self._curves(inside[beyond], 1) * (numbers - inside)[beyond, None]
        return columns.T

    @cached_property
    def _curves(self) -> "BSpline":
        """The B-splines but the first, combined so as to have no curvature at either end."""
        from scipy.interpolate import BSpline

        low, high = self.ends
        knots = np.array([*[low] * (CUBIC + 1), *self.knots, *[high] * (CUBIC + 1)])
        splines = np.eye(knots.size - CUBIC - 1)[:, 1:]
        curvature = BSpline(knots, splines, CUBIC)(self.ends, 2)
        straight = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
        return BSpline(knots, splines @ straight, CUBIC)


Curve: TypeAlias = Line | Polynomial | NaturalSpline


def quantiles(numbers: Array, weights: Array, shares: Array) -> Array:
    """R's default quantiles, of the cases that the weights count."""
    order = np.argsort(numbers)
    ordered, running = numbers[order], np.cumsum(weights[order] / min(weights.min(), 1))
    ranks = shares * (running[-1] - 1)
    below, above = (
        ordered[np.searchsorted(running, rank, "right").clip(max=ordered.size - 1)]
        for rank in (np.floor(ranks), np.ceil(ranks))
    )
    return below + ranks % 1 * (above - below)


def _moved_off(knots: Array, end: float) -> Array:
    """As in R, knots that ties put on an end move an eighth of the way to the next knot."""
    others = knots[knots != end]
    if not others.size:
        return knots
    nearest = others[np.abs(others - end).argmin()]
    return np.where(knots == end, end + (nearest - end) / 8, knots)


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, count + 1))) if count > 1 else ("",)

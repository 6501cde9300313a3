"""Wild values of a number, infinite ones included, and the bounds that hold them in."""

import math
from typing import NamedTuple

import numpy as np

from mitables.data.intervals import cut_between
from mitables.formula.expressions import Constant, Transform, Variable
from mitables.kernels.jit import Array

# A wild value lies beyond a gap this many times as wide as the range of the others. A heavy
# tail seldom has such a gap.
WILD_GAP = 10
MOST_WILD = 0.02  # of the cases at either end; more are a group of their own
MARGIN = 0.1  # of the range of the others, within which a round bound is sought


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def of(cls, numbers: Array, totals: Array) -> "Bounds":
        """From distinct numbers in order, and the cases at each."""
        few = max(MOST_WILD * totals.sum(), min(totals.min(), 1))  # one case may always be wild
        is_inner = (np.cumsum(totals) > few) & (np.cumsum(totals[::-1])[::-1] > few)
        is_inner &= np.isfinite(numbers)
        inner = np.flatnonzero(is_inner)
        if inner.size < 2:
            inner = np.flatnonzero(np.isfinite(numbers))
        if inner.size < 2:
            return cls()
        high = _last_tame(numbers[inner[0] :], inner[-1] - inner[0])
        low = -_last_tame(-numbers[inner[-1] :: -1], inner[-1] - inner[0])
        margin = MARGIN * (high - low)
        return cls(
            cut_between(low - margin, low, slack=0.5) if low > numbers[0] else -math.inf,
            cut_between(high, high + margin, slack=0.5) if high < numbers[-1] else math.inf,
        )

    def around(self, variable: Variable) -> Variable:
        for function, bound in (("pmax", self.low), ("pmin", self.high)):
            if math.isfinite(bound):
                call = Transform(function, (variable.expression, Constant(bound)))
                variable = Variable(f"{function}({variable.code}, {written(bound)})", call)
        return variable


def _last_tame(rising: Array, inner: int) -> float:
    """The number before the first wild gap that follows the place `inner`."""
    outer = rising[inner:]
    is_wild = np.diff(outer) / WILD_GAP > outer[:-1] - rising[0]
    return float(outer[is_wild.argmax() if is_wild.any() else -1])


def with_stand_ins(numbers: Array) -> Array:
    """With a number beyond the rest in place of each infinity, so that a cut can lie between."""
    finite = numbers[np.isfinite(numbers)]
    reach = np.ptp(finite)
    return numbers.clip(finite[0] - reach, finite[-1] + reach)


def written(number: float) -> str:
    return repr(float(number)).removesuffix(".0")

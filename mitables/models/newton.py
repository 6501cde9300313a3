"""One maximiser for every likelihood: Newton's method, with secant updates between curvatures."""

import math
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from mitables.errors import MitablesError
from mitables.kernels.jit import Array, kernel, serial_blas, summing_kernel
from mitables.kernels.vectors import dot
from mitables.models.likelihood import Cholesky

MOST_STEPS = 1_000
NEARLY = 1e-5  # a gain in log-likelihood that no longer matters
NEEDLESS = 1e-18  # of the log-likelihood: a step that gains less moves log-odds by about 1e-9
# A step by the point's own curvature squares the error, so one that gains less can be the last.
# Under separation this gain is what is left in the cells that are vanishing.
LAST_GAIN = 1e-11
LONGEST_JUMP = 5.0  # in any log-odds, unless they are large already
BRISK = 0.15  # while each step cuts the gain to this share, a new curvature is not worth its cost
REMEMBERED = 20  # secants
MOST_STALLS = 4  # steps that gain no more than rounding, and get no nearer
SUFFICIENT = 1e-4  # Armijo's share of the gain that the slope promises
# A step to the top of a parabola leaves none of the slope; along an exponential tail, as under
# separation, it leaves 0.37. Slopes show this long after rounding has hidden any gain.
TOO_SHORT = 0.3
EXTENDED = 1.5  # a share of a step that only doubling reaches
OVERSHOT = 0.3  # a step that had to be cut to this share calls for damping, as Levenberg's
SETTLED = 0.01  # a gain so small that damping would only slow the last steps


class Position(Protocol):
    """What the maximiser needs of a likelihood at some coefficients. See `likelihood.Point`."""

    @property
    def likelihood(self) -> Any:
        """It has `at(coefficients)`, which gives another position, and `spread`."""

    @property
    def coefficients(self) -> Array: ...

    @property
    def linear(self) -> Array: ...

    @property
    def value(self) -> float: ...

    @property
    def gradient(self) -> Array: ...

    @property
    def curvature(self) -> Array: ...

    @property
    def exact_curvature(self) -> bool: ...


Point = TypeVar("Point", bound=Position)


class ConvergenceError(MitablesError):
    def __str__(self) -> str:
        return (
            "The logit did not converge. Rescale its numeric columns, or take out terms that are "
            "nearly aliased."
        )


class Metric:
    """Turns gradients into steps that keep `held` · coefficients as it is.

    It is a curvature, corrected by the latest secants as in L-BFGS.
    """

    def __init__(self, point: Position, held: Array | None = None) -> None:
        self._held = held
        self._moves = np.empty((REMEMBERED, point.coefficients.size))
        self._falls = np.empty_like(self._moves)
        self._learnt = 0
        self.renew(point)

    def renew(self, point: Position, damping: float = 0.0) -> None:
        """Take this point's curvature. Damping shortens steps where it is nearly flat."""
        curvature = point.curvature
        if damping:
            curvature = curvature + damping * point.likelihood.spread
        self.factor = Cholesky.of(curvature)
        self._stretch = 1.0
        if self._held is not None:
            direction = self.factor.solve(self._held)
            # The cheapest way to move the held value by one.
            self.tangent = direction / (self._held @ direction)

    def forget(self) -> None:
        self._learnt = 0

    def learn(self, move: Array, fall: Array, rescale: bool) -> None:
        """Take in that the gradient fell by so much over a move.

        With `rescale`, take it that the curvature has changed alike in other directions.
        """
        bend = move.dot(fall)
        if bend > 0:
            slot = self._learnt % REMEMBERED
            self._moves[slot] = move
            self._falls[slot] = fall
            self._learnt += 1
            if rescale:
                self._stretch = bend / fall.dot(self.factor.solve(fall))

    def step(self, gradient: Array) -> Array:
        gradient, shares = _unwind(self._moves, self._falls, self._learnt, gradient)
        if self._held is None:
            step = self.factor.solve(gradient)
        else:
            step = self.factor.solve(gradient - self._held * self.tangent.dot(gradient))
            step -= self.tangent * self._held.dot(step)
        return _rewind(self._moves, self._falls, self._learnt, shares, self._stretch, step)


@kernel
def _unwind(moves: Array, falls: Array, learnt: int, gradient: Array) -> tuple[Array, Array]:
    """What the secants leave of a gradient, from the latest back, and the share that each took."""
    left = gradient.copy()
    shares = np.empty(len(moves))
    for secant in range(learnt - 1, max(learnt - len(moves), 0) - 1, -1):
        slot = secant % len(moves)
        shares[slot] = dot(moves[slot], left) / dot(moves[slot], falls[slot])
        for j in range(left.size):
            left[j] -= shares[slot] * falls[slot, j]
    return left, shares


@kernel
def _rewind(
    moves: Array, falls: Array, learnt: int, shares: Array, stretch: float, plain: Array
) -> Array:
    """The curvature's own step, stretched, with each secant's part put back."""
    step = plain * stretch
    for secant in range(max(learnt - len(moves), 0), learnt):
        slot = secant % len(moves)
        share = shares[slot] - dot(falls[slot], step) / dot(moves[slot], falls[slot])
        for j in range(step.size):
            step[j] += share * moves[slot, j]
    return step


@dataclass(frozen=True, eq=False)
class Summit(Generic[Point]):
    """Where a climb stopped, and the step that it would take next."""

    point: Point
    step: Array
    gain: float  # twice what that step is expected to add


@serial_blas
def maximise(start: Point, tolerance: float = 1e-14, patience: int = 0) -> Point:
    """Climb to the maximum, or towards the supremum, until a step would gain under `tolerance`.

    Where a curvature is dear, the first `patience` steps that are slow do without a new one.
    """
    if not math.isfinite(start.value):
        raise ConvergenceError
    summit = climb(start, Metric(start), tolerance, patience)
    if abs(summit.gain) < NEEDLESS * abs(summit.point.value):
        return summit.point
    last = start.likelihood.at(summit.point.coefficients + summit.step)
    return last if last.value >= summit.point.value - _rounding(summit.point) else summit.point


def climb(point: Point, metric: Metric, tolerance: float, patience: int = 0) -> Summit[Point]:
    """Climb from a point whose value is finite, in the directions that the metric allows."""
    previous = least = math.inf
    stalls = 0
    share = 1.0  # of the latest step that was taken
    damping = 0.0
    for _ in range(MOST_STEPS):
        if not point.exact_curvature:  # it costs little beside a penalty's value
            metric.renew(point, damping)
        step = metric.step(point.gradient)
        gain = float(point.gradient.dot(step))
        is_slow = bool(damping) or abs(gain) > max(BRISK * previous, tolerance)
        if is_slow and patience and not damping:
            patience -= 1
            is_slow = False
        # Along a tail the curvature falls so fast that an old one would hide any gain.
        is_slow |= share > EXTENDED
        if is_slow and point.exact_curvature:
            metric.renew(point, damping)
            metric.forget()
            step = metric.step(point.gradient)
            gain = float(point.gradient.dot(step))
        is_newtons = is_slow and point.exact_curvature
        is_done = abs(gain) < max(tolerance, LAST_GAIN if is_newtons else 0)
        is_done |= stalls >= MOST_STALLS and gain < NEARLY
        if is_done and not (damping and point.exact_curvature):  # damping understates the gain
            return Summit(point, step, gain)
        following = _search_line(point, step, gain, may_extend=is_newtons)
        if following is None:
            metric.renew(point, damping)
            metric.forget()
            step = metric.step(point.gradient)
            gain = float(point.gradient.dot(step))
            following = _search_line(point, step, gain)
        if following is None:
            break
        if gain > least / 2 and following.value - point.value <= _rounding(point):
            stalls += 1
        least = min(least, gain)
        previous = gain
        move = following.coefficients - point.coefficients
        metric.learn(move, point.gradient - following.gradient, point.exact_curvature)
        share = move.dot(point.gradient) / gain
        if 0 < share < OVERSHOT and gain > NEARLY:  # add the curvature that was found missing
            damping += (1 - share) * share * gain / (move @ point.likelihood.spread @ move)
        else:
            damping = damping / 10 if gain > SETTLED else 0.0
        point = following
    if not gain < NEARLY:
        raise ConvergenceError
    return Summit(point, np.zeros_like(step), 0.0)


@summing_kernel
def _longest_share(before: Array, after: Array) -> float:
    """How much of a step may be taken: a leap can land where the curvature is all rounding."""
    reach = jump = 0.0
    for old, new in zip(before.ravel(), after.ravel()):  # noqa: B905 (numba has no `strict`)
        reach = max(reach, abs(old))
        jump = max(jump, abs(new - old))
    return max(LONGEST_JUMP, reach / 2) / max(jump, 1e-100)


def _rounding(point: Position) -> float:
    return 1e-13 * (abs(point.value) + 1)


def _rises(point: Position, step: Array, least_slope: float = 0.0) -> bool:
    return math.isfinite(point.value) and point.gradient.dot(step) > least_slope


def _search_line(point: Point, step: Array, gain: float, may_extend: bool = False) -> Point | None:
    """A higher point along the step, or None if rounding hides any gain."""

    def along(share: float) -> Point:
        return point.likelihood.at(point.coefficients + share * step)

    if not 0 < gain < math.inf:
        return None
    following = along(1)
    longest = _longest_share(point.linear, following.linear)
    share = min(1.0, longest)
    if share < 1:
        following = along(share)
    noise = _rounding(point)
    if may_extend and _rises(following, step, TOO_SHORT * gain):
        while 2 * share <= longest:
            further = along(2 * share)
            if not (further.value > following.value + noise or _rises(further, step)):
                break
            share *= 2
            following = further
        return following
    for _ in range(30 if gain > NEARLY else 4):
        if following.value - point.value >= SUFFICIENT * share * gain - noise:
            return following
        share /= 2
        following = along(share)
    return None

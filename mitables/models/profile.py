"""A coefficient's interval and test, from one profile of the likelihood."""

import math
from dataclasses import dataclass

from mitables.kernels.jit import Array, serial_blas
from mitables.models.likelihood import Point
from mitables.models.newton import ConvergenceError, Metric, climb

PRECISE = 1e-5  # the gain left to a climb, most of which its last step is known to add
ROUGH = 0.03  # the same, while the limit is still far off
CLOSE = 3e-3  # a miss in the likelihood root, which one more Newton step squares
NEWTON_TRIES = 8
MOST_STAGES = 30
MOST_DOUBLINGS = 12  # beyond which the profile is taken to be flat


@dataclass(frozen=True)
class Profiled:
    low: float
    high: float
    statistic: float  # twice the fall in the likelihood at zero


@serial_blas
def profile(best: Point, contrast: Array, z: float) -> Profiled:
    """Where the likelihood root of contrast · coefficients is ∓z, and its square at zero.

    A penalised profile need not fall steadily. So zero is visited first, and the limit is sought
    on the side of it that its test calls for: the two cannot disagree.
    """
    estimate = float(contrast @ best.coefficients)
    outward = math.copysign(1, estimate)
    towards_zero = _Side(best, -outward * contrast)
    zero = towards_zero.approach(abs(estimate))
    if zero.distance < abs(estimate) and zero.root <= z:
        raise ConvergenceError
    if zero.root > z:
        near = towards_zero.limit(z, 0, zero.distance)
    else:
        near = towards_zero.limit(z, zero.distance, math.inf)
    far = _Side(best, outward * contrast).limit(z, 0, math.inf)
    low, high = sorted([estimate - outward * near, estimate + outward * far])
    return Profiled(low, high, zero.root**2)


@dataclass(frozen=True, eq=False)
class _Station:
    """The best fit with the contrast held at some distance above its estimate."""

    distance: float
    coefficients: Array
    tangent: Array  # how they move with the distance
    root: float  # of twice the fall in the likelihood
    slope: float  # of the root
    is_precise: bool


class _Side:
    """The profile as a contrast rises from its estimate."""

    def __init__(self, best: Point, contrast: Array) -> None:
        self._best = best
        self._contrast = contrast
        self._metric = Metric(best, contrast)
        tangent = self._metric.tangent
        self._error = math.sqrt(contrast @ self._metric.factor.solve(contrast))
        self._stations = [_Station(0, best.coefficients, tangent, 0, 1 / self._error, True)]

    def limit(self, z: float, inner: float, outer: float) -> float:
        """The distance between these two at which the root is z."""
        known = [each for each in self._stations if inner <= each.distance <= outer]
        station = min(known, key=lambda each: abs(each.root - z))
        for _ in range(NEWTON_TRIES):
            miss = z - station.root
            distance = station.distance + miss / max(station.slope, 1e-100)
            distance = min(distance, 3 * max(station.distance, z * self._error))
            if not inner < distance < outer:
                break
            if abs(miss) < CLOSE and station.is_precise:
                return distance
            station = self.visit(distance, PRECISE if abs(miss) < 0.3 else ROUGH)
        return self._bracketed_limit(z, inner, outer)

    def _bracketed_limit(self, z: float, inner: float, outer: float) -> float:
        from scipy.optimize import brentq

        known = [s for s in self._stations if s.is_precise and inner <= s.distance <= outer]
        outer = min((s.distance for s in known if s.root > z), default=math.inf)
        inner = max(s.distance for s in known if s.root <= z and s.distance < outer)
        for _ in range(MOST_DOUBLINGS):
            if outer < math.inf:
                return brentq(
                    lambda d: self.visit(d).root - z, inner, outer, xtol=1e-5 * self._error
                )
            further = self.visit(2 * max(inner, self._error))
            if further.root > z:
                outer = further.distance
            else:
                inner = further.distance
        return math.inf

    def visit(self, distance: float, tolerance: float = PRECISE) -> _Station:
        station = self.approach(distance, tolerance)
        if station.distance != distance:
            raise ConvergenceError
        return station

    def approach(self, distance: float, tolerance: float = PRECISE) -> _Station:
        """Go there from the nearest station, in stages if it is too far for one leap.

        It stops short where probabilities underflow, by which time the likelihood is negligible.
        """
        origin = min(self._stations, key=lambda s: (abs(s.distance - distance), not s.is_precise))
        if origin.distance == distance and origin.is_precise:
            return origin
        target = distance
        for _ in range(MOST_STAGES):
            station = self._leap(origin, target, tolerance if target == distance else ROUGH)
            if station is None:
                target = (origin.distance + target) / 2
                continue
            self._stations.append(station)
            if target == distance:
                return station
            stride = 2 * (target - origin.distance)
            origin = station
            target = distance if abs(stride) >= abs(distance - target) else target + stride
        return origin

    def _leap(self, origin: _Station, distance: float, tolerance: float) -> _Station | None:
        move = (distance - origin.distance) * origin.tangent
        start = self._best.likelihood.at(origin.coefficients + move)
        if not math.isfinite(start.value):
            return None
        metric = self._metric
        try:
            summit = climb(start, metric, tolerance)
        except ConvergenceError:
            self._metric = Metric(self._best, self._contrast)
            return None
        fall = 2 * (self._best.value - summit.point.value) - summit.gain
        root = math.sqrt(max(fall, 0))
        slope = -float(summit.point.gradient @ metric.tangent) / max(root, 1e-100)
        coefficients = summit.point.coefficients + summit.step
        is_precise = summit.gain < PRECISE
        return _Station(distance, coefficients, metric.tangent, root, slope, is_precise)

"""A coefficient's interval and test, from one profile of the likelihood."""

import math
from dataclasses import dataclass

import numpy as np

from mitables.kernels.jit import Array, serial_blas
from mitables.models.likelihood import Point
from mitables.models.newton import LONGEST_JUMP, ConvergenceError, Metric, climb

PRECISE = 1e-5  # the gain left to a climb, most of which its last step is known to add
ROUGH = 0.03  # the same, while the limit is still far off
CLOSE = 3e-3  # a miss in the likelihood root, which one more Newton step squares
NEAR = 0.3  # a miss from which one Newton step may come that close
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

    A penalised profile need not fall steadily. If its height at zero contradicts the limit found
    first, the limit is sought again on the other side of zero, so the two cannot disagree.
    """
    estimate = float(contrast @ best.coefficients)
    outward = math.copysign(1, estimate)
    towards_zero = _Side(best, -outward * contrast, z)
    near = towards_zero.limit(beyond=0)
    zero = towards_zero.approach(abs(estimate))
    if zero.distance >= near and zero.root <= z:  # the profile rises again
        near = towards_zero.limit(beyond=zero.distance)
    elif zero.distance < near and zero.root > z:  # it dips on the way
        near = towards_zero.limit(beyond=0, within=zero.distance)
    if zero.distance < abs(estimate) and zero.root <= z:
        raise ConvergenceError
    far = _Side(best, outward * contrast, z).limit(beyond=0)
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

    def __init__(self, best: Point, contrast: Array, z: float) -> None:
        self._z = z
        self._best = best
        self._contrast = contrast
        self._metric = Metric(best, contrast)
        tangent = self._metric.tangent
        error = math.sqrt(contrast @ self._metric.factor.solve(contrast))
        # At a supremum the standard error is vast, and no guide to the length of a stride.
        moved = best.likelihood.at(best.coefficients + tangent).linear - best.linear
        longest = max(np.abs(best.linear).max(), LONGEST_JUMP) / np.abs(moved).max()
        self._error = min(error, float(longest))
        self._stations = [_Station(0, best.coefficients, tangent, 0, 1 / self._error, True)]

    def limit(self, beyond: float, within: float = math.inf) -> float:
        """The distance between these two at which the root is z, by Newton's method if it will."""
        station = self.visit(beyond)
        for _ in range(NEWTON_TRIES):
            miss = self._z - station.root
            distance = station.distance + miss / max(station.slope, 1e-100)
            distance = min(distance, 3 * max(station.distance, self._z * self._error))
            if not beyond < distance < within:
                break
            if abs(miss) < CLOSE and station.is_precise:
                return distance
            station = self.visit(distance, PRECISE if abs(miss) < NEAR else ROUGH)
        return self._bracketed_limit(beyond, within)

    def _bracketed_limit(self, beyond: float, within: float) -> float:
        from scipy.optimize import brentq

        def excess(distance: float) -> float:
            return self.visit(distance).root - self._z

        inside = [s.distance for s in self._stations if s.root <= self._z and s.is_precise]
        inner = max(distance for distance in inside if beyond <= distance < within)
        stride = self._error / 2
        found = math.inf
        for _ in range(MOST_DOUBLINGS):
            outer = min(inner + stride, within)
            if excess(outer) > 0:
                found = brentq(excess, inner, outer, xtol=1e-5 * self._error)
                if found == within or abs(excess(found)) < CLOSE:
                    return found
                # A jump: the stations past it lay on a lower ridge than those before it.
                self._stations = [
                    s for s in self._stations if s.root <= self._z or s.distance == within
                ]
                outer = max(
                    s.distance for s in self._stations if s.is_precise and s.distance < outer
                )
                if outer <= inner + 1e-4 * self._error:
                    return found
                stride = self._error / 4
            inner = outer
            stride *= 2
        return found

    def visit(self, distance: float, tolerance: float = PRECISE) -> _Station:
        station = self.approach(distance, tolerance)
        if station.distance != distance:
            raise ConvergenceError
        return station

    def approach(self, distance: float, tolerance: float = PRECISE) -> _Station:
        """Go there from the nearest station, in stages if it is too far for one leap.

        It stops short where probabilities underflow, by which time the likelihood is negligible.
        """
        for known in self._stations:
            if known.distance == distance and known.is_precise:
                return known
        # A station far down may lie on a lower ridge, which a climb from it would not leave.
        high = [station for station in self._stations if station.root < self._z + 1]
        origin = min(high, key=lambda station: abs(station.distance - distance))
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
        slope = -float(summit.point.gradient @ metric.tangent) / root if root else 0.0
        coefficients = summit.point.coefficients + summit.step
        is_precise = summit.gain < PRECISE
        return _Station(distance, coefficients, metric.tangent, root, slope, is_precise)

"""Rao's score test for adding columns to a fitted model."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.likelihood import Cholesky, Point

# On columns of unit length, a direction with less variance than this lies among vanished cells.
LEAST_VARIANCE = 1e-10
ROUNDING = 1e-11  # of the variance that a direction has before the fitted columns take their part


@dataclass(frozen=True)
class ScoreTest:
    statistic: float
    df: int  # what the fit leaves to the added coefficients


def score_tests(point: Point, fitted: Array, additions: Iterable[Array]) -> list[ScoreTest]:
    """Test each addition alone, at a point where only the `fitted` coefficients were free.

    `fitted` and each addition are masks over the point's coefficients.
    """
    scales = point.likelihood.scales
    scales = np.where(scales > 0, scales, 1)
    information = point.information / np.outer(scales, scales)
    gradient = point.gradient / scales
    factor = Cholesky.of(information[np.ix_(fitted, fitted)])
    tests = []
    for added in additions:
        own = information[np.ix_(added, added)]
        cross = information[np.ix_(fitted, added)]
        explained = factor.solve(cross)
        variances, directions = np.linalg.eigh(own - cross.T @ explained)
        scores = (gradient[added] - gradient[fitted] @ explained) @ directions
        usable = variances > LEAST_VARIANCE + ROUNDING * own.max(initial=0)
        statistic = (scores[usable] ** 2 / variances[usable]).sum()
        tests.append(ScoreTest(float(statistic), int(usable.sum())))
    return tests

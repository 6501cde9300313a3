"""What can still be said of a coefficient whose estimate is infinite."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mitables.inference.tails import chi2_log_tail
from mitables.models.maximum import Maximum
from mitables.models.ordinal.likelihood import CumulativeLikelihood
from mitables.models.sample import Sample

MOST_DOUBLINGS = 9  # which move the log-odds by 256; further on, probabilities underflow


class OneSided(NamedTuple):
    conf_low: float
    conf_high: float
    pvalue: float


def one_sided(sample: Sample, maximum: Maximum, column: int, sign: int, level: float) -> OneSided:
    """The profile interval and test. Each point is fitted afresh, for there is no peak to leave.

    The finite limit is NaN if it is too far out to be found.
    """
    from scipy.optimize import brentq

    patterns = sample.patterns
    matrix = sample.matrix(sample.design, CumulativeLikelihood)
    others = matrix[:, maximum.estimable & (np.arange(matrix.shape[1]) != column)]
    centred = matrix[:, column] - matrix[:, column].mean()
    offset = 0 if patterns.rows.offset is None else patterns.rows.offset
    critical = NormalDist().inv_cdf((1 + level) / 2) ** 2

    def excess(value: float) -> float:
        held = offset + value * centred
        fit = Maximum.of(others, patterns.counts, held, family=CumulativeLikelihood)
        return fit.deviance - maximum.deviance - critical

    at_zero = excess(0)
    limit, inner = math.nan, 0.0
    outer = sign * math.copysign(1, at_zero) / np.ptp(centred)
    for _ in range(MOST_DOUBLINGS):
        if excess(outer) * at_zero <= 0:
            limit = brentq(excess, inner, outer, xtol=1e-8 * abs(outer))
            break
        inner = outer
        outer *= 2
    pvalue = math.exp(chi2_log_tail(at_zero + critical, 1))
    return OneSided(limit, math.inf, pvalue) if sign > 0 else OneSided(-math.inf, limit, pvalue)

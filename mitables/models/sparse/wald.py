"""How much wider a Wald interval must be, for small counts and for cases of high leverage."""

import numpy as np

from mitables.kernels.jit import Array, serial_blas
from mitables.models.intervals import NEGLIGIBLE_SQUARED_SKEW, Widening
from mitables.models.sparse.cases import CaseScores

# Of the Wald statistic. This share takes a level of 5% to 6%, and below it the textbook will do.
NEGLIGIBLE_INFLATION = 0.08
MOST_INFLATION = 0.5  # as in matched pairs, where each has its own coefficient
# What the cumulants of a score add to its Wald statistic at 3.84, by the statistic's expansion in
# the score and the Edgeworth series of that. It holds where the parameters are the natural ones.
PER_KURTOSIS = 0.71
PER_SQUARED_SKEW = -1.2


@serial_blas
def widening(scores: CaseScores, contrasts: Array) -> Widening:
    """For each contrast [any, coefficient]. Most often there is none."""
    whitened = contrasts @ scores.directions
    lengths = np.linalg.norm(whitened, axis=1, keepdims=True)
    directions = (whitened / np.where(lengths > 0, lengths, np.inf)) @ scores.directions.T
    for_leverage = _for_leverage(scores, directions)
    for_skew = Widening.of_skews(_skews(scores, directions))
    return Widening(*np.maximum(for_skew, for_leverage))


def _for_leverage(scores: CaseScores, directions: Array) -> Array:
    """The factor on the standard error, along each direction of unit variance.

    A fit follows its cases by their leverage, so an estimate varies more than its information
    says, by the leverage that its own cases have on the other coefficients.
    """
    factors = np.ones(len(directions))
    if scores.leverages.max() <= NEGLIGIBLE_INFLATION:
        return factors
    overall = (directions @ scores.levered_information * directions).sum(axis=1)
    for place in np.flatnonzero(overall > NEGLIGIBLE_INFLATION):
        along = scores.along(directions[place])
        parts = scores.expected * along**2
        means = scores.mean(along**2)
        inflation = overall[place] - (parts * means / scores.dimension).sum()
        if scores.is_natural:
            inflation += PER_KURTOSIS * (parts * (along**2 - 3 * means)).sum()
            inflation += PER_SQUARED_SKEW * (parts * along).sum() ** 2
        if inflation > NEGLIGIBLE_INFLATION:
            factors[place] = (1 - min(inflation, MOST_INFLATION)) ** -0.5
    return factors


def _skews(scores: CaseScores, directions: Array) -> Array:
    """Zero where a bound on the fourth moment shows that the skew is negligible."""
    skews = np.zeros(len(directions))
    if scores.sizes.max() <= NEGLIGIBLE_SQUARED_SKEW:
        return skews
    bounds = (directions @ scores.sized_information * directions).sum(axis=1)
    for place in np.flatnonzero(bounds > NEGLIGIBLE_SQUARED_SKEW):
        along = scores.along(directions[place])
        skews[place] = (scores.expected * along * along * along).sum()
    return skews

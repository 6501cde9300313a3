"""The third moments that join tested scores to the nuisance's, as sums of their squares."""

from typing import NamedTuple

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.likelihood import Cholesky
from mitables.models.sparse.scores import Scores

MOST_WORK = 2e9  # outcomes × moments, past which they are sampled
PROBES = 48  # so large a problem has many moments, and few probes find their sum
FIRST_PROBES = 6
SLIGHT = 0.05  # of the tested variance. Sums that are so small need be known only roughly.


class Skews(NamedTuple):
    two_nuisance: float  # Σ κ(tested, nuisance, nuisance)², which raises the statistic's mean
    two_tested: float  # Σ κ(tested, tested, nuisance)², which lowers its variance

    @classmethod
    def of(cls, scores: Scores, tested: Array, nuisance: Array) -> "Skews":
        """Along these directions [coefficient, any]."""
        if not nuisance.size:
            return cls(0.0, 0.0)
        moments = tested.shape[1] * nuisance.shape[1] * (tested.shape[1] + nuisance.shape[1])
        if scores.expected.size * moments <= MOST_WORK:
            return _listed(scores, tested, nuisance)
        return _sampled(scores, tested, nuisance)


def _listed(scores: Scores, tested: Array, nuisance: Array) -> Skews:
    two_nuisance = two_tested = 0.0
    for direction in tested.T:
        moments = scores.third_moments(direction) @ nuisance
        two_nuisance += ((nuisance.T @ moments) ** 2).sum()
        two_tested += ((tested.T @ moments) ** 2).sum()
    return Skews(two_nuisance, two_tested)


def _sampled(scores: Scores, tested: Array, nuisance: Array) -> Skews:
    """Along random combinations of the directions, which do not depend on how those were found."""
    root = Cholesky.of(scores.information).lower
    deviations = np.linalg.norm(root.T @ tested, axis=0)
    variance = deviations @ deviations
    rng = np.random.default_rng(0)

    def probe(directions: Array, lengths: Array | float = 1.0) -> Array:
        normal = root @ rng.standard_normal(len(root))
        return scores.along(directions @ (normal @ directions / lengths))

    two_nuisance = two_tested = 0.0
    for count in range(1, PROBES + 1):
        weighted = scores.expected * probe(nuisance)
        two_nuisance += ((scores.totals(weighted * probe(nuisance)) @ tested) ** 2).sum()
        two_tested += ((scores.totals(weighted * probe(tested, deviations)) @ tested) ** 2).sum()
        if count == FIRST_PROBES and two_nuisance + two_tested < SLIGHT * count * variance:
            break
    return Skews(two_nuisance / count, two_tested / count)

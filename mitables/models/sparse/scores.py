"""What a model must offer for the moments of a score statistic: the score of each outcome."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.score import LEAST_VARIANCE, ROUNDING


class Scores(ABC):
    """The score that one case would have under each outcome, such as each class at each pattern.

    They are never laid out, since there are outcomes × coefficients of them. An array "by outcome"
    has the shape of `expected`, or broadcasts to it.
    """

    @cached_property
    @abstractmethod
    def expected(self) -> Array:
        """The fitted counts, by outcome."""

    @cached_property
    @abstractmethod
    def dimension(self) -> Array | float:
        """By outcome, the number of ways in which that case's score can vary."""

    @property
    @abstractmethod
    def gradient(self) -> Array:
        """The sum of the scores that were observed."""

    @cached_property
    def information(self) -> Array:
        return self.products(np.ones(self.expected.shape))

    @abstractmethod
    def mean(self, values: Array) -> Array:
        """By outcome, the mean of the values over all that that case might have had."""

    @abstractmethod
    def along(self, direction: Array) -> Array:
        """By outcome, the score in one direction of the coefficients."""

    @abstractmethod
    def squares(self, directions: Array) -> Array:
        """By outcome, the sum of the squared scores along directions [coefficient, any]."""

    @abstractmethod
    def totals(self, weights: Array) -> Array:
        """The sum of the scores, with weights by outcome."""

    @abstractmethod
    def products(self, sizes: Array) -> Array:
        """The information, if each outcome counted for so much, which is not negative."""

    def third_moments(self, direction: Array) -> Array:
        """The sum of the products of three scores [coefficient, coefficient], one along this."""
        along = self.along(direction)
        return self.products(np.maximum(along, 0)) - self.products(np.maximum(-along, 0))


def whitener(information: Array, largest: float | None = None) -> Array:
    """Directions [coefficient, rank] of unit variance, for columns of about unit length.

    `largest` is the greatest variance that went into the information, which sets its rounding.
    """
    from scipy.linalg.lapack import dpstrf, dtrtri

    greatest = information.diagonal().max(initial=0)
    least = LEAST_VARIANCE + ROUNDING * (greatest if largest is None else largest)
    if greatest <= least:
        return np.zeros((len(information), 0))
    triangle, pivots, rank, _ = dpstrf(information, tol=least)
    directions = np.zeros((len(information), rank))
    directions[pivots[:rank] - 1] = np.triu(dtrtri(triangle[:rank, :rank])[0])
    return directions

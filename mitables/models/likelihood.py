"""What a likelihood must offer to be fitted, profiled and tested."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.columns import Columns

MOST_COEFFICIENTS = 2_000
VANISHED = 1e-8  # a fitted count below this is on its way to zero


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    columns: Columns
    counts: Array  # [pattern, class]
    offset: Array | None = None  # [pattern]

    @cached_property
    def trials(self) -> Array:
        return self.counts @ np.ones(self.counts.shape[1])

    @abstractmethod
    def at(self, coefficients: Array) -> "Point": ...

    @abstractmethod
    def start(self) -> Array:
        """Coefficients at which the likelihood is finite."""

    def start_near(self, other: "Point") -> Array:
        """Coefficients that imitate a fit of other columns to the same patterns."""
        return self.start()

    @abstractmethod
    def owners(self, width: int) -> Array:
        """The column that each coefficient belongs to, in a design of this width."""

    @abstractmethod
    def contrasts(self, transform: Array) -> Array:
        """What turns coefficients of the columns X @ transform into those of X."""

    @abstractmethod
    def restraint(self, alive: Array) -> Array:
        """A matrix that is zero in just those directions which leave the `alive` cells as they are.

        It is like the information, with weights of order one.
        """

    @cached_property
    def spread(self) -> Array:
        """Its quadratic form measures how far a step moves the linear predictors."""
        return self.restraint(np.ones(self.counts.shape, bool))

    @property
    def scales(self) -> Array:
        """The length of each coefficient's column."""
        return self.columns.lengths[self.owners(self.columns.width)]


class Point(ABC):
    """A likelihood at some coefficients. Each quantity is worked out when it is first needed."""

    likelihood: Likelihood
    coefficients: Array
    exact_curvature: ClassVar[bool] = True  # whether `curvature` is minus the second derivative

    @property
    @abstractmethod
    def linear(self) -> Array:
        """The linear predictors, with no offset."""

    @property
    @abstractmethod
    def fitted(self) -> Array:
        """Probabilities [pattern, class]."""

    @property
    @abstractmethod
    def log_likelihood(self) -> float: ...

    @property
    def value(self) -> float:
        """What is maximised: the log-likelihood and any penalty. It is −∞ where undefined."""
        return self.log_likelihood

    @property
    @abstractmethod
    def gradient(self) -> Array: ...

    @property
    @abstractmethod
    def information(self) -> Array: ...

    @property
    def curvature(self) -> Array:
        """What turns the gradient into a step."""
        return self.information

    @cached_property
    def factor(self) -> "Cholesky":
        return Cholesky.of(self.information)

    @property
    @abstractmethod
    def leverages(self) -> Array:
        """Each pattern's share of the information. They add up to the number of coefficients."""


@dataclass(frozen=True, eq=False)
class Cholesky:
    """A factor of an information matrix. A singular one has its diagonal raised a little."""

    lower: Array
    singular: bool

    @classmethod
    def of(cls, matrix: Array) -> "Cholesky":
        from scipy.linalg.lapack import dpotrf

        if not matrix.size:
            return cls(matrix, singular=False)
        lower, failed = dpotrf(matrix.T, lower=True)
        diagonal = np.diag(matrix)
        floor = 1e-15 * diagonal + 1e-30 * diagonal.max() + 1e-200
        singular = bool(failed or (np.diag(lower) ** 2 < floor).any())
        failed = singular
        while failed and np.isfinite(floor).all():
            floor *= 10
            lower, failed = dpotrf(matrix + np.diag(floor), lower=True)
        return cls(lower, singular)

    def solve(self, right: Array) -> Array:
        from scipy.linalg.lapack import dpotrs

        return dpotrs(self.lower, right, lower=True)[0] if right.size else right

    @property
    def log_determinant(self) -> float:
        return -np.inf if self.singular else 2 * float(np.log(np.diag(self.lower)).sum())

    @cached_property
    def inverse(self) -> Array:
        from scipy.linalg.lapack import dpotri

        if not self.lower.size:
            return self.lower
        half = dpotri(self.lower, lower=True)[0]
        inverse = half.T + half
        np.fill_diagonal(inverse, np.diag(half))
        return inverse

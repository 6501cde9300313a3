"""The exact likelihood of a binary logit, given each stratum's number of events."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mitables.errors import MitablesError
from mitables.kernels.jit import Array
from mitables.models.conditional.recursion import moments
from mitables.models.likelihood import Likelihood, Point


def centred(columns: Array, starts: Array, used: Array) -> Array:
    """The `used` rows less their mean in the stratum, and zero for the rest."""
    sizes = np.diff(starts)
    sums = np.add.reduceat(columns * used[:, None], starts[:-1])
    means = sums / np.maximum(np.add.reduceat(used.astype(int), starts[:-1]), 1)[:, None]
    return (columns - np.repeat(means, sizes, axis=0)) * used[:, None]


@dataclass(frozen=True, eq=False)
class ConditionalLikelihood(Likelihood):
    """The patterns of stratum s are those from `starts[s]` up to `starts[s + 1]`."""

    starts: Array = field(kw_only=True)

    def at(self, coefficients: Array) -> "ConditionalPoint":
        return ConditionalPoint(self, coefficients)

    def start(self) -> Array:
        return np.zeros(self.columns.width)

    def owners(self, width: int) -> Array:
        return np.arange(width)

    def contrasts(self, transform: Array) -> Array:
        return transform

    def restraint(self, alive: Array) -> Array:
        """The patterns whose events can still vary must keep their log-odds against each other."""
        within = centred(self.columns.values, self.starts, alive[:, 0] & alive[:, 1])
        return within.T @ within


class _Moments(NamedTuple):
    log_likelihood: float
    excess: Array
    crossed: Array


@dataclass(frozen=True, eq=False)
class ConditionalPoint(Point):
    likelihood: ConditionalLikelihood
    coefficients: Array

    @cached_property
    def linear(self) -> Array:
        return self.likelihood.columns.times(self.coefficients[None])

    @property
    def fitted(self) -> Array:
        """Given the events of the pattern's stratum."""
        of = self.likelihood
        expected = of.counts + np.outer(self._first_moments.excess, [-1, 1])
        return np.clip(expected / of.trials[:, None], 0, 1)

    @property
    def log_likelihood(self) -> float:
        return self._first_moments.log_likelihood

    @cached_property
    def gradient(self) -> Array:
        return -self.likelihood.columns.sums(self._first_moments.excess[:, None])[0]

    @cached_property
    def information(self) -> Array:
        columns = self.likelihood.columns.values
        found = self._moments(columns)
        half = columns.T @ found.crossed
        means = np.add.reduceat(columns * found.excess[:, None], self.likelihood.starts[:-1])
        return half + half.T - means.T @ means

    @property
    def leverages(self) -> Array:
        raise MitablesError("A conditional logit has no leverages: a stratum's rows act together.")

    @cached_property
    def _first_moments(self) -> _Moments:
        return self._moments(np.empty((len(self.linear), 0)))

    def _moments(self, columns: Array) -> _Moments:
        of = self.likelihood
        log_odds = self.linear[:, 0] + (0 if of.offset is None else of.offset)
        return _Moments(*moments(log_odds, of.counts, of.starts, columns))

"""The scores of the cases, for each family of regression."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.columns import Columns
from mitables.models.conditional.likelihood import ConditionalLikelihood
from mitables.models.likelihood import VANISHED, Likelihood, Point
from mitables.models.logit.pairs import assemble, pair_covariances, pair_weights
from mitables.models.ordinal.likelihood import CumulativeLikelihood
from mitables.models.sparse.scores import Scores, whitener

FEW_DIRECTIONS = 8  # columns for each direction, from which one at a time is the quicker


@dataclass(frozen=True, eq=False)
class CaseScores(Scores):
    """Of a likelihood's coefficients, at a fit that may have had fewer.

    The outcomes are [pattern, class].
    """

    likelihood: Likelihood
    fitted: Array  # probabilities

    @staticmethod
    def at(fit: Point) -> "CaseScores":
        return CaseScores.of(fit.likelihood, fit)

    @staticmethod
    def of(likelihood: Likelihood, fit: Point, within: Array | slice = slice(None)) -> "CaseScores":
        """`within` gives the fit's pattern for each of the likelihood's."""
        fitted = fit.fitted[within]
        if isinstance(likelihood, ConditionalLikelihood):
            offset = 0 if fit.likelihood.offset is None else fit.likelihood.offset
            return MatchedScores(likelihood, fitted, (fit.linear[:, 0] + offset)[within])
        if isinstance(likelihood, CumulativeLikelihood):
            return OrdinalScores(likelihood, fitted)
        return LogitScores(likelihood, fitted)

    @cached_property
    def chances(self) -> Array:
        """By outcome. Those that separation has all but ruled out are zero."""
        likelihood = self.likelihood
        is_alive = (likelihood.counts > 0) | (likelihood.trials[:, None] * self.fitted > VANISHED)
        if is_alive.all():
            return self.fitted
        chances = self.fitted * is_alive
        return chances / chances.sum(axis=1, keepdims=True)

    @cached_property
    def expected(self) -> Array:
        return self.chances * self.likelihood.trials[:, None]

    def mean(self, values: Array) -> Array:
        return np.einsum("ic,ic->i", self.chances, values)[:, None]

    @cached_property
    def dimension(self) -> Array | float:
        return 1.0

    @property
    def is_natural(self) -> bool:
        """Whether the coefficients are the natural parameters of an exponential family."""
        return True

    @property
    def gradient(self) -> Array:
        return self.totals(self.likelihood.counts)

    @cached_property
    def directions(self) -> Array:
        """[coefficient, any], along which the scores are uncorrelated and of unit variance."""
        scales = self.likelihood.scales
        return whitener(self.information / np.outer(scales, scales)) / scales[:, None]

    @cached_property
    def sizes(self) -> Array:
        """By outcome, the `squares` along all the `directions`."""
        return self.squares(self.directions)

    @cached_property
    def leverages(self) -> Array:
        """By outcome, that case's leverage on each of the ways in which it can vary."""
        return self.mean(self.sizes) / self.dimension

    @cached_property
    def levered_information(self) -> Array:
        """If each case counted for its leverage."""
        return self.products(np.broadcast_to(self.leverages, self.expected.shape))

    @cached_property
    def sized_information(self) -> Array:
        """If each outcome counted for its size. It bounds the fourth moment in any direction."""
        return self.products(self.sizes)

    def squares(self, directions: Array) -> Array:
        if directions.shape[1] * FEW_DIRECTIONS > self.likelihood.columns.width:
            return np.maximum(self._quadratic(directions @ directions.T), 0)
        return sum((self.along(each) ** 2 for each in directions.T), np.zeros(self.expected.shape))

    @abstractmethod
    def _quadratic(self, form: Array) -> Array:
        """By outcome, s′As."""


class LogitScores(CaseScores):
    @cached_property
    def dimension(self) -> Array | float:
        if self._others == 1:
            return 1.0
        return np.maximum(np.count_nonzero(self.chances, axis=1) - 1, 1)[:, None]

    def along(self, direction: Array) -> Array:
        moves = np.zeros(self.fitted.shape)
        moves[:, 1:] = self.likelihood.columns.times(direction.reshape(self._others, -1))
        return moves - self.mean(moves)

    def totals(self, weights: Array) -> Array:
        residuals = weights[:, 1:] - self.chances[:, 1:] * weights.sum(axis=1, keepdims=True)
        return self.likelihood.columns.sums(residuals).ravel()

    def products(self, sizes: Array) -> Array:
        """A pair of classes takes its size mostly from the rarer, exactly so if there are two."""
        first, second = self._pairs
        one, other = self.chances[:, first], self.chances[:, second]
        size = (other * sizes[:, first] + one * sizes[:, second]) / np.maximum(one + other, 1e-300)
        return self._of_pairs(size)

    def third_moments(self, direction: Array) -> Array:
        """They are the derivative of the information, whose weights are products of two chances."""
        first, second = self._pairs
        along = self.along(direction)
        sizes = along[:, first] + along[:, second]
        return self._of_pairs(np.maximum(sizes, 0)) - self._of_pairs(np.maximum(-sizes, 0))

    def _of_pairs(self, sizes: Array) -> Array:
        """The information, if each [pattern, pair of classes] counted for so much."""
        grams = self.likelihood.columns.grams(self._pair_weights * sizes)
        return assemble(grams, self._others)

    @cached_property
    def _pair_weights(self) -> Array:
        return pair_weights(self.chances, self.likelihood.trials)

    def _quadratic(self, form: Array) -> Array:
        """From the squared distances between the classes, as of points from their centroid."""
        distances = self.likelihood.columns.quadratics(pair_covariances(form, self._others))
        if self._others == 1:
            return distances * self.chances[:, ::-1] ** 2
        first, second = self._pairs
        classes = np.eye(self._others + 1)
        to_rest = (distances * self.chances[:, second]) @ classes[first]
        to_rest += (distances * self.chances[:, first]) @ classes[second]
        return to_rest - self.mean(to_rest) / 2

    @property
    def _others(self) -> int:
        return self.fitted.shape[1] - 1

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.tril_indices(self._others + 1, -1)


class OrdinalScores(CaseScores):
    """An outcome bears on the thresholds at its two sides, and on the slopes."""

    @property
    def is_natural(self) -> bool:
        return self._cuts == 1

    def along(self, direction: Array) -> Array:
        lower, upper = self._sides
        thresholds = np.pad(direction[: self._cuts], 1)
        linear = self.likelihood.columns.times(np.append(0, direction[self._cuts :])[None])
        return lower * (thresholds[:-1] - linear) + upper * (thresholds[1:] - linear)

    def totals(self, weights: Array) -> Array:
        lower, upper = (side * weights for side in self._sides)
        slopes = self.likelihood.columns.sums((lower + upper).sum(axis=1, keepdims=True))
        return np.append(upper.sum(axis=0)[:-1] + lower.sum(axis=0)[1:], -slopes[0, 1:])

    def products(self, sizes: Array) -> Array:
        columns, (lower, upper) = self.likelihood.columns, self._sides
        weights = self.expected * sizes
        both = (lower + upper) * weights
        own = (weights * upper**2).sum(axis=0)[:-1] + (weights * lower**2).sum(axis=0)[1:]
        beside = (weights * lower * upper).sum(axis=0)[1:-1]
        thresholds = np.diag(own) + np.diag(beside, 1) + np.diag(beside, -1)
        cross = -columns.sums((both * upper)[:, :-1] + (both * lower)[:, 1:])[:, 1:]
        slopes = columns.grams((both * (lower + upper)).sum(axis=1, keepdims=True))[1:, 1:, 0]
        return np.block([[thresholds, cross], [cross.T, slopes]])

    def _quadratic(self, form: Array) -> Array:
        columns, cuts, (lower, upper) = self.likelihood.columns, self._cuts, self._sides
        thresholds = np.pad(form[:cuts, :cuts], 1)
        own, beside = np.diag(thresholds), np.diag(thresholds, 1)
        cross = columns.times(np.pad(form[:cuts, cuts:], ((1, 1), (1, 0))))
        slopes = columns.quadratics(np.pad(form[cuts:, cuts:], (1, 0))[:, :, None])
        squares = lower**2 * own[:-1] + upper**2 * own[1:] + 2 * lower * upper * beside
        squares -= 2 * (lower + upper) * (lower * cross[:, :-1] + upper * cross[:, 1:])
        return squares + (lower + upper) ** 2 * slopes

    @property
    def _cuts(self) -> int:
        return self.fitted.shape[1] - 1

    @cached_property
    def _sides(self) -> tuple[Array, Array]:
        """By outcome, the scores of the threshold below the class, and of the one above."""
        chances = self.chances
        below = np.cumsum(chances, axis=1)[:, :-1]
        above = np.cumsum(chances[:, ::-1], axis=1)[:, -2::-1]
        densities = np.pad(below * above, ((0, 0), (1, 1)))
        divisors = np.where(chances > 0, chances, np.inf)
        return -densities[:, :-1] / divisors, densities[:, 1:] / divisors


@dataclass(frozen=True, eq=False)
class MatchedScores(CaseScores):
    """A stratum is a case, and its outcome is which pattern has the rarer class.

    The gradient and the information are exact. Where several have the rarer class, the higher
    moments are those of independent draws, as many as give the right variance.
    """

    likelihood: ConditionalLikelihood
    log_odds: Array  # of the fit, with its offset

    @cached_property
    def chances(self) -> Array:
        expected = self.likelihood.trials[:, None] * self.fitted
        rarer = np.where(self._signs > 0, expected[:, 1:], expected[:, :1])
        rarer = np.where(rarer > VANISHED, rarer, 0)
        return rarer / np.maximum(self._by_stratum(rarer), VANISHED)

    @cached_property
    def expected(self) -> Array:
        others, events = np.hsplit(self._by_stratum(self.likelihood.counts), 2)
        return self.chances * others * events / np.maximum(others + events - 1, 1)

    def mean(self, values: Array) -> Array:
        return self._by_stratum(self.chances * values)

    @cached_property
    def dimension(self) -> Array | float:
        second, third = self.mean(self.chances), self.mean(self.chances**2)
        return np.maximum((1 - second) ** 2 / np.maximum(second - 2 * third + second**2, 1e-9), 1)

    @property
    def gradient(self) -> Array:
        likelihood = self.likelihood
        residuals = likelihood.counts[:, 1:] - likelihood.trials[:, None] * self.fitted[:, 1:]
        return likelihood.columns.sums(residuals)[0]

    @cached_property
    def information(self) -> Array:
        at_fit = replace(self.likelihood, offset=self.log_odds)
        return at_fit.at(at_fit.start()).information

    def along(self, direction: Array) -> Array:
        return self._scores.times(direction[None])

    def totals(self, weights: Array) -> Array:
        return self._scores.sums(weights)[0]

    def products(self, sizes: Array) -> Array:
        return self._scores.grams(self.expected * sizes)[:, :, 0]

    def _quadratic(self, form: Array) -> Array:
        return self._scores.quadratics(form[:, :, None])

    @cached_property
    def _signs(self) -> Array:
        others, events = np.hsplit(self._by_stratum(self.likelihood.counts), 2)
        return np.where(events <= others, 1, -1)

    @cached_property
    def _scores(self) -> Columns:
        values = self.likelihood.columns.values
        return Columns.of(self._signs * (values - self.mean(values)))

    def _by_stratum(self, values: Array) -> Array:
        """Each pattern's stratum's sums."""
        starts = self.likelihood.starts
        return np.repeat(np.add.reduceat(values, starts[:-1]), np.diff(starts), axis=0)

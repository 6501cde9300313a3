"""What a linearised variance is worth when a few clusters carry most of an estimate.

A fit leans towards each cluster, so the variance is too small. It is also noisier than the
design's df say. Both are worked out as Bell and McCaffrey do, for independent cases with the
survey's weights. The variance itself stays as it is, and limits and tests allow for them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from mitables.data.survey import Sampling, Totals
from mitables.kernels.jit import Array, spans

LEAST_SHARE = 1e-6  # of a variance; less is the rounding of none
BATCH_VALUES = 1 << 20
# An estimate's df cost a pass over the cases. For more estimates, they are a mean of their parts'.
MOST_PASSES = 500


class Worth(NamedTuple):
    """Of some variances: the `share` of the truth that each has on average, and its `df`."""

    share: Array
    df: Array

    @classmethod
    def of_cases(cls) -> "Worth":
        """For any number of variances that are known."""
        return cls(np.array(1.0), np.array(np.inf))

    @classmethod
    def of(cls, share: Array, df: Array, most_df: Array | float) -> "Worth":
        """From the df with nothing fitted. The fit costs them the same share."""
        share = np.maximum(share, LEAST_SHARE)
        return cls(share, np.clip(df * np.minimum(share, 1), 1, most_df))

    def margins(self, errors: Array, level: float) -> Array:
        """How far each interval reaches to either side."""
        reach = special.stdtrit(self.df, (1 + level) / 2) / np.sqrt(self.share)
        return np.where(errors == 0, 0, reach * errors)

    def pvalues(self, estimates: Array, errors: Array) -> Array:
        """Two-sided. An estimate with no error was fixed by the model, and has none."""
        ratios = estimates * np.sqrt(self.share) / np.where(errors > 0, errors, np.nan)
        return 2 * special.stdtr(self.df, -np.abs(ratios))

    def in_words(self, errors: Array) -> str | None:
        """How to get from these standard errors to their limits and p-values, if any have them."""
        used = errors > 0
        if not used.any():
            return None
        factors = _range_in_words(self.share[used] ** -0.5, "{:,.2f}")
        df = _range_in_words(self.df[used], "{:,.1f}")
        return (
            "Standard errors are linearised. To allow for the design's leverage, limits and "
            f"p-values multiply each by a factor ({factors}) and use t on its own df ({df})."
        )


class JointWorth(NamedTuple):
    """Of the covariance of several scores."""

    share: float  # of its trace
    df: float  # of its trace, for each score
    shape_df: float  # of the spread of its eigenvalues

    @classmethod
    def of(cls, share: float, df: float, shape_df: float, most_df: float) -> "JointWorth":
        """The `shape_df` may exceed the design's: what single cases spread is in the χ² too."""
        found = Worth.of(np.array(share), np.array([df, shape_df]), np.array([most_df, np.inf]))
        return cls(float(found.share), *found.df.tolist())


class _Units(NamedTuple):
    """Some clusters or strata that have equally many patterns."""

    places: Array  # among the rows of `Sampling.with_strata`
    patterns: Array  # [unit, member]
    weights: Array  # [unit, member and class, 1]
    squares: Array

    def take(self, values: Array) -> Array:
        """From [pattern, class, direction] to [unit, member and class, direction]."""
        return values[self.patterns].reshape(*self.weights.shape[:2], values.shape[2])


@dataclass(frozen=True, eq=False)
class RegressionLeverage:
    """Its methods take `influences` [coefficient, estimate], which turn the score into errors."""

    sampling: Sampling
    weights: Totals  # summed, [cluster, pattern]
    squares: Totals  # the same, of the squared weights
    scores: Array  # [pattern, class, axis], each times the root of its probability
    to_axes: Array  # on these the information is the identity, and the score's variance diagonal
    variances: Array  # that diagonal

    @classmethod
    def of(
        cls, sampling: Sampling, weights: Totals, squares: Totals, scores: Array
    ) -> "RegressionLeverage":
        """The `scores` are by coefficient."""

        def gram(values: Array, amounts: Totals) -> Array:
            rooted = values * np.sqrt(amounts.sum(axis=0))[:, None, None]
            return np.tensordot(rooted, rooted, ([0, 1], [0, 1]))

        information = gram(scores, weights)
        scales = np.sqrt(np.maximum(np.diag(information), np.finfo(float).tiny))
        sizes, axes = np.linalg.eigh(information / np.outer(scales, scales))
        held = sizes > np.finfo(float).eps * sizes.size
        whitening = axes[:, held] / np.sqrt(sizes[held]) / scales[:, None]
        variances, turn = np.linalg.eigh(whitening.T @ gram(scores, squares) @ whitening)
        from_axes = whitening @ turn
        to_axes = from_axes.T @ information
        return cls(
            sampling, weights, squares, np.tensordot(scores, from_axes, 1), to_axes, variances
        )

    @np.errstate(divide="ignore", invalid="ignore")
    def each(self, influences: Array) -> Worth:
        directions = self.to_axes @ influences
        variances = self.variances @ directions**2
        if variances.size <= max(MOST_PASSES, self.variances.size):
            df = variances**2 / self._spreads(directions)
        else:
            axes, spreads = self._principal_axes
            parts = (axes.T @ directions) ** 2
            df = parts.sum(axis=0) / (spreads @ parts)
        lost = (self._whole_shortfall @ directions * directions).sum(axis=0)
        return Worth.of(1 - lost / variances, df, self.sampling.df)

    def joint(self, influences: Array) -> JointWorth:
        directions = self.to_axes @ influences
        values = np.tensordot(self.scores, directions, 1)
        variance = float((self.variances @ directions**2).sum())
        share = 1 - np.trace(self._shortfall(values)) / variance
        spread = 0.0
        for units in self._units():
            own = units.take(values)
            squared = units.squares * own
            factors = self.sampling.spread_factors[units.places]
            spread += np.trace(_crossed(squared, squared, own, factors))
        of_trace = self.sampling.spread(self.squares @ (values**2).sum(axis=(1, 2))[:, None]).item()
        df = variance**2 / spread / values.shape[2]
        return JointWorth.of(share, df, variance**2 / of_trace, self.sampling.df)

    def _spreads(self, directions: Array) -> Array:
        spreads = np.empty(directions.shape[1])
        for span in spans(spreads.size, BATCH_VALUES // len(self.scores)):
            variances = (np.tensordot(self.scores, directions[:, span], 1) ** 2).sum(axis=1)
            spreads[span] = self.sampling.spread(self.squares @ variances)
        return spreads

    def _shortfall(self, values: Array) -> Array:
        """The true covariance of some scores, less the mean of the linearised one."""
        shortfall = np.zeros((values.shape[2],) * 2)
        for units in self._units():
            scores = units.take(self.scores)
            pulls = units.weights * scores
            own = 2 * units.squares * scores - self.variances * pulls
            factors = self.sampling.covariance_factors[units.places]
            shortfall += _crossed(own, pulls, units.take(values), factors)
        return (shortfall + shortfall.T) / 2

    def _units(self) -> Iterator[_Units]:
        """The clusters and the strata, in batches that matrix products can take at once."""
        from scipy import sparse

        weights = sparse.csr_array(self.sampling.with_strata(self.weights))
        squares = sparse.csr_array(self.sampling.with_strata(self.squares))
        squares.sum_duplicates()  # it sorts each row, which makes the look-up below a bisection
        sizes = np.diff(weights.indptr)
        squared = squares[np.arange(sizes.size).repeat(sizes), weights.indices]
        _, classes, axes = self.scores.shape
        for size in np.unique(sizes[sizes > 0]).tolist():
            alike = np.flatnonzero(sizes == size)
            for span in spans(alike.size, BATCH_VALUES // max(size * classes * axes, 1)):
                places = alike[span]
                entries = weights.indptr[places, None] + np.arange(size)
                amounts = weights.data[entries], squared[entries]
                by_class = (each.repeat(classes).reshape(places.size, -1, 1) for each in amounts)
                yield _Units(places, weights.indices[entries], *by_class)

    @cached_property
    def _whole_shortfall(self) -> Array:
        return self._shortfall(self.scores)

    @cached_property
    def _principal_axes(self) -> tuple[Array, Array]:
        """They part what few clusters tell from what many do. With them, one over each one's df."""
        axes = np.linalg.eigh(self._whole_shortfall)[1]
        return axes, self._spreads(axes) / (self.variances @ axes**2) ** 2


@dataclass(frozen=True, eq=False)
class CellLeverage:
    """For a table. Its methods take `influences` [cell, estimate], which turn counts into errors.

    A model's `basis` [cell, axis] is orthonormal in its fitted counts. Only pairs of cases count
    here, since the design effect of single cases is 1 however sparse the table.
    """

    sampling: Sampling
    weights: Totals  # summed, [cluster, cell]
    squares: Totals  # the same, of the squared weights
    fourths: Array  # the sum of their fourth powers in each cell

    @np.errstate(divide="ignore", invalid="ignore")
    def each(self, influences: Array, basis: Array) -> Worth:
        squared = influences**2
        pulls = self._shared_covariance * (basis @ basis.T)
        shortfalls = (pulls @ influences * influences).sum(axis=0)
        return self._each(squared, shortfalls / (self._counts @ squared))

    @np.errstate(divide="ignore", invalid="ignore")
    def each_alone(self, squared: Array) -> Worth:
        """Of estimates that fit nothing but themselves, from their squared influences."""
        pulls = (self._shared_covariance @ squared * squared).sum(axis=0)
        return self._each(squared, pulls / (self._counts @ squared) ** 2)

    @np.errstate(divide="ignore", invalid="ignore")
    def each_of_means(self, squared: Array) -> Worth:
        """Of contrasts of the cells' means of something else, as a regression on them has it."""
        own = self.squares.sum(axis=0)
        beyond = self.squares - self.weights * np.nan_to_num(own / self._counts)
        pulls = np.diag(self.sampling.covariance(self.squares) - self.sampling.covariance(beyond))
        variances = own @ squared
        shares = 1 - np.where(own > 0, pulls / own, 0) @ squared / variances
        df = variances**2 / self.sampling.spread(self.squares @ squared)
        return Worth.of(shares, df, self.sampling.df)

    def _each(self, squared: Array, lost: Array) -> Worth:
        variances = self.squares.sum(axis=0) @ squared
        spreads = self.sampling.spread(self.squares @ squared) - self.fourths @ squared**2
        df = variances**2 / np.maximum(spreads, 0)
        return Worth.of(np.minimum(1 - lost, 1), df, self.sampling.df)

    @np.errstate(divide="ignore", invalid="ignore")
    def joint(self, influences: Array) -> JointWorth:
        """Of scores at a null. They fit nothing that is tested, so their variance is whole."""
        kernel = influences @ influences.T
        squared = np.diag(kernel)
        variance = self.squares.sum(axis=0) @ squared
        pairs = self.sampling.joint_spread(self.squares) - np.diag(self.fourths)
        spreads = np.maximum([(pairs * kernel**2).sum(), squared @ pairs @ squared], 0)
        df, shape_df = variance**2 / spreads
        return JointWorth.of(1.0, df / influences.shape[1], shape_df, self.sampling.df)

    def saturated_share(self, influences: Array) -> float:
        """Of the summed variances of these estimates, when every cell is fitted."""
        squared = (influences**2).sum(axis=1)
        pulls = np.diag(self._shared_covariance) / np.where(self._counts > 0, self._counts, np.inf)
        return float(1 - pulls @ squared / (self._counts @ squared))

    @cached_property
    def _counts(self) -> Array:
        return self.weights.sum(axis=0)

    @cached_property
    def _shared_covariance(self) -> Array:
        """Of the counts, beyond that of independent cases."""
        return self.sampling.covariance(self.weights) - np.diag(self.squares.sum(axis=0))


def _crossed(left: Array, right: Array, values: Array, factors: Array) -> Array:
    """The sum over units of factor × (leftᵀ values)ᵀ (rightᵀ values), in the cheaper order."""
    _, members, axes = left.shape
    if members < axes:
        first = values
        second = left @ right.swapaxes(1, 2) @ values
    else:
        first = left.swapaxes(1, 2) @ values
        second = right.swapaxes(1, 2) @ values
    return np.tensordot(first, second * factors[:, None, None], ([0, 1], [0, 1]))


def _range_in_words(values: Array, form: str) -> str:
    return " to ".join(dict.fromkeys(map(form.format, [values.min(), values.max()])))

"""The mean and covariance of X × Y counts summed over strata, given each stratum's margins."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.errors import DataError
from mitables.kernels.jit import Array

MOST_ORDER = 4_000  # of a matrix to be decomposed
SMALL_ORDER = 200  # up to here, the plain way is as quick
NO_VARIANCE = 1e-10  # an eigenvalue's share of the largest, below which it is rounding


@dataclass(frozen=True, eq=False)
class SummedCounts:
    """X is the side with fewer levels. A stratum's covariance is `scale` · Cov(x) ⊗ Cov(y)."""

    sizes: Array
    x_shares: Array  # [stratum, level]
    y_shares: Array
    is_transposed: bool
    df: int

    @classmethod
    def of(cls, counts: Array, df: int) -> "SummedCounts":
        """From counts [stratum, x, y]. The covariance has rank `df`."""
        sizes = counts.sum(axis=(1, 2)).astype(float)
        rows, columns = (counts.sum(axis=axis) / sizes[:, None] for axis in (2, 1))
        if counts.shape[1] > counts.shape[2]:
            return cls(sizes, columns, rows, True, df)
        return cls(sizes, rows, columns, False, df)

    @property
    def variances(self) -> Array:
        x, y = self.x_shares, self.y_shares
        return ((x * (1 - x)).T * self._scales) @ (y * (1 - y))

    def distances(self, sums: Array) -> Array:
        """The squared Mahalanobis distance of each table [draw, x, y] from the mean."""
        sums = sums.swapaxes(1, 2) if self.is_transposed else sums
        return (self._whiten(sums - self._means) ** 2).sum(axis=1)

    @cached_property
    def _means(self) -> Array:
        return (self.x_shares.T * self.sizes) @ self.y_shares

    @cached_property
    def _scales(self) -> Array:
        """A stratum of fractional counts may hold less than one case, and then has no variance."""
        sizes = self.sizes
        return np.divide(sizes**2, sizes - 1, out=np.zeros(sizes.size), where=sizes > 1)

    @cached_property
    def _whiten(self) -> Callable[[Array], Array]:
        (strata, height), width = self.x_shares.shape, self.y_shares.shape[1]
        pairs, by_strata = height * width, height * strata
        if pairs > max(by_strata, SMALL_ORDER) and pairs * by_strata <= MOST_ORDER**2:
            return self._by_strata()
        if pairs > MOST_ORDER:
            raise DataError(
                f"The Cochran–Mantel–Haenszel test cannot take {height:,} × {width:,} levels in "
                f"{strata:,} strata. Merge levels, or use mi_test."
            )
        return self._by_pairs()

    def _by_pairs(self) -> Callable[[Array], Array]:
        down, across = _covariances(self.x_shares), _covariances(self.y_shares)
        covariance = np.tensordot(down * self._scales[:, None, None], across, (0, 0))
        covariance = covariance.transpose(0, 2, 1, 3).reshape(self._means.size, -1)
        spreads = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
        values, vectors = np.linalg.eigh(covariance / spreads / spreads[:, None])
        kept = (np.arange(values.size) >= values.size - self.df) & (values > 1e-14)
        whitening = vectors[:, kept] / np.sqrt(values[kept]) / spreads[:, None]
        return lambda excess: excess.reshape(len(excess), -1) @ whitening

    def _by_strata(self) -> Callable[[Array], Array]:
        """In time linear in Y's levels, by Woodbury's identity.

        The covariance is a block for each level of Y, less a term of low rank for each stratum.
        """
        x, y, scales = self.x_shares, self.y_shares, self._scales
        values, vectors = np.linalg.eigh(np.tensordot(y.T * scales, _covariances(x), 1))
        values = np.where(values > NO_VARIANCE * values[:, -1:], values, np.inf)
        blocks = vectors / np.sqrt(values)[:, None, :]  # [y, x, direction]
        roots = (np.eye(x.shape[1]) - x[:, :, None]) * np.sqrt(x * scales[:, None])[:, None, :]
        low_rank = np.einsum("jid,kia->jdka", blocks, roots, optimize=True) * y.T[:, None, :, None]
        low_rank = low_rank.reshape(self._means.size, -1)
        values, vectors = np.linalg.eigh(np.eye(low_rank.shape[1]) - low_rank.T @ low_rank)
        kept = values > NO_VARIANCE
        restored = low_rank @ (vectors[:, kept] / np.sqrt(values[kept]))

        def whiten(excess: Array) -> Array:
            within = (excess.transpose(2, 0, 1) @ blocks).swapaxes(0, 1).reshape(len(excess), -1)
            return np.hstack([within, within @ restored])

        return whiten


def _covariances(shares: Array) -> Array:
    """Of one draw from each stratum's shares."""
    return shares[:, :, None] * (np.eye(shares.shape[1]) - shares[:, None, :])

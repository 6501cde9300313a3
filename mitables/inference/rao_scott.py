"""Tests under a survey design: a χ² statistic over its design effects, referred to F.

This is Rao and Scott's second-order correction, in the form that R's `svychisq` has.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mitables.data.survey import Sampling
from mitables.errors import DataError
from mitables.kernels.jit import Array, serial_blas

RAO_SCOTT = "rao-scott"
MOST_CELLS = 3_000  # their covariance is dense, and is factorised
LEAST_EFFECT = 1e-9  # a mean design effect below this is the rounding of zero
LEAST_TAIL = 1e-300


@dataclass(frozen=True)
class RaoScott:
    """An F statistic, whose degrees of freedom need not be whole."""

    statistic: float
    num_df: float
    den_df: float

    @classmethod
    def of(cls, chi2: float, df: int, effects: Array, design_df: int) -> "RaoScott | None":
        """The eigenvalues of `effects` are the design effects. None if the design has no variance.

        Where empty cells leave fewer of them than `df`, they stand for the rest.
        """
        total = float(np.trace(effects))
        if not df or total <= LEAST_EFFECT * len(effects):
            return None
        num_df = total**2 / float((effects**2).sum())
        return cls(chi2 / df * len(effects) / total, num_df, num_df * design_df)

    @property
    def log_pvalue(self) -> float:
        tail = special.fdtrc(self.num_df, self.den_df, self.statistic)
        return float(np.log(max(tail, LEAST_TAIL)))

    def __str__(self) -> str:
        return f"F = {self.statistic:,.2f} on {self.num_df:,.2f} and {self.den_df:,.2f} df"


@dataclass(frozen=True, eq=False)
class SampledCells:
    """The rows of a survey, each in a numbered cell. The weights add up to the cases."""

    sampling: Sampling
    cells: Array
    weights: Array

    def covariance(self, wanted: Array) -> Array:
        """Of the weighted counts in these cells, whose numbers are in increasing order."""
        check_size(wanted.size)
        places = np.where(np.isin(self.cells, wanted), wanted.searchsorted(self.cells), wanted.size)
        shares = self.sampling.cell_covariance(places, self.weights, wanted.size + 1)
        return shares[:-1, :-1] * self.weights.sum() ** 2

    @serial_blas
    def test(
        self, wanted: Array, null: Array, alternative: Array, contrasts: Array
    ) -> RaoScott | None:
        """Pearson's test between two fits of the `wanted` cells.

        `contrasts` [cell, df] spans the changes that keep the null's margins and lead to the other.
        """
        from scipy.linalg import orth

        pearson = float(((alternative - null) ** 2 / null).sum())
        roots = np.sqrt(np.where(alternative > 0, alternative, np.inf))[:, None]
        directions = orth(contrasts / roots) / roots
        effects = directions.T @ self.covariance(wanted) @ directions
        return RaoScott.of(pearson, contrasts.shape[1], effects, self.sampling.df)


def where_estimable(linearised: Array, for_cases: Array) -> Array:
    """NaN for each estimate that no cluster can move, given its variance for independent cases."""
    varies = np.diag(linearised) > LEAST_EFFECT * for_cases
    return np.where(np.outer(varies, varies), linearised, np.nan)


def check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise DataError(
            f"With survey=, a table may have {MOST_CELLS:,} cells, and this one has {cells:,}. "
            "Merge levels, or use mt.logit."
        )

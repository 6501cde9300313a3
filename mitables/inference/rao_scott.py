"""Tests under a survey design: a χ² statistic over its design effects, referred to F.

This is Rao and Scott's second-order correction, in the form that R's `svychisq` has, with an
allowance for few clusters.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mitables.data.survey import Sampling
from mitables.errors import DataError
from mitables.inference.few_clusters import CellLeverage, JointWorth
from mitables.kernels.jit import Array, serial_blas

RAO_SCOTT = "rao-scott"
MOST_CELLS = 3_000  # their covariance is dense, and is factorised
LEAST_EFFECT = 1e-9  # a mean design effect below this is the rounding of zero
LEAST_TAIL = 1e-300
# Of the true variance. Where the linearised one has less, a cluster or two carry the comparison,
# and svychisq's test rejects most true nulls.
LEAST_SHARE_AS_SVYCHISQ = 0.5


@dataclass(frozen=True)
class RaoScott:
    """An F statistic, whose degrees of freedom need not be whole."""

    statistic: float
    num_df: float
    den_df: float

    @classmethod
    def of(cls, chi2: float, df: int, effects: Array, worth: JointWorth | int) -> "RaoScott | None":
        """The eigenvalues of `effects` are the design effects. None if the design has no variance.

        Where empty cells leave fewer of them than `df`, they stand for the rest. A `worth` that is
        just the design's df takes the effects at face value.
        """
        if not (df and has_variance(effects)):
            return None
        total = float(np.trace(effects))
        statistic = chi2 / df * len(effects) / total
        num_df = total**2 / float((effects**2).sum())
        if not isinstance(worth, JointWorth):
            return cls(statistic, num_df, num_df * worth)
        unbiased = _huynh_feldt(num_df, worth.shape_df, len(effects))
        return cls(statistic * worth.share, unbiased, num_df * worth.df)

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
        places = self._places(wanted, wanted.size)
        shares = self.sampling.cell_covariance(places, self.weights, wanted.size + 1)
        return shares[:-1, :-1] * self.weights.sum() ** 2

    def leverage(self, wanted: Array) -> CellLeverage:
        sampling = self.sampling
        places = self._places(wanted, -1)
        each = sampling.case_weights(self.weights)
        weights, squares, fourths = (
            sampling.by_cell(places, self.weights * each**power, wanted.size) for power in (0, 1, 3)
        )
        return CellLeverage(sampling, weights, squares, fourths.sum(axis=0))

    def _places(self, wanted: Array, otherwise: int) -> Array:
        check_size(wanted.size)
        return np.where(np.isin(self.cells, wanted), wanted.searchsorted(self.cells), otherwise)

    @serial_blas
    def test(
        self,
        wanted: Array,
        null: Array,
        alternative: Array,
        contrasts: Array,
        *,
        as_svychisq: bool = False,
    ) -> RaoScott | None:
        """Pearson's test between two fits of the `wanted` cells.

        `contrasts` [cell, df] spans the changes that keep the null's margins and lead to the other.
        The design effects are those at the null: at the observed counts they miss a rare large
        weight, which the statistic does not. But the independence of just two variables is tested
        `as_svychisq`, since that is the standard, unless a cluster or two carry the comparison.
        """
        pearson = float(((alternative - null) ** 2 / null).sum())
        df = contrasts.shape[1]
        covariance = self.covariance(wanted)
        leverage = self.leverage(wanted)
        if as_svychisq:
            directions = _whitened(contrasts, alternative)
            effects = directions.T @ covariance @ directions
            if not has_variance(effects):
                return None
            if leverage.saturated_share(directions) >= LEAST_SHARE_AS_SVYCHISQ:
                return RaoScott.of(pearson, df, effects, self.sampling.df)
        directions = _whitened(contrasts, null)
        effects = directions.T @ covariance @ directions
        if not has_variance(effects):
            return None
        return RaoScott.of(pearson, df, effects, leverage.joint(directions))


def _whitened(contrasts: Array, fitted: Array) -> Array:
    """[cell, direction]: sums of counts that have unit variance for independent cases."""
    from scipy.linalg import orth

    roots = np.sqrt(np.where(fitted > 0, fitted, np.inf))[:, None]
    return orth(contrasts / roots) / roots


def has_variance(effects: Array) -> bool:
    return bool(np.trace(effects) > LEAST_EFFECT * len(effects))


def _huynh_feldt(num_df: float, shape_df: float, most: int) -> float:
    """Estimated design effects differ more than the true ones, which makes `num_df` too few."""
    if num_df >= shape_df:
        return most
    unbiased = (num_df + (num_df - 2) / shape_df) / (1 - num_df / shape_df)
    return float(np.clip(unbiased, 1, most))


def where_estimable(linearised: Array, for_cases: Array) -> Array:
    """NaN for each estimate that no cluster can move, given its variance for independent cases."""
    varies = linearised_errors(np.diag(linearised), for_cases) > 0
    return np.where(np.outer(varies, varies), linearised, np.nan)


def linearised_errors(variances: Array, for_cases: Array) -> Array:
    """NaN where no cluster can move an estimate, and 0 where no case can, as the model fixes it."""
    is_known = (variances > LEAST_EFFECT * for_cases) | (for_cases == 0)
    return np.sqrt(np.where(is_known, np.maximum(variances, 0), np.nan))


def check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise DataError(
            f"With survey=, a table may have {MOST_CELLS:,} cells, and this one has {cells:,}. "
            "Merge levels, or use mt.logit."
        )

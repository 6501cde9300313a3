"""A loglinear fit's figures: of the model, of its fit, and of each cell."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mitables.errors import check_choice
from mitables.inference.rao_scott import RaoScott
from mitables.kernels.jit import Array
from mitables.models.building import Buildable, Step
from mitables.models.loglinear import building
from mitables.models.loglinear.coefficients import Coefficients
from mitables.models.loglinear.estimate import cell_deviances
from mitables.models.loglinear.pvalues import Tail, goodness_of_fit
from mitables.models.loglinear.sampled import residual_errors
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import label
from mitables.models.residuals import RESIDUALS, cooks_distances, standardized
from mitables.simulated import pvalue_from_log
from mitables.tables.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class TableFit(Buildable):
    """The part of `LoglinearFit` that describes the fitted table."""

    _problem: TableModel
    _method: str
    _seed: int
    deviance: float
    df: int
    converged: bool
    _steps: tuple[Step, ...] = ()

    @property
    def table(self) -> Table:
        """The observed counts."""
        return Table(self._problem.cells)

    @property
    def n(self) -> float:
        """The number of cases."""
        return self._problem.n

    @property
    def formula(self) -> str:
        """The right side that gives this model."""
        offsets = [f"offset({code})" for code in self._problem.properties.offsets]
        return "~ " + " + ".join([building.formula_of(self._problem), *offsets])

    @property
    def terms(self) -> list[str]:
        """Every term, as a formula writes it."""
        return [label(term, self._problem.cells.names) for term in self._problem.model.terms]

    @property
    def margins(self) -> list[tuple[Hashable, ...]]:
        """The generating class: the margins that are fitted exactly."""
        names = self._problem.cells.names
        return [tuple(names[axis] for axis in margin) for margin in self._problem.model.margins]

    @property
    def graphical(self) -> bool:
        """Whether the terms are just the cliques of the independence graph."""
        return self._problem.uniform and self._problem.model.graphical

    @property
    def decomposable(self) -> bool:
        """Whether the fit is a product of margins."""
        return self._problem.closed_form is not None

    @property
    def rank(self) -> int:
        """The number of parameters that the facial set can estimate."""
        return self._problem.estimate.rank

    @property
    def df_nominal(self) -> int:
        """The df if no possible cell were fitted as zero."""
        return int(self._problem.allowed.sum()) - self._problem.nominal_rank

    @property
    def mle_exists(self) -> bool:
        """Whether every possible cell has a positive fit."""
        return np.array_equal(self._problem.estimate.face, self._problem.allowed)

    @property
    def zero_cells(self) -> pd.DataFrame:
        """The possible cells that are fitted as zero, for which the MLE does not exist."""
        problem = self._problem
        return problem.cell_frame(np.flatnonzero(problem.allowed & ~problem.estimate.face))

    @property
    def pearson(self) -> float:
        """Pearson's χ² statistic."""
        return float(np.nansum(self._residuals("pearson") ** 2))

    @property
    def dissimilarity(self) -> float:
        """The share of cases that would have to move for the model to fit exactly."""
        return float(np.nansum(np.abs(self._residuals("raw")))) / (2 * self.n)

    @property
    def mi(self) -> float:
        """The information that the model leaves out, in nats."""
        return self.deviance / (2 * self.n)

    @property
    def loglik(self) -> float:
        """The Poisson log-likelihood, as R's `glm` has it."""
        return self._problem.loglik

    @property
    def aic(self) -> float:
        """It charges for every parameter, infinite ones included."""
        return self._problem.criterion("aic")

    @property
    def bic(self) -> float:
        """As `aic`. Its n is the number of cases."""
        return self._problem.criterion("bic")

    @cached_property
    def _tail(self) -> Tail:
        return goodness_of_fit(self._problem, self._method, self._seed)

    @property
    def pvalue(self) -> float:
        """Of the deviance, against the saturated model."""
        return pvalue_from_log(self._tail.log_pvalue)

    @property
    def method(self) -> str:
        """How `pvalue` was found: "chi2", "simulated", "bootstrap" or "rao-scott".

        It may also be "untestable", or "withheld" where the counts are not whole.
        """
        return self._tail.method

    @property
    def rao_scott(self) -> RaoScott | None:
        """The F test behind a survey's `pvalue`."""
        return None if self._problem.survey is None else self._tail.rao_scott

    @property
    def design_df(self) -> float:
        """The df of the t limits: a survey's clusters less its strata, or else infinity."""
        return math.inf if self._problem.survey is None else self._problem.survey.sampling.df

    @property
    def fitted(self) -> pd.Series:
        """Each cell's fitted count."""
        return self._by_cell(self._problem.estimate.fitted, "fitted")

    @property
    def leverage(self) -> pd.Series:
        """Each cell's. It is NaN where the fit is zero."""
        return self._by_cell(self._treatment.leverage, "leverage")

    @property
    def cooks_distance(self) -> pd.Series:
        """Each cell's."""
        leverage = self._treatment.leverage
        distances = cooks_distances(self._residuals("standardized"), leverage, self.rank)
        return self._by_cell(distances, "cooks_distance")

    def residuals(self, kind: str = "deviance") -> pd.Series:
        """Each cell's residual.

        Parameters
        ----------
        kind : {"deviance", "raw", "pearson", "standardized"}
            The last is Pearson's, over its standard error.

        Returns
        -------
        Series
            NaN in impossible cells, and if standardized also where the fit must be exact.

        Examples
        --------
        >>> import mitables as mt
        >>> ucb = mt.datasets.load("ucb")
        >>> fit = mt.loglin("Freq ~ Admit + Gender", ucb)
        >>> fit.residuals("standardized").round(1).tolist()
        [9.6, -9.6, -9.6, 9.6]
        """
        check_choice("kind", kind, RESIDUALS)
        return self._by_cell(self._residuals(kind), kind)

    def cells(self) -> pd.DataFrame:
        """Every figure by cell.

        Returns
        -------
        DataFrame
            `observed`, `fitted`, each kind of residual, `leverage` and `cooks_distance`.
        """
        observed = self._by_cell(self.table.to_numpy().ravel(), "observed")
        figures = [observed, self.fitted, *map(self.residuals, RESIDUALS)]
        figures += [self.leverage, self.cooks_distance]
        return pd.DataFrame({each.name: each.to_numpy() for each in figures}, observed.index)

    @cached_property
    def _treatment(self) -> Coefficients:
        return Coefficients(self._problem, "treatment")

    def _residuals(self, kind: str) -> Array:
        fit = self._problem.estimate
        raw = np.where(self._problem.allowed, fit.counts - fit.fitted, np.nan)
        if kind == "raw":
            return raw
        if kind == "deviance":
            return np.sign(raw) * np.sqrt(cell_deviances(fit.counts, fit.fitted))
        pearson = raw / np.sqrt(np.where(fit.face, fit.fitted, 1))
        if kind == "pearson":
            return pearson
        if self._problem.survey is not None:
            return raw / residual_errors(self._problem)
        if not self._problem.whole:
            return np.full(raw.size, np.nan)
        return standardized(pearson, self._treatment.leverage)

    def _by_cell(self, values: Array, name: str) -> pd.Series:
        levels = self.table.levels
        index = pd.MultiIndex(
            [pd.Index(labels, tupleize_cols=False) for labels in levels.values()],
            np.unravel_index(np.arange(values.size), self._problem.shape),
            names=list(levels),
            verify_integrity=False,
        )
        return pd.Series(values, index, name=name, copy=True)

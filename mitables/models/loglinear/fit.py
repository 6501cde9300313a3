"""A fitted loglinear model."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mitables.effects import Effects
from mitables.errors import check_choice, check_probability
from mitables.inference.rao_scott import RaoScott
from mitables.kernels.jit import Array
from mitables.models.building import Buildable, Scope, Step
from mitables.models.intervals import wald_table
from mitables.models.loglinear import building, ratios
from mitables.models.loglinear.coefficients import CODINGS, Coefficients
from mitables.models.loglinear.estimate import cell_deviances
from mitables.models.loglinear.pvalues import Tail, goodness_of_fit, needs_simulation
from mitables.models.loglinear.sampled import residual_errors
from mitables.models.loglinear.summary import summarise
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import Hierarchy, label
from mitables.models.residuals import RESIDUALS, cooks_distances, standardized
from mitables.results import recorded
from mitables.simulated import pvalue_from_log, with_errors
from mitables.summary import Summary, p_equals
from mitables.tables.table import Table

METHODS = ("auto", "chi2", "simulate")


@dataclass(frozen=True, eq=False, repr=False)
class LoglinearFit(Buildable):
    """What `loglin` returns. Figures by cell are Series, indexed by the table's variables.

    Coefficients, leverages and a simulated p-value are computed when first asked for.
    """

    _problem: TableModel
    _method: str
    _seed: int
    deviance: float
    df: int
    converged: bool
    _steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, problem: TableModel, method: str, seed: int) -> Self:
        fit = problem.estimate
        return cls(problem, method, seed, fit.deviance, fit.df, fit.converged)

    @property
    def table(self) -> Table:
        return Table(self._problem.cells)

    @property
    def n(self) -> float:
        return self._problem.n

    @property
    def formula(self) -> str:
        offsets = [f"offset({code})" for code in self._problem.properties.offsets]
        return "~ " + " + ".join([building.formula_of(self._problem), *offsets])

    @property
    def terms(self) -> list[str]:
        return [label(term, self._problem.cells.names) for term in self._problem.model.terms]

    @property
    def margins(self) -> list[tuple[Hashable, ...]]:
        """The generating class: the margins that are fitted exactly."""
        names = self._problem.cells.names
        return [tuple(names[axis] for axis in margin) for margin in self._problem.model.margins]

    @property
    def graphical(self) -> bool:
        return self._problem.uniform and self._problem.model.graphical

    @property
    def decomposable(self) -> bool:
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
        return np.array_equal(self._problem.estimate.face, self._problem.allowed)

    @property
    def zero_cells(self) -> pd.DataFrame:
        """The possible cells that are fitted as zero, for which the MLE does not exist."""
        problem = self._problem
        return problem.cell_frame(np.flatnonzero(problem.allowed & ~problem.estimate.face))

    @property
    def pearson(self) -> float:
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
        return self._problem.loglik

    @property
    def aic(self) -> float:
        return self._problem.criterion("aic")

    @property
    def bic(self) -> float:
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
        return self._by_cell(self._problem.estimate.fitted, "fitted")

    @property
    def leverage(self) -> pd.Series:
        return self._by_cell(self._treatment.leverage, "leverage")

    @property
    def cooks_distance(self) -> pd.Series:
        leverage = self._treatment.leverage
        distances = cooks_distances(self._residuals("standardized"), leverage, self.rank)
        return self._by_cell(distances, "cooks_distance")

    def residuals(self, kind: str = "deviance") -> pd.Series:
        """The "raw", "pearson", "deviance" or "standardized" (Pearson) residuals.

        They are NaN in impossible cells, and standardized ones also where the fit must be exact.
        """
        check_choice("kind", kind, RESIDUALS)
        return self._by_cell(self._residuals(kind), kind)

    def cells(self) -> pd.DataFrame:
        """Every figure by cell."""
        observed = self._by_cell(self.table.to_numpy().ravel(), "observed")
        figures = [observed, self.fitted, *map(self.residuals, RESIDUALS)]
        figures += [self.leverage, self.cooks_distance]
        return pd.DataFrame({each.name: each.to_numpy() for each in figures}, observed.index)

    @property
    def params(self) -> pd.Series:
        """In treatment coding. NaN where aliased or infinite."""
        return self.tidy().set_index("term")["estimate"]

    @property
    def bse(self) -> pd.Series:
        return self.tidy().set_index("term")["std_error"]

    def cov_params(self, coding: str = "treatment") -> pd.DataFrame:
        found = self._coefficients(coding)
        return pd.DataFrame(found.covariance, found.names, found.names, copy=True)

    def tidy(self, coding: str = "treatment", level: float = 0.95) -> pd.DataFrame:
        """The coefficients, in "treatment" or "sum" coding, with Wald tests and intervals."""
        check_probability("level", level)
        found = self._coefficients(coding)
        errors = np.sqrt(found.covariance.diagonal())
        table = wald_table(found.estimates, errors, level, found.worth)
        table.insert(0, "term", found.names)
        return table

    def glance(self) -> pd.DataFrame:
        columns = "deviance df pvalue method pearson df_nominal aic bic dissimilarity mi n"
        figures = pd.DataFrame([{name: getattr(self, name) for name in columns.split()}])
        return with_errors(figures, [self.pvalue])

    @recorded
    def odds_ratios(self, a: Hashable, b: Hashable, level: float = 0.95) -> Effects:
        """The fit's odds ratios of adjacent levels, given the other variables.

        Parameters
        ----------
        a, b : names of variables
            Each level is against the one before it.
        level : float
            Of the Wald intervals.

        Returns
        -------
        Effects
            A frame with a forest `plot()`. It has rows for the levels of another variable only if
            the model lets the ratios vary with it. A ratio that is not estimable is NaN.

        Examples
        --------
        >>> import mitables as mt
        >>> fit = mt.loglin("Freq ~ .^2", mt.datasets.load("ucb"))
        >>> fit.odds_ratios("Admit", "Gender")["odds_ratio"].round(3).tolist()
        [0.905]
        """
        return ratios.fitted_odds_ratios(self._treatment, a, b, level)

    @recorded
    def rate_ratios(self, level: float = 0.95) -> Effects:
        """The coefficients of a model with an offset, as ratios of rates.

        Parameters
        ----------
        level : float
            Of the Wald intervals.

        Returns
        -------
        Effects
            A frame with a row for each coefficient that is a contrast, and a forest `plot()`.

        Examples
        --------
        >>> import mitables as mt
        >>> wards = pd.DataFrame({"ward": ["a", "b"], "falls": [10, 30], "days": [500, 750]})
        >>> fit = mt.loglin("falls ~ ward + offset(log(days))", wards)
        >>> fit.rate_ratios()["rate_ratio"].round(3).tolist()
        [2.0]
        """
        return ratios.rate_ratios(self._treatment, self.tidy(level=level), level)

    def summary(self) -> Summary:
        return summarise(self)

    @recorded
    def update(self, formula: str) -> "LoglinearFit":
        """Another model on the same table, as `". ~ . - a:b"`, where the dot is this one."""
        model = building.edited(self._problem, formula)
        return LoglinearFit.of(self._problem.with_model(model), self._method, self._seed)

    def __repr__(self) -> str:
        model = building.generating_class(self._problem)
        model = model if len(model) <= 80 else f"{model[:77]}..."
        figures = f"G² = {self.deviance:.2f}, df = {self.df}"
        is_quick = self._problem.whole and not needs_simulation(self._problem, self._method)
        if self.df and is_quick:
            figures += f", {p_equals(self.pvalue)}"
        return f"<LoglinearFit {model}: {figures}{'' if self.converged else ', not converged'}>"

    def _candidate(self, scope: Scope) -> building.TableCandidate:
        model = self._problem.model
        mains = [term for term in model.terms if len(term) == 1 and not term[0].function]
        lower = self._bound(scope.lower) or Hierarchy.of(model.axes, mains)
        upper = self._bound(scope.upper)
        return building.TableCandidate(self._problem, self._method, self._seed, lower, upper)

    def _reached(self, found: building.TableCandidate, steps: tuple[Step, ...]) -> Self:
        return replace(self.of(found.problem, self._method, self._seed), _steps=steps)

    def _bound(self, formula: str | None) -> Hierarchy | None:
        return None if formula is None else building.edited(self._problem, formula)

    @cached_property
    def _treatment(self) -> Coefficients:
        return Coefficients(self._problem, "treatment")

    def _coefficients(self, coding: str) -> Coefficients:
        check_choice("coding", coding, CODINGS)
        return self._treatment if coding == "treatment" else Coefficients(self._problem, coding)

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

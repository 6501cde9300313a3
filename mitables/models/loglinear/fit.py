"""A fitted loglinear model."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mitables.effects import Effects
from mitables.errors import check_choice, check_probability
from mitables.kernels.jit import Array
from mitables.models.building import Scope, Step
from mitables.models.loglinear import building, ratios
from mitables.models.loglinear.coefficients import CODINGS, Coefficients
from mitables.models.loglinear.figures import TableFit
from mitables.models.loglinear.pvalues import needs_simulation
from mitables.models.loglinear.summary import summarise
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import Hierarchy
from mitables.results import recorded
from mitables.simulated import with_errors
from mitables.summary import Summary, p_equals

METHODS = ("auto", "chi2", "simulate")


@dataclass(frozen=True, eq=False, repr=False)
class LoglinearFit(TableFit):
    """What `loglin` returns. Figures by cell are Series, indexed by the table's variables.

    Coefficients, leverages and a simulated p-value are computed when first asked for.

    Attributes
    ----------
    deviance : float
        G², against the saturated table.
    df : int
        The cells with a positive fit, less the design's rank on them.
    converged : bool

    Examples
    --------
    >>> import mitables as mt
    >>> ucb = mt.datasets.load("ucb")
    >>> fit = mt.loglin("Freq ~ Admit + Gender", ucb)
    >>> round(fit.deviance, 2), fit.df
    (93.45, 1)
    """

    @classmethod
    def of(cls, problem: TableModel, method: str, seed: int) -> Self:
        fit = problem.estimate
        return cls(problem, method, seed, fit.deviance, fit.df, fit.converged)

    @property
    def params(self) -> pd.Series:
        """In treatment coding. NaN where aliased or infinite."""
        return self._by_term(self._treatment.estimates, "estimate")

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return self._by_term(np.sqrt(self._treatment.covariance.diagonal()), "std_error")

    def cov_params(self, coding: str = "treatment") -> pd.DataFrame:
        """The covariance of the coefficients.

        Parameters
        ----------
        coding : {"treatment", "sum"}
            Each level is against the first, or against the mean of all.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import mitables as mt
        >>> ucb = mt.datasets.load("ucb")
        >>> fit = mt.loglin("Freq ~ Admit + Gender", ucb)
        >>> fit.cov_params().shape
        (3, 3)
        """
        found = self._coefficients(coding)
        return pd.DataFrame(found.covariance, found.names, found.names, copy=True)

    def tidy(self, coding: str = "treatment", level: float = 0.95) -> pd.DataFrame:
        """The coefficients, with Wald tests and intervals.

        Parameters
        ----------
        coding : {"treatment", "sum"}
            Each level is against the first, or against the mean of all.
        level : float
            Of the intervals.

        Returns
        -------
        DataFrame
            `term`, `estimate`, `std_error`, `conf_low`, `conf_high` and `pvalue`.

        Examples
        --------
        >>> import mitables as mt
        >>> fit = mt.loglin("Freq ~ .^2", mt.datasets.load("ucb"))
        >>> len(fit.tidy())
        19
        """
        check_probability("level", level)
        found = self._coefficients(coding)
        table = found.table(level)
        table.insert(0, "term", found.names)
        return table

    def glance(self) -> pd.DataFrame:
        """The figures of the fit, as one row.

        Returns
        -------
        DataFrame
        """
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
        """The model in words, its fit, the worst cells and the coefficients.

        Returns
        -------
        Summary
        """
        return summarise(self)

    @recorded
    def update(self, formula: str) -> "LoglinearFit":
        """Fit another model to the same table.

        Parameters
        ----------
        formula : str
            Such as `". ~ . - a:b"`, where the dot is this model.

        Returns
        -------
        LoglinearFit

        Examples
        --------
        >>> import mitables as mt
        >>> fit = mt.loglin("Freq ~ .^2", mt.datasets.load("ucb"))
        >>> fit.update(". ~ . - Admit:Gender").df
        6
        """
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

    def _by_term(self, values: Array, name: str) -> pd.Series:
        return pd.Series(values, pd.Index(self._treatment.names, name="term"), name=name, copy=True)

    def _bound(self, formula: str | None) -> Hierarchy | None:
        return None if formula is None else building.edited(self._problem, formula)

    def _coefficients(self, coding: str) -> Coefficients:
        check_choice("coding", coding, CODINGS)
        return self._treatment if coding == "treatment" else Coefficients(self._problem, coding)

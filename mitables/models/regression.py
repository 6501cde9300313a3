"""What every regression shares: its terms, coefficients and odds ratios, and changes to it."""

import math
from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from mitables.data.intervals import BinRule
from mitables.design.design import Design
from mitables.effects import Effects
from mitables.errors import MitablesError, check_choice, check_probability
from mitables.kernels.jit import Array, serial_blas
from mitables.models import revision
from mitables.models.building import Buildable, Scope, Step, forces_chi2
from mitables.models.call import Call
from mitables.models.candidate import ModelTest
from mitables.models.editing import RightSide
from mitables.models.effects import frames
from mitables.models.effects.cases import At, Columns
from mitables.models.likelihood import Likelihood, Point
from mitables.models.maximum import Family, Maximum
from mitables.models.odds import odds_ratios
from mitables.models.residuals import RESIDUALS, RowFit
from mitables.models.sample import Sample
from mitables.models.sparse.cases import CaseScores
from mitables.models.submodel import Submodel
from mitables.models.uncertainty import Uncertainty
from mitables.results import recorded
from mitables.summary import counted


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(Buildable):
    """A model of the classes of one response.

    Attributes
    ----------
    after_selection : bool
        Whether its terms were chosen on these data, so that its p-values are optimistic.
    """

    _function: ClassVar[str]
    _family: ClassVar[type[Likelihood]]

    _call: Call
    _sample: Sample
    _maximum: Maximum  # with no penalty
    _point: Point  # where the estimates are
    after_selection: bool = False
    _steps: tuple[Step, ...] = ()

    @classmethod
    @abstractmethod
    def _of(cls, call: Call, sample: Sample, after_selection: bool) -> Self: ...

    @property
    def formula(self) -> str:
        """The model's formula."""
        return self._call.formula

    @property
    def call(self) -> str:
        """Code that fits this model again."""
        return self._call.code(self._function)

    @property
    def bins(self) -> dict[Hashable, BinRule]:
        """The bins of each binned column, as `bins=` takes them."""
        return dict(self._call.options.get("bins", {}))

    @property
    def na(self) -> str:
        """What was done with missing predictors."""
        return self._call.options.get("na", "drop")

    @property
    def response(self) -> Hashable:
        """The response's name."""
        return self._sample.response.name

    @property
    def levels(self) -> list[Hashable]:
        """The response's classes, the baseline first."""
        return list(self._sample.classes)

    @property
    def n(self) -> float:
        """The number of cases."""
        return self._sample.n

    @property
    def design_df(self) -> float:
        """A survey's clusters less its strata, or else infinity. No t limit has more df."""
        return math.inf if self._sample.survey is None else self._sample.survey.df

    @property
    def terms(self) -> list[tuple[Hashable, ...]]:
        """Each term but the intercept, as the names of its variables."""
        predictors = self._design.predictors
        return [tuple(predictors[p].name for p in term) for term in self._design.terms if term]

    @property
    def aliased(self) -> list[str]:
        """The coefficients that are not estimable."""
        estimable = self._maximum.estimable
        return [name for name, kept in zip(self._design.names, estimable, strict=True) if not kept]

    @property
    def deviance(self) -> float:
        """−2 times the greatest log-likelihood of the cases, with no penalty."""
        return self._maximum.deviance

    @property
    def loglik(self) -> float:
        """Of the cases, so it is the same whether they come as rows, counts or `cbind()`."""
        return self._maximum.log_likelihood

    @cached_property
    def null_deviance(self) -> float:
        """Of the model with an intercept, and any offset."""
        return self._sample.maximum(self._design.with_terms([()]), self._family).deviance

    @property
    def aic(self) -> float:
        """Akaike's criterion, from the likelihood of the cases."""
        return self._submodel().figures.aic

    @property
    def bic(self) -> float:
        """Schwarz's criterion, whose n is the number of cases."""
        return self._submodel().figures.bic

    @property
    def fitted(self) -> pd.Series | pd.DataFrame:
        """Each row's probability of each class; or, for a binary logit, of the event."""
        return self._by_row(self._row_fit.fitted)

    def residuals(self, kind: str = "deviance") -> pd.Series | pd.DataFrame:
        """Each row's residual.

        Parameters
        ----------
        kind : {"deviance", "raw", "pearson", "standardized"}
            The last is Pearson's over its standard error, and only a binary logit has it.

        Returns
        -------
        Series or DataFrame
            A binary logit has a Series, as in R. Other fits have a column for each class.

        Examples
        --------
        >>> import mitables as mt
        >>> ucb = mt.datasets.load("ucb")
        >>> model = mt.logit("Admit ~ Gender", ucb)
        >>> model.residuals("raw").round(2).tolist()[:2]
        [-0.55, 0.45]
        """
        check_choice("kind", kind, RESIDUALS)
        if kind == "standardized":
            raise MitablesError(
                "Standardized residuals and Cook's distances are defined for a binary logit. Use "
                'residuals("pearson").'
            )
        return self._by_row(getattr(self._row_fit, kind))

    @recorded
    def update(self, formula: str) -> Self:
        """Fit another model to the same data.

        Parameters
        ----------
        formula : str
            As `". ~ . + log(z) - x"`, where the dot is this model.

        Returns
        -------
        fit
            Of the same kind.

        Examples
        --------
        >>> import mitables as mt
        >>> ucb = mt.datasets.load("ucb")
        >>> model = mt.logit("Admit ~ Gender", ucb)
        >>> model.update(". ~ . + Dept").terms
        [('Gender',), ('Dept',)]
        """
        call, sample = revision.updated(self._call, self._sample, formula)
        return self._of(call, sample, self.after_selection)

    def tidy(self, level: float = 0.95, *, profile: bool = False) -> pd.DataFrame:
        """The coefficients, with their intervals and tests.

        Parameters
        ----------
        level : float
            Of the intervals.
        profile : bool
            Take intervals and tests from the profile of the likelihood, and not Wald's. They are so
            anyway where Wald's would fail.

        Returns
        -------
        DataFrame
            `term`, `estimate`, `std_error`, `conf_low`, `conf_high` and `pvalue`.

        Examples
        --------
        >>> import mitables as mt
        >>> ucb = mt.datasets.load("ucb")
        >>> model = mt.logit("Admit ~ Gender", ucb)
        >>> model.tidy()["term"].tolist()
        ['Intercept', 'Gender[T.Female]']
        """
        check_probability("level", level)
        return self._coefficients(level, profile)

    def odds_ratios(self, level: float = 0.95, *, profile: bool = False) -> pd.DataFrame:
        """The coefficients as odds ratios, but for the intercept and the columns of curves.

        Parameters
        ----------
        level : float
            Of the intervals.
        profile : bool
            Take intervals and tests from the profile of the likelihood, and not Wald's.

        Returns
        -------
        DataFrame
            A row for each coefficient, with its `odds_ratio` and limits.

        Examples
        --------
        >>> import mitables as mt
        >>> ucb = mt.datasets.load("ucb")
        >>> model = mt.logit("Admit ~ Gender", ucb)
        >>> model.odds_ratios()["odds_ratio"].round(2).tolist()
        [1.84]
        """
        return odds_ratios(self.tidy(level, profile=profile), self._design).reset_index(drop=True)

    def term_tests(self, *, method: str = "auto") -> pd.DataFrame:
        """Test each term, given the terms that do not contain it.

        Parameters
        ----------
        method : {"auto", "chi2"}
            The last refers every deviance to χ², as R does, however sparse the data.

        Returns
        -------
        DataFrame
            `term`, the fall in `deviance`, its `df`, `pvalue` and `method`. That is "chi2";
            "score" or "bound" where χ² may be wrong; "rao-scott"; or why there is no p-value.

        Examples
        --------
        >>> import mitables as mt
        >>> model = mt.logit("Admit ~ Gender + Dept", mt.datasets.load("ucb"))
        >>> model.term_tests()["pvalue"].round(3).tolist()
        [0.216, 0.0]
        """
        if forces_chi2(method, self._sample.origin):
            return self._tested_terms(by_chi2=True)
        return self._term_tests.copy()

    @recorded
    def contrasts(
        self, focus: Hashable, by: Columns = None, level: float = 0.95, *, at: At = None
    ) -> Effects:
        """The odds ratio of each value of a column against the first.

        Parameters
        ----------
        focus : str
            A column of the data, however the formula transforms it.
        by : str or list of str, optional
            Columns to hold at each of their values. Over any other that interacts with the focus,
            the log odds ratio is averaged as the cases have it.
        level : float
            Of the intervals.
        at : list or dict, optional
            The values of the focus, baseline first, or a dict of values by column. By default a
            number's upper quartile is compared with its lower.

        Returns
        -------
        Effects
            With `odds_ratio`, the `std_error` of its log, limits, `pvalue` and `estimable`.

        Examples
        --------
        >>> import mitables as mt
        >>> model = mt.logit("Admit ~ Gender * Dept", mt.datasets.load("ucb"))
        >>> model.contrasts("Gender", by="Dept")["odds_ratio"].round(2).tolist()
        [0.35, 0.8, 1.13, 0.92, 1.22, 0.83]
        """
        return frames.contrasts(self, focus, by, at, level)

    @abstractmethod
    def glance(self) -> pd.DataFrame: ...

    def __repr__(self) -> str:
        formula = " ".join(self.formula.split())
        figures = f"deviance = {self.deviance:.2f}, {counted(self.n, 'case')}"
        return f"<{type(self).__name__} {formula}: {figures}>"

    @property
    def _design(self) -> Design:
        return self._sample.design

    @property
    def _odds_of(self) -> str:
        """The words that follow "Odds of"."""
        baseline, *events = self.levels
        if len(events) > 1:
            return f"each event against {self.response} = {baseline}"
        return f"{self.response} = {events[0]} against {baseline}"

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return Uncertainty(self._sample, self._maximum, self._point, self._scores)

    @property
    def _names(self) -> list[str]:
        """Of the coefficients, in the likelihood's order."""
        return self._design.names

    @abstractmethod
    def _coefficients(self, level: float, profile: bool, most: int | None = None) -> pd.DataFrame:
        """The rows of `tidy`, of which only the first `most` may be profiled."""

    def _log_odds_ratios(self, difference: Array) -> Array:
        """[event, coefficient], between two rows of the design that differ by so much."""
        return np.kron(np.eye(len(self.levels) - 1), difference)

    @property
    def _is_penalised(self) -> bool:
        return self._point is not self._maximum.point

    @property
    @abstractmethod
    def _row_fit(self) -> RowFit: ...

    def _by_row(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self._sample.row_labels, self.levels, copy=True)

    @cached_property
    def _term_tests(self) -> pd.DataFrame:
        return self._tested_terms(by_chi2=False)

    @serial_blas
    def _tested_terms(self, by_chi2: bool) -> pd.DataFrame:
        tests = self._submodel().term_tests(by_chi2).items()
        rows = [(self._design.label(term), *test) for term, test in tests]
        return pd.DataFrame(rows, columns=["term", *ModelTest._fields])

    @cached_property
    def _scores(self) -> CaseScores:
        return CaseScores.at(self._maximum.point)

    def _family_on(self, sample: Sample) -> Family:
        return self._family

    def _submodel(self) -> Submodel:
        return Submodel(self._sample, self._family, self._design, self._maximum, self._scores)

    def _candidate(self, scope: Scope) -> Submodel:
        sample, present = self._sample, RightSide.of(self._design)
        upper = present if scope.upper is None else revision.edited(sample, scope.upper)
        lower = revision.edited(sample, "~ 1" if scope.lower is None else scope.lower)
        present.check_includes(lower)
        model = self._submodel()
        if (wider := revision.widened(self._call, sample, upper)) is not sample:
            design = wider.design.with_terms(wider.places(present))
            family = self._family_on(wider)
            maximum = wider.maximum(design, family)
            model = Submodel(wider, family, design, maximum, CaseScores.at(maximum.point))
        model = replace(model, kept=wider.places(lower))
        if scope.upper is None and scope.direction == "forward":
            return model
        return replace(model, offered=wider.places(replace(upper, intercept=False)))

    def _reached(self, found: Submodel, steps: tuple[Step, ...]) -> Self:
        call, sample = revision.narrowed(self._call, found.sample, found.design.terms)
        return replace(self._of(call, sample, after_selection=True), _steps=steps)

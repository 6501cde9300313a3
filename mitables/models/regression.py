"""What the logit and the ordinal logit share."""

import math
from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import xlogy

from mitables.data.source import Source
from mitables.design.design import Design, Places, Rows
from mitables.errors import check_probability
from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array, spans
from mitables.models.call import Call
from mitables.models.likelihood import Likelihood, Point
from mitables.models.logit.scoring import area_under_curve, confusion_counts
from mitables.models.maximum import Maximum
from mitables.models.odds import odds_ratios
from mitables.models.sample import Sample
from mitables.results import Result
from mitables.summary import counted

PREDICTED_ROWS = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(Result):
    """A model of the classes of one response."""

    _function: ClassVar[str]
    _family: ClassVar[type[Likelihood]]

    _call: Call
    _sample: Sample
    _maximum: Maximum  # with no penalty
    _point: Point  # where the estimates are
    after_selection: bool = False

    @property
    def formula(self) -> str:
        return self._call.formula

    @property
    def call(self) -> str:
        """Code that fits this model again."""
        return self._call.code(self._function)

    @property
    def bins(self) -> dict[Hashable, Any]:
        """The bins of each binned column, as `bins=` takes them."""
        return dict(self._call.options.get("bins", {}))

    @property
    def na(self) -> str:
        return self._call.options.get("na", "drop")

    @property
    def response(self) -> Hashable:
        return self._sample.response.name

    @property
    def levels(self) -> list[Hashable]:
        return list(self._sample.classes)

    @property
    def n(self) -> float:
        return self._sample.n

    @property
    def terms(self) -> list[tuple[Hashable, ...]]:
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
        return self.deviance + 2 * self._maximum.rank

    @property
    def bic(self) -> float:
        return self.deviance + math.log(self.n) * self._maximum.rank

    @property
    def grouped_deviance(self) -> float:
        """G² against the saturated model of the observed patterns."""
        counts = self._sample.patterns.counts
        saturated = -2 * xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum()
        return max(self.deviance - float(saturated), 0.0) if self.grouped_df else 0.0

    @property
    def grouped_df(self) -> int:
        return self._sample.patterns.counts[:, 1:].size - self._maximum.rank

    @property
    def grouped_pvalue(self) -> float | None:
        """The χ² p-value of `grouped_deviance`, or None where the table is too sparse for it."""
        point = self._maximum.point
        expected = ExpectedCounts.of(point.fitted * point.likelihood.trials[:, None])
        df = self.grouped_df
        if not chi2_is_accurate(expected, df):
            return None
        return math.exp(chi2_log_tail(self.grouped_deviance, df))

    @property
    def confusion(self) -> pd.DataFrame:
        """The training cases, by their class and by their most probable one."""
        counts = confusion_counts(self._sample.patterns.counts, self._point.fitted)
        observed, predicted = (pd.Index(self.levels, name=n) for n in ("observed", "predicted"))
        return pd.DataFrame(counts, observed, predicted)

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion.to_numpy()) / self.n)

    @property
    def auc(self) -> float:
        """On the training cases. With several classes, the mean of each against the rest."""
        return area_under_curve(self._sample.patterns.counts, self._point.fitted)

    def tidy(self, level: float = 0.95, *, profile: bool = False) -> pd.DataFrame:
        """The coefficients, with Wald intervals and tests.

        They are from the profile of the likelihood on request, and where Wald's would fail.
        """
        check_probability("level", level)
        return self._coefficients(level, profile)

    def odds_ratios(self, level: float = 0.95, *, profile: bool = False) -> pd.DataFrame:
        """The coefficients as odds ratios, but for the intercept and the columns of curves."""
        return odds_ratios(self.tidy(level, profile=profile), self._design).reset_index(drop=True)

    def term_tests(self) -> pd.DataFrame:
        """Each term's LR test, given the terms that do not contain it."""
        return self._term_tests.copy()

    def glance(self) -> pd.DataFrame:
        names = "n deviance null_deviance aic bic grouped_deviance grouped_df grouped_pvalue"
        names += " accuracy auc loglik"
        return pd.DataFrame([{name: getattr(self, name) for name in names.split()}])

    def predict(self, data: Any) -> pd.DataFrame:
        """The probability of each class, for raw rows. Bins are replayed.

        A level, or a missing value, that the fit never saw gets that column's average effect over
        the training cases, with a warning. Aliased coefficients count as zero.
        """
        index = data.index if isinstance(data, pd.DataFrame) else None
        if index is not None and index.empty:
            return pd.DataFrame(np.empty((0, len(self.levels))), index, self.levels)
        rows = self._design.read(Source.of_rows(data, "predict"))
        return pd.DataFrame(self._predicted(rows), index, self.levels)

    def __repr__(self) -> str:
        formula = " ".join(self.formula.split())
        figures = f"deviance = {self.deviance:.2f}, {counted(self.n, 'case')}"
        return f"<{type(self).__name__} {formula}: {figures}>"

    @property
    def _design(self) -> Design:
        return self._sample.design

    @abstractmethod
    def _coefficients(self, level: float, profile: bool, most: int | None = None) -> pd.DataFrame:
        """The rows of `tidy`, of which only the first `most` may be profiled."""

    @abstractmethod
    def _probabilities(self, matrix: Array, offset: Array) -> Array:
        """[row, class]."""

    def _predicted(self, rows: Rows) -> Array:
        fitted = np.empty((rows.size, len(self.levels)))
        for span in spans(rows.size, PREDICTED_ROWS):
            some = rows.take(span)
            offset = np.zeros(some.size) if some.offset is None else some.offset
            fitted[span] = self._probabilities(self._design.matrix(some), offset)
        return fitted

    @cached_property
    def _term_tests(self) -> pd.DataFrame:
        fits = {self._design.terms: (self.deviance, self._maximum.rank)}

        def fit(terms: tuple[Places, ...]) -> tuple[float, int]:
            if terms not in fits:
                design = self._design.with_terms(terms)
                maximum = self._sample.maximum(design, self._family, self._maximum)
                fits[terms] = maximum.deviance, maximum.rank
            return fits[terms]

        rows = []
        for term in filter(None, self._design.terms):
            larger = tuple(other for other in self._design.terms if not set(term) < set(other))
            (deviance, rank), less = fit(larger), fit(tuple(t for t in larger if t != term))
            gain, df = max(less[0] - deviance, 0.0) * (rank > less[1]), rank - less[1]
            rows.append((self._design.label(term), gain, df, math.exp(chi2_log_tail(gain, df))))
        return pd.DataFrame(rows, columns=["term", "deviance", "df", "pvalue"])

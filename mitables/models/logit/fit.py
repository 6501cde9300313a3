"""A fitted logit."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from mitables.data.source import Source
from mitables.design.design import Design, Places
from mitables.errors import check_probability
from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array, spans
from mitables.models.logit.estimates import Estimates
from mitables.models.logit.likelihood import log_probabilities
from mitables.models.logit.scoring import area_under_curve, confusion_counts
from mitables.models.maximum import Maximum
from mitables.models.sample import Sample
from mitables.results import Result, as_code
from mitables.summary import MOST_ROWS, Grid, Summary, counted, in_words, p_equals

PREDICTED_ROWS = 1 << 16


@dataclass(frozen=True, eq=False)
class Call:
    """What `logit` needs to fit the model again."""

    formula: str
    options: Mapping[str, Any]
    data: str = "data"

    def __str__(self) -> str:
        options = "".join(
            f", {name}={as_code(value, name)}" for name, value in self.options.items()
        )
        return f"mt.logit({self.formula!r}, {self.data}{options})"


@dataclass(frozen=True, eq=False, repr=False)
class LogitFit(Result):
    """A binary or multinomial logit. The baseline is the response's first level."""

    _call: Call
    _sample: Sample
    _estimates: Estimates
    after_selection: bool = False

    @property
    def formula(self) -> str:
        return self._call.formula

    @property
    def call(self) -> str:
        """Code that fits this model again."""
        return str(self._call)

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
    def params(self) -> Any:
        """A Series; or, for three or more classes, a DataFrame with a column for each event."""
        return self._labelled(self._estimates.values)

    @property
    def bse(self) -> Any:
        return self._labelled(self._estimates.errors)

    @property
    def firth(self) -> bool:
        return self._estimates.firth

    @property
    def separation(self) -> dict[str, float]:
        """The coefficients whose maximum-likelihood estimate is infinite, with its sign."""
        signs = self._estimates.infinite.ravel().tolist()
        prefixes = [f"{event}: " for event in self.levels[1:]] if len(self.levels) > 2 else [""]
        names = [prefix + name for prefix in prefixes for name in self._design.names]
        return {n: s * math.inf for n, s in zip(names, signs, strict=True) if abs(s) == 1}

    @property
    def aliased(self) -> list[str]:
        """The coefficients that are not estimable."""
        estimable = self._estimates.maximum.estimable
        return [name for name, kept in zip(self._design.names, estimable, strict=True) if not kept]

    @property
    def deviance(self) -> float:
        """−2 times the greatest log-likelihood of the cases, with no penalty."""
        return self._estimates.maximum.deviance

    @property
    def null_deviance(self) -> float:
        totals = self._sample.patterns.counts.sum(axis=0)
        return float(-2 * xlogy(totals, totals / self.n).sum())

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self._estimates.maximum.rank

    @property
    def bic(self) -> float:
        return self.deviance + math.log(self.n) * self._estimates.maximum.rank

    @property
    def grouped_deviance(self) -> float:
        """G² against the saturated model of the observed patterns."""
        counts = self._sample.patterns.counts
        saturated = -2 * xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum()
        return max(self.deviance - float(saturated), 0.0) if self.grouped_df else 0.0

    @property
    def grouped_df(self) -> int:
        return self._sample.patterns.counts[:, 1:].size - self._estimates.maximum.rank

    @property
    def grouped_pvalue(self) -> float | None:
        """The χ² p-value of `grouped_deviance`, or None where the table is too sparse for it."""
        point = self._estimates.maximum.point
        expected = ExpectedCounts.of(point.fitted * point.likelihood.trials[:, None])
        df = self.grouped_df
        if not chi2_is_accurate(expected, df):
            return None
        return math.exp(chi2_log_tail(self.grouped_deviance, df))

    @property
    def confusion(self) -> pd.DataFrame:
        """The training cases, by their class and by their most probable one."""
        counts = confusion_counts(self._sample.patterns.counts, self._estimates.point.fitted)
        observed, predicted = (pd.Index(self.levels, name=n) for n in ("observed", "predicted"))
        return pd.DataFrame(counts, observed, predicted)

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion.to_numpy()) / self.n)

    @property
    def auc(self) -> float:
        """On the training cases. With several classes, the mean of each against the rest."""
        return area_under_curve(self._sample.patterns.counts, self._estimates.point.fitted)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """The coefficients, with Wald intervals, or profile intervals under Firth's penalty."""
        check_probability("level", level)
        return self._coefficients(level)

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient but the intercept, as an odds ratio with its interval."""
        return self._as_odds(self.tidy(level))

    def term_tests(self) -> pd.DataFrame:
        """Each term's LR test, given the terms that do not contain it."""
        return self._term_tests.copy()

    def glance(self) -> pd.DataFrame:
        names = "n deviance null_deviance aic bic grouped_deviance grouped_df grouped_pvalue"
        names += " accuracy auc firth"
        return pd.DataFrame([{name: getattr(self, name) for name in names.split()}])

    def predict(self, data: Any) -> pd.DataFrame:
        """The probability of each class, for raw rows. Bins are replayed.

        A level, or a missing value, that the fit never saw gets that column's average effect over
        the training cases, with a warning. Aliased coefficients count as zero.
        """
        index = data.index if isinstance(data, pd.DataFrame) else None
        if index is not None and index.empty:
            return pd.DataFrame(np.empty((0, len(self.levels))), index, self.levels)
        source = Source.of_rows(data, "predict")
        rows = self._design.read(source)
        coefficients = np.nan_to_num(self._estimates.values).T
        fitted = np.empty((source.length, len(self.levels)))
        for span in spans(source.length, PREDICTED_ROWS):
            some = rows.take(span)
            log_odds = self._design.matrix(some) @ coefficients
            if some.offset is not None:
                log_odds += some.offset[:, None]
            fitted[span] = np.exp(log_probabilities(log_odds))
        return pd.DataFrame(fitted, index, self.levels)

    def summary(self) -> Summary:
        baseline, *events = self.levels
        event = f"{self.response} = {in_words(events, last='or')}".strip()
        coefficients = self._coefficients(0.95, MOST_ROWS)
        odds = self._as_odds(coefficients).drop(columns="pvalue")
        shown = coefficients[[c for c in coefficients if not c.startswith("conf")]].copy()
        shown[["odds_ratio", "conf_low", "conf_high"]] = odds.iloc[:, -3:].set_axis(
            coefficients.index[coefficients["term"] != "Intercept"]
        )
        confusion = self.confusion.rename(columns=lambda level: f"predicted {level}")
        return Summary.of(
            f"Logit: {self.formula}",
            f"Call: {self.call}\nEvent: {event}, against {baseline}.\n"
            f"Data: {self._sample.origin.describe(self.n)}.",
            "\n".join(self._diagnoses()),
            Grid.of(shown, "Coefficients, and odds ratios with 95% intervals"),
            Grid.of(self._term_tests, "Likelihood-ratio tests") if self.terms else None,
            Grid.of(confusion.reset_index().astype({"observed": str}), "Training cases"),
            f"Deviance {self.deviance:,.2f} (null {self.null_deviance:,.2f}), AIC {self.aic:,.2f}, "
            f"accuracy {self.accuracy:.3f}, AUC {self.auc:.3f}.\n{self._fit_in_words()}",
            "The same data chose the terms, so the p-values, intervals, accuracy and AUC are "
            "optimistic."
            if self.after_selection
            else None,
        )

    def __repr__(self) -> str:
        formula = " ".join(self.formula.split())
        return f"<LogitFit {formula}: deviance = {self.deviance:.2f}, {counted(self.n, 'case')}>"

    @property
    def _design(self) -> Design:
        return self._sample.design

    def _labelled(self, values: Array) -> Any:
        frame = pd.DataFrame(values.T, self._design.names, self.levels[1:])
        return frame.iloc[:, 0] if frame.shape[1] == 1 else frame

    def _coefficients(self, level: float, most: int | None = None) -> pd.DataFrame:
        table, events = self._estimates.table(level, most), self.levels[1:]
        table.insert(0, "term", self._design.names * len(events))
        if len(events) > 1:
            table.insert(0, "event", [event for event in events for _ in self._design.names])
        return table

    def _as_odds(self, coefficients: pd.DataFrame) -> pd.DataFrame:
        odds = coefficients[coefficients["term"] != "Intercept"].drop(columns="std_error")
        scaled = ["estimate", "conf_low", "conf_high"]
        with np.errstate(over="ignore"):
            odds[scaled] = np.exp(odds[scaled])
        return odds.rename(columns={"estimate": "odds_ratio"}).reset_index(drop=True)

    @cached_property
    def _term_tests(self) -> pd.DataFrame:
        counts = self._sample.patterns.counts
        fits = {self._design.terms: (self.deviance, self._estimates.maximum.rank)}

        def fit(terms: tuple[Places, ...]) -> tuple[float, int]:
            if terms not in fits:
                matrix = self._sample.matrix(self._design.with_terms(terms))
                offset = self._sample.patterns.rows.offset
                maximum = Maximum.of(matrix, counts, offset, near=self._estimates.maximum)
                fits[terms] = maximum.deviance, maximum.rank
            return fits[terms]

        rows = []
        for term in filter(None, self._design.terms):
            larger = tuple(other for other in self._design.terms if not set(term) < set(other))
            (deviance, rank), less = fit(larger), fit(tuple(t for t in larger if t != term))
            gain, df = max(less[0] - deviance, 0.0) * (rank > less[1]), rank - less[1]
            rows.append((self._design.label(term), gain, df, math.exp(chi2_log_tail(gain, df))))
        return pd.DataFrame(rows, columns=["term", "deviance", "df", "pvalue"])

    def _diagnoses(self) -> list[str]:
        diagnoses = []
        if separation := self.separation:
            runaways = [f"{n} ({'+' if s > 0 else '-'}infinity)" for n, s in separation.items()]
            diagnoses.append(
                "Separation: some cases are predicted perfectly, so there is no finite "
                f"maximum-likelihood estimate of {in_words(runaways, 6)}."
            )
        if self.firth:
            diagnoses.append(
                "The estimates are by Firth's penalty, with profile intervals. The deviances and "
                "the likelihood-ratio tests are unpenalised."
            )
        if self.aliased:
            diagnoses.append(f"Aliased, so not estimable: {in_words(self.aliased)}.")
        return diagnoses

    def _fit_in_words(self) -> str:
        if not self.grouped_df:
            return "The model is saturated: it fits the table of its variables exactly."
        pvalue = self.grouped_pvalue
        verdict = "too sparse for a p-value" if pvalue is None else p_equals(pvalue)
        return (
            f"Against the saturated table: G² = {self.grouped_deviance:,.2f} on "
            f"{self.grouped_df:,} df, {verdict}."
        )

"""What the logit and the ordinal logit share: probabilities, and how well they fit."""

import math
from abc import abstractmethod
from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import xlogy

from mitables.data.source import AnyFrame, Source
from mitables.design.design import Rows
from mitables.effects import Effects
from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array, spans
from mitables.models.effects import frames
from mitables.models.effects.cases import At, Columns
from mitables.models.logit.scoring import area_under_curve, confusion_counts
from mitables.models.regression import RegressionFit
from mitables.models.residuals import RowFit, cooks_distances
from mitables.models.sparse.groups import GroupedFit, grouped_fit
from mitables.results import recorded

PREDICTED_ROWS = 1 << 16


class PredictiveFit(RegressionFit):
    """A regression that gives any row a probability of each class, as a conditional one cannot."""

    @property
    def grouped_deviance(self) -> float:
        """G² against the saturated model of the observed patterns."""
        counts = self._sample.patterns.counts
        saturated = -2 * xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum()
        return max(self.deviance - float(saturated), 0.0) if self.grouped_df else 0.0

    @property
    def grouped_df(self) -> int:
        """The df of `grouped_deviance`."""
        return self._sample.patterns.counts[:, 1:].size - self._maximum.rank

    @property
    def grouped_pvalue(self) -> float | None:
        """Of the fit against the saturated table: by χ², or if that is sparse by a score test.

        It is None where few cases share their values, and for weights, which are not cases.
        """
        return None if self._by_patterns is None else self._by_patterns.pvalue

    @property
    def confusion(self) -> pd.DataFrame:
        """The training cases, by their class and by their most probable one."""
        counts = confusion_counts(self._sample.patterns.counts, self._point.fitted)
        observed, predicted = (pd.Index(self.levels, name=n) for n in ("observed", "predicted"))
        return pd.DataFrame(counts, observed, predicted)

    @property
    def accuracy(self) -> float:
        """The share of the training cases whose class is the likeliest."""
        return float(np.trace(self.confusion.to_numpy()) / self.n)

    @property
    def auc(self) -> float:
        """On the training cases. With several classes, the mean of each against the rest."""
        return area_under_curve(self._sample.patterns.counts, self._point.fitted)

    @property
    def leverage(self) -> pd.Series:
        """Each row's. They add up to the number of coefficients."""
        return pd.Series(self._leverages, self._sample.row_labels, name="leverage", copy=True)

    @property
    def cooks_distance(self) -> pd.Series:
        """Each row's, for a binary response."""
        residuals = self.residuals("standardized").to_numpy()
        distances = cooks_distances(residuals, self._leverages, self._maximum.rank)
        return pd.Series(distances, self._sample.row_labels, name="cooks_distance")

    def glance(self) -> pd.DataFrame:
        """The figures of the whole model, in one row."""
        names = "n deviance null_deviance aic bic grouped_deviance grouped_df grouped_pvalue"
        names += " accuracy auc loglik"
        return pd.DataFrame([{name: getattr(self, name) for name in names.split()}])

    def predict(self, data: AnyFrame, level: float | None = None) -> pd.DataFrame:
        """The probability of each class, for raw rows. Bins are replayed.

        A level, or a missing value, that the fit never saw gets that column's average effect over
        the training cases, with a warning. Aliased coefficients count as zero.

        Parameters
        ----------
        data : data frame
            In memory, with the model's columns.
        level : float, optional
            Asks for limits at this level.

        Returns
        -------
        DataFrame or Effects
            A column for each class. With a `level`, the event's `probability`, its error and limits
            for each row; or, with three or more classes, for each row and class.

        Examples
        --------
        >>> import mitables as mt
        >>> ucb = mt.datasets.load("ucb")
        >>> model = mt.logit("Admit ~ Gender", ucb)
        >>> model.predict(ucb.head(1)).round(2)
           Admitted  Rejected
        0      0.45      0.55
        """
        index = data.index if isinstance(data, pd.DataFrame) else None
        if index is not None and index.empty:
            rows = self._sample.rows.take(slice(0))
        else:
            rows = self._design.read(Source.of_rows(data, "predict"))
        if level is not None:
            return frames.predictions(self, rows, index, level)
        return pd.DataFrame(self._predicted(rows), index, self.levels)

    @recorded
    def effects(
        self, focus: Hashable, by: Columns = None, at: At = None, level: float = 0.95
    ) -> Effects:
        """The mean predicted probability, with all the cases set to each value of a column.

        Parameters
        ----------
        focus : str
            A column of the data, however the formula transforms it.
        by : str or list of str, optional
            Further columns to set. The rest stay as observed.
        at : list or dict, optional
            The values of the focus, or a dict of values by column. By default a number runs over
            its range.
        level : float
            Of the intervals.

        Returns
        -------
        Effects
            With `probability`, `std_error`, limits and `estimable`.

        Examples
        --------
        >>> import mitables as mt
        >>> model = mt.logit("Admit ~ Gender * Dept", mt.datasets.load("ucb"))
        >>> model.effects("Gender")["probability"].round(3).tolist()
        [0.613, 0.57]
        """
        return frames.effects(self, focus, by, at, level)

    @abstractmethod
    def _probabilities(self, matrix: Array, offset: Array) -> Array:
        """[row, class]."""

    @abstractmethod
    def _slopes(self, matrix: Array, offset: Array) -> tuple[Array, Array]:
        """The derivatives [row, class, k] of the probabilities, and each coefficient's k.

        That by a coefficient is its k-th, times the column that the coefficient belongs to.
        """

    @property
    @abstractmethod
    def _case_leverages(self) -> Array:
        """Of one case of each pattern."""

    @cached_property
    def _by_patterns(self) -> GroupedFit | None:
        if not self._sample.origin.are_cases:
            return None
        point = self._maximum.point
        expected = ExpectedCounts.of(point.fitted * point.likelihood.trials[:, None])
        df = self.grouped_df
        if not chi2_is_accurate(expected, df):
            return grouped_fit(point.likelihood.counts, self._scores)
        deviance = self.grouped_deviance
        return GroupedFit(math.exp(chi2_log_tail(deviance, df)), deviance / max(df, 1), "chi2")

    @property
    def _by_rows(self) -> GroupedFit | None:
        """The fit to the rows of a `cbind()`, if some share a pattern."""
        sample = self._sample
        if sample.copies == 1 or sample.is_lazy or not sample.origin.are_cases:
            return None
        counts = sample.row_counts
        used = counts.any(axis=1)
        if used.sum() == len(sample.patterns.counts):
            return None
        patterns = sample.patterns.of_row[:: sample.copies]
        return grouped_fit(counts[used], self._scores, patterns[used])

    @property
    def _leverages(self) -> Array:
        patterns = self._sample.patterns.of_row[:: self._sample.copies]
        return self._case_leverages[patterns] * self._row_fit.trials

    def _predicted(self, rows: Rows) -> Array:
        fitted = np.empty((rows.size, len(self.levels)))
        for span in spans(rows.size, PREDICTED_ROWS):
            some = rows.take(span)
            fitted[span] = self._probabilities(self._design.matrix(some), some.offset_or_zero)
        return fitted

    @cached_property
    def _row_fit(self) -> RowFit:
        sample = self._sample
        rows = sample.rows.take(slice(None, None, sample.copies))
        fitted = self._predicted(rows)
        for predictor, values in zip(self._design.predictors, rows.values, strict=True):
            if predictor.is_factor:  # a level with no cases has no estimate
                fitted[values < 0] = np.nan
        return RowFit(sample.row_counts, fitted)

"""The result of a comparison."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import pandas as pd

from mitables.comparison.fold import METRICS
from mitables.comparison.stability import nogueira
from mitables.data.source import Origin
from mitables.results import Result
from mitables.summary import Grid, Summary, in_words

_SHOWN = {"accuracy": "accuracy", "balanced_accuracy": "balanced", "auc": "auc"}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """How each method's features did on the cases that it had not seen.

    Attributes
    ----------
    formula : str
    response : name
    n : int
        The number of cases.
    smote : bool
        Whether the training rows were oversampled.
    origin : Origin
        How the cases were read.

    Examples
    --------
    >>> import mitables as mt
    >>> anes = mt.datasets.load("anes96")
    >>> result = mt.compare("vote ~ .", anes, methods="jmi", k=2, baselines=[], folds=3)
    >>> float(result.frequencies.loc["PID", "jmi"])
    1.0
    """

    formula: str
    response: Hashable
    n: int
    smote: bool
    origin: Origin
    _data: str
    _folds: pd.DataFrame
    _points: pd.DataFrame
    _frequencies: pd.DataFrame

    @property
    def folds(self) -> pd.DataFrame:
        """A row for each method, classifier, repeat and fold."""
        return self._folds.copy()

    @property
    def curves(self) -> pd.DataFrame:
        """The scores with at most so many of each method's first `features`.

        A curve ends at the most that its method selected in any fold.
        """
        most = self._points["method"].map(self._folds.groupby("method")["features"].max())
        points = self._points[self._points["features"] <= most]
        return _means(points, ["method", "classifier", "features"], METRICS)

    @property
    def frequencies(self) -> pd.DataFrame:
        """For each candidate and method, the share of the folds in which it was selected."""
        return self._frequencies.copy()

    def tidy(self) -> pd.DataFrame:
        """A row for each method and classifier.

        Returns
        -------
        DataFrame
            The means over the folds of `accuracy`, `balanced_accuracy`, `auc` and `features`, each
            with its standard deviation; and Nogueira's index, as `stability`.

        Examples
        --------
        >>> import mitables as mt
        >>> anes = mt.datasets.load("anes96")
        >>> result = mt.compare("vote ~ .", anes, methods="jmi", k=2, baselines=[], folds=3)
        >>> result.tidy()[["method", "classifier", "features"]]
          method classifier  features
        0    jmi      logit       2.0
        """
        table = _means(self._folds, ["method", "classifier"], [*METRICS, "features"])
        resamples = self._folds["repeat"].max() * self._folds["fold"].max()
        indices = {m: nogueira(p.to_numpy(), resamples) for m, p in self._frequencies.items()}
        return table.assign(stability=table["method"].map(indices), n=self.n)

    def summary(self) -> Summary:
        """The design and the scores, for people to read.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import mitables as mt
        >>> anes = mt.datasets.load("anes96")
        >>> result = mt.compare("vote ~ .", anes, methods="jmi", k=2, baselines=[], folds=3)
        >>> str(result.summary()).splitlines()[0]
        'Comparison of selection methods: vote ~ .'
        """
        table = self.tidy()
        shown = table[["method", "classifier"]].copy()
        for name, heading in _SHOWN.items():
            shown[heading] = list(map("{:.3f} ± {:.3f}".format, table[name], table[f"{name}_sd"]))
        shown["features"] = [f"{mean:.1f}" for mean in table["features"]]
        shown["stability"] = table["stability"]
        grid = Grid.of(shown, "Mean ± standard deviation over the folds", len(shown))
        inside = "Binning, selection" + (", tuning and SMOTE" if self.smote else " and tuning")
        return Summary.of(
            f"Comparison of selection methods: {self.formula}",
            f"Design: stratified {self._design}. {inside} saw the training folds only.\n"
            f"Data: {self._data}",
            replace(grid, numeric=(False, False, *[True] * (shown.shape[1] - 2))),
            "Stability is Nogueira's index: 1 if every fold selects alike, and 0 by chance. The "
            "folds share most of their cases, so it is optimistic, and so is the best row's lead.",
        )

    def __repr__(self) -> str:
        methods = in_words(self._frequencies.columns, 8)
        return f"<Comparison for {self.response} of {methods}, by {self._design}>"

    @property
    def _design(self) -> str:
        folds, repeats = self._folds["fold"].max(), self._folds["repeat"].max()
        return f"{folds}-fold cross-validation" + (f", {repeats} times" if repeats > 1 else "")


def _means(frame: pd.DataFrame, keys: list[str], figures: list[str]) -> pd.DataFrame:
    table = frame.groupby(keys, sort=False)[figures].agg(["mean", "std"])
    table.columns = [name if kind == "mean" else f"{name}_sd" for name, kind in table.columns]
    return table.reset_index()

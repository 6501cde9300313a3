"""`stability`: how much a selection changes when the cases do."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mitables.comparison.cases import Cases
from mitables.data.source import Freq, Origin
from mitables.errors import check_probability, check_whole
from mitables.kernels.jit import Array, serial_blas
from mitables.progress import Progress
from mitables.resampling import subsample
from mitables.results import Result, recorded
from mitables.selection.problem import Method, Settings
from mitables.selection.select import resolve_method
from mitables.summary import Grid, Summary


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Result):
    """What one method selected in each of many subsamples."""

    formula: str
    method: str
    n: int
    fraction: float
    origin: Origin
    _data: str
    _selections: pd.DataFrame

    @property
    def selections(self) -> pd.DataFrame:
        """Whether each subsample (a row) selected each candidate (a column)."""
        return self._selections.copy()

    @property
    def frequencies(self) -> pd.Series:
        """The share of the subsamples that selected each candidate, the greatest first."""
        shares = self._selections.mean().rename("frequency")
        return shares.sort_values(ascending=False, kind="stable")

    @property
    def index(self) -> float:
        """Nogueira's index: 1 if all select alike, 0 by chance, NaN if they select all or none."""
        return nogueira(self.frequencies.to_numpy(), len(self._selections))

    def tidy(self) -> pd.DataFrame:
        return self.frequencies.reset_index().assign(method=self.method, n=self.n)

    def summary(self) -> Summary:
        shares, index = self.frequencies, self.index
        verdict = (
            "Nogueira's index is undefined, since they all select everything or nothing."
            if math.isnan(index)
            else f"Nogueira's index is {index:.3f}: 1 means always alike, and 0 is chance."
        )
        return Summary.of(
            f"Stability of {self.method}: {self.formula}",
            f"Design: {len(self._selections):,} stratified subsamples of {self.fraction:.0%}, each "
            f"binned and selected afresh.\nData: {self._data}",
            f"They select {shares.sum():.1f} of {shares.size:,} candidates on average. {verdict}",
            Grid.of(shares[shares > 0].reset_index()) if shares.any() else None,
        )

    def __repr__(self) -> str:
        return (
            f"<Stability of {self.method} in {len(self._selections)} subsamples: {self.index:.3f}>"
        )


@recorded
@serial_blas
def stability(
    formula: str,
    data: Any,
    *,
    method: str | Method = "stepwise",
    resamples: int = 100,
    fraction: float = 0.632,
    groups: Any = None,
    alpha: float = 0.05,
    error: str = "fwer",
    k: int | None = None,
    bins: Any = None,
    na: str = "level",
    freq: Freq = None,
    seed: int = 0,
    progress: bool = True,
) -> Stability:
    """Run `mi_select` on stratified subsamples, and count how often it selects each feature.

    Each has `fraction` of the cases, or of the `groups`, which are as in `compare`. The default is
    the share that a bootstrap would reach, without the repeats that make noise look significant.

    >>> import mitables as mt
    >>> mt.stability("Survived ~ .", mt.datasets.load("titanic"), k=1, resamples=5)
    <Stability of stepwise in 5 subsamples: 1.000>
    """
    chosen = resolve_method(method, error)
    check_whole("resamples", resamples, least=2)
    check_probability("fraction", fraction)
    settings = Settings.of(alpha, k, seed)
    cases = Cases.of(formula, data, groups, bins, na, freq, "stability")
    rng, marks = np.random.default_rng(seed), np.zeros((resamples, len(cases.names)), bool)
    with Progress(progress) as bar:
        bar.start("Resampling", resamples)
        for row in marks:
            drawn = subsample(cases.classes, fraction, rng, cases.groups)
            cases.check_classes(drawn)
            row[cases.select(drawn, chosen, settings).columns] = True
            bar.advance(1)
    selections = pd.DataFrame(marks[:, cases.candidates], columns=cases.terms)
    return Stability(
        formula, chosen.name, cases.n, fraction, cases.origin, cases.description, selections
    )


def nogueira(shares: Array, resamples: int) -> float:
    """One less the mean variance of being selected, over what it would be by chance."""
    by_chance = shares.mean() * (1 - shares.mean())
    variance = (shares * (1 - shares)).mean() * resamples / (resamples - 1)
    return float(1 - variance / by_chance) if by_chance else math.nan

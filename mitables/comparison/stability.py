"""`stability`: how much a selection changes when the cases do."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mitables.comparison.cases import Cases, Grouping
from mitables.data.intervals import BinRules
from mitables.data.source import Freq, Origin
from mitables.errors import check_probability, check_whole
from mitables.kernels.jit import Array, serial_blas
from mitables.progress import Progress
from mitables.resampling import subsample
from mitables.results import Result, recorded
from mitables.selection.problem import Method, Settings
from mitables.selection.select import resolve_method
from mitables.summary import Grid, Summary
from mitables.tables.table import Data


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Result):
    """What one method selected in each of many subsamples.

    Attributes
    ----------
    formula : str
    method : str
    n : int
        The number of cases.
    fraction : float
        The share of them in each subsample.
    origin : Origin
        How the cases were read.

    Examples
    --------
    >>> import mitables as mt
    >>> anes = mt.datasets.load("anes96")
    >>> stable = mt.stability("vote ~ .", anes, method="mim", k=1, resamples=5)
    >>> stable.index
    1.0
    """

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
        """A row for each candidate, the most often selected first.

        Returns
        -------
        DataFrame
            `term`, `frequency`, `method` and `n`.

        Examples
        --------
        >>> import mitables as mt
        >>> anes = mt.datasets.load("anes96")
        >>> stable = mt.stability("vote ~ .", anes, method="mim", k=1, resamples=5)
        >>> stable.tidy().head(1)
          term  frequency method    n
        0  PID        1.0    mim  944
        """
        return self.frequencies.reset_index().assign(method=self.method, n=self.n)

    def summary(self) -> Summary:
        """The design, the index and the frequencies, for people to read.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import mitables as mt
        >>> anes = mt.datasets.load("anes96")
        >>> stable = mt.stability("vote ~ .", anes, method="mim", k=1, resamples=5)
        >>> str(stable.summary()).splitlines()[0]
        'Stability of mim: vote ~ .'
        """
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
    data: Data,
    *,
    method: str | Method = "stepwise",
    resamples: int = 100,
    fraction: float = 0.632,
    groups: Grouping = None,
    alpha: float = 0.05,
    error: str = "fwer",
    k: int | None = None,
    bins: BinRules = None,
    na: str = "level",
    freq: Freq = None,
    seed: int = 0,
    progress: bool = True,
) -> Stability:
    """Run `mi_select` on stratified subsamples, and count how often it selects each feature.

    Parameters
    ----------
    formula : str
        As in `mi_select`.
    data : data frame or Table
        Cases or whole counts, in memory.
    method : str or method object
        As in `mi_select`.
    resamples : int
        How many subsamples to draw.
    fraction : float
        The share of the cases, or of the groups, in each. The default is the share that a bootstrap
        would reach, without the repeats that make noise look significant.
    groups : name, array or False, optional
        As in `compare`.
    alpha, error, k, bins, na
        As in `mi_select`. Only `"stepwise"` takes `error`.
    freq : str or False, optional
        The column of counts.
    seed : int
        For the resampling, and whatever else is random.
    progress : bool
        Show a bar once the call has run for two seconds.

    Returns
    -------
    Stability

    Examples
    --------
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

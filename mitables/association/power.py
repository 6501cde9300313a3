"""The power of `mi_test`, and the sample size for a given power."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from mitables.association.stated import (
    Stated,
    Tabular,
    project,
    read_association,
    stated_test,
    with_odds_ratios,
)
from mitables.data.intervals import BinRules
from mitables.data.source import Freq
from mitables.data.weights import Weighting
from mitables.errors import DataError, MitablesError, check_probability, check_whole
from mitables.inference.independence import MITest, Triple, independence_test
from mitables.models.loglinear.layers import Layers
from mitables.progress import Progress
from mitables.results import Result, recorded
from mitables.summary import Grid, Summary
from mitables.tables.cells import Cells
from mitables.tables.table import Data

AMPLE_EXPECTED = 25  # from here on in every cell, G² is noncentral χ²
MOST_SEARCHES = 12
NEAR_ENOUGH = 0.01  # above the power that is wanted: about two errors of a simulated one
MOST_SAMPLE = 1e15


@dataclass(frozen=True, repr=False)
class Power(Result):
    """The chance that `mi_test` rejects at `alpha` with `n` cases.

    Attributes
    ----------
    null : str
    n : int
    power, alpha : float
    df : int
    mi : float
        The information from the population to its projection on the null, in nats.
    method : {"noncentral", "simulated"}

    Examples
    --------
    >>> import mitables as mt
    >>> round(mt.mi_power("x1 ~ x2", mt.Table([[3, 2], [2, 3]]), n=200).power, 2)
    0.81
    """

    null: str
    n: int
    power: float
    alpha: float
    df: int
    mi: float
    method: str

    def tidy(self) -> pd.DataFrame:
        """The attributes as one row."""
        return pd.DataFrame([asdict(self)]).rename(columns={"null": "term"})

    def summary(self) -> Summary:
        """The figures, and how they were found."""
        return Summary.of(
            "Power of the test by mutual information",
            f"Null hypothesis: {self.null}.",
            Grid.of(self.tidy()[["n", "power", "alpha", "df", "mi"]]),
            "The power is from the noncentral χ² distribution."
            if self.method == "noncentral"
            else "Some expected counts are small, so the power is from simulated samples.",
        )

    def __repr__(self) -> str:
        return f"<Power {self.power:.3f} with n = {self.n:,} at α = {self.alpha:g}: {self.null}>"


@dataclass(frozen=True, eq=False)
class _Study:
    """A population, as the cells of `triple`, and the test that its samples will get."""

    triple: Triple
    null: Stated | None
    alpha: float
    runs: int
    seed: int

    def test(self, triple: Triple, method: str, seed: int) -> MITest:
        if self.null is None:
            return independence_test(triple, method, 1, seed)
        return stated_test(triple, self.null, method, seed)

    def simulate(self, n: int) -> float:
        cells = self.triple.cells
        shares = cells.counts / cells.counts.sum()
        rng = np.random.default_rng(self.seed)
        known: dict[bytes, float] = {}  # small samples repeat
        rejected = 0
        with Progress(enabled=True) as progress:
            for run in progress.over(f"Samples of {n:,}", range(self.runs)):
                counts = rng.multinomial(n, shares)
                if (key := counts.tobytes()) not in known:
                    codes = cells.codes.compress(counts > 0, axis=1)
                    sample = Cells(cells.names, cells.scales, codes, counts[counts > 0])
                    known[key] = self.test(replace(self.triple, cells=sample), "auto", run).pvalue
                rejected += known[key] <= self.alpha
        return rejected / self.runs

    def search(self, n: int, power: float, df: int) -> tuple[int, float]:
        """From a guess, the least size tried that has this power, and the power found for it."""
        tried = {n: self.simulate(n)}
        aim = _noncentrality(min(power + NEAR_ENOUGH / 2, (1 + power) / 2), df, self.alpha)
        while len(tried) < MOST_SEARCHES and not 0 <= tried[n] - power <= NEAR_ENOUGH:
            # Rescale n as if the power were noncentral χ², within what is already known.
            short = max((size for size in tried if tried[size] < power), default=0)
            enough = min((size for size in tried if tried[size] >= power), default=math.inf)
            if enough - short <= 1:
                break
            reached = min(max(tried[n], self.alpha + (power - self.alpha) / 4), (3 + power) / 4)
            wanted = n * aim / _noncentrality(reached, df, self.alpha)
            n = int(min(max(round(wanted), short + 1), enough - 1))
            tried[n] = self.simulate(n)
        n = min((size for size in tried if tried[size] >= power), default=max(tried))
        return n, tried[n]


@recorded
def mi_power(
    formula: str,
    data: Data,
    *,
    n: int | None = None,
    power: float | None = None,
    alpha: float = 0.05,
    odds_ratio: ArrayLike | None = None,
    null_odds_ratio: ArrayLike | None = None,
    against: Tabular | None = None,
    runs: int = 4_000,
    freq: Freq = None,
    na: str = "drop",
    bins: BinRules = None,
    seed: int = 0,
) -> Power:
    """The power of `mi_test` with `n` cases, or the cases needed for a `power`.

    Parameters
    ----------
    formula : str
        As for `mi_test`.
    data : data frame or Table
        The population, as counts or shares.
    n : int, optional
        The number of cases. Give this or `power`.
    power : float, optional
        The power to reach.
    alpha : float
        The test's level.
    odds_ratio : float or array, optional
        The population has this in each stratum, and only the margins of `data` are used.
    null_odds_ratio, against : optional
        A null other than independence, as `odds_ratio` and `against` in `mi_test`.
    runs : int
        How many samples to simulate, where expected counts are small.
    freq : str or False, optional
        The column of counts.
    na : {"drop", "level", "raise"}
        What to do with missing values.
    bins : int, list or dict, optional
        How to cut continuous columns: a number of quantile bins, cut points, or these by column.
    seed : int
        For those samples.

    Returns
    -------
    Power

    Examples
    --------
    >>> import mitables as mt
    >>> shares = mt.Table([[0.3, 0.2], [0.2, 0.3]], {"arm": ["a", "b"], "cured": ["no", "yes"]})
    >>> mt.mi_power("cured ~ arm", shares, power=0.8)
    <Power 0.800 with n = 195 at α = 0.05: cured is independent of arm>
    """
    check_probability("alpha", alpha)
    check_whole("runs", runs)
    check_whole("seed", seed, least=0)
    if (n is None) == (power is None):
        raise MitablesError("Pass either n, to find the power, or power, to find n.")
    if n is not None:
        check_whole("n", n)
    triple = Triple.read(formula, data, freq, na, bins, allow_shares=True)
    if odds_ratio is not None:
        triple = _with_odds_ratio(triple, odds_ratio)
    study = _Study(triple, read_association(triple, null_odds_ratio, against), alpha, runs, seed)
    effect = study.test(triple, "chi2", seed)
    if not effect.df:
        raise DataError(f"These data cannot test that {effect.null}: no stratum has any df.")
    if power is not None:
        check_probability("power", power)
        if power <= alpha:
            raise MitablesError(f"power={power} must be above alpha={alpha}.")
        needed = _noncentrality(power, effect.df, alpha)
        if 2 * effect.mi * MOST_SAMPLE < needed:
            raise DataError(
                f"In these data {effect.null}, so no sample has power={power}. Pass the odds_ratio "
                "to detect."
            )
        n = math.ceil(needed / (2 * effect.mi))
    assert n is not None
    layers = Layers.of(triple.cells, triple.x, triple.y, triple.z)
    rarest = np.minimum(layers.counts, layers.independence)[layers.live].min() / effect.n
    if n * rarest >= AMPLE_EXPECTED:
        critical = special.chdtri(effect.df, alpha)
        chance = 1 - special.chndtr(critical, effect.df, min(2 * n * effect.mi, 1e8))
        return Power(effect.null, n, float(chance), alpha, effect.df, effect.mi, "noncentral")
    n, chance = (n, study.simulate(n)) if power is None else study.search(n, power, effect.df)
    return Power(effect.null, n, chance, alpha, effect.df, effect.mi, "simulated")


def _noncentrality(power: float, df: int, alpha: float) -> float:
    return float(special.chndtrinc(special.chdtri(df, alpha), df, 1 - power))


def _with_odds_ratio(triple: Triple, odds_ratio: ArrayLike) -> Triple:
    """The population that has these data's margins in each stratum, and this odds ratio."""
    cells, (x, y) = triple.cells, triple.pair()
    pattern = with_odds_ratios(triple, odds_ratio).pattern
    layers = Layers.of(cells, triple.x, triple.y, triple.z)
    if layers.counts.size == 0:
        return triple
    fit = project(layers, triple, pattern)
    # For each fitted cell, a cell of the data with its stratum, one with its x, one with its y.
    strata, rows, columns = map(np.take, layers.examples, layers.live.nonzero())
    fitted_codes = cells.codes[:, strata]
    fitted_codes[x] = cells.codes[x, rows]
    fitted_codes[y] = cells.codes[y, columns]
    keys = cells.keys(triple.z)
    is_fixed = ~np.isin(keys, keys[strata])
    codes = np.hstack([fitted_codes, cells.codes[:, is_fixed]])
    counts = np.append(fit.fitted, cells.counts[is_fixed])
    origin = replace(cells.origin, weighting=Weighting.AMOUNTS)
    scaled = Cells.count(cells.names, cells.scales, np.ascontiguousarray(codes), counts, origin)
    return replace(triple, cells=scaled)

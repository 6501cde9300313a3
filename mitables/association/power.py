"""The power of `mi_test`, and the sample size for a given power."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mitables.association.mi_test import association_test
from mitables.association.stated import project, read_association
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
    odds_ratio: Any
    against: Any
    alpha: float
    runs: int
    seed: int

    def test(self, triple: Triple, method: str, seed: int) -> MITest:
        if self.odds_ratio is None and self.against is None:
            return independence_test(triple, method, 1, seed)
        return association_test(triple, self.odds_ratio, self.against, method, seed)

    def simulate(self, n: int) -> float:
        cells, rng, rejected = self.triple.cells, np.random.default_rng(self.seed), 0
        shares, known = cells.counts / cells.counts.sum(), {}
        with Progress(enabled=True) as progress:
            for run in progress.over(f"Samples of {n:,}", range(self.runs)):
                counts = rng.multinomial(n, shares)
                if (key := counts.tobytes()) not in known:
                    codes = cells.codes.compress(counts > 0, axis=1)
                    sample = Cells(cells.names, cells.scales, codes, counts[counts > 0])
                    known[key] = self.test(replace(self.triple, cells=sample), "auto", run).pvalue
                rejected += known[key] <= self.alpha
        return rejected / self.runs


@recorded
def mi_power(
    formula: str,
    data: Data,
    *,
    n: int | None = None,
    power: float | None = None,
    alpha: float = 0.05,
    odds_ratio: Any = None,
    null_odds_ratio: Any = None,
    against: Any = None,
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
    study = _Study(triple, null_odds_ratio, against, alpha, runs, seed)
    effect = study.test(triple, "chi2", seed)
    if not effect.df:
        raise DataError(f"These data cannot test that {effect.null}: no stratum has any df.")
    critical = special.chdtri(effect.df, alpha)

    def noncentrality(chance: float) -> float:
        return float(special.chndtrinc(critical, effect.df, 1 - chance))

    if power is not None:
        check_probability("power", power)
        if power <= alpha:
            raise MitablesError(f"power={power} must be above alpha={alpha}.")
        if 2 * effect.mi * MOST_SAMPLE < noncentrality(power):
            raise DataError(
                f"In these data {effect.null}, so no sample has power={power}. Pass the odds_ratio "
                "to detect."
            )
        n = math.ceil(noncentrality(power) / (2 * effect.mi))
    assert n is not None
    layers = Layers.of(triple.cells, triple.x, triple.y, triple.z)
    rarest = np.minimum(layers.counts, layers.independence)[layers.live].min() / effect.n
    if n * rarest >= AMPLE_EXPECTED:
        chance = 1 - special.chndtr(critical, effect.df, min(2 * n * effect.mi, 1e8))
        return Power(effect.null, n, float(chance), alpha, effect.df, effect.mi, "noncentral")

    tried = {n: study.simulate(n)}
    while power is not None and len(tried) < MOST_SEARCHES and not 0 <= tried[n] - power <= 0.01:
        # Rescale n as if the power were noncentral χ², within what is already known.
        short = max((size for size in tried if tried[size] < power), default=0)
        enough = min((size for size in tried if tried[size] >= power), default=math.inf)
        if enough - short <= 1:
            break
        reached = min(max(tried[n], alpha + (power - alpha) / 4), (3 + power) / 4)
        wanted = n * noncentrality(min(power + 0.005, (1 + power) / 2)) / noncentrality(reached)
        n = int(min(max(round(wanted), short + 1), enough - 1))
        tried[n] = study.simulate(n)
    if power is not None:
        n = min((size for size in tried if tried[size] >= power), default=max(tried))
    return Power(effect.null, n, tried[n], alpha, effect.df, effect.mi, "simulated")


def _with_odds_ratio(triple: Triple, odds_ratio: Any) -> Triple:
    """The population that has these data's margins in each stratum, and this odds ratio."""
    cells, (x, y) = triple.cells, triple.pair()
    pattern = read_association(cells, x, y, odds_ratio, None)[0]
    layers = Layers.of(cells, triple.x, triple.y, triple.z)
    if layers.counts.size == 0:
        return triple
    fit = project(layers, cells, x, y, pattern)
    strata, rows, columns = (
        e[i] for e, i in zip(layers.examples, layers.live.nonzero(), strict=True)
    )
    codes, keys = cells.codes[:, strata], cells.keys(triple.z)
    codes[x], codes[y] = cells.codes[x, rows], cells.codes[y, columns]
    fixed = ~np.isin(keys, keys[strata])
    codes, counts = (
        np.hstack([codes, cells.codes[:, fixed]]),
        np.append(fit.fitted, cells.counts[fixed]),
    )
    origin = replace(cells.origin, weighting=Weighting.AMOUNTS)
    scaled = Cells.count(cells.names, cells.scales, np.ascontiguousarray(codes), counts, origin)
    return replace(triple, cells=scaled)

"""A study, and the share of its runs in which each p-value rejects."""

import pkgutil
import warnings
import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

import mitables as mt

ALPHA = 0.05
NULL_RUNS_PER_POWER_RUN = 5  # power needs less precision than a level does
# The band for a level, as multiples of alpha: 3.5% to 6.5% at 0.05.
LOWEST, HIGHEST = 0.7, 1.3


@dataclass(frozen=True)
class Study:
    """A design, and the p-values that one draw from it gives.

    Attributes
    ----------
    design : str
        A few words on the data, such as "4 × 4 × 4 × 2, 150 cases".
    draw : callable
        Takes `(rng, effect)`, and returns p-values by name, NaN or None where the result gives
        none. Their nulls are true unless `effect` is. A name is a row of the table, which the
        studies that use that name share. With `effect`, leave out a name that has no power to show.
    sparse : bool
        Whether the figures go in the sparse columns or the dense ones.
    covers : collection of str
        The members whose p-values these are, as "MITest.pvalue" or "LogitFit.term_tests", or a
        function, as "anova". A column not named `pvalue` follows, as "Bins.tests.adjusted_pvalue".
    conservative : collection of str
        The names whose level may be low, because the design allows few tables or because the
        p-value is a bound over many tests. None may be high.
    unsound : collection of str
        The names that are a paper's printed method, kept as an option that promises no level.
    """

    design: str
    draw: Callable[[np.random.Generator, bool], Mapping[str, float | None]]
    sparse: bool
    covers: Collection[str]
    conservative: Collection[str] = ()
    unsound: Collection[str] = ()

    def pvalues(self, runs, effect, seed=0):
        """A row for each of a range of runs, and a column for each name."""
        stream = zlib.crc32(self.design.encode())
        generators = (np.random.default_rng([seed, stream, effect, run]) for run in runs)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", mt.MitablesWarning)
            return pd.DataFrame([self.draw(rng, effect) for rng in generators], dtype=float)

    def measure(self, runs, more=0, seed=0, alpha=ALPHA):
        """A row for each name. If a level is outside the band, `more` runs are pooled with these.

        In 1,000 runs, chance alone puts one exact test in forty outside.
        """
        null = self.pvalues(range(runs), False, seed)
        alternative = self.pvalues(range(max(runs // NULL_RUNS_PER_POWER_RUN, 1)), True, seed)
        rates = self._rates(null, alternative, alpha)
        if more and rates["outside"].any():
            null = pd.concat([null, self.pvalues(range(runs, runs + more), False, seed)])
            rates = self._rates(null, alternative, alpha)
        return rates

    def _rates(self, null, alternative, alpha):
        """The level is among the runs that gave a p-value, and the power among all."""
        level = (null <= alpha).sum() / null.count()
        ratio = (level / alpha).round(9)
        may_be_low = null.columns.isin(self.conservative)
        unsound = null.columns.isin(self.unsound)
        figures = {
            "design": self.design,
            "sparse": self.sparse,
            "level": level,
            "power": (alternative <= alpha).mean(),
            "withheld": null.isna().mean(),
            "excused": (ratio < LOWEST) & may_be_low,
            "unsound": unsound,
            "outside": ((ratio > HIGHEST) | ((ratio < LOWEST) & ~may_be_low)) & ~unsound,
        }
        return pd.DataFrame(figures, index=null.columns).rename_axis("name").reset_index()


def all_studies():
    """The studies of each module, by its name."""
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = {name: import_module(f"{__package__}.{name}") for name in names if name != "__main__"}
    return {name: module.STUDIES for name, module in modules.items() if hasattr(module, "STUDIES")}

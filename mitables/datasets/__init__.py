"""Data to try things on: classic tables, two surveys from statsmodels, and a simulated study."""

from importlib import import_module

import numpy as np
import pandas as pd

from mitables.datasets.classics import CLASSICS
from mitables.datasets.simulated import simulate_snp_study
from mitables.errors import check_choice

__all__ = ["catalog", "load", "simulate_snp_study"]

_SURVEYS = {
    "anes96": "Cases from the 1996 American National Election Study, as statsmodels ships them.",
    "fair": "Cases from Fair's (1978) study of extramarital affairs, as statsmodels ships them.",
}


def catalog() -> pd.DataFrame:
    """List the data sets that `load` has.

    Returns
    -------
    DataFrame
        The `name` and `source` of each.

    Examples
    --------
    >>> catalog()["name"].tolist()[:3]
    ['titanic', 'ucb', 'haireye']
    """
    sources = {name: classic.source for name, classic in CLASSICS.items()} | _SURVEYS
    sources["simulated_snps"] = "Simulated cases, with no real people: see simulate_snp_study."
    return pd.DataFrame({"name": list(sources), "source": list(sources.values())})


def load(name: str) -> pd.DataFrame:
    """Load an example data set.

    Parameters
    ----------
    name : str
        One from the `catalog`.

    Returns
    -------
    DataFrame
        A row for each case; or, for a table, a row for each cell with its count in `Freq`.

    Examples
    --------
    >>> load("ucb").head(2)
          Admit Gender Dept  Freq
    0  Admitted   Male    A   512
    1  Rejected   Male    A   313
    """
    check_choice("name", name, [*CLASSICS, *_SURVEYS, "simulated_snps"])
    if name == "simulated_snps":
        return simulate_snp_study()
    if name in _SURVEYS:
        return import_module(f"statsmodels.datasets.{name}").load_pandas().data
    classic = CLASSICS[name]
    counts = np.array(classic.counts.split(), np.int64)
    shape = [len(levels) for levels in classic.levels.values()]
    codes = np.unravel_index(np.arange(counts.size), shape, order="F")
    columns = {
        variable: pd.Categorical.from_codes(column, levels, ordered=variable in classic.ordered)
        for (variable, levels), column in zip(classic.levels.items(), codes, strict=True)
    }
    return pd.DataFrame(columns | {"Freq": counts})

"""A p-value that came from random draws carries its error to wherever it is printed."""

import math
from collections.abc import Iterable

import pandas as pd

ERROR_COLUMN = "pvalue_error"


class Simulated(float):
    """A p-value, or its log, with its standard error over seeds. Arithmetic gives a plain float."""

    __slots__ = ("error",)
    error: float

    def __new__(cls, value: float, error: float) -> "Simulated":
        simulated = super().__new__(cls, value)
        simulated.error = error
        return simulated

    def __reduce__(self) -> tuple[type, tuple[float, float]]:
        return Simulated, (float(self), self.error)


def simulated_share(extreme: int, draws: int) -> Simulated:
    """The share of draws that were as extreme, with its binomial error."""
    share = extreme / draws
    return Simulated(share, math.sqrt(share * (1 - share) / draws))


def log_share(extreme: int, draws: int) -> Simulated:
    share = simulated_share(extreme, draws)
    return Simulated(math.log(share), share.error / share)


def pvalue_from_log(log_pvalue: float) -> float:
    """The exponential, which keeps the error of a simulated value."""
    pvalue = math.exp(log_pvalue)
    if isinstance(log_pvalue, Simulated):
        return Simulated(pvalue, pvalue * log_pvalue.error)
    return pvalue


def bonferroni(log_pvalue: float, log_choices: float) -> float:
    """The log of a p-value times the number of tests that it was chosen among, at most one."""
    paid = log_pvalue + log_choices
    if paid >= 0:
        return 0.0
    return Simulated(paid, log_pvalue.error) if isinstance(log_pvalue, Simulated) else paid


def with_errors(frame: pd.DataFrame, pvalues: Iterable[float | None]) -> pd.DataFrame:
    """Put a column of errors after `pvalue`, if any of these, its values, were simulated."""
    errors = [p.error if isinstance(p, Simulated) else math.nan for p in pvalues]
    if not all(map(math.isnan, errors)):
        frame.insert(frame.columns.get_loc("pvalue") + 1, ERROR_COLUMN, errors)
    return frame


def pvalue_in(row: pd.Series, name: str = "pvalue") -> float:
    """A row's p-value, or an adjusted multiple of it, with its error if the row has one."""
    error = row.get(ERROR_COLUMN, math.nan)
    if not (error > 0 and row[name] < 1):
        return row[name]
    return Simulated(row[name], error / row["pvalue"] * row[name])

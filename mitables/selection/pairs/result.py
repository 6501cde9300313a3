"""The result of a scan of pairs."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import pandas as pd

from mitables.data.source import Origin
from mitables.results import Result
from mitables.summary import Grid, Summary

COLUMNS = {"first", "second", "deviance", "df", "pvalue", "adjusted_pvalue", "joint_deviance"}


class Scan(NamedTuple):
    response: Hashable
    by: str
    n: float
    origin: Origin


class Pairs(Result, pd.DataFrame):
    """A DataFrame of pairs that also has `summary()`, `tidy()` and a `plot()` of its own.

    Choosing rows keeps these. Whatever else is made from it is a plain DataFrame.
    """

    _metadata = ["_record", "_scan"]  # noqa: RUF012
    _scan: Scan

    @classmethod
    def of(cls, frame: pd.DataFrame, scan: Scan) -> "Pairs":
        pairs = cls(frame)
        pairs._scan = scan
        return pairs

    @property
    def _constructor(self) -> Callable[..., pd.DataFrame]:
        def build(*args: Any, **kwargs: Any) -> pd.DataFrame:
            frame = pd.DataFrame(*args, **kwargs)
            return Pairs.of(frame, self._scan) if COLUMNS.issubset(frame.columns) else frame

        return build

    def tidy(self) -> pd.DataFrame:
        return pd.DataFrame(self, copy=True)

    def summary(self) -> Summary:
        response, by, n, origin = self._scan
        return Summary.of(
            f"Pairs, by their {'joint information' if by == 'joint' else by} on {response}",
            f"Null hypothesis: the association of each with {response} is the same at every level "
            f"of the other.\nData: {origin.describe(n)}.",
            Grid.of(self, most=20) if len(self) else "There are no pairs.",
            "The adjusted p-values allow for the number of pairs. mi is in nats.",
        )

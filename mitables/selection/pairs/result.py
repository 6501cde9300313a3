"""The result of a scan of pairs."""

from collections.abc import Hashable
from typing import NamedTuple

from mitables.captioned import Captioned
from mitables.data.source import Origin
from mitables.summary import Grid, Summary

COLUMNS = {"first", "second", "deviance", "df", "pvalue", "adjusted_pvalue", "joint_deviance"}


class Scan(NamedTuple):
    response: Hashable
    by: str
    n: float
    origin: Origin

    @property
    def columns(self) -> set[Hashable]:
        return {*COLUMNS}


class Pairs(Captioned[Scan]):
    """A DataFrame of pairs that also has `summary()`, `tidy()` and a `plot()` of its own.

    Choosing rows keeps these. Whatever else is made from it is a plain DataFrame. `mi_pairs`
    describes the columns.

    Examples
    --------
    >>> import mitables as mt
    >>> pairs = mt.mi_pairs("Survived ~ .", mt.datasets.load("titanic"))
    >>> type(pairs[pairs.adjusted_pvalue < 0.01]).__name__
    'Pairs'
    """

    def summary(self) -> Summary:
        """The first twenty pairs, with what was tested."""
        response, by, n, origin = self._caption
        return Summary.of(
            f"Pairs, by their {'joint information' if by == 'joint' else by} on {response}",
            f"Null hypothesis: the association of each with {response} is the same at every level "
            f"of the other.\nData: {origin.describe(n)}.",
            Grid.of(self, most=20) if len(self) else "There are no pairs.",
            "The adjusted p-values allow for the number of pairs. A number's own effect is fitted "
            "as a curve, and its bins serve only for the interaction. mi is in nats.",
        )

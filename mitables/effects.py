"""A frame of estimates with their limits, which can draw itself."""

from collections.abc import Hashable
from typing import NamedTuple

from mitables.captioned import Captioned
from mitables.data.source import Origin
from mitables.summary import Grid, Summary, render, wrapped

LIMITS = ("conf_low", "conf_high")


class Caption(NamedTuple):
    """What the rows of an `Effects` are."""

    title: str
    measure: str  # the column of estimates; one that ends in "ratio" is drawn on a log scale
    labels: tuple[Hashable, ...]  # the columns that say which row is which
    level: float
    n: float
    origin: Origin
    notes: tuple[str, ...] = ()
    along: Hashable | None = None  # the label that is a number, if the rows trace curves

    @property
    def columns(self) -> set[Hashable]:
        return {*self.labels, self.measure, *LIMITS}


class Effects(Captioned[Caption]):
    """A DataFrame of estimates and limits that also has `summary()`, `tidy()` and `plot()`.

    It comes from `contrasts`, `effects`, `predict(level=)` and a table's `odds_ratios`. Choosing
    rows keeps these methods. Whatever else is made from it is a plain DataFrame.

    Examples
    --------
    >>> import mitables as mt
    >>> ratios = mt.xtabs("~ .", mt.datasets.load("ucb")).odds_ratios("Admit", "Gender")
    >>> ratios[ratios["conf_high"] < 1]["Dept"].tolist()
    ['A']
    """

    def summary(self) -> Summary:
        """The estimates, with what they are of and any notes.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import mitables as mt
        >>> ratios = mt.xtabs("~ .", mt.datasets.load("ucb")).odds_ratios("Admit", "Gender")
        >>> str(ratios.summary()).splitlines()[0]
        'Observed odds ratios of Admit and Gender, given Dept'
        """
        caption = self._caption
        return Summary.of(
            caption.title,
            f"Data: {caption.origin.describe(caption.n)}.",
            Grid.of(self, f"Estimates with {100 * caption.level:g}% intervals"),
            "\n".join(caption.notes),
        )

    def __repr__(self) -> str:
        """The title says of which outcome, and the notes what was averaged: keep them in sight."""
        caption = self._caption
        return "\n".join([wrapped(caption.title), repr(self.tidy()), *map(wrapped, caption.notes)])

    def _repr_html_(self) -> str:
        title = render(self._caption.title, "html")
        notes = (render(note, "html") for note in self._caption.notes)
        return "\n".join([title, self.tidy()._repr_html_() or "", *notes])

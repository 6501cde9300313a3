"""A frame of estimates with their limits, which can draw itself."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import pandas as pd

from mitables.data.source import Origin
from mitables.results import Result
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


class Effects(Result, pd.DataFrame):
    """A DataFrame of estimates and limits that also has `summary()`, `tidy()` and `plot()`.

    Choosing rows keeps these. Whatever else is made from it is a plain DataFrame.
    """

    _metadata = ["_record", "_caption"]  # noqa: RUF012
    _caption: Caption

    @classmethod
    def of(cls, frame: pd.DataFrame, caption: Caption) -> "Effects":
        """The frame has the caption's labels and measure, `conf_low` and `conf_high`."""
        effects = cls(frame)
        effects._caption = caption
        return effects

    @property
    def _constructor(self) -> Callable[..., pd.DataFrame]:
        def build(*args: Any, **kwargs: Any) -> pd.DataFrame:
            frame = pd.DataFrame(*args, **kwargs)
            needed = {*self._caption.labels, self._caption.measure, *LIMITS}
            return Effects.of(frame, self._caption) if needed.issubset(frame.columns) else frame

        return build

    def tidy(self) -> pd.DataFrame:
        return pd.DataFrame(self, copy=True)

    def summary(self) -> Summary:
        caption = self._caption
        return Summary.of(
            caption.title,
            f"Data: {caption.origin.describe(caption.n)}.",
            Grid.of(self, f"Estimates with {100 * caption.level:g}% intervals"),
            "\n".join(caption.notes),
        )

    def __repr__(self) -> str:
        """The notes say what was averaged or could not be estimated, so they stay in sight."""
        return "\n".join([repr(self.tidy()), *map(wrapped, self._caption.notes)])

    def _repr_html_(self) -> str:
        notes = (render(note, "html") for note in self._caption.notes)
        return "\n".join([self.tidy()._repr_html_() or "", *notes])

"""A DataFrame that is also a result."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, Protocol, Self, TypeVar

import pandas as pd

from mitables.data.source import Origin
from mitables.results import Result


class Describing(Protocol):
    """What any caption says."""

    @property
    def columns(self) -> set[Hashable]:
        """Those without which a frame is no longer what the caption describes."""

    @property
    def n(self) -> float: ...

    @property
    def origin(self) -> Origin: ...


C = TypeVar("C", bound=Describing)


class Captioned(Result, pd.DataFrame, Generic[C]):
    """Choosing rows keeps the caption. Whatever else is made from it is a plain DataFrame."""

    _metadata = ["_record", "_caption"]  # noqa: RUF012
    _caption: C

    @classmethod
    def of(cls, frame: pd.DataFrame, caption: C) -> Self:
        captioned = cls(frame)
        captioned._caption = caption
        return captioned

    @property
    def _is_described(self) -> bool:
        """It may not be, since `set_index` and `del` remove columns in place."""
        return self._caption.columns.issubset(self.columns)

    def tidy(self) -> pd.DataFrame:
        """A plain copy.

        Returns
        -------
        DataFrame
        """
        return pd.DataFrame(self, copy=True)

    @property
    def _constructor(self) -> Callable[..., pd.DataFrame]:
        def build(*args: Any, **kwargs: Any) -> pd.DataFrame:
            frame = pd.DataFrame(*args, **kwargs)
            is_described = self._caption.columns.issubset(frame.columns)
            return self.of(frame, self._caption) if is_described else frame

        return build

    def __finalize__(self, other: object, method: str | None = None, **kwargs: Any) -> pd.DataFrame:
        """The caption of one result would be false of the rows of another."""
        if method == "concat":
            return pd.DataFrame(self)
        return super().__finalize__(other, method, **kwargs)

"""The data behind a regression, kept so that another formula can be read from them."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mitables.data.dataset import Dataset
from mitables.data.frames import NarwhalsFrame
from mitables.data.intervals import BinRules
from mitables.data.source import Freq, open_source
from mitables.data.survey import Survey

COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


@dataclass(frozen=True, eq=False)
class HeldData:
    data: Any  # None, once a lazy frame has been left behind by a pickle
    columns: list[Hashable]
    is_lazy: bool
    reader: Callable[..., Dataset]
    options: dict[str, Any]
    required: tuple[str, ...] = ()  # factors outside the model, whose gaps still drop their rows

    @classmethod
    def of(
        cls,
        data: Any,
        reader: Callable[..., Dataset],
        *,
        bins: BinRules,
        na: str,
        freq: Freq,
        survey: Survey | None = None,
    ) -> "HeldData":
        """The data as they are now. They share the caller's memory until the caller writes."""
        source = open_source(data)
        if isinstance(data, pd.DataFrame):
            data = data.copy(deep=not COPIES_ON_WRITE)
        elif isinstance(source.frame, NarwhalsFrame):
            import narwhals.stable.v2 as nw

            data = nw.from_native(data, eager_only=True).clone().to_native()
        elif source.lazy and source.frame.dask is not None:
            data = data.copy()
        options = {"bins": deepcopy(bins), "na": na, "freq": freq}
        options |= {} if survey is None else {"survey": survey}
        return cls(data, list(source.names.labels), source.lazy, reader, options)

    def read(self, formula: str) -> Dataset:
        return self.reader(formula, self.data, **self.options)

    def __getstate__(self) -> dict[str, Any]:
        """A lazy frame may stand for a connection, which cannot travel."""
        return vars(self) | {"data": None} if self.is_lazy else vars(self)

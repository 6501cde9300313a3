"""Lazy frames. Their engine does one group-by, and only the counts come back."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.frames import Frame, NarwhalsFrame, NumberBlock, PandasFrame, containers_error
from mitables.errors import DataError, listing
from mitables.kernels.jit import Array

MOST_GATHERED_VALUES = 100_000_000


@dataclass(frozen=True, eq=False)
class Gathered:
    """The occupied cells of some columns, which keep their positions in the lazy frame."""

    cells: Frame
    labels: list[Hashable]
    positions: list[int]

    def __len__(self) -> int:
        return len(self.cells)

    def column(self, position: int) -> Any:
        return self.cells.column(self.positions.index(position))

    def blocks(self, targets: Array) -> tuple[list[NumberBlock], dict[int, pd.Categorical]]:
        return self.cells.blocks(targets[self.positions])


class LazyFrame:
    def __init__(self, frame: Any) -> None:
        self._frame, self._schema = frame, frame.collect_schema()
        self.labels: list[Hashable] = self._schema.names()

    @property
    def dask(self) -> Any:
        """The Dask DataFrame, if it is one."""
        native = self._frame.to_native()
        return native if hasattr(native, "__dask_graph__") else None

    def gather(
        self, columns: Sequence[int], counts: int | None, cuts: Mapping[int, Sequence[float]]
    ) -> tuple[Gathered, Array]:
        """The occupied cells and their counts. A column with `cuts` is binned in the engine."""
        import narwhals.stable.v2 as nw

        for name in (self.labels[column] for column in columns):
            if self._schema[name].is_nested():
                raise containers_error(name)
        keys = [f"key{i}" for i in range(len(columns))]
        selected = [self._key(c, cuts.get(c)).alias(k) for c, k in zip(columns, keys, strict=True)]
        totals = [nw.len().alias("count")]
        if counts is not None:
            name = self.labels[counts]
            if not self._schema[name].is_numeric():
                raise DataError(f"The count column {name!r} must hold numbers.")
            weight = nw.nth(counts).cast(nw.Float64)
            selected += [weight.fill_null(-1).alias("count")]
            totals = [nw.col("count").sum(), nw.col("count").min().alias("least")]
        most = MOST_GATHERED_VALUES // len(keys)
        grouped = self._frame.select(selected).group_by(keys).agg(totals).head(most + 1).collect()
        if len(grouped) > most:
            names = listing(self.labels[column] for column in columns)
            raise DataError(
                f"{names} have over {most:,} distinct combinations, which is too many to bring "
                "back from a lazy frame. Give continuous columns cut points, as bins={name: [...]}."
                " For a selection, collect the frame or use Dask."
            )
        if not len(grouped):
            raise DataError("The data have no rows.")
        if counts is not None and (grouped["least"] < 0).any():
            raise DataError(f"The count column {name!r} has negative or missing values.")
        cells = grouped.select(keys)
        frame = PandasFrame(cells.to_native()) if self.dask is not None else NarwhalsFrame(cells)
        return Gathered(frame, self.labels, list(columns)), grouped["count"].to_numpy()

    def _key(self, column: int, cuts: Sequence[float] | None) -> Any:
        """The column; or, for each bin, one number that lies in it."""
        import narwhals.stable.v2 as nw

        if not cuts or not self._schema[self.labels[column]].is_numeric():
            return nw.nth(column)
        value = nw.nth(column).cast(nw.Float64)
        key: nw.Expr = nw.when(~value.is_nan()).then(nw.lit(np.nextafter(cuts[-1], np.inf).item()))
        for cut in reversed(cuts):
            key = nw.when(value <= cut).then(nw.lit(cut)).otherwise(key)
        return nw.when(~value.is_null()).then(key)

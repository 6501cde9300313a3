"""Lazy frames. Their engine does one group-by, and only the counts come back."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.frames import Blocks, Frame, NarwhalsFrame, PandasFrame, Values, containers_error
from mitables.data.precision import highest_single
from mitables.errors import DataError, listing
from mitables.kernels.jit import Array

MOST_GATHERED_VALUES = 100_000_000


@dataclass(frozen=True, eq=False)
class Gathered:
    """The occupied cells of some columns, which keep their positions in the lazy frame."""

    cells: Frame
    labels: list[Hashable]
    positions: list[int]
    restored: Mapping[int, Values]  # by position, the columns that came back in another form

    def __len__(self) -> int:
        return len(self.cells)

    def column(self, position: int) -> Values:
        if position in self.restored:
            return self.restored[position]
        return self.cells.column(self.positions.index(position))

    def blocks(self, targets: Array) -> Blocks:
        as_gathered = ~np.isin(self.positions, list(self.restored))
        return self.cells.blocks(np.where(as_gathered, targets[self.positions], -1))


class LazyFrame:
    def __init__(self, frame: Any) -> None:
        self._schema = frame.collect_schema()
        self.labels: list[Hashable] = self._schema.names()
        self._frame = _by_position(frame) if frame.implementation.is_duckdb() else frame
        if self.dask is not None:
            self._frame = _with_numpy_floats(frame)

    @property
    def dask(self) -> Any:
        """The Dask DataFrame, if it is one."""
        native = self._frame.to_native()
        return native if hasattr(native, "__dask_graph__") else None

    def head(self, rows: int) -> Frame:
        first = self._frame.head(rows).collect()
        return PandasFrame(first.to_native()) if self.dask is not None else NarwhalsFrame(first)

    def gather(
        self, columns: Sequence[int], counts: int | None, cuts: Mapping[int, Sequence[float]]
    ) -> tuple[Gathered, Array]:
        """The occupied cells and their counts. A column with `cuts` is binned in the engine."""
        import narwhals.stable.v2 as nw

        for name in (self.labels[column] for column in columns):
            if self._schema[name].is_nested():
                raise containers_error(name)
        cuts = {c: cuts[c] for c in columns if cuts.get(c) and self._type(c).is_numeric()}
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
        restored = {
            column: _inside_bins(frame.column(i), cuts[column])
            for i, column in enumerate(columns)
            if column in cuts
        }
        if self._frame.implementation.is_duckdb():  # Arrow does not carry an ENUM's order
            restored |= {
                column: pd.Categorical(cells[key].to_list(), dtype.categories, ordered=True)
                for key, column in zip(keys, columns, strict=True)
                if (dtype := self._type(column)) == nw.Enum
            }
        return Gathered(frame, self.labels, list(columns), restored), grouped["count"].to_numpy()

    def _type(self, column: int) -> Any:
        return self._schema[self.labels[column]]

    def _key(self, column: int, cuts: Sequence[float] | None) -> Any:
        """The column; or the number of its bin, with -1 for missing."""
        import narwhals.stable.v2 as nw

        if cuts is None:
            return nw.nth(column)
        if self._type(column) == nw.Float32:
            cuts = [highest_single(cut) for cut in cuts]
        value = nw.nth(column)
        if self._type(column) == nw.Decimal:  # the engine's own cast can miss the nearest double
            value = value.cast(nw.String)
        value = value.cast(nw.Float64).fill_null(np.nan)
        key: nw.Expr = nw.lit(len(cuts))
        for number, cut in reversed(list(enumerate(cuts))):
            key = nw.when(value <= cut).then(nw.lit(number)).otherwise(key)
        return nw.when(value.is_null() | value.is_nan()).then(nw.lit(-1)).otherwise(key)


def _inside_bins(bins: Values, cuts: Sequence[float]) -> Array:
    """For the number of each bin, a value that lies in it."""
    inside = np.array([*cuts, np.nextafter(cuts[-1], np.inf), np.nan])
    return inside[np.asarray(bins, np.int64)]


def _with_numpy_floats(frame: Any) -> Any:
    """Dask cannot group by an Arrow column that has both NaN and null."""
    import narwhals.stable.v2 as nw

    native = frame.to_native()
    floats = {
        name: dtype.numpy_dtype
        for name, dtype in native.dtypes.items()
        if isinstance(dtype, pd.ArrowDtype) and dtype.kind == "f"
    }
    return nw.from_native(native.astype(floats)) if floats else frame


def _by_position(frame: Any) -> Any:
    """Rename a DuckDB relation's columns, since it takes a name such as "*" for a pattern."""
    import narwhals.stable.v2 as nw

    relation = frame.to_native()
    renamed = (f"#{i} AS column{i}" for i in range(1, len(relation.columns) + 1))
    return nw.from_native(relation.project(", ".join(renamed)))

"""One face for the frames that are in memory: pandas, and Polars or Arrow through narwhals."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from mitables.data.scale import Scale
from mitables.errors import DataError
from mitables.kernels.jit import Array

_KERNEL_TYPES = {np.dtype(code) for code in "bBhHiIlqfd"}


class Factorized(NamedTuple):
    """A column of labels that its own engine has numbered, with -1 for missing."""

    codes: Array
    distinct: list[Any]
    declared: bool  # as categories, so that digits are not suspected of being numbers


class Coded(NamedTuple):
    """A column that is encoded already, as a table's are."""

    codes: Array
    scale: Scale


class NumberBlock(NamedTuple):
    """Numeric columns `values[rows]`, and where each is wanted."""

    values: Array
    rows: Array
    targets: Array


class Frame(Protocol):
    @property
    def labels(self) -> list[Hashable]: ...

    def __len__(self) -> int: ...

    def column(self, position: int) -> Any:
        """A numpy or pandas array, a `Factorized` or a `Coded`."""

    def blocks(self, targets: Array) -> tuple[list[NumberBlock], dict[int, pd.Categorical]]:
        """The plain numbers and the categoricals, among the columns whose target is not -1."""

    def with_columns(self, columns: Mapping[int, pd.Categorical]) -> Any:
        """A copy of the user's frame, with these columns replaced."""

    def without(self, position: int) -> Any:
        """The user's frame, less one column."""


@dataclass(frozen=True, eq=False)
class PandasFrame:
    """It reads pandas' own blocks: making 20,000 Series costs more than counting them."""

    native: pd.DataFrame

    @property
    def labels(self) -> list[Hashable]:
        return self.native.columns.tolist()

    def __len__(self) -> int:
        return len(self.native)

    def column(self, position: int) -> Any:
        values = self.native._mgr.iget_values(position)
        return _from_arrow(values) if isinstance(values.dtype, pd.ArrowDtype) else values

    def blocks(self, targets: Array) -> tuple[list[NumberBlock], dict[int, pd.Categorical]]:
        numeric, categorical = [], {}
        manager = self.native._mgr
        wanted = np.flatnonzero(targets >= 0)
        wanted = wanted[np.argsort(manager.blknos[wanted], kind="stable")]
        rows, places, blocks = manager.blklocs[wanted], targets[wanted], manager.blocks
        numbers = manager.blknos[wanted]
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        edges, place_list = [*starts.tolist(), wanted.size], places.tolist()
        for number, start, stop in zip(numbers[starts].tolist(), edges, edges[1:], strict=False):
            values = blocks[number].values
            if isinstance(values, pd.Categorical):
                categorical[place_list[start]] = values
            elif isinstance(values, np.ndarray) and values.dtype in _KERNEL_TYPES:
                numeric.append(
                    NumberBlock(np.asarray(values), rows[start:stop], places[start:stop])
                )
        return numeric, categorical

    def with_columns(self, columns: Mapping[int, pd.Categorical]) -> pd.DataFrame:
        copy = self.native.copy()
        for position, values in columns.items():
            copy.isetitem(position, values)
        return copy

    def without(self, position: int) -> pd.DataFrame:
        return self.native.drop(columns=self.native.columns[position])


class NarwhalsFrame:
    """Numbers are viewed in place where they have no nulls, and text never leaves its engine."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.labels = frame, frame.columns

    def __len__(self) -> int:
        return len(self._frame)

    def column(self, position: int) -> Any:
        import narwhals.stable.v2 as nw

        series = self._frame.get_column(self.labels[position])
        dtype = series.dtype
        if dtype.is_numeric():
            plain = dtype.is_float() or (
                dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)
            )
            return (series if plain else series.cast(nw.Float64)).to_numpy()
        if dtype.is_nested() or dtype == nw.Object:
            raise containers_error(series.name)
        if series.null_count() == len(series):
            return np.full(len(series), np.nan)
        if dtype == nw.Enum:
            codes = _number(series.cast(nw.String), list(dtype.categories))
            return pd.Categorical.from_codes(codes, dtype.categories, ordered=True)
        if series.implementation.is_pyarrow():  # pandas wraps it in place, dictionary and all
            return _from_arrow(pd.arrays.ArrowExtensionArray(series.to_native()))
        declared = dtype == nw.Categorical
        distinct = series.unique().drop_nulls().to_list()
        return Factorized(_number(series, distinct), distinct, declared)

    def blocks(self, targets: Array) -> tuple[list[NumberBlock], dict[int, pd.Categorical]]:
        numeric, only, types = [], np.zeros(1, np.int64), self._frame.schema.dtypes()
        for position in np.flatnonzero(targets >= 0).tolist():
            if types[position].is_numeric():
                values = self.column(position)
                if values.dtype in _KERNEL_TYPES:
                    numeric.append(
                        NumberBlock(values[None], only, targets[position : position + 1])
                    )
        return numeric, {}

    def with_columns(self, columns: Mapping[int, pd.Categorical]) -> Any:
        import narwhals.stable.v2 as nw

        backend, replaced = self._frame.implementation, []
        for position, values in columns.items():
            name, labels = self.labels[position], [str(label) for label in values.categories]
            if backend.is_pyarrow():
                import pyarrow as pa

                coded = pa.table({name: pa.array(values.rename_categories(labels))})
                replaced.append(nw.from_native(coded, eager_only=True)[name])
            else:
                texts = np.array([*labels, None], object)[values.codes].tolist()
                replaced.append(nw.new_series(name, texts, nw.Enum(labels), backend=backend))
        return self._frame.with_columns(replaced).to_native()

    def without(self, position: int) -> Any:
        return self._frame.drop(self.labels[position]).to_native()


def _from_arrow(values: pd.arrays.ArrowExtensionArray) -> Any:
    """Recast the Arrow types whose meaning pandas does not see, or that it cannot number."""
    import pyarrow as pa

    kind = values.dtype.pyarrow_dtype
    if pa.types.is_decimal(kind):
        return values.astype(pd.ArrowDtype(pa.float64()))
    if pa.types.is_dictionary(kind):
        array = pa.array(values)
        if pa.types.is_string_view(kind.value_type):
            array = array.cast(pa.dictionary(pa.int32(), pa.large_string(), kind.ordered))
        return array.to_pandas().array
    if pa.types.is_string_view(kind):
        return pd.arrays.ArrowExtensionArray(pa.array(values).cast(pa.large_string()))
    return values


def containers_error(name: Hashable) -> DataError:
    return DataError(f"Column {name!r} holds lists or other containers. Give each row one value.")


def take(values: Any, rows: Array | None) -> Any:
    """Some rows of a column, or all of them."""
    if rows is None:
        return values
    if isinstance(values, Factorized | Coded):
        return values._replace(codes=values.codes[rows])
    return values[rows]


def _number(series: Any, distinct: list[Any]) -> Array:
    import narwhals.stable.v2 as nw

    codes = series.replace_strict(distinct, list(range(len(distinct))), return_dtype=nw.Int32)
    return codes.fill_null(-1).to_numpy()

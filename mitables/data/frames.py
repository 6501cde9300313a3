"""One face for the frames that are in memory: pandas, and Polars or Arrow through narwhals."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd

from mitables.data.arrow import Stored, from_arrow
from mitables.data.precision import EXACT_INTEGERS
from mitables.data.scale import Scale
from mitables.data.times import DATE_TYPE
from mitables.data.wide import alike_categoricals, column_values, numpy_runs
from mitables.errors import DataError
from mitables.kernels.jit import Array, spans

_KERNEL_TYPES = {np.dtype(code) for code in "bBhHiIlqfd"}
BLOCK_BYTES = 1 << 22  # the most that is copied at once, where columns are stored apart
ROW_MAJOR_COLUMNS = 64  # so that a cache line of a row-major matrix is read once


class Factorized(NamedTuple):
    """A column of labels that its own engine has numbered, with -1 for missing."""

    codes: Array
    distinct: list[Hashable]
    declared: bool  # as categories, so that digits are not suspected of being numbers


class Coded(NamedTuple):
    """A column that is encoded already, as a table's are."""

    codes: Array
    scale: Scale


Values: TypeAlias = Stored | Factorized | Coded  # one column


class NumberBlock(NamedTuple):
    """Numeric columns of one type, and where each is wanted."""

    columns: Array | list[Array]  # [row, column], or a list of those that are stored apart
    targets: Array


class CategoricalBlock(NamedTuple):
    """The codes of categoricals that have one type, and where each is wanted."""

    dtype: pd.CategoricalDtype
    codes: list[Array]
    targets: Array


Blocks: TypeAlias = tuple[list[NumberBlock], list[CategoricalBlock]]


class Frame(Protocol):
    @property
    def labels(self) -> list[Hashable]: ...

    def __len__(self) -> int: ...

    def column(self, position: int) -> Values: ...

    def blocks(self, targets: Array) -> Blocks:
        """The plain numbers and the categoricals, among the columns whose target is not -1."""

    def with_columns(self, columns: Mapping[Hashable, pd.Categorical]) -> Any:
        """A copy of the user's frame, with these columns replaced or added."""


@dataclass(frozen=True, eq=False)
class PandasFrame:
    native: pd.DataFrame

    @property
    def labels(self) -> list[Hashable]:
        return self.native.columns.tolist()

    def __len__(self) -> int:
        return len(self.native)

    def column(self, position: int) -> Stored:
        return from_arrow(column_values(self.native, position))

    def blocks(self, targets: Array) -> Blocks:
        is_left = targets >= 0
        categorical = []
        for dtype, positions, codes in alike_categoricals(self.native, is_left.nonzero()[0]):
            places = np.array(positions)
            categorical.append(CategoricalBlock(dtype, codes, targets[places]))
            is_left[places] = False
        return self._number_blocks(is_left.nonzero()[0], targets), categorical

    def _number_blocks(self, wanted: Array, targets: Array) -> list[NumberBlock]:
        """Neighbours stay in place. Columns that are stored apart are listed by their type."""
        blocks = []
        apart = defaultdict[np.dtype, dict[int, Array]](dict)
        for run, positions in numpy_runs(self.native, wanted):
            if run.dtype not in _KERNEL_TYPES:
                continue
            width = BLOCK_BYTES // run[0].nbytes
            if len(run) == 1 and width > 1:
                apart[run.dtype][positions.item()] = run[0]
                continue
            if not run[0].flags.c_contiguous:
                width = max(width, ROW_MAJOR_COLUMNS)
            blocks += [NumberBlock(run[s].T, targets[positions[s]]) for s in spans(len(run), width)]
        for alike in apart.values():
            columns, own = list(alike.values()), targets[list(alike)]
            width = BLOCK_BYTES // columns[0].nbytes
            blocks += [NumberBlock(columns[s], own[s]) for s in spans(own.size, width)]
        return blocks

    def with_columns(self, columns: Mapping[Hashable, pd.Categorical]) -> pd.DataFrame:
        copy = self.native.copy()
        for name, values in columns.items():
            copy[name] = values
        return copy


class NarwhalsFrame:
    """Numbers are viewed in place where they have no nulls, and text never leaves its engine."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.labels = frame.columns

    def __len__(self) -> int:
        return len(self._frame)

    def column(self, position: int) -> Stored | Factorized:
        import narwhals.stable.v2 as nw

        # Its own name could be a pattern to the engine, as "*" is.
        series = self._frame.get_column(self.labels[position]).alias("values")
        dtype = series.dtype
        if dtype.is_numeric():
            return _numbers(series)
        if dtype.is_nested() or dtype == nw.Object:
            raise containers_error(self.labels[position])
        if series.null_count() == len(series):
            return np.full(len(series), np.nan)
        if dtype == nw.Enum:
            codes = _number(series.cast(nw.String), list(dtype.categories))
            return pd.Categorical.from_codes(codes, dtype.categories, ordered=True)
        if series.implementation.is_pyarrow():  # pandas wraps it in place, dictionary and all
            return from_arrow(pd.arrays.ArrowExtensionArray(series.to_native()))
        if dtype == nw.Datetime and dtype.time_zone is not None:
            instants = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
            return pd.DatetimeIndex(instants, tz="UTC").tz_convert(dtype.time_zone).array
        if dtype in (nw.Datetime, nw.Date, nw.Duration):
            return series.to_numpy()
        declared = dtype == nw.Categorical
        distinct = [label for label in series.unique().to_list() if label is not None]
        return Factorized(_number(series, distinct), distinct, declared)

    def blocks(self, targets: Array) -> Blocks:
        types = self._frame.schema.dtypes()
        numeric = [p for p in np.flatnonzero(targets >= 0).tolist() if types[p].is_numeric()]
        blocks = []
        for position in numeric:
            values = self.column(position)
            if isinstance(values, np.ndarray) and values.dtype in _KERNEL_TYPES:
                blocks.append(NumberBlock(values[:, None], targets[[position]]))
        return blocks, []

    def with_columns(self, columns: Mapping[Hashable, pd.Categorical]) -> Any:
        import narwhals.stable.v2 as nw

        backend, replaced = self._frame.implementation, []
        for key, values in columns.items():
            name, labels = str(key), [str(label) for label in values.categories]
            if backend.is_pyarrow():
                import pyarrow as pa

                coded = pa.table({name: pa.array(values.rename_categories(labels))})
                replaced.append(nw.from_native(coded, eager_only=True)[name])
            else:
                texts = np.array([*labels, None], object)[values.codes].tolist()
                replaced.append(nw.new_series(name, texts, nw.Enum(labels), backend=backend))
        return self._frame.with_columns(replaced).to_native()

    def to_pandas(self) -> pd.DataFrame:
        """A frame whose columns are read as these are."""
        return pd.DataFrame(
            {name: _as_pandas(self.column(j)) for j, name in enumerate(self.labels)}
        )


def _as_pandas(values: Stored | Factorized) -> Stored:
    if isinstance(values, Factorized):
        return np.fromiter([*values.distinct, None], object)[values.codes]
    return values.astype(object) if values.dtype == DATE_TYPE else values


def _numbers(series: Any) -> Array:
    """A narwhals column as floats or integers; or as objects, where floats would merge values."""
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_float():
        return series.to_numpy()
    plain = dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)
    if plain and not series.null_count():
        return series.to_numpy()
    # An engine's own cast of a decimal can miss the nearest double.
    numbers = (series if plain else series.cast(nw.String).cast(nw.Float64)).to_numpy()
    numbers = numbers.astype(float, copy=False)
    exact = not (np.abs(numbers) >= EXACT_INTEGERS).any()
    return numbers if exact else np.array(series.to_list(), object)


def containers_error(name: Hashable) -> DataError:
    return DataError(f"Column {name!r} holds lists or other containers. Give each row one value.")


def take(values: Values, rows: Array | None) -> Values:
    """Some rows of a column, or all of them."""
    if rows is None:
        return values
    if isinstance(values, Factorized | Coded):
        return values._replace(codes=values.codes[rows])
    return values[rows]


def _number(series: Any, distinct: list[Hashable]) -> Array:
    import narwhals.stable.v2 as nw

    codes = series.replace_strict(distinct, list(range(len(distinct))), return_dtype=nw.Int32)
    return (codes.fill_null(-1) if codes.null_count() else codes).to_numpy()

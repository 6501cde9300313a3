"""One face for the frames that are in memory: pandas, and Polars or Arrow through narwhals."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd

from mitables.data.arrow import Stored, from_arrow
from mitables.data.precision import EXACT_INTEGERS
from mitables.data.scale import Scale
from mitables.data.times import DATE_TYPE
from mitables.data.wide import alike_categoricals, column_types
from mitables.errors import DataError
from mitables.kernels.jit import Array, spans

_KERNEL_TYPES = {np.dtype(code) for code in "bBhHiIlqfd"}
BLOCK_BYTES = 1 << 22  # the most that is copied at once, where columns are stored apart
ROW_MAJOR_COLUMNS = 64  # so that a cache line of a row-major matrix is read once
FEW_COLUMNS = 8  # up to this many are quicker taken out one by one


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

    columns: Array | pd.DataFrame  # [row, column]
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
        return _values(self.native.iloc(axis=1)[position])  # twice as quick as iloc[:, position]

    def blocks(self, targets: Array) -> Blocks:
        """Neighbours are taken out together: making 20,000 Series costs more than counting them."""
        wanted = np.flatnonzero(targets >= 0)
        if wanted.size <= FEW_COLUMNS:
            return _blocks_of({targets[p]: self.column(p) for p in wanted.tolist()})
        alike = alike_categoricals(self.native, wanted)
        categorical = [CategoricalBlock(dtype, codes, targets[at]) for dtype, at, codes in alike]
        is_left = targets >= 0
        for block in alike:
            is_left[block.positions] = False
        rest, numeric = np.flatnonzero(is_left), []
        if rest.size <= FEW_COLUMNS:
            return _blocks_of({targets[p]: self.column(p) for p in rest.tolist()})[0], categorical
        for dtype, run in self._runs(rest, targets[rest]):
            if dtype in _KERNEL_TYPES:
                numeric += self._number_blocks(run, targets[run], dtype.itemsize)
        return numeric, categorical

    def _runs(self, wanted: Array, targets: Array) -> list[tuple[np.dtype, slice]]:
        """Columns that are neighbours here and where they are wanted, and have one sort of type."""
        dtypes = column_types(self.native)[wanted]
        sorts = np.fromiter(map(type, dtypes), object, wanted.size)
        breaks = (np.diff(wanted) != 1) | (np.diff(targets) != 1) | (sorts[1:] != sorts[:-1])
        edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), wanted.size]
        return [(dtypes[a], slice(wanted[a], wanted[b - 1] + 1)) for a, b in pairwise(edges)]

    def _number_blocks(self, run: slice, targets: Array, itemsize: int) -> list[NumberBlock]:
        if targets.size == 1:
            return [NumberBlock(self.column(run.start)[:, None], targets)]
        columns = self.native.iloc(axis=1)[run]
        width = BLOCK_BYTES // max(itemsize * len(self), 1)
        if width >= targets.size:
            return [NumberBlock(columns, targets)]
        if not self.column(run.start).flags.c_contiguous:
            width = max(width, ROW_MAJOR_COLUMNS)
        return [NumberBlock(columns.iloc[:, s], targets[s]) for s in spans(targets.size, width)]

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
        distinct = series.unique().drop_nulls().to_list()
        return Factorized(_number(series, distinct), distinct, declared)

    def blocks(self, targets: Array) -> Blocks:
        types = self._frame.schema.dtypes()
        numeric = [p for p in np.flatnonzero(targets >= 0).tolist() if types[p].is_numeric()]
        return _blocks_of({targets[position]: self.column(position) for position in numeric})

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


def _values(series: pd.Series) -> Stored:
    plain = isinstance(series.dtype, np.dtype) and series.dtype.kind not in "mM"
    return series.to_numpy() if plain else from_arrow(series.array)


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


def _blocks_of(columns: Mapping[int, Values]) -> Blocks:
    """The plain numbers and the categoricals among these columns, which are keyed by target."""
    numeric = []
    alike: dict[tuple[Hashable, ...], list[int]] = {}
    categoricals: dict[int, pd.Categorical] = {}
    for target, values in columns.items():
        if isinstance(values, pd.Categorical):
            labels = values.categories.tolist()
            key = values.ordered, *labels, *map(type, labels)  # for 1 == True
            alike.setdefault(key, []).append(target)
            categoricals[target] = values
        elif isinstance(values, np.ndarray) and values.dtype in _KERNEL_TYPES:
            numeric.append(NumberBlock(values[:, None], np.array([target])))
    return numeric, [
        CategoricalBlock(
            categoricals[own[0]].dtype, [categoricals[t].codes for t in own], np.array(own)
        )
        for own in alike.values()
    ]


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
    return codes.fill_null(-1).to_numpy()

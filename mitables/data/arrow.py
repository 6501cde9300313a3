"""The Arrow types whose meaning pandas does not see, or that it cannot number."""

from collections.abc import Hashable
from datetime import timedelta
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mitables.data.precision import EXACT_INTEGERS
from mitables.data.times import DATE_TYPE
from mitables.kernels.jit import Array

Stored: TypeAlias = Array | pd.api.extensions.ExtensionArray  # a column, as pandas holds it


def from_arrow(values: Stored) -> Stored:
    """A column in a storage that the column rules know. Most are that already."""
    if not isinstance(values.dtype, pd.ArrowDtype):
        return values
    import pyarrow as pa

    kind, array = values.dtype.pyarrow_dtype, pa.array(values)
    if pa.types.is_decimal(kind):
        # Arrow's own cast to a double can miss the nearest one.
        numbers = array.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
        exact = not (np.abs(numbers) >= EXACT_INTEGERS).any()
        return numbers if exact else np.array(array.to_pylist(), object)
    if pa.types.is_dictionary(kind):
        return _categorical(array.chunks if isinstance(array, pa.ChunkedArray) else [array], kind)
    if pa.types.is_string_view(kind):
        return pd.arrays.ArrowExtensionArray(array.cast(pa.large_string()))
    if pa.types.is_date(kind):
        return array.to_numpy(zero_copy_only=False).astype(DATE_TYPE)
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return array.to_pandas().array
    if pa.types.is_interval(kind):  # DuckDB's durations, in which a month is 30 days
        codes, distinct = pd.factorize(np.fromiter(array.to_pylist(), object))
        spans = [timedelta(30 * i.months + i.days, 0, i.nanoseconds / 1000) for i in distinct]
        return pd.TimedeltaIndex([*spans, None]).array[codes]
    return values


def factorize(values: Stored) -> tuple[Array, list[Hashable]]:
    """As `pd.factorize`, whose wrapping of a short Arrow column takes longer than the work."""
    if not isinstance(values, pd.arrays.ArrowStringArray):
        codes, labels = pd.factorize(values)
        return codes, labels.tolist()
    coded = values.__arrow_array__().dictionary_encode().combine_chunks()
    indices = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return indices.to_numpy(), coded.dictionary.to_pylist()


def _categorical(chunks: list[Any], kind: Any) -> pd.Categorical:
    """Each chunk has a dictionary, which may hold a null or a value twice, as pandas' may not."""
    places: dict[object, int] = {}
    codes = [np.empty(0, np.int32)]
    for chunk in chunks:
        entries = [*chunk.dictionary.to_pylist(), None]
        own = [-1 if pd.isna(entry) else places.setdefault(entry, len(places)) for entry in entries]
        codes.append(np.array(own, np.int32)[chunk.indices.cast("int64").fill_null(-1).to_numpy()])
    return pd.Categorical.from_codes(np.concatenate(codes), list(places), kind.ordered)

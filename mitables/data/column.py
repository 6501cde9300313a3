"""The rules that turn one column into levels, or leave it as a continuous measurement."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from mitables.data.arrow import Stored, factorize, from_arrow
from mitables.data.frames import Coded, Factorized, Values, containers_error
from mitables.data.labels import read_categories, read_labels, recoded
from mitables.data.precision import EXACT_INTEGERS, widen
from mitables.data.scale import MOST_NUMERIC_LEVELS, Scale, with_missing_last
from mitables.data.times import Clock, as_times
from mitables.errors import DataError
from mitables.formula.names import quote
from mitables.kernels.jit import Array

_NUMBER_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "integer-na")


def as_numbers(values: Values) -> Array | None:
    """A column as floats, with NaN for missing, or None if it holds neither numbers nor times.

    Durations are in days, and dates in days since 1970 began.
    """
    if isinstance(values, Factorized):
        return None
    if isinstance(values, Coded):
        return np.array(values.scale.scores)[values.codes] if values.scale.numeric else None
    values = from_arrow(values)
    times = as_times(values)
    return _plain_numbers(values) if times is None else times.days()


def clock_of(values: Values) -> Clock | None:
    """What a column's numbers stand for, if it holds dates or durations."""
    if isinstance(values, Factorized):
        return None
    if isinstance(values, Coded):
        return values.scale.clock
    times = as_times(from_arrow(values))
    return None if times is None else times.clock


def read_column(name: Hashable, values: Values, as_levels: bool) -> tuple[Array, Scale | None]:
    """A column's codes and scale; or, if it is continuous, its numbers and no scale."""
    if isinstance(values, Factorized):
        return read_labels(name, values, as_levels)
    if isinstance(values, Coded):
        return _read_coded(values, as_levels)
    values = from_arrow(values)
    if isinstance(values.dtype, pd.CategoricalDtype):
        categorical = pd.Categorical(values)
        merged, scale = read_categories(name, categorical.dtype)
        return recoded(categorical.codes, np.append(merged, -1), scale)
    if (times := as_times(values)) is not None:
        if not as_levels and _is_continuous(days := times.days()):
            return days, None
        codes, distinct = times.distinct()
        return with_missing_last(codes, Scale.of_times(distinct))
    if (numbers := _plain_numbers(values)) is not None:
        if not as_levels and _is_continuous(numbers):
            return numbers, None
        return _number_levels(values, numbers)
    try:
        codes, labels = factorize(values)
    except (TypeError, NotImplementedError):
        raise containers_error(name) from None
    return read_labels(name, Factorized(codes, labels, False), as_levels)


def _plain_numbers(values: Stored) -> Array | None:
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        if pd.api.types.infer_dtype(values) not in _NUMBER_OBJECTS:
            return None
    elif dtype.kind not in "iuf":
        return None
    elif isinstance(dtype, np.dtype):
        return widen(np.asarray(values))
    stored = dtype.subtype if isinstance(dtype, pd.SparseDtype) else dtype
    precision = f"f{stored.itemsize}" if stored.kind == "f" else "f8"
    return widen(pd.Series(values).to_numpy(precision, na_value=np.nan))


def _number_levels(values: Stored, numbers: Array) -> tuple[Array, Scale]:
    codes, distinct = pd.factorize(numbers, sort=True)
    levels = distinct.tolist()
    if values.dtype.kind != "f" and (np.abs(distinct) >= EXACT_INTEGERS).any():
        # As floats, such integers collide.
        codes, distinct = pd.factorize(values, sort=True)
        levels = [
            int(v) if abs(v) < np.inf and v == int(v) else float(v) for v in distinct.tolist()
        ]
    return with_missing_last(codes, Scale.of_numbers(levels))


def _read_coded(column: Coded, as_levels: bool) -> tuple[Array, Scale | None]:
    codes, scale = column
    if scale.numeric and not as_levels and len(scale.known_levels) > MOST_NUMERIC_LEVELS:
        return np.array(scale.scores)[codes], None
    if scale.missing and codes.max() < scale.size - 1:  # those rows were left out
        scale = scale.subset(range(scale.size - 1))
    return codes, scale


def continuous_error(name: Hashable, numbers: Array) -> DataError:
    distinct = np.unique(numbers[~np.isnan(numbers)]).size
    return DataError(
        f"Column {name!r} is continuous ({distinct:,} distinct values), so it cannot be tabulated. "
        f"Pass bins={{{name!r}: 4}} to cut it, or write C({quote(name)}) to keep every value as a "
        "level."
    )


def _is_continuous(numbers: Array) -> bool:
    if len({number for number in numbers[:32].tolist() if number == number}) > MOST_NUMERIC_LEVELS:
        return True  # the first rows usually settle it
    return any(
        np.count_nonzero(~np.isnan(pd.unique(part))) > MOST_NUMERIC_LEVELS
        for part in (numbers[:4096], numbers)
    )

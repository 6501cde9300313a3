"""Read an array of counts, which pandas may have labelled."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.column import clean_label
from mitables.data.scale import Scale, code_type
from mitables.data.source import as_counts
from mitables.errors import DataError, listing
from mitables.formula.formula import Names
from mitables.kernels.jit import Array

Levels = Mapping[Any, Iterable[Any]]


def read_array(
    counts: Any, levels: Levels | None
) -> tuple[tuple[Hashable, ...], tuple[Scale, ...], Array, Array]:
    """The names, scales, codes and counts of the occupied cells."""
    if isinstance(counts, pd.DataFrame | pd.Series):
        counts, levels = _labelled(counts, levels)
    try:
        array = np.array(counts, float)
    except (TypeError, ValueError):
        raise DataError(
            "Table takes a rectangular array of counts. For a DataFrame of cases, use xtabs."
        ) from None
    if levels is None:
        levels = {f"x{axis + 1}": range(size) for axis, size in enumerate(array.shape)}
    if not isinstance(levels, Mapping):
        raise DataError('levels must map each variable to its levels, as {"a": ["no", "yes"]}.')
    scales = [_scale_of_levels(name, labels) for name, labels in levels.items()]
    if (shape := tuple(scale.size for scale in scales)) != array.shape or not shape:
        raise DataError(f"The counts have shape {array.shape}, but the levels describe {shape}.")
    Names(list(levels)).position(next(iter(levels)))  # refuses duplicate names
    flat = as_counts(array.ravel(), "The array of counts")
    occupied = np.flatnonzero(flat)
    codes = np.array(np.unravel_index(occupied, shape), code_type(max(shape)))
    return tuple(levels), tuple(scales), codes, flat[occupied]


def _scale_of_levels(name: Hashable, levels: Iterable[Any]) -> Scale:
    labels = [
        clean_label(label) for label in (levels if pd.api.types.is_list_like(levels) else [levels])
    ]
    if len(set(labels)) < len(labels) or pd.isna(pd.Series(labels, dtype=object)).any():
        raise DataError(
            f"The levels of {name!r} must be distinct and not blank: {listing(labels)}."
        )
    if all(type(label) in (int, float) for label in labels):
        return Scale.of_numbers(labels)
    return Scale.of_labels(labels, bool(getattr(levels, "ordered", False)))


def _labelled(counts: pd.DataFrame | pd.Series, levels: Levels | None) -> tuple[Any, Levels | None]:
    """The counts of a crosstab or of value_counts, by their labels and not their places."""
    if levels is not None and all(isinstance(axis, pd.RangeIndex) for axis in counts.axes):
        return counts, levels
    axes = [axis.get_level_values(i) for axis in counts.axes for i in range(axis.nlevels)]
    if any(len(axis) > 1 and axis[-1] == "All" for axis in axes):
        raise DataError("The counts include their totals, as 'All'. Leave out margins=True.")
    if levels is None:
        levels = {
            f"x{i + 1}" if axis.name is None else axis.name: _in_order(axis)
            for i, axis in enumerate(axes)
        }
    if not isinstance(levels, Mapping) or len(levels) != len(axes):
        raise DataError(f"The counts are labelled by {len(axes)} variables. Give levels for each.")
    by_name = {axis.name for axis in axes} == set(levels)
    own = [axis.name for axis in axes] if by_name else list(levels)
    places = {}
    for i, (name, axis) in enumerate(zip(own, axes, strict=True)):
        found = pd.Index(list(levels[name])).get_indexer(axis)
        if (found < 0).any():
            raise DataError(
                f"The counts have the labels {listing(axis[found < 0].unique())}, which are not "
                f"levels of {name!r}. To relabel them by position, pass .to_numpy()."
            )
        places[name] = found[:, None] if i < counts.index.nlevels else found[None, :]
    array = np.zeros([len(list(each)) for each in levels.values()])
    values = pd.DataFrame(counts).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    np.add.at(array, tuple(np.broadcast_arrays(values, *(places[n] for n in levels))[1:]), values)
    return array, levels


def _in_order(axis: pd.Index) -> pd.Index:
    """Labels as they stand; but those that repeat, or are categories, in their own order."""
    return (
        axis if axis.is_unique and not hasattr(axis, "categories") else axis.unique().sort_values()
    )

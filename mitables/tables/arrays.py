"""Read an array of counts, which pandas may have labelled."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mitables.data.labels import clean_label, sorted_labels
from mitables.data.scale import Scale, code_type
from mitables.data.times import as_times
from mitables.data.weights import as_counts
from mitables.errors import DataError, listing, warn
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.tables.totals import check_no_totals

Levels: TypeAlias = Mapping[Any, Iterable[Hashable]]  # a mapping's keys cannot be a wider type


def read_array(
    counts: ArrayLike, levels: Levels | None
) -> tuple[tuple[Hashable, ...], tuple[Scale, ...], Array, Array]:
    """The names, scales, codes and counts of the occupied cells."""
    if isinstance(counts, pd.DataFrame):
        _check_no_label_column(counts)
    if labelled := isinstance(counts, pd.DataFrame | pd.Series):
        counts, levels = _labelled(counts, levels)
    try:
        array = np.array(counts, float)
    except (TypeError, ValueError):
        raise DataError(
            "Table takes a rectangular array of counts, with no labels among them. For a DataFrame "
            "of cases, use xtabs."
        ) from None
    if levels is None:
        levels = {f"x{axis + 1}": range(size) for axis, size in enumerate(array.shape)}
    if not isinstance(levels, Mapping):
        raise DataError('levels must map each variable to its levels, as {"a": ["no", "yes"]}.')
    listed = {name: _listed(labels) for name, labels in levels.items()}
    if (shape := tuple(map(len, listed.values()))) != array.shape or not shape:
        raise DataError(f"The counts have shape {array.shape}, but the levels describe {shape}.")
    check_no_totals(array, listed, labelled)
    scales = [_scale_of_levels(name, listed[name], given) for name, given in levels.items()]
    Names(list(levels)).position(next(iter(levels)))  # refuses duplicate names
    flat = as_counts(array.ravel(), "The array of counts")
    occupied = np.flatnonzero(flat)
    codes = np.array(np.unravel_index(occupied, shape), code_type(max(shape)))
    return tuple(levels), tuple(scales), codes, flat[occupied]


def _listed(levels: Iterable[Hashable]) -> list[Hashable]:
    return list(map(clean_label, levels if pd.api.types.is_list_like(levels) else [levels]))


def _scale_of_levels(name: Hashable, labels: list[Any], given: Iterable[Hashable]) -> Scale:
    if len(set(labels)) < len(labels) or pd.isna(pd.Series(labels, dtype=object)).any():
        raise DataError(
            f"The levels of {name!r} must be distinct and not blank: {listing(labels)}."
        )
    if all(type(label) in (int, float) for label in labels):
        return Scale.of_numbers(labels)
    if (times := as_times(np.fromiter(labels, object))) is not None:
        return Scale.of_times(times)
    return Scale.of_declared(labels, bool(getattr(given, "ordered", False)))


def _check_no_label_column(counts: pd.DataFrame) -> None:
    """A crosstab that was read from a file has its row labels in a column."""
    for name, column in counts.items():
        unread = column[pd.to_numeric(column.astype(object), errors="coerce").isna()].dropna()
        if unread.size > column.count() / 2 or name == "Unnamed: 0":
            raise DataError(
                f"Column {name!r} holds labels, not counts. If the frame is a crosstab, make it "
                f"the index: Table(frame.set_index({name!r})). If each row is a case or a cell, "
                "use xtabs."
            )
        if unread.size:
            raise DataError(
                f"Column {name!r} has {listing(unread.unique(), 3)} among its counts. Correct "
                "those, or if the column holds labels, make it the index with set_index."
            )
    unlabelled = isinstance(counts.index, pd.RangeIndex) and counts.index.name is None
    if unlabelled and counts.shape[1] > 2 and isinstance(name := counts.columns[0], str):
        steps = set(np.diff(pd.to_numeric(counts.iloc[:, 0]).to_numpy(float, na_value=np.nan)))
        if steps == {1} or (len(counts) > 3 and len(steps) == 1 and min(steps) > 0):
            warn(
                f"Column {name!r} rises in equal steps, like row labels, but it is read as counts. "
                f"If it holds labels, make it the index: Table(frame.set_index({name!r}))."
            )


def _labelled(
    counts: pd.DataFrame | pd.Series, levels: Levels | None
) -> tuple[ArrayLike, Levels | None]:
    """The counts of a crosstab or of value_counts, by their labels and not their places."""
    if levels is not None and all(isinstance(axis, pd.RangeIndex) for axis in counts.axes):
        return counts, levels
    axes = [axis.get_level_values(i) for axis in counts.axes for i in range(axis.nlevels)]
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
    if hasattr(axis, "categories"):
        return axis.unique().sort_values()
    return axis if axis.is_unique else pd.Index(sorted_labels(set(axis.unique().tolist())))

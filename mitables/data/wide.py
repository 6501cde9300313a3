"""Columns straight from a pandas frame's blocks. No other file touches pandas' internals.

Through the public interface, taking columns out costs many times more than counting them.
"""

from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.arrays import ArrowStringArray

from mitables.data.arrow import Stored
from mitables.kernels.jit import Array


class Alike(NamedTuple):
    """Categoricals of one type."""

    dtype: pd.CategoricalDtype
    positions: list[int]
    codes: list[Array]


def column_values(frame: pd.DataFrame, position: int) -> Stored:
    """One column, in place."""
    values = frame._mgr.iget_values(position)
    return _read_only(values) if isinstance(values, np.ndarray) else values


def alike_categoricals(frame: pd.DataFrame, positions: Array) -> list[Alike]:
    """The categoricals among these columns."""
    blocks, numbers = frame._mgr.blocks, frame._mgr.blknos[positions]
    if len(blocks) < positions.size:  # some columns share a block, as only numbers and objects do
        is_alone = np.bincount(numbers)[numbers] == 1
        positions, numbers = positions[is_alone], numbers[is_alone]
    groups: dict[tuple[Hashable, ...], Alike] = {}
    last_dtype = None
    for position, number in zip(positions.tolist(), numbers.tolist(), strict=True):
        values = blocks[number].values
        if isinstance(values, pd.Categorical):
            if values._dtype is not last_dtype:
                last_dtype, key = values._dtype, _key(values._dtype)
                group = groups.get(key) or groups.setdefault(key, Alike(last_dtype, [], []))
            group.positions.append(position)
            group.codes.append(values._ndarray)
    return list(groups.values())


def numpy_runs(frame: pd.DataFrame, positions: Array) -> Iterator[tuple[Array, Array]]:
    """The columns that numpy holds, as views [column, row] of neighbours, and their positions."""
    blocks = frame._mgr.blocks
    positions = positions[frame._mgr.blknos[positions].argsort(kind="stable")]
    numbers, places = frame._mgr.blknos[positions], frame._mgr.blklocs[positions]
    is_first = np.ones(positions.size, bool)
    is_first[1:] = (numbers[1:] != numbers[:-1]) | (places[1:] != places[:-1] + 1)
    starts = is_first.nonzero()[0].tolist()
    for start, stop in pairwise([*starts, positions.size]):
        values, place = blocks[numbers.item(start)].values, places.item(start)
        if isinstance(values, np.ndarray):
            yield _read_only(values[place : place + stop - start]), positions[start:stop]


def _read_only(values: Array) -> Array:
    view = values.view()
    view.setflags(write=False)
    return view


def _key(dtype: pd.CategoricalDtype) -> tuple[Hashable, ...]:
    """Equal for types with the same labels. It avoids pandas' properties, which are slow."""
    labels = dtype._categories._values
    if type(labels) is np.ndarray and not labels.dtype.hasobject:
        return dtype._ordered, labels.dtype, labels.tobytes()
    labels = labels._pa_array.to_pylist() if isinstance(labels, ArrowStringArray) else list(labels)
    return dtype._ordered, *labels, *map(type, labels)  # for 1 == True

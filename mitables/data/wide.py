"""Frames of many categoricals. No other file touches pandas' internals.

Through the public interface, taking categoricals out costs many times more than counting them.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.arrays import ArrowStringArray

from mitables.kernels.jit import Array


class Alike(NamedTuple):
    """Categoricals of one type."""

    dtype: pd.CategoricalDtype
    positions: list[int]
    codes: list[Array]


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


def column_types(frame: pd.DataFrame) -> Array:
    """`frame.dtypes`, without the cost of a Series."""
    return frame._mgr.get_dtypes()


def _key(dtype: pd.CategoricalDtype) -> tuple[Hashable, ...]:
    """Equal for types with the same labels. It avoids pandas' properties, which are slow."""
    labels = dtype._categories._values
    if type(labels) is np.ndarray and not labels.dtype.hasobject:
        return dtype._ordered, labels.dtype, labels.tobytes()
    labels = labels._pa_array.to_pylist() if isinstance(labels, ArrowStringArray) else list(labels)
    return dtype._ordered, *labels, *map(type, labels)  # for 1 == True

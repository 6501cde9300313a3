"""Very wide frames of categoricals. No other file touches pandas' internals.

Through the public interface, taking out 20,000 categoricals costs many times more than counting
them.
"""

from typing import Any

import numpy as np
import pandas as pd
from pandas.arrays import ArrowStringArray

from mitables.kernels.jit import Array

Alike = tuple[pd.CategoricalDtype, list[int], list[Array]]


def alike_categoricals(frame: pd.DataFrame, positions: Array) -> list[Alike]:
    """The categoricals among these columns: each type, with its positions and their codes."""
    manager = frame._mgr
    blocks = manager.blocks
    groups: dict[tuple[Any, ...], Alike] = {}
    last_dtype = None
    for position, number in zip(
        positions.tolist(), manager.blknos[positions].tolist(), strict=True
    ):
        values = blocks[number].values
        if isinstance(values, pd.Categorical):
            if (dtype := values._dtype) is not last_dtype:
                last_dtype = dtype
                _, members, codes = groups.setdefault(_key(dtype), (dtype, [], []))
            members.append(position)
            codes.append(values._ndarray)
    return list(groups.values())


def _key(dtype: pd.CategoricalDtype) -> tuple[Any, ...]:
    """Equal for types with the same labels. It avoids pandas' properties, which are slow."""
    labels = dtype._categories._values
    if isinstance(labels, np.ndarray) and labels.dtype.kind != "O":
        return dtype._ordered, labels.dtype, labels.tobytes()
    labels = labels._pa_array.to_pylist() if isinstance(labels, ArrowStringArray) else list(labels)
    return dtype._ordered, *labels, *map(type, labels)  # for 1 == True

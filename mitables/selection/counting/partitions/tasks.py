"""One pass over the partitions, on whatever scheduler Dask is set to use."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

FAN_IN = 4


def map_reduce(
    partitions: Sequence[Any], work: Callable[[Any], Any], merge: Callable[[Any, Any], Any]
) -> Any:
    """Merge the results in a tree, in the partitions' order. None stands for no rows."""
    import dask

    layer = [dask.delayed(_unless_empty)(work, partition) for partition in partitions]
    while len(layer) > 1:
        groups = (layer[i : i + FAN_IN] for i in range(0, len(layer), FAN_IN))
        layer = [dask.delayed(_merge_all)(merge, *group) for group in groups]
    # Fusing tasks would recompute partitions that are already persisted.
    return layer[0].compute(optimize_graph=False)


def _unless_empty(work: Callable[[Any], Any], partition: Any) -> Any:
    return None if partition is None else work(partition)


def _merge_all(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    found = [result for result in results if result is not None]
    return reduce(merge, found) if found else None

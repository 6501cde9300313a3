"""One pass over the partitions, on whatever scheduler Dask is set to use."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, TypeVar

from mitables.kernels.jit import Output

if TYPE_CHECKING:
    from dask.delayed import Delayed

FAN_IN = 4

Rows = TypeVar("Rows")


def map_reduce(
    partitions: Sequence["Delayed"],
    work: Callable[[Rows], Output],
    merge: Callable[[Output, Output], Output],
) -> Output:
    """Merge the results in a tree, in the partitions' order. Those without rows are None."""
    import dask

    layer = [dask.delayed(_unless_empty)(work, partition) for partition in partitions]
    while len(layer) > 1:
        groups = (layer[i : i + FAN_IN] for i in range(0, len(layer), FAN_IN))
        layer = [dask.delayed(_merge_all)(merge, *group) for group in groups]
    # Fusing tasks would recompute partitions that are already persisted.
    return layer[0].compute(optimize_graph=False)


def _unless_empty(work: Callable[[Rows], Output], partition: Rows | None) -> Output | None:
    return None if partition is None else work(partition)


def _merge_all(merge: Callable[[Output, Output], Output], *results: Output | None) -> Output | None:
    found = [result for result in results if result is not None]
    return reduce(merge, found) if found else None

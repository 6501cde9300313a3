"""How kernels are compiled, and how they are spread over threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray

from mitables.kernels.blas import serial_blas as serial_blas
from mitables.kernels.cache import KernelCache

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Output = TypeVar("Output")

# Below this many elementary steps, starting threads costs more than it saves.
THREADED_WORK = 1_000_000


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # nowhere to write the cache
        dispatcher._cache = KernelCache(function)  # as `cache=True` sets numba's own
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL."""
    return _compile(function)


def inline_kernel(function: Function) -> Function:
    """A few lines of arithmetic, for the loops of other kernels to take in and vectorise."""
    return _compile(function, fastmath={"contract"}, forceinline=True)


def summing_kernel(function: Function) -> Function:
    """A kernel whose floating-point sums may be reordered, so that they vectorise."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def thread_count() -> int:
    return int(numba.config.NUMBA_NUM_THREADS)


def map_threads(
    function: Callable[[Item], Output], items: Sequence[Item], work: float
) -> list[Output]:
    """Apply `function` to each item, on threads if the total `work` repays them.

    The pool lives for one call, so that nothing is left to break after a fork.
    """
    threads = min(thread_count(), len(items))
    if threads < 2 or work < THREADED_WORK:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into consecutive slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]

"""How kernels are compiled, and how they are spread over threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from threading import Lock
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Output = TypeVar("Output")

# Below this many elementary steps, starting threads costs more than it saves.
THREADED_WORK = 1_000_000


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to write the cache
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL."""
    return _compile(function)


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


class _SerialBlas(ContextDecorator):
    """Keep BLAS to one thread, for as long as any caller is inside.

    Its threads spin while they wait, so on a busy machine a run of small products can take ten
    times as long. Large products are split by `map_threads` instead.
    """

    def __init__(self) -> None:
        self._reset()
        self._controller: Any = None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._callers = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._controller = self._controller or ThreadpoolController()
                self._limits = self._controller.limit(limits=1, user_api="blas")
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into consecutive slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]

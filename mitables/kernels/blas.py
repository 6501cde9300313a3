"""Keep BLAS to one thread during a call.

Its threads spin while they wait, so on a busy machine a run of small products can take ten times
as long. Large products are split by `map_threads` instead.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, wraps
from threading import Lock
from typing import ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

Arguments = ParamSpec("Arguments")
Output = TypeVar("Output")

_lock = Lock()


def serial_blas(function: Callable[Arguments, Output]) -> Callable[Arguments, Output]:
    """Decorate a function to run with BLAS on one thread.

    A limit may hold for the process or for one thread, and OpenBLAS heeds only the thread that
    set it. So the call that lowers a limit restores it, and one that finds it low does nothing.
    """

    @wraps(function)
    def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Output:
        limits = ExitStack()
        try:
            with _lock:
                _lower(limits)
            return function(*args, **kwargs)
        finally:
            with _lock:
                limits.close()

    return limited


def _lower(limits: ExitStack) -> None:
    if threaded := _threaded_libraries():
        limits.enter_context(_blas().select(filepath=threaded).limit(limits=1))
        if _threaded_libraries() == threaded:  # the user controls them, from another thread
            limits.close()


def _threaded_libraries() -> list[str]:
    return [library.filepath for library in _blas().lib_controllers if library.num_threads != 1]


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS is found only once it is loaded)

    return ThreadpoolController().select(user_api="blas")


def _renew_lock() -> None:
    """A forked child lacks the thread that may have held the lock."""
    global _lock
    _lock = Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)

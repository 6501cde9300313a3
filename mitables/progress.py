"""A progress bar that appears only when a call runs long, and only where it can be redrawn."""

import math
import sys
import time
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from threading import Lock, Timer
from typing import TYPE_CHECKING, NoReturn, Self, TextIO, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

PATIENCE = 2.0  # seconds

Item = TypeVar("Item")

_enclosing: ContextVar["Progress | None"] = ContextVar("progress", default=None)


class Progress:
    """One that is opened within another is silent, unless the other has no stage of its own.

    In that case they share a clock, so that a call of many short parts is still seen to be long.
    """

    def __init__(self, enabled: bool) -> None:
        shown = enabled and _can_redraw(sys.stderr)
        self._due = time.monotonic() + PATIENCE if shown else math.inf
        self._bar: tqdm[NoReturn] | None = None
        self._timer: Timer | None = None
        self._lock = Lock()
        self._stage = ""
        self._total = 0
        self._done = 0

    def start(self, stage: str, total: int) -> None:
        with self._lock:
            self._stage = stage
            self._total = total
            self._done = 0
            if self._bar is not None:
                self._bar.set_description(stage, refresh=False)
                self._bar.reset(total)
        wait = self._due - time.monotonic()
        if wait <= 0:
            self._show()
        elif wait < math.inf and self._timer is None:  # the first step may itself be long
            self._timer = Timer(wait, self._show)
            self._timer.start()

    def advance(self, amount: int) -> None:
        with self._lock:
            self._done += amount
            if self._bar is not None:
                self._bar.update(amount)

    def over(self, stage: str, items: Collection[Item]) -> Iterator[Item]:
        """A stage with a step for each item."""
        self.start(stage, len(items))
        for item in items:
            yield item
            self.advance(1)

    def _show(self) -> None:
        from tqdm import tqdm

        with self._lock:
            if self._bar is None and self._due < math.inf:
                self._bar = tqdm(
                    desc=self._stage, total=self._total, initial=self._done, leave=False
                )

    def __enter__(self) -> Self:
        if (outer := _enclosing.get()) is not None and self._due < math.inf:
            self._due = math.inf if outer._stage else outer._due
        self._token = _enclosing.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _enclosing.reset(self._token)
        if self._timer is not None:
            self._timer.cancel()
        with self._lock:
            self._due = math.inf
            if self._bar is not None:
                self._bar.close()


def _can_redraw(stream: TextIO | None) -> bool:
    """Whether it is a terminal or a notebook. A log would keep every control character."""
    in_notebook = type(stream).__module__.startswith("ipykernel.")
    return in_notebook or getattr(stream, "isatty", lambda: False)()

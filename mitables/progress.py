"""A progress bar that appears only when a call runs long, and only where it can be redrawn."""

import sys
import time
from threading import Lock
from typing import TYPE_CHECKING, NoReturn, Self, TextIO

if TYPE_CHECKING:
    from tqdm import tqdm

PATIENCE = 2.0  # seconds


class Progress:
    def __init__(self, enabled: bool) -> None:
        shown = enabled and _can_redraw(sys.stderr)
        self._due = time.monotonic() + PATIENCE if shown else float("inf")
        self._bar: tqdm[NoReturn] | None = None
        self._lock = Lock()
        self._stage = ""
        self._total = 0
        self._done = 0

    def start(self, stage: str, total: int) -> None:
        self._stage = stage
        self._total = total
        self._done = 0
        if self._bar is not None:
            self._bar.set_description(stage, refresh=False)
            self._bar.reset(total)

    def advance(self, amount: int) -> None:
        with self._lock:
            self._done += amount
            if self._bar is not None:
                self._bar.update(amount)
            elif time.monotonic() >= self._due:
                from tqdm import tqdm

                self._bar = tqdm(desc=self._stage, total=self._total, leave=False)
                self._bar.update(self._done)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


def _can_redraw(stream: TextIO | None) -> bool:
    """Whether it is a terminal or a notebook. A log would keep every control character."""
    in_notebook = type(stream).__module__.startswith("ipykernel.")
    return in_notebook or getattr(stream, "isatty", lambda: False)()

"""Many passes over the same rows, each of which needs the same thing made from them."""

from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from mitables.selection.counting.batch import Batch, Sums
from mitables.selection.counting.memory import Counter, MemoryCounter

MOST_KEPT = 1 << 21  # numbers; more are made afresh on each pass, so that memory stays small

Made = TypeVar("Made")


class Repeated(Generic[Made]):
    def __init__(self, counter: Counter, make: Callable[[Batch], Made], width: float) -> None:
        """`width` is about how many numbers are made for a row."""
        self._counter, self._make = counter, make
        self._kept: dict[Batch, Made] | None = None
        if isinstance(counter, MemoryCounter) and counter.codes.shape[1] * width <= MOST_KEPT:
            self._kept = {}

    def total(self, work: Callable[[Made], Sums], effort: float) -> Sums:
        return self._counter.total(partial(_work, self._make, self._kept, work), effort)


def _work(
    make: Callable[[Batch], Made],
    kept: dict[Batch, Made] | None,
    work: Callable[[Made], Sums],
    batch: Batch,
) -> Sums:
    if kept is None:
        return work(make(batch))
    if batch not in kept:
        kept[batch] = make(batch)
    return work(kept[batch])

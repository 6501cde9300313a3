"""A frame whose columns the package made: a table's, or those that a formula derives."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from mitables.data.frames import Blocks, Frame, Values
from mitables.kernels.jit import Array


@dataclass(frozen=True, eq=False)
class ComputedFrame:
    """Whatever is not among its own `columns` comes from `rest`, whose labels come first."""

    labels: list[Hashable]
    length: int
    columns: Mapping[int, Values]
    rest: Frame | None = None

    def __len__(self) -> int:
        return self.length

    def column(self, position: int) -> Values:
        if self.rest is None or position in self.columns:
            return self.columns[position]
        return self.rest.column(position)

    def blocks(self, targets: Array) -> Blocks:
        return ([], []) if self.rest is None else self.rest.blocks(targets[: len(self.rest.labels)])

"""The response: its classes, and what kind of thing they are."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum

import numpy as np

from mitables.data.scale import Scale
from mitables.errors import DataError
from mitables.kernels.jit import Array


class ResponseKind(Enum):
    BINARY = "binary"
    NOMINAL = "nominal"
    ORDERED = "ordered"


@dataclass(frozen=True, eq=False)
class Response:
    """Each row's class. Rows that had none are gone."""

    name: Hashable
    classes: Array
    scale: Scale

    def observed(self, weights: Array | None) -> "Response":
        """Without the classes that have no cases, whose rows join the first. Two must be left."""
        has_cases = np.bincount(self.classes, weights, self.scale.size) > 0
        scale = self.scale.subset(np.flatnonzero(has_cases).tolist())
        if scale.size < 2:
            raise one_class_error(self.name, scale.levels[0])
        if has_cases.all():
            return self
        codes = np.where(has_cases, np.cumsum(has_cases) - 1, 0).astype(self.classes.dtype)
        return Response(self.name, codes[self.classes], scale)

    @property
    def kind(self) -> ResponseKind:
        if self.scale.size == 2:
            return ResponseKind.BINARY
        return ResponseKind.NOMINAL if self.scale.scores is None else ResponseKind.ORDERED


def one_class_error(name: Hashable, level: Hashable) -> DataError:
    return DataError(
        f"The response {name!r} has one class only, {level!r}, so there is nothing to explain. "
        "Check the rows, and that it is the right column."
    )

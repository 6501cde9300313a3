"""The cases that a regression is fitted to, row by row and gathered into patterns."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mitables.data.dataset import Dataset
from mitables.data.response import Response
from mitables.data.source import Origin
from mitables.design.design import Design, Rows
from mitables.design.learning import learn_design
from mitables.errors import DataError
from mitables.kernels.jit import Array
from mitables.models.likelihood import Likelihood
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.maximum import Maximum
from mitables.tables.cells import number_rows, sum_by

MOST_COEFFICIENTS = 2_000
MOST_DESIGN_CELLS = 300_000_000


@dataclass(frozen=True, eq=False)
class Patterns:
    """The distinct rows of the predictors that have any cases."""

    rows: Rows
    counts: Array  # [pattern, class]
    of_row: Array  # each row's pattern, or -1 if no case has it


@dataclass(frozen=True, eq=False)
class Sample:
    response: Response  # without the classes that have no cases
    design: Design
    rows: Rows
    weights: Array | None
    origin: Origin
    index: pd.Index | None = None  # of the user's rows that are in use
    copies: int = 1  # of each of those in turn: one for each class of a cbind()

    @classmethod
    def of(cls, dataset: Dataset) -> "Sample":
        source = dataset.source
        index = source.index
        if index is not None and source.kept is not None:
            index = index[source.kept[:: source.copies] // source.copies]
        response = dataset.response.observed(dataset.weights)
        design, rows = learn_design(dataset)
        return cls(response, design, rows, dataset.weights, dataset.origin, index, source.copies)

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.response.scale.levels

    @cached_property
    def n(self) -> float:
        return self.rows.size if self.weights is None else self.weights.sum().item()

    @cached_property
    def patterns(self) -> Patterns:
        rows, width = self.rows, len(self.classes)
        offsets = [] if rows.offset is None else [rows.offset]
        keys, example = number_rows([*rows.values, *offsets], rows.size)
        _check_size(example.size, width, self.response.name)
        cells = keys * width + self.response.classes
        counts = sum_by(cells, self.weights, example.size * width).reshape(-1, width)
        if self.weights is not None and not (occupied := counts.any(axis=1)).all():
            keys = np.where(occupied, np.cumsum(occupied) - 1, -1)[keys]
            example, counts = example[occupied], counts[occupied]
        is_each_row = example.size == rows.size and (example[1:] > example[:-1]).all()
        return Patterns(rows if is_each_row else rows.take(example), counts, keys)

    def matrix(self, design: Design, family: type[Likelihood] = LogitLikelihood) -> Array:
        """Any design of these predictors, on the patterns."""
        spans, rows = design.spans, self.patterns.rows
        widest = max(spans, key=lambda term: spans[term].stop - spans[term].start, default=())
        others = len(self.classes) - 1
        if family is LogitLikelihood:
            _check_size(rows.size, design.width * others, design.label(widest))
        else:
            culprit = self.response.name if others > design.width else design.label(widest)
            _check_size(rows.size, design.width - 1 + others, culprit)
        return design.matrix(rows)

    def maximum(
        self, design: Design, family: type[Likelihood], near: Maximum | None = None
    ) -> Maximum:
        patterns, matrix = self.patterns, self.matrix(design, family)
        return Maximum.of(matrix, patterns.counts, patterns.rows.offset, family=family, near=near)


def _check_size(patterns: int, coefficients: int, widest: Hashable) -> None:
    if coefficients > MOST_COEFFICIENTS or patterns * coefficients > MOST_DESIGN_CELLS:
        raise DataError(
            f"The model is too large: {coefficients:,} coefficients for {patterns:,} patterns (the "
            f"limits are {MOST_COEFFICIENTS:,}, and {MOST_DESIGN_CELLS:,} for their product). "
            f"{widest!r} has the most: leave it out, or pool its levels with bins=."
        )

"""A response's counts at each pattern of its predictors, and models fitted to them."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from mitables.data.source import Origin
from mitables.design.design import Design, Predictor, Term
from mitables.errors import DataError
from mitables.formula.formula import quote
from mitables.kernels.jit import Array
from mitables.tables.cells import number_cells, sum_by, take_cells
from mitables.tables.table import Cells

MOST_COEFFICIENTS = 2_000
MOST_DESIGN_CELLS = 300_000_000


@dataclass(frozen=True, eq=False)
class Patterns:
    response: Hashable
    classes: tuple[Hashable, ...]
    predictors: tuple[Predictor, ...]
    codes: Array  # [predictor, pattern]
    counts: Array  # [pattern, class]
    origin: Origin

    @classmethod
    def of(cls, cells: Cells, as_levels: Collection[int]) -> "Patterns":
        """From a table whose first variable is the response. Levels with no cases are left out."""
        codes, scales, shares = cells.codes.copy(), [], []
        for axis, scale in enumerate(cells.scales):
            totals = np.bincount(codes[axis], cells.counts, scale.size)
            seen = np.flatnonzero(totals)
            codes[axis] = (np.cumsum(totals > 0) - 1)[codes[axis]]
            scales.append(scale if seen.size == scale.size else scale.subset(seen.tolist()))
            shares.append(totals[seen] / totals.sum())
        if scales[0].size < 2:
            raise DataError(
                f"The response {cells.names[0]!r} has one class only, {scales[0].levels[0]!r}, so "
                "there is nothing to explain."
            )
        predictors = []
        for axis, (name, scale) in list(enumerate(zip(cells.names, scales, strict=True)))[1:]:
            linear, label = scale.numeric and axis not in as_levels, quote(str(name).strip())
            if linear and np.isinf(np.array(scale.scores)).any():
                raise DataError(f"Column {name!r} has infinite values. Drop those rows, or bin it.")
            label = f"C({label})" if scale.numeric and not linear else label
            predictors.append(Predictor(name, label, scale, linear, shares[axis]))
        axes, width = range(1, len(scales)), scales[0].size
        keys, example = number_cells(codes, axes, cells.sizes)
        _check_size(example.size, width, 2, cells.names[0])
        counts = sum_by(keys * width + codes[0], cells.counts, example.size * width)
        patterns = take_cells(codes, axes, example)
        counts = counts.reshape(-1, width)
        return cls(cells.names[0], scales[0].levels, (*predictors,), patterns, counts, cells.origin)

    @property
    def n(self) -> float:
        return self.counts.sum().item()

    def design(self, terms: Sequence[Term]) -> Design:
        return Design(self.predictors, tuple(terms))

    def blocks(self, design: Design) -> dict[Term, Array]:
        widest = max(design.terms, key=design.width)
        width, rows = sum(map(design.width, design.terms)), len(self.counts)
        _check_size(rows, width, len(self.classes), design.label(widest))
        used = {p for term in design.terms for p in term}
        columns = [
            predictor.columns(self.codes[p]) if p in used else np.empty(0)
            for p, predictor in enumerate(self.predictors)
        ]
        return {term: design.block(term, columns, rows) for term in design.terms}


def _check_size(patterns: int, width: int, classes: int, widest: Hashable) -> None:
    coefficients = width * (classes - 1)
    if coefficients > MOST_COEFFICIENTS or patterns * coefficients > MOST_DESIGN_CELLS:
        raise DataError(
            f"The model is too large: {coefficients:,} coefficients for {patterns:,} patterns (the "
            f"limits are {MOST_COEFFICIENTS:,}, and {MOST_DESIGN_CELLS:,} for their product). "
            f"{widest!r} has the most: leave it out, or pool its levels."
        )

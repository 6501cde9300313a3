"""Columns as a classifier takes them. Whatever is learnt, is learnt from the training rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mitables.data.encode import Encoded
from mitables.data.groups import Groups
from mitables.data.intervals import Intervals
from mitables.data.scale import Scale
from mitables.design.bases import Levels, Polynomial
from mitables.errors import DataError
from mitables.kernels.jit import Array
from mitables.models.sample import MOST_DESIGN_CELLS


class Features(NamedTuple):
    """Matrix columns for every case, and which of them are indicators of levels."""

    values: Array
    indicators: Array

    @classmethod
    def joined(cls, blocks: Sequence["Features"]) -> "Features":
        return cls(np.hstack([b.values for b in blocks]), np.hstack([b.indicators for b in blocks]))

    def take(self, rows: Array) -> "Features":
        return Features(self.values[rows], self.indicators)


def block_of(
    encoded: Encoded, j: int, training: Array, rule: Intervals | Groups | None
) -> Features:
    """An indicator for each level or bin; or a standardised number, and where it is missing."""
    numbers = encoded.numbers(j) if isinstance(rule, Intervals) else encoded.continuous.get(j)
    if isinstance(rule, Intervals) and numbers is not None:
        return _indicators(rule.apply(numbers)[0], training)
    if numbers is not None:
        return _standardised(numbers, training)
    codes = encoded.column(j)
    if isinstance(rule, Groups):
        codes = rule.apply(codes, encoded.scales[j])[0]
    return _indicators(codes, training)


def width_of(encoded: Encoded, columns: Sequence[int]) -> int:
    """About how many coefficients these columns need, unbinned."""
    return sum(1 if j in encoded.continuous else encoded.scales[j].size - 1 for j in columns)


def check_cells(rows: int, width: int, remedy: str) -> None:
    if rows * width > MOST_DESIGN_CELLS:
        raise DataError(
            f"A classifier would need a matrix of {rows:,} cases by {width:,} columns, and the "
            f"limit is {MOST_DESIGN_CELLS:,} values. {remedy}"
        )


def _indicators(codes: Array, training: Array) -> Features:
    """A level that training never saw gets the average, as in a logit's `predict`."""
    levels = range(int(codes.max()) + 1)
    basis, recoded = Levels.learn(Scale.of_labels(levels), codes, training.astype(float))
    check_cells(codes.size, basis.scale.size, "Pool the levels of the columns that have the most.")
    values = np.ascontiguousarray(basis.columns(recoded, full=True).T)
    return Features(values, np.ones(basis.scale.size, bool))


def _standardised(numbers: Array, training: Array) -> Features:
    missing, known = np.isnan(numbers), numbers[training & np.isfinite(numbers)]
    values = np.zeros(numbers.size)
    if known.size and known.min() < known.max():
        size = np.abs(known).max()  # so that squares cannot overflow
        finite = np.nan_to_num(numbers, posinf=known.max(), neginf=known.min()) / size
        # The orthonormal line, under weights that sum to 1, has mean 0 and variance 1.
        line = Polynomial.learn("A feature", known / size, np.full(known.size, 1 / known.size))
        values = np.where(missing, 0, line.columns(finite)[0])
    block = Features(values[:, None], np.zeros(1, bool))
    if missing[training].any():
        return Features.joined([block, _indicators(missing.astype(np.uint8), training)])
    return block

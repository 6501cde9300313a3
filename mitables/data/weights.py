"""What a row stands for: so many cases, a share of a population, or a mere amount."""

from enum import Enum

import numpy as np
import pandas as pd

from mitables.data.column import as_numbers, clock_of
from mitables.data.frames import Values
from mitables.data.labelled import labelled
from mitables.errors import DataError, listing
from mitables.kernels.jit import Array
from mitables.summary import counted

MOST_CASES = 2**53  # counts stay exact as floats
ROUNDING = 1e-13  # counts that were computed, such as 0.07 * 100, are whole to within this


class Weighting(Enum):
    """Decided once, when the data are read. Only cases can be tested or resampled."""

    CASES = "cases"
    SURVEY = "survey"
    AMOUNTS = "amounts"

    @classmethod
    def of(cls, counts: Array) -> "Weighting":
        return cls.CASES if np.allclose(counts, np.rint(counts), ROUNDING, 0) else cls.AMOUNTS


class NoCountsError(DataError):
    """Every count is zero."""


def as_counts(values: Values, what: str, remedy: str = "") -> Array:
    """Check that counts are finite, not negative and not all zero. Whole ones become integers."""
    counts = as_numbers(values)
    if counts is None or clock_of(values):
        raise _text_error(values, what)
    check_amounts(counts, what, f"Counts must be finite and not negative.{remedy}")
    if not counts.any():
        raise NoCountsError(f"{what} is all zeros, so there are no cases.{remedy}")
    if counts.max() >= MOST_CASES or counts.sum() >= MOST_CASES:
        raise DataError(f"{what} adds up to more than 2**53 cases, which is the limit.{remedy}")
    if Weighting.of(counts) is Weighting.CASES:
        return np.rint(counts).astype(np.int64)
    return counts.copy()


def check_amounts(amounts: Array, what: str, remedy: str) -> None:
    for fault, found in (
        ("missing", np.isnan(amounts)),
        ("infinite", np.isinf(amounts)),
        ("negative", amounts < 0),
    ):
        if found.any():
            raise DataError(
                f"{what} has {counted(found.sum(), f'{fault} value')}, the first at position "
                f"{found.argmax()}. {remedy}"
            )


def _text_error(values: Values, what: str) -> DataError:
    labels = pd.Series([str(label) for label in labelled(values).distinct], dtype=object)
    if bad := labels[pd.to_numeric(labels, errors="coerce").isna()].tolist():
        return DataError(
            f"{what} must hold numbers, but it has {listing(bad, 3)}. Write each as a plain "
            "number; read_csv's thousands= reads separators."
        )
    return DataError(
        f"{what} must hold numbers, but it has text, such as {listing(labels, 3)}. Convert it "
        "with pd.to_numeric."
    )

"""Numbers of any precision as doubles. A single-precision 0.3 is the 0.3 that was typed."""

import numpy as np

from mitables.kernels.encoding import shortest_decimals
from mitables.kernels.jit import Array

EXACT_INTEGERS = 2**53  # a double holds every integer below this


def widen(numbers: Array) -> Array:
    """As doubles. A narrower float becomes the shortest decimal that it is the rounding of."""
    if numbers.dtype.kind != "f" or numbers.dtype.itemsize >= 8:
        return np.ascontiguousarray(numbers, np.float64)
    if numbers.dtype.itemsize == 2:
        distinct, places = np.unique(numbers, return_inverse=True)
        return distinct.astype(str).astype(float)[places]
    singles = np.ascontiguousarray(numbers, np.float32)
    doubles = np.empty(singles.size)
    if shortest_decimals(singles, doubles):
        undecided = np.isnan(doubles) & ~np.isnan(singles)
        doubles[undecided] = singles[undecided].astype(str).astype(float)
    return doubles


def highest_single(cut: float) -> float:
    """The greatest single-precision number that is not above `cut`, once it is widened."""
    with np.errstate(over="ignore"):
        nearest = np.array([cut], np.float32)
    above = widen(nearest).item() > cut
    return (np.nextafter(nearest, np.float32(-np.inf)) if above else nearest).item()

"""Information in a block of counts, shaped [candidate, level, class, stratum]."""

import math

import numpy as np

from mitables.kernels.jit import Array, kernel, summing_kernel


def n_log_n_table(size: int) -> Array:
    counts = np.arange(size, dtype=float)
    return counts * np.log(np.maximum(counts, 1))


N_LOG_N = n_log_n_table(1 << 14)
INFORMATION = np.dtype(
    [
        ("deviance", float),  # G², given the strata
        ("df", float),  # less that of empty rows and columns
        ("occupied", float),  # how many (level, stratum) pairs have cases
        ("cell_terms", float),  # Σ n log n over the cells
    ]
)


@kernel
def n_log_n(count: float) -> float:
    index = np.uint64(count)
    if index < N_LOG_N.size and index == count:
        return N_LOG_N[index]
    return count * math.log(count)


@summing_kernel
def _look_up_sum(counts: Array) -> float:
    """Σ n log n of whole counts that are all in the table: far quicker for having no branch."""
    total = 0.0
    for i in range(counts.size):
        total += N_LOG_N[np.uint64(counts[i])]
    return total


@kernel
def _compute_sum(counts: Array) -> float:
    total = 0.0
    for i in range(counts.size):
        total += n_log_n(counts[i])
    return total


@kernel
def score_information(counts: Array, totals: Array, out: Array) -> None:
    """Give each candidate its INFORMATION. `totals` is [class, stratum]."""
    candidates, levels, classes, strata = counts.shape
    margins, spare_classes = np.empty(levels * strata, counts.dtype), np.empty(strata, np.int64)
    shared, spare, tabled = 0.0, 0, counts.dtype.type(0.5) == 0
    for s in range(strata):
        size, spare_classes[s] = totals[0, s] * 0, -1
        for c in range(classes):
            size += totals[c, s]
            spare_classes[s] += totals[c, s] > 0
            shared -= n_log_n(totals[c, s])
        shared += n_log_n(size)
        spare += spare_classes[s]
        tabled &= size < N_LOG_N.size
    flat = counts.reshape(candidates, levels * classes * strata)
    for j in range(candidates):
        df, occupied = -spare, 0
        for level in range(levels):
            start = np.uint64(level * strata)
            for s in range(np.uint64(strata)):
                margins[start + s] = counts[j, level, 0, s]
            for c in range(1, classes):
                for s in range(np.uint64(strata)):
                    margins[start + s] += counts[j, level, c, s]
            for s in range(np.uint64(strata)):
                df += spare_classes[s] if margins[start + s] > 0 else 0
                occupied += margins[start + s] > 0
        cells = _look_up_sum(flat[j]) if tabled else _compute_sum(flat[j])
        lines = _look_up_sum(margins) if tabled else _compute_sum(margins)
        out[j]["deviance"] = max(2 * (cells - lines + shared), 0.0) if df else 0.0
        out[j]["df"] = df
        out[j]["occupied"] = occupied
        out[j]["cell_terms"] = cells

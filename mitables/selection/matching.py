"""Which held-in column, if any, makes strata too small to have a coefficient each."""

import numpy as np
from scipy.special import chdtr

from mitables.binning.sorted_columns import WeightedClasses
from mitables.data.column import read_column
from mitables.data.dataset import Dataset
from mitables.kernels.jit import Array
from mitables.models.likelihood import MOST_COEFFICIENTS

FEWEST_STRATA = 20
SMALL_STRATUM = 20  # a coefficient for each stratum of m cases inflates the others by about 1/m
MOSTLY = 0.9  # of matched sets hold both classes; a few lose a member to missing values
BY_DESIGN = 1e-4  # classes are spread so evenly by chance no more often than this


def matched_sets(dataset: Dataset, response: WeightedClasses) -> int | None:
    """Its place. Numbers are such strata, and are encoded as levels, if matching shows in them."""
    found, encoded = [], dataset.encoded
    for j in dataset.query.given:
        is_number = j in encoded.continuous
        codes, scale = encoded.column(j), encoded.scales[j]
        if is_number:
            codes, scale = read_column(dataset.names[j], encoded.continuous[j], as_levels=True)
        counts = response.against(codes, scale.size)
        counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
        strata = len(counts)
        is_small = counts.sum() < SMALL_STRATUM * strata or strata > MOST_COEFFICIENTS
        if strata >= FEWEST_STRATA and is_small and (not is_number or _is_too_even(counts)):
            found.append((strata, j, codes, scale))
    if not found:
        return None
    _, j, codes, scale = max(found, key=lambda each: each[0])
    encoded.put(j, codes, scale)
    return j


def _is_too_even(counts: Array) -> bool:
    """Whether Pearson's χ² is far too small, over the values that repeat."""
    shares = counts.sum(axis=0) / counts.sum()
    counts = counts[counts.sum(axis=1) > 1]
    if 2 * counts.sum() < shares.size * FEWEST_STRATA:
        return False
    expected = np.outer(counts.sum(axis=1), shares)
    pearson = ((counts - expected) ** 2 / expected).sum()
    df = len(counts) * (shares.size - 1)
    is_mixed = (counts > 0).sum(axis=1) > 1
    return bool(chdtr(df, pearson) < BY_DESIGN and is_mixed.mean() > MOSTLY)

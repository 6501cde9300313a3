"""From codes back to a column that people can read."""

import numpy as np
import pandas as pd

from mitables.data.arrow import Stored
from mitables.data.scale import MOST_NUMERIC_LEVELS, Scale
from mitables.kernels.jit import Array


def decode(codes: Array, scale: Scale) -> Stored:
    """A column that would be encoded to this scale again."""
    if scale.clock is not None:
        return scale.clock.column(np.array(scale.scores)[codes])
    if scale.numeric and len(scale.known_levels) <= MOST_NUMERIC_LEVELS:
        return np.array(scale.scores if scale.missing else scale.levels)[codes]
    known = np.where(codes < len(scale.known_levels), codes.astype(np.int64), -1)
    categories = pd.Index(scale.known_levels, tupleize_cols=False)
    return pd.Categorical.from_codes(known, categories, ordered=scale.ordered)

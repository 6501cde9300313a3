"""A column's distinct values, as they stand: for checks and messages, which judge nothing."""

import numpy as np
import pandas as pd

from mitables.data.frames import Coded, Factorized, Values
from mitables.errors import DataError


def labelled(values: Values) -> Factorized:
    if isinstance(values, Factorized):
        return values
    if isinstance(values, Coded):
        known = values.scale.known_levels
        codes = np.where(values.codes < len(known), values.codes.astype(np.int64), -1)
        return Factorized(codes, list(known), True)
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        raise DataError(
            "A column holds lists or other containers. Give each row one value."
        ) from None
    return Factorized(codes, distinct.tolist(), False)

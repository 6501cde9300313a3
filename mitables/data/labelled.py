"""A column's distinct values, as they stand: for checks and messages, which judge nothing."""

from typing import Any

import numpy as np
import pandas as pd

from mitables.data.frames import Coded, Factorized, containers_error


def labelled(values: Any) -> Factorized:
    if isinstance(values, Factorized):
        return values
    if isinstance(values, Coded):
        known = values.scale.known_levels
        codes = np.where(values.codes < len(known), values.codes.astype(np.int64), -1)
        return Factorized(codes, list(known), True)
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        raise containers_error("in the data") from None
    return Factorized(codes, distinct.tolist(), False)

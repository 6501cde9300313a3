"""Read new raw values onto a scale that is already known."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from mitables.data.column import as_numbers, read_column
from mitables.data.frames import Values
from mitables.data.groups import Groups
from mitables.data.intervals import Intervals
from mitables.data.scale import Scale
from mitables.kernels.jit import Array


def replay(name: Hashable, raw: Values, scale: Scale) -> tuple[Array, Scale]:
    """Encode a column through the bins of `scale`, if it has any. The scale returned is its own."""
    if isinstance(scale.binning, Intervals) and (numbers := as_numbers(raw)) is not None:
        return scale.binning.apply(numbers)
    codes, own = read_column(name, raw, as_levels=True)
    assert own is not None
    if isinstance(scale.binning, Intervals):  # text: numbers are binned, and the rest kept
        numbers = pd.to_numeric(np.array(own.levels, object), errors="coerce").astype(float)
        bins, binned = scale.binning.apply(numbers)
        labels = [
            own.levels[i] if np.isnan(x) else binned.levels[bins[i]] for i, x in enumerate(numbers)
        ]
        return codes, replace(own, levels=tuple(labels))
    return scale.binning.apply(codes, own) if isinstance(scale.binning, Groups) else (codes, own)


def translation(own: Scale, scale: Scale) -> Array:
    """The code on `scale` of each level of `own`, or -1. The number 1 matches the label "1"."""
    equal = {level: code for code, level in enumerate(scale.known_levels)}
    spelt = {str(level): code for level, code in equal.items()}
    codes = [equal.get(level, spelt.get(str(level), -1)) for level in own.known_levels]
    if own.clock and scale.clock:  # a date is the same as its midnight
        on_day = {day: code for code, day in enumerate(scale.scores or ())}
        codes = [on_day.get(day, -1) for day in (own.scores or ())[: len(codes)]]
    joined = getattr(scale.binning, "missing_bin", None)
    return np.array([*codes, scale.size - 1 if scale.missing else -1 if joined is None else joined])

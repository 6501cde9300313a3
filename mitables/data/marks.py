"""Values that look like marks for missing. They stay as they are, with a warning."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from mitables.errors import listing, warn
from mitables.kernels.jit import Array

TEXT_MARKS = frozenset(
    ("?", "??", ".", "..", "-", "--", "na", "n/a", "n.a.", "<na>", "#n/a", "nan", "nat", "null")
)
_NINES = [10.0**digits - 1 for digits in range(2, 10)] + [99.9, 99.99, 999.9, 999.99, 9999.9]
NUMBER_MARKS = frozenset([*_NINES, *(-nines for nines in _NINES)])
# A mark lies this many times the range of the other values beyond them. A top code on a skewed
# amount, such as 99999 above gains that reach 41310, lies nearer.
FAR = 2
MOST_COLUMNS_QUOTED = 5


def text_marks(labels: Sequence[Hashable]) -> list[Hashable]:
    """Beside a "+", a "-" is a finding."""
    texts = [label for label in labels if isinstance(label, str)]
    marks = TEXT_MARKS - {"-", "--"} if "+" in texts or "++" in texts else TEXT_MARKS
    return [text for text in texts if text.casefold() in marks]


def number_marks(numbers: Array) -> list[Hashable]:
    """Runs of nines that lie far outside the other values, or that alone are negative."""
    extremes = {np.fmin.reduce(numbers, initial=np.nan), np.fmax.reduce(numbers, initial=np.nan)}
    if NUMBER_MARKS.isdisjoint(extremes):  # nearly every column ends here
        return []
    nines = np.isin(numbers, list(NUMBER_MARKS))
    others = numbers[~nines & np.isfinite(numbers)]
    if not others.size or (low := float(others.min())) == (high := float(others.max())):
        return []
    reach = FAR * (high - low)
    return [
        int(mark) if mark.is_integer() else mark
        for mark in np.unique(numbers[nines]).tolist()
        if not low - reach <= mark <= high + reach or mark < 0 <= low
    ]


def warn_of_marks(marks: Mapping[Hashable, Sequence[Hashable]]) -> None:
    """One warning for all the columns that have any."""
    found = [f"{name!r} has {listing(values)}" for name, values in marks.items() if values]
    if not found:
        return
    shown = "; column ".join(found[:MOST_COLUMNS_QUOTED])
    unshown = len(found) - MOST_COLUMNS_QUOTED
    more = f" (and so on in {unshown:,} more)" if unshown > 0 else ""
    warn(
        f"Column {shown}{more}. Such a value often marks what is missing, but it is read as data. "
        "If it means missing, pass it to read_csv's na_values, or replace it with None."
    )

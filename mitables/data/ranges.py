"""Labels that are numbers or ranges of numbers, such as `7`, `5-9`, `< 15k` or `(0,19]`."""

import math
import re
import unicodedata
from collections.abc import Hashable, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from numbers import Real
from typing import NamedTuple

import pandas as pd

MOST_OTHER_LABELS = 3  # such as "refused" and "unknown", which go after the ranges

_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = rf"(-?(?:(?:{_DIGITS})(?:e[-+]?\d{{1,3}})?(?:k\b)?|inf\b))"
_UNIT = r" ?((?:[^\W\d_]|[%°])(?:[^\W\d_]|[%°/. ])*?)?? ?"
_AMOUNT = _NUMBER + _UNIT
_BELOW = "<=?|under|below|less than|fewer than|up to"
_ABOVE = ">=?|over|above|more than|at least"
_SINGLE = re.compile(_AMOUNT)
_CLOSED = (
    re.compile(rf"{_AMOUNT}(?:-|to|- ?<|to <) ?{_AMOUNT}"),
    re.compile(rf"[(\[] ?{_AMOUNT}[,;] ?{_AMOUNT}[)\]]"),
)
_OPEN_BELOW = (
    re.compile(rf"(?:{_BELOW}) ?{_AMOUNT}"),
    re.compile(rf"{_AMOUNT}(?:or|and) (?:less|fewer|under|below|younger)"),
)
_OPEN_ABOVE = (
    re.compile(rf"(?:{_ABOVE}) ?{_AMOUNT}"),
    re.compile(rf"{_NUMBER} ?\+{_UNIT}"),
    re.compile(rf"{_AMOUNT}(?:\+|(?:or|and) (?:more|over|above|older|up))"),
)
_TYPOGRAPHY = str.maketrans(
    {"≤": "<=", "≥": ">=", **dict.fromkeys("−–—‐", "-"), **dict.fromkeys("$€£")}
)
LONGEST_RANGE = 60  # characters; longer text is not worth matching


class Range(NamedTuple):
    low: float
    high: float
    units: frozenset[str] = frozenset()


def read_range(label: Hashable) -> Range | None:
    """The numbers that a label covers. A single number is a range of no width."""
    if isinstance(label, str | pd.Interval):
        text = str(label)
        if len(text) > LONGEST_RANGE:
            return None
        return Range(float(text), float(text)) if text.isdecimal() else _read_text(text)
    if isinstance(label, Real | Decimal) and not isinstance(label, bool):
        return Range(float(label), float(label))
    return None


@lru_cache(maxsize=1024)  # the columns of a wide frame repeat their labels
def _read_text(text: str) -> Range | None:
    text = unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)
    text = " ".join(text.split())
    if found := _match(_CLOSED, text):
        low, low_unit, high, high_unit = found
        if high.endswith("k") and not low.endswith("k") and _value(low + "k") < _value(high):
            low += "k"  # as in 15-25k
        span = Range(_value(low), _value(high), _units(low_unit, high_unit))
        return span if span.low <= span.high else None
    if found := _match(_OPEN_BELOW, text):
        number, unit = found
        return Range(-math.inf, _value(number), _units(unit))
    if found := _match(_OPEN_ABOVE, text):
        number, unit = found
        return Range(_value(number), math.inf, _units(unit))
    if found := _match([_SINGLE], text):
        number, unit = found
        return Range(_value(number), _value(number), _units(unit))
    return None


def numeric_order(labels: Sequence[Hashable]) -> dict[Hashable, Range]:
    """The labels that are ranges, from the lowest; or none, unless they make up one scale.

    They do if they are most of the labels, share their unit, and do not overlap.
    """
    ranges: dict[Hashable, Range] = {}
    for seen, label in enumerate(labels):
        if seen - len(ranges) > MOST_OTHER_LABELS:
            return {}
        if (found := read_range(label)) is not None:
            ranges[label] = found
    others = len(labels) - len(ranges)
    units = {unit for found in ranges.values() for unit in found.units}
    if others > min(len(ranges) - 1, MOST_OTHER_LABELS) or len(units) > 1:
        return {}
    ordered = dict(sorted(ranges.items(), key=lambda item: (item[1].low, item[1].high)))
    apart = all(a.high <= b.low and a.low < b.high for a, b in pairwise(ordered.values()))
    return ordered if apart else {}


def _match(patterns: Sequence[re.Pattern[str]], text: str) -> tuple[str, ...]:
    return next((found.groups("") for p in patterns if (found := p.fullmatch(text))), ())


def _value(number: str) -> float:
    value = float(number.replace(",", "").removesuffix("k"))
    return 1000 * value if number.endswith("k") else value


def _units(*written: str) -> frozenset[str]:
    """One year and two years have the same unit."""
    return frozenset(unit.removesuffix("s") or unit for unit in written if unit)

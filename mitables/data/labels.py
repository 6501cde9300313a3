"""The rules that turn labels into levels: which are the same, and in what order they go."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.frames import Factorized
from mitables.data.ranges import numeric_order
from mitables.data.scale import MOST_NUMERIC_LEVELS, Scale, code_type
from mitables.data.times import as_times
from mitables.errors import DataError, listing, warn
from mitables.formula.names import quote
from mitables.kernels.jit import Array
from mitables.text import clean_text, loose_spelling

MOST_DIGIT_LABELS = 30  # up to this many labels such as "7" and "12" are taken as category codes
LEAST_CODE_SHARE = 0.05  # of labels such as "PC 17599" among digits; slips of the hand are rarer

_LOOKS_NUMERIC = re.compile(r"[-+−<>]?\s?[$€£]?\s?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s?[%$€£]?")
_LOOKS_LIKE_DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:[ T]\d.*)?"
)
_LETTERED_CODE = re.compile(r"[A-Z][^a-z]*\d[^a-z]*")


def read_labels(name: Hashable, column: Factorized, as_levels: bool) -> tuple[Array, Scale]:
    codes, labels = column.codes, [clean_label(label) for label in column.distinct]
    if len({type(label) for label in labels if label is not None}) > 1:
        labels = [label if label is None else _as_text(label) for label in labels]
    levels = sorted_labels(set(labels) - {None})
    if not (as_levels or column.declared):
        _check_not_numbers(name, levels, codes.size)
    _warn_of_near_misses(name, levels)
    return recoded(codes, _positions(labels, levels), Scale.of_declared(levels))


def read_categories(name: Hashable, dtype: pd.CategoricalDtype) -> tuple[Array, Scale]:
    """The scale of a categorical type, and the code on it of each category (-1 for a blank)."""
    labels = [clean_label(label) for label in dtype.categories.tolist()]
    levels = [label for label in dict.fromkeys(labels) if label is not None]
    _warn_of_near_misses(name, levels)
    if not dtype.ordered and (times := as_times(dtype.categories)) is not None:
        scale = Scale(tuple(levels), tuple(times.days().tolist()), implied=True)
    else:
        scale = Scale.of_declared(levels, bool(dtype.ordered))
    return _positions(labels, levels)[:-1], scale


def clean_label(label: Hashable) -> Hashable:
    """Spaces around a label do not count, and a blank one is missing."""
    if isinstance(label, str):
        return clean_text(label) or None
    return label.item() if isinstance(label, np.number | np.bool_) else label


def _as_text(label: object) -> str:
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def sorted_labels(labels: set[Any]) -> list[Any]:
    """Numbers and ranges from the lowest, and then the rest as text."""
    if all(isinstance(label, Real | Decimal) for label in labels):
        return sorted(labels)
    as_text = sorted(labels, key=str)
    ranges = numeric_order(as_text)
    return [*ranges, *(label for label in as_text if label not in ranges)]


def _positions(labels: Sequence[Hashable], levels: Sequence[Hashable]) -> Array:
    """Each label's place among the levels, then -1, so that indexing by -1 keeps it."""
    places = {level: place for place, level in enumerate(levels)}
    return np.array([*(places.get(label, -1) for label in labels), -1])


def recoded(codes: Array, places: Array, scale: Scale) -> tuple[Array, Scale]:
    """Look narrow codes up in one pass. A place of -1 is missing, as the last always is."""
    narrow = np.where(places < 0, scale.size, places).astype(code_type(scale.size + 1)).take(codes)
    return narrow, scale.with_missing() if narrow.max() == scale.size else scale


def _warn_of_near_misses(name: Hashable, levels: Sequence[Hashable]) -> None:
    spellings = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            spellings[loose_spelling(level)].append(level)
    if alike := [level for group in spellings.values() if len(group) > 1 for level in group]:
        warn(
            f"Column {name!r} has labels that differ only by case or by a detail of typing: "
            f"{listing(alike)}. They stay distinct. If they mean the same, spell them alike."
        )


def _check_not_numbers(name: Hashable, labels: Sequence[Hashable], rows: int) -> None:
    """Catch dates left as text, and numbers that a decimal comma or a stray word made text."""
    texts = [label for label in labels if isinstance(label, str)]
    if len(texts) > MOST_NUMERIC_LEVELS and all(map(_LOOKS_LIKE_DATE.fullmatch, texts)):
        warn(
            f"Column {name!r} holds dates as text, such as {texts[0]!r}, so they are labels with "
            "no order. To make them a scale, convert it with pd.to_datetime."
        )
        return
    strays = [text for text in texts if not _LOOKS_NUMERIC.fullmatch(text)]
    numbers = len(texts) - len(strays)
    if numbers <= len(strays):
        return
    digits = all(text.isdigit() for text in texts)
    if numbers <= (MOST_DIGIT_LABELS if digits else MOST_NUMERIC_LEVELS):
        return
    if digits and numbers == rows:  # an identifier
        return
    if _are_codes(texts, strays):
        return
    written = [text for text in texts if not _is_float(text)]
    foreign = [text for text in texts if not text.isascii()]  # digits that pandas cannot read
    if strays:
        cause = f"because of {listing(strays, 3)}. Correct those, or pass read_csv na_values"
    elif written:
        cause = f"such as {listing(written, 3)}. Pass read_csv decimal= or thousands=, or fix them"
    elif foreign:
        cause = f"because of {listing(foreign, 3)}. Type those in plain digits"
    else:  # without "coerce", pandas refuses a blank
        cause = f"such as {listing(texts, 3)}. Convert it with pd.to_numeric and errors='coerce'"
    raise DataError(
        f"Column {name!r} is mostly numbers but is stored as text, {cause}. To keep its "
        f"{len(texts):,} labels as levels, write C({quote(name)})."
    )


def _are_codes(texts: Sequence[str], strays: Sequence[str]) -> bool:
    """Whether these are tickets or the like: plain digits, many with capitals before them."""
    lettered = sum(_LETTERED_CODE.fullmatch(text) is not None for text in strays)
    plain = sum(text.isdigit() for text in texts) == len(texts) - len(strays)
    return plain and lettered > max(LEAST_CODE_SHARE * len(texts), len(strays) / 2, 2)


def _is_float(text: str) -> bool:
    return re.fullmatch(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?", text) is not None

"""The rules that turn one column into levels, or leave it as a continuous measurement."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.frames import Coded, Factorized, containers_error
from mitables.data.scale import Scale, code_type, with_missing_last
from mitables.errors import DataError, listing, warn
from mitables.formula.formula import quote
from mitables.kernels.jit import Array
from mitables.text import clean_text, loose_spelling

MOST_NUMERIC_LEVELS = 10
MOST_DIGIT_LABELS = 30  # up to this many labels such as "7" and "12" are taken as category codes

_LOOKS_NUMERIC = re.compile(r"[-+−<>]?\s?[$€£]?\s?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s?[%$€£]?")
_MISSING_MARKS = {"?", "-", "--", ".", "na", "n/a", "n.a.", "nan", "null", "#n/a", "missing"}


def as_numbers(values: Any) -> Array | None:
    """A column as floats, with NaN for missing, or None if it does not hold numbers."""
    if isinstance(values, Factorized):
        return None
    if isinstance(values, Coded):
        return np.array(values.scale.scores)[values.codes] if values.scale.numeric else None
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        kind = pd.api.types.infer_dtype(values)
        if kind not in ("integer", "floating", "mixed-integer-float", "decimal", "integer-na"):
            return None
    elif dtype.kind not in "iuf":
        return None
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return np.ascontiguousarray(values, np.float64)
    return pd.Series(values).to_numpy(np.float64, na_value=np.nan)


def read_column(name: Hashable, values: Any, as_levels: bool) -> tuple[Array, Scale | None]:
    """A column's codes and scale; or, if it is continuous, its numbers and no scale."""
    if isinstance(values, Factorized):
        return _read_labels(name, values, as_levels)
    if isinstance(values, Coded):
        return _read_coded(values, as_levels)
    if isinstance(values.dtype, pd.CategoricalDtype):
        categorical = pd.Categorical(values)
        merged, scale = read_categories(name, categorical.dtype)
        return _recoded(categorical.codes, np.append(merged, -1), scale)
    numbers = as_numbers(values)
    if numbers is not None:
        if not as_levels and _is_continuous(numbers):
            return numbers, None
        # Integers past 2**53 would collide as floats.
        codes, distinct = pd.factorize(values if values.dtype.kind in "iu" else numbers, sort=True)
        if getattr(values.dtype, "numpy_dtype", values.dtype) in (
            "float16",
            "float32",
        ):  # 0.1, not 0.10000000149
            distinct = distinct.astype(f"f{values.dtype.itemsize}").astype(str).astype(float)
        return with_missing_last(codes, Scale.of_numbers(distinct.tolist()))
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        raise containers_error(name) from None
    return _read_labels(name, Factorized(codes, distinct.tolist(), False), as_levels)


def _read_coded(column: Coded, as_levels: bool) -> tuple[Array, Scale | None]:
    codes, scale = column
    if scale.numeric and not as_levels and len(scale.known_levels) > MOST_NUMERIC_LEVELS:
        return np.array(scale.scores)[codes], None
    if scale.missing and codes.max() < scale.size - 1:  # those rows were left out
        scale = scale.subset(range(scale.size - 1))
    return codes, scale


def _read_labels(name: Hashable, column: Factorized, as_levels: bool) -> tuple[Array, Scale]:
    codes, labels = column.codes, [clean_label(label) for label in column.distinct]
    if len({type(label) for label in labels if label is not None}) > 1:
        labels = [label if label is None else _as_text(label) for label in labels]
    levels = _sorted(set(labels) - {None})
    if not (as_levels or column.declared):
        _check_not_numbers(name, levels, codes.size)
    _warn_of_near_misses(name, levels)
    return _recoded(codes, _positions(labels, levels), Scale.of_labels(levels))


def read_categories(name: Hashable, dtype: pd.CategoricalDtype) -> tuple[Array, Scale]:
    """The scale of a categorical type, and the code on it of each category (-1 for a blank)."""
    labels = [clean_label(label) for label in dtype.categories.tolist()]
    levels = [label for label in dict.fromkeys(labels) if label is not None]
    _warn_of_near_misses(name, levels)
    return _positions(labels, levels)[:-1], Scale.of_labels(levels, bool(dtype.ordered))


def clean_label(label: Any) -> Any:
    """Spaces around a label do not count, and a blank one is missing."""
    if isinstance(label, str):
        return clean_text(label) or None
    return label.item() if isinstance(label, np.number | np.bool_) else label


def continuous_error(name: Hashable, numbers: Array) -> DataError:
    distinct = np.unique(numbers[~np.isnan(numbers)]).size
    return DataError(
        f"Column {name!r} is continuous ({distinct:,} distinct values), so it cannot be tabulated. "
        f"Pass bins={{{name!r}: 4}} to cut it, or write C({quote(name)}) to keep every value as a "
        "level."
    )


def _is_continuous(numbers: Array) -> bool:
    if len({number for number in numbers[:32].tolist() if number == number}) > MOST_NUMERIC_LEVELS:
        return True  # the first rows usually settle it
    return any(
        np.count_nonzero(~np.isnan(pd.unique(part))) > MOST_NUMERIC_LEVELS
        for part in (numbers[:4096], numbers)
    )


def _as_text(label: object) -> str:
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def _sorted(labels: set[Any]) -> list[Any]:
    comparable = all(isinstance(label, Real | Decimal | timedelta) for label in labels)
    return sorted(labels) if comparable else sorted(labels, key=str)


def _positions(labels: Sequence[Any], levels: Sequence[Any]) -> Array:
    """Each label's place among the levels, then -1, so that indexing by -1 keeps it."""
    places = {level: place for place, level in enumerate(levels)}
    return np.array([*(places.get(label, -1) for label in labels), -1])


def _recoded(codes: Array, places: Array, scale: Scale) -> tuple[Array, Scale]:
    """Look narrow codes up in one pass. A place of -1 is missing, as the last always is."""
    narrow = np.where(places < 0, scale.size, places).astype(code_type(scale.size + 1))[codes]
    return narrow, scale.with_missing() if narrow.max() == scale.size else scale


def _warn_of_near_misses(name: Hashable, levels: Sequence[Any]) -> None:
    spellings = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            spellings[loose_spelling(level)].append(level)
    if alike := [level for group in spellings.values() if len(group) > 1 for level in group]:
        warn(
            f"Column {name!r} has labels that differ only by case or by a detail of typing: "
            f"{listing(alike)}. They stay distinct. If they mean the same, spell them alike."
        )


def _check_not_numbers(name: Hashable, labels: Sequence[Any], rows: int) -> None:
    """Catch a numeric column that a decimal comma or a stray word has turned into text."""
    texts = [label for label in labels if isinstance(label, str)]
    strays = [text for text in texts if not _LOOKS_NUMERIC.fullmatch(text)]
    numbers = len(texts) - len(strays)
    if numbers <= len(strays):
        return
    digits = all(text.isdigit() for text in texts)
    if numbers <= (MOST_DIGIT_LABELS if digits else MOST_NUMERIC_LEVELS):
        if marks := [text for text in strays if text.casefold() in _MISSING_MARKS]:
            warn(
                f"Column {name!r} is numbers apart from {listing(marks)}, so it is read as text, "
                "with that as a level. If it means missing, pass it to read_csv's na_values."
            )
        return
    if digits and numbers == rows:  # an identifier
        return
    written = [text for text in texts if not _is_float(text)]
    if strays:
        cause = f"because of {listing(strays, 3)}. Correct those, or pass read_csv na_values"
    elif written:
        cause = f"such as {listing(written, 3)}. Pass read_csv decimal= or thousands=, or fix them"
    else:
        cause = f"such as {listing(texts, 3)}. Convert it with pd.to_numeric"
    raise DataError(
        f"Column {name!r} is mostly numbers but is stored as text, {cause}. To keep its "
        f"{len(texts):,} labels as levels, write C({quote(name)})."
    )


def _is_float(text: str) -> bool:
    return re.fullmatch(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?", text) is not None

"""Encode many columns at once, into one matrix of narrow codes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.arrays import ArrowStringArray

from mitables.data.column import MOST_NUMERIC_LEVELS, read_categories, read_column
from mitables.data.frames import NumberBlock, take
from mitables.data.scale import Scale, code_type
from mitables.data.source import NA_RULES, Source
from mitables.errors import DataError, check_choice
from mitables.kernels import encoding
from mitables.kernels.jit import Array, map_threads, spans
from mitables.summary import counted

LONG = 50_000  # shorter columns would spend their time waiting for the interpreter lock
BATCH_VALUES = 1 << 22


@dataclass(eq=False)
class Encoded:
    """Row j of `codes` holds column j, unless it is in `wide` or in `continuous`."""

    codes: Array
    scales: list[Any]  # a Scale, or None for a continuous column
    wide: dict[int, Array] = field(default_factory=dict)  # codes that need more than a byte
    continuous: dict[int, Array] = field(default_factory=dict)

    def put(self, j: int, values: Array, scale: Scale | None) -> None:
        self.wide.pop(j, None)
        self.continuous.pop(j, None)
        self.scales[j] = scale
        if scale is None:
            self.continuous[j] = values
        elif code_type(scale.size) is np.uint8:
            self.codes[j] = values
        else:
            self.wide[j] = values

    def column(self, j: int) -> Array:
        return self.wide.get(j, self.codes[j])

    def numbers(self, j: int) -> Array | None:
        """Column j's own numbers, if it is numeric."""
        scale = self.scales[j]
        if scale is None:
            return self.continuous[j]
        if not scale.known_levels:
            return np.full(self.codes.shape[1], np.nan)
        return np.array(scale.scores)[self.column(j)] if scale.numeric else None

    def missing_rows(self, j: int) -> Array | None:
        if self.scales[j] is None:
            missing = np.isnan(self.continuous[j])
            return missing if missing.any() else None
        return self.column(j) == self.scales[j].size - 1 if self.scales[j].missing else None

    def matrix(self) -> Array:
        """All the codes, in the narrowest type that holds them."""
        if not self.wide:
            return self.codes
        codes = self.codes.astype(np.result_type(*self.wide.values()))
        for j, values in self.wide.items():
            codes[j] = values
        return codes


def encode_cases(
    source: Source,
    columns: Sequence[int],
    as_levels: Collection[int],
    na: str,
    required: int = 0,
) -> tuple[Source, Encoded]:
    """Encode columns under the rule `na`. The first `required` of them never get a missing level.

    The source comes back without the rows that were dropped.
    """
    check_choice("na", na, NA_RULES)
    source = source.gathered(columns)
    encoded = encode(source, columns, as_levels)
    checked = range(required if na == "level" or source.settled else len(columns))
    gaps = {columns[j]: rows for j in checked if (rows := encoded.missing_rows(j)) is not None}
    if not gaps:
        return source, encoded
    if na == "raise":
        column, rows = next(iter(gaps.items()))
        raise DataError(
            f"Column {source.names.labels[column]!r} has {counted(rows.sum(), 'missing value')}. "
            'Pass na="drop" to leave those rows out, or na="level" to keep them as a level.'
        )
    source = source.drop(np.any(list(gaps.values()), axis=0), list(gaps))
    return source, encode(source, columns, as_levels)


def encode(source: Source, columns: Sequence[int], as_levels: Collection[int] = ()) -> Encoded:
    """Encode the columns at these positions. Those in `as_levels` are never continuous."""
    encoded = Encoded(np.empty((len(columns), source.length), np.uint8), [None] * len(columns))
    targets = np.full(len(source.names.labels), -1)
    targets[columns] = np.arange(len(columns))
    numeric, categorical = source.frame.blocks(targets)
    _encode_small_integers(numeric, source.kept, encoded)
    _encode_categoricals(categorical, source.kept, encoded, source.labels(columns))

    if rest := [j for j, scale in enumerate(encoded.scales) if scale is None]:
        at_hand = {
            j: values[row]
            for values, rows, places in numeric
            for row, j in zip(rows.tolist(), places.tolist(), strict=True)
        }

        def encode_alone(j: int) -> None:
            values = take(at_hand[j], source.kept) if j in at_hand else source.column(columns[j])
            name = source.names.labels[columns[j]]
            encoded.put(j, *read_column(name, values, columns[j] in as_levels))

        map_threads(encode_alone, rest, 10 * source.length * len(rest) * (source.length > LONG))
        encoded.continuous = dict(sorted(encoded.continuous.items()))
    return encoded


def _encode_small_integers(blocks: list[NumberBlock], kept: Array | None, encoded: Encoded) -> None:
    n = encoded.codes.shape[1]
    found = np.zeros((len(encoded.scales), 3), np.int64)

    def run(batch: tuple[Array, Array, Array]) -> None:
        values, rows, targets = batch
        if not values.flags.c_contiguous:
            gathered = np.empty((rows.size, values.shape[1]), values.dtype)
            encoding.gather_columns(values.T, rows, gathered)
            values, rows = gathered, np.arange(rows.size)
        if kept is not None:
            values, rows = values[rows].take(kept, axis=1), np.arange(rows.size)
        encoding.code_small_integers(values, rows, encoded.codes, targets, found)

    batches = [
        (values, rows[span], targets[span])
        for values, rows, targets in blocks
        for span in spans(rows.size, BATCH_VALUES // n if values.flags.c_contiguous else 64)
    ]
    long_batches = sum(rows.size for _, rows, _ in batches) * n > LONG * len(batches)
    map_threads(run, batches, encoded.codes.size * long_batches)
    if batches:
        encoded.scales = list(map(_integer_scale, *found.T.tolist()))


@lru_cache(maxsize=4096)
def _integer_scale(low: int, seen: int, missing: int) -> Scale | None:
    if not 0 < seen.bit_count() <= MOST_NUMERIC_LEVELS:
        return None
    scale = Scale.of_numbers([low + bit for bit in range(seen.bit_length()) if seen >> bit & 1])
    return scale.with_missing() if missing else scale


def _encode_categoricals(
    columns: dict[int, pd.Categorical], kept: Array | None, encoded: Encoded, names: Sequence[Any]
) -> None:
    """Copy the codes of categoricals whose labels need no cleaning."""
    known: dict[tuple[Any, ...], tuple[Scale, int] | None] = {}
    rows, sizes, signed, scales = [], [], encoded.codes.view(np.int8), encoded.scales
    last_dtype = found = None
    for j, values in columns.items():
        if (dtype := values._dtype) is not last_dtype:
            last_dtype, key = dtype, _categories_key(dtype)
            if key not in known:
                scale = read_categories(names[j], dtype)[1]
                clean = scale.size == len(dtype.categories) < 127
                known[key] = (scale, scale.size) if clean else None
            found = known[key]
        if found:
            scales[j], signed[j] = (
                found[0],
                values._ndarray if kept is None else values._ndarray[kept],
            )
            rows.append(j)
            sizes.append(found[1])
    if not rows:
        return
    missing = np.empty(len(rows), bool)
    encoding.code_missing_last(encoded.codes, np.array(rows), np.array(sizes), missing)
    with_missing = lru_cache(Scale.with_missing)
    for j in np.array(rows)[missing].tolist():
        encoded.scales[j] = with_missing(encoded.scales[j])


def _categories_key(dtype: pd.CategoricalDtype) -> tuple[Any, ...]:
    """Equal for types with the same labels. It avoids pandas' properties, which are slow."""
    labels = dtype._categories._values
    if isinstance(labels, np.ndarray) and labels.dtype.kind != "O":
        return dtype._ordered, labels.dtype, labels.tobytes()
    labels = labels._pa_array.to_pylist() if isinstance(labels, ArrowStringArray) else list(labels)
    return dtype._ordered, *labels, *map(type, labels)  # for 1 == True

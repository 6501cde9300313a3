"""Encode many columns at once, into one matrix of narrow codes."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from mitables.data.column import clock_of, read_column
from mitables.data.frames import ROW_MAJOR_COLUMNS, CategoricalBlock, NumberBlock, take
from mitables.data.labels import read_categories
from mitables.data.marks import number_marks, text_marks, warn_of_marks
from mitables.data.scale import MOST_NUMERIC_LEVELS, Scale, code_type
from mitables.data.source import NA_RULES, Source
from mitables.data.times import Clock
from mitables.errors import DataError, check_choice
from mitables.kernels import encoding
from mitables.kernels.jit import Array, map_threads, spans
from mitables.summary import counted

LONG = 50_000  # shorter columns would spend their time waiting for the interpreter lock
EXACT_SINGLES = 2**24  # past this, a whole single may stand for a shorter decimal


@dataclass(eq=False)
class Encoded:
    """Row j of `codes` holds column j, unless it is in `wide` or in `continuous`."""

    codes: Array
    scales: list[Any]  # a Scale, or None for a continuous column
    wide: dict[int, Array] = field(default_factory=dict)  # codes that need more than a byte
    continuous: dict[int, Array] = field(default_factory=dict)
    clocks: dict[int, Clock] = field(default_factory=dict)  # of dates and durations
    marks: dict[int, list[Hashable]] = field(default_factory=dict)  # that may stand for missing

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

    def before_changing(self, columns: Iterable[int]) -> "Encoded":
        """A twin that keeps these columns as they are now, whatever is `put` in their place."""
        saved = {j: self.column(j).copy() for j in columns if j not in self.continuous}
        return replace(
            self, scales=list(self.scales), wide=self.wide | saved, continuous=dict(self.continuous)
        )

    def only(self, columns: Sequence[int]) -> "Encoded":
        """A copy of these columns, which shares nothing with the user's frame."""
        some = Encoded(
            np.zeros((len(columns), self.codes.shape[1]), np.uint8), [None] * len(columns)
        )
        for i, j in enumerate(columns):
            some.put(i, self.continuous.get(j, self.column(j)).copy(), self.scales[j])
        some.clocks = {i: self.clocks[j] for i, j in enumerate(columns) if j in self.clocks}
        return some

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
            return missing if np.count_nonzero(missing) else None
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
    whole: bool = True,
) -> tuple[Source, Encoded]:
    """Encode columns under the rule `na`. The first `required` of them never get a missing level.

    The source comes back without the rows that were dropped. Marks for missing get a warning,
    unless the rows are not the `whole` of the data, and so are too few to judge by.
    """
    check_choice("na", na, NA_RULES)
    source = source.gathered(columns)
    encoded = encode(source, columns, as_levels)
    if whole and not source.settled:
        warn_of_marks(
            {source.names.labels[columns[j]]: m for j, m in sorted(encoded.marks.items())}
        )
    checked = range(required if na == "level" or source.settled else len(columns))
    gaps = {columns[j]: rows for j in checked if (rows := encoded.missing_rows(j)) is not None}
    if not gaps:
        return source, encoded
    if na == "raise":
        column, rows = next(iter(gaps.items()))
        missing = counted(rows.sum() // source.copies, "missing value")
        keeping = "" if column in columns[:required] else ', or na="level" to keep them as a level'
        raise DataError(
            f"Column {source.names.labels[column]!r} has {missing}. "
            f'Pass na="drop" to leave those rows out{keeping}.'
        )
    remedy = 'Leave out the emptiest columns, or pass na="level".'
    if any(gaps[column].all() for column in columns[:required] if column in gaps):
        remedy = "The response has no values at all: check how it was read."
    source = source.drop(np.any(list(gaps.values()), axis=0), list(gaps), remedy)
    return source, encode(source, columns, as_levels)


def encode(source: Source, columns: Sequence[int], as_levels: Collection[int] = ()) -> Encoded:
    """Encode the columns at these positions. Those in `as_levels` are never continuous."""
    encoded = Encoded(np.empty((len(columns), source.length), np.uint8), [None] * len(columns))
    targets = np.full(len(source.names.labels), -1)
    targets[np.fromiter(columns, int)] = np.arange(len(columns))
    numeric, categorical = source.frame.blocks(targets)
    at_hand = _encode_small_integers(numeric, source.kept, encoded)
    for block in categorical:
        name = source.names.labels[columns[block.targets[0]]]
        _encode_categoricals(name, block, source.kept, encoded)

    if rest := [j for j, scale in enumerate(encoded.scales) if scale is None]:

        def encode_alone(j: int) -> None:
            values = take(at_hand[j], source.kept) if j in at_hand else source.column(columns[j])
            name = source.names.labels[columns[j]]
            codes, scale = read_column(name, values, columns[j] in as_levels)
            encoded.put(j, codes, scale)
            if (clock := clock_of(values) if scale is None else scale.clock) is not None:
                encoded.clocks[j] = clock
            elif columns[j] not in as_levels and (marks := _marks(codes, scale)):
                encoded.marks[j] = marks

        map_threads(encode_alone, rest, 10 * source.length * len(rest) * (source.length > LONG))
        encoded.continuous = dict(sorted(encoded.continuous.items()))
    return encoded


def _marks(values: Array, scale: Scale | None) -> list[Hashable]:
    if scale is None or scale.numeric:
        return number_marks(values if scale is None else np.array(scale.scores))
    marks = text_marks(scale.known_levels)
    if scale.implied and scale.labels_are_numbers:
        far = number_marks(np.array(scale.scores))
        marks = [
            level for level, x in zip(scale.levels, scale.scores or (), strict=True) if x in far
        ]
    return [mark for mark in marks if (values == scale.levels.index(mark)).any()]


def _encode_small_integers(
    blocks: list[NumberBlock], kept: Array | None, encoded: Encoded
) -> dict[int, Array]:
    """Returns views of columns that are other numbers, to save taking them out again."""
    at_hand = {}
    found = np.zeros((len(encoded.scales), 3), np.int64)

    def code(values: Array, targets: Array) -> None:
        values = values.view() if kept is None else values.take(kept, axis=1)
        values.flags.writeable = False  # as pandas' are, so that the kernel is compiled once
        encoding.code_small_integers(values, encoded.codes, targets, found)

    def run(block: NumberBlock) -> None:
        columns = block.columns
        matrix = columns if isinstance(columns, np.ndarray) else np.array(columns).T
        if matrix.flags.f_contiguous:
            code(matrix.T, block.targets)
        else:
            code_row_major(matrix, block.targets)
        if not matrix.flags.writeable:  # a copy would be writeable, and is not worth its memory
            for place in np.flatnonzero(found[block.targets, 1] == 0).tolist():
                at_hand[block.targets[place]] = matrix[:, place]

    def code_row_major(matrix: Array, targets: Array) -> None:
        for span in spans(targets.size, ROW_MAJOR_COLUMNS):
            places = np.arange(span.start, span.stop)
            gathered = np.empty((places.size, len(matrix)), matrix.dtype)
            encoding.gather_columns(matrix, places, gathered)
            code(gathered, targets[span])

    values = sum(block.targets.size for block in blocks) * encoded.codes.shape[1]
    map_threads(run, blocks, values * (values > LONG * len(blocks)))
    if blocks:
        encoded.scales = list(map(_integer_scale, *found.T.tolist()))
    return at_hand


@lru_cache(maxsize=4096)
def _integer_scale(low: int, seen: int, missing: int) -> Scale | None:
    if not 0 < seen.bit_count() <= MOST_NUMERIC_LEVELS:
        return None
    if abs(low) + encoding.SMALL_RANGE > EXACT_SINGLES:
        return None
    scale = Scale.of_numbers([low + bit for bit in range(seen.bit_length()) if seen >> bit & 1])
    return scale.with_missing() if missing else scale


def _encode_categoricals(
    name: Hashable, block: CategoricalBlock, kept: Array | None, encoded: Encoded
) -> None:
    """Copy the codes of categoricals whose labels need no cleaning and no second look."""
    dtype, columns, targets = block
    if len(dtype.categories) >= np.iinfo(np.int8).max:
        return
    scale = read_categories(name, dtype)[1]
    if scale.size < len(dtype.categories) or _marks(np.arange(scale.size), scale):
        return
    signed = encoded.codes.view(np.int8)
    if kept is None and (np.diff(targets) == 1).all():
        np.concatenate(columns, out=signed[targets[0] : targets[-1] + 1].ravel())
    else:
        for j, codes in zip(targets.tolist(), columns, strict=True):
            signed[j] = codes if kept is None else codes[kept]
    for j in targets.tolist():
        encoded.scales[j] = scale
    missing = np.empty(targets.size, bool)
    encoding.code_missing_last(encoded.codes, targets, scale.size, missing)
    with_missing = scale.with_missing()
    for j in targets[missing].tolist():
        encoded.scales[j] = with_missing

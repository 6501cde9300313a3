"""The functions of a formula that give or take labels: cut, factor, relevel, score and logic."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd

from mitables.data.frames import Coded
from mitables.data.scale import Scale, with_missing_last
from mitables.data.times import Clock
from mitables.errors import DataError, FormulaError, listing, suggestion, warn
from mitables.formula.expressions import Transform
from mitables.kernels.jit import Array
from mitables.summary import counted

LOGICAL = Scale.of_labels(["FALSE", "TRUE"])
CUT_MARGIN = 1e-3  # R widens the outer intervals by this share of the range


def logical(truth: Array) -> Coded:
    return Coded(*with_missing_last(np.nan_to_num(truth, nan=-1).astype(np.int64), LOGICAL))


def truth_values(column: Coded) -> Array | None:
    """A logical column as 0 and 1, and one with no values as NaN. None for other labels."""
    values = {"TRUE": 1.0, "FALSE": 0.0}
    spellings = [_spelling(level) for level in column.scale.known_levels]
    if not values.keys() >= set(spellings):
        return None
    return np.array([*map(values.get, spellings), np.nan])[column.codes]


def as_number(value: float | str, term: Hashable, clock: Clock | None = None) -> float:
    """A constant to set beside numbers. Text may be a number, or a time on their clock."""
    with suppress(ValueError):
        return float(value)
    clock = clock or Clock("timestamp")
    with suppress(ValueError):
        # Only ISO dates are read, since 01/02/2020 could be in either month.
        point = value if clock.kind == "duration" else pd.to_datetime(value, format="ISO8601")
        if not np.isnan(days := clock.days_of(point)):
            return days
    time = 'a duration as "3 days"' if clock.kind == "duration" else 'a date as "2020-01-31"'
    raise FormulaError(
        f"{term} sets numbers against the text {value!r}. Write a number, or {time}."
    )


def codes_of(wanted: Sequence[Hashable], scale: Scale, term: Hashable) -> list[int]:
    known = _codes_by_spelling(scale.known_levels)
    for level in wanted:
        if _spelling(level) not in known:
            raise DataError(
                f"{term} names the level {_spelling(level)!r}, which the data do not have. "
                f"{suggestion(level, scale.known_levels)}"
            )
    return [known[_spelling(level)] for level in wanted]


def among(column: Coded, values: Sequence[Hashable]) -> Array:
    wanted = _codes_by_spelling(values)
    passing = [_spelling(level) in wanted for level in column.scale.known_levels]
    return np.array([*passing, np.nan])[column.codes]


def on_one_scale(first: Coded, second: Coded) -> tuple[Array, Array]:
    """Numbers for two columns of labels, which are equal where the labels are."""
    known = _codes_by_spelling([*first.scale.known_levels, *second.scale.known_levels])

    def numbered(column: Coded) -> Array:
        numbers = [known[_spelling(level)] for level in column.scale.known_levels]
        return np.array([*numbers, np.nan])[column.codes]

    return numbered(first), numbered(second)


def learn_levels(call: Transform, column: Coded, term: Hashable) -> Transform:
    """Write out the levels of `factor`, `relevel` or `score`, in their order."""
    scale, levels = column.scale, list(column.scale.known_levels)
    if call.function == "score":
        if scale.scores is None:
            raise DataError(
                f"{term} needs an order, and the levels have none. Make the column numeric or an "
                "ordered categorical."
            )
        return call.with_options(levels=tuple(levels), scores=scale.scores[: len(levels)])
    if call.function == "relevel":
        levels.insert(0, levels.pop(_reference(call, scale, term)))
    elif stated := call.option("levels"):
        own = {_spelling(level): level for level in levels}
        levels = [own.get(_spelling(level), _spelling(level)) for level in stated]
        _warn_of_strays(term, among(column, levels) == 0, "that are not among its levels")
        call = call.with_options(closed=True)
    _check_labels(call, len(levels), term)
    return call.with_options(levels=tuple(levels))


def _reference(call: Transform, scale: Scale, term: Hashable) -> int:
    """Among words, a number is a place: from 1 in R, and from 0 in patsy."""
    wanted, levels = call.option("ref"), scale.known_levels
    first = call.option("first_place", 1)
    is_place = type(wanted) is float and wanted - first in range(len(levels))
    named = _codes_by_spelling(levels).get(_spelling(wanted))
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    if is_place and numbers.isna().all():
        return int(wanted) - first
    match call.operands[0]:
        case Transform("factor") if is_place and first == 1 and named != wanted - first:
            placed = _spelling(levels[int(wanted) - first])
            raise FormulaError(
                f"In R, {term} takes its number as a place among the levels, where {placed!r} "
                f'stands. Quote the level that you mean, as ref = "{placed}".'
            )
    (code,) = codes_of([wanted], scale, term)
    return code


def reordered(call: Transform, column: Coded, term: Hashable) -> Coded:
    """The column on the levels that were learnt. Any new ones follow, unless the list is closed."""
    levels = call.option("levels") or ()
    labels: list[Hashable] = [_spelling(label) for label in call.option("labels", ())] or list(
        levels
    )
    places = _codes_by_spelling(levels)
    if not call.option("closed"):
        new = [level for level in column.scale.known_levels if _spelling(level) not in places]
        places, labels = _codes_by_spelling([*levels, *new]), labels + new
    recode = [places.get(_spelling(level), -1) for level in column.scale.known_levels]
    scale = Scale.of_labels(labels, bool(call.option("ordered")))
    return Coded(*with_missing_last(np.array([*recode, -1])[column.codes], scale))


def scores(call: Transform, column: Coded, term: Hashable) -> Array:
    if column.scale.numeric:
        return np.array(column.scale.scores)[column.codes]
    known = dict(zip(map(_spelling, call.option("levels")), call.option("scores"), strict=True))
    own = [known.get(_spelling(level), np.nan) for level in column.scale.known_levels]
    return np.array([*own, np.nan])[column.codes]


def learn_cut(call: Transform, numbers: Array, weights: Array | None, term: Hashable) -> Transform:
    """A number of intervals becomes their breaks: of equal width, as R places them."""
    known = ~np.isnan(numbers) if weights is None else ~np.isnan(numbers) & (weights > 0)
    if isinstance(count := call.option("breaks"), int):
        if not known.any() or np.ptp(numbers[known]) == 0:
            raise DataError(f"{term} has nothing to cut: its numbers are all the same.")
        breaks = np.linspace(numbers[known].min(), numbers[known].max(), count + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(breaks) * CUT_MARGIN
        call = call.with_options(breaks=tuple(breaks.tolist()))
    _check_labels(call, len(call.option("breaks")) - 1, term)
    outside = known & (_intervals(call, numbers) < 0)
    _warn_of_strays(term, outside, "outside its breaks (end them with -Inf and Inf)")
    return call


def cut(call: Transform, numbers: Array, term: Hashable) -> Coded:
    labels = [_spelling(label) for label in call.option("labels", ())] or _interval_labels(call)
    scale = Scale.of_labels(labels, ordered=True)
    return Coded(*with_missing_last(_intervals(call, numbers), scale))


def _intervals(call: Transform, numbers: Array) -> Array:
    """Each number's interval, or -1."""
    breaks, right = np.array(call.option("breaks")), call.option("right", True)
    codes = np.searchsorted(breaks, numbers, "left" if right else "right") - 1
    if call.option("include.lowest"):
        codes[numbers == breaks[0 if right else -1]] = 0 if right else breaks.size - 2
    return np.where(codes < breaks.size - 1, codes, -1)


def _interval_labels(call: Transform) -> list[str]:
    ends = _break_labels(call)
    right = call.option("right", True)
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if call.option("include.lowest"):
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return labels


def _break_labels(call: Transform) -> list[str]:
    breaks, clock = call.option("breaks"), call.option("clock")
    if clock and np.isfinite(breaks).all():
        dates: list[str] = clock.labels(breaks)
        if len(set(dates)) == len(dates):
            return dates
    for digits in range(call.option("dig.lab", 3), 18):
        ends = [f"{end:.{digits}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    return ends


def _check_labels(call: Transform, count: int, term: Hashable) -> None:
    labels = call.option("labels")
    if labels and len(set(map(_spelling, labels))) != count:
        raise FormulaError(f"{term} makes {count} levels, but has the labels {listing(labels)}.")


def _warn_of_strays(term: Hashable, strays: Array, why: str) -> None:
    if strays.any():
        warn(f"{term} has values {why}, in {counted(strays.sum(), 'row')}. They count as missing.")


def _codes_by_spelling(levels: Sequence[Hashable]) -> dict[str, int]:
    return {_spelling(level): code for code, level in reversed(list(enumerate(levels)))}


def _spelling(level: Hashable) -> str:
    """The same for 1, 1.0 and "1", and for True and TRUE."""
    if isinstance(level, bool):
        return str(level).upper()
    if isinstance(level, float) and level.is_integer():
        return str(int(level))
    return str(level).strip()

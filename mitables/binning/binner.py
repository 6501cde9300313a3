"""Apply a binning rule to one encoded column."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mitables.binning.rules import SUPERVISED, Binning, chaid_levels, step_breaks
from mitables.binning.sorted_column import Response, SortedColumn
from mitables.data.column import continuous_error
from mitables.data.encode import Encoded
from mitables.data.groups import Groups
from mitables.data.intervals import Intervals, are_times, fixed_intervals, numbers_to_bin
from mitables.data.scale import Scale
from mitables.errors import DataError, check_choice
from mitables.formula.names import quote
from mitables.kernels.encoding import code_intervals
from mitables.kernels.jit import Array, map_threads

METHODS = (*SUPERVISED, "quantile")
FINE_BINS = 230  # with the steps and the missing code, they fit a byte
THREADED_ROWS = 20_000  # shorter columns spend their time in Python


class Finer(NamedTuple):
    """A column before it was binned, or nearly: its codes, and the number each stands for."""

    codes: Array
    size: int
    values: Array | None  # None for levels; NaN for the last code, which is missing
    coding: Array | Scale  # the cuts between the codes, or the levels
    steps: tuple[int, ...] = ()  # the codes at which the response seems to jump


@dataclass(frozen=True, eq=False)
class Binned:
    binning: Binning
    labels: tuple[Hashable, ...]
    counts: Array  # [bin, class]
    finer: Finer | None


def check_bins(bins: Any) -> None:
    """Refuse a misspelt method, even if no column turns out to need it."""
    for rule in bins.values() if isinstance(bins, Mapping) else [bins]:
        if isinstance(rule, str):
            check_choice("bins", rule, METHODS)
        elif rule is not None and not isinstance(rule, Groups) and not are_times(rule):
            fixed_intervals("a column", np.empty(0), None, rule)


def read_response(name: Hashable, encoded: Encoded, weights: Array | None) -> Response:
    """The response is the first encoded column."""
    scale = encoded.scales[0]
    if scale is None:
        raise continuous_error(name, encoded.continuous[0])
    classes = encoded.column(0)
    if classes.min() == classes.max():
        raise DataError(
            f"The response {name!r} has one class only, {scale.levels[classes[0]]!r}, so there is "
            f"nothing to explain. Check the rows, and that {quote(name)} is the right column."
        )
    return Response(classes, scale.size, weights)


def bin_columns(
    encoded: Encoded,
    names: Sequence[Hashable],
    rules: Mapping[int, Any],
    response: Response,
    *,
    keep_finer: bool = False,
    advance: Callable[[int], None] = lambda _: None,
) -> dict[int, Binned]:
    """Replace each column that has a rule by its bins."""

    def bin_one(j: int) -> Binned:
        rule, scale, finer = rules[j], encoded.scales[j], None
        levels = scale is not None and not scale.numeric
        if isinstance(rule, Groups) or (levels and isinstance(rule, str) and rule == "chaid"):
            original = encoded.column(j).copy()
            if isinstance(rule, Groups):
                binning, groups = Binning("given", rule), rule
            else:
                binning = chaid_levels(names[j], response.against(original, scale.size), scale)
                groups = binning.rule  # type: ignore[assignment]
            finer = Finer(original, scale.size, None, scale)
            codes, scale = groups.apply(original, scale)
        else:
            numbers = numbers_to_bin(names[j], encoded, j)
            clock = encoded.clocks.get(j)
            supervised = isinstance(rule, str) and rule in SUPERVISED
            if supervised or keep_finer:
                column = SortedColumn.of(numbers, response)
                finer = _finer(column, numbers) if keep_finer else None
            if supervised:
                binning = SUPERVISED[rule](column)
                assert isinstance(binning.rule, Intervals)
                binning = binning._replace(rule=binning.rule.at_round_times(numbers, clock))
            else:
                method = "quantile" if np.isscalar(rule) else "given"
                binning = Binning(
                    method, fixed_intervals(names[j], numbers, response.weights, rule, clock)
                )
            assert isinstance(binning.rule, Intervals)
            codes, scale = binning.rule.apply(numbers)
        encoded.put(j, codes, scale)
        advance(1)
        return Binned(binning, scale.levels, response.against(codes, scale.size), finer)

    rows = response.classes.size
    binned = map_threads(bin_one, list(rules), 50 * rows * len(rules) * (rows > THREADED_ROWS))
    return dict(zip(rules, binned, strict=True))


def _finer(column: SortedColumn, numbers: Array) -> Finer:
    breaks, codes = column.quantile_breaks(FINE_BINS), np.empty(numbers.size, np.uint8)
    steps = step_breaks(column, breaks)
    breaks = np.union1d(breaks, steps) if steps.size else breaks
    cuts = column.values[breaks - 1]
    code_intervals(numbers, cuts, breaks.size + 1, codes)
    if not column.values.size:
        return Finer(codes, 2, np.full(2, np.nan), cuts)
    lowest, highest = column.values[np.append(0, breaks)], column.values[np.append(breaks, 0) - 1]
    # The outermost bins can be very wide, and their rows crowd towards the inner edge.
    lowest[0], highest[-1] = highest[0], lowest[-1]
    with np.errstate(invalid="ignore"):
        values = np.append(lowest / 2 + highest / 2, np.nan)
    return Finer(codes, breaks.size + 2, values, cuts, tuple(breaks.searchsorted(steps) + 1))

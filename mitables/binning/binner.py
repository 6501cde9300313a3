"""Apply a binning rule to one encoded column."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mitables.binning.rules import SUPERVISED, Binning, chaid_levels
from mitables.binning.sorted_column import SortedColumn, WeightedClasses
from mitables.data.column import continuous_error
from mitables.data.encode import Encoded
from mitables.data.groups import Groups
from mitables.data.intervals import Intervals, are_times, fixed_intervals, numbers_to_bin
from mitables.errors import DataError, check_choice
from mitables.formula.names import quote
from mitables.kernels.jit import Array, map_threads

METHODS = (*SUPERVISED, "quantile")
THREADED_ROWS = 20_000  # shorter columns spend their time in Python


@dataclass(frozen=True, eq=False)
class Binned:
    binning: Binning
    labels: tuple[Hashable, ...]
    counts: Array  # [bin, class]


def check_bins(bins: Any) -> None:
    """Refuse a misspelt method, even if no column turns out to need it."""
    for rule in bins.values() if isinstance(bins, Mapping) else [bins]:
        if isinstance(rule, str):
            check_choice("bins", rule, METHODS)
        elif rule is not None and not isinstance(rule, Groups) and not are_times(rule):
            fixed_intervals("a column", np.empty(0), None, rule)


def read_response(name: Hashable, encoded: Encoded, weights: Array | None) -> WeightedClasses:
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
    return WeightedClasses(classes, scale.size, weights)


def bin_columns(
    encoded: Encoded,
    names: Sequence[Hashable],
    rules: Mapping[int, Any],
    response: WeightedClasses,
    *,
    advance: Callable[[int], None] = lambda _: None,
) -> dict[int, Binned]:
    """Replace each column that has a rule by its bins."""

    def bin_one(j: int) -> Binned:
        rule, scale = rules[j], encoded.scales[j]
        levels = scale is not None and not scale.numeric
        if isinstance(rule, Groups) or (levels and isinstance(rule, str) and rule == "chaid"):
            original = encoded.column(j)
            if isinstance(rule, Groups):
                binning, groups = Binning("given", rule), rule
            else:
                binning = chaid_levels(names[j], response.against(original, scale.size), scale)
                groups = binning.rule  # type: ignore[assignment]
            codes, scale = groups.apply(original, scale)
        else:
            numbers = numbers_to_bin(names[j], encoded, j)
            clock = encoded.clocks.get(j)
            if isinstance(rule, str) and rule in SUPERVISED:
                binning = SUPERVISED[rule](SortedColumn.of(numbers, response))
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
        return Binned(binning, scale.levels, response.against(codes, scale.size))

    rows = response.classes.size
    binned = map_threads(bin_one, list(rules), 50 * rows * len(rules) * (rows > THREADED_ROWS))
    return dict(zip(rules, binned, strict=True))

"""Apply binning rules to encoded columns, a block of them at a time."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np

from mitables.binning.rules import RULES, Binning, chaid_levels, quantiles
from mitables.binning.sorted_columns import SortedColumns, WeightedClasses
from mitables.data.column import continuous_error
from mitables.data.encode import Encoded
from mitables.data.groups import Groups
from mitables.data.intervals import (
    BinRule,
    BinRules,
    Intervals,
    are_times,
    fixed_intervals,
    numbers_to_bin,
)
from mitables.data.response import one_class_error
from mitables.errors import MitablesError, check_choice
from mitables.kernels.jit import Array, map_threads, spans

METHODS = tuple(RULES)
BLOCK_VALUES = 1 << 16  # so that a block stays in the cache from its sort to its codes
SORTING_WORK = 20  # elementary steps for each value
THREADED_ROWS = 20_000  # shorter columns spend their time in Python


@dataclass(frozen=True, eq=False)
class Binned:
    binning: Binning
    labels: tuple[Hashable, ...]
    counts: Array  # [bin, class]


def check_bins(bins: BinRules) -> None:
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
        raise one_class_error(name, scale.levels[classes[0]])
    return WeightedClasses(classes, scale.size, weights)


def bin_columns(
    encoded: Encoded,
    names: Sequence[Hashable],
    rules: Mapping[int, BinRule | None],
    response: WeightedClasses,
    *,
    advance: Callable[[int], None] = lambda _: None,
) -> dict[int, Binned]:
    """Replace each column that has a rule by its bins."""

    binned: dict[int, Binned] = {}

    def apply(j: int, binning: Binning, numbers: Array | None = None) -> None:
        if isinstance(binning.rule, Groups):
            codes, scale = binning.rule.apply(encoded.column(j), encoded.scales[j])
        else:
            assert numbers is not None
            codes, scale = binning.rule.apply(numbers)
        encoded.put(j, codes, scale)
        binned[j] = Binned(binning, scale.levels, response.against(codes, scale.size))
        advance(1)

    def search(job: tuple[str | int, list[int]]) -> None:
        rule, block = job
        find = RULES[rule] if isinstance(rule, str) else partial(quantiles, count=rule)
        columns = [numbers_to_bin(names[j], encoded, j) for j in block]
        found = find(SortedColumns.of(columns, response))
        for j, numbers, binning in zip(block, columns, found, strict=True):
            if j in encoded.clocks:
                assert isinstance(binning.rule, Intervals)
                rounded = binning.rule.at_round_times(numbers, encoded.clocks[j])
                binning = binning._replace(rule=rounded)
            apply(j, binning, numbers)

    by_rule = defaultdict[str | int, list[int]](list)
    for j, rule in rules.items():
        scale = encoded.scales[j]
        if rule is None:
            raise MitablesError(f"bins has None for {names[j]!r}. Give it a rule, or leave it out.")
        if isinstance(rule, Groups):
            apply(j, Binning("given", rule))
        elif not isinstance(rule, str | Integral):
            numbers = numbers_to_bin(names[j], encoded, j)
            given = fixed_intervals(names[j], numbers, None, rule, encoded.clocks.get(j))
            apply(j, Binning("given", given), numbers)
        elif rule == "chaid" and scale is not None and not scale.numeric:
            apply(j, chaid_levels(names[j], response.against(encoded.column(j), scale.size), scale))
        else:
            by_rule[rule if isinstance(rule, str) else int(rule)].append(j)
    rows = response.classes.size
    width = BLOCK_VALUES // rows
    jobs = [
        (rule, alike[span]) for rule, alike in by_rule.items() for span in spans(len(alike), width)
    ]
    map_threads(search, jobs, SORTING_WORK * rows * len(rules))
    return {j: binned[j] for j in rules}

"""From a formula and raw data to a selection problem: encode, set aside, bin."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mitables.binning.binner import Binned, bin_columns, read_response
from mitables.binning.bins import Bins
from mitables.binning.sorted_column import Response
from mitables.data.column import MOST_NUMERIC_LEVELS
from mitables.data.encode import Encoded, encode_cases
from mitables.data.intervals import binning_rules, fixed_intervals, numbers_to_bin
from mitables.data.scale import Scale
from mitables.data.source import Origin, Source
from mitables.errors import DataError
from mitables.kernels.jit import Array
from mitables.selection.counting.memory import MemoryCounter
from mitables.selection.plan import Plan
from mitables.selection.problem import (
    RESPONSE,
    FinerColumn,
    Problem,
    Settings,
    scan_information,
)
from mitables.tables.cells import sum_by
from mitables.tables.table import Cells, Table

CONSTANT, IDENTIFIER, UNCUT = "constant", "identifier", "no cut found"


@dataclass(frozen=True, eq=False)
class Prepared:
    problem: Problem
    origin: Origin
    binned: dict[int, Binned]
    set_aside: dict[Hashable, str]

    def table(self, columns: list[int]) -> Table:
        problem, collapsed = self.problem, self.problem.counter.collapse(columns)
        names = tuple(problem.names[j] for j in columns)
        scales = tuple(problem.scales[j] for j in columns)
        assert collapsed.weights is not None
        return Table(Cells(names, scales, collapsed.codes, collapsed.weights, self.origin))

    def bins(self, columns: list[int]) -> Bins:
        names, classes = self.problem.names, self.problem.scales[RESPONSE].levels
        binned = {names[j]: self.binned[j] for j in columns if j in self.binned}
        return Bins._of(self.problem.n, self.origin, names[RESPONSE], classes, binned)


class Columns(NamedTuple):
    """A formula's columns before binning: the response, those held in, then the candidates."""

    source: Source
    encoded: Encoded
    names: list[Hashable]
    first: int  # candidate
    response: Response
    rules: dict[int, Any]
    identifiers: list[int]  # their codes are blanked


def read_columns(plan: Plan, source: Source) -> Columns:
    columns, first = plan.columns, plan.first
    source, encoded = encode_cases(source, columns, plan.as_levels, plan.na, required=1)
    names = source.labels(columns)
    rules = binning_rules(plan.bins, plan.default_bins, encoded, source.names, columns)
    response_rule = rules.pop(RESPONSE, None)
    if columns[RESPONSE] in plan.named:
        numbers = numbers_to_bin(names[RESPONSE], encoded, RESPONSE)
        intervals = fixed_intervals(
            names[RESPONSE], numbers, source.weights, response_rule, encoded.clocks.get(RESPONSE)
        )
        encoded.put(RESPONSE, *intervals.apply(numbers))
    response = read_response(names[RESPONSE], encoded, source.weights)
    if response.width > MOST_NUMERIC_LEVELS and _has_unique_labels(encoded, RESPONSE, source):
        raise DataError(
            f"The response {names[RESPONSE]!r} has a class of its own for nearly every case, like "
            "an identifier. Name a response with a few classes."
        )

    identifiers = _identifiers(encoded, source, first, columns, plan.named)
    blank = Scale.of_labels([IDENTIFIER])
    for j in identifiers:
        encoded.put(j, np.zeros(1, np.uint8), blank)
        rules.pop(j, None)
    return Columns(source, encoded, names, first, response, rules, identifiers)


def prepare(plan: Plan, source: Source, settings: Settings, keep_finer: bool = False) -> Prepared:
    source, encoded, names, first, response, rules, identifiers = read_columns(plan, source)
    reasons = dict.fromkeys(identifiers, IDENTIFIER)
    settings.progress.start("Binning", len(rules))
    binned = bin_columns(
        encoded,
        names,
        rules,
        response,
        keep_finer=keep_finer,
        advance=settings.progress.advance,
    )
    counter, finer = _counter(encoded, binned if keep_finer else {}, source.weights)

    offered, strata = np.arange(first, len(names)), counter.stratify(RESPONSE, [])
    varies = scan_information(strata, offered)["df"] > 0 if offered.size else np.empty(0, bool)
    for j in offered[~varies].tolist():
        reasons.setdefault(j, UNCUT if j in binned else CONSTANT)
    log_choices = np.zeros(len(names))
    log_choices[list(binned)] = [column.binning.log_choices for column in binned.values()]
    problem = Problem(
        counter,
        names,
        encoded.scales,
        strata.totals[:, 0],
        held=list(range(1, first)),
        candidates=offered[varies],
        comparisons=int(varies.sum()) + list(reasons.values()).count(UNCUT),
        log_choices=log_choices,
        finer=finer,
        settings=settings,
    )
    return Prepared(problem, source.origin, binned, {names[j]: reasons[j] for j in sorted(reasons)})


def _identifiers(
    encoded: Encoded, source: Source, first: int, columns: list[int], named: frozenset[int]
) -> list[int]:
    """Labels that are nearly all different; and serial numbers, unless they were named."""
    n = source.n
    fewest = min(n - 1, MOST_NUMERIC_LEVELS)
    labels = [
        j
        for j, scale in enumerate(encoded.scales[first:], first)
        if scale is not None and len(scale.levels) > fewest
        if _has_unique_labels(encoded, j, source)
    ]
    serials = [
        j
        for j, numbers in encoded.continuous.items()
        if j >= first and columns[j] not in named and j not in encoded.clocks
        if n == numbers.size and _is_serial(numbers)
    ]
    return labels + serials


def _has_unique_labels(encoded: Encoded, j: int, source: Source) -> bool:
    scale = encoded.scales[j]
    totals = sum_by(encoded.column(j).astype(np.int64), source.weights, scale.size)
    totals = totals[: len(scale.known_levels)]
    levels = np.count_nonzero(totals)
    if source.weights is not None and source.weights.dtype.kind == "f":
        return bool(levels > max(source.length / 2, MOST_NUMERIC_LEVELS))
    if levels > MOST_NUMERIC_LEVELS:
        return bool(levels > totals.sum() / 2)
    return bool(levels == source.n > 2 and not scale.numeric)


def _is_serial(numbers: Array) -> bool:
    """Whole numbers that never repeat, in a range where measurements surely would."""
    head = numbers[:256]
    if (head != np.rint(head)).any() or np.unique(head).size < head.size:
        return False
    span = float(numbers.max()) - float(numbers.min())
    # So many draws from such a range would be expected to give ten or more equal pairs.
    crowded = span < max(numbers.size**2 / 20, numbers.size)
    return bool(
        crowded and (numbers == np.rint(numbers)).all() and np.unique(numbers).size == numbers.size
    )


def _counter(
    encoded: Encoded, binned: Mapping[int, Binned], weights: Array | None
) -> tuple[MemoryCounter, dict[int, FinerColumn]]:
    """The encoded columns, then the finer codes of the binned ones."""
    codes, sizes = encoded.matrix(), [len(scale.levels) for scale in encoded.scales]
    finers = {j: column.finer for j, column in binned.items() if column.finer is not None}
    places = {
        j: FinerColumn(len(sizes) + i, f.values, f.steps) for i, (j, f) in enumerate(finers.items())
    }
    if finers:
        codes = np.vstack([codes, *(finer.codes for finer in finers.values())])
        sizes += [finer.size for finer in finers.values()]
    return MemoryCounter(codes, np.array(sizes), weights), places

"""From a formula and raw data to a selection problem: encode, set aside, bin."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from mitables.binning.binner import Binned, bin_columns, read_response
from mitables.binning.bins import Bins
from mitables.binning.sorted_column import Response
from mitables.data.column import MOST_NUMERIC_LEVELS
from mitables.data.dataset import Dataset
from mitables.data.encode import Encoded
from mitables.data.scale import Scale
from mitables.errors import DataError
from mitables.formula.expressions import Variable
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
from mitables.tables.cells import Cells, sum_by

CONSTANT, IDENTIFIER, UNCUT = "constant", "identifier", "no cut found"
ROW_NAMES = "row names"


@dataclass(frozen=True, eq=False)
class Prepared:
    problem: Problem
    derived: Mapping[int, Variable]
    binned: dict[int, Binned]
    set_aside: dict[Hashable, str]

    def cells(self, columns: list[int]) -> Cells:
        problem, collapsed = self.problem, self.problem.counter.collapse(columns)
        names = tuple(problem.names[j] for j in columns)
        scales = tuple(problem.scales[j] for j in columns)
        assert collapsed.weights is not None
        return Cells(names, scales, collapsed.codes, collapsed.weights, problem.origin)

    def bins(self, columns: list[int]) -> Bins:
        problem = self.problem
        names, classes = problem.names, problem.scales[RESPONSE].levels
        binned = {names[j]: self.binned[j] for j in columns if j in self.binned}
        derived = list(self.derived.values())
        return Bins._of(problem.n, problem.origin, names[RESPONSE], classes, binned, derived)

    def variable(self, column: int) -> Variable:
        return self.derived.get(column) or Variable.of_column(self.problem.names[column])


def settle_response(plan: Plan, dataset: Dataset) -> Response:
    """Cut the response if `bins` names it, and check that it has classes to tell apart."""
    name, encoded = dataset.names[RESPONSE], dataset.encoded
    scale = encoded.scales[RESPONSE]
    if dataset.query.columns[RESPONSE] in plan.named and not (scale and scale.binning):
        dataset.cut(RESPONSE, dataset.rules(plan.bins)[RESPONSE])
    response = read_response(name, encoded, dataset.weights)
    if response.width > MOST_NUMERIC_LEVELS and _has_unique_labels(dataset, RESPONSE):
        raise DataError(
            f"The response {name!r} has a class of its own for nearly every case, like an "
            "identifier. Name a response with a few classes."
        )
    return response


def blank_identifiers(plan: Plan, dataset: Dataset) -> list[int]:
    """Labels that are nearly all different; and serial numbers, unless they were named."""
    encoded, n = dataset.encoded, dataset.source.n
    first, columns = dataset.query.right.start, dataset.query.columns
    fewest = min(n - 1, MOST_NUMERIC_LEVELS)
    labels = [
        j
        for j, scale in enumerate(encoded.scales[first:], first)
        if scale is not None and len(scale.levels) > fewest and _has_unique_labels(dataset, j)
    ]
    serials = [
        j
        for j, numbers in encoded.continuous.items()
        if j >= first and columns[j] not in plan.named and j not in encoded.clocks
        if n == numbers.size and _is_serial(numbers)
    ]
    blank = Scale.of_labels([IDENTIFIER])
    for j in labels + serials:
        encoded.put(j, np.zeros(1, np.uint8), blank)
    return labels + serials


def prepare(plan: Plan, dataset: Dataset, settings: Settings, keep_finer: bool = False) -> Prepared:
    encoded, names, first = dataset.encoded, dataset.names, dataset.query.right.start
    response = settle_response(plan, dataset)
    reasons = dict.fromkeys(blank_identifiers(plan, dataset), IDENTIFIER)
    rules = dataset.rules(plan.bins, plan.default_bins)
    rules = {j: rule for j, rule in rules.items() if j != RESPONSE and j not in reasons}
    settings.progress.start("Binning", len(rules))
    binned = bin_columns(
        encoded,
        names,
        rules,
        response,
        keep_finer=keep_finer,
        advance=settings.progress.advance,
    )
    counter, finer = _counter(encoded, binned if keep_finer else {}, dataset.weights)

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
        origin=dataset.origin,
        settings=settings,
    )
    set_aside = dict.fromkeys(dataset.origin.row_names, ROW_NAMES)
    set_aside |= {names[j]: reasons[j] for j in sorted(reasons)}
    return Prepared(problem, dataset.query.derived_places(dataset.derived), binned, set_aside)


def _has_unique_labels(dataset: Dataset, j: int) -> bool:
    encoded, source = dataset.encoded, dataset.source
    scale = encoded.scales[j]
    totals = sum_by(encoded.column(j).astype(np.int64), source.weights, scale.size)
    totals = totals[: len(scale.known_levels)]
    levels = np.count_nonzero(totals)
    if not source.origin.are_cases:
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

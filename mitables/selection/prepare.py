"""From a formula and raw data to a selection problem: encode, set aside, bin."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from mitables.binning.binner import THREADED_ROWS, Binned, bin_columns, read_response
from mitables.binning.bins import Bins
from mitables.binning.grid import on_grid
from mitables.binning.sorted_columns import WeightedClasses
from mitables.data.column import MOST_NUMERIC_LEVELS
from mitables.data.dataset import Dataset
from mitables.data.encode import Encoded
from mitables.data.response import ResponseKind
from mitables.data.scale import Scale
from mitables.errors import DataError
from mitables.formula.expressions import Variable
from mitables.kernels.jit import Array, map_threads
from mitables.selection.counting.memory import MemoryCounter
from mitables.selection.kept import Kept, KeptRows
from mitables.selection.matching import matched_sets
from mitables.selection.plan import Plan
from mitables.selection.problem import (
    RESPONSE,
    Problem,
    Settings,
    scan_information,
)
from mitables.tables.cells import Cells, sum_by

CONSTANT, IDENTIFIER, UNCUT = "constant", "identifier", "no cut found"
ROW_NAMES = "row names"
RESPONSE_BINS = 8  # ranks in so many bins keep 98% of their information


@dataclass(frozen=True, eq=False)
class Prepared:
    problem: Problem
    binned: dict[int, Binned]  # as the method sees them
    set_aside: dict[Hashable, str]
    keep: Callable[[list[int]], Kept]  # given the columns that are to be kept


def settle_response(plan: Plan, dataset: Dataset) -> WeightedClasses:
    """Cut the response if it is continuous or `bins` names it, and check its classes."""
    name, encoded = dataset.names[RESPONSE], dataset.encoded
    scale = encoded.scales[RESPONSE]
    rule = dataset.rules(plan.bins if isinstance(plan.bins, Mapping) else None).get(RESPONSE)
    if scale is None or (rule is not None and not scale.binning):
        dataset.cut(RESPONSE, RESPONSE_BINS if rule is None else rule)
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


def prepare(
    plan: Plan, dataset: Dataset, settings: Settings, reads_numbers: bool = False
) -> Prepared:
    encoded, names, first = dataset.encoded, dataset.names, dataset.query.right.start
    response = settle_response(plan, dataset)
    reasons = dict.fromkeys(blank_identifiers(plan, dataset), IDENTIFIER)
    strata_column = matched_sets(dataset, response) if dataset.origin.are_cases else None
    rules = dataset.rules(plan.bins, plan.default_bins)
    rules = {j: rule for j, rule in rules.items() if j != RESPONSE and j not in reasons}
    unbinned = encoded.before_changing(rules)
    settings.progress.start("Binning", len(rules))
    binned = {}
    if reads_numbers:
        _put_on_grids(encoded, response, settings.progress.advance)
    else:
        binned = bin_columns(encoded, names, rules, response, advance=settings.progress.advance)
    sizes = np.array([len(scale.levels) for scale in encoded.scales])
    counter = MemoryCounter(encoded.matrix(), sizes, dataset.weights)

    offered, strata = np.arange(first, len(names)), counter.stratify(RESPONSE, [])
    varies = scan_information(strata, offered)["df"] > 0 if offered.size else np.empty(0, bool)
    for j in offered[~varies].tolist():
        reasons.setdefault(j, UNCUT if j in binned else CONSTANT)
    log_choices = np.zeros(len(names))
    log_choices[list(binned)] = [column.binning.log_choices for column in binned.values()]
    is_nominal = dataset.query.columns[RESPONSE] in dataset.query.categorical
    problem = Problem(
        counter,
        names,
        encoded.scales,
        strata.totals[:, 0],
        held=list(range(1, first)),
        candidates=offered[varies],
        comparisons=int(varies.sum()) + list(reasons.values()).count(UNCUT),
        log_choices=log_choices,
        is_ordered=dataset.response.kind is ResponseKind.ORDERED and not is_nominal,
        matched=None if strata_column in rules else strata_column,
        survey=dataset.survey,
        origin=dataset.origin,
        settings=settings,
    )

    def keep(columns: list[int]) -> Kept:
        if reads_numbers:
            own = {i: rules[j] for i, j in enumerate(columns) if j in rules}
            cut = unbinned.only(columns)
            found = bin_columns(cut, [names[j] for j in columns], own, response)
            bins = {columns[i]: each for i, each in found.items()}
        else:
            cut, bins = encoded.only(columns), binned
        cells = Cells.count(
            [names[j] for j in columns], cut.scales, cut.matrix(), dataset.weights, dataset.origin
        )
        source = dataset.source
        rows = KeptRows(unbinned.only(columns), source.weights, source.user_index)
        return kept(plan, problem, columns, dataset.derived, rows, cells, bins)

    set_aside = dict.fromkeys(dataset.origin.row_names, ROW_NAMES)
    set_aside |= {names[j]: reasons[j] for j in sorted(reasons)}
    return Prepared(problem, binned, set_aside, keep)


def kept(
    plan: Plan,
    problem: Problem,
    columns: list[int],
    learnt: tuple[Variable, ...],
    rows: KeptRows,
    cells: Cells,
    binned: Mapping[int, Binned],
) -> Kept:
    names, derived = problem.names, plan.query.derived_places(learnt)
    variables = tuple(derived.get(j) or Variable.of_column(names[j]) for j in columns)
    own = {names[j]: binned[j] for j in columns if j in binned}
    bins = Bins._of(problem.n, problem.origin, names[RESPONSE], cells.scales[0].levels, own, learnt)
    if isinstance(plan.bins, Mapping):
        asked_for = {plan.query.names.labels[plan.query.names.position(n)] for n in plan.bins}
    else:  # a rule for every column is not meant for those that are held in
        asked_for = set() if plan.bins is None else own.keys() - {names[j] for j in problem.held}
    return Kept(
        variables,
        rows,
        cells,
        bins,
        problem.is_ordered,
        problem.matched,
        problem.survey,
        frozenset(asked_for),
    )


def _put_on_grids(
    encoded: Encoded, response: WeightedClasses, advance: Callable[[int], None]
) -> None:
    def put(j: int) -> None:
        encoded.put(j, *on_grid(encoded.continuous[j], response))
        advance(1)

    rows, columns = response.classes.size, list(encoded.continuous)
    map_threads(put, columns, 20 * rows * len(columns) if rows > THREADED_ROWS else 0)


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

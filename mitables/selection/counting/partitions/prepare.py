"""Prepare a selection over a Dask DataFrame: agree on levels and bins, then encode once.

Whatever is decided about a column depends only on its table against the response. So those tables
are summed over the partitions, and each goes through the same `prepare` as data in memory.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from mitables.data.computed import ComputedFrame
from mitables.data.encode import Encoded
from mitables.data.read import load
from mitables.data.source import Origin, Source
from mitables.errors import DataError
from mitables.kernels.jit import Array
from mitables.progress import Progress
from mitables.selection.counting.partitions.counter import PartitionedCounter
from mitables.selection.counting.partitions.reader import Coder, Reader
from mitables.selection.counting.partitions.tally import MOST_LABELS, Tallies, Tally
from mitables.selection.counting.partitions.tasks import map_reduce
from mitables.selection.kept import Kept, KeptRows
from mitables.selection.plan import Plan
from mitables.selection.prepare import IDENTIFIER, ROW_NAMES, UNCUT, Prepared, kept, prepare
from mitables.selection.problem import RESPONSE, Problem, Settings
from mitables.tables.cells import Cells

if TYPE_CHECKING:
    from dask.delayed import Delayed

MOST_ROWS = 1_000_000  # of unbinned numbers that are brought back, for the selection's model


def prepare_partitions(plan: Plan, settings: Settings, reads_numbers: bool = False) -> Prepared:
    query, first = plan.query, plan.query.right.start
    names = [query.names.labels[column] for column in query.columns]
    reader = Reader.of(plan)
    frames = query.source.frame.dask[query.source.labels(reader.inputs)].to_delayed()
    tallies = map_reduce(frames, reader.tally, add)
    if not tallies.columns:
        raise DataError("The data have no rows, or none without missing values.")

    settings.progress.start("Binning", len(names))
    alone = {}
    for j in range(1, len(names)):
        alone[j] = _prepare_alone(plan, names, tallies, j, settings, reads_numbers)
        settings.progress.advance(1)
    response = replace(alone[1].problem.scales[RESPONSE], binning=reader.response_bins)
    scales = [response, *(each.problem.scales[1] for each in alone.values())]
    set_aside = {name: reason for each in alone.values() for name, reason in each.set_aside.items()}
    used = {j: scale for j, scale in enumerate(scales) if names[j] not in set_aside}
    candidates = np.array([j for j in used if j >= first], np.int64)
    matched = [j for j, each in alone.items() if each.problem.matched is not None]
    problem = Problem(
        _counter(frames, Coder(reader, used), len(names)),
        names,
        scales,
        alone[1].problem.class_totals,
        held=list(range(1, first)),
        candidates=candidates,
        comparisons=candidates.size + list(set_aside.values()).count(UNCUT),
        log_choices=np.array([0, *(each.problem.log_choices[1] for each in alone.values())]),
        is_ordered=alone[1].problem.is_ordered,
        matched=max(matched, key=lambda j: scales[j].size, default=None),
        survey=None,
        origin=tallies.origin,
        settings=settings,
    )

    def keep(columns: list[int]) -> Kept:
        pairs = {j: alone[j].keep([RESPONSE, 1]) for j in columns[1:]}
        binned = {j: found for j, pair in pairs.items() for found in pair.bins._columns.values()}
        cut = {RESPONSE: response} | {j: pair.cells.scales[1] for j, pair in pairs.items()}
        uncut = {RESPONSE: response} | {j: pair.rows.encoded.scales[1] for j, pair in pairs.items()}
        counter = problem.counter
        if reads_numbers and binned:
            counter = _counter(frames, Coder(reader, cut), len(names))
        table = counter.collapse(columns)
        assert table.weights is not None
        own_names = tuple(names[j] for j in columns)
        cells = Cells(own_names, tuple(cut.values()), table.codes, table.weights, problem.origin)
        share = min(MOST_ROWS / problem.n, 1) if binned else 1.0
        *values, weights = *cells.codes, cells.counts
        if binned:
            *values, weights = _sampled(frames, Coder(reader, uncut), share, settings.seed)
        encoded = Encoded(np.zeros((len(columns), weights.size), np.uint8), [None] * len(columns))
        for i, scale in enumerate(uncut.values()):
            encoded.put(i, values[i], scale)
            if clock := tallies.columns[columns[i]].clock:
                encoded.clocks[i] = clock
        rows = KeptRows(encoded, weights, share=share)
        return kept(plan, problem, columns, reader.learnt, rows, cells, binned)

    binned = {j: each.binned[1] for j, each in alone.items() if each.binned}
    set_aside = dict.fromkeys(query.source.origin.row_names, ROW_NAMES) | set_aside
    return Prepared(problem, binned, set_aside, keep)


def _counter(frames: Sequence["Delayed"], coder: Coder, width: int) -> PartitionedCounter:
    import dask

    sizes = np.ones(width, np.int64)
    sizes[list(coder.scales)] = [scale.size if scale else 1 for scale in coder.scales.values()]
    shared = dask.delayed(coder, traverse=False)
    partitions = dask.persist(*(dask.delayed(Coder.encode)(shared, frame) for frame in frames))
    return PartitionedCounter(partitions, sizes)


def _sampled(frames: Sequence["Delayed"], coder: Coder, share: float, seed: int) -> list[Array]:
    import dask

    draw = dask.delayed(partial(coder.rows, share))
    parts = dask.compute(*(draw((seed, i), frame) for i, frame in enumerate(frames)))
    return [np.concatenate(values) for values in zip(*filter(None, parts), strict=True)]


def _prepare_alone(
    plan: Plan,
    names: Sequence[Hashable],
    tallies: Tallies,
    j: int,
    settings: Settings,
    reads_numbers: bool,
) -> Prepared:
    """Prepare column j from its tally, which is a small frame of counts."""
    query, response, tally = plan.query, tallies.columns[RESPONSE], tallies.columns[j]
    is_candidate = j in query.right
    if tally.overflowed and not is_candidate:
        raise DataError(f"Column {names[j]!r} has over {MOST_LABELS:,} levels, which is the limit.")
    is_serial = tally.is_serial and query.columns[j] not in plan.named
    if identifier := is_candidate and (tally.overflowed or is_serial):
        tally = Tally(np.zeros(1), response.counts.sum(axis=0, keepdims=True))
    rows, classes = np.nonzero(tally.counts)
    columns = {
        query.columns[RESPONSE]: response.column(classes),
        query.columns[j]: tally.column(rows),
    }
    frame = ComputedFrame(list(query.names.labels), rows.size, columns)
    origin = Origin(weighting=tallies.origin.weighting)
    source = Source(frame, query.names, tally.counts[rows, classes], origin=origin)
    pair = query.only([RESPONSE, j])
    pair = replace(pair, source=source, formula=replace(pair.formula, derived=(), outcomes=[]))
    quiet = settings._replace(progress=Progress(False))
    bins = plan.bins
    if isinstance(bins, Mapping):  # the response has been cut already
        bins = {
            name: rule
            for name, rule in bins.items()
            if query.names.position(name) == pair.columns[1]
        }
    prepared = prepare(
        plan._replace(query=pair, bins=bins), load(pair, "level"), quiet, reads_numbers
    )
    return replace(prepared, set_aside={names[j]: IDENTIFIER}) if identifier else prepared

"""Prepare a selection over a Dask DataFrame: agree on levels and bins, then encode once.

Whatever is decided about a column depends only on its table against the response. So those tables
are summed over the partitions, and each goes through the same `prepare` as data in memory.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from operator import add

import numpy as np
import pandas as pd

from mitables.data.computed import ComputedFrame
from mitables.data.dataset import Dataset
from mitables.data.derive import learn
from mitables.data.frames import Coded, PandasFrame
from mitables.data.intervals import numbers_to_bin
from mitables.data.lazy import Gathered
from mitables.data.query import Query
from mitables.data.read import OnePartition, load
from mitables.data.replay import replay, translation
from mitables.data.scale import Scale, code_type
from mitables.data.source import NoCasesError, Origin, Source
from mitables.data.transforms import learns
from mitables.errors import DataError
from mitables.formula.expressions import Variable
from mitables.kernels.encoding import code_intervals
from mitables.kernels.jit import Array
from mitables.progress import Progress
from mitables.selection.counting.partitions.counter import Partition, PartitionedCounter
from mitables.selection.counting.partitions.tally import MOST_LABELS, Tallies, Tally
from mitables.selection.counting.partitions.tasks import map_reduce
from mitables.selection.plan import Plan
from mitables.selection.prepare import IDENTIFIER, ROW_NAMES, UNCUT, Prepared, prepare
from mitables.selection.problem import RESPONSE, FinerColumn, Problem, Settings

MOST_CLASSES = 1_000


def prepare_partitions(plan: Plan, settings: Settings, keep_finer: bool = False) -> Prepared:
    import dask

    query, first = plan.query, plan.query.right.start
    names = [query.names.labels[column] for column in query.columns]
    reader = _Reader.of(query, plan.na)
    frames = query.source.frame.dask[query.source.labels(reader.inputs)].to_delayed()
    tallies = map_reduce(frames, reader.tally, add)
    if tallies is None or not tallies.columns:
        raise DataError("The data have no rows, or none without missing values.")

    settings.progress.start("Binning", len(names))
    alone = []
    for j in range(1, len(names)):
        alone.append(_prepare_alone(plan, names, tallies, j, settings, keep_finer))
        settings.progress.advance(1)
    scales = [alone[0].problem.scales[RESPONSE], *(each.problem.scales[1] for each in alone)]
    binned = {j: each.binned[1] for j, each in enumerate(alone, 1) if 1 in each.binned}
    finers = {j: each.finer for j, each in binned.items() if keep_finer and each.finer}
    set_aside = {name: reason for each in alone for name, reason in each.set_aside.items()}
    sizes = np.array([*(scale.size for scale in scales), *(f.size for f in finers.values())])

    unused = frozenset(j for j, name in enumerate(names) if name in set_aside)
    coder = _Coder(reader, scales, {j: f.coding for j, f in finers.items()}, unused, sizes.max())
    coder = dask.delayed(coder, traverse=False)
    partitions = dask.persist(*(dask.delayed(_Coder.encode)(coder, frame) for frame in frames))
    candidates = np.array([j for j in range(first, len(names)) if j not in unused], np.int64)
    problem = Problem(
        PartitionedCounter(partitions, sizes),
        names,
        scales,
        alone[0].problem.class_totals,
        held=list(range(1, first)),
        candidates=candidates,
        comparisons=candidates.size + list(set_aside.values()).count(UNCUT),
        log_choices=np.array([0, *(each.problem.log_choices[1] for each in alone)]),
        finer={
            j: FinerColumn(len(names) + i, f.values, f.steps)
            for i, (j, f) in enumerate(finers.items())
        },
        origin=tallies.origin,
        settings=settings,
    )
    set_aside = dict.fromkeys(query.source.origin.row_names, ROW_NAMES) | set_aside
    return Prepared(problem, query.derived_places(reader.learnt), binned, set_aside)


def _prepare_alone(
    plan: Plan,
    names: Sequence[Hashable],
    tallies: Tallies,
    j: int,
    settings: Settings,
    keep_finer: bool,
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
    prepared = prepare(plan._replace(query=pair), load(pair, "level"), quiet, keep_finer)
    return replace(prepared, set_aside={names[j]: IDENTIFIER}) if identifier else prepared


@dataclass(frozen=True)
class _Reader:
    """Reads one partition through the same door as data in memory."""

    query: Query  # without its frame, which workers do not need
    inputs: list[int]
    learnt: tuple[Variable, ...]
    na: str

    @classmethod
    def of(cls, query: Query, na: str) -> "_Reader":
        source, derived = query.source, query.formula.derived
        if any(learns(variable.expression) for variable in derived):
            derived = learn(source.gathered(query.transformed), derived)
        counts = [] if source.count_column is None else [source.count_column]
        detached = replace(query, source=replace(source, frame=None))
        return cls(detached, [*query.inputs, *counts], derived, na)

    def read(self, frame: pd.DataFrame) -> Dataset:
        """Text is judged later, as a whole."""
        query, source = self.query, self.query.source
        rows = Gathered(PandasFrame(frame), list(source.names.labels), self.inputs, restored={})
        source = replace(source, frame=rows)
        if not len(frame):
            raise NoCasesError("The partition has no rows.", source.origin)
        if source.count_column is not None:
            source = source.counted(rows.column(source.count_column))
        typed = zip(self.inputs, frame.dtypes, strict=True)
        labels = [column for column, dtype in typed if dtype.kind not in "iufmM"]
        return load(
            replace(query, source=source),
            self.na,
            partition=OnePartition(self.learnt, [query.columns[RESPONSE], *labels]),
        )

    def tally(self, frame: pd.DataFrame) -> Tallies:
        query = self.query
        may_round = [column not in query.categorical for column in query.columns]
        may_round[RESPONSE] = False
        try:
            dataset = self.read(frame)
        except NoCasesError as error:
            return Tallies([], may_round, error.origin)
        if dataset.encoded.scales[RESPONSE].size > MOST_CLASSES:
            raise DataError(
                f"The response {dataset.names[RESPONSE]!r} has over {MOST_CLASSES:,} values. Cut "
                "it into classes first."
            )
        columns = [
            Tally.of(dataset.encoded, j, _is_declared(dataset, j), dataset.weights, may_round[j])
            for j in range(len(query.columns))
        ]
        return Tallies(columns, may_round, dataset.origin)


def _is_declared(dataset: Dataset, j: int) -> bool:
    values = dataset.source.frame.column(dataset.query.columns[j])
    return isinstance(values, Coded | pd.Categorical)


@dataclass(frozen=True, eq=False)
class _Coder:
    """Encodes a partition on the shared scales, followed by the finer codes of binned columns."""

    reader: _Reader
    scales: list[Scale]
    finer: dict[int, Array | Scale]
    unused: frozenset[int]
    widest: int

    def encode(self, frame: pd.DataFrame) -> Partition | None:
        try:
            dataset = self.reader.read(frame)
        except NoCasesError:
            return None
        source, encoded, names = dataset.source, dataset.encoded, dataset.names
        codes = np.zeros(
            (len(self.scales) + len(self.finer), source.length), code_type(self.widest)
        )
        for out, (j, coding) in zip(
            codes, [*enumerate(self.scales), *self.finer.items()], strict=True
        ):
            if j in self.unused:
                continue
            if not isinstance(coding, Scale):
                code_intervals(numbers_to_bin(names[j], encoded, j), coding, coding.size + 1, out)
                continue
            own, scale = encoded.column(j), encoded.scales[j]
            if coding.binning is not None or scale is None:
                own, scale = replay(names[j], source.column(dataset.query.columns[j]), coding)
            out[:] = own if scale is coding else translation(scale, coding).astype(out.dtype)[own]
        return codes, source.weights

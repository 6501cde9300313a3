"""Prepare a selection over a Dask DataFrame: agree on levels and bins, then encode once.

Whatever is decided about a column depends only on its table against the response. So those tables
are summed over the partitions, and each goes through the same `prepare` as data in memory.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import add

import numpy as np
import pandas as pd

from mitables.data.encode import Encoded, encode_cases
from mitables.data.frames import PandasFrame
from mitables.data.intervals import numbers_to_bin
from mitables.data.replay import replay, translation
from mitables.data.scale import Scale, code_type
from mitables.data.source import NoCasesError, Origin, Source
from mitables.errors import DataError
from mitables.formula.formula import Names
from mitables.kernels.encoding import code_intervals
from mitables.kernels.jit import Array
from mitables.progress import Progress
from mitables.selection.counting.partitions.counter import Partition, PartitionedCounter
from mitables.selection.counting.partitions.tally import MOST_LABELS, Tallies, Tally
from mitables.selection.counting.partitions.tasks import map_reduce
from mitables.selection.plan import Plan
from mitables.selection.prepare import IDENTIFIER, UNCUT, Prepared, prepare
from mitables.selection.problem import RESPONSE, FinerColumn, Problem, Settings

MOST_CLASSES = 1_000


def prepare_partitions(
    plan: Plan, source: Source, settings: Settings, keep_finer: bool = False
) -> Prepared:
    import dask

    names, counts = source.labels(plan.columns), source.origin.freq
    frames = source.frame.dask[[*names, *([] if counts is None else [counts])]].to_delayed()
    as_levels = frozenset(j for j, column in enumerate(plan.columns) if column in plan.as_levels)
    reader = _Reader(len(names), counts, as_levels, plan.na)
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
    candidates = np.array([j for j in range(plan.first, len(names)) if j not in unused], np.int64)
    problem = Problem(
        PartitionedCounter(partitions, sizes),
        names,
        scales,
        alone[0].problem.class_totals,
        held=list(range(1, plan.first)),
        candidates=candidates,
        comparisons=candidates.size + list(set_aside.values()).count(UNCUT),
        log_choices=np.array([0, *(each.problem.log_choices[1] for each in alone)]),
        finer={
            j: FinerColumn(len(names) + i, f.values, f.steps)
            for i, (j, f) in enumerate(finers.items())
        },
        settings=settings,
    )
    return Prepared(problem, Origin(counts, tallies.dropped, tallies.incomplete), binned, set_aside)


def _prepare_alone(
    plan: Plan,
    names: Sequence[Hashable],
    tallies: Tallies,
    j: int,
    settings: Settings,
    keep_finer: bool,
) -> Prepared:
    """Prepare column j from its tally, which is a small frame of counts."""
    response, tally, pair = tallies.columns[RESPONSE], tallies.columns[j], [RESPONSE, j]
    named = {i for i, k in enumerate(pair) if plan.columns[k] in plan.named}
    identifier = tally.overflowed or (tally.is_serial and 1 not in named)
    if tally.overflowed and j < plan.first:
        raise DataError(f"Column {names[j]!r} has over {MOST_LABELS:,} levels, which is the limit.")
    if identifier := identifier and j >= plan.first:
        tally = Tally(np.zeros(1), response.counts.sum(axis=0, keepdims=True))
    rows, classes = np.nonzero(tally.counts)
    frame = pd.DataFrame({0: response.column(classes), 1: tally.column(rows)})
    pair_names, bins = Names([names[k] for k in pair]), plan.bins
    if isinstance(bins, Mapping):
        bins = {name: rule for name, rule in bins.items() if name in pair_names}
    as_levels = frozenset(i for i, k in enumerate(pair) if plan.columns[k] in plan.as_levels)
    own = Plan(
        [0, 1], 1 + (j < plan.first), as_levels, frozenset(named), bins, plan.default_bins, "level"
    )
    source = Source(PandasFrame(frame), pair_names, tally.counts[rows, classes])
    prepared = prepare(own, source, settings._replace(progress=Progress(False)), keep_finer)
    return replace(prepared, set_aside={names[j]: IDENTIFIER}) if identifier else prepared


@dataclass(frozen=True)
class _Reader:
    """Reads one partition, whose columns are the response, the others, and any counts."""

    width: int
    freq: Hashable | None
    as_levels: frozenset[int]
    na: str

    def read(self, frame: pd.DataFrame) -> tuple[Source, Encoded | None]:
        """The partition's cases, if it has any. Text is judged later, as a whole."""
        numeric = {j for j, dtype in enumerate(frame.dtypes) if dtype.kind in "iufmM"}
        levels = set(range(self.width)) - numeric | self.as_levels | {RESPONSE}
        source = Source(PandasFrame(frame), Names(frame.columns.tolist()))
        try:
            source = Source.of(
                frame, False if self.freq is None else self.freq
            ).without_empty_rows()
            return encode_cases(source, range(self.width), levels, self.na, required=1, whole=False)
        except NoCasesError as error:
            return replace(source, origin=error.origin), None

    def tally(self, frame: pd.DataFrame) -> Tallies:
        source, encoded = self.read(frame)
        may_round = [j != RESPONSE and j not in self.as_levels for j in range(self.width)]
        columns = []
        if encoded is not None:
            if encoded.scales[RESPONSE].size > MOST_CLASSES:
                raise DataError(
                    f"The response {frame.columns[RESPONSE]!r} has over {MOST_CLASSES:,} values. "
                    "Cut it into classes first."
                )
            declared = [
                isinstance(source.frame.column(j), pd.Categorical) for j in range(self.width)
            ]
            columns = [
                Tally.of(encoded, j, declared[j], source.weights, may_round[j])
                for j in range(self.width)
            ]
        return Tallies(columns, may_round, source.origin.dropped, source.origin.incomplete)


@dataclass(frozen=True, eq=False)
class _Coder:
    """Encodes a partition on the shared scales, followed by the finer codes of binned columns."""

    reader: _Reader
    scales: list[Scale]
    finer: dict[int, Array | Scale]
    unused: frozenset[int]
    widest: int

    def encode(self, frame: pd.DataFrame) -> Partition | None:
        source, encoded = self.reader.read(frame)
        if encoded is None:
            return None
        codes = np.zeros(
            (len(self.scales) + len(self.finer), source.length), code_type(self.widest)
        )
        for out, (j, coding) in zip(
            codes, [*enumerate(self.scales), *self.finer.items()], strict=True
        ):
            if j in self.unused:
                continue
            if not isinstance(coding, Scale):
                code_intervals(
                    numbers_to_bin(frame.columns[j], encoded, j), coding, coding.size + 1, out
                )
                continue
            own, scale = encoded.column(j), encoded.scales[j]
            if coding.binning is not None or scale is None:
                own, scale = replay(frame.columns[j], source.column(j), coding)
            out[:] = own if scale is coding else translation(scale, coding).astype(out.dtype)[own]
        return codes, source.weights

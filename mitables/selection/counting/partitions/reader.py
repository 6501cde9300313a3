"""What a worker does with one partition: read it, tally it, and encode it on shared scales."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mitables.binning.grid import FineBins
from mitables.data.dataset import Dataset
from mitables.data.derive import learn
from mitables.data.frames import Coded, PandasFrame
from mitables.data.groups import Groups
from mitables.data.intervals import Intervals, numbers_to_bin
from mitables.data.lazy import Gathered
from mitables.data.query import Query
from mitables.data.read import OnePartition, load
from mitables.data.replay import replay, translation
from mitables.data.scale import Scale, code_type
from mitables.data.source import NoCasesError
from mitables.data.transforms import learns
from mitables.errors import DataError
from mitables.formula.expressions import Variable
from mitables.kernels.jit import Array
from mitables.selection.counting.partitions.counter import Partition
from mitables.selection.counting.partitions.tally import Tallies, Tally
from mitables.selection.plan import Plan
from mitables.selection.prepare import settle_response
from mitables.selection.problem import RESPONSE

MOST_CLASSES = 1_000


@dataclass(frozen=True)
class Reader:
    """Reads one partition through the same door as data in memory."""

    query: Query  # without its frame, which workers do not need
    inputs: list[int]
    learnt: tuple[Variable, ...]
    na: str
    response_bins: Intervals | Groups | None

    @classmethod
    def of(cls, plan: Plan) -> "Reader":
        query = plan.query
        source, derived = query.source, query.formula.derived
        if any(learns(variable.expression) for variable in derived):
            derived = learn(source.gathered(query.transformed), derived)
        counts = [] if source.count_column is None else [source.count_column]
        detached = replace(query, source=replace(source, frame=None))
        return cls(detached, [*query.inputs, *counts], derived, plan.na, _response_bins(plan))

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
        dataset = load(
            replace(query, source=source),
            self.na,
            partition=OnePartition(
                self.learnt, labels if self.response_bins else [query.columns[RESPONSE], *labels]
            ),
        )
        if self.response_bins is not None:
            dataset.cut(RESPONSE, self.response_bins)
        return dataset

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
                f"The response {dataset.names[RESPONSE]!r} has over {MOST_CLASSES:,} classes. "
                "Pool them first."
            )
        columns = [
            Tally.of(dataset.encoded, j, _is_declared(dataset, j), dataset.weights, may_round[j])
            for j in range(len(query.columns))
        ]
        return Tallies(columns, may_round, dataset.origin)


def _is_declared(dataset: Dataset, j: int) -> bool:
    values, scale = dataset.source.frame.column(dataset.query.columns[j]), dataset.encoded.scales[j]
    return isinstance(values, Coded | pd.Categorical) or bool(scale and scale.binning)


def _response_bins(plan: Plan) -> Intervals | Groups | None:
    """From a pass over the response alone, since every tally is against its classes."""
    query = plan.query.only([RESPONSE])
    column, dtypes = query.columns[RESPONSE], query.source.frame.dask.dtypes
    is_plain = column < len(dtypes) and column not in plan.named
    if query.formula.outcomes or (is_plain and dtypes.iloc[column].kind not in "iufmM"):
        return None
    dataset = load(query, plan.na)
    settle_response(plan, dataset)
    return dataset.encoded.scales[RESPONSE].binning


@dataclass(frozen=True, eq=False)
class Coder:
    """Encodes some variables of a partition on the scales that all the partitions share."""

    reader: Reader
    scales: Mapping[int, Scale | None]  # by place; None keeps the numbers

    def encode(self, frame: pd.DataFrame) -> Partition | None:
        """A row of codes for every variable, which is blank for those with no scale here."""
        if (dataset := self._read(frame)) is None:
            return None
        widest = max(scale.size for scale in self.scales.values() if scale)
        codes = np.zeros((len(dataset.names), dataset.source.length), code_type(widest))
        for j, scale in self.scales.items():
            codes[j] = _on_scale(dataset, j, scale)
        return codes, dataset.weights

    def rows(self, share: float, seed: tuple[int, int], frame: pd.DataFrame) -> list[Array] | None:
        """Each variable, and then the weights, for a sample of the cases."""
        if (dataset := self._read(frame)) is None:
            return None
        weights = (
            np.ones(dataset.source.length, int) if dataset.weights is None else dataset.weights
        )
        if share < 1:
            weights = np.random.default_rng(seed).binomial(np.rint(weights).astype(int), share)
        columns = [_on_scale(dataset, j, scale) for j, scale in self.scales.items()]
        return [values[weights > 0] for values in (*columns, weights)]

    def _read(self, frame: pd.DataFrame) -> Dataset | None:
        try:
            return self.reader.read(frame)
        except NoCasesError:
            return None


def _on_scale(dataset: Dataset, j: int, scale: Scale | None) -> Array:
    encoded, name = dataset.encoded, dataset.names[j]
    if scale is None:
        return numbers_to_bin(name, encoded, j)
    if isinstance(scale.binning, FineBins):
        return scale.binning.code(numbers_to_bin(name, encoded, j))
    codes, own = encoded.column(j), encoded.scales[j]
    if own is None or (scale.binning is not None and j != RESPONSE):
        codes, own = replay(name, dataset.source.column(dataset.query.columns[j]), scale)
    return codes if own is scale else translation(own, scale).astype(code_type(scale.size))[codes]

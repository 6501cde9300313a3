"""The cases that a regression is fitted to, row by row and gathered into patterns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mitables.data.column import read_column
from mitables.data.dataset import Dataset
from mitables.data.frames import Values, take
from mitables.data.intervals import BinRule
from mitables.data.replay import replay
from mitables.data.response import Response
from mitables.data.source import Origin
from mitables.data.survey import Sampling
from mitables.design.bases import Levels
from mitables.design.design import Design, Places, Rows
from mitables.design.learning import learn_design
from mitables.errors import DataError
from mitables.formula.expressions import Column, columns_in
from mitables.kernels.jit import Array
from mitables.models.editing import RightSide
from mitables.models.held import HeldData
from mitables.models.likelihood import MOST_COEFFICIENTS
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.maximum import Family, Maximum
from mitables.tables.cells import number_rows, sum_by

MOST_DESIGN_CELLS = 300_000_000
FIRST_ROWS = 2_000  # in which most columns that have ties show one


@dataclass(frozen=True, eq=False)
class Patterns:
    """The distinct rows of the predictors that have any cases."""

    rows: Rows
    counts: Array  # [pattern, class]
    of_row: Array  # each row's pattern, or -1 if no case has it


@dataclass(frozen=True, eq=False)
class Sample:
    response: Response  # without the classes that have no cases
    design: Design
    rows: Rows
    weights: Array | None
    origin: Origin
    index: pd.Index | None = None  # of the user's rows that are in use
    copies: int = 1  # of each of those in turn: one for each class of a cbind()
    held: HeldData | None = None
    incomplete_columns: tuple[Hashable, ...] = ()  # of the data, behind `origin.incomplete`
    survey: Sampling | None = None
    inputs: Mapping[Hashable, Values] = field(default_factory=dict)  # see `_raw_inputs`

    @classmethod
    def of(cls, dataset: Dataset, held: HeldData | None = None) -> "Sample":
        source = dataset.source
        index = _cell_index(dataset) if source.index is None else source.index
        if source.kept is not None:
            index = index[source.kept[:: source.copies] // source.copies]
        response = dataset.response.observed(dataset.weights)
        design, rows = learn_design(dataset)
        derived = {each.name: [*columns_in(each.expression)] for each in dataset.derived}
        gaps = [c for name in dataset.origin.incomplete for c in derived.get(name, [name])]
        weights, origin = dataset.weights, dataset.origin
        incomplete = tuple(dict.fromkeys(gaps))
        return cls(
            response,
            design,
            rows,
            weights,
            origin,
            index,
            source.copies,
            held,
            incomplete,
            dataset.survey,
            _raw_inputs(dataset, design),
        )

    @property
    def is_lazy(self) -> bool:
        return self.held is not None and self.held.is_lazy

    @property
    def can_be_read_again(self) -> bool:
        return self.held is not None and self.held.data is not None

    @property
    def bins(self) -> dict[Hashable, BinRule]:
        scales = {self.response.name: self.response.scale}
        for predictor in self.design.predictors:
            if isinstance(predictor.basis, Levels):
                scales[predictor.name] = predictor.basis.scale
        return {name: scale.binning for name, scale in scales.items() if scale.binning}

    @property
    def row_weights(self) -> Array:
        return np.ones(self.rows.size) if self.weights is None else self.weights

    @cached_property
    def row_labels(self) -> pd.Index:
        """The index; or, for rows that are cells with none, their own values."""
        if self.index is not None:
            return self.index
        names, levels = [self.response.name], [_labelled(self.response.classes, self.classes)]
        for predictor, values in zip(self.design.predictors, self.rows.values, strict=True):
            basis = predictor.basis
            names.append(predictor.name)
            levels.append(
                _labelled(values, basis.scale.levels) if isinstance(basis, Levels) else values
            )
        return pd.MultiIndex.from_arrays(levels, names=names)

    @property
    def row_counts(self) -> Array:
        """[user's row, class]."""
        width, size = len(self.classes), self.rows.size
        cells = np.arange(size) // self.copies * width + self.response.classes
        return sum_by(cells, self.weights, size // self.copies * width).reshape(-1, width)

    def places(self, side: RightSide) -> list[Places]:
        """The terms of a right side, whose factors are all among the predictors."""
        place_of = {each.label: place for place, each in enumerate(self.design.predictors)}
        terms = [tuple(place_of[label] for label in term) for term in side.terms]
        return [(), *terms] if side.intercept else terms

    def only(self, terms: Sequence[Places]) -> "Sample":
        """With these terms, and no predictors but theirs."""
        used = sorted({place for term in terms for place in term})
        design = Design(
            tuple(self.design.predictors[place] for place in used),
            tuple(tuple(map(used.index, term)) for term in terms),
            self.design.offsets,
        )
        rows = self.rows._replace(values=[self.rows.values[place] for place in used])
        return replace(self, design=design, rows=rows)

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.response.scale.levels

    @cached_property
    def n(self) -> float:
        return (
            self.rows.size if self.weights is None else self.origin.count(self.weights.sum().item())
        )

    @cached_property
    def patterns(self) -> Patterns:
        rows, width = self.rows, len(self.classes)
        offsets = [] if rows.offset is None else [rows.offset]
        if any(map(_has_no_ties, rows.values)):
            keys = example = np.arange(rows.size)
        else:
            keys, example = number_rows([*rows.values, *offsets], rows.size)
        _check_size(example.size, width, self.response.name)
        cells = keys * width + self.response.classes
        counts = sum_by(cells, self.weights, example.size * width).reshape(-1, width)
        if self.weights is not None and not (occupied := counts.any(axis=1)).all():
            keys = np.where(occupied, np.cumsum(occupied) - 1, -1)[keys]
            example, counts = example[occupied], counts[occupied]
        is_each_row = example.size == rows.size and (example[1:] > example[:-1]).all()
        return Patterns(rows if is_each_row else rows.take(example), counts, keys)

    def matrix(self, design: Design, family: Family = LogitLikelihood) -> Array:
        """Any design of these predictors, on the patterns."""
        rows = self.patterns.rows
        widths = {term: span.stop - span.start for term, span in design.spans.items()}
        widest = max(widths, key=widths.__getitem__, default=())
        others = len(self.classes) - 1
        if family is LogitLikelihood:
            _check_size(rows.size, design.width * others, design.label(widest))
        else:
            culprit = self.response.name if others > design.width else design.label(widest)
            _check_size(rows.size, design.width - 1 + others, culprit)
        return design.matrix(rows)

    def maximum(self, design: Design, family: Family, near: Maximum | None = None) -> Maximum:
        patterns, matrix = self.patterns, self.matrix(design, family)
        return Maximum.of(matrix, patterns.counts, patterns.rows.offset, family=family, near=near)


def _raw_inputs(dataset: Dataset, design: Design) -> dict[Hashable, Values]:
    """The columns that the predictors' values do not show: dates, and those behind a transform."""
    computed = (each.variable.expression for each in design.predictors)
    names = [name for each in computed if not isinstance(each, Column) for name in columns_in(each)]
    names += [dataset.names[place] for place in dataset.encoded.clocks]
    source, used = dataset.all_rows, dataset.source
    return {
        name: take(source.frame.column(source.names.position(name)), used.rows // used.copies)
        for name in dict.fromkeys(names)
    }


def _has_no_ties(values: Array) -> bool:
    """Sorting a measurement is several times as quick as numbering its values."""
    parts = [values[:FIRST_ROWS], values] if values.size > FIRST_ROWS else [values]
    return all((np.diff(np.sort(part)) > 0).all() for part in parts)


def _labelled(codes: Array, labels: Sequence[Hashable]) -> pd.Index:
    return pd.Index(labels, tupleize_cols=False).take(codes)


def _cell_index(dataset: Dataset) -> pd.Index:
    """The cells of a table, or those that a lazy frame was gathered into."""
    source, query = dataset.all_rows, dataset.query
    columns = range(len(query.source.names.labels)) if source.settled else query.inputs
    names, levels = source.labels(columns), []
    for column, name in zip(columns, names, strict=True):
        known = dataset.encoded.scales[query.place_of[column]] if column in query.place_of else None
        if known is not None and known.binning and not source.settled:
            codes, scale = replay(name, source.column(column), known)
            labels = scale.levels
        else:
            codes, own = read_column(name, source.column(column), as_levels=True)
            labels = own.levels if own else ()
        levels.append(_labelled(codes, labels))
    return pd.MultiIndex.from_arrays(levels, names=names)


def _check_size(patterns: int, coefficients: int, widest: Hashable) -> None:
    if coefficients > MOST_COEFFICIENTS or patterns * coefficients > MOST_DESIGN_CELLS:
        raise DataError(
            f"The model is too large: {coefficients:,} coefficients for {patterns:,} patterns (the "
            f"limits are {MOST_COEFFICIENTS:,}, and {MOST_DESIGN_CELLS:,} for their product). "
            f"{widest!r} has the most: leave it out, or pool its levels with bins=."
        )

"""Properties of a table's cells, and the factors that a formula makes of them."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from mitables.data.column import as_numbers, read_column
from mitables.data.computed import ComputedFrame
from mitables.data.derive import learn, values_of
from mitables.data.frames import Coded, Values, take
from mitables.data.source import Source
from mitables.design.bases import Line
from mitables.design.learning import learn_curve
from mitables.design.predictor import Predictor, numbers_of
from mitables.errors import DataError, FormulaError
from mitables.formula.expressions import Transform, Variable, columns_in
from mitables.formula.formula import Formula
from mitables.formula.functions import BASES
from mitables.formula.names import Names
from mitables.formula.terms import Factor, Term
from mitables.kernels.jit import Array
from mitables.tables.cells import Cells, number_cells

COVARIATE = "covariate"  # the function of a factor whose one option is a Covariate


@dataclass(frozen=True, order=True)
class Covariate:
    """Two are equal if they have the same label and the same values."""

    label: str
    digest: bytes
    predictor: Predictor = field(compare=False)
    values: Array = field(compare=False)  # shaped as the table, and zero in the impossible cells

    @classmethod
    def of(cls, predictor: Predictor, values: Array) -> "Covariate":
        values = np.ascontiguousarray(values)
        return cls(predictor.label, hashlib.sha256(values.data).digest(), predictor, values)

    def factor(self, axes: tuple[int, ...]) -> Factor:
        """As a factor of a term. The axes are those that it varies with."""
        return Factor(axes, COVARIATE, ((COVARIATE, self),))


def covariate_of(factor: Factor) -> Covariate | None:
    return dict(factor.options).get(COVARIATE)


def has_covariate(term: Term) -> bool:
    return any(factor.function == COVARIATE for factor in term)


def transposed(factor: Factor, order: list[int]) -> Factor:
    """The factor on a table whose axes are these of its own."""
    axes = tuple(map(order.index, factor.columns))
    if covariate := covariate_of(factor):
        moved = Covariate.of(covariate.predictor, covariate.values.transpose(order))
        return moved.factor(tuple(sorted(axes)))
    return Factor(axes, factor.function)


@dataclass(frozen=True, eq=False)
class Properties:
    """What the data told of the cells, beside their counts."""

    columns: Mapping[Hashable, Values] = field(default_factory=dict)  # a value for each listed cell
    listed: Array = field(default_factory=lambda: np.empty(0, np.int64))  # flat, and in order
    linear: frozenset[Hashable] = frozenset()  # the dimensions whose bare name is their number
    offsets: tuple[str, ...] = ()  # as a formula writes them
    offset_columns: tuple[Hashable, ...] = ()
    summed: tuple[Hashable, ...] = ()  # the columns that were summed over


@dataclass(frozen=True, eq=False)
class CellReader:
    """Reads a formula's factors on the possible cells. As in `glm`, each cell counts once."""

    cells: Cells
    allowed: Array
    properties: Properties

    @property
    def names(self) -> Names:
        known = [*self.cells.names, *self.properties.columns, *self.properties.summed]
        return Names(list(dict.fromkeys([*known, *self.properties.offset_columns])))

    def check_offsets(self, formula: Formula) -> None:
        """A formula that edits a model may repeat its offset, and no more."""
        written = {self._variable(c, formula, self.names).code for c in formula.offsets}
        if formula.removed_offsets or not written <= set(self.properties.offsets):
            raise FormulaError("A model keeps the offset that it has. For another, call loglin.")

    def factor(self, factor: Factor, formula: Formula, names: Names) -> Factor:
        """A factor of a formula that was resolved against `names`, as one on the table's axes."""
        variables = [self._variable(column, formula, names) for column in factor.columns]
        first, dimensions = variables[0], self.cells.names
        is_line = not factor.function and first.name in self.properties.linear
        is_curve = factor.function in BASES
        if all(each.name in dimensions for each in variables) and not (is_line or is_curve):
            axes = tuple(dimensions.index(each.name) for each in variables)
            return Factor(axes, "" if factor.function == "C" else factor.function)
        label = formula.labels.get(factor, first.code)
        if len(variables) > 1:
            raise FormulaError(f"{label} takes two of the table's dimensions, and no covariate.")
        if factor.function == "score":
            first = Variable(label, Transform("score", (first.expression,)))
        predictor, values = self._learn(factor, first, label)
        spread = np.zeros(self.allowed.size, float if values.dtype.kind == "f" else np.int64)
        spread[self.allowed] = values
        covariate = Covariate.of(predictor, spread.reshape(self.cells.shape))
        return covariate.factor(self._axes_behind(values))

    def values(self, variable: Variable) -> Values:
        """On the possible cells."""
        rows = np.flatnonzero(self.allowed)
        labels = list(dict.fromkeys(columns_in(variable.expression)))
        columns = {place: self._column(name, rows) for place, name in enumerate(labels)}
        source = Source(ComputedFrame(labels, rows.size, columns), Names(labels))
        return values_of(learn(source, [variable])[0], source)

    def _variable(self, position: int, formula: Formula, names: Names) -> Variable:
        width = len(names.labels)
        if position < width:
            return Variable.of_column(names.labels[position])
        derived = formula.derived[position - width]
        is_stored = derived.name in self.properties.columns
        return Variable.of_column(derived.name) if is_stored else derived

    def _column(self, name: Hashable, rows: Array) -> Values:
        if name in self.cells.names:
            axis = self.cells.names.index(name)
            return Coded(np.unravel_index(rows, self.cells.shape)[axis], self.cells.scales[axis])
        if name not in self.properties.columns:
            raise FormulaError(
                f"The model's table was summed over {name!r}. To use that column, call loglin."
            )
        listed = self.properties.listed
        if (absent := np.setdiff1d(rows, listed)).size:
            raise DataError(
                f"Column {name!r} is a property of the cells, but it is unknown for the cell "
                f"{cell_name(self.cells, absent[0])}, which has no complete row. Add that row, "
                "with its count of 0, or list the cell in structural_zeros. If the column is a "
                "variable of the table, pass the table that xtabs makes."
            )
        return take(self.properties.columns[name], np.searchsorted(listed, rows))

    def _learn(self, factor: Factor, variable: Variable, label: str) -> tuple[Predictor, Array]:
        raw = self.values(variable)
        numbers = numbers_of(label, raw) if factor.function in BASES else as_numbers(raw)
        if numbers is None or factor.function == "C":
            codes, scale = read_column(variable.name, raw, as_levels=True)
            assert scale is not None
            return Predictor.of_levels(variable, label, codes, scale, None)
        if np.isnan(numbers).any():
            raise DataError(f"The covariate {label} is missing for some cells. Give each a value.")
        curve = learn_curve(factor, label, numbers, None) if factor.function in BASES else Line()
        return Predictor.of_numbers(variable, label, numbers, None, curve)

    def _axes_behind(self, values: Array) -> tuple[int, ...]:
        """The axes that determine these values of the possible cells, with none to spare."""
        codes = np.array(np.unravel_index(np.flatnonzero(self.allowed), self.cells.shape))
        axes = list(range(len(codes)))
        for axis in range(len(codes)):
            others = [other for other in axes if other != axis]
            keys, examples = number_cells(codes, others, self.cells.sizes)
            if np.array_equal(values, values[examples][keys]):
                axes = others
        return tuple(axes)


def cell_name(cells: Cells, cell: int | np.integer) -> str:
    places = zip(cells.names, cells.scales, np.unravel_index(cell, cells.sizes), strict=True)
    return ", ".join(f"{name}={scale.levels[code]!r}" for name, scale, code in places)

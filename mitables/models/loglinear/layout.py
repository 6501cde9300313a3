"""From a formula's variables to the table that they make, and the properties of its cells."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from mitables.data.column import read_column
from mitables.data.dataset import Dataset
from mitables.data.frames import Coded, Values, take
from mitables.data.layouts import MOST_VARIABLES, row_name_columns
from mitables.data.scale import MOST_NUMERIC_LEVELS
from mitables.errors import DataError, FormulaError, listing
from mitables.formula.expressions import columns_in
from mitables.formula.functions import BASES
from mitables.formula.names import quote
from mitables.formula.terms import Factor
from mitables.kernels.jit import Array
from mitables.models.loglinear.covariates import Properties
from mitables.models.loglinear.dimensions import Listing, PossibleAxis, Subset
from mitables.models.loglinear.exposure import Zero, impossible_cells
from mitables.tables.cells import Cells

MOST_CELLS = 20_000_000


class Layout:
    """Variables are known by their position in the formula: the columns, then those derived."""

    def __init__(self, dataset: Dataset, zeros: Sequence[Zero]) -> None:
        self._dataset, self._zeros = dataset, zeros
        self._query, self._side = dataset.query, dataset.formula.right
        self._width = len(dataset.query.source.names.labels)
        self._factors = {factor for term in self._side.terms for factor in term}
        self.lists_counts = dataset.origin.freq is not None and not dataset.source.settled
        self._exposed = self.lists_counts and bool(dataset.formula.offsets)
        if not self._side.columns:
            text = dataset.formula.text
            raise FormulaError(f'{text!r} names no variables. Write it as "~ a + b".')
        self._candidates = {position: self._candidate(position) for position in self._positions()}
        self._axes = self._dimensions()
        self._check_continuous()
        self.cells = self._tabulate([self._candidates[position] for position in self._axes])

    @cached_property
    def row_cells(self) -> Array:
        """The flat position of each row's cell."""
        codes = tuple(self._candidates[position].codes for position in self._axes)
        return np.asarray(np.ravel_multi_index(codes, self.cells.shape))

    def properties(self) -> Properties:
        """Columns that the formula does not use are kept too, for `update` to add."""
        dataset = self._dataset
        offsets = [dataset.variable(self._query.place_of[c]) for c in dataset.formula.offsets]
        linear = [self._candidates[p].name for p in self._axes if self._is_linear(p)]
        unused = [column for column in self._unused if column not in self._query.inputs]
        found = Properties(
            linear=frozenset(linear),
            offsets=tuple(each.code for each in offsets),
            offset_columns=tuple(name for each in offsets for name in columns_in(each.expression)),
        )
        if not self.lists_counts:
            return replace(found, summed=tuple(dataset.source.labels(unused)))
        others = [each for p, each in self._candidates.items() if p not in self._axes]
        if not others and not self._unused:
            return found
        listed, rows = np.unique(self.row_cells, return_index=True)
        columns: dict[Hashable, Values] = {
            each.name: Coded(each.codes[rows], each.scale) for each in others
        }
        if self._query.source.lazy or listed.size < dataset.source.length:
            found = replace(found, summed=tuple(dataset.source.labels(unused)))
        elif len(self._unused) <= MOST_VARIABLES:
            for column in self._unused:
                with suppress(DataError):  # such as a column of lists, which no formula can use
                    name = dataset.source.names.labels[column]
                    columns[name] = take(dataset.source.column(column), rows)
        return replace(found, columns=columns, listed=listed)

    @property
    def _unused(self) -> list[int]:
        source = self._query.source
        taken = {*self._candidates, source.count_column, *row_name_columns(source.names)}
        if (sampling := self._query.sampling) is not None:
            taken.update(map(source.names.position, sampling.design.columns))
        return [column for column in range(self._width) if column not in taken]

    def _inputs(self, position: int) -> set[int]:
        expression = self._query.formula.derived[position - self._width].expression
        return set(map(self._query.source.names.position, columns_in(expression)))

    def _holds_numbers(self, position: int) -> bool:
        scale = self._dataset.encoded.scales[self._query.place_of[position]]
        return scale is None or (scale.numeric and position not in self._side.categorical)

    def _positions(self) -> list[int]:
        """The variables that could be dimensions. A transform of such is computed from them.

        A number brings in the columns behind it. Labels, as of cut(), stand in for theirs.
        """
        encoded, place_of = self._dataset.encoded, self._query.place_of
        plain = {column for column in self._side.columns if column < self._width}
        binned = {c for c in plain if (scale := encoded.scales[place_of[c]]) and scale.binning}
        derived = [column for column in self._side.columns if column >= self._width]
        for position in filter(self._holds_numbers, derived):
            plain |= self._inputs(position)
        computed = {p for p in derived if self._inputs(p) <= plain - binned}
        return sorted(plain.union(derived) - (computed - self._paired))

    @cached_property
    def _paired(self) -> set[int]:
        return {c for factor in self._factors if len(factor.columns) > 1 for c in factor.columns}

    def _candidate(self, position: int) -> PossibleAxis:
        encoded, source = self._dataset.encoded, self._dataset.source
        name, place = source.names.labels[position], self._query.place_of.get(position)
        scale = None if place is None else encoded.scales[place]
        if place is None or scale is None:
            codes, scale = read_column(name, source.column(position), as_levels=True)
            assert scale is not None
        else:
            codes = encoded.column(place)
        as_factor = position in self._side.categorical
        is_many = scale.numeric and len(scale.known_levels) > MOST_NUMERIC_LEVELS
        return PossibleAxis(
            name,
            codes,
            scale,
            continuous=is_many and not (as_factor or scale.clock or source.settled),
            required=position in self._paired or any(name in zero for zero in self._zeros),
            as_factor=as_factor,
            main_effect=(Factor((position,)),) in self._side.terms,
        )

    def _dimensions(self) -> list[int]:
        """Cases and a Table have no row for an empty cell, so no column can be its property."""
        if not self.lists_counts:
            return list(self._candidates)
        axes = self._choose(self._candidates)
        if any(map(self._is_unplaced, axes)) and not self._query.source.lazy:
            axes = self._with_unused_columns() or axes
        self._check_not_regression(axes)
        if self._exposed or len(axes) < len(self._candidates):
            for position in set(axes) - self._paired:
                self._candidates[position] = _without_unused_levels(self._candidates[position])
        return axes

    def _choose(self, candidates: Mapping[int, PossibleAxis]) -> list[int]:
        positions, offered = list(candidates), list(candidates.values())

        def explained(choice: Subset) -> bool:
            if not self._zeros or rows.cells_in(choice) > MOST_CELLS:
                return False
            chosen = [offered[place] for place in choice]
            known = impossible_cells(self._tabulate(chosen), self._zeros)
            known[tuple(each.codes for each in chosen)] = True
            return bool(known.all())

        assert self._dataset.weights is not None
        rows = Listing(offered, self._dataset.weights)
        return [positions[place] for place in rows.dimensions(self._exposed, explained)]

    def _is_unplaced(self, position: int) -> bool:
        """Whether this dimension is a measurement with a value of its own in most rows."""
        candidate = self._candidates[position]
        return candidate.continuous and 2 * candidate.scale.size > candidate.codes.size

    def _with_unused_columns(self) -> list[int] | None:
        """The dimensions, if columns that the formula leaves out tell the measured cells apart."""
        if len(self._unused) > MOST_VARIABLES:
            return None
        wider = dict(self._candidates)
        for column in self._unused:
            with suppress(DataError):  # such as a column of lists
                wider[column] = self._candidate(column)
        wider = {
            p: c for p, c in sorted(wider.items()) if p in self._candidates or not c.continuous
        }
        axes = self._choose(wider)
        if any(wider[position].continuous for position in axes):
            return None
        self._candidates |= {position: wider[position] for position in axes}
        return axes

    def _check_not_regression(self, axes: Sequence[int]) -> None:
        """Rows that each have their own measurement may be all there is, or a table's few cases."""
        cells = np.prod([self._candidates[position].scale.size for position in axes], dtype=float)
        if self._exposed or cells < 2 * self._dataset.source.length:
            return
        for position in filter(self._is_unplaced, axes):
            name = self._candidates[position].name
            raise DataError(
                f"Column {name!r} is continuous, and no other columns say which cell each row is. "
                "For a Poisson regression on the rows, add a column of text that names each row. "
                f"For a table, pass bins={{{name!r}: 4}}, or tabulate C({quote(name)}) with xtabs."
            )

    def _is_linear(self, position: int) -> bool:
        """Whether a dimension's bare name is its number, as beside its own square."""
        candidate = self._candidates[position]
        if not candidate.is_number:
            return False
        if candidate.continuous and self._exposed:
            return True
        for (column, *_), function, _ in (term[0] for term in self._side.terms if len(term) == 1):
            if column == position and function in BASES:
                return True
            is_transform = column >= self._width and self._inputs(column) == {position}
            if is_transform and self._holds_numbers(column):
                return True
        return False

    def _check_continuous(self) -> None:
        for position in self._axes:
            candidate = self._candidates[position]
            is_bare = Factor((position,)) in self._factors
            if candidate.continuous and is_bare and not self._is_linear(position):
                name = candidate.name
                raise DataError(
                    f"Column {name!r} is continuous ({len(candidate.scale.known_levels):,} "
                    "distinct values), and is not a property of the cells of a frame of counts. "
                    f"Pass bins={{{name!r}: 4}} to cut it, or write C({quote(name)}) to keep every "
                    f"value as a level, or score({quote(name)}) for a trend over those levels."
                )

    def _tabulate(self, chosen: Sequence[PossibleAxis]) -> Cells:
        names, scales = [each.name for each in chosen], [each.scale for each in chosen]
        size = np.prod([scale.size for scale in scales], dtype=float)
        if size > MOST_CELLS or len(chosen) > MOST_VARIABLES:
            raise DataError(
                f"The table of {listing(names)} is too large to fit: it has {size:,.0f} cells, and "
                f"the limit is {MOST_CELLS:,} (or {MOST_VARIABLES} variables). Drop variables or "
                "merge levels. mi_test and two_step_test need only the occupied cells."
            )
        codes = np.array([each.codes for each in chosen])
        return Cells.count(names, scales, codes, self._dataset.weights, self._dataset.origin)


def _without_unused_levels(candidate: PossibleAxis) -> PossibleAxis:
    used, codes = np.unique(candidate.codes, return_inverse=True)
    scale = candidate.scale.subset(used.tolist())
    return replace(candidate, codes=codes.astype(candidate.codes.dtype), scale=scale)

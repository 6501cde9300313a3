"""A column of the user's, the values to set it to, and what its predictors then become."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from mitables.data.column import as_numbers, clock_of, read_column
from mitables.data.computed import ComputedFrame
from mitables.data.frames import Coded, Values, take
from mitables.data.precision import EXACT_INTEGERS
from mitables.data.scale import MOST_NUMERIC_LEVELS
from mitables.data.source import Source
from mitables.design.bases import Levels
from mitables.design.predictor import Predictor
from mitables.errors import DataError, MitablesError, listing, suggestion
from mitables.formula.expressions import Column, Expression, Transform, Variable, columns_in
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.models.sample import Sample

Stated: TypeAlias = Hashable | Iterable[Hashable]  # the values asked of one column

GRID_POINTS = 41


class Spacing(Enum):
    """The default values of a number that has many."""

    GRID = auto()
    PAIR = auto()  # the lower and upper quartiles
    QUARTILES = auto()


@dataclass(frozen=True, eq=False)
class Focus:
    name: Hashable
    values: Sequence[Hashable]  # as they are shown
    fixed: Mapping[int, Array]  # by place, each value of a predictor that needs nothing else
    joint: Mapping[int, Predictor] = field(default_factory=dict)  # those that need others too
    column: Values | None = None  # the values, as those read them
    is_number: bool = False
    notes: Sequence[str] = ()

    @property
    def places(self) -> set[int]:
        return {*self.fixed, *self.joint}


def inputs_of(predictor: Predictor) -> list[Hashable]:
    return list(dict.fromkeys(columns_in(predictor.variable.expression)))


def source_of(columns: Mapping[Hashable, Values], length: int) -> Source:
    frame = ComputedFrame(list(columns), length, dict(enumerate(columns.values())))
    return Source(frame, Names(frame.labels))


def variable_named(sample: Sample, name: Hashable, is_stated: bool) -> Variable:
    """A column; or the term computed from it, if its values are neither held nor stated."""
    predictors = sample.design.predictors
    known: dict[Hashable, Variable] = {}
    for each in predictors:
        first, *others = inputs_of(each)
        is_held = not others and first in sample.inputs
        variable = Variable.of_column(first) if is_held else each.variable
        known |= dict.fromkeys([each.label, each.name], variable)
    columns = list(dict.fromkeys(column for each in predictors for column in inputs_of(each)))
    for column in columns:
        users = {each.variable for each in predictors if column in inputs_of(each)}
        is_alone = all(set(columns_in(each.expression)) == {column} for each in users)
        if column in sample.inputs or (is_stated and is_alone):
            known[column] = Variable.of_column(column)
        elif len(users) == 1:
            known[column] = users.pop()
    spelt = {str(key).strip(): variable for key, variable in known.items()}
    found = spelt.get(str(name).strip())
    if found is None:
        offered = [column for column in columns if column in known] or list(known)
        remedy = suggestion(name, offered) if offered else "It has no terms."
        raise MitablesError(f"{name!r} is not among the model's predictors. {remedy}")
    if any(found.name in columns_in(offset.expression) for offset in sample.design.offsets):
        raise MitablesError(
            f"{name!r} is also in an offset, which stays as observed. Use predict() on rows with "
            "the values that you want."
        )
    return found


def focus_on(sample: Sample, variable: Variable, at: Stated, spacing: Spacing) -> Focus:
    """`at` is the values that were asked for, or None."""
    name = variable.name
    users = {}
    for place, each in enumerate(sample.design.predictors):
        expression = _as_input(each.variable.expression, variable)
        if name in columns_in(expression):
            users[place] = replace(each, variable=Variable(each.name, expression))
    asked = None if at is None else _as_column(name, at)
    (place, first), *others = users.items()
    if first.is_factor and inputs_of(first) == [name] and not others:
        return _on_levels(name, place, first, asked)
    plain = [p for p, each in users.items() if each.variable.expression == Column(name)]
    own = next((sample.rows.values[p] for p in plain if not users[p].is_factor), None)
    observed = sample.inputs.get(name, own)
    numbers = None if observed is None else as_numbers(observed)
    notes: list[str] = []
    column: Values
    if observed is None:
        assert asked is not None
        column = asked.to_numpy()
        values = asked.tolist()
    elif numbers is None:
        column = _known_labels(name, observed, sample.row_weights, asked)
        values = [column.scale.levels[code] for code in column.codes]
    else:
        column, notes = _chosen_numbers(name, numbers, sample.row_weights, asked, spacing)
        clock = clock_of(observed)
        values = list(clock.column(column)) if clock else _as_shown(column)
    source = source_of({name: column}, len(values))
    fixed = {p: _seen(each, source) for p, each in users.items() if len(inputs_of(each)) == 1}
    joint = {place: each for place, each in users.items() if place not in fixed}
    return Focus(name, values, fixed, joint, column, numbers is not None, notes)


def _as_shown(numbers: Array) -> list[float]:
    """Whole numbers lose their decimals."""
    is_whole = (numbers % 1 == 0) & (np.abs(numbers) < EXACT_INTEGERS)
    return (numbers.astype(np.int64) if is_whole.all() else numbers).tolist()


def _as_column(name: Hashable, at: Stated) -> pd.Series:
    asked = pd.Series(list(at) if isinstance(at, Iterable) and is_list_like(at) else [at])
    if asked.empty or asked.isna().any():
        raise MitablesError(f"at= needs one or more values of {name!r}, and none that is missing.")
    return asked.drop_duplicates()


def _on_levels(name: Hashable, place: int, factor: Predictor, asked: pd.Series | None) -> Focus:
    """The column acts only through these levels, so they stand for it."""
    assert isinstance(factor.basis, Levels)
    scale = factor.basis.scale
    if asked is None:
        notes = [] if factor.name == name else [f"{name} shows the levels of {factor.name}."]
        return Focus(name, scale.levels, {place: np.arange(scale.size)}, notes=notes)
    spelt = {str(level): code for code, level in enumerate(scale.levels)}
    if all(isinstance(value, str) and value in spelt for value in asked):
        codes = np.array([spelt[value] for value in asked])
    else:
        codes = _seen(factor, source_of({name: asked.to_numpy()}, len(asked)))
    return Focus(name, asked.tolist(), {place: codes})


def _as_input(expression: Expression, variable: Variable) -> Expression:
    """The expression, with the variable read as a column wherever it occurs."""
    if expression == variable.expression:
        return Column(variable.name)
    if not isinstance(expression, Transform):
        return expression
    operands = tuple(_as_input(each, variable) for each in expression.operands)
    return replace(expression, operands=operands)


def _seen(predictor: Predictor, source: Source) -> Array:
    values, _, strangers = predictor.encode(source)
    if strangers:
        basis = predictor.basis
        known = f" It has {listing(basis.scale.levels)}." if isinstance(basis, Levels) else ""
        raise DataError(f"The fit never saw {listing(strangers)} in {predictor.name!r}.{known}")
    return values


def _known_labels(
    name: Hashable, observed: Values, weights: Array, asked: pd.Series | None
) -> Coded:
    codes, scale = read_column(name, take(observed, np.flatnonzero(weights)), as_levels=True)
    assert scale is not None
    present = {str(scale.levels[code]): code for code in np.unique(codes)}
    wanted = list(present if asked is None else map(str, asked))
    if strangers := [label for label in wanted if label not in present]:
        raise DataError(
            f"The fit never saw {listing(strangers)} in {name!r}. It has {listing(present)}."
        )
    return Coded(np.array([present[label] for label in wanted]), scale)


def _chosen_numbers(
    name: Hashable, numbers: Array, weights: Array, asked: pd.Series | None, spacing: Spacing
) -> tuple[Array, list[str]]:
    """The values, and what to say of them."""
    known = np.isfinite(numbers) & (weights > 0)
    distinct, codes = np.unique(numbers[known], return_inverse=True)
    low, high = distinct[[0, -1]]
    if asked is not None:
        chosen = as_numbers(asked.to_numpy(float if asked.dtype == bool else None))
        if chosen is None or not np.isfinite(chosen).all():
            raise DataError(f"{name!r} is a number, so at= cannot be {listing(asked)}.")
        if chosen.min() < low or chosen.max() > high:
            return chosen, [f"Some values of {name} lie outside the data, so are extrapolated."]
        return chosen, []
    if distinct.size <= (2 if spacing is Spacing.PAIR else MOST_NUMERIC_LEVELS):
        return distinct, []
    if spacing is Spacing.GRID:
        return np.linspace(low, high, GRID_POINTS), []
    running = np.cumsum(np.bincount(codes, weights[known]))
    shares = (running / running[-1]).round(12)  # so that the scale of the weights cannot matter
    quartiles = distinct[np.searchsorted(shares, [0.25, 0.5, 0.75])]
    if spacing is Spacing.QUARTILES:
        return np.unique(quartiles), [f"{name} is at its quartiles; at= states other values."]
    pair = quartiles[[0, -1]]
    words = "upper quartile against its lower"
    if pair[0] == pair[1]:
        pair = np.array([low, high])
        words = "greatest value against its least"
    return pair, [f"{name} is at its {words}; at= states other values."]

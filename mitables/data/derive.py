"""Give a source the variables that its formula derives, and the response that cbind() makes."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from mitables.data.column import as_numbers
from mitables.data.computed import ComputedFrame
from mitables.data.frames import Coded, Values, take
from mitables.data.labelled import labelled
from mitables.data.scale import Scale, code_type
from mitables.data.source import Source
from mitables.data.transforms import Evaluation
from mitables.data.weights import ROUNDING
from mitables.errors import DataError, listing
from mitables.formula.expressions import Column, Transform, Variable, columns_in
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.summary import counted, in_words

SHOWN_ROWS = 5


def learn(source: Source, variables: Sequence[Variable]) -> tuple[Variable, ...]:
    """As in R, each learns from all the rows where it has a value, whatever others lack."""
    return tuple(
        variable._replace(expression=Evaluation(variable.name, source).learn(variable.expression))
        for variable in variables
    )


def values_of(variable: Variable, source: Source, needed: Sequence[int] = ()) -> Values:
    """A variable on these rows. A row that lacks a `needed` column will go, so it may be faulty."""
    if isinstance(variable.expression, Column):
        return source.column(source.names.position(variable.name))
    evaluation = Evaluation(variable.name, source)
    values = evaluation.result(variable.expression)
    faulty = evaluation.faulty
    if source.weights is not None:
        faulty &= source.weights > 0
    for column in needed if faulty.any() else ():
        faulty &= labelled(source.column(column)).codes >= 0
    if faulty.any():
        raise DataError(
            f"{variable.name} has no finite value in {_where(variable, source, faulty)}. Leave "
            "those rows out, or change the term."
        )
    return values


def with_derived(source: Source, variables: Sequence[Variable], needed: Sequence[int]) -> Source:
    """The source, with these variables after its own columns. cbind() waits to be `stacked`."""
    if not variables:
        return source
    columns = {
        position: values_of(variable, source, needed)
        for position, variable in enumerate(variables, len(source.names.labels))
        if not _is_bound(variable)
    }
    labels = [*source.names.labels, *(variable.name for variable in variables)]
    frame = ComputedFrame(labels, len(source.frame), columns, source.frame)
    return replace(source, frame=frame, names=Names(labels))


def stacked(source: Source, response: int, outcomes: Sequence[int], used: Sequence[int]) -> Source:
    """A row for each row and each class of a cbind(), weighted by that class's count."""
    term, classes = source.names.labels[response], source.labels(outcomes)
    counts = np.column_stack([_counts(term, source, column) for column in outcomes])
    unknown = np.isnan(counts).any(axis=1)
    rows = np.repeat(np.arange(source.length), len(classes))
    codes = np.tile(np.arange(len(classes)), source.length)
    scale = Scale.of_labels([str(name).strip() for name in classes])
    if unknown.any():
        codes, scale = np.where(unknown[rows], len(classes), codes), scale.with_missing()
    columns = {c: take(source.column(c), rows) for c in used if c != response}
    columns[response] = Coded(codes.astype(code_type(scale.size)), scale)
    frame = ComputedFrame(list(source.names.labels), rows.size, columns)
    weights = np.nan_to_num(counts).ravel()
    if source.weights is not None:
        weights *= source.weights[rows]
    return replace(source, frame=frame, copies=len(classes)).weighted(weights, str(term))


def _is_bound(variable: Variable) -> bool:
    return isinstance(variable.expression, Transform) and variable.expression.function == "cbind"


def _counts(term: Hashable, source: Source, column: int) -> Array:
    name, values = source.names.labels[column], source.column(column)
    counts = as_numbers(values)
    if counts is None:
        raise DataError(
            f"{term} takes counts, but {name!r} has {listing(labelled(values).distinct, 3)}."
        )
    # A difference such as n - p * n is zero but for rounding.
    counts = np.where(np.abs(counts) < 1e4 * ROUNDING, 0, counts)
    if (faulty := (counts < 0) | np.isinf(counts)).any():
        where = _where(Variable.of_column(name), source, faulty)
        raise DataError(
            f"{term} has a count that is negative or infinite in {where}. Events cannot "
            "outnumber trials: correct those rows."
        )
    return counts


def _where(variable: Variable, source: Source, marked: Array) -> str:
    """The marked rows, and what the variable's columns hold in the first of them."""
    rows, held = np.flatnonzero(marked), []
    for name in dict.fromkeys(columns_in(variable.expression)):
        column = labelled(take(source.column(source.names.position(name)), rows[:1]))
        if column.codes[0] >= 0:
            value = column.distinct[column.codes[0]]
            held.append(f"{str(name).strip()} is {f'{value:g}' if type(value) is float else value}")
    if source.index is None:
        return f"the rows where {in_words(held)}"
    labels = listing(source.index[source.rows[rows]].tolist(), SHOWN_ROWS)
    return f"{counted(rows.size, 'row')} ({labels}); in the first, {in_words(held)}"

"""Compute a formula's expressions on rows. What a function learns, it keeps for any later rows.

A value is an array of floats, in which NaN is missing, or a column of labels.
"""

import operator
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from mitables.data import recoding
from mitables.data.column import as_numbers, clock_of, read_column
from mitables.data.frames import Coded, Values
from mitables.data.source import Source
from mitables.errors import DataError, listing
from mitables.formula.expressions import Column, Constant, Expression, Transform, columns_in
from mitables.kernels.jit import Array

_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "minus": np.negative,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "pmax": np.maximum,
    "pmin": np.minimum,
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


class Evaluation:
    """One term on the rows of a source. `faulty` marks those where it has no finite value."""

    def __init__(self, term: Hashable, source: Source) -> None:
        self._term = term
        self._source = source
        self.faulty = np.zeros(source.length, bool)

    def result(self, expression: Expression) -> Array | Coded:
        """The term's values, which are missing where they are faulty."""
        value = self._value(expression)
        if isinstance(value, Coded):
            return value
        value = np.asarray(value)
        self.faulty |= np.isinf(value)
        return np.where(self.faulty, np.nan, value)

    def learn(self, expression: Expression) -> Expression:
        """The expression, with all that depends on these rows written into it as options."""
        if not isinstance(expression, Transform):
            return expression
        call = replace(expression, operands=tuple(map(self.learn, expression.operands)))
        first, weights = call.operands[0], self._source.weights
        match call.function:
            case "scale":
                return _learn_scale(call, self._finite(first), weights, self._term)
            case "cut":
                call = recoding.learn_cut(call, self._finite(first), weights, self._term)
                return call.with_options(clock=clock_of(self._value(first)))
            case "relevel" | "factor" | "score":
                return recoding.learn_levels(call, self._labels(first), self._term)
            case "in" if self._as_numbers(first) is None:
                recoding.codes_of(call.option("values"), self._labels(first).scale, self._term)
            case function if function in _COMPARISONS:
                return self._learn_comparison(call)
        return call

    def _learn_comparison(self, call: Transform) -> Transform:
        """A comparison of labels with a constant becomes the list of the labels that pass."""
        (first, second), function = call.operands, call.function
        if isinstance(first, Constant):
            first, second, function = second, first, _MIRRORED[function]
        if not isinstance(second, Constant):
            return call
        if self._as_numbers(first) is not None:
            number = recoding.as_number(second.value, self._term, clock_of(self._value(first)))
            return Transform(function, (first, Constant(number)))
        scale = self._labels(first).scale
        (code,) = recoding.codes_of([second.value], scale, self._term)
        if function in ("==", "!="):
            equal = Transform("is", (first,)).with_options(values=(scale.levels[code],))
            return equal if function == "==" else Transform("not", (equal,))
        if scale.scores is None:
            raise DataError(
                f"{self._term} compares labels that have no order. Make the column an ordered "
                "categorical, or use == or %in%."
            )
        scored, bound = zip(scale.known_levels, scale.scores, strict=False), scale.scores[code]
        passing = tuple(level for level, score in scored if _COMPARISONS[function](score, bound))
        return Transform("is", (first,)).with_options(values=passing)

    def _value(self, expression: Expression) -> Values:
        if isinstance(expression, Column):
            return self._source.column(self._source.names.position(expression.name))
        if isinstance(expression, Constant):
            return np.full(self._source.length, recoding.as_number(expression.value, self._term))
        function, (first, *_) = expression.function, expression.operands
        if function in _ARITHMETIC:
            return self._arithmetic(expression)
        if function in _COMPARISONS:
            return self._compare(expression)
        match function:
            case "&" | "|" | "not":
                return recoding.logical(
                    _connect(function, *map(self._numbers, expression.operands))
                )
            case "in" | "is":
                member = recoding.among(self._labels(first), expression.option("values"))
                return recoding.logical(np.nan_to_num(member) if function == "in" else member)
            case "scale":
                centred = self._finite(first) - expression.option("center")
                return centred / expression.option("scale")
            case "cut":
                return recoding.cut(expression, self._numbers(first), self._term)
            case "score":
                return recoding.scores(expression, self._labels(first), self._term)
        return recoding.reordered(expression, self._labels(first), self._term)

    def _arithmetic(self, call: Transform) -> Array:
        operands = [self._numbers(operand) for operand in call.operands]
        with np.errstate(all="ignore"):
            result = _ARITHMETIC[call.function](*operands)
        if base := call.option("base"):
            result /= np.log(base)
        missing = np.isnan(operands).any(axis=0)
        self.faulty |= np.isnan(result) & ~missing
        return np.where(missing, np.nan, result)

    def _compare(self, call: Transform) -> Coded:
        first, second = map(self._as_numbers, call.operands)
        if first is None and second is None and call.function in ("==", "!="):
            first, second = recoding.on_one_scale(*map(self._labels, call.operands))
        elif first is None or second is None:
            first, second = map(self._numbers, call.operands)
        truth = _COMPARISONS[call.function](first, second)
        return recoding.logical(np.where(np.isnan(first) | np.isnan(second), np.nan, truth))

    def _labels(self, expression: Expression) -> Coded:
        name = expression.name if isinstance(expression, Column) else self._term
        codes, scale = read_column(name, self._value(expression), as_levels=True)
        assert scale is not None
        return Coded(codes, scale)

    def _as_numbers(self, expression: Expression) -> Array | None:
        value = self._value(expression)
        numbers = as_numbers(value)
        if numbers is not None:
            return numbers
        return recoding.truth_values(
            value if isinstance(value, Coded) else self._labels(expression)
        )

    def _numbers(self, expression: Expression) -> Array:
        numbers = self._as_numbers(expression)
        if numbers is None:
            levels = listing(self._labels(expression).scale.known_levels, 3)
            raise DataError(
                f"{self._term} needs numbers, but {listing(columns_in(expression))} gives labels, "
                f"such as {levels}. Convert the column with pd.to_numeric."
            )
        return numbers

    def _finite(self, expression: Expression) -> Array:
        numbers = self._numbers(expression)
        self.faulty |= np.isinf(numbers)
        return np.where(np.isinf(numbers), np.nan, numbers)


def learns(expression: Expression) -> bool:
    """Whether it may depend on other rows than its own."""
    if not isinstance(expression, Transform):
        return False
    row_by_row = expression.function in _ARITHMETIC or expression.function == "cbind"
    return not row_by_row or any(map(learns, expression.operands))


def _connect(function: str, first: Array, second: Array | None = None) -> Array:
    """R's logic of three values: FALSE & NA is FALSE, and TRUE | NA is TRUE."""
    if second is None:
        return np.where(np.isnan(first), np.nan, first == 0)
    both = np.sign(np.abs([first, second]))
    deciding = float(function == "|")
    return np.where((both == deciding).any(axis=0), deciding, both.mean(axis=0))


def _learn_scale(
    call: Transform, numbers: Array, weights: Array | None, term: Hashable
) -> Transform:
    known = ~np.isnan(numbers)
    values = numbers[known]
    counts = np.ones(values.size) if weights is None else weights[known]
    center, scale = call.option("center", True), call.option("scale", True)
    with np.errstate(all="ignore"):
        if isinstance(center, bool):
            center = float(counts @ values / counts.sum()) if center else 0.0
        if isinstance(scale, bool):
            variance = counts @ (values - center) ** 2 / (counts.sum() - call.option("ddof", 1))
            scale = float(np.sqrt(variance)) if scale else 1.0
    if not (np.isfinite([center, scale]).all() and abs(scale) > 1e-14 * abs(center)):
        raise DataError(
            f"{term} has no finite value, since its numbers have no spread to divide by."
        )
    return call.with_options(center=center, scale=scale)

"""From syntax to expressions: find each column, and check each call against the closed list."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from mitables.errors import DataError, FormulaError, listing, suggestion
from mitables.formula.expressions import Column, Constant, Expression, Transform
from mitables.formula.functions import (
    BASES,
    CONSTANTS,
    MOST_INTERVALS,
    SIGNATURES,
    SPELLINGS,
)
from mitables.formula.names import Names, quote
from mitables.formula.syntax import (
    COMPARISONS,
    Chain,
    Dot,
    FunctionCall,
    Literal,
    Name,
    Node,
    Prefixed,
    error_at,
    parse,
)

MOST_OPERATORS = 100  # in one transform, whose tree is as deep as its sum is long
_WHOLE_TERMS = (*BASES, "offset", "symm", "diag")

# What R's survival package writes as terms.
DESIGN_FUNCTIONS = {
    "strata": "To condition on matched sets z, write y ~ x | z.",
    "cluster": "For repeated measures, pass survey=mt.Survey(cluster=...).",
}


class NoColumnError(FormulaError, DataError):
    """A formula names a column that the data lack. Either may be at fault."""


class Binder:
    def __init__(self, text: str, names: Names) -> None:
        self._text, self._names = text, names
        self._operators = 0

    def error(self, node: Node, message: str) -> FormulaError:
        return error_at(self._text, node.start, message)

    def position(self, node: Name) -> int:
        if node.text in self._names:
            return self._names.position(node.text)
        for label in self._names.labels:  # such as D-Dimer, written bare
            written = str(label).strip()
            if node.text in written and quote(written) != written and written in self._text:
                raise self.error(node, f"Write the column {label!r} as {quote(label)}.")
        raise NoColumnError(self._names.absence(node.text))

    def bind(self, node: Node) -> Expression:
        """The expression of a whole factor, in which alone a basis may stand."""
        self._operators = 0
        return self._call(node) if isinstance(node, FunctionCall) else self._expression(node)

    def _expression(self, node: Node) -> Expression:
        match node:
            case Name(_, text) if text in CONSTANTS and text not in self._names:
                return Constant(CONSTANTS[text])
            case Name():
                return Column(self._names.labels[self.position(node)])
            case Literal(_, value):
                return Constant(value)
            case Dot():
                raise self.error(node, "The dot cannot stand inside a function. Name the column.")
            case Prefixed(_, "(" | "+", operand):
                return self._expression(operand)
            case Prefixed(_, operator, operand):
                return Transform(
                    "not" if operator == "!" else "minus", (self._expression(operand),)
                )
            case Chain():
                return self._chain(node)
        assert isinstance(node, FunctionCall)
        if SPELLINGS.get(node.function, node.function) in _WHOLE_TERMS:
            raise self.error(
                node, f"{node.function}() makes a whole term, so it must be outermost."
            )
        return self._call(node)

    def _chain(self, node: Chain) -> Expression:
        self._operators += len(node.rest)
        if self._operators > MOST_OPERATORS:
            raise self.error(
                node, f"A term may have {MOST_OPERATORS} operators. Compute this one in the data."
            )
        if sum(operator in COMPARISONS for operator, _ in node.rest) > 1:
            raise self.error(node, "Comparisons do not chain. Join them with &, as a < x & x < b.")
        result = self._expression(node.first)
        for operator, operand in node.rest:
            if operator == ":":
                raise self.error(operand, "Inside a function, multiply with *, not with a colon.")
            if operator == "%in%":
                values = self._constant(operand)
                values = values if isinstance(values, tuple) else (values,)
                result = Transform("in", (result,), (("values", values),))
            else:
                function = "^" if operator == "**" else operator
                result = Transform(function, (result, self._expression(operand)))
        return result

    def _call(self, node: FunctionCall) -> Expression:
        if str(node) in self._names:  # as in a table that this very term was tabulated into
            return Column(self._names.labels[self._names.position(str(node))])
        match node:
            case FunctionCall(_, "Q", ((None, Literal(start, str(name))),)):
                return Column(self._names.labels[self.position(Name(start, name))])
        function = SPELLINGS.get(node.function, node.function)
        if function in DESIGN_FUNCTIONS:
            raise self.error(node, f"A formula has no {function}(). {DESIGN_FUNCTIONS[function]}")
        if function not in SIGNATURES:
            offer = suggestion(node.function, sorted(SIGNATURES), most=len(SIGNATURES))
            raise self.error(
                node,
                f"{node.function}() is not a function that a formula knows. {offer} Or compute "
                "the column in the data.",
            )
        operands, options = self._arguments(node, function)
        return _one_spelling(Transform(function, operands).with_options(**options))

    def _arguments(
        self, node: FunctionCall, function: str
    ) -> tuple[tuple[Expression, ...], dict[str, Any]]:
        signature = SIGNATURES[function]
        operand_names = ["x", "y"][: signature.operands]
        known = [*operand_names, *signature.options]
        given = {key: value for key, value in node.arguments if key}
        free = [name for name in known if name not in given]
        given |= zip(free, (value for key, value in node.arguments if not key), strict=False)
        complete = given.keys() >= {*operand_names, *signature.needs}
        if not complete or len(given) < len(node.arguments) or given.keys() - set(known):
            needed = listing([*operand_names, *signature.needs])
            raise self.error(node, f"{node.function}() takes {listing(known)}, and needs {needed}.")
        options: dict[str, Any] = {}
        for name, argument in signature.options.items():
            if name == "contrast" and name in given:
                options |= self._baseline(given[name])
            elif name in given:
                options[name] = argument.read(self._constant(given[name]))
                if options[name] is None:
                    raise self.error(given[name], f"{name} must be {argument.expected}.")
        return tuple(self._expression(given[name]) for name in operand_names), options

    def _baseline(self, contrast: Node) -> dict[str, Any]:
        """The reference level of patsy's `Treatment`, if it names one."""
        match contrast:
            case Name(_, "Treatment") | FunctionCall(_, "Treatment", ()):
                return {}
            case FunctionCall(_, "Treatment", ((None | "reference", level),)):
                if not isinstance(reference := self._constant(level), tuple):
                    return {"ref": reference}
        raise self.error(contrast, 'The only contrast is Treatment, as C(x, Treatment("b")).')

    def _constant(self, node: Node) -> Any:
        match node:
            case Literal(_, value):
                return value
            case Name(_, text) if text in CONSTANTS:
                return CONSTANTS[text]
            case Prefixed(_, "(" | "+", operand):
                return self._constant(operand)
            case Prefixed(_, "-", operand) if type(value := self._constant(operand)) is float:
                return -value
            case FunctionCall(_, "c", arguments):
                items = [self._constant(item) for _, item in arguments]
                return tuple(v for i in items for v in (i if isinstance(i, tuple) else (i,)))
            case Chain(_, Literal(_, float(low)), ((":", Literal(_, float(high))),)):
                if 0 <= high - low < MOST_INTERVALS:
                    return tuple(low + step for step in range(int(high - low) + 1))
        raise self.error(node, 'Write this value out, as 3, "text", TRUE or c(1, 2).')


@lru_cache(typed=True)
def as_written(name: Hashable) -> str:
    """A table's variable in a formula. A transform stays bare, to be read on raw rows too."""
    with suppress(FormulaError):
        node = parse(f"~ {name}").right
        if isinstance(node, FunctionCall) and str(node) == name:
            function = SPELLINGS.get(node.function, node.function)
            if function in SIGNATURES and function not in _WHOLE_TERMS:
                return str(node)
    return quote(name)


def _one_spelling(call: Transform) -> Expression:
    match call.function:
        case "I":
            return call.operands[0]
        case "center":
            return Transform("scale", call.operands).with_options(scale=False)
        case "standardize":  # patsy divides by n, and R by n − 1
            return Transform("scale", call.operands).with_options(ddof=0)
        case "ordered":
            return replace(call, function="factor").with_options(ordered=True)
        case "C":
            options = dict(call.options)
            reference = options.pop("ref", None)
            levels = Transform("factor", call.operands).with_options(**options)
            if reference is None:
                return levels
            return Transform("relevel", (levels if options else call.operands[0],)).with_options(
                ref=reference, first_place=0
            )
    return call

"""Formulas that edit a model, in which the dot stands for what it has already."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from mitables.design.design import Design
from mitables.errors import FormulaError, listing
from mitables.formula.expressions import Variable
from mitables.formula.formula import Formula, Grammar, Left
from mitables.formula.names import Names
from mitables.formula.syntax import Chain, Dot, Node, Prefixed, Syntax, parse

Labels: TypeAlias = tuple[str, ...]  # a term, by its factors as a formula writes them
_RIGHT_SIDE = Grammar("A change of model", Left.COUNTS, offset=True)


def parse_change(formula: str) -> Syntax:
    """The left side and the ~ may be left out."""
    if not isinstance(formula, str):
        raise FormulaError(
            f'Write the change as a formula, such as ". ~ . - a:b", not {formula!r}.'
        )
    syntax = parse(formula if "~" in formula else f"~ {formula}")
    if syntax.given is not None:
        raise FormulaError(f"A change of model takes no | part. Add variables with +: {formula!r}.")
    return syntax


def with_dot(node: Node, terms: Sequence[str]) -> Node:
    """A right side in which each dot is the sum of these terms."""
    present = parse(f"~ ({' + '.join(terms) or 1})").right

    def substituted(node: Node) -> Node:
        match node:
            case Dot():
                return present
            case Chain(_, Dot(), (("^" | "**", _),)) if len(terms) == 1 and "*" not in terms[0]:
                return present  # one term has nothing to be crossed with
            case Chain(start, first, rest):
                return Chain(
                    start, substituted(first), tuple((op, substituted(x)) for op, x in rest)
                )
            case Prefixed(_, _, operand):
                return replace(node, operand=substituted(operand))
        return node

    return substituted(node)


@dataclass(frozen=True)
class RightSide:
    """A regression's terms, by their labels, so that it can be edited without any data."""

    terms: tuple[Labels, ...]
    intercept: bool
    offsets: tuple[str, ...]

    @classmethod
    def of(cls, design: Design) -> "RightSide":
        labels = [predictor.label for predictor in design.predictors]
        terms = tuple(tuple(labels[p] for p in term) for term in design.terms if term)
        return cls(terms, () in design.terms, tuple(offset.code for offset in design.offsets))

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(label for term in self.terms for label in term))

    def __str__(self) -> str:
        parts = [":".join(term) for term in self.terms]
        parts += [f"offset({offset})" for offset in self.offsets]
        return " + ".join(parts if self.intercept else ["0", *parts]) or "1"

    def check_includes(self, lower: "RightSide") -> None:
        own = set(map(frozenset, self.terms))
        if absent := [":".join(term) for term in lower.terms if frozenset(term) not in own]:
            change = " + ".join([". ~ .", *absent])
            raise FormulaError(
                f"lower has {listing(absent)}, which the model lacks. Start from "
                f"model.update({change!r}), or shorten lower."
            )

    def edited(self, change: Syntax, columns: Sequence[Hashable]) -> "RightSide":
        """As R's `update` has it, a side with no dot keeps nothing, not even an offset."""
        names = Names(list(columns))
        present = [":".join(term) for term in self.terms]
        right = with_dot(change.right, present)
        keeps = str(right) != str(change.right)
        # The present factors are written first and taken out again, so they keep their spelling.
        spellings = " + ".join(self.factors) or "1"
        kept = "".join(f" + offset({offset})" for offset in self.offsets if keeps)
        intercept = int(self.intercept or not keeps)
        text = f"~ ({spellings}) - ({spellings}) + {intercept}{kept} + ({right})"
        try:
            formula = Formula.resolve(parse(text), names, _RIGHT_SIDE)
        except FormulaError as error:
            raise _as_typed(error, change, names) from None
        variables = [*map(Variable.of_column, columns), *formula.derived]
        terms = tuple(
            tuple(formula.labels.get(f) or variables[f.columns[0]].code for f in term)
            for term in formula.right.terms
        )
        offsets = tuple(variables[position].code for position in formula.offsets)
        return RightSide(terms, formula.right.intercept, offsets)


def _as_typed(error: FormulaError, change: Syntax, names: Names) -> FormulaError:
    """The same fault, pointed at in the user's own text if it lies there."""
    try:
        Formula.resolve(change, names, _RIGHT_SIDE)
    except FormulaError as own:
        return own
    return error

"""R's algebra of terms: sums, removals, crossings, nestings and powers."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from mitables.errors import FormulaError
from mitables.formula.expressions import Options
from mitables.formula.syntax import (
    Chain,
    Dot,
    FunctionCall,
    Literal,
    Name,
    Node,
    Prefixed,
    Syntax,
    error_at,
)

MOST_TERMS = 20_000
_SUMS = {"+", "-"}
_PRODUCTS = {"*", ":", "/", "%in%"}


class Factor(NamedTuple):
    """Variables, by position, and the function that turns them into a model's columns, if any."""

    columns: tuple[int, ...]
    function: str = ""
    options: Options = ()


Term: TypeAlias = tuple[Factor, ...]
Terms: TypeAlias = dict[frozenset[Factor], Term]  # in order of appearance; a:b is b:a
Leaf: TypeAlias = Name | FunctionCall | Dot


class Algebra:
    """Expands one side of a formula. `factors_of` gives the factors that a leaf stands for."""

    def __init__(self, text: str, factors_of: Callable[[Leaf], list[Factor]]) -> None:
        self._text, self._factors_of = text, factors_of
        self.intercept = True
        self.removed: list[Term] = []  # the terms after a minus

    def terms(self, node: Node) -> list[Term]:
        """The lower orders come first."""
        return sorted(self._expand(node, adding=True).values(), key=len)

    def _expand(self, node: Node, adding: bool) -> Terms:
        match node:
            case Name() | FunctionCall() | Dot():
                return _keyed((factor,) for factor in self._factors_of(node))
            case Literal(_, 0.0 | 1.0 as value):
                self.intercept = bool(value) == adding
                return {}
            case Prefixed(_, "(" | "+", operand):
                return self._expand(operand, adding)
            case Prefixed(_, "-", operand):
                self._expand(operand, not adding)
                return {}
            case Chain(_, base, (("^" | "**", power),)):
                return self._power(node, self._expand(base, adding), power)
            case Chain():
                return self._chain(node, adding)
        raise self._not_a_term(node)

    def _chain(self, node: Chain, adding: bool) -> Terms:
        operators = {operator for operator, _ in node.rest}
        has_number = any(isinstance(x, Literal) for _, x in [("", node.first), *node.rest])
        if not operators <= _SUMS and (has_number or not operators <= _PRODUCTS):
            raise self._not_a_term(node)
        terms = self._expand(node.first, adding)
        for operator, operand in node.rest:
            other = self._expand(operand, adding != (operator == "-"))
            if operator == "+":
                _add(terms, other)
            elif operator == "-":
                self.removed += other.values()
                for key in other:
                    terms.pop(key, None)
            elif operator == ":":
                terms = self._crossed(terms, other)
            elif operator == "*":
                crossed = self._crossed(terms, other)
                _add(_add(terms, other), crossed)
            elif operator == "/":
                _add(terms, self._crossed(_together(terms), other))
            else:
                terms = self._crossed(terms, _together(other))
        return terms

    def _power(self, node: Chain, base: Terms, power: Node) -> Terms:
        exponent = power.value if isinstance(power, Literal) else None
        if not isinstance(exponent, float) or not exponent.is_integer() or exponent < 1:
            raise self._not_a_term(node)
        if len(base) == 1 and exponent > 1 and not isinstance(node.first, Dot):
            raise error_at(
                self._text,
                node.start,
                f"In a formula, ^ crosses terms, so {node} is just {node.first}. For the power of "
                f"a number, write I({node}).",
            )
        terms, newest = dict(base), base
        for _ in range(min(int(exponent), len(base)) - 1):
            crossed = self._crossed(newest, base)
            newest = {key: term for key, term in crossed.items() if key not in terms}
            self._check_size(len(_add(terms, newest)))
        return terms

    def _crossed(self, first: Terms, second: Terms) -> Terms:
        crossed: Terms = {}
        for a in first.values():
            _add(crossed, _keyed(tuple(dict.fromkeys(a + b)) for b in second.values()))
            self._check_size(len(crossed))
        return crossed

    def _check_size(self, terms: int) -> None:
        if terms > MOST_TERMS:
            raise FormulaError(
                f"{self._text[:80]!r} is too large: its interactions may expand to "
                f"{MOST_TERMS:,} terms. Name fewer variables or lower the power."
            )

    def _not_a_term(self, node: Node) -> FormulaError:
        if isinstance(node, Literal):
            remedy = "Put a column's name between back-ticks."
        elif isinstance(node, Chain) and node.rest[0][0] == "|":
            remedy = "There are no random effects. To condition on z, write y ~ x | z."
        else:
            remedy = f"To compute it, write I({node})."
        return error_at(self._text, node.start, f"Cannot read {node} as a term. {remedy}")


def _keyed(terms: Iterable[Term]) -> Terms:
    return {frozenset(term): term for term in terms}


def _add(terms: Terms, others: Terms) -> Terms:
    for key, term in others.items():
        terms.setdefault(key, term)
    return terms


def _together(terms: Terms) -> Terms:
    """The one term that has all of their factors."""
    every = tuple(dict.fromkeys(factor for term in terms.values() for factor in term))
    return _keyed([every] if every else [])


def signed_leaves(node: Node, is_added: bool = True) -> Iterator[tuple[Leaf, bool]]:
    """The names, calls and dots of a side, each with whether it is added or taken out."""
    if isinstance(node, Name | FunctionCall | Dot):
        yield node, is_added
    elif isinstance(node, Prefixed):
        yield from signed_leaves(node.operand, is_added != (node.operator == "-"))
    elif isinstance(node, Chain):
        for operator, operand in (("+", node.first), *node.rest):
            yield from signed_leaves(operand, is_added != (operator == "-"))


def leaves(node: Node) -> list[Leaf]:
    return [leaf for leaf, _ in signed_leaves(node)]


def used_names(syntax: Syntax) -> set[str]:
    """The names that a formula writes, in a function or not, other than to take them out."""
    sides = [side for side in (syntax.left, syntax.right, syntax.given) if side is not None]
    added = [leaf for side in sides for leaf, is_added in signed_leaves(side) if is_added]
    return {name for leaf in added for name in _names_in(leaf)}


def _names_in(leaf: Leaf) -> Iterator[str]:
    if isinstance(leaf, Name):
        yield leaf.text
    elif isinstance(leaf, FunctionCall):
        for _, argument in leaf.arguments:
            for inner in leaves(argument):
                yield from _names_in(inner)

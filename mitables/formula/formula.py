"""A formula resolved against column names: its variables, and the terms of each side."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, TypeGuard

from mitables.errors import FormulaError
from mitables.formula.binding import Binder
from mitables.formula.expressions import Column, Expression, Transform, Variable, columns_in
from mitables.formula.functions import BASES, TABLE_FUNCTIONS
from mitables.formula.names import Names
from mitables.formula.syntax import Chain, Dot, FunctionCall, Name, Node, Syntax
from mitables.formula.terms import Algebra, Factor, Leaf, Term, leaves, signed_leaves


class Left(Enum):
    """What stands before the ~."""

    COUNTS = auto()  # their column, or nothing
    RESPONSE = auto()
    OPTIONAL_RESPONSE = auto()
    VARIABLES = auto()  # one or more, taken jointly


class Grammar(NamedTuple):
    """What one function accepts in its formula."""

    function: str
    left: Left
    given: bool = False
    offset: bool = False
    table_terms: bool = False  # score(), symm() and diag() on the axes of a table
    takes_shares: bool = False  # a table of proportions
    needs_response: bool = False  # so that its missing values are never a level
    keeps_empty_rows: bool = True  # whose count is zero, for their levels
    matches: bool = False  # the given variables name strata: any values are levels, but no gap is
    in_data_order: bool = False  # the right side's variables, so that their writing cannot matter


@dataclass(frozen=True)
class Side:
    """One part of a formula. Variables are known by position: the columns, then those derived."""

    columns: list[int]  # in order of first use
    written: frozenset[int] = frozenset()  # those that did not just come in with the dot
    categorical: frozenset[int] = frozenset()  # those in C()
    intercept: bool = True
    algebra: list[Term] | None = field(default=None, repr=False)  # None for a plain sum
    removed: tuple[Term, ...] = ()  # what the algebra was told to take out

    @property
    def terms(self) -> list[Term]:
        if self.algebra is not None:
            return self.algebra
        return [(Factor((column,)),) for column in self.columns]


@dataclass(frozen=True, eq=False)
class Formula:
    """`left ~ right | given`."""

    text: str
    left: Side
    right: Side
    given: Side
    derived: tuple[Variable, ...]  # their positions follow those of the columns
    offsets: list[int]
    removed_offsets: list[int]  # those after a minus sign
    outcomes: list[int]  # the counts of each class, if the response is cbind(); baseline first
    labels: Mapping[Factor, str]  # of the factors that have a function, as they were written
    has_dot: bool
    named: frozenset[int]  # every column that is written, inside a function or not

    @classmethod
    def resolve(
        cls,
        syntax: Syntax,
        names: Names,
        grammar: Grammar,
        counts: int | None = None,
        not_in_dot: Collection[int] = (),
        offset: str | None = None,
    ) -> "Formula":
        """The dot is each column that is not otherwise spoken for."""
        return _Resolver(syntax, names, grammar).formula(counts, not_in_dot, offset)


def count_column(syntax: Syntax) -> str | None:
    """The name on the left of a formula of counts."""
    if syntax.left is None or isinstance(syntax.left, Name):
        return syntax.left and syntax.left.text
    raise FormulaError(f"The left side of {syntax.text!r} must be empty or name the count column.")


class _Resolver:
    def __init__(self, syntax: Syntax, names: Names, grammar: Grammar) -> None:
        self._syntax, self._names, self._grammar = syntax, names, grammar
        self._binder = Binder(syntax.text, names)
        self._derived: dict[Expression, Variable] = {}
        self._labels: dict[Factor, str] = {}
        self._offsets: dict[int, bool] = {}  # whether each is added, or taken out
        self._outcomes: list[int] = []
        self._named: set[int] = set()

    def formula(
        self, counts: int | None, not_in_dot: Collection[int], offset: str | None
    ) -> Formula:
        syntax, grammar = self._syntax, self._grammar
        if syntax.given is not None and not grammar.given:
            raise self._binder.error(
                syntax.given, f"{grammar.function} takes no | part. Add variables with +."
            )
        left = self._left()
        given = self._side(syntax.given, None)
        for leaf, is_added in signed_leaves(syntax.right):
            if _is_offset(leaf):
                self._offsets[self._offset(leaf)] = is_added
        if offset is not None:
            self._offsets[self._names.position(offset)] = True
            self._named.add(self._names.position(offset))
        taken = {*self._named, *not_in_dot, counts}
        right = self._side(syntax.right, taken)
        self._check_apart(counts, left, given, right)
        return Formula(
            syntax.text,
            left,
            right,
            given,
            tuple(self._derived.values()),
            [position for position, is_added in self._offsets.items() if is_added],
            [position for position, is_added in self._offsets.items() if not is_added],
            self._outcomes,
            self._labels,
            has_dot=any(isinstance(leaf, Dot) for leaf in leaves(syntax.right)),
            named=frozenset(self._named),
        )

    def _left(self) -> Side:
        node, wanted = self._syntax.left, self._grammar.left
        if wanted is Left.COUNTS or (node is None and wanted is Left.OPTIONAL_RESPONSE):
            return Side([])
        if (
            isinstance(node, FunctionCall)
            and node.function == "cbind"
            and str(node) not in self._names
        ):
            return self._bound_counts(node)
        is_sum = isinstance(node, Chain) and node.rest[0][0] in ("+", "-", "*", ":")
        if isinstance(node, Chain) and not is_sum:  # R reads `y > 3 ~ x` without an I()
            side = Side([self._position(node, self._binder.bind(node))])
        else:
            side = self._side(node, None)
        if not side.columns or (len(side.columns) > 1 and wanted is not Left.VARIABLES):
            needed = "a variable" if wanted is Left.VARIABLES else "one response"
            raise FormulaError(
                f'{self._syntax.text!r} needs {needed} on its left, as in "y ~ a + b".'
            )
        return side

    def _bound_counts(self, node: FunctionCall) -> Side:
        """Of two columns the first is the event, as in `glm`; of more it is the baseline."""
        operands = [operand for _, operand in node.arguments]
        if len(operands) == 2:
            operands.reverse()
        self._outcomes = [self._position(each, self._binder.bind(each)) for each in operands]
        if len(operands) < 2 or len(set(self._outcomes)) < len(operands):
            raise self._binder.error(node, "cbind() takes two counts, as cbind(events, failures).")
        parts = tuple(self._binder.bind(each) for each in operands)
        return Side([self._position(node, Transform("cbind", parts))])

    def _offset(self, node: FunctionCall) -> int:
        if not self._grammar.offset:
            raise self._binder.error(node, f"{self._grammar.function} takes no offset.")
        call = self._binder.bind(node)
        if isinstance(call, Transform):
            call = call.operands[0]
        return self._position(node.arguments[0][1], call)

    def _side(self, node: Node | None, not_in_dot: Collection[int | None] | None) -> Side:
        if node is None:
            return Side([])
        factors: dict[int, Factor] = {}  # by where each is written
        for leaf in leaves(node):
            if not_in_dot is None and (isinstance(leaf, Dot) or _is_offset(leaf)):
                what = "The dot" if isinstance(leaf, Dot) else "An offset"
                raise self._binder.error(
                    leaf, f"{what} belongs on the right of the ~, before any |."
                )
            if not isinstance(leaf, Dot) and not _is_offset(leaf):
                factors[leaf.start] = self._factor(leaf)
        dot = [] if not_in_dot is None else self._dot(not_in_dot)
        written = [column for factor in factors.values() for column in factor.columns]
        categorical = frozenset(f.columns[0] for f in factors.values() if f.function == "C")
        if not self._labels and not self._derived and (signed := _summands(node)):
            return Side(_plain_sum(signed, factors, dot), frozenset(written))

        recoded = self._recodings(factors.values())

        def factors_of(leaf: Leaf) -> list[Factor]:
            if isinstance(leaf, Dot):
                return [recoded.get(column) or Factor((column,)) for column in dot]
            return [] if _is_offset(leaf) else [factors[leaf.start]]

        algebra = Algebra(self._syntax.text, factors_of)
        terms = algebra.terms(node)
        used = dict.fromkeys(column for term in terms for f in term for column in f.columns)
        columns = [column for column in dict.fromkeys([*written, *used]) if column in used]
        removed = tuple(algebra.removed)
        return Side(columns, frozenset(written), categorical, algebra.intercept, terms, removed)

    def _dot(self, left_out: Collection[int | None]) -> list[int]:
        return [column for column in range(len(self._names.labels)) if column not in left_out]

    def _recodings(self, factors: Collection[Factor]) -> dict[int, Factor]:
        """The factors that stand in the dot for a column, since they span it."""
        derived, width = list(self._derived), len(self._names.labels)
        found: dict[int, Factor] = {}
        for factor in factors:
            position = factor.columns[0]
            if position < width and factor.function in ("C", *BASES):
                found.setdefault(position, factor)
            elif position >= width:
                match derived[position - width]:
                    case Transform("relevel" | "factor", (Column(name),)):
                        found.setdefault(self._names.position(name), factor)
        return found

    def _factor(self, node: Name | FunctionCall) -> Factor:
        if isinstance(node, Name):
            position = self._binder.position(node)
            self._named.add(position)
            return Factor((position,))
        call = self._binder.bind(node)
        functions = (*BASES, *TABLE_FUNCTIONS) if self._grammar.table_terms else BASES
        match call:
            case Transform("factor", _, ()):
                function = "C"
            case Transform(function) if function in functions:
                pass
            case Transform("symm" | "diag"):
                raise self._binder.error(node, f"{node.function}() is a term for loglin alone.")
            case _:
                return Factor((self._position(node, call),))
        written = [value for key, value in node.arguments if key in (None, "x", "y")]
        columns = tuple(map(self._position, written, call.operands))
        factor = Factor(columns, function, call.options)
        self._labels.setdefault(factor, str(node))
        return factor

    def _position(self, node: Node, expression: Expression) -> int:
        inputs = [self._names.position(name) for name in columns_in(expression)]
        if not inputs:
            raise self._binder.error(node, f"{node} uses no column.")
        self._named.update(inputs)
        if isinstance(expression, Column):
            return inputs[0]
        self._derived.setdefault(expression, Variable(str(node), expression))
        return len(self._names.labels) + list(self._derived).index(expression)

    def _check_apart(self, counts: int | None, *sides: Side) -> None:
        seen = set() if counts is None else {counts}
        for side in sides:
            for column in seen.intersection(side.columns):
                name = self._name(column)
                raise FormulaError(
                    f"Column {name!r} holds the counts, so it cannot be a variable. If it is one, "
                    "pass freq=False."
                    if column == counts
                    else f"Column {name!r} is in two parts of the formula. Keep it in one."
                )
            seen.update(side.columns)

    def _name(self, position: int) -> Hashable:
        return [*self._names.labels, *(each.name for each in self._derived.values())][position]


def _is_offset(leaf: Node) -> TypeGuard[FunctionCall]:
    return isinstance(leaf, FunctionCall) and leaf.function == "offset"


def _summands(node: Node) -> list[tuple[str, Node]] | None:
    """The names and dots of a plain sum, each with its sign. None for anything else."""
    signed: list[tuple[str, Node]] = [("+", node)]
    if isinstance(node, Chain):
        signed = [("+", node.first), *node.rest]
    is_plain = all(sign in ("+", "-") and isinstance(leaf, Name | Dot) for sign, leaf in signed)
    return signed if is_plain else None


def _plain_sum(
    signed: list[tuple[str, Node]], factors: Mapping[int, Factor], dot: list[int]
) -> list[int]:
    """Add and subtract columns without making a term of each, which a wide frame would feel."""
    columns: dict[int, None] = {}
    for sign, leaf in signed:
        operand = dot if isinstance(leaf, Dot) else factors[leaf.start].columns
        if sign == "+":
            columns.update(dict.fromkeys(operand))
        else:
            for column in operand:
                columns.pop(column, None)
    return list(columns)

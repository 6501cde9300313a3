"""R-style formulas. Names are swapped for safe ones, so none is ever evaluated as code."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from mitables.errors import DataError, FormulaError, suggestion
from mitables.text import clean_text

MOST_TERMS = 20_000

_NAME = r"`(?:[^`\\]|\\.)*`|(?:[^\W\d]|\.(?=[\w.]))[\w.\u0300-\u036f]*|\d+[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"\s*(?:(?P<call>\w[\w.]*)\s*\((?P<arguments>(?:`(?:[^`\\]|\\.)*`|[^()`])*)\)"
    rf"|(?P<name>{_NAME})|(?P<number>\d+)|(?P<operator>\*\*|[-+*:^/()~|.])|(?P<stray>\S))"
)
_FUNCTION_NAMES = {"factor": "C", "as.factor": "C"}


class Names:
    """Column names, matched without the spaces around them."""

    def __init__(self, labels: Sequence[Hashable]) -> None:
        self.labels = labels

    @cached_property
    def _positions(self) -> dict[str, int]:
        keys = [clean_text(str(label)) for label in self.labels]
        positions = dict(zip(keys, range(len(keys)), strict=True))
        if len(positions) < len(keys):
            twice = next(key for i, key in enumerate(keys) if positions[key] != i)
            raise DataError(
                f"More than one column is named {twice!r} (spaces around a name do not count). "
                "Rename or drop the duplicates."
            )
        return positions

    def __contains__(self, name: object) -> bool:
        return clean_text(str(name)) in self._positions

    def position(self, name: object) -> int:
        if name not in self:
            remedy = suggestion(name, self.labels)
            if len(self.labels) == 1 and str(name) in str(self.labels[0]):
                remedy = f"The only one is {self.labels[0]!r}: check read_csv's sep=."
            raise DataError(f"There is no column {name!r}. {remedy}")
        return self._positions[clean_text(str(name))]


class Factor(NamedTuple):
    """Columns, by position, and the function that the formula wraps them in, if any."""

    columns: tuple[int, ...]
    function: str = ""


Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Side:
    """One part of a formula, resolved against the columns."""

    columns: list[int]  # in order of first use
    written: frozenset[int] = frozenset()  # those that did not just come in with the dot
    categorical: frozenset[int] = frozenset()  # those in C()
    intercept: bool = True
    algebra: list[Term] | None = field(default=None, repr=False)  # None for a plain sum

    @property
    def terms(self) -> list[Term]:
        if self.algebra is not None:
            return self.algebra
        return [(Factor((column,)),) for column in self.columns]


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    arguments: str = ""


def quote(name: object) -> str:
    """Write a column name as a formula needs it."""
    text = str(name)
    if re.fullmatch(r"[^\W\d][\w.]*", text):
        return text
    return "`" + re.sub(r"([`\\])", r"\\\1", text) + "`"


class Formula:
    """`left ~ right | given`, where the left and the given parts may be absent."""

    def __init__(self, text: str, names: Names, functions: Sequence[str] = ()) -> None:
        if not isinstance(text, str):
            raise FormulaError(
                f'The formula comes first, as text such as "y ~ a + b", not {type(text).__name__}.'
            )
        self.text, self._names, self._functions = text, names, ("C", *functions)
        parts: list[list[_Token]] = [[]]
        for token in self._tokens():
            if token.kind == "operator" and token.text in "~|":
                if len(parts) != "~|".index(token.text) + 1:
                    raise self._error(token, "A formula reads `left ~ right` or `y ~ x | z`.")
                parts.append([])
            else:
                parts[-1].append(token)
        if len(parts) == 1:
            raise FormulaError(f'The formula {text!r} has no "~". Write it as "y ~ a + b".')
        if not all(parts[1:]):
            raise FormulaError(f"The formula {text!r} has nothing after its ~ or |.")
        self._left, self._right, self._given = [*parts, []][:3]

    @property
    def left_name(self) -> str | None:
        """The left side, unresolved, if it is one name."""
        single = len(self._left) == 1 and self._left[0].kind == "name"
        return _unquote(self._left[0].text) if single else None

    @property
    def has_left(self) -> bool:
        return bool(self._left)

    def resolve(self, counts: int | None = None, *, left: bool = True) -> tuple[Side, Side, Side]:
        """The left, right and given sides. The dot is each column not otherwise spoken for."""
        first = self._side(self._left if left else [], None)
        given = self._side(self._given, None)
        taken = {*first.columns, *given.columns, counts}
        right = self._side(
            self._right, [i for i in range(len(self._names.labels)) if i not in taken]
        )
        seen = set() if counts is None else {counts}
        for side in (first, given, right):
            for column in seen.intersection(side.columns):
                name = self._names.labels[column]
                raise FormulaError(
                    f"Column {name!r} holds the counts, so it cannot be a variable. If it is one, "
                    "pass freq=False."
                    if column == counts
                    else f"Column {name!r} is in two parts of {self.text!r}. Keep it in one."
                )
            seen.update(side.columns)
        return first, right, given

    def response(self, left: Side) -> int:
        if len(left.columns) != 1:
            raise FormulaError(f'{self.text!r} needs one response on its left, as in "y ~ a + b".')
        return left.columns[0]

    def refuse_given(self, function: str) -> None:
        if self._given:
            raise self._error(self._given[0], f"{function} takes no | part. Add variables with +.")

    def _tokens(self) -> Iterator[_Token]:
        for match in _TOKEN.finditer(self.text):
            kind = "call" if match["call"] else str(match.lastgroup)
            token = _Token(kind, match[kind], match.start(kind), match["arguments"] or "")
            if kind == "stray":
                raise self._error(
                    token, f"Unexpected {token.text!r}. Put an awkward name between back-ticks."
                )
            yield token

    def _error(self, token: _Token, message: str) -> FormulaError:
        start = max(token.start - 60, 0)
        excerpt = self.text[start : token.start + 30].replace("\n", " ")
        return FormulaError(f"{message}\n    {excerpt}\n    {' ' * (token.start - start)}^")

    def _too_large(self) -> FormulaError:
        return FormulaError(
            f"{self.text[:80]!r} is too large: a formula with interactions may add up about 300 "
            f"parts, which expand to {MOST_TERMS:,} terms. Name fewer variables or lower the power."
        )

    def _position(self, token: _Token, name: str) -> int:
        if _unquote(name) not in self._names:
            for label in self._names.labels:  # such as D-Dimer, written bare
                if name in str(label) and quote(label) != label and str(label).strip() in self.text:
                    raise self._error(token, f"Write the column {label!r} as {quote(label)}.")
        return self._names.position(_unquote(name))

    def _factor(self, token: _Token) -> Factor:
        if token.kind == "name":
            return Factor((self._position(token, token.text),))
        function = _FUNCTION_NAMES.get(token.text, token.text)
        if function not in self._functions:
            raise self._error(
                token,
                f"{token.text}() is not available here. Compute the column in the data, or put an "
                "awkward name between back-ticks.",
            )
        names = re.findall(_NAME, token.arguments)
        wanted = 2 if function in ("symm", "diag") else 1
        if "".join(re.sub(_NAME, "x", token.arguments).split()) != ",".join("x" * wanted):
            raise self._error(token, f"{token.text}() takes {wanted} column name(s).")
        return Factor(tuple(self._position(token, name) for name in names), function)

    def _side(self, tokens: list[_Token], dot: list[int] | None) -> Side:
        factors: dict[_Token, Factor] = {}
        categorical = set()
        for token in tokens:
            if token.kind in ("name", "call"):
                factors[token] = factor = self._factor(token)
                if factor.function == "C":  # a way to read the column, not another term
                    categorical.add(factor.columns[0])
                    factors[token] = Factor(factor.columns)
            elif token.text == "." and dot is None:
                raise self._error(token, "The dot belongs on the right of the ~, before any |.")
        self._check_alternation(tokens)
        written = frozenset(column for factor in factors.values() for column in factor.columns)
        plain = not any(factor.function for factor in factors.values())
        if plain and all(token in factors or token.text in "+-." for token in tokens):
            return Side(_plain_sum(tokens, factors, dot or []), written, frozenset(categorical))
        terms, intercept = self._algebra(tokens, factors, dot or [])
        columns = [column for term in terms for factor in term for column in factor.columns]
        order = dict.fromkeys([*(c for f in factors.values() for c in f.columns), *columns])
        used = set(columns)
        return Side(
            [c for c in order if c in used], written, frozenset(categorical), intercept, terms
        )

    def _check_alternation(self, tokens: list[_Token]) -> None:
        """Operands and operators must take turns, and brackets must match."""
        wants_operand, open_brackets = True, []
        for position, token in enumerate(tokens):
            is_operand = token.kind != "operator" or token.text in ".("
            if is_operand != wants_operand and not (position == 0 and token.text in "+-"):
                raise self._error(
                    token,
                    "An operator is missing here. A name with spaces goes between back-ticks."
                    if is_operand
                    else f"A name is missing before {token.text!r}.",
                )
            if token.text == "(":
                open_brackets.append(token)
            elif token.text == ")" and not (open_brackets and open_brackets.pop()):
                raise self._error(token, "This bracket was never opened.")
            wants_operand = token.kind == "operator" and token.text not in ".)"
        if open_brackets:
            raise self._error(open_brackets[-1], "This bracket is never closed.")
        if tokens and wants_operand:
            raise self._error(tokens[-1], f"A name is missing after {tokens[-1].text!r}.")

    def _algebra(
        self, tokens: list[_Token], factors: dict[_Token, Factor], dot: list[int]
    ) -> tuple[list[Term], bool]:
        import patsy.parse_formula

        safe: dict[Factor, str] = {}

        def safe_name(factor: Factor) -> str:
            return safe.setdefault(factor, f"v{len(safe)}")

        words = []
        for token in tokens:
            if token in factors:
                words.append(safe_name(factors[token]))
            elif token.text == ".":
                words.append(f"({' + '.join(safe_name(Factor((c,))) for c in dot) or '1'})")
            else:
                words.append("**" if token.text == "^" else token.text)
        try:
            tree = patsy.parse_formula.parse_formula(" ".join(words))
            if _term_bound(tree, len(safe)) > MOST_TERMS:
                raise self._too_large()
            parsed = patsy.ModelDesc.from_formula(tree).rhs_termlist
        except RecursionError:
            raise self._too_large() from None
        except patsy.PatsyError as error:
            raise FormulaError(f"Cannot read {self.text!r}: {error.message}.") from None
        known = {name: factor for factor, name in safe.items()}
        terms = [tuple(known[f.code] for f in term.factors) for term in parsed if term.factors]
        return sorted(terms, key=len), len(terms) < len(parsed)


def _unquote(name: str) -> str:
    return re.sub(r"\\([`\\])", r"\1", name[1:-1]) if name.startswith("`") else name


def _plain_sum(tokens: list[_Token], factors: dict[_Token, Factor], dot: list[int]) -> list[int]:
    """Add and subtract columns without term algebra, which 100,000 of them would swamp."""
    columns: dict[int, None] = {}
    adding = True
    for token in tokens:
        if token.text in "+-":
            adding = token.text == "+"
            continue
        operand = factors[token].columns if token in factors else dot
        if adding:
            columns.update(dict.fromkeys(operand))
        else:
            for column in operand:
                columns.pop(column, None)
    return list(columns)


def _term_bound(node: Any, variables: int) -> int:
    """Bound the terms in patsy's parse tree, before it starts to form them."""
    if len(node.args) < 2:
        return sum(_term_bound(argument, variables) for argument in node.args) or 1
    a, b = (_term_bound(argument, variables) for argument in node.args)
    if node.type == "**" and node.args[1].type in ("ONE", "NUMBER"):
        power = min(int(node.args[1].token.extra), a, MOST_TERMS.bit_length())
        bound = sum(math.comb(a, order) for order in range(1, power + 1))
    else:
        bound = {"-": a, ":": a * b, "*": a + b + a * b}.get(node.type, a + b)
    return min(bound, 2**variables)

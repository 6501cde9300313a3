"""A formula's text as a tree, with R's precedence. Nothing in it is ever evaluated as code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from mitables.errors import FormulaError
from mitables.formula.names import quote

MOST_DEPTH = 40  # of brackets and signs, which keeps every walk of the tree within Python's stack

_TOKEN = re.compile(
    r"""\s*(?:
    (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))
    |(?P<name>(?:\w|\.(?=[\w.]))(?:[\w.\u0300-\u036f]|::(?=\w))*)
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<operator>\*\*|[<>=!]=|%in%|%/%|%%|[-+*:^/()\[\]~|&!<>=,.])
    |(?P<stray>\S))""",
    re.VERBOSE | re.DOTALL,
)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
# From the loosest binding to the tightest. A sign comes next, and then a power.
_PRECEDENCE = (("|",), ("&",), COMPARISONS, ("+", "-"), ("*", "/"), ("%in%", "%%", "%/%"), (":",))
_RANK = {operator: rank for rank, alike in enumerate(_PRECEDENCE) for operator in alike}
_UNSPACED = ("/", ":", "^", "%%", "%/%")
_CLOSING = {"(": ")", "[": "]"}


class Name(NamedTuple):
    start: int
    text: str

    def __str__(self) -> str:
        return quote(self.text.strip())


class Dot(NamedTuple):
    start: int

    def __str__(self) -> str:
        return "."


class Literal(NamedTuple):
    start: int
    value: float | str

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return '"' + re.sub(r'(["\\])', r"\\\1", self.value) + '"'
        return repr(self.value).removesuffix(".0")


@dataclass(frozen=True)
class FunctionCall:
    start: int
    function: str
    arguments: tuple[tuple[str | None, "Node"], ...]  # each with its keyword, if it has one

    def __str__(self) -> str:
        written = (f"{key} = {value}" if key else str(value) for key, value in self.arguments)
        return f"{self.function}({', '.join(written)})"


@dataclass(frozen=True)
class Prefixed:
    """An operand after a sign or a negation, or in brackets."""

    start: int
    operator: str
    operand: "Node"

    def __str__(self) -> str:
        return f"{self.operator}{self.operand}{_CLOSING.get(self.operator, '')}"


@dataclass(frozen=True)
class Chain:
    """Operands joined from left to right. It is flat, so that a sum may be of any length."""

    start: int
    first: "Node"
    rest: tuple[tuple[str, "Node"], ...]

    def __str__(self) -> str:
        joined = (f"{op}{x}" if op in _UNSPACED else f" {op} {x}" for op, x in self.rest)
        return f"{self.first}{''.join(joined)}"


Node: TypeAlias = Name | Dot | Literal | FunctionCall | Prefixed | Chain


class Syntax(NamedTuple):
    """`left ~ right | given`."""

    text: str
    left: Node | None
    right: Node
    given: Node | None


def error_at(text: str, start: int, message: str) -> FormulaError:
    """An error that points at its place in the formula."""
    first = max(start - 60, 0)
    excerpt = text[first : start + 30].replace("\n", " ")
    return FormulaError(f"{message}\n    {excerpt}\n    {' ' * (start - first)}^")


def parse(text: str) -> Syntax:
    if not isinstance(text, str):
        raise FormulaError(
            f'The formula comes first, as text such as "y ~ a + b", not {type(text).__name__}.'
        )
    return _Parser(text).formula()


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [*self._scan(), _Token("end", "", len(text.rstrip()))]
        self._place = 0
        self._depth = 0

    def formula(self) -> Syntax:
        if not any(token.text == "~" for token in self._tokens):
            raise FormulaError(f'The formula {self._text!r} has no "~". Write it as "y ~ a + b".')
        part = _RANK["|"] + 1
        left = None if self._next.text == "~" else self._expression(part)
        self._expect("~")
        right = self._expression(part)
        given = self._expression(part) if self._accept("|") else None
        self._expect("")
        return Syntax(self._text, left, right, given)

    def _scan(self) -> Iterator[_Token]:
        for match in _TOKEN.finditer(self._text.rstrip()):
            kind = str(match.lastgroup)
            token = _Token(kind, match[kind], match.start(kind))
            if kind == "stray":
                raise self._unexpected(token)
            yield token

    @property
    def _next(self) -> _Token:
        return self._tokens[self._place]

    def _take(self) -> _Token:
        self._place += 1
        return self._tokens[self._place - 1]

    def _accept(self, text: str) -> bool:
        found = self._next.text == text
        self._place += found
        return found

    def _expect(self, text: str, opened: _Token | None = None) -> None:
        token = self._next
        if self._accept(text):
            return
        if token.text in ("~", "|"):
            raise self._error(token, "A formula reads `left ~ right` or `y ~ x | z`.")
        if opened and token.kind == "end":
            raise self._error(opened, "This bracket is never closed.")
        if token.text in _CLOSING.values():
            raise self._error(token, "This bracket was never opened.")
        if token.kind == "operator" and token.text not in ("(", "."):
            raise self._unexpected(token)
        raise self._error(
            token, "An operator is missing here. A name with spaces goes between back-ticks."
        )

    def _expression(self, loosest: int = 0) -> Node:
        node = self._operand()
        while (rank := _RANK.get(self._next.text, -1)) >= loosest:
            rest = []
            while _RANK.get(self._next.text) == rank:
                rest.append((self._take().text, self._expression(rank + 1)))
            node = Chain(node.start, node, tuple(rest))
        return node

    def _operand(self) -> Node:
        token = self._next
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise self._error(token, f"Brackets and signs may nest {MOST_DEPTH} deep at most.")
        node: Node
        if self._accept("-") or self._accept("+"):
            node = Prefixed(token.start, token.text, self._operand())
        elif self._accept("!"):
            node = Prefixed(token.start, token.text, self._expression(_RANK["<"]))
        else:
            node = self._atom()
            if self._next.text in ("^", "**"):
                node = Chain(node.start, node, ((self._take().text, self._operand()),))
        self._depth -= 1
        return node

    def _atom(self) -> Node:
        previous = self._tokens[self._place - 1]
        token = self._take()
        if token.kind == "number":
            return Literal(token.start, float(token.text))
        if token.kind == "string":
            return Literal(token.start, re.sub(r"""\\(["'\\])""", r"\1", token.text[1:-1]))
        if token.kind == "quoted":
            return Name(token.start, re.sub(r"\\([`\\])", r"\1", token.text[1:-1]))
        if token.kind == "name":
            if self._next.text == "(":
                return FunctionCall(token.start, token.text, self._arguments(self._take()))
            return Name(token.start, token.text)
        if token.text == ".":
            return Dot(token.start)
        if token.text == "[":
            return FunctionCall(token.start, "c", self._arguments(token))
        if token.text == "(":
            inner = self._expression()
            self._expect(")", token)
            return Prefixed(token.start, "(", inner)
        if token.kind != "end":
            raise self._error(token, f"A name is missing before {token.text!r}.")
        if previous.text in ("~", "|"):
            raise FormulaError(f"The formula {self._text!r} has nothing after its ~ or |.")
        raise self._error(previous, f"A name is missing after {previous.text!r}.")

    def _arguments(self, opened: _Token) -> tuple[tuple[str | None, Node], ...]:
        arguments: list[tuple[str | None, Node]] = []
        while self._next.text != _CLOSING[opened.text]:
            keyword = None
            if self._next.kind == "name" and self._tokens[self._place + 1].text == "=":
                keyword = self._take().text
                self._take()
            arguments.append((keyword, self._expression()))
            if not self._accept(","):
                break
        self._expect(_CLOSING[opened.text], opened)
        return tuple(arguments)

    def _unexpected(self, token: _Token) -> FormulaError:
        return self._error(
            token, f"Unexpected {token.text!r}. Put an awkward name between back-ticks."
        )

    def _error(self, token: _Token, message: str) -> FormulaError:
        return error_at(self._text, token.start, message)

"""How a variable is computed from columns. Equal expressions are one, however they were spelt."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from mitables.formula.names import quote

Options: TypeAlias = tuple[tuple[str, Any], ...]  # constants, by name


@dataclass(frozen=True)
class Column:
    name: Hashable


@dataclass(frozen=True)
class Constant:
    value: Any


@dataclass(frozen=True)
class Transform:
    """A function or an operator from the closed list. What it learns from data joins `options`."""

    function: str
    operands: tuple["Expression", ...]
    options: Options = ()

    def option(self, name: str, default: Any = None) -> Any:
        return dict(self.options).get(name, default)

    def with_options(self, **options: Any) -> "Transform":
        return replace(self, options=tuple(sorted((dict(self.options) | options).items())))


Expression: TypeAlias = Column | Constant | Transform


class Variable(NamedTuple):
    """One value for each row: a column, or something computed from columns."""

    name: Hashable
    expression: Expression

    @classmethod
    def of_column(cls, name: Hashable) -> "Variable":
        return cls(name, Column(name))

    @property
    def code(self) -> str:
        """As a formula writes it."""
        if isinstance(self.expression, Column):
            return quote(str(self.name).strip())
        return str(self.name)


def columns_in(expression: Expression) -> Iterator[Hashable]:
    if isinstance(expression, Column):
        yield expression.name
    elif isinstance(expression, Transform):
        for operand in expression.operands:
            yield from columns_in(operand)

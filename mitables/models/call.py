"""The call that gives a regression."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mitables.data.intervals import BinRules
from mitables.data.source import Freq
from mitables.data.survey import Survey
from mitables.formula.syntax import parse
from mitables.results import as_code


@dataclass(frozen=True, eq=False)
class Call:
    """What `logit` or `ologit` needs to fit the model again."""

    formula: str
    options: Mapping[str, Any]
    data: str = "data"

    @classmethod
    def of(
        cls, formula: str, bins: BinRules, na: str, freq: Freq, survey: Survey | None = None
    ) -> "Call":
        """With only the options that are not at their defaults."""
        options: dict[str, object] = {} if bins is None else {"bins": bins}
        options |= {"na": na} if na != "drop" else {}
        options |= {"freq": freq} if freq is not None else {}
        options |= {"survey": survey} if survey is not None else {}
        return cls(formula, options)

    @property
    def response(self) -> str:
        """As the formula writes it."""
        return str(parse(self.formula).left)

    def code(self, function: str) -> str:
        options = "".join(
            f", {name}={as_code(value, name)}" for name, value in self.options.items()
        )
        return f"mt.{function}({self.formula!r}, {self.data}{options})"

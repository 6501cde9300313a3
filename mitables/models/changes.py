"""A table of tests between models, which says what was compared."""

from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple

import pandas as pd

from mitables.captioned import Captioned
from mitables.data.source import Origin
from mitables.summary import Grid, Summary


class Compared(NamedTuple):
    action: Literal["drop", "add", "sequence"]
    models: str  # the one that is changed, or the first and last of a sequence
    n: float
    origin: Origin

    @property
    def columns(self) -> set[Hashable]:
        return {"term", "deviance", "df", "pvalue", "method"}


_COLUMNS = "The deviance, df and pvalue are of the change; the rest, of the model that it leaves."
_TITLES = {
    "drop": "Dropping each term from",
    "add": "Adding each term to",
    "sequence": "Analysis of deviance, from",
}
SCORE = "score"
BOUND = "bound"
TOO_SPARSE = "too sparse"
TOO_LARGE = "too large"
_METHODS = {
    SCORE: 'A "score" p-value is from a score test, and not from the deviance and df beside it. '
    "Rare levels, rare outcomes or cases of high leverage bear on that test, so the deviance may "
    "not follow χ².",
    BOUND: 'A "bound" p-value is from the deviance, but is larger than χ² would make it, to allow '
    "for rare levels, rare outcomes or cases of high leverage.",
    TOO_SPARSE: 'What is "too sparse" has no p-value: so few cases bear on it, for the '
    "coefficients, that no test would hold its level. Merge levels, or drop other terms.",
    TOO_LARGE: 'What is "too large" has no p-value: χ² would be inaccurate, and the models have '
    "too many coefficients for the score test. Merge levels, or drop other terms.",
    "untestable": 'What is "untestable" has no p-value: the other terms leave it nothing to fit.',
}


def method_notes(methods: Iterable[str | None]) -> list[str]:
    """What a reader must know of these methods of tests."""
    used = set(methods)
    return [note for method, note in _METHODS.items() if method in used]


class Changes(Captioned[Compared]):
    """The DataFrame from `anova`, `drop1` or `add1`. It also has `summary()` and `tidy()`.

    Choosing rows keeps these. Whatever else is made from it is a plain DataFrame.

    Examples
    --------
    >>> import mitables as mt
    >>> mt.logit("Admit ~ Gender + Dept", mt.datasets.load("ucb")).drop1().summary().title
    'Dropping each term from Admit ~ Gender + Dept'
    """

    @property
    def plot(self) -> pd.plotting.PlotAccessor:
        """Pandas' own plots."""
        return self.tidy().plot

    def summary(self) -> Summary:
        """The tests, with what they compare.

        Returns
        -------
        Summary
        """
        compared = self._caption
        tests = "Rao–Scott tests" if compared.origin.is_survey else "Likelihood-ratio tests"
        table = self.tidy()
        if (table["method"] == SCORE).any():
            tests = "Tests"
        if compared.action == "sequence":
            tests += ", of each model against the one before"
            table = table.rename(columns={"term": "model"})
        return Summary.of(
            f"{_TITLES[compared.action]} {compared.models}",
            f"Data: {compared.origin.describe(compared.n)}.",
            Grid.of(table, tests) if len(table) else f"There is no term to {compared.action}.",
            _COLUMNS if len(table) else None,
            *method_notes(table["method"]),
        )

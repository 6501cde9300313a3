"""The likelihood-ratio test of independence, or of conditional independence."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import pandas as pd

from mitables.data.read import read
from mitables.data.source import Freq, Origin
from mitables.errors import DataError, FormulaError
from mitables.formula.formula import Grammar, Left
from mitables.inference.adequacy import chi2_is_accurate
from mitables.inference.calibration import calibrated_log_pvalue, permutation_pvalue
from mitables.inference.strata import Strata
from mitables.inference.tails import chi2_log_tail
from mitables.results import Result
from mitables.summary import Grid, Summary, in_words, p_equals
from mitables.tables.cells import Cells
from mitables.tables.xtabs import tabulate

METHODS = ("auto", "chi2", "permutation")
NO_OTHER_TABLE = "Nothing can be tested: the margins allow no table with another G²."
NOT_WHOLE = "The counts are not whole, so the p-value is from χ², as if they were cases."
_EXPLANATIONS = {
    "chi2": "The p-value is from the χ² distribution.",
    "exact": "χ² would be inaccurate here, so the p-value is exact, given the margins.",
    "cumulants": "χ² would be inaccurate here, so the p-value is from the first three cumulants "
    "of G², given the margins.",
    "permutation": "The p-value is from random tables with the same margins.",
    "simulated": "χ² would be inaccurate here, so the p-value is from a walk among the tables "
    "with the same margins.",
    "score": "χ² would be inaccurate for G² here, so the p-value is from the conditional score.",
    "untestable": "Nothing can be tested: in no stratum do both sides vary.",
}


@dataclass(frozen=True, repr=False)
class MITest(Result):
    """A test whose statistic is a deviance, G² = 2·n·mi."""

    null: str
    deviance: float
    df: int
    log_pvalue: float
    n: float
    method: str  # how the p-value was found, or "untestable"
    note: str = ""
    origin: Origin = field(default=Origin(), compare=False)
    _triple: "Triple | None" = field(default=None, compare=False)
    # The association of X and Y under the null: none, "common" to the strata, or a stated table.
    _association: Any = field(default=None, compare=False)

    @property
    def pvalue(self) -> float:
        return math.exp(self.log_pvalue)

    @property
    def mi(self) -> float:
        """The information in nats."""
        return self.deviance / (2 * self.n)

    @property
    def testable(self) -> bool:
        return self.method != "untestable"

    def tidy(self) -> pd.DataFrame:
        columns = ("deviance", "df", "pvalue", "mi", "n", "method")
        return pd.DataFrame([{"term": self.null} | {name: getattr(self, name) for name in columns}])

    def summary(self) -> Summary:
        return Summary.of(
            "Likelihood-ratio test by mutual information",
            f"Null hypothesis: {self.null}.\nData: {self.origin.describe(self.n)}.",
            Grid.of(self.tidy()[["deviance", "df", "pvalue", "mi"]]),
            f"{self.note or _EXPLANATIONS[self.method]} mi is in nats.",
        )

    def __repr__(self) -> str:
        outcome = p_equals(self.pvalue) if self.testable else "untestable"
        return f"<MITest {self.null}: G² = {self.deviance:.2f}, df = {self.df}, {outcome}>"


@dataclass(frozen=True, eq=False)
class Triple:
    """A table whose variables are the X, the Y and the Z of `x ~ y | z`, as lists of axes."""

    cells: Cells
    x: list[int]
    y: list[int]
    z: list[int]

    @classmethod
    def read(
        cls, formula: str, data: Any, freq: Freq, na: str, bins: Any, allow_shares: bool = False
    ) -> "Triple":
        grammar = Grammar("A test", Left.VARIABLES, given=True, takes_shares=allow_shares)
        dataset = read(formula, data, grammar, freq=freq, na=na, bins=bins)
        sides = dataset.query.left, dataset.query.right, dataset.query.given
        if not dataset.query.right:
            raise FormulaError(f'{formula!r} needs a variable on each side, as in "y ~ x | z".')
        axes = count()
        x, y, z = ([next(axes) for _ in side] for side in sides)
        return cls(tabulate(dataset, [place for side in sides for place in side]), x, y, z)

    def names(self, axes: Sequence[int]) -> list[Hashable]:
        return [self.cells.names[axis] for axis in axes]

    @property
    def independence(self) -> str:
        verb = "is" if len(self.x) == 1 else "are"
        given = f" given {in_words(self.names(self.z))}" if self.z else ""
        x, y = in_words(self.names(self.x)), in_words(self.names(self.y))
        return f"{x} {verb} independent of {y}{given}"

    def pair(self) -> tuple[int, int]:
        """The axes of X and Y, for an association between them to be stated."""
        if len(self.x) > 1 or len(self.y) > 1:
            raise FormulaError('A stated association needs one variable a side, as in "y ~ x | z".')
        return self.x[0], self.y[0]

    def strata(self) -> Strata:
        keys = self.cells.keys
        return Strata.of_cells(keys(self.x), keys(self.y), keys(self.z), self.cells.counts)


def independence_test(triple: Triple, method: str, permutations: int, seed: int) -> MITest:
    strata, note = triple.strata(), ""
    if not triple.cells.origin.are_cases:
        if method == "permutation":
            raise DataError('Counts that are not whole cannot be permuted. Pass method="chi2".')
        method, note = "chi2", NOT_WHOLE
    if strata.df == 0:
        log_pvalue, method, note = 0.0, "untestable", ""
    elif method == "permutation":
        log_pvalue = math.log(permutation_pvalue(strata, permutations, seed))
    elif method == "chi2" or chi2_is_accurate(strata.expected, strata.df):
        log_pvalue, method = float(chi2_log_tail(strata.deviance, strata.df)), "chi2"
    else:
        log_pvalue, method = calibrated_log_pvalue(strata, seed)
    n, origin = triple.cells.counts.sum().item(), triple.cells.origin
    return MITest(
        triple.independence, strata.deviance, strata.df, log_pvalue, n, method, note, origin, triple
    )

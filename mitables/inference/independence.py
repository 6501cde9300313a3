"""The likelihood-ratio test of independence, or of conditional independence."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count

import numpy as np
import pandas as pd

from mitables.data.intervals import BinRules
from mitables.data.read import read
from mitables.data.source import Freq, Origin
from mitables.data.survey import Survey
from mitables.errors import FormulaError, MitablesError
from mitables.formula.formula import Grammar, Left
from mitables.inference.adequacy import chi2_is_accurate
from mitables.inference.calibration import calibrated_log_pvalue, permutation_log_pvalue
from mitables.inference.rao_scott import RAO_SCOTT, RaoScott, SampledCells, check_size
from mitables.inference.strata import Strata
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.results import Result
from mitables.simulated import pvalue_from_log, with_errors
from mitables.summary import Grid, Summary, in_words, p_equals
from mitables.tables.cells import Cells, number_cells, take_cells
from mitables.tables.table import Data
from mitables.tables.xtabs import tabulate

METHODS = ("auto", "chi2", "permutation")
NO_OTHER_TABLE = "Nothing can be tested: the margins allow no table with another G²."
NO_VARIANCE = "Nothing can be tested: under this design the association has no variance."
WITHHELD = "withheld"  # the method, where the counts are mere amounts
_EXPLANATIONS = {
    "chi2": "The p-value is from the χ² distribution.",
    "exact": "χ² would be inaccurate here, so the p-value is exact, given the margins.",
    "cumulants": "χ² would be inaccurate here, so the p-value is from the first three cumulants "
    "of G², given the margins.",
    "permutation": "The p-value is from random tables with the same margins.",
    "simulated": "χ² would be inaccurate here, so the p-value is from a walk among the tables "
    "with the same margins.",
    "score": "χ² would be inaccurate for G² here, so the p-value is from the conditional score.",
    RAO_SCOTT: "The p-value is from Pearson's statistic, as the Rao–Scott F. The deviance is "
    "of weights that add up to the cases.",
    WITHHELD: "The deviance depends on the scale of the weights, and mi does not.",
    "untestable": "Nothing can be tested: in no stratum do both sides vary.",
}


@dataclass(frozen=True, repr=False)
class MITest(Result):
    """A test whose statistic is a deviance, G² = 2·n·mi.

    Attributes
    ----------
    null : str
        The hypothesis, in words.
    deviance : float
    df : int
    log_pvalue : float
        It stays finite where `pvalue` underflows.
    n : float
        The number of cases.
    method : str
        How the p-value was found, or "untestable".
    note : str
        Anything more that the summary says of the test.
    origin : Origin
        How the cases were read.
    rao_scott : RaoScott or None
        The F test, under a survey design.

    Examples
    --------
    >>> import mitables as mt
    >>> mt.mi_test("Admit ~ Gender", mt.datasets.load("ucb")).method
    'chi2'
    """

    null: str
    deviance: float
    df: int
    log_pvalue: float
    n: float
    method: str
    note: str = ""
    origin: Origin = field(default=Origin(), compare=False)
    _triple: "Triple | None" = field(default=None, compare=False)
    # The association of X and Y under the null: none, "common" to the strata, or a stated table.
    _association: str | Array | None = field(default=None, compare=False)
    rao_scott: RaoScott | None = None

    @property
    def pvalue(self) -> float:
        """If it came from random draws, `tidy()` has its standard error as `pvalue_error`."""
        return pvalue_from_log(self.log_pvalue)

    @property
    def mi(self) -> float:
        """The information in nats."""
        return self.deviance / (2 * self.n)

    @property
    def testable(self) -> bool:
        """False where the margins allow no other table, or the counts are not of cases."""
        return self.method not in ("untestable", WITHHELD)

    def tidy(self) -> pd.DataFrame:
        """The test as one row."""
        columns = ("deviance", "df", "pvalue", "mi", "n", "method")
        row = {"term": self.null} | {name: getattr(self, name) for name in columns}
        row |= asdict(self.rao_scott) if self.rao_scott else {}
        return with_errors(pd.DataFrame([row]), [self.pvalue])

    def summary(self) -> Summary:
        """The hypothesis, the figures, and how the p-value was found."""
        return Summary.of(
            "Rao–Scott test" if self.rao_scott else "Likelihood-ratio test by mutual information",
            f"Null hypothesis: {self.null}.\nData: {self.origin.describe(self.n)}.",
            Grid.of(self.tidy().drop(columns=["term", "n", "method"])),
            f"{self.note or _EXPLANATIONS[self.method]} mi is in nats.",
        )

    def __repr__(self) -> str:
        outcome = p_equals(self.pvalue) if self.testable else "untestable"
        figures = self.rao_scott or f"G² = {self.deviance:.2f}, df = {self.df}"
        return f"<MITest {self.null}: {figures}, {outcome}>"


@dataclass(frozen=True, eq=False)
class Triple:
    """A table whose variables are the X, the Y and the Z of `x ~ y | z`, as lists of axes."""

    cells: Cells
    x: list[int]
    y: list[int]
    z: list[int]
    survey: SampledCells | None = None  # its rows' cells are numbered as in `cells`

    @classmethod
    def read(
        cls,
        formula: str,
        data: Data,
        freq: Freq,
        na: str,
        bins: BinRules,
        allow_shares: bool = False,
        survey: Survey | None = None,
    ) -> "Triple":
        grammar = Grammar("A test", Left.VARIABLES, given=True, takes_shares=allow_shares)
        dataset = read(formula, data, grammar, freq=freq, na=na, bins=bins, survey=survey)
        sides = dataset.query.left, dataset.query.right, dataset.query.given
        if not dataset.query.right:
            raise FormulaError(f'{formula!r} needs a variable on each side, as in "y ~ x | z".')
        axes = count()
        x, y, z = ([next(axes) for _ in side] for side in sides)
        places = [place for side in sides for place in side]
        cells = tabulate(dataset, places)
        if dataset.survey is None or dataset.weights is None:
            return cls(cells, x, y, z)
        used = np.flatnonzero(dataset.weights)
        codes = take_cells(dataset.encoded.matrix(), places, used)
        of_row, _ = number_cells(codes, range(len(places)), cells.sizes)
        sampled = SampledCells(dataset.survey.take(used), of_row, dataset.weights[used])
        return cls(cells, x, y, z, sampled)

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
    strata, origin = triple.strata(), triple.cells.origin
    note, corrected = "", None
    if triple.survey is not None and method != "auto":
        raise MitablesError(f"method={method!r} ignores the design. With survey=, leave it out.")
    if method == "permutation":
        origin.check_tests('method="permutation"')
    if triple.survey is None and not origin.are_cases:
        log_pvalue, method = math.nan, WITHHELD
    elif strata.df == 0:
        log_pvalue, method = 0.0, "untestable"
    elif triple.survey is not None:
        corrected = _rao_scott_test(triple, triple.survey)
        log_pvalue, method = (corrected.log_pvalue, RAO_SCOTT) if corrected else (0.0, "untestable")
        note = "" if corrected else NO_VARIANCE
    elif method == "permutation":
        log_pvalue = permutation_log_pvalue(strata, permutations, seed)
    elif method == "chi2" or chi2_is_accurate(strata.expected, strata.df):
        log_pvalue, method = float(chi2_log_tail(strata.deviance, strata.df)), "chi2"
    else:
        log_pvalue, method = calibrated_log_pvalue(strata, seed)
    null, n = triple.independence, triple.cells.n
    return MITest(
        null,
        strata.deviance,
        strata.df,
        log_pvalue,
        n,
        method,
        note,
        origin,
        triple,
        rao_scott=corrected,
    )


def _rao_scott_test(triple: Triple, sampled: SampledCells) -> RaoScott | None:
    """On every cell, empty or not, whose row and column in its stratum have cases."""
    from scipy.linalg import block_diag, helmert

    cells = triple.cells
    check_size(cells.counts.size)
    x, y, z = (cells.keys(axes) for axes in (triple.x, triple.y, triple.z))
    places, size = np.empty(z.size, np.int64), 0
    expected, shapes = [], []
    for stratum in range(z.max() + 1):
        own = z == stratum
        rows, columns = (np.unique(keys[own], return_inverse=True)[1] for keys in (x, y))
        counts = cells.counts[own]
        fitted = np.outer(np.bincount(rows, counts), np.bincount(columns, counts)) / counts.sum()
        places[own] = size + rows * fitted.shape[1] + columns
        size += fitted.size
        check_size(size)
        expected.append(fitted.ravel())
        shapes.append(fitted.shape)
    contrasts = block_diag(
        *(np.kron(helmert(height), helmert(width)).T for height, width in shapes)
    )
    observed = np.bincount(places, cells.counts, size)
    completed = replace(sampled, cells=places[sampled.cells])
    null, is_two_way = np.concatenate(expected), len(cells.names) == 2
    return completed.test(np.arange(size), null, observed, contrasts, as_svychisq=is_two_way)

"""The two-step test: first the interaction, then the partial association."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mitables.association import two_step_words
from mitables.association.score import CommonScore
from mitables.association.split import CommonFit, Split
from mitables.data.intervals import BinRules
from mitables.data.source import Freq
from mitables.errors import DataError, MitablesError, check_choice, check_probability, check_whole
from mitables.inference.independence import MITest, Triple
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.models.loglinear.estimate import cell_deviances
from mitables.results import Result, recorded
from mitables.simulated import ERROR_COLUMN, with_errors
from mitables.summary import Grid, Summary, in_words, p_equals
from mitables.tables import fourfold
from mitables.tables.table import Data, Table

MOST_STRATA = 20  # that a summary shows: those with the greatest deviance


@dataclass(frozen=True)
class CMHTest:
    """The generalised Cochran–Mantel–Haenszel test, on χ², with no continuity correction."""

    statistic: float
    df: int
    pvalue: float


@dataclass(frozen=True)
class CommonOddsRatio:
    """The Mantel–Haenszel estimate, with the Robins–Breslow–Greenland interval."""

    estimate: float
    conf_low: float
    conf_high: float


@dataclass(frozen=True, repr=False)
class TwoStepTest(Result):
    """Conditional information, as interaction plus partial association.

    Attributes
    ----------
    cmi, interaction, partial : MITest
        The whole, and its two parts.
    alpha, alpha_interaction : float
        The level of both steps, and of the first.

    Examples
    --------
    >>> import mitables as mt
    >>> mt.two_step_test("Admit ~ Gender | Dept", mt.datasets.load("ucb")).conclusion
    'interaction'
    """

    cmi: MITest
    interaction: MITest
    partial: MITest
    alpha: float
    alpha_interaction: float
    _triple: Triple = field(compare=False)
    _common: CommonFit = field(compare=False)

    @property
    def alpha_partial(self) -> float:
        """The level of the second step."""
        if self.partial.df == self.cmi.df:  # no interaction is possible, so none of alpha is spent
            return self.alpha
        return 1 - (1 - self.alpha) / (1 - self.alpha_interaction)

    @property
    def conclusion(self) -> str:
        """One of "interaction", "partial association", "independence" and "untestable"."""
        if self.interaction.pvalue <= self.alpha_interaction:
            return "interaction"
        if self.partial.pvalue <= self.alpha_partial:
            return "partial association"
        all_tested = self.interaction.testable or self.partial.df == self.cmi.df
        return "independence" if self.partial.testable and all_tested else "untestable"

    @property
    def table(self) -> Table:
        """The counts that were tested."""
        return Table(self._triple.cells)

    @property
    def cmh(self) -> CMHTest:
        """The Cochran–Mantel–Haenszel test, with `statistic`, `df` and `pvalue`."""
        df = self.partial.df
        if not self.cmi.origin.are_cases:
            return CMHTest(math.nan, df, math.nan)
        statistic = CommonScore(self._common.layers.counts, df).statistic if df else 0.0
        return CMHTest(statistic, df, math.exp(chi2_log_tail(statistic, df)))

    @property
    def strata(self) -> pd.DataFrame:
        """Each occupied stratum's share of the three deviances; if 2 × 2, its odds ratio too.

        A stratum that goes against the common association has a negative share of `partial`.
        """
        cells, layers = self._triple.cells, self._common.layers
        margin = cells.margin(self._triple.z)
        informative = cells.keys(self._triple.z)[layers.examples[0]]
        cmi, interaction = np.zeros((2, margin.counts.size))
        for share, fitted in ((cmi, layers.independence), (interaction, self._common.fitted)):
            share[informative] = cell_deviances(layers.counts, fitted).sum(axis=(1, 2))
        rows, columns = (layers.live.any(axis=axis).sum(axis=1) for axis in (2, 1))
        df = np.zeros(margin.counts.size, np.int64)
        df[informative] = (rows - 1) * (columns - 1)
        figures = {"n": margin.counts, "deviance": cmi, "df": df}
        figures |= {"interaction": interaction, "partial": cmi - interaction}
        if self._is_two_by_two:
            squares = self._corners().T.reshape(-1, 2, 2)
            figures["odds_ratio"] = fourfold.odds_ratio(squares)
            limits = np.array(fourfold.odds_ratio_limits(squares, 1 - self.alpha))
            limits = np.where(cells.origin.are_cases, limits, np.nan)
            figures["conf_low"], figures["conf_high"] = limits
        return pd.concat([margin.frame(margin.codes), pd.DataFrame(figures)], axis=1)

    @property
    def mantel_haenszel(self) -> CommonOddsRatio:
        """The common odds ratio of 2 × 2 strata, with its interval at 1 − alpha."""
        from statsmodels.stats.contingency_tables import StratifiedTable

        if not self._is_two_by_two:
            sides = (
                in_words(self._triple.names(axes)) for axes in (self._triple.x, self._triple.y)
            )
            raise DataError(
                "The Mantel–Haenszel odds ratio needs two levels in each of {} and {}. Merge "
                "levels, or use cmh, which takes any number.".format(*sides)
            )
        pooled = StratifiedTable(self._corners().reshape(2, 2, -1))
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio, error = pooled.oddsratio_pooled, pooled.logodds_pooled_se
        return CommonOddsRatio(*map(float, (ratio, *self._interval(ratio, error))))

    def tidy(self) -> pd.DataFrame:
        """A row for each of the three tests."""
        tests = {"cmi": self.cmi, "interaction": self.interaction, "partial": self.partial}
        rows = pd.concat([test.tidy() for test in tests.values()], ignore_index=True)
        rows = rows.drop(columns=ERROR_COLUMN, errors="ignore")
        return with_errors(rows, [test.pvalue for test in tests.values()]).assign(
            term=list(tests), alpha=[np.nan, self.alpha_interaction, self.alpha_partial]
        )

    def summary(self) -> Summary:
        """The tests, the conclusion in words, and the strata."""
        cmh, strata = self.cmh, self.strata
        test = f"{cmh.statistic:.4f} on {cmh.df} df, {p_equals(cmh.pvalue)}"
        lines = [f"Cochran–Mantel–Haenszel: {test}."] if self.cmi.origin.are_cases else []
        if self._is_two_by_two:
            common = self.mantel_haenszel
            lines.append(f"Mantel–Haenszel odds ratio: {common.estimate:.4g}")
            if math.isfinite(common.conf_low):
                lines[-1] += (
                    f" ({100 * (1 - self.alpha):g}% interval {common.conf_low:.4g} to "
                    f"{common.conf_high:.4g})"
                )
            lines[-1] += "."
            lines.append(f"Odds ratios are of {two_step_words.contrast(self._triple)}.")
        if len(strata) > MOST_STRATA:
            deviances = strata.iloc[:, len(self._triple.z) + 1]  # a variable may have its name
            strata = strata.iloc[np.argsort(-deviances, kind="stable")]
        data = f"Data: {self.cmi.origin.describe(self.cmi.n)}."
        return Summary.of(
            "Two-step test: CMI = interaction + partial association",
            f"Null hypothesis: {self.cmi.null}.\n{data}",
            Grid.of(self.tidy().drop(columns="n"), "The CMI and its two parts"),
            f"Conclusion: {self._in_words()}",
            self.cmi.note,
            "\n".join(lines) if cmh.df else None,
            Grid.of(strata, "Strata", most=MOST_STRATA) if self._triple.z else None,
        )

    def __repr__(self) -> str:
        cmi, interaction, partial = (
            f"{test.deviance:.2f} ({test.df} df)"
            for test in (self.cmi, self.interaction, self.partial)
        )
        verdict = "neither step rejects" if self.conclusion == "independence" else self.conclusion
        return f"<TwoStepTest CMI {cmi} = Int {interaction} + Par {partial}: {verdict}>"

    def _in_words(self) -> str:
        return two_step_words.conclusion(self)

    @property
    def _is_two_by_two(self) -> bool:
        cells = self._triple.cells
        return all(cells.keys(axes).max() == 1 for axes in (self._triple.x, self._triple.y))

    def _corners(self) -> Array:
        """The four cells of every occupied stratum."""
        triple = self._triple
        x, y, z = (triple.cells.keys(axes) for axes in (triple.x, triple.y, triple.z))
        corners = np.zeros((4, z.max() + 1))
        corners[2 * x + y, z] = triple.cells.counts
        return corners

    def _interval(self, ratio: float, log_error: float) -> tuple[float, float]:
        """NaN where a zero leaves no standard error, since nothing is added to the counts."""
        log_error = log_error if self.cmi.origin.are_cases else np.nan
        factor = np.exp(ndtri(1 - self.alpha / 2) * np.where(log_error < np.inf, log_error, np.nan))
        return ratio / factor, ratio * factor


@recorded
def two_step_test(
    formula: str,
    data: Data,
    *,
    alpha: float = 0.05,
    alpha_interaction: float | None = None,
    method: str = "auto",
    freq: Freq = None,
    na: str = "drop",
    bins: BinRules = None,
    seed: int = 0,
) -> TwoStepTest:
    """Test `"y ~ x | z"` for an association that varies with `z`, and then for a common one.

    Parameters
    ----------
    formula : str
        Several variables on one side are taken jointly.
    data : data frame or Table
        Cases, or counts.
    alpha : float
        The level of the two steps together.
    alpha_interaction : float, optional
        The first step's part of it. By default the two have equal parts.
    method : {"auto", "chi2"}
        The default holds its level in sparse tables too. `"chi2"` takes every p-value from χ².
    freq : str or False, optional
        The column of counts.
    na : {"drop", "level", "raise"}
        What to do with missing values.
    bins : int, list or dict, optional
        How to cut continuous columns: a number of quantile bins, cut points, or these by column.
    seed : int
        For the p-values that are simulated.

    Returns
    -------
    TwoStepTest

    Examples
    --------
    >>> import mitables as mt
    >>> mt.two_step_test("Admit ~ Gender | Dept", mt.datasets.load("ucb"))
    <TwoStepTest CMI 21.74 (6 df) = Int 20.20 (5 df) + Par 1.53 (1 df): interaction>
    """
    check_probability("alpha", alpha)
    check_choice("method", method, ("auto", "chi2"))
    check_whole("seed", seed, least=0)
    first = 1 - math.sqrt(1 - alpha) if alpha_interaction is None else alpha_interaction
    check_probability("alpha_interaction", first)
    if first >= alpha:
        raise MitablesError(f"alpha_interaction={first} is a part of alpha={alpha}. Make it less.")
    triple = Triple.read(formula, data, freq, na, bins)
    parts = Split.of(triple, method, seed)
    return TwoStepTest(
        parts.cmi, parts.interaction, parts.partial, alpha, first, triple, parts.common
    )

"""`mi_test`: against independence or, by the invariant Pythagorean law, a stated association."""

from numpy.typing import ArrayLike

from mitables.association.stated import Tabular, read_association, stated_test
from mitables.data.intervals import BinRules
from mitables.data.source import Freq
from mitables.data.survey import Survey
from mitables.errors import MitablesError, check_choice, check_whole
from mitables.inference.independence import METHODS, MITest, Triple, independence_test
from mitables.results import recorded, survey_refusal
from mitables.tables.table import Data


@recorded
def mi_test(
    formula: str,
    data: Data,
    *,
    odds_ratio: ArrayLike | None = None,
    against: Tabular | None = None,
    method: str = "auto",
    permutations: int = 9_999,
    freq: Freq = None,
    na: str = "drop",
    bins: BinRules = None,
    seed: int = 0,
    survey: Survey | None = None,
) -> MITest:
    """Test that `y` is independent of `x`, as `"y ~ x"`, or given others, as `"y ~ x | z1 + z2"`.

    Parameters
    ----------
    formula : str
        Several variables on one side are taken jointly.
    data : data frame or Table
        Cases, or counts.
    odds_ratio : float or array, optional
        Test this association in place of independence: for a larger table, local odds ratios, with
        a row for each step between the left side's levels, as `Table.odds_ratios` lists them.
    against : Table, DataFrame or array, optional
        Test this table's association. Only its odds ratios matter, since it is scaled to the
        margins of each stratum.
    method : {"auto", "chi2", "permutation"}
        The default holds its level in sparse tables too, and is the textbook χ² test where that is
        accurate. `"chi2"` always uses χ² on the effective df. `"permutation"` permutes in strata.
    permutations : int
        How many, for that method.
    freq : str or False, optional
        The column of counts.
    na : {"drop", "level", "raise"}
        What to do with missing values.
    bins : int, list or dict, optional
        How to cut continuous columns: a number of quantile bins, cut points, or these by column.
    seed : int
        For the p-values that are simulated.
    survey : Survey, optional
        The sampling design. The test of independence is then the Rao–Scott F.

    Returns
    -------
    MITest

    Examples
    --------
    >>> import mitables as mt
    >>> mt.mi_test("Admit ~ Gender | Dept", mt.datasets.load("ucb"))
    <MITest Admit is independent of Gender given Dept: G² = 21.74, df = 6, p = 0.0014>
    """
    check_choice("method", method, METHODS)
    check_whole("permutations", permutations)
    check_whole("seed", seed, least=0)
    triple = Triple.read(formula, data, freq, na, bins, survey=survey)
    stated = read_association(triple, odds_ratio, against)
    if stated is None:
        return independence_test(triple, method, permutations, seed)
    if survey is not None:
        raise survey_refusal("The test of a stated association")
    if method == "permutation":
        raise MitablesError('Permuting can only test independence. Pass method="auto".')
    return stated_test(triple, stated, method, seed)

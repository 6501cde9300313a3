"""`association`: from a formula and data to measures and tests."""

from mitables.association.measures.crossing import Crossing
from mitables.association.measures.hypotheses import ALTERNATIVES, run_tests
from mitables.association.measures.result import Association
from mitables.association.measures.sampled import SampledCrossing
from mitables.data.intervals import BinRules
from mitables.data.source import Freq
from mitables.data.survey import Survey
from mitables.errors import MitablesError, check_choice, check_probability, check_whole
from mitables.inference.independence import Triple
from mitables.results import recorded
from mitables.tables.table import Data


@recorded
def association(
    formula: str,
    data: Data,
    *,
    level: float = 0.95,
    alternative: str = "two-sided",
    freq: Freq = None,
    na: str = "drop",
    bins: BinRules = None,
    seed: int = 0,
    survey: Survey | None = None,
) -> Association:
    """Measure and test the association of two variables, as far as their scales allow.

    Parameters
    ----------
    formula : str
        `"y ~ x"`, or `"y ~ x | z"` for each stratum of `z` and the pooled result. Directed
        measures are of `y` given `x`, and of the second level against the first.
    data : DataFrame or Table
        Cases, or counts.
    level : float
        Of the intervals, which are two-sided.
    alternative : {"two-sided", "greater", "less"}
        For the tests that have a direction: `trend`, and in 2 × 2 tables `fisher` and `symmetry`.
    freq, na, bins
        As in `xtabs`.
    seed : int
        For the p-values that are simulated, where χ² would be inaccurate.
    survey : Survey, optional
        The sampling design. Standard errors are then linearised, and tests are Rao–Scott's.

    Returns
    -------
    Association
        With the measures in `tidy()`, and the tests in `tests`.

    Examples
    --------
    >>> import mitables as mt
    >>> mt.association("Admit ~ Gender", mt.datasets.load("ucb"))
    <Association of Admit with Gender: odds ratio 1.84 (95% interval 1.62 to 2.09)>
    """
    check_probability("level", level)
    check_choice("alternative", alternative, ALTERNATIVES)
    check_whole("seed", seed, least=0)
    crossing = Crossing.of(
        Triple.read(formula, data, freq, na, bins, allow_shares=True, survey=survey)
    )
    unordered = [side.name for side in (crossing.y, crossing.x) if side.scores is None]
    if unordered and alternative != "two-sided":
        raise MitablesError(
            f"alternative={alternative!r} needs a direction, but the levels of {unordered[0]!r} "
            "have no order. Make it an ordered categorical, or leave alternative out."
        )
    if (rows := crossing.triple.survey) is not None:
        sampled = SampledCrossing(crossing, rows)
        return Association(level, alternative, crossing, sampled.tests(alternative), sampled)
    return Association(level, alternative, crossing, run_tests(crossing, alternative, seed))

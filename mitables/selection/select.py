"""`mi_select`: the one way in to every selection method."""

from collections.abc import Callable

from mitables.data.intervals import BinRules
from mitables.data.read import load
from mitables.data.source import Freq
from mitables.data.survey import Survey
from mitables.errors import MitablesError, check_choice, check_whole
from mitables.kernels.jit import serial_blas
from mitables.progress import Progress
from mitables.results import recorded, survey_refusal
from mitables.selection.clusters import two_cycles
from mitables.selection.counting.partitions.prepare import prepare_partitions
from mitables.selection.filters import FILTERS
from mitables.selection.mir.method import MIR
from mitables.selection.plan import Plan
from mitables.selection.prepare import prepare
from mitables.selection.problem import Method, Settings
from mitables.selection.result import Selection
from mitables.selection.stepwise.method import Stepwise
from mitables.selection.stepwise.thresholds import ERRORS
from mitables.tables.table import Data

METHODS: dict[str, Callable[[], Method]] = {"stepwise": Stepwise, "mir": MIR, **FILTERS}


@recorded
@serial_blas
def mi_select(
    formula: str,
    data: Data,
    *,
    method: str | Method = "stepwise",
    alpha: float = 0.05,
    error: str = "fwer",
    k: int | None = None,
    pairs: bool = False,
    clusters: int | None = None,
    bins: BinRules = None,
    na: str = "level",
    freq: Freq = None,
    survey: Survey | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Selection:
    """Select the columns that carry information about a response.

    Parameters
    ----------
    formula : str
        `"y ~ ."` offers every other column, and `"y ~ . | age + sex"` holds those two in. The
        response may be binary, nominal, ordered, a count or continuous.
    data : data frame or Table
        Cases or counts, in memory or lazy.
    method : str or method object
        `"stepwise"` controls its errors. `"mir"` is the paper's MI ratio. The filters are `"spfs"`,
        `"mim"`, `"mrmr"`, `"jmi"`, `"disr"`, `"jmim"`, `"njmim"`, `"cmi"`, `"cmim"`, `"iwfs"`,
        `"fcbf"`, `"cfs"`, `"consistency"` and `"relieff"`.
    alpha : float
        The error rate that `error` names.
    error : {"fwer", "fdr"}
        The chance of any false feature, or their expected share of those selected. The second
        finds more, and suits prediction.
    k : int, optional
        The most features to select. Those that are held in do not count.
    pairs : bool
        Let two columns enter together, as an XOR needs.
    clusters : int, optional
        Select within so many groups of like columns, and then among the winners.
    bins : str, int, list or dict, optional
        How to cut numbers: `"auto"`, `"quantile"`, `"chaid"`, `"mdlp"`, a number of quantile bins,
        cut points, or a dict of these by column. `stepwise` tests the numbers themselves, and
        uses bins for the selection's `table` and for `fit(binned=True)`.
    na : {"level", "drop", "raise"}
        What to do with a missing predictor. Rows without a response are dropped.
    freq : str or False, optional
        The column of counts.
    survey : Survey, optional
        A sampling design or repeated measures, which `stepwise` alone can honour.
    seed : int
        For the steps that sample or cluster.
    progress : bool
        Show a bar once the call has run for two seconds.

    Returns
    -------
    Selection
        The `selected` columns, the steps that led to them, and their model by `fit()`.

    Examples
    --------
    >>> import mitables as mt
    >>> mt.mi_select("Survived ~ .", mt.datasets.load("titanic")).selected
    ['Sex', 'Class', 'Age']
    """
    chosen = resolve_method(method, error, pairs)
    settings = Settings.of(alpha, k, seed)
    if clusters is not None:
        check_whole("clusters", clusters)
    if survey is not None and not isinstance(chosen, Stepwise):
        raise survey_refusal(f"method={chosen.name!r}")
    plan = Plan.of(formula, data, freq, bins, chosen.default_bins, na, survey)
    source = plan.query.source
    with Progress(progress) as bar:
        settings = settings._replace(progress=bar)
        if source.lazy and source.frame.dask is not None:
            if chosen.needs_rows:
                source.need_rows(repr(chosen))
            prepared = prepare_partitions(plan, settings, chosen.reads_numbers)
        else:
            prepared = prepare(plan, load(plan.query, na), settings, chosen.reads_numbers)
        problem = prepared.problem
        outcome = (
            chosen.select(problem) if clusters is None else two_cycles(chosen, problem, clusters)
        )
    return Selection._of(formula, chosen, na, freq, prepared, outcome, progress)


def resolve_method(
    method: str | Method | type[Method], error: str = "fwer", pairs: bool = False
) -> Method:
    check_choice("error", error, ERRORS)
    if isinstance(method, str) or not hasattr(method, "select"):
        check_choice("method", method, list(METHODS))
        chosen = METHODS[str(method)]()
    else:
        chosen = method() if isinstance(method, type) else method
    if not pairs and error == "fwer":
        return chosen
    if not isinstance(chosen, Stepwise):
        option = "pairs=True" if pairs else f"error={error!r}"
        raise MitablesError(f'{option} needs method="stepwise", not {chosen.name!r}.')
    return Stepwise(pairs, error)

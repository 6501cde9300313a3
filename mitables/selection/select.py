"""`mi_select`: the one way in to every selection method."""

from collections.abc import Callable
from typing import Any

from mitables.data.read import load
from mitables.data.source import Freq
from mitables.errors import MitablesError, check_choice, check_whole
from mitables.kernels.jit import serial_blas
from mitables.progress import Progress
from mitables.results import recorded
from mitables.selection.clusters import two_cycles
from mitables.selection.counting.partitions.prepare import prepare_partitions
from mitables.selection.filters import FILTERS
from mitables.selection.mir.method import MIR
from mitables.selection.plan import Plan
from mitables.selection.prepare import prepare
from mitables.selection.problem import Method, Settings
from mitables.selection.result import Selection
from mitables.selection.stepwise.levels import ERRORS
from mitables.selection.stepwise.method import Stepwise

METHODS: dict[str, Callable[[], Method]] = {"stepwise": Stepwise, "mir": MIR, **FILTERS}


@recorded
@serial_blas
def mi_select(
    formula: str,
    data: Any,
    *,
    method: str | Method = "stepwise",
    alpha: float = 0.05,
    error: str = "fwer",
    k: int | None = None,
    pairs: bool = False,
    clusters: int | None = None,
    bins: Any = None,
    na: str = "level",
    freq: Freq = None,
    seed: int = 0,
    progress: bool = True,
) -> Selection:
    """Select the columns that carry information about a categorical response.

    `"y ~ ."` offers every other column, and `"y ~ . | age + sex"` holds those two in throughout.
    With the default method, the chance of selecting any false feature is about `alpha` at most.
    `k` limits how many are selected. `pairs=True` lets two columns enter together, as an XOR
    needs. `clusters=5` selects within five groups of like columns, and then among the winners.

    `bins` cuts the continuous columns: `"auto"`, `"quantile"`, `"chaid"`, `"mdlp"`, a number of
    quantile bins, a list of cut points, or a dict of these by column. By default the method
    chooses, and `stepwise` takes `"auto"`. Missing predictors are a level of their own, unless
    `na` is `"drop"` or `"raise"`; rows without a response are dropped.

    >>> import mitables as mt
    >>> mt.mi_select("Survived ~ .", mt.datasets.load("titanic")).selected
    ['Sex', 'Class', 'Age']
    """
    chosen = resolve_method(method)
    settings = Settings.of(alpha, k, seed)
    if clusters is not None:
        check_whole("clusters", clusters)
    check_choice("error", error, ERRORS)
    if isinstance(chosen, Stepwise):
        chosen = Stepwise(pairs, error)
    elif pairs or error != "fwer":
        option = "pairs=True" if pairs else f"error={error!r}"
        raise MitablesError(f'{option} needs method="stepwise", not {chosen.name!r}.')
    plan = Plan.of(formula, data, freq, bins, chosen.default_bins, na)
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
    return Selection._of(formula, chosen, na, freq, prepared, outcome)


def resolve_method(method: Any) -> Method:
    if hasattr(method, "select"):
        return method() if isinstance(method, type) else method
    check_choice("method", method, list(METHODS))
    return METHODS[method]()

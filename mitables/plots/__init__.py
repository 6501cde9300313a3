"""The plots of every result. `Result.plot` is the way in."""

from collections.abc import Callable, Mapping
from inspect import signature

from matplotlib.axes import Axes

from mitables.association.identity import Identity
from mitables.association.measures.result import Association
from mitables.association.power import Power
from mitables.association.two_step import TwoStepTest
from mitables.binning.bins import Bins
from mitables.comparison.result import Comparison
from mitables.comparison.stability import Stability
from mitables.effects import Effects
from mitables.errors import MitablesError, check_choice, listing
from mitables.inference.independence import MITest
from mitables.models.conditional.fit import ConditionalFit
from mitables.models.logit.fit import LogitFit
from mitables.models.loglinear.fit import LoglinearFit
from mitables.models.ordinal.fit import OrdinalFit
from mitables.plots import (
    comparisons,
    diagnostics,
    effects,
    estimates,
    features,
    measures,
    regression,
    shading,
)
from mitables.plots.canvas import Canvas
from mitables.results import Result
from mitables.selection.pairs.result import Pairs
from mitables.selection.result import Selection
from mitables.tables.table import Table

_OF_CLASSES: dict[str, Callable[..., None]] = {
    "odds_ratios": effects.odds_ratios,
    "residuals": regression.residuals,
    "calibration": regression.calibration,
    "roc": regression.roc,
}
# Each result's first kind is its default.
KINDS: dict[type, dict[str, Callable[..., None]]] = {
    Table: {"mosaic": shading.of_table},
    MITest: {"mosaic": shading.of_test},
    TwoStepTest: {"strata": effects.strata, "mosaic": shading.of_two_step},
    Association: {"measures": measures.measures},
    Power: {"power": effects.power},
    LoglinearFit: {
        "mosaic": shading.of_fit,
        "residuals": diagnostics.against_fitted,
        "halfnormal": diagnostics.half_normal,
        "leverage": diagnostics.leverage,
        "graph": diagnostics.graph,
    },
    LogitFit: _OF_CLASSES | {"leverage": regression.leverage},
    ConditionalFit: {"odds_ratios": effects.odds_ratios},
    OrdinalFit: _OF_CLASSES,
    Effects: {"estimates": estimates.estimates},
    Selection: {
        "path": features.path,
        "gain_ratio": features.gain_ratio,
        "mosaic": shading.of_selection,
    },
    Identity: {"terms": features.identity},
    Bins: {"rates": features.bins},
    Pairs: {"pairs": features.pairs},
    Comparison: {
        "curves": comparisons.curves,
        "scores": comparisons.scores,
        "stability": comparisons.frequencies,
    },
    Stability: {"frequencies": comparisons.stability},
}


def plot(result: Result, kind: str | None, ax: Axes | None, options: Mapping[str, object]) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise MitablesError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return draw(result, kind, Canvas(ax), options)


def draw(result: Result, kind: str | None, canvas: Canvas, options: Mapping[str, object]) -> Axes:
    kinds = KINDS[type(result)]
    kind = next(iter(kinds)) if kind is None else kind
    check_choice("kind", kind, list(kinds))
    known = list(signature(kinds[kind]).parameters)[2:]
    if unknown := [name for name in options if name not in known]:
        remedy = f"Its options are {listing(known)}." if known else "It has none."
        raise MitablesError(f"The {kind!r} plot has no option {listing(unknown)}. {remedy}")
    kinds[kind](result, canvas, **options)
    return canvas.finish()

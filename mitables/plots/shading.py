"""Each result's mosaic: which table it shows, and which model shades it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mitables.association.two_step import TwoStepTest
from mitables.errors import DataError, MitablesError, check_choice
from mitables.formula.terms import Factor
from mitables.inference.independence import MITest
from mitables.kernels.jit import Array
from mitables.models.loglinear.building import generating_class
from mitables.models.loglinear.estimate import cell_deviances
from mitables.models.loglinear.fit import LoglinearFit
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import Hierarchy
from mitables.plots.canvas import Canvas, TooLargeError
from mitables.plots.mosaic import draw_mosaic
from mitables.selection.result import Selection
from mitables.summary import in_words
from mitables.tables.cells import Cells
from mitables.tables.table import Table, cells_of

DEFAULT_TILES, MOST_TILES, MOST_FITTED_CELLS = 1_000, 20_000, 1_000_000


def of_table(
    table: Table,
    canvas: Canvas,
    fit: LoglinearFit | None = None,
    variables: Any = None,
    residuals: str = "pearson",
) -> None:
    if fit is not None:
        if not isinstance(fit, LoglinearFit):
            raise MitablesError(f"fit must be a result of loglin, not {type(fit).__name__}.")
        shared = [name for name in table.names if name in fit.table.names]
        if not shared or fit.table.margin(shared) != table.margin(shared):
            raise DataError("The model was fitted to other counts. Draw it with fit.plot().")
        of_fit(fit, canvas, shared if variables is None else variables, residuals)
    elif not table.shape:
        canvas.say("The table has no variables.")
    else:
        axes, note = _chosen(table, variables, range(len(table.shape)))
        cells = cells_of(table).margin(axes)
        problem = _problem(cells, [[axis] for axis in range(len(axes))])
        title = "Shaded against " + ("mutual " if len(axes) > 2 else "") + "independence" + note
        _draw(canvas, problem, range(len(axes)), residuals, title)


def of_fit(
    fit: LoglinearFit, canvas: Canvas, variables: Any = None, residuals: str = "pearson"
) -> None:
    axes, note = _chosen(fit.table, variables, range(len(fit.table.shape)))
    model = generating_class(fit._problem).replace("][", "] [")  # so that a title can wrap
    _draw(canvas, fit._problem, axes, residuals, f"Model {model}{note}")


def of_test(
    test: MITest, canvas: Canvas, variables: Any = None, residuals: str = "pearson"
) -> None:
    triple, association = test._triple, test._association
    assert triple is not None
    cells, x, y, z = triple.cells, triple.x, triple.y, triple.z
    axes, note = _chosen(Table(cells), variables, [*z, *y, *x])
    margins = [x + z, y + z, *[x + y] * isinstance(association, str)]
    stated = association if isinstance(association, np.ndarray) else None
    title = f"Null hypothesis: {test.null}{note}"
    _draw(canvas, _problem(cells, margins, stated), axes, residuals, title)


def of_two_step(
    test: TwoStepTest, canvas: Canvas, variables: Any = None, residuals: str = "pearson"
) -> None:
    of_test(test.cmi, canvas, variables, residuals)


def of_selection(
    selection: Selection, canvas: Canvas, variables: Any = None, residuals: str = "pearson"
) -> None:
    table, response = selection.table, selection.response
    if variables is None:
        variables = [*table.names[1:4], response]
        while len(variables) > 2 and math.prod(table.margin(variables).shape) > DEFAULT_TILES / 4:
            del variables[-2]
    shown = cells_of(table).margin(_chosen(table, variables, [])[0])
    others = [axis for axis, name in enumerate(shown.names) if name != response]
    margins = [others, [axis for axis in range(len(shown.names)) if axis not in others]]
    title = f"Shaded against independence of {response} from the rest"
    _draw(canvas, _problem(shown, margins), range(len(shown.names)), residuals, title)


def _chosen(table: Table, variables: Any, order: Sequence[int]) -> tuple[list[int], str]:
    """The axes to show, which by default are as many as stay legible, and a note of the rest."""
    axes = list(order) if variables is None else table._axes(variables)
    if not axes:
        raise MitablesError("variables is empty. Name at least one.")

    def tiles() -> int:
        return math.prod(table.shape[axis] for axis in axes)

    while variables is None and len(axes) > 2 and (len(axes) > 6 or tiles() > DEFAULT_TILES):
        axes.pop()
    if tiles() > MOST_TILES:
        raise TooLargeError(
            f"The mosaic would have {tiles():,} tiles, and the limit is {MOST_TILES:,}. Choose "
            "fewer variables with variables=, or merge levels."
        )
    rest = [name for axis, name in enumerate(table.names) if axis not in axes]
    return axes, f", summed over {in_words(rest, 3)}" if rest else ""


def _problem(
    cells: Cells, margins: Sequence[Sequence[int]], stated: Array | None = None
) -> TableModel:
    """The model with these margins. `stated` is an offset for the first two variables."""
    shape = cells.shape
    if math.prod(shape) > MOST_FITTED_CELLS:
        raise TooLargeError(
            f"A mosaic cannot be shaded from {math.prod(shape):,} cells; the limit is "
            f"{MOST_FITTED_CELLS:,}. Tabulate fewer variables with xtabs, and plot that."
        )
    exposure = np.ones(shape)
    if stated is not None:
        exposure *= stated.reshape(stated.shape + (1,) * (len(shape) - 2))
    terms = [tuple(Factor((axis,)) for axis in sorted(margin)) for margin in margins if margin]
    counts = cells.dense().ravel().astype(float)
    return TableModel(cells, counts, exposure.ravel(), Hierarchy.of(len(shape), terms))


def _draw(canvas: Canvas, problem: TableModel, order: Sequence[int], kind: str, title: str) -> None:
    check_choice("residuals", kind, ("pearson", "deviance", "standardized"))
    axes = list(order)
    rest = tuple(axis for axis in range(len(problem.shape)) if axis not in axes)

    def shown(values: Array) -> Array:
        arranged = values.reshape(problem.shape).transpose([*axes, *rest])
        return arranged.sum(tuple(range(len(axes), len(problem.shape))))

    observed, fitted = shown(problem.counts), shown(problem.estimate.fitted)
    if kind == "standardized" and rest:
        raise MitablesError('Only a whole table has standardized residuals. Pass "pearson".')
    if kind == "standardized":
        residuals = shown(LoglinearFit.of(problem, "chi2", 0)._residuals(kind))
    elif kind == "deviance":
        residuals = np.sign(observed - fitted) * np.sqrt(cell_deviances(observed, fitted))
    else:
        residuals = (observed - fitted) / np.sqrt(np.where(fitted > 0, fitted, 1))
    if cases := problem.cells.origin.shares_of:
        # Residuals grow with the number of cases, which proportions have lost.
        residuals, title = np.zeros_like(residuals), f"Proportions of {cases:,.0f} cases, unshaded"
    elif not problem.whole and (problem.survey is None or kind != "standardized"):
        residuals, title = np.zeros_like(residuals), "Weighted totals, unshaded"
    residuals[shown(problem.allowed) == 0] = np.inf
    draw_mosaic(canvas, Table(problem.cells.margin(axes)), residuals, title, kind.capitalize())

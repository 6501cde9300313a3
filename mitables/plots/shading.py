"""Each result's mosaic: which table it shows, and which model shades it."""

import math
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from mitables.association.two_step import TwoStepTest
from mitables.errors import DataError, MitablesError, check_choice
from mitables.formula.terms import Factor
from mitables.inference.independence import MITest, Triple, independence_test
from mitables.kernels.jit import Array
from mitables.models.loglinear.building import generating_class
from mitables.models.loglinear.estimate import cell_deviances
from mitables.models.loglinear.fit import LoglinearFit
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import Hierarchy
from mitables.plots import misfit
from mitables.plots.canvas import Canvas, TooLargeError
from mitables.plots.labels import cell_labels, shortened
from mitables.plots.mosaic import draw_mosaic
from mitables.plots.tiles import CUTS, Key
from mitables.selection.result import Selection
from mitables.simulated import bonferroni, pvalue_from_log
from mitables.summary import in_words, p_equals
from mitables.tables.cells import Cells
from mitables.tables.table import Table, cells_of

Variables: TypeAlias = Hashable | Sequence[Hashable] | None

MOST_TILES = 20_000
MOST_FITTED_CELLS = 1_000_000
SELECTION_TILES = 250
# With more of its tiles fitted below one, single cases would take a table's darkest Pearson shades.
SPARSE_SHARE = 0.2
NAMED_VARIABLES = 8


class _ChosenMargin(NamedTuple):
    """The margin that is furthest from independence, of a table too wide to show."""

    screened: TableModel  # independence of the variables that were searched
    axes: list[int]
    choices: int

    @classmethod
    def of(cls, cells: Cells) -> "_ChosenMargin":
        searched = misfit.most_associated(cells)
        screened = _independence(cells.margin(searched))
        axes = [searched[place] for place in _worst_axes(screened, range(len(searched)))]
        return cls(screened, axes, misfit.possible_margins(len(cells.shape)))


def of_table(
    table: Table,
    canvas: Canvas,
    fit: LoglinearFit | None = None,
    variables: Variables = None,
    residuals: str | None = None,
) -> None:
    if fit is not None:
        shared = _shared(table, fit)
        return of_fit(fit, canvas, shared if variables is None else variables, residuals)
    if not table.shape:
        return canvas.say("The table has no variables.")
    cells = cells_of(table)
    choices = 1
    if variables is None and not misfit.is_legible(table.shape):
        screened, axes, choices = _ChosenMargin.of(cells)
        _note_the_rest(canvas, cells, axes, is_chosen=True)
        if len(screened.shape) == len(table.shape):
            _note_a_hidden_cell(canvas, screened, axes)
    else:
        axes = _asked(table, variables, range(len(table.shape)))
        _note_the_rest(canvas, cells, axes, is_chosen=False)
    problem = _independence(cells.margin(axes))
    title = f"Shaded against {'mutual independence' if len(axes) > 2 else 'independence'}"
    _draw(canvas, problem, range(len(axes)), residuals, title, _test_of_margin(problem, choices))


def of_fit(
    fit: LoglinearFit, canvas: Canvas, variables: Variables = None, residuals: str | None = None
) -> None:
    problem = fit._problem
    axes = _shown_axes(canvas, problem, variables, range(len(problem.shape)))
    model = generating_class(problem).replace("][", "] [")  # so that a title can wrap
    test = _figures(fit, f"Test of fit{_scope(axes, problem)}")
    _draw(canvas, problem, axes, residuals, f"Shaded against the model {model}", test)


def of_test(
    test: MITest, canvas: Canvas, variables: Variables = None, residuals: str | None = None
) -> None:
    triple = test._triple
    assert triple is not None
    margins = [triple.x + triple.z, triple.y + triple.z]
    if isinstance(test._association, str):  # one that is common to the strata
        margins.append(triple.x + triple.y)
    stated = test._association if isinstance(test._association, np.ndarray) else None
    problem = _problem(triple.cells, margins, stated)
    sides = triple.y + triple.x
    axes = _shown_axes(canvas, problem, variables, triple.z + sides, sides)
    figures = _figures(test, f"Test{_scope(axes, problem)}")
    _draw(canvas, problem, axes, residuals, f"Null hypothesis: {test.null}", figures)


def of_two_step(
    test: TwoStepTest, canvas: Canvas, variables: Variables = None, residuals: str | None = None
) -> None:
    of_test(test.cmi, canvas, variables, residuals)


def of_selection(
    selection: Selection, canvas: Canvas, variables: Variables = None, residuals: str | None = None
) -> None:
    table, response = selection.table, selection.response
    if variables is None:
        names = [*table.names[1:4], response]
        while len(names) > 2 and math.prod(table.margin(names).shape) > SELECTION_TILES:
            del names[-2]
        variables = names
    axes = _asked(table, variables, [])
    _note_the_rest(canvas, cells_of(table), axes, is_chosen=False)
    shown = cells_of(table).margin(axes)
    others = [axis for axis, name in enumerate(shown.names) if name != response]
    margins = [others, [axis for axis in range(len(axes)) if axis not in others]]
    title = f"Shaded against independence of {response} from the rest"
    test = ["No test: these data chose the features"]
    _draw(canvas, _problem(shown, margins), range(len(axes)), residuals, title, test)


def _shared(table: Table, fit: object) -> list[Hashable] | None:
    """The table's variables, or None if they are all the fit's and too many to show."""
    if not isinstance(fit, LoglinearFit):
        raise MitablesError(f"fit must be a result of loglin, not {type(fit).__name__}.")
    shared = [name for name in table.names if name in fit.table.names]
    if not shared or fit.table.margin(shared) != table.margin(shared):
        raise DataError("The model was fitted to other counts. Draw it with fit.plot().")
    is_whole = len(shared) == len(fit.table.names)
    return None if is_whole and not misfit.is_legible(fit.table.shape) else shared


def _asked(table: Table, variables: Variables, order: Sequence[int]) -> list[int]:
    axes = list(order) if variables is None else table._axes(variables)
    if not axes:
        raise MitablesError("variables is empty. Name at least one.")
    _check_tiles([table.shape[axis] for axis in axes])
    return axes


def _check_tiles(shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_TILES:
        raise TooLargeError(
            f"The mosaic would have {math.prod(shape):,} tiles, and the limit is {MOST_TILES:,}. "
            "Choose fewer variables with variables=, or merge levels."
        )


def _shown_axes(
    canvas: Canvas,
    problem: TableModel,
    variables: Variables,
    order: Sequence[int],
    wanted: Collection[int] = (),
) -> list[int]:
    """Those asked for, or all, or else where the misfit is. The canvas is told of the rest."""
    is_chosen = variables is None and not misfit.is_legible(problem.shape)
    if is_chosen:
        axes = _worst_axes(problem, order, wanted)
    else:
        axes = _asked(Table(problem.cells), variables, order)
    _note_the_rest(canvas, problem.cells, axes, is_chosen)
    _note_a_hidden_cell(canvas, problem, axes)
    return axes


def _worst_axes(
    problem: TableModel, order: Sequence[int], wanted: Collection[int] = ()
) -> list[int]:
    shape = problem.shape
    required = wanted if misfit.is_legible([shape[axis] for axis in wanted]) else ()
    fitted = problem.estimate.fitted.reshape(shape)
    worst = misfit.worst_margin(problem.counts.reshape(shape), fitted, required)
    _check_tiles([shape[axis] for axis in worst])
    return [axis for axis in order if axis in worst]


def _note_the_rest(canvas: Canvas, cells: Cells, axes: Sequence[int], is_chosen: bool) -> None:
    rest = [shortened(name, 28) for axis, name in enumerate(cells.names) if axis not in axes]
    if is_chosen:
        canvas.note(f"Shown: the {len(axes)} of {len(cells.names)} variables with the most misfit.")
    if rest:
        canvas.note(f"Summed over {in_words(rest, NAMED_VARIABLES)}.")


def _note_a_hidden_cell(canvas: Canvas, problem: TableModel, axes: Sequence[int]) -> None:
    """One cell's misfit is diluted in every margin, so a dark one that the sums hide is named."""
    if len(axes) == len(problem.shape) or not problem.whole:
        return
    fitted = problem.estimate.fitted
    residuals = _residuals(problem.counts, fitted, _suited_kind(fitted))
    worst = np.abs(residuals).round(9).argmax()
    observed, expected = (_margin(problem, each, axes) for each in (problem.counts, fitted))
    shown = np.abs(_residuals(observed, expected, _suited_kind(expected))).max()
    if abs(residuals[worst]) >= CUTS[-1] > shown:
        cell = problem.cell_frame(np.array([worst])).astype(object).to_numpy()
        (label,) = cell_labels(problem.cells.names, cell)
        canvas.note(f"The sums hide a residual of {residuals[worst]:.1f}, at {label}.")


def _test_of_margin(problem: TableModel, choices: int) -> list[str]:
    """Of independence. It pays for the number of margins that this one was chosen among."""
    if len(problem.shape) < 2 or not problem.whole:
        return []
    test = _margin_test(problem)
    if choices == 1:
        return _figures(test, "Test")
    return _figures(test, "Test, allowing for the choice of variables", _paid(test, choices))


def _margin_test(problem: TableModel) -> MITest | LoglinearFit:
    if len(problem.shape) == 2:  # so that it agrees with mi_test
        return independence_test(Triple(problem.cells, [0], [1], []), "auto", 0, seed=0)
    return LoglinearFit.of(problem, "auto", seed=0)


def _paid(test: MITest | LoglinearFit, choices: int) -> float:
    log_pvalue = test.log_pvalue if isinstance(test, MITest) else test._tail.log_pvalue
    return pvalue_from_log(bonferroni(log_pvalue, math.log(choices)))


def _scope(axes: Sequence[int], problem: TableModel) -> str:
    return "" if len(axes) == len(problem.shape) else ", on all the variables"


def _figures(test: MITest | LoglinearFit, heading: str, pvalue: float | None = None) -> list[str]:
    """The lines of a legend. The p-value is by default the test's own."""
    if test.method in ("untestable", "withheld"):
        return ["No test is possible"]
    verdict = p_equals(test.pvalue if pvalue is None else pvalue)
    if test.rao_scott:
        return [heading, str(test.rao_scott), verdict]
    lines = [heading, f"G² = {test.deviance:,.2f}", f"{test.df:,} df", verdict]
    return lines if test.method == "chi2" else [*lines, "(not by χ²)"]


def _independence(cells: Cells) -> TableModel:
    return _problem(cells, [[axis] for axis in range(len(cells.shape))])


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


def _margin(problem: TableModel, values: Array, axes: Sequence[int]) -> Array:
    rest = [axis for axis in range(len(problem.shape)) if axis not in axes]
    arranged = values.reshape(problem.shape).transpose([*axes, *rest])
    return arranged.sum(tuple(range(len(axes), len(problem.shape))))


def _suited_kind(fitted: Array) -> str:
    return "deviance" if np.mean(fitted[fitted > 0] < 1) > SPARSE_SHARE else "pearson"


def _residuals(observed: Array, fitted: Array, kind: str) -> Array:
    if kind == "deviance":
        return np.sign(observed - fitted) * np.sqrt(cell_deviances(observed, fitted))
    return (observed - fitted) / np.sqrt(np.where(fitted > 0, fitted, 1))


def _draw(
    canvas: Canvas,
    problem: TableModel,
    axes: Sequence[int],
    kind: str | None,
    title: str,
    test: Sequence[str],
) -> None:
    observed = _margin(problem, problem.counts, axes)
    fitted = _margin(problem, problem.estimate.fitted, axes)
    is_whole = len(axes) == len(problem.shape)
    if kind is None:  # only a survey's standardized residuals allow for its design
        kind = "standardized" if problem.survey and is_whole else _suited_kind(fitted)
    check_choice("residuals", kind, ("pearson", "deviance", "standardized"))
    if kind == "standardized" and not is_whole:
        raise MitablesError('Only a whole table has standardized residuals. Pass "pearson".')
    key = Key(kind.capitalize(), test)
    if not problem.whole and (problem.survey is None or kind != "standardized"):
        # Residuals grow with the number of cases, which weights and proportions have lost.
        cases = problem.cells.origin.shares_of
        amounts = f"Proportions of {cases:,.0f} cases" if cases else "Weighted totals"
        title = f"{amounts}, unshaded"
        residuals = np.zeros(observed.shape)
        key = Key(None, [])
    elif kind == "standardized":
        residuals = _margin(problem, LoglinearFit.of(problem, "chi2", 0)._residuals(kind), axes)
    else:
        residuals = _residuals(observed, fitted, kind)
    residuals[_margin(problem, problem.allowed, axes) == 0] = np.inf
    draw_mosaic(canvas, Table(problem.cells.margin(axes)), residuals, title, key)

"""From a formula and data to a fitted loglinear model."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from mitables.data.dataset import Dataset
from mitables.data.intervals import BinRules
from mitables.data.read import read
from mitables.data.source import Freq
from mitables.data.survey import Survey
from mitables.errors import MitablesError, check_choice, check_whole
from mitables.inference.rao_scott import SampledCells
from mitables.models.loglinear.building import GRAMMAR, read_model
from mitables.models.loglinear.covariates import CellReader
from mitables.models.loglinear.exposure import (
    Zero,
    exposures_of_array,
    exposures_of_cells,
    exposures_of_rows,
    impossible_cells,
    listed_zeros,
)
from mitables.models.loglinear.fit import METHODS, LoglinearFit
from mitables.models.loglinear.layout import Layout
from mitables.models.loglinear.table_model import TableModel
from mitables.progress import Progress
from mitables.results import recorded
from mitables.tables.table import Data


@recorded
def loglin(
    formula: str,
    data: Data,
    *,
    structural_zeros: Zero | Sequence[Zero] | None = None,
    offset: str | ArrayLike | None = None,
    method: str = "auto",
    freq: Freq = None,
    na: str = "drop",
    bins: BinRules = None,
    seed: int = 0,
    survey: Survey | None = None,
) -> LoglinearFit:
    """Fit a hierarchical loglinear model to the table of the formula's variables.

    Parameters
    ----------
    formula : str
        As `"Freq ~ a * b + c"`, or `"~ a * b + c"` for cases. Terms may use `score(a)`,
        `symm(a, b)`, `diag(a, b)` and `offset(x)`. A transform of the table's variables is a
        covariate, and so is a column of a frame of counts that the cell determines.
    data : data frame or Table
        Cases or counts.
    structural_zeros : list of dict, optional
        The impossible cells, each as `{variable: level}`.
    offset : str or array, optional
        Added to the log of each cell: a column of a frame of counts, or an array shaped as the
        table.
    method : {"auto", "chi2", "simulate"}
        How to find p-values. The first simulates where χ² would be wrong.
    freq : str or False, optional
        The column of counts.
    na : {"drop", "level", "raise"}
        What to do with missing values.
    bins : int, list or dict, optional
        A number of quantile bins or a list of cut points, or a dict of these by column.
    seed : int
        For the simulations.
    survey : Survey, optional
        A sampling design. Tests are then by the Rao–Scott F, and standard errors linearised.

    Returns
    -------
    LoglinearFit

    Examples
    --------
    >>> import mitables as mt
    >>> mt.loglin("Freq ~ (Admit + Gender + Dept)^2", mt.datasets.load("ucb"))
    <LoglinearFit [Admit:Gender][Admit:Dept][Gender:Dept]: G² = 20.20, df = 5, p = 0.0011>
    """
    check_choice("method", method, METHODS)
    check_whole("seed", seed, least=0)
    column = offset if isinstance(offset, str) else None
    with Progress(enabled=True):  # one clock for the reading and the fit
        dataset = read(
            formula, data, GRAMMAR, freq=freq, na=na, bins=bins, offset=column, survey=survey
        )
        if survey is not None and (method != "auto" or column or dataset.formula.offsets):
            raise MitablesError(
                "With survey=, loglin's tests are Rao–Scott's and its cells are shares of the "
                "population. Leave out method= and any column of exposures."
            )
        with Progress(enabled=True) as progress:
            progress.start("Tabulating", 1)
            problem = _problem(dataset, listed_zeros(structural_zeros), offset)
        return LoglinearFit.of(problem, method, seed)


def _problem(dataset: Dataset, zeros: Sequence[Zero], offset: str | ArrayLike | None) -> TableModel:
    layout = Layout(dataset, zeros)
    cells, properties = layout.cells, layout.properties()
    reader = CellReader(cells, ~impossible_cells(cells, zeros).ravel(), properties)
    exposure = reader.allowed.astype(float)
    if dataset.formula.offsets and layout.lists_counts:
        exposure = exposures_of_rows(dataset, layout.row_cells, reader)
    elif dataset.formula.offsets:
        exposure = exposures_of_cells(dataset, reader)
    if offset is not None and not isinstance(offset, str):
        exposure *= exposures_of_array(offset, reader)
    reader = CellReader(cells, exposure > 0, properties)
    model = read_model(dataset.formula, dataset.query.source.names, reader)
    counts = cells.dense().ravel().astype(float)
    sampled = None
    if dataset.survey is not None and dataset.weights is not None:
        sampled = SampledCells(dataset.survey, layout.row_cells, dataset.weights)
    return TableModel(cells, counts, exposure, model, properties, sampled)

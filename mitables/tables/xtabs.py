"""From a formula and data to a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mitables.data.column import continuous_error, read_column
from mitables.data.dataset import Dataset
from mitables.data.intervals import BinRules
from mitables.data.read import read
from mitables.data.source import Freq
from mitables.data.survey import Survey
from mitables.errors import FormulaError
from mitables.formula.formula import Grammar, Left
from mitables.formula.syntax import FunctionCall, parse
from mitables.results import recorded
from mitables.tables.cells import Cells, count_cells
from mitables.tables.table import Data, Table

GRAMMAR = Grammar("xtabs", Left.COUNTS, takes_shares=True)


@recorded
def xtabs(
    formula: str,
    data: Data,
    *,
    freq: Freq = None,
    na: str = "drop",
    bins: BinRules = None,
    survey: Survey | None = None,
) -> Table:
    """Cross-tabulate cases or counts.

    Parameters
    ----------
    formula : str
        `"~ a + b"` for cases, or `"Freq ~ a + b"` for counts. Counts in several columns, as
        `"cbind(yes, no) ~ a"`, become the last dimension.
    data : data frame or Table
        Cases or counts, in memory or lazy.
    freq : str or False, optional
        The column of counts.
    na : {"drop", "level", "raise"}
        What to do with missing values.
    bins : int, list or dict, optional
        How to cut continuous columns: a number of quantile bins, cut points, or a dict of these
        by column.
    survey : Survey, optional
        A sampling design. The cells are then sums of its weights.

    Returns
    -------
    Table

    Examples
    --------
    >>> import mitables as mt
    >>> mt.xtabs("Freq ~ Sex + Survived", mt.datasets.load("titanic")).to_numpy().tolist()
    [[1364, 367], [126, 344]]
    """
    left = parse(formula).left
    is_bound = isinstance(left, FunctionCall) and left.function == "cbind"
    grammar = GRAMMAR._replace(left=Left.RESPONSE) if is_bound else GRAMMAR
    dataset = read(formula, data, grammar, freq=freq, na=na, bins=bins, survey=survey)
    cells = tabulate(dataset, [*dataset.query.right, *dataset.query.left])
    if (unit := cells.origin.mean_weight) is not None:
        cells = replace(cells, counts=cells.counts * unit)
    return Table(cells)


def tabulate(dataset: Dataset, places: Sequence[int]) -> Cells:
    """The table of the variables at these places."""
    if not places:
        raise FormulaError(f'{dataset.formula.text!r} names no variables. Write it as "~ a + b".')
    encoded, source = dataset.encoded, dataset.source
    for place in [place for place in places if place in encoded.continuous]:
        name = dataset.names[place]
        # A table's numbers are levels already, and dates are levels however many there are.
        if not (source.settled or place in encoded.clocks):
            raise continuous_error(name, encoded.continuous[place])
        values = source.column(dataset.query.columns[place])
        encoded.put(place, *read_column(name, values, as_levels=True))
    sizes = np.array([scale.size if scale else 0 for scale in encoded.scales], np.int64)
    codes, counts = count_cells(encoded.matrix(), places, sizes, dataset.weights)
    names = tuple(dataset.names[place] for place in places)
    return Cells(names, tuple(encoded.scales[p] for p in places), codes, counts, dataset.origin)

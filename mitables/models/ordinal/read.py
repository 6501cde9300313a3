"""`ologit`: from a formula to a fitted cumulative logit."""

from typing import Any

from mitables.data.column import read_column
from mitables.data.dataset import Dataset
from mitables.data.intervals import BinRules
from mitables.data.read import read
from mitables.data.scale import Scale
from mitables.data.source import Freq
from mitables.data.survey import Survey
from mitables.formula.expressions import Transform
from mitables.formula.formula import Grammar, Left
from mitables.formula.syntax import parse
from mitables.models.call import Call
from mitables.models.held import HeldData
from mitables.models.ordinal.fit import OrdinalFit
from mitables.models.sample import Sample
from mitables.results import recorded
from mitables.tables.table import Data

GRAMMAR = Grammar("ologit", Left.RESPONSE, offset=True, needs_response=True)


@recorded
def ologit(
    formula: str,
    data: Data,
    *,
    bins: BinRules = None,
    na: str = "drop",
    freq: Freq = None,
    survey: Survey | None = None,
) -> OrdinalFit:
    """Fit a proportional-odds model, logit P(Y ≤ j) = thresholds[j] − x · params.

    Parameters
    ----------
    formula : str
        As for `logit`. The response is an ordered categorical, numbers, labels that are ranges,
        `factor(y, levels = c(...))`, or `cbind()` of each class's counts from the lowest. With two
        classes the model is `logit`'s, so `cbind(events, others)` has the events first.
    data : data frame or Table
    bins : int, list or dict, optional
        A number of quantile bins or a list of cut points, or a dict of these by column.
    na : {"drop", "level", "raise"}
        What to do with missing predictors.
    freq : str or False, optional
        The column of counts.
    survey : Survey, optional
        The sampling design, which standard errors and tests then follow.

    Returns
    -------
    OrdinalFit

    Examples
    --------
    >>> import mitables as mt
    >>> model = mt.ologit(
    ...     "ordered(Class, levels = c('Crew', '3rd', '2nd', '1st')) ~ Sex",
    ...     mt.datasets.load("titanic"),
    ... )
    >>> model.thresholds.index.tolist()
    ['Crew|3rd', '3rd|2nd', '2nd|1st']
    """
    parse(formula)  # so that swapped arguments are named as such
    held = HeldData.of(data, _read, bins=bins, na=na, freq=freq, survey=survey)
    dataset = held.read(formula)
    call = Call.of(formula, None if bins is None else dataset.bins, na, freq, survey)
    return fit_ologit(call, Sample.of(dataset, held))


def fit_ologit(call: Call, sample: Sample, after_selection: bool = False) -> OrdinalFit:
    return OrdinalFit._of(call, sample, after_selection)


def _read(formula: str, data: object, **options: Any) -> Dataset:
    dataset = read(formula, data, GRAMMAR, **options)
    if dataset.encoded.scales[0] is None:  # each distinct number is a class
        numbers = dataset.source.column(dataset.query.columns[0])
        dataset.encoded.put(0, *read_column(dataset.names[0], numbers, as_levels=True))
    scale = dataset.encoded.scales[0]
    response = dataset.variable(0).expression
    if scale and isinstance(response, Transform) and response.option("closed"):
        # As in polr, the levels that factor() lists are in order.
        dataset.encoded.put(
            0, dataset.encoded.column(0), Scale.of_labels(scale.levels, ordered=True)
        )
    return dataset

"""`ologit`: from a formula to a fitted cumulative logit."""

from dataclasses import replace
from typing import Any

import numpy as np

from mitables.data.column import read_column
from mitables.data.read import read
from mitables.data.response import Response
from mitables.data.source import Freq
from mitables.errors import DataError, FormulaError
from mitables.formula.formula import Grammar, Left
from mitables.formula.names import quote
from mitables.formula.syntax import Literal
from mitables.kernels.jit import serial_blas
from mitables.models.call import Call
from mitables.models.ordinal.fit import OrdinalFit
from mitables.models.ordinal.likelihood import CumulativeLikelihood
from mitables.models.sample import Sample
from mitables.results import recorded

GRAMMAR = Grammar("ologit", Left.RESPONSE, offset=True, needs_response=True)
MOST_QUOTED_LEVELS = 12


@recorded
def ologit(
    formula: str, data: Any, *, bins: Any = None, na: str = "drop", freq: Freq = None
) -> OrdinalFit:
    """Fit a proportional-odds model, logit P(Y ≤ j) = thresholds[j] − x · params.

    Parameters
    ----------
    formula : str
        As for `logit`. The response is an ordered categorical, numbers, labels that are ranges,
        `ordered(y, levels = c(...))`, or `cbind()` of each class's counts from the lowest.
    data : data frame or Table
    bins : int, list or dict, optional
        A number of quantile bins or a list of cut points, or a dict of these by column.
    na : {"drop", "level", "raise"}
        What to do with missing predictors.
    freq : str or False, optional
        The column of counts.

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
    dataset = read(formula, data, GRAMMAR, freq=freq, na=na, bins=bins)
    if dataset.encoded.scales[0] is None:  # each distinct number is a class
        numbers = dataset.source.column(dataset.query.columns[0])
        dataset.encoded.put(0, *read_column(dataset.names[0], numbers, as_levels=True))
    call = Call.of(formula, None if bins is None else dataset.bins, na, freq)
    return fit_ologit(call, Sample.of(dataset))


@serial_blas
def fit_ologit(call: Call, sample: Sample, after_selection: bool = False) -> OrdinalFit:
    if () not in sample.design.terms:
        raise FormulaError(
            f"The thresholds of an ordinal logit are its intercepts. Take the 0 or the - 1 out of "
            f"{call.formula!r}."
        )
    is_bound = sample.copies > 1  # the columns of a cbind() are in order
    if len(sample.classes) > 2 and not is_bound:
        sample = replace(sample, response=_in_order(sample.response))
    maximum = sample.maximum(sample.design, CumulativeLikelihood)
    return OrdinalFit(call, sample, maximum, maximum.point, after_selection)


def _in_order(response: Response) -> Response:
    """With its classes from the lowest, which a categorical of ranges need not list first."""
    scale = response.scale
    if scale.scores is None or np.isnan(scale.scores).any():
        levels = [str(Literal(0, str(level))) for level in scale.levels]
        listed = ", ".join(levels) if len(levels) <= MOST_QUOTED_LEVELS else "..."
        raise DataError(
            f"The classes of the response {response.name!r} have no order. List them from the "
            f"lowest, as ordered({quote(response.name)}, levels = c({listed})), or use mt.logit."
        )
    order = np.argsort(scale.scores, kind="stable")
    ranks = np.argsort(order).astype(response.classes.dtype)
    return Response(response.name, ranks[response.classes], scale.subset(order.tolist()))

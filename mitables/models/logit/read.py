"""`logit`: from a formula to a fitted model."""

from typing import Any

from mitables.data.dataset import Dataset
from mitables.data.read import read
from mitables.data.source import Freq
from mitables.errors import DataError, FormulaError
from mitables.formula.formula import Grammar, Left
from mitables.formula.names import quote
from mitables.kernels.jit import serial_blas
from mitables.models.call import Call
from mitables.models.logit.estimates import Estimates
from mitables.models.logit.fit import LogitFit
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.sample import Sample
from mitables.results import recorded

GRAMMAR = Grammar("logit", Left.RESPONSE, offset=True, needs_response=True)


@recorded
def logit(
    formula: str,
    data: Any,
    *,
    bins: Any = None,
    na: str = "drop",
    freq: Freq = None,
    firth: bool = False,
) -> LogitFit:
    """Fit a binary or multinomial logit. The response's first level is the baseline.

    Numbers are linear terms, unless written `C(x)` or cut by `bins` (a number of quantile bins, a
    list of cut points, or a dict of these by column). Under separation the fit is by Firth's
    penalty; `firth=True` asks for that regardless.

    >>> import mitables as mt
    >>> model = mt.logit("Admit ~ Gender + Dept", mt.datasets.load("ucb"))
    >>> round(model.grouped_deviance, 4), model.grouped_df
    (20.2043, 5)
    """
    dataset = read(formula, data, GRAMMAR, freq=freq, na=na, bins=bins)
    if not (dataset.formula.right.intercept or dataset.query.right):
        raise FormulaError(f'{formula!r} has no terms. The model with none is "y ~ 1".')
    _refuse_proportions(dataset)
    call = Call.of(formula, None if bins is None else dataset.bins, na, freq, firth)
    return fit_logit(call, Sample.of(dataset), firth)


@serial_blas
def fit_logit(
    call: Call, sample: Sample, firth: bool = False, after_selection: bool = False
) -> LogitFit:
    if sample.rows.offset is not None and len(sample.classes) > 2:
        raise FormulaError(
            f"An offset needs a binary response, and {sample.response.name!r} has "
            f"{len(sample.classes)} classes."
        )
    maximum = sample.maximum(sample.design, LogitLikelihood)
    return LogitFit(call, sample, maximum, Estimates.of(maximum, firth).point, after_selection)


def _refuse_proportions(dataset: Dataset) -> None:
    if dataset.query.columns[0] in dataset.query.categorical:
        return
    numbers = dataset.encoded.numbers(0)
    if numbers is None or not (0 <= numbers.min() <= numbers.max() <= 1 and (numbers % 1).any()):
        return
    share = dataset.variable(0).code
    trials = "trials" if dataset.origin.freq is None else quote(dataset.origin.freq)
    raise DataError(
        f"The response {dataset.names[0]!r} holds proportions, not classes. Give the counts behind "
        f"them, as cbind({share} * {trials}, (1 - {share}) * {trials}) with no freq=. To take each "
        f"value as a class, write C({share})."
    )

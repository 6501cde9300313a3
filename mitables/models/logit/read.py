"""`logit`: from a formula to a fitted model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mitables.data.dataset import Dataset
from mitables.data.intervals import BinRules
from mitables.data.read import read
from mitables.data.source import Freq
from mitables.data.survey import Survey
from mitables.errors import DataError, MitablesError
from mitables.formula.formula import Grammar, Left
from mitables.formula.names import quote
from mitables.formula.syntax import parse
from mitables.models.call import Call
from mitables.models.conditional.fit import ConditionalFit
from mitables.models.conditional.sample import MatchedSample
from mitables.models.held import HeldData
from mitables.models.logit.fit import LogitFit
from mitables.models.sample import Sample
from mitables.results import recorded, survey_refusal
from mitables.tables.table import Data

GRAMMAR = Grammar("logit", Left.RESPONSE, offset=True, needs_response=True)
MATCHED = GRAMMAR._replace(given=True, matches=True)


@recorded
def logit(
    formula: str,
    data: Data,
    *,
    bins: BinRules = None,
    na: str = "drop",
    freq: Freq = None,
    firth: bool = False,
    survey: Survey | None = None,
) -> LogitFit | ConditionalFit:
    """Fit a binary or multinomial logit. The response's first level is the baseline.

    Parameters
    ----------
    formula : str
        As `"y ~ a * b + log(x)"`. Numbers are linear terms, unless written `C(x)` or cut by `bins`.
        `"case ~ x | stratum"` is the conditional logit.
    data : data frame or Table
        Cases or counts.
    freq : str or False, optional
        The column of counts.
    na : {"drop", "level", "raise"}
        What to do with missing values.
    bins : int, list or dict, optional
        A number of quantile bins or a list of cut points, or a dict of these by column.
    firth : bool
        Use Firth's penalty even where there is no separation.
    survey : Survey, optional
        A sampling design, which standard errors and tests then follow. There is then no penalty.

    Returns
    -------
    LogitFit or ConditionalFit

    Examples
    --------
    >>> import mitables as mt
    >>> model = mt.logit("Admit ~ Gender + Dept", mt.datasets.load("ucb"))
    >>> round(model.grouped_deviance, 4), model.grouped_df
    (20.2043, 5)
    """
    given = parse(formula).given  # first, so that swapped arguments are named as such
    if given is not None and survey is not None:
        raise survey_refusal("A conditional logit")
    if given is not None and firth:
        raise MitablesError(
            "A conditional logit has no Firth penalty. Leave firth out: under separation it gives "
            "profile limits."
        )
    reader = _read if given is None else partial(_read_matched, str(given))
    held = HeldData.of(data, reader, bins=bins, na=na, freq=freq, survey=survey)
    dataset = held.read(formula)
    call = Call.of(formula, None if bins is None else dataset.bins, na, freq, survey)
    if given is not None:
        return ConditionalFit._of(call, MatchedSample.of(dataset, held), after_selection=False)
    return fit_logit(call, Sample.of(dataset, held), firth)


def fit_logit(
    call: Call, sample: Sample, firth: bool = False, after_selection: bool = False
) -> LogitFit:
    if firth:
        call = replace(call, options={**call.options, "firth": True})
    return LogitFit._of(call, sample, after_selection)


def _read(formula: str, data: Data, **options: Any) -> Dataset:
    dataset = read(formula, data, GRAMMAR, **options)
    _refuse_proportions(dataset)
    return dataset


def _read_matched(given: str, formula: str, data: Data, **options: Any) -> Dataset:
    """A changed formula comes without its strata."""
    if parse(formula).given is None:
        formula = f"{formula} | {given}"
    return read(formula, data, MATCHED, **options)


def _refuse_proportions(dataset: Dataset) -> None:
    if dataset.query.columns[0] in dataset.query.categorical:
        return
    scale = dataset.encoded.scales[0]
    numbers = np.array(scale.scores) if scale and scale.numeric else dataset.encoded.numbers(0)
    if numbers is None or not (0 <= numbers.min() <= numbers.max() <= 1 and (numbers % 1).any()):
        return
    share = dataset.variable(0).code
    trials = "trials" if dataset.origin.freq is None else quote(dataset.origin.freq)
    raise DataError(
        f"The response {dataset.names[0]!r} holds proportions, not classes. Give the counts behind "
        f"them, as cbind({share} * {trials}, (1 - {share}) * {trials}) with no freq=. To take each "
        f"value as a class, write C({share})."
    )

"""The sample and the call of a regression whose formula is changed."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from mitables.design.design import Places
from mitables.errors import DataError, MitablesError, listing
from mitables.formula.binding import NoColumnError
from mitables.formula.expressions import columns_in
from mitables.formula.syntax import Dot
from mitables.models.call import Call
from mitables.models.editing import RightSide, parse_change
from mitables.models.sample import Sample
from mitables.summary import counted

_NO_DATA = (
    "This fit holds only its own variables, as one from a selection or a pickled one on a lazy "
    "frame does. Run its call on the data, and change that fit."
)


def edited(sample: Sample, formula: str) -> RightSide:
    """The right side of a formula in which the dot is the sample's own."""
    present, change = RightSide.of(sample.design), parse_change(formula)
    if sample.held is not None:
        return present.edited(change, sample.held.columns)
    variables = [*(each.variable for each in sample.design.predictors), *sample.design.offsets]
    columns = dict.fromkeys(name for each in variables for name in columns_in(each.expression))
    try:
        return present.edited(change, list(columns))
    except NoColumnError as error:
        raise NoColumnError(f"{error} {_NO_DATA}") from None


def updated(call: Call, sample: Sample, formula: str) -> tuple[Call, Sample]:
    """As in R, the rows are those that are complete for the new formula."""
    left, right = parse_change(formula).left, edited(sample, formula)
    response = call.response if left is None or isinstance(left, Dot) else str(left)
    present = RightSide.of(sample.design)
    is_known = response == call.response and right.offsets == present.offsets
    is_known &= set(right.factors) <= set(present.factors)
    may_gain_rows = sample.origin.dropped and sample.can_be_read_again
    if is_known and not may_gain_rows:
        return narrowed(call, sample, sample.places(right))
    wider = _read(sample, response, right)
    return narrowed(replace(call, formula=f"{response} ~ {right}"), wider, wider.places(right))


def widened(call: Call, sample: Sample, upper: RightSide) -> Sample:
    """The same cases, with the factors of `upper` among their predictors."""
    present = RightSide.of(sample.design)
    added = [(factor,) for factor in upper.factors if factor not in present.factors]
    if not added:
        return sample
    wider = _read(sample, call.response, replace(present, terms=(*present.terms, *added)))
    if not math.isclose(wider.n, sample.n, rel_tol=1e-12):
        gaps = [name for name in wider.incomplete_columns if name not in sample.incomplete_columns]
        remedy = "The data have changed since the fit: fit it again."
        if gaps:
            remedy = (
                f"There are missing values in {listing(gaps)}: fit the model to "
                f'data.dropna(subset={gaps!r}), or with na="level".'
            )
        raise DataError(
            f"Models must be compared on the same rows, but upper has {counted(wider.n, 'case')} "
            f"and this fit {counted(sample.n, 'case')}. {remedy}"
        )
    return wider


def narrowed(call: Call, sample: Sample, terms: Sequence[Places]) -> tuple[Call, Sample]:
    """With these terms alone, on the same rows."""
    narrow = sample.only(terms)
    used = {predictor.label for predictor in narrow.design.predictors}
    gaps: dict[Hashable, None] = {}
    required = []
    for predictor in sample.design.predictors:
        inputs = [*columns_in(predictor.variable.expression)]
        incomplete = [name for name in inputs if name in sample.incomplete_columns]
        if incomplete and predictor.label not in used:
            gaps |= dict.fromkeys(incomplete)
            required.append(predictor.label)
    if sample.held is not None:
        required = list(dict.fromkeys([*sample.held.required, *required]))
        narrow = replace(narrow, held=replace(sample.held, required=tuple(required)))
    dropping = f".dropna(subset={list(gaps)!r})"
    data = call.data + dropping if gaps and dropping not in call.data else call.data
    options = {name: value for name, value in call.options.items() if name != "bins"}
    if narrow.bins:
        options = {"bins": narrow.bins} | options
    return Call(f"{call.response} ~ {narrow.design.formula}", options, data), narrow


def _read(sample: Sample, response: str, right: RightSide) -> Sample:
    if sample.held is None or not sample.can_be_read_again:
        raise MitablesError(f"{response} ~ {right} needs the data. {_NO_DATA}")
    required = [(factor,) for factor in sample.held.required]
    formula = f"{response} ~ {replace(right, terms=(*right.terms, *required))}"
    dataset = sample.held.read(formula)
    if dataset.origin.freq != sample.origin.freq:
        name = dataset.origin.freq or sample.origin.freq
        raise DataError(
            f"Column {name!r} would be the counts in one model and a variable in the other. Say "
            f"which it is in the first fit, with freq={name!r} or freq=False."
        )
    return type(sample).of(dataset, sample.held)

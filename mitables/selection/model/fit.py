"""The regression on the features that a selection chose, and the call that gives it."""

from mitables.data.column import MOST_NUMERIC_LEVELS
from mitables.data.frames import take
from mitables.design.design import Design, Rows
from mitables.errors import check_probability
from mitables.models.call import Call
from mitables.models.conditional.fit import ConditionalFit, fit_conditional
from mitables.models.logit.fit import LogitFit
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.logit.read import fit_logit
from mitables.models.ordinal.fit import OrdinalFit
from mitables.models.ordinal.read import fit_ologit
from mitables.models.sample import Sample
from mitables.progress import Progress
from mitables.selection.model.cases import Cases
from mitables.selection.model.chosen import Chosen
from mitables.selection.model.search import Request, find_model
from mitables.selection.model.trial import Layout
from mitables.selection.problem import RESPONSE


def fit_model(chosen: Chosen, request: Request) -> LogitFit | OrdinalFit | ConditionalFit:
    check_probability("alpha", request.alpha)
    with Progress(chosen.shows_progress):  # one clock for the search and the fit
        with Progress(enabled=True) as progress:
            cases, layout = find_model(chosen, request, progress)
        return _fit(chosen, cases, layout)


def _fit(chosen: Chosen, cases: Cases, layout: Layout) -> LogitFit | OrdinalFit | ConditionalFit:
    sample = _sample(cases, layout)
    call = _call(chosen, sample)
    if chosen.kept.matched is not None:
        assert cases.strata is not None
        strata = cases.strata[cases.pattern_of_row]
        given = chosen.kept.variables[chosen.kept.matched].code
        return fit_conditional(call, sample, strata, given, after_selection=True)
    fit = fit_logit if layout.family is LogitLikelihood else fit_ologit
    return fit(call, sample, after_selection=True)


def _sample(cases: Cases, layout: Layout) -> Sample:
    parts = list(dict.fromkeys(part for term in layout.terms for part in term.parts))
    learnt = [part.learn() for part in parts]
    # A formula writes the factors of a term in the order in which they first appear.
    terms = tuple(tuple(sorted(map(parts.index, term.parts))) for term in layout.terms)
    design = Design(tuple(predictor for predictor, _ in learnt), terms)
    patterns = Rows(len(cases.counts), [values for _, values in learnt])
    rows = patterns.take(cases.pattern_of_row)
    features = dict.fromkeys(part.feature for part in parts)
    inputs = {each.variable.name: take(each.column, cases.pattern_of_row) for each in features}
    return Sample(
        cases.response,
        design,
        rows,
        cases.weights,
        cases.origin,
        cases.labels,
        survey=cases.survey,
        inputs=inputs,
    )


def _call(chosen: Chosen, sample: Sample) -> Call:
    scale, response = sample.response.scale, chosen.kept.variables[RESPONSE].code
    if scale.numeric and (scale.size > MOST_NUMERIC_LEVELS or _are_fractions(scale.scores or ())):
        response = f"C({response})"
    options: dict[str, object] = {"bins": sample.bins} if sample.bins else {}
    options["na"] = chosen.na
    if chosen.freq is not None:
        options["freq"] = chosen.freq
    if sample.survey is not None:
        options["survey"] = sample.survey.design
    # Rows that were dropped for columns that the model leaves out must be dropped again.
    others = [name for name in sample.origin.incomplete if name not in chosen.kept.cells.names]
    data = f"data.dropna(subset={others!r})" if others else "data"
    return Call(f"{response} ~ {sample.design.formula}", options, data)


def _are_fractions(numbers: tuple[float, ...]) -> bool:
    """Which `logit` would refuse as proportions."""
    return all(0 <= number <= 1 for number in numbers) and any(number % 1 for number in numbers)

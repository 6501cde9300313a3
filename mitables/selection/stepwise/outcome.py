"""What a finished search has to tell: its steps, its members' tests, and their rivals."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.kernels.screening import LEAST_VARIANCE
from mitables.selection.counting.memory import Counter
from mitables.selection.problem import RESPONSE, Outcome
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.scores import ALIASED, Evidence, Scores
from mitables.selection.stepwise.search import Search, Step
from mitables.selection.stepwise.shapes import Offer
from mitables.summary import in_words

GUARDED = "guarded"
MOST_MISSED = 8


def outcome_of(search: Search, description: str) -> Outcome:
    problem, model, selected = search.problem, search.model, search.selected
    wholes = (search.members[column].whole(model) for column in selected)
    offers = [offer._replace(name=_described(search, offer)) for offer in wholes]
    names = [problem.names[column] for column in selected]
    tests = partial(_member_tests, model.detached(), offers, names, problem.n)
    matched = [] if problem.matched is None else [problem.matched]
    visited = dict.fromkeys([*search.members, *(s.evidence.offer.column for s in search.steps)])
    test = "score" if _needs_score_tests(model) else "likelihood-ratio"
    if model.survey:
        test = f"design-based {test}"
    return Outcome(
        selected,
        _steps(search),
        problem.counter.deferred([RESPONSE, *matched, *search.members], tests),
        _stop_reason(search),
        description,
        f"Each selected feature, by a {test} test given the others",
        search.alternatives,
        missed=_missed(search),
        finds_no_order=problem.is_ordered and len(model.logits) > 1 and not model.is_ordered,
        gains=problem.counter.deferred(
            [RESPONSE, *matched, *visited], partial(_gains, search.steps, problem.n)
        ),
    )


def _steps(search: Search) -> pd.DataFrame:
    frame = _frame(search, [step.evidence for step in search.steps])
    frame.insert(0, "step", np.arange(1, len(frame) + 1))
    frame.insert(1, "action", [step.action for step in search.steps])
    for row, step in enumerate(search.steps):
        if step.successor is not None:  # or a drop with so small a p-value would look like a fault
            name = in_words([search.problem.names[step.successor]])
            frame.loc[row, "test"] += f", replaced by {name}"
    return frame


def _gains(steps: Sequence[Step], n: float, counter: Counter) -> Array:
    """The information that each step added or gave up. The search fits a whole pass at once."""
    changes = np.zeros(len(steps))
    for i, step in enumerate(steps):
        if step.before:
            model = step.before(counter)
        offer = step.evidence.offer
        changed = model.adding(offer.terms) if step.action == "add" else model.without(offer.column)
        changes[i] = abs(changed.log_likelihood - model.log_likelihood)
        model = changed
    return changes / n


def _frame(search: Search, evidence: Sequence[Evidence]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "term": [search.problem.names[each.offer.column] for each in evidence],
            "statistic": np.array([each.statistic for each in evidence]),
            "df": np.array([each.df for each in evidence], np.int64),
            "pvalue": np.exp([each.log_pvalue for each in evidence]),
            "test": [_test_name(search, each) for each in evidence],
        }
    )


def _test_name(search: Search, evidence: Evidence) -> str:
    name = _described(search, evidence.offer)
    return f"{name}, {GUARDED}" if evidence.is_guarded else name


def _described(search: Search, offer: Offer) -> str:
    """Its shapes, and the partners in any interactions, whichever column brought them in."""
    crossed = [(term.column, term.partner.column) for term in offer.terms if term.partner]
    partners = dict.fromkeys(c for pair in crossed for c in pair if c != offer.column)
    if not partners or "pair" in offer.name:
        return offer.name
    shapes = [shape for shape in offer.name.split(" + ") if shape != "interaction"]
    names = in_words([search.problem.names[column] for column in partners])
    return " + ".join([*shapes, f"interaction with {names}"])


def _needs_score_tests(model: Model) -> bool:
    """Whether a deviance would mislead.

    A survey leaves it no distribution. For an ordered response it has a df for every split, and so
    hides the one shift that most features enter by.
    """
    return model.survey is not None or model.is_ordered


def _outsiders(search: Search) -> list[Evidence]:
    """The best test of each candidate that is not in and was tested, the strongest first."""
    outside = (each for column, each in search.missed.items() if column not in search.members)
    return sorted(outside, key=lambda each: each.rank)


def _missed(search: Search) -> pd.DataFrame:
    """The strongest candidates that are not in, and the p-value that each one's test needed."""
    best = _outsiders(search)[:MOST_MISSED]
    if search.members and _is_beyond_testing(search):  # every statistic is nil, so none is best
        best = []
    level = search.log_level()
    frame = _frame(search, best)
    frame.insert(4, "needed_pvalue", np.exp([level - each.offer.log_cost for each in best]))
    return frame


def _member_tests(
    attach: Callable[[Counter], Model],
    offers: Sequence[Offer],
    names: Sequence[Hashable],
    n: float,
    counter: Counter,
) -> pd.DataFrame:
    model = attach(counter)
    by_score = _needs_score_tests(model)
    deviances, statistics = np.zeros((2, len(offers)))
    dfs = np.zeros(len(offers), np.int64) if by_score else _ranks(model, offers)
    for i, offer in enumerate(offers):
        without = model.without(offer.column)
        deviances[i] = max(2 * (model.log_likelihood - without.log_likelihood), 0)
        if by_score:
            (evidence,) = Scores(without, [offer]).calibrated([0])
            statistics[i], dfs[i] = evidence.statistic, evidence.df
    name, tested = ("statistic", statistics) if by_score else ("deviance", deviances)
    return pd.DataFrame(
        {
            "term": list(names),
            name: tested,
            "df": dfs,
            "pvalue": np.exp(chi2_log_tail(tested, dfs)),
            "mi": deviances / (2 * n),
            "test": [offer.name for offer in offers],
        }
    )


def _ranks(model: Model, offers: Sequence[Offer]) -> Array:
    """How many coefficients each offer has that the model's other terms do not alias."""
    blank = [replace(logit, coefficients=np.zeros(model.width)) for logit in model.logits]
    information = replace(model, logits=blank).information
    covariances = np.linalg.inv(information + ALIASED * np.eye(model.width))
    places = [model.places(offer.terms) for offer in offers]
    variances = (np.linalg.eigvalsh(covariances[:, own[:, None], own]) for own in places)
    return np.array([np.count_nonzero(each < 1 / LEAST_VARIANCE) for each in variances], np.int64)


def _is_beyond_testing(search: Search) -> bool:
    """Whether so little is left to explain that no test could reach its level."""
    return search.model.log_likelihood > search.log_level()


def _stop_reason(search: Search) -> str:
    level = search.log_level()
    passing = [
        search.problem.names[each.offer.column]
        for each in _outsiders(search)
        if each.log_paid < level
    ]
    if not search.room:
        limit = f"Reached the limit of k = {len(search.selected)}."
        return f"{limit} A test passed for {in_words(passing, 6)} too." if passing else limit
    if len(search.selected) == search.problem.comparisons:
        return "No candidates are left."
    if len(search.selected) == search.problem.candidates.size:
        return "Nothing else won in its cluster."
    if _is_beyond_testing(search):
        cause = "The cases are too few"
        if search.members:
            cause = "The cases are all but perfectly predicted"
        elif search.problem.matched is not None:
            cause = "The response varies within too few strata"
        return f"{cause}, so the data cannot tell whether more features matter."
    if passing:
        return (
            f"Nothing more can enter. A test passed for {in_words(passing, 6)}, but a column stays "
            "out if it has been dropped twice and the features cannot all stand with it, or if the "
            "model has no room for its coefficients."
        )
    return "Nothing more is significant."

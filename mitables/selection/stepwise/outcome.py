"""What a finished search has to tell: its steps, its members' tests, and their rivals."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mitables.inference.tails import chi2_log_tail
from mitables.selection.counting.memory import Counter
from mitables.selection.problem import RESPONSE, Outcome
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.scores import Evidence, Scores
from mitables.selection.stepwise.search import Search
from mitables.selection.stepwise.shapes import Offer, Shape

MOST_MISSED = 5
MOST_RIVALS = 20
LIKENESS = 0.5  # of a member's effect, that a rival's levels must account for
AS_STRONG = 2 / 3  # of the member's −log p, that a rival must reach in its place and take from it


def outcome_of(search: Search, description: str) -> Outcome:
    problem, model, selected = search.problem, search.model, search.selected
    offers = [search.members[column].whole(model) for column in selected]
    names = [problem.names[column] for column in selected]
    tests = partial(_member_tests, model.detached(), offers, names, problem.n)
    matched = [] if problem.matched is None else [problem.matched]
    steps = _frame(search, [step.evidence for step in search.steps])
    steps.insert(0, "step", np.arange(1, len(steps) + 1))
    steps.insert(1, "action", [step.action for step in search.steps])
    steps.insert(6, "mi", np.array([step.deviance for step in search.steps]) / (2 * problem.n))
    test = "design-based score" if model.survey else "likelihood-ratio"
    return Outcome(
        selected,
        steps,
        problem.counter.deferred([RESPONSE, *matched, *search.members], tests),
        _stop_reason(search),
        description,
        f"Each selected feature, by a {test} test given the others",
        {offer.column: _alternatives(search, offer) for offer in offers},
        missed=_missed(search),
    )


def _frame(search: Search, evidence: Sequence[Evidence]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "term": [search.problem.names[each.offer.column] for each in evidence],
            "statistic": np.array([each.statistic for each in evidence]),
            "df": np.array([each.df for each in evidence], np.int64),
            "pvalue": np.exp([each.log_pvalue for each in evidence]),
            "test": [each.offer.name for each in evidence],
        }
    )


def _missed(search: Search) -> pd.DataFrame:
    """The strongest candidates that are not in, and the p-value that each one's test needed."""
    outside = (each for column, each in search.missed.items() if column not in search.members)
    best = sorted(outside, key=lambda each: each.rank)[:MOST_MISSED]
    level = search.thresholds.log_level(len(search.selected) + 1)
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
    deviances, statistics = np.zeros((2, len(offers)))
    dfs = np.zeros(len(offers), np.int64)
    for i, offer in enumerate(offers):
        without = model.without(offer.column)
        deviances[i] = max(2 * (model.log_likelihood - without.log_likelihood), 0)
        scores = Scores(without, [offer if model.survey else offer._replace(pooled=False)])
        (evidence,) = scores.calibrated([0]) if model.survey else scores.plain()
        statistics[i], dfs[i] = evidence.statistic, evidence.df
    # Weights and clusters leave a deviance no distribution.
    name, tested = ("statistic", statistics) if model.survey else ("deviance", deviances)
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


def _stop_reason(search: Search) -> str:
    if not search.room:
        return f"Reached the limit of k = {len(search.selected)}."
    if len(search.selected) == search.problem.candidates.size:
        return "No candidates are left."
    level = search.thresholds.log_level(len(search.selected) + 1)
    if search.model.log_likelihood > level:  # so no test could reach the level
        cause = "are too few" if not search.members else "are all but perfectly predicted"
        return f"The cases {cause}, so the data cannot tell whether more features matter."
    return "Nothing more is significant."


def _alternatives(search: Search, member: Offer) -> list[int]:
    """The columns like the member that would enter in its place, and leave it little to add."""
    screen, columns = search.screen, search.screen.columns
    likeness = screen.likeness[:, list(search.members).index(member.column)]
    order = np.argsort(-likeness.round(4), kind="stable")[: MOST_RIVALS + len(search.members)]
    alike = [
        j for j in order[likeness[order] > LIKENESS] if columns.columns[j] not in search.members
    ]
    offers = [
        screen.offer(0, j, shape)
        for j in alike
        for shape in (Shape.LINE, Shape.CURVE)
        if np.isfinite(columns.log_costs[j, shape])
    ]
    if not offers:
        return []
    scores = Scores(search.model.without(member.column), [member, *offers])
    own, *rivals = scores.calibrated(range(len(scores.offers)))
    level = search.thresholds.log_level(len(search.selected))
    found = []
    for place, rival in sorted(enumerate(rivals, 1), key=lambda pair: pair[1].rank):
        if rival.log_paid < min(level, AS_STRONG * own.log_paid):
            left = scores.given(place).plain()[0]
            if left.log_paid >= max(level, (1 - AS_STRONG) * own.log_paid):
                found.append(rival.offer.column)
    return list(dict.fromkeys(found))

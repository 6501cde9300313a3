"""Forward entry with backward deletion."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import gammaln

from mitables.selection.mir.judge import Judge, StratifiedTest
from mitables.selection.problem import (
    MOST_RIVALS,
    RESPONSE,
    TIE,
    Outcome,
    Problem,
    scan_information,
)
from mitables.summary import counted

SPARSE_STRATUM = 5  # with fewer cases a stratum than this, a test has lost much of its power


def search(problem: Problem, judge: Judge, description: str) -> Outcome:
    standing: dict[int, StratifiedTest] = {}  # each member given the others, in order of entry
    steps: list[tuple[str, StratifiedTest]] = []
    rivals: dict[int, list[int]] = {}
    seen = {frozenset(standing)}
    while True:
        rest = problem.candidates[~np.isin(problem.candidates, list(standing))]
        if len(standing) == problem.settings.k:
            reason = f"Reached the limit of k = {len(standing)}."
            break
        if not rest.size:
            reason = "No candidates are left."
            break
        problem.settings.progress.start(f"Step {len(steps) + 1}", rest.size)
        entrant, contenders = judge.best([*problem.held, *standing], rest)
        if not entrant:
            reason = _why_nothing_enters(problem, list(standing), judge.log_level)
            break
        standing[entrant.column], rivals[entrant.column] = entrant, contenders
        steps.append(("add", entrant))
        steps += [("drop", gone) for gone in _delete(problem, judge, standing, entrant)]
        if frozenset(standing) in seen:
            reason = "The search came back to a set that it had seen before."
            break
        seen.add(frozenset(standing))

    trace = _frame(problem, [evidence for _, evidence in steps])
    trace.insert(0, "step", np.arange(1, len(steps) + 1))
    trace.insert(1, "action", [action for action, _ in steps])
    selected = list(standing)
    return Outcome(
        selected,
        trace,
        _frame(problem, list(standing.values())),
        reason,
        description,
        "Each selected feature, given the others",
        {
            column: _alternatives(problem, judge, selected, evidence, rivals[column])
            for column, evidence in standing.items()
        },
    )


def _delete(
    problem: Problem, judge: Judge, standing: dict[int, StratifiedTest], entrant: StratifiedTest
) -> list[StratifiedTest]:
    """Re-test the members, and delete the weakest for as long as any is insignificant."""
    deleted: list[StratifiedTest] = []
    if len(standing) == 1:
        return deleted
    counter = problem.counter.collapse([RESPONSE, *problem.held, *standing])
    while True:
        weakest = None
        for column in standing:
            if standing[column] is not entrant or deleted:
                others = [*problem.held, *(other for other in standing if other != column)]
                standing[column] = judge.weigh(counter, column, others)
            evidence = standing[column]
            if evidence.log_pvalue >= judge.log_level and (not weakest or weakest.beats(evidence)):
                weakest = evidence
        if weakest is None:
            return deleted
        deleted.append(standing.pop(weakest.column))


def _alternatives(
    problem: Problem, judge: Judge, selected: list[int], member: StratifiedTest, rivals: list[int]
) -> list[int]:
    """The columns like the member that would enter in its place, and leave it little to add."""
    others = [*problem.held, *(column for column in selected if column != member.column)]
    redundant = max(judge.log_level, member.log_pvalue / 3)
    as_strong = min(judge.log_level, member.log_pvalue * 2 / 3)
    found: list[int] = []
    rivals = [column for column in rivals if column not in selected][:MOST_RIVALS]
    if not rivals:
        return found
    # In a sparse table any two features mask each other. A twin is nearer than the response is.
    against_member = problem.counter.stratify(member.column, [])
    scores = scan_information(against_member, np.array([RESPONSE, *rivals]))
    to_response, *to_rivals = scores["deviance"]
    for rival in compress(rivals, np.array(to_rivals) >= to_response * (1 - TIE)):
        counter = problem.counter.collapse([RESPONSE, *others, member.column, rival])
        if (
            judge.weigh(counter, rival, others).log_pvalue < as_strong
            and judge.weigh(counter, member.column, [*others, rival]).log_pvalue >= redundant
        ):
            found.append(rival)
    return found


def _is_sparse(problem: Problem, selected: list[int], log_level: float) -> bool:
    """Whether strata are tiny, or so few tables are possible that none could be significant."""
    strata = problem.counter.stratify(RESPONSE, [*problem.held, *selected])
    if problem.n < SPARSE_STRATUM * strata.occupied:
        return True
    log_arrangements = (
        gammaln(strata.totals.sum(axis=0) + 1).sum() - gammaln(strata.totals + 1).sum()
    )
    return bool(0 < log_arrangements < -log_level)


def _why_nothing_enters(problem: Problem, selected: list[int], log_level: float) -> str:
    if _is_sparse(problem, selected, log_level):
        strata = problem.counter.stratify(RESPONSE, [*problem.held, *selected]).occupied
        return (
            "The table is too sparse to tell whether more features matter: "
            f"{counted(problem.n, 'case')} in {counted(strata, 'stratum', 'strata')}."
        )
    return "Nothing more is significant."


def _frame(problem: Problem, evidence: Sequence[StratifiedTest]) -> pd.DataFrame:
    deviances = np.array([each.deviance for each in evidence])
    return pd.DataFrame(
        {
            "term": [problem.names[each.column] for each in evidence],
            "deviance": deviances,
            "df": np.array([each.df for each in evidence], np.int64),
            "pvalue": np.exp([each.log_pvalue for each in evidence]),
            "mi": deviances / (2 * problem.n),
            "test": ["chi2"] * len(evidence),
        }
    )

"""The default method: forward entry and backward deletion, with tests that hold their level."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from mitables.errors import DataError
from mitables.selection.counting.memory import in_one_batch
from mitables.selection.pairs.scan import log_pair_count
from mitables.selection.problem import RESPONSE, Outcome, Problem
from mitables.selection.stepwise.entry import grow
from mitables.selection.stepwise.outcome import outcome_of
from mitables.selection.stepwise.pairs import admit_a_pair, nominate
from mitables.selection.stepwise.revision import prune, recall, swap
from mitables.selection.stepwise.search import Search
from mitables.selection.stepwise.thresholds import Thresholds
from mitables.summary import counted


@dataclass(frozen=True)
class Stepwise:
    """Add the candidates that are significant given the members' logit, and delete what is not.

    With `pairs`, half of α goes to letting two columns enter together when none can alone.
    """

    pairs: bool = False
    error: str = "fwer"

    name: ClassVar[str] = "stepwise"
    default_bins: ClassVar[str] = "auto"
    reads_numbers: ClassVar[bool] = True
    needs_rows: ClassVar[bool] = False

    def select(self, problem: Problem) -> Outcome:
        if not (problem.origin.are_cases or problem.survey):
            raise DataError(
                "The counts are not whole numbers, so they are not cases and no test on them holds "
                "its level. Give counts of cases, or sampling weights as survey=mt.Survey(...)."
            )
        whole = Thresholds(self.error, problem.settings.alpha, problem.comparisons)
        levels = whole._replace(alpha=whole.alpha / 2) if self.pairs else whole
        search = Search(problem if problem.matched is None else _matched(problem), levels)
        _run(search)
        description = f"stepwise, among {counted(problem.comparisons, 'candidate')}"
        if self.pairs:
            description += " and their pairs"
            nominated = nominate(problem)
            log_level = math.log(levels.alpha) - log_pair_count(problem)
            while search.room > 1 and admit_a_pair(search, nominated, log_level):
                _run(search)
        return replace(outcome_of(search, f"{description}; {whole}"), guarantee=str(whole))


def _run(search: Search) -> None:
    """Until a thorough pass admits nothing, and every member stands and beats its rivals."""
    has_changed = bool(search.columns.shapes)
    while has_changed:
        has_changed = (
            grow(search, thorough=False)
            or grow(search, thorough=True)
            or prune(search)
            or swap(search)
            or recall(search)
        )


def _matched(problem: Problem) -> Problem:
    """The strata are then no member of the model."""
    columns = [RESPONSE, *problem.held, *problem.candidates.tolist()]
    held = [column for column in problem.held if column != problem.matched]
    return replace(problem, counter=in_one_batch(problem.counter, columns), held=held)

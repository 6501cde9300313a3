"""Where a search stands: its members, their model, its steps, and what it has turned away."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mitables.errors import DataError
from mitables.models.likelihood import MOST_COEFFICIENTS
from mitables.selection.counting.memory import Counter as Rows
from mitables.selection.problem import Problem
from mitables.selection.stepwise.classes import Classes
from mitables.selection.stepwise.members import Member
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.scores import Evidence
from mitables.selection.stepwise.screen import Screen, Screened
from mitables.selection.stepwise.terms import width_of
from mitables.selection.stepwise.thresholds import Thresholds

FIRST_ROOM = 4  # then the members may treble on a pass: more would outrun their model
MOST_DELETIONS = 2  # of one column, after which no pass admits it, so that the search must end


class Step(NamedTuple):
    action: str
    evidence: Evidence
    before: Callable[[Rows], Model] | None  # None if it follows another entrant on its pass
    successor: int | None = None  # the column that takes a dropped one's place


class Search:
    screen: Screen  # of the latest pass, which is a thorough one once nothing can enter

    def __init__(self, problem: Problem, thresholds: Thresholds) -> None:
        self.problem, self.thresholds = problem, thresholds
        self.members: dict[int, Member] = {}  # those held in, and then in order of entry
        self.steps: list[Step] = []
        self.missed: dict[int, Evidence] = {}  # each column's best test, if it is not in
        self.alternatives: dict[int, list[int]] = {}
        columns = np.array([*problem.held, *problem.candidates.tolist()], np.int64)
        self.columns = self.hopeful = Screened.of(problem, columns)
        classes = Classes.of(problem, self.columns)
        self.model = Model.of_intercepts(problem, classes.is_ordered, classes.profiles)
        self.deletions = Counter[int]()
        self.proxies: dict[int, Model] = {}  # refused by the guard, given that model
        self.guarded: set[int] = set()  # passed by the guard, since the last entry
        self.replaced: set[int] = set()  # which may not replace another, so that swaps must end
        self.seeds: list[int] = []  # the members, with those that most seem to interact first
        if problem.held:
            self._hold_in()

    @property
    def selected(self) -> list[int]:
        return list(self.members)[len(self.problem.held) :]

    @property
    def room(self) -> int:
        """How many may enter on the next pass."""
        return self.within_k(2 * len(self.selected) + FIRST_ROOM)

    @property
    def barred(self) -> set[int]:
        """Those that have been deleted too often, and are out."""
        often = {column for column, count in self.deletions.items() if count >= MOST_DELETIONS}
        return often - self.members.keys()

    @property
    def refused(self) -> set[int]:
        return self.proxies.keys() | self.barred

    def within_k(self, entrants: int) -> int:
        """As many of them as `k` allows."""
        k = self.problem.settings.k
        return entrants if k is None else min(entrants, k - len(self.selected))

    def log_level(self, entrants: int = 1) -> float:
        """What the last of so many further members must pass."""
        return self.thresholds.log_level(len(self.selected) + entrants)

    def has_coefficients_for(self, entrants: Sequence[Evidence]) -> bool:
        added = sum(width_of(each.offer.terms) for each in entrants)
        return self.model.width + added <= MOST_COEFFICIENTS

    def admit(self, entrants: Sequence[Evidence]) -> None:
        before: Callable[[Rows], Model] | None = self.model.detached()
        self.model = self.model.adding([term for each in entrants for term in each.offer.terms])
        for each in entrants:
            column = each.offer.column
            if column not in self.members:
                self.members[column] = Member((), self.screen.weights(column))
                self.steps.append(Step("add", each, before))
                self.guarded.clear()
                before = None
            member = self.members[column]
            self.members[column] = member._replace(offers=(*member.offers, each.offer))
        self.hopeful = self.screen.hopeful(self.members)

    def drop(self, evidence: Evidence, without: Model, successor: int | None = None) -> None:
        column = evidence.offer.column
        self.steps.append(Step("drop", evidence, self.model.detached(), successor))
        self.model = without
        del self.members[column]
        for other, member in self.members.items():
            shapes = self.columns.shapes[self.columns.place[other]]
            self.members[other] = member.without(column, shapes.name(shapes.simplest))
        self.proxies.clear()

    def _hold_in(self) -> None:
        held = self.problem.held
        screen = Screen(self.model, Screened.of(self.problem, np.array(held)), ())
        self.members = {c: Member((screen.held(c),), screen.weights(c)) for c in held}
        terms = [term for member in self.members.values() for term in member.offers[0].terms]
        if (width := width_of(terms)) > MOST_COEFFICIENTS:
            widest = max(terms, key=lambda term: term.width).column
            raise DataError(
                f"What is held in needs {width:,} coefficients, and the limit is "
                f"{MOST_COEFFICIENTS:,}. Pool the levels of {self.problem.names[widest]!r}."
            )
        self.model = self.model.adding(terms)

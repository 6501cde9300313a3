"""Forward entry and backward deletion, given the members' fitted model."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mitables.errors import DataError
from mitables.kernels.jit import Array, map_threads
from mitables.models.likelihood import MOST_COEFFICIENTS
from mitables.selection.counting.memory import Counter as Rows
from mitables.selection.pairs.scan import log_pair_count
from mitables.selection.problem import Problem
from mitables.selection.stepwise.finalists import SLACK, finalists
from mitables.selection.stepwise.guard import Guard
from mitables.selection.stepwise.members import Member
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.rivals import Contest
from mitables.selection.stepwise.scores import Evidence, Scores
from mitables.selection.stepwise.screen import Screen, Screened, effect_of
from mitables.selection.stepwise.shapes import Offer
from mitables.selection.stepwise.standing import Failure, Standing, guard_against
from mitables.selection.stepwise.terms import width_of
from mitables.selection.stepwise.thresholds import Thresholds
from mitables.selection.stepwise.together import group, masked_pair

FIRST_ROOM = 4  # then the members may treble on a pass: more would outrun their model
SURPLUS = 1.5  # finalists for each place on a quick pass, since some are copies of others
RUNNERS_UP = 24  # tested on a thorough pass though not hopeful, since the screen can understate
REPORTED = 12  # of those, the best are calibrated though they fail, for the summary
RESHAPING = 0.05  # the level, over the number of members, at which one gets a richer shape
MOST_DELETIONS = 2  # of one column, so that the search must end


class Step(NamedTuple):
    action: str
    evidence: Evidence
    before: Callable[[Rows], Model] | None  # None if it follows another entrant on its pass


class Search:
    screen: Screen  # of the latest pass, which is a thorough one once the search has run

    def __init__(self, problem: Problem, thresholds: Thresholds) -> None:
        self.problem, self.thresholds = problem, thresholds
        self.model = Model.of_intercepts(problem)
        self.members: dict[int, Member] = {}  # those held in, and then in order of entry
        self.steps: list[Step] = []
        self.missed: dict[int, Evidence] = {}  # each column's best test, if it is not in
        self.alternatives: dict[int, list[int]] = {}
        columns = np.array([*problem.held, *problem.candidates.tolist()], np.int64)
        self._columns = self._hopeful = Screened.of(problem, columns)
        self._deletions = Counter[int]()
        self._proxies: set[int] = set()  # refused by the guard, since the last deletion
        self._guarded: set[int] = set()  # passed by the guard, since the last entry
        self._replaced: set[int] = set()  # which may not replace another, so that swaps must end
        self._seeds: list[int] = []
        if problem.held:
            self._hold_in()

    @property
    def selected(self) -> list[int]:
        return list(self.members)[len(self.problem.held) :]

    @property
    def room(self) -> int:
        """How many may enter on the next pass."""
        count, k = len(self.selected), self.problem.settings.k
        room = 2 * count + FIRST_ROOM
        return room if k is None else min(room, k - count)

    @property
    def refused(self) -> set[int]:
        return self._proxies | {c for c, n in self._deletions.items() if n >= MOST_DELETIONS}

    def run(self) -> None:
        """Until a thorough pass admits nothing, and every member stands and beats its rivals."""
        if not self._columns.shapes:
            return
        grow = self._grow
        while grow(thorough=False) or grow(thorough=True) or self._prune() or self._swap():
            pass

    def admit(self, entrants: Sequence[Evidence]) -> None:
        before: Callable[[Rows], Model] | None = self.model.detached()
        self.model = self.model.adding([term for each in entrants for term in each.offer.terms])
        for each in entrants:
            column = each.offer.column
            if column not in self.members:
                self.members[column] = Member((), self.screen.weights(column))
                self.steps.append(Step("add", each, before))
                self._guarded.clear()
                before = None
            member = self.members[column]
            self.members[column] = member._replace(offers=(*member.offers, each.offer))
        self._hopeful = self.screen.hopeful(self.members)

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

    def _grow(self, thorough: bool) -> bool:
        """Make one pass over the columns, and admit what passes. False if nothing does."""
        progress, members = self.problem.settings.progress, self.members
        progress.start(f"Selecting, with {len(self.selected)} in", 1)
        lined = [column for column, member in members.items() if member.has_line]
        if thorough:
            effects = [effect_of(self.model, c, member.weights) for c, member in members.items()]
            self.screen = Screen(self.model, self._columns, lined, effects)
            self.missed = {c: each for c, each in self.missed.items() if c in self.refused}
            rounds = finalists(self.screen, self._margins(), math.inf, RUNNERS_UP)
        else:
            self.screen = Screen(self.model, self._hopeful, lined)
            rounds = finalists(self.screen, self._margins(), SURPLUS * self.room + FIRST_ROOM, 0)
        progress.advance(1)
        for offers in rounds:
            if entrants := self._winners(offers, thorough):
                self.admit(entrants)
                return True
        return False

    def _log_level(self, column: int, ahead: int) -> float:
        """For an offer that has so many new members `ahead` of it on its pass."""
        if column in self.members:
            return math.log(RESHAPING / len(self.members))
        return self.thresholds.log_level(len(self.selected) + ahead + 1)

    def _margins(self) -> Array:
        """How far above its most lenient level each screened test is; infinite if it is barred."""
        logs, place = self.screen.log_pvalues, self.screen.columns.place
        if self.room:
            margins = logs - self.thresholds.log_level(len(self.selected) + self.room)
        else:  # none is hopeful, but the best are still runners-up
            margins = logs - min(logs.min(initial=0), 0) + SLACK
        margins[:, [place[c] for c in (*self.refused, *self.members) if c in place]] = math.inf
        for column, member in self.members.items():
            j, shapes = place[column], member.open_shapes
            margins[:, j, shapes] = logs[:, j, shapes] - self._log_level(column, 0)
        return margins

    def _winners(self, offers: Sequence[Offer], thorough: bool) -> list[Evidence]:
        """The strongest offers in turn, each of which passes given those before it."""
        scores, room = Scores(self.model, offers), self.room
        plain = scores.plain()
        ranked = sorted(range(len(offers)), key=lambda place: plain[place].rank)
        places = [
            place
            for rank, place in enumerate(ranked)
            if plain[place].log_paid < self._log_level(offers[place].column, room)
            or (thorough and rank < REPORTED and plain[place].df)
        ]
        tested = dict(zip(places, scores.calibrated(places), strict=True)) if places else {}
        winners: dict[int, Evidence] = {}
        for place in sorted(tested, key=lambda place: tested[place].rank):
            evidence, column = tested[place], offers[place].column
            is_new, ahead = column not in self.members, len(winners.keys() - self.members.keys())
            if column in winners or column in self._proxies:
                continue
            if is_new and ahead == room:
                if thorough and not room:
                    self.missed.setdefault(column, evidence)
                continue
            level = self._log_level(column, ahead)
            if winners and evidence.log_paid < level:
                left = scores.directions(place).statistic / plain[place].statistic
                evidence = evidence.scaled(left)
            # Once a member has fallen, proxies are about: so guard now, and not only later.
            if is_new and self._deletions and evidence.log_paid < level:
                guard = Guard(self.problem, self.model, self._seeds, [column])
                evidence = guard_against(guard, self.model, evidence, scores.estimates(place))
                if evidence.log_paid >= level:
                    self._proxies.add(column)
                    self.missed[column] = evidence
            if evidence.log_paid < level and self._fits([*winners.values(), evidence]):
                winners[column] = evidence
                scores = scores.given(place)
            elif is_new and thorough:
                self.missed.setdefault(column, evidence)
        if thorough and not winners and room > 1:
            return self._together(scores, tested)
        return list(winners.values())

    def _together(self, scores: Scores, tested: Mapping[int, Evidence]) -> list[Evidence]:
        barred = self.refused | self.members.keys()
        ranked = sorted(tested, key=lambda place: tested[place].rank)
        missed = {p: tested[p] for p in ranked if tested[p].offer.column not in barred}
        first, thresholds = len(self.selected) + 1, self.thresholds
        pair_level = math.log(thresholds.alpha) - log_pair_count(self.problem)
        entrants = group(
            scores, missed, lambda size: thresholds.log_level(first, size - 1), self._most_together
        ) or masked_pair(scores, missed, thresholds.log_level(first + 1), pair_level)
        return entrants if self._fits(entrants) else []

    @property
    def _most_together(self) -> int:
        k = self.problem.settings.k
        return REPORTED if k is None else k - len(self.selected)

    def _fits(self, entrants: Sequence[Evidence]) -> bool:
        added = sum(term.width for each in entrants for term in each.offer.terms)
        return self.model.width + added <= MOST_COEFFICIENTS

    def _prune(self) -> bool:
        """Delete the weakest member for as long as any fails. False if none does."""
        self._seeds = self.screen.interacting(self.members)
        steps = len(self.steps)
        while failing := self._failures(self.selected):
            while failing:
                evidence, without = failing.pop()
                self._drop(evidence, without)
                self._deletions[evidence.offer.column] += 1
                failing = self._still_failing(failing)
        return len(self.steps) > steps

    def _swap(self) -> bool:
        """Give each member's place to a rival that does better there. False if none does.

        What was best when it entered may be only a true feature's neighbour.
        """
        self.alternatives, steps = {}, len(self.steps)
        level = self.thresholds.log_level(max(len(self.selected), 1))
        for column in self.selected:
            whole = self.members[column].whole(self.model)
            contest = Contest.of(self.model, self.screen, whole, self.members)
            self.alternatives[column] = contest.alternatives(level) if contest else []
            if contest and (rival := self._better(contest)):
                self._drop(contest.holder, contest.without)
                self._replaced.add(column)
                self.admit([rival])
        return len(self.steps) > steps

    def _better(self, contest: Contest) -> Evidence | None:
        rival, estimates = contest.challenger
        column = rival.offer.column
        if not contest.is_won_by(rival) or column in self.refused | self._replaced:
            return None
        guard = Guard(self.problem, contest.without, self._seeds, [column])
        rival = guard_against(guard, contest.without, rival, estimates)
        return rival if contest.is_won_by(rival) and self._fits([rival]) else None

    def _drop(self, evidence: Evidence, without: Model) -> None:
        column = evidence.offer.column
        self.steps.append(Step("drop", evidence, self.model.detached()))
        self.model = without
        self.missed[column] = evidence
        del self.members[column]
        for other, member in self.members.items():
            shapes = self._columns.shapes[self._columns.place[other]]
            self.members[other] = member.without(column, shapes.name(shapes.simplest))
        self._proxies.clear()

    def _standing(self, columns: Sequence[int]) -> Standing:
        level = self.thresholds.log_level(len(self.selected))
        members = {column: self.members[column] for column in columns}
        return Standing(self.problem, self.model, self._seeds, members, level)

    def _failures(self, columns: Sequence[int]) -> list[Failure]:
        """The weakest last."""
        if not columns:
            return []
        standing, progress = self._standing(columns), self.problem.settings.progress
        progress.start("Checking the features", len(columns))

        def judge(column: int) -> Failure | None:
            failure = standing.failure(column, column in self._guarded)
            progress.advance(1)
            return failure

        found = map_threads(judge, columns, self.problem.n * len(columns) * 10)
        self._guarded = {c for c, failure in zip(columns, found, strict=True) if not failure}
        return sorted(filter(None, found), key=_strength)

    def _still_failing(self, failing: Sequence[Failure]) -> list[Failure]:
        """After a deletion, with the weakest judged afresh. The rest have seldom grown weaker."""
        left, fresh = list(failing), set[int]()
        standing = self._standing([each.evidence.offer.column for each in left]) if left else None
        while standing and left and (column := left[-1].evidence.offer.column) not in fresh:
            fresh.add(column)
            again = standing.failure(column, was_guarded=False)
            left = sorted(filter(None, [*left[:-1], again]), key=_strength)
        return left


def _strength(failure: Failure) -> tuple[float, int]:
    return failure.evidence.rank

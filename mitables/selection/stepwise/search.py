"""Forward entry and backward deletion, given the members' fitted model."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mitables.errors import DataError
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array, map_threads
from mitables.models.sample import MOST_COEFFICIENTS
from mitables.selection.problem import Problem
from mitables.selection.stepwise.guard import Guard, discounted, guarded
from mitables.selection.stepwise.levels import Thresholds
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.scores import Evidence, Scores, wald_statistics
from mitables.selection.stepwise.screen import Screen, Screened, effect_of
from mitables.selection.stepwise.shapes import Offer, Shape
from mitables.selection.stepwise.terms import CodedTerm, Combination, width_of

SLACK = math.log(3)  # an offer is tested properly if its screen comes this near to passing
RUNNERS_UP = 24  # and on the last pass so many more, since the screen can understate
FIRST_ROOM = 4  # then the members may treble on a pass: more would outrun their model
MOST_OFFERED = 400  # regressors that are tested on one pass
RESHAPING = 0.05  # the level, over the number of members, at which one gets a richer shape
MOST_STEPS = 3  # of one member; the guard sees to whatever else it does
MOST_DELETIONS = 2  # of one column, so that the search must end
CLEAR = math.log(100)  # a member whose Wald test passes this many times over needs no refit


class Member(NamedTuple):
    shapes: tuple[Offer, ...]  # the offer that it entered by, and those that reshaped it

    def standing(self, model: Model) -> Offer:
        """All its terms as one offer, which pays as it did to enter and for each cut since."""
        first, *later = self.shapes
        cuts = sum(offer.log_cost for offer in later if offer.shape is Shape.STEP)
        name = " + ".join(dict.fromkeys(offer.name for offer in self.shapes))
        terms = tuple(model.terms_of(first.column))
        pooled = all(offer.pooled for offer in self.shapes)
        return first._replace(name=name, terms=terms, log_cost=first.log_cost + cuts, pooled=pooled)

    def count(self, *shapes: Shape) -> int:
        return sum(offer.shape in shapes for offer in self.shapes)


class Step(NamedTuple):
    action: str
    evidence: Evidence
    deviance: float  # that the model gained or lost; entrants on one pass share it


class Search:
    def __init__(self, problem: Problem, levels: Thresholds) -> None:
        self.problem, self.levels = problem, levels
        self.model = Model.of_intercepts(problem)
        self.members: dict[int, Member] = {}  # those held in, and then in order of entry
        self.steps: list[Step] = []
        self.missed: dict[int, Evidence] = {}  # the best test of each finalist that is not in
        self.columns = Screened.of(problem, np.append(problem.held, problem.candidates).astype(int))
        self.screen: Screen
        self._deletions = dict.fromkeys(problem.held, 0)
        self._proxies: set[int] = set()  # refused by the guard, since the last deletion
        self._hopeful = self.columns
        self._weights: dict[int, Array] = {}  # the information at each level of each member
        self._stood: set[int] = set()  # against the guard, since the last entry
        self._seeds: list[int] = []
        self._hold_in()

    @property
    def selected(self) -> list[int]:
        return list(self.members)[len(self.problem.held) :]

    @property
    def is_full(self) -> bool:
        return len(self.selected) == self.problem.settings.k

    @property
    def has_room_for_a_pair(self) -> bool:
        k = self.problem.settings.k
        return k is None or len(self.selected) + 2 <= k

    def run(self) -> None:
        """Until a thorough pass admits nothing, and every member stands."""
        while self._grow(thorough=False) or self._grow(thorough=True) or self._prune():
            pass

    def admit_together(self, evidence: Evidence, offers: Sequence[Offer]) -> None:
        self._admit([evidence._replace(offer=offer) for offer in offers])
        self._hopeful = self.screen.hopeful(self.members)

    def _hold_in(self) -> None:
        if not self.problem.held:
            return
        held = Screened.of(self.problem, np.array(self.problem.held))
        screen = Screen(self.model, held, ())
        offers = [screen.held(column) for column in self.problem.held]
        terms = [term for offer in offers for term in offer.terms]
        if (width := width_of(terms)) > MOST_COEFFICIENTS:
            widest = max(terms, key=lambda term: term.width).column
            raise DataError(
                f"What is held in needs {width:,} coefficients, and the limit is "
                f"{MOST_COEFFICIENTS:,}. Pool the levels of {self.problem.names[widest]!r}."
            )
        self.members = {offer.column: Member((offer,)) for offer in offers}
        self._weights = {column: screen.weights(column) for column in self.members}
        self.model = self.model.adding(terms)

    def _grow(self, thorough: bool) -> bool:
        """Make one pass over the columns, and admit what passes. False if nothing does."""
        self.problem.settings.progress.start(f"Selecting, with {len(self.selected)} in", 1)
        lined = [c for c, member in self.members.items() if member.count(Shape.LINE, Shape.CURVE)]
        if thorough:
            self.screen = Screen(self.model, self.columns, lined, self._effects())
        else:
            self.screen = Screen(self.model, self._hopeful, lined)
        self.problem.settings.progress.advance(1)
        room = 2 * len(self.selected) + FIRST_ROOM
        if self.problem.settings.k is not None:
            room = min(room, self.problem.settings.k - len(self.selected))
        for offers in self._finalists(room, thorough):
            if entrants := self._winners(offers, room, thorough):
                self._admit(entrants)
                self._hopeful = self.screen.hopeful(self.members)
                return True
        return False

    def _log_level(self, column: int, ahead: int = 0) -> float:
        if column in self.members:
            return math.log(RESHAPING / len(self.members))
        return self.levels.log_level(len(self.selected) + 1 + ahead)

    def _finalists(self, room: int, thorough: bool) -> Iterator[list[Offer]]:
        """The offers that the screen finds hopeful, the best first, a pass's worth at a time."""
        place, logs = self.screen.columns.place, self.screen.log_pvalues.copy()
        if not room:
            logs[:, len(self.problem.held) :] = math.inf
        logs[:, [place[column] for column in self.refused if column in place]] = math.inf
        levels = np.full(len(place), self.levels.log_level(len(self.selected) + max(room, 1)))
        for column, member in self.members.items():
            j, curves = place[column], member.count(Shape.CURVE)
            levels[j], logs[:, j] = self._log_level(column), self.screen.log_pvalues[:, j]
            is_spent = (
                curves or member.count(Shape.LINE),
                curves,
                member.count(Shape.STEP) >= MOST_STEPS,
                True,
            )
            logs[:, j, np.array(is_spent, bool)] = math.inf
        margins = (logs - levels[:, None]).ravel()
        wanted = np.count_nonzero(margins < SLACK) + RUNNERS_UP * thorough
        order = np.argsort(margins.astype(np.float32), kind="stable")[:wanted]
        offers: list[Offer] = []
        best: dict[int, float] = {}
        width, order = 0, order[np.isfinite(margins[order])]
        views, places, shapes = (each.tolist() for each in np.unravel_index(order, logs.shape))
        for margin, view, j, shape in zip(
            margins[order].tolist(), views, places, shapes, strict=True
        ):
            if best.setdefault(j, margin) < -CLEAR and margin > best[j] + CLEAR / 2:
                continue  # another shape of the column is clearly the better
            offers.append(self.screen.offer(view, j, shape))
            width += width_of(offers[-1].terms)
            if width >= MOST_OFFERED or (len(offers) >= 1.5 * room + 4 and not thorough):
                yield offers
                offers, width = [], 0
        if offers:
            yield offers

    def _winners(self, offers: Sequence[Offer], room: int, thorough: bool) -> list[Evidence]:
        """Admit the strongest offers in turn, each tested given those before it."""
        scores = Scores(self.model, offers)
        plain = scores.plain()
        places = [
            place
            for place, each in enumerate(plain)
            if each.df
            and (thorough or each.log_paid < self._log_level(each.offer.column, room - 1))
        ]
        if not places:
            return []
        tested = sorted(
            zip(scores.calibrated(places), places, strict=True), key=lambda x: x[0].rank
        )
        winners: dict[int, Evidence] = {}
        width = self.model.width
        for evidence, place in tested:
            column = evidence.offer.column
            is_new, ahead = column not in self.members, len(winners.keys() - self.members.keys())
            if column in winners or column in self._proxies or (is_new and ahead == room):
                continue
            level = self._log_level(column, ahead)
            if winners and evidence.log_paid < level:
                left = scores.directions(place).statistic
                evidence = evidence.scaled(left / plain[place].statistic)
            if is_new and evidence.log_paid < level and any(self._deletions.values()):
                evidence = self._guarded_entrant(evidence, scores.estimates(place))
                if evidence.log_paid >= level:
                    self._proxies.add(column)
                    self.missed[column] = evidence
            width_after = width + width_of(evidence.offer.terms)
            if evidence.log_paid < level and width_after <= MOST_COEFFICIENTS:
                winners[column], width = evidence, width_after
                scores = scores.given(place)
        if thorough and not winners:
            self.missed = {c: each for c, each in self.missed.items() if c in self.refused}
            for evidence, _ in tested:
                if evidence.offer.column not in self.members:
                    self.missed.setdefault(evidence.offer.column, evidence)
        return list(winners.values())

    @property
    def refused(self) -> set[int]:
        return self._proxies | {c for c, n in self._deletions.items() if n >= MOST_DELETIONS}

    def _admit(self, entrants: Sequence[Evidence]) -> None:
        before = self.model.log_likelihood
        self.model = self.model.adding([term for each in entrants for term in each.offer.terms])
        gain = max(2 * (self.model.log_likelihood - before), 0.0)
        total = sum(each.statistic for each in entrants)
        for each in entrants:
            column = each.offer.column
            if column not in self.members:
                self._weights[column] = self.screen.weights(column)
                self._stood.clear()
                self.steps.append(Step("add", each, gain * each.statistic / total))
            self.members[column] = Member(
                (*self.members.get(column, Member(())).shapes, each.offer)
            )

    def _prune(self) -> bool:
        """Delete the weakest member for as long as any fails. False if none does."""
        deleted, self._seeds = False, self.screen.interacting(self.members)
        while failing := self._failing():
            evidence, without = max(failing, key=lambda pair: pair[0].rank)
            column = evidence.offer.column
            loss = max(2 * (self.model.log_likelihood - without.log_likelihood), 0.0)
            self.steps.append(Step("drop", evidence, loss))
            self.model, self.missed[column], deleted = without, evidence, True
            del self.members[column]
            self._deletions[column] = self._deletions.get(column, 0) + 1
            self._proxies.clear()
        return deleted

    def _effects(self) -> list[CodedTerm]:
        return [effect_of(self.model, column, self._weights[column]) for column in self.members]

    def _failing(self) -> list[tuple[Evidence, Model]]:
        """The members that do not pass given the others, each with the model that lacks it."""
        model, selected = self.model, self.selected
        if not selected:
            return []
        level = self.levels.log_level(len(selected))
        offers = [self.members[column].standing(model) for column in selected]
        statistics, dfs = np.array(wald_statistics(model, selected)).T
        walds = chi2_log_tail(statistics, dfs) + [offer.log_cost for offer in offers]
        guard = Guard(self.problem, model, self._seeds)

        def judge(place: int) -> tuple[Evidence, Model] | None:
            offer = offers[place]
            wald = statistics[place]
            is_clear = walds[place] < level - CLEAR and model.survey is None
            if is_clear and offer.column in self._stood:
                return None
            coefficients = model.coefficients[:, model.places(offer.terms)]
            target = _direction(offer, coefficients)
            forests, unexplained = guard.predictions(offer.column, target)
            if forests and self.problem.matched is not None:
                is_clear = False
            elif forests and is_clear:
                rough = guard.rough_statistic(coefficients @ target.directions.T @ unexplained)
                log_pvalue = chi2_log_tail(discounted(max(wald, rough), rough), dfs[place])
                is_clear = log_pvalue + offer.log_cost < level - 2 * CLEAR
            if is_clear:
                self._stood.add(offer.column)
                return None
            without = model.without(offer.column)
            (evidence,) = Scores(without, [offer]).calibrated([0])
            if forests and evidence.log_paid < level:
                evidence = guarded(without, evidence, target, forests)
            return (evidence, without) if evidence.log_paid >= level else None

        work = self.problem.n * len(selected) ** 2 / 4
        return [found for found in map_threads(judge, range(len(offers)), work) if found]

    def _guarded_entrant(self, evidence: Evidence, estimates: Array) -> Evidence:
        """Once a member has fallen, proxies are about: so test an entrant now, and not later."""
        column = evidence.offer.column
        target = _direction(evidence.offer, estimates)
        guard = Guard(self.problem, self.model, self._seeds, [column])
        forests = guard.predictions(column, target).forests
        return guarded(self.model, evidence, target, forests) if forests else evidence


def _direction(offer: Offer, coefficients: Array) -> Combination:
    """The span of an offer's effects in the splits."""
    _, sizes, directions = np.linalg.svd(coefficients, full_matrices=False)
    return Combination(offer.terms, directions[sizes >= 1e-6 * sizes[0]])

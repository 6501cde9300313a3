"""The columns that are like a member, each tested in its place."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from mitables.selection.problem import MOST_RIVALS
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.scores import Evidence, Scores
from mitables.selection.stepwise.screen import Screen
from mitables.selection.stepwise.shapes import Offer, Shape

LIKENESS = 0.5  # of a member's effect, that a rival's levels must account for
COPY = 0.999  # a likeness that is complete but for single-precision sums
TIE = 1e-6  # of a log p-value, which rounding alone may part from an exact copy's
AS_STRONG = 2 / 3  # of the member's −log p, that a rival must reach in its place and take from it


@dataclass(frozen=True, eq=False)
class Contest:
    """For one member's place. Its own terms are the first of the offers in `scores`."""

    without: Model
    scores: Scores
    tests: list[Evidence]

    @classmethod
    def of(
        cls, model: Model, screen: Screen, member: Offer, barred: Collection[int]
    ) -> "Contest | None":
        """None if nothing is like the member."""
        columns, likeness = screen.columns, screen.likeness(member.column)
        order = np.argsort(-likeness.round(4), kind="stable")[: MOST_RIVALS + len(barred)]
        alike = [j for j in order[likeness[order] > LIKENESS] if columns.columns[j] not in barred]
        if not alike:
            return None
        # The member gets the same shapes as its rivals, so that an exact copy can only tie.
        offers = [
            screen.offer(0, j, shape)
            for j in (columns.place[member.column], *alike)
            for shape in (Shape.LINE, Shape.CURVE)
            if np.isfinite(columns.log_costs[j, shape])
        ]
        size = model.counter.sizes[member.column]
        copies = [int(columns.columns[j]) for j in alike if likeness[j] > COPY]
        offers += [member.moved_to(copy) for copy in copies if model.counter.sizes[copy] == size]
        without = model.without(member.column)
        scores = Scores(without, [member, *offers])
        return cls(without, scores, scores.calibrated(range(len(scores.offers))))

    @property
    def holder(self) -> Evidence:
        """The member's best test."""
        own = (test for test in self.tests if test.offer.column == self._column)
        return min(own, key=lambda test: test.rank)

    def challenger(self, barred: Collection[int]) -> int | None:
        """The place of the best rival that is not barred, if it wins."""
        places = [p for p in self._rival_places if self.tests[p].offer.column not in barred]
        return places[0] if places and self.is_won_by(self.tests[places[0]]) else None

    def is_won_by(self, rival: Evidence) -> bool:
        """Whether it does better than the member, both before and after paying for its shape."""
        holder = self.holder
        is_stronger = rival.log_pvalue < holder.log_pvalue * (1 + TIE)
        return is_stronger and rival.rank < holder.rank

    def alternatives(self, log_level: float) -> list[int]:
        """The rivals that would enter in the member's place, and leave it little to add."""
        own, found = self.tests[0], []
        for place in self._rival_places:
            rival = self.tests[place]
            if rival.log_paid < min(log_level, AS_STRONG * own.log_paid):
                left = self.scores.given(place).plain()[0]
                if left.log_paid >= max(log_level, (1 - AS_STRONG) * own.log_paid):
                    found.append(rival.offer.column)
        return list(dict.fromkeys(found))

    @property
    def _column(self) -> int:
        return self.tests[0].offer.column

    @property
    def _rival_places(self) -> list[int]:
        """The strongest first."""
        places = (p for p, test in enumerate(self.tests) if test.offer.column != self._column)
        return sorted(places, key=lambda place: self.tests[place].rank)

"""The columns that are like a member, each tested in its place."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from mitables.kernels.jit import Array
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.scores import Evidence, Scores
from mitables.selection.stepwise.screen import Screen
from mitables.selection.stepwise.shapes import Offer, Shape

MOST_RIVALS = 20
LIKENESS = 0.5  # of a member's effect, that a rival's levels must account for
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
        without = model.without(member.column)
        scores = Scores(without, [member, *offers])
        return cls(without, scores, scores.calibrated(range(len(scores.offers))))

    @property
    def holder(self) -> Evidence:
        """The member's best test."""
        own = (test for test in self.tests if test.offer.column == self._column)
        return min(own, key=lambda test: test.rank)

    @property
    def challenger(self) -> tuple[Evidence, Array]:
        """The best rival's test, and its estimates."""
        place = self._rival_places[0]
        return self.tests[place], self.scores.estimates(place)

    def is_won_by(self, rival: Evidence) -> bool:
        """Whether it does better than the member, both before and after paying for its shape."""
        holder = self.holder
        return rival.rank < holder.rank and rival.log_pvalue < holder.log_pvalue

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

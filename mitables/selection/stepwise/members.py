"""A column that is in the model, and the shapes that it has there."""

from typing import NamedTuple

from mitables.kernels.jit import Array
from mitables.selection.stepwise.model import Model
from mitables.selection.stepwise.shapes import Offer, Shape

MOST_STEPS = 3  # of one member; the guard sees to whatever else it does


class Member(NamedTuple):
    offers: tuple[Offer, ...]  # the one that it entered by, and those that reshaped it
    weights: Array  # the information at each of its levels

    @property
    def has_line(self) -> bool:
        return any(offer.shape is not Shape.STEP for offer in self.offers)

    @property
    def open_shapes(self) -> list[Shape]:
        """Those that it may still gain."""
        shapes = [offer.shape for offer in self.offers]
        is_open = {
            Shape.LINE: not self.has_line,
            Shape.CURVE: Shape.CURVE not in shapes,
            Shape.STEP: shapes.count(Shape.STEP) < MOST_STEPS,
        }
        return [shape for shape, may in is_open.items() if may]

    def without(self, partner: int, plain_name: str) -> "Member":
        """Once a partner has left the model, an interaction with it is only a main effect."""
        first, *later = self.offers
        terms = tuple(term for term in first.terms if not term.involves(partner))
        if terms == first.terms:
            return self
        return self._replace(offers=(first._replace(terms=terms, name=plain_name), *later))

    def whole(self, model: Model) -> Offer:
        """All its terms as one offer, which pays as it did to enter and for each cut since."""
        first, *later = self.offers
        cuts = sum(offer.log_cost for offer in later if offer.shape is Shape.STEP)
        return first._replace(
            name=" + ".join(dict.fromkeys(offer.name for offer in self.offers)),
            terms=tuple(model.terms_of(first.column)),
            log_cost=first.log_cost + cuts,
            pooled=all(offer.pooled for offer in self.offers),
        )

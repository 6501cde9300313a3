"""A hierarchical set of terms over the axes of a table."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from mitables.errors import FormulaError
from mitables.formula.binding import as_written
from mitables.formula.terms import Factor, Term
from mitables.models.loglinear.covariates import covariate_of, has_covariate
from mitables.models.loglinear.margins import Axes

MOST_IMPLIED_TERMS = 1 << 18


def canonical(term: Iterable[Factor]) -> Term:
    """One spelling for each term. A variable's score adds nothing to the variable itself."""
    factors = {f._replace(columns=tuple(sorted(f.columns))) if f.function else f for f in term}
    kept = [f for f in factors if f.function != "score" or Factor(f.columns) not in factors]
    return tuple(sorted(kept, key=lambda factor: (has_covariate((factor,)), factor)))


def is_plain(term: Term) -> bool:
    return not any(factor.function for factor in term)


def is_scored(term: Term) -> bool:
    return any(factor.function == "score" for factor in term)


def label(term: Term, names: Sequence[Hashable]) -> str:
    def factor_label(factor: Factor) -> str:
        if covariate := covariate_of(factor):
            return covariate.label
        inside = ", ".join(as_written(names[axis]) for axis in factor.columns)
        return f"{factor.function}({inside})" if factor.function else inside

    return ":".join(map(factor_label, term))


def product_label(term: Term, names: Sequence[Hashable]) -> str:
    """As a formula writes the term with all that it implies."""
    operator = ":" if has_covariate(term) else "*"
    return operator.join(label((factor,), names) for factor in term)


def _faces(term: Term) -> list[Term]:
    return [term[:i] + term[i + 1 :] for i in range(len(term))]


def _unscored(term: Term) -> list[Term]:
    """The terms that take some of this one's scores as factors, and so include it."""
    choices = [[f, Factor(f.columns)] if f.function == "score" else [f] for f in term]
    return list(product(*choices))[1:]


@dataclass(frozen=True)
class Hierarchy:
    """Every term's lower-order relatives are among the `terms`, or are included in one.

    A term with a covariate implies no others, as in `glm`.
    """

    axes: int
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, axes: int, terms: Iterable[Term]) -> "Hierarchy":
        closed: set[Term] = set()
        for term in sorted(terms, key=len, reverse=True):
            if term in closed or has_covariate(term):
                closed.add(term)
                continue
            if len(closed) + 2 ** len(term) > MOST_IMPLIED_TERMS + 1:
                raise FormulaError(
                    f"The model implies more than {MOST_IMPLIED_TERMS:,} terms, which is the "
                    "limit. Lower the order of its interactions."
                )
            for order in range(1, len(term) + 1):
                closed.update(combinations(term, order))
        kept = [t for t in closed if is_plain(t) or closed.isdisjoint(_unscored(t))]
        return cls(axes, tuple(sorted(kept, key=lambda t: (len(t), not is_plain(t), t))))

    def __contains__(self, term: Term) -> bool:
        return not term or not self._known.isdisjoint([term, *_unscored(term)])

    @cached_property
    def _known(self) -> frozenset[Term]:
        return frozenset(self.terms)

    @cached_property
    def generators(self) -> list[Term]:
        """The terms that imply all the rest."""
        implying = [term for term in self.terms if not has_covariate(term)]
        return _maximal(implying) + list(filter(has_covariate, self.terms))

    @cached_property
    def fitted_terms(self) -> list[Term]:
        """The terms whose sufficient statistics imply all the rest."""
        apart = [term for term in self.terms if is_scored(term) or has_covariate(term)]
        grouped = [term for term in self.terms if not (is_scored(term) or has_covariate(term))]
        return (_maximal(grouped) or [()]) + apart

    @cached_property
    def spanned(self) -> list[Term]:
        """The lower-order relatives that are no terms, since a term includes them."""
        faces = dict.fromkeys(face for t in self.terms if is_scored(t) for face in _faces(t))
        return [face for face in faces if face and face in self and face not in self._known]

    @cached_property
    def margins(self) -> tuple[Axes, ...]:
        return tuple(tuple(f.columns[0] for f in t) for t in self.fitted_terms if is_plain(t))

    @property
    def plain(self) -> bool:
        return len(self.margins) == len(self.fitted_terms)

    def with_terms(self, *terms: Term) -> "Hierarchy":
        return Hierarchy.of(self.axes, [*self.generators, *terms])

    def without(self, term: Term) -> "Hierarchy":
        implied = [] if has_covariate(term) else _faces(term)
        return Hierarchy.of(self.axes, [*(t for t in self.terms if t != term), *implied])

    def droppable(self) -> list[Term]:
        """The terms that no other depends on. A score's interaction depends on its variable."""
        needed = {
            canonical(Factor(f.columns) if f.function == "score" else f for f in face)
            for term in self.terms
            for face in _faces(term)
        }
        return [term for term in self.generators if term not in needed]

    def addable(self, upper: "Hierarchy | None") -> list[Term]:
        """The absent terms of `upper`, or of the saturated model, whose relatives are present."""
        if upper is None:
            plain = [(), *filter(is_plain, self.terms)]
            wider = {canonical([*t, Factor((a,))]) for t in plain for a in range(self.axes)}
            offered = sorted(wider, key=lambda term: (len(term), term))
        else:
            offered = list(upper.terms)

        def is_ready(term: Term) -> bool:
            needed = [face for face in _faces(term) if upper is None or face in upper]
            return all(face in self for face in needed)

        return [term for term in offered if term not in self and is_ready(term)]

    @cached_property
    def junctions(self) -> list[tuple[Axes, Axes]] | None:
        """If decomposable, each margin with the part that it shares with those before it."""
        left, ears = [frozenset(margin) for margin in self.margins], []
        while self.plain and left:
            seen: set[int] = set()
            twice: set[int] = set()
            for margin in left:
                twice |= seen & margin
                seen |= margin
            for ear in left:
                shared = ear & twice
                if not shared or any(shared <= other for other in left if other is not ear):
                    break
            else:
                return None
            left.remove(ear)
            ears.append((tuple(sorted(ear)), tuple(sorted(shared))))
        return ears[::-1] or None

    @cached_property
    def neighbours(self) -> list[set[int]]:
        """For each axis, the others that share a term with it."""
        spans = [{axis for f in term for axis in f.columns} for term in self.generators]
        return [set().union(*(s for s in spans if a in s)) - {a} for a in range(self.axes)]

    @property
    def graphical(self) -> bool:
        """Whether every clique of the graph is a term."""
        return self.plain and not any(
            len(term) > 2
            and all(b.columns[0] in self.neighbours[a.columns[0]] for a, b in combinations(term, 2))
            for term in self.addable(None)
        )


def _maximal(terms: Sequence[Term]) -> list[Term]:
    below = {face for term in terms for face in _faces(term)}
    return [term for term in terms if term not in below]

"""A hierarchical set of terms over the axes of a table, and what it says in words."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from mitables.errors import FormulaError
from mitables.formula.names import quote
from mitables.formula.terms import Factor, Term
from mitables.models.loglinear.margins import Axes
from mitables.summary import in_words

MOST_IMPLIED_TERMS = 1 << 18


def canonical(term: Iterable[Factor]) -> Term:
    """One spelling for each term. A variable's score adds nothing to the variable itself."""
    factors = {Factor(tuple(sorted(f.columns)), f.function) if f.function else f for f in term}
    kept = [f for f in factors if f.function != "score" or Factor(f.columns) not in factors]
    return tuple(sorted(kept))


def is_plain(term: Term) -> bool:
    return not any(factor.function for factor in term)


def is_scored(term: Term) -> bool:
    return any(factor.function == "score" for factor in term)


def label(term: Term, names: Sequence[Hashable]) -> str:
    def factor_label(factor: Factor) -> str:
        inside = ", ".join(quote(names[axis]) for axis in factor.columns)
        return f"{factor.function}({inside})" if factor.function else inside

    return ":".join(map(factor_label, term))


def _faces(term: Term) -> list[Term]:
    return [term[:i] + term[i + 1 :] for i in range(len(term))]


def _unscored(term: Term) -> list[Term]:
    """The terms that take some of this one's scores as factors, and so include it."""
    choices = [[f, Factor(f.columns)] if f.function == "score" else [f] for f in term]
    return list(product(*choices))[1:]


@dataclass(frozen=True)
class Hierarchy:
    """Every term's lower-order relatives are among the `terms`, or are included in one."""

    axes: int
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, axes: int, terms: Iterable[Term]) -> "Hierarchy":
        closed: set[Term] = set()
        for term in sorted(terms, key=len, reverse=True):
            if term in closed:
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
        return _maximal(self.terms)

    @cached_property
    def fitted_terms(self) -> list[Term]:
        """The terms whose sufficient statistics imply all the rest."""
        scored = [term for term in self.terms if is_scored(term)]
        return (_maximal([term for term in self.terms if not is_scored(term)]) or [()]) + scored

    @cached_property
    def margins(self) -> tuple[Axes, ...]:
        return tuple(tuple(f.columns[0] for f in t) for t in self.fitted_terms if is_plain(t))

    @property
    def plain(self) -> bool:
        return len(self.margins) == len(self.fitted_terms)

    def with_terms(self, *terms: Term) -> "Hierarchy":
        return Hierarchy.of(self.axes, [*self.generators, *terms])

    def without(self, term: Term) -> "Hierarchy":
        return Hierarchy.of(self.axes, [*(t for t in self.terms if t != term), *_faces(term)])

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
        return [t for t in offered if t not in self and all(face in self for face in _faces(t))]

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

    def in_words(self, names: Sequence[Hashable]) -> list[str]:
        def spoken(axes: Iterable[int]) -> str:
            return in_words(names[axis] for axis in sorted(axes))

        everything, near = set(range(self.axes)), self.neighbours
        used = {axis for term in self.generators for f in term for axis in f.columns}
        sentences = [
            f"The levels of {spoken([axis])} are equally likely." for axis in everything - used
        ]
        if self.axes > 1 and not any(near):
            if self.axes > 2:
                return [f"{spoken(everything)} are mutually independent.", *sentences]
            return [f"{spoken([0])} is independent of {spoken([1])}.", *sentences]
        stated: set[int] = set()
        for axis in sorted(everything, key=lambda a: len(near[a])):
            if (apart := everything - near[axis] - {axis}) - stated:
                given = f" given {spoken(near[axis])}" if near[axis] else ""
                sentences.append(f"{spoken([axis])} is independent of {spoken(apart)}{given}.")
                stated.add(axis)
        if self.margins == (tuple(range(self.axes)),):
            sentences.append("The model is saturated.")
        elif self.plain and not self.graphical:
            order = max(map(len, self.margins))
            sentences.append(
                "Each association is the same at every level of the other variables."
                if order == 2
                else f"No interaction involves more than {order} variables."
            )
        special = [term for term in self.generators if not is_plain(term)]
        return sentences + [f"{label(term, names)} {_meaning(term)}." for term in special]


def _maximal(terms: Sequence[Term]) -> list[Term]:
    below = {face for term in terms for face in _faces(term)}
    return [term for term in terms if term not in below]


def _meaning(term: Term) -> str:
    functions = {factor.function for factor in term}
    if "symm" in functions:
        return "makes the association symmetric"
    if "diag" in functions:
        return "frees the cells where the two agree"
    if functions == {"score"}:
        return "is a linear trend" if len(term) == 1 else "is a linear-by-linear association"
    return "gives each level its own linear trend"

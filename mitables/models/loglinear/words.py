"""What a loglinear model assumes, in words."""

from collections.abc import Iterable

from mitables.formula.terms import Factor, Term
from mitables.models.loglinear.covariates import covariate_of, has_covariate
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import Hierarchy, is_plain, label
from mitables.summary import in_words


def reading(problem: TableModel) -> list[str]:
    model, names = problem.model, problem.cells.names
    sentences = [f"It assumes that {claim}." for claim in _assumptions(problem)]
    if model.margins == (tuple(range(model.axes)),):
        sentences.append("The model is saturated.")
    special = [term for term in model.generators if not is_plain(term)]
    sentences += [f"{label(term, names)} {_meaning(term, model)}." for term in special]
    if problem.uniform and model.plain:
        shape = "decomposable" if model.junctions else "graphical but not decomposable"
        sentences.append(
            f"It is {shape if model.graphical else 'neither graphical nor decomposable'}."
        )
    return sentences


def _assumptions(problem: TableModel) -> list[str]:
    """An offset can carry any association, so beside one nothing is said to be independent."""
    model, names, rates = problem.model, problem.cells.names, problem.has_offset
    independent = "independent" if problem.allowed.all() else "quasi-independent"

    def spoken(axes: Iterable[int]) -> str:
        return in_words(names[axis] for axis in sorted(axes))

    def separation(axis: int, apart: set[int], given: set[int]) -> str:
        if rates:
            return f"the rate ratios of {spoken([axis])} do not vary with {spoken(apart)}"
        condition = f" given {spoken(given)}" if given else ""
        return f"{spoken([axis])} is {independent} of {spoken(apart)}{condition}"

    everything, near = set(range(model.axes)), model.neighbours
    claims: list[str] = []
    stated: set[int] = set()
    if model.axes > 2 and not any(near):
        joint = "multiply the rate, with no interaction" if rates else f"are mutually {independent}"
        claims.append(f"{spoken(everything)} {joint}")
    else:
        for axis in sorted(everything, key=lambda a: len(near[a])):
            if (apart := everything - near[axis] - {axis}) - stated:
                claims.append(separation(axis, apart, near[axis]))
                stated.add(axis)
    used = {axis for term in model.generators for f in term for axis in f.columns}
    for axis in sorted(everything - used):
        if problem.uniform:
            claims.append(f"the levels of {spoken([axis])} are equally likely")
        else:
            claims.append(f"{spoken([axis])} has no effect")
    if model.plain and not model.graphical:
        order = max(map(len, model.margins))
        pair = "two-way interaction" if rates else "association"
        claims.append(
            f"each {pair} is the same at every level of the other variables"
            if order == 2
            else f"no interaction involves more than {order} variables"
        )
    return claims


def _meaning(term: Term, model: Hierarchy) -> str:
    if has_covariate(term):
        covariates = filter(None, map(covariate_of, term))
        kind = "factor" if all(each.predictor.is_factor for each in covariates) else "number"
        if len(term) > 1:
            return "is an interaction with a covariate of the cells"
        return f"is a covariate of the cells, taken as a {kind}"
    functions = {factor.function for factor in term}
    if functions & {"symm", "diag"}:
        return _square_meaning(term, model)
    if functions == {"score"}:
        return "is a linear trend" if len(term) == 1 else "is a linear-by-linear association"
    return "gives each level its own linear trend"


def _square_meaning(term: Term, model: Hierarchy) -> str:
    """A classical model is named only if no other term touches the pair's association."""
    square = next(factor for factor in term if factor.function in ("symm", "diag"))
    pair = set(square.columns)
    others = [t for t in model.terms if not set(t) <= set(term)]
    touched = [pair.intersection(axis for f in t for axis in f.columns) for t in others]
    margins = [(Factor((axis,)),) in model for axis in pair]
    is_alone = pair not in touched
    if square.function == "diag":
        name = ": the model assumes quasi-independence" if is_alone and all(margins) else ""
        return f"frees the cells where the two agree{name}"
    if not any(touched):
        return "assumes symmetry: each cell matches its mirror image, so the two margins are alike"
    if is_alone and any(margins):
        return "assumes quasi-symmetry: the association is symmetric, but the margins may differ"
    return "is the symmetric part of the association"

"""What a loglinear model assumes, in words."""

from collections.abc import Iterable

import numpy as np

from mitables.formula.terms import Factor, Term
from mitables.models.loglinear.covariates import covariate_of, has_covariate
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import is_plain, label
from mitables.summary import in_words


def reading(problem: TableModel) -> list[str]:
    model = problem.model
    names = problem.cells.names
    sentences = [f"It assumes that {claim}." for claim in _assumptions(problem)]
    if model.margins == (tuple(range(model.axes)),):
        sentences.append("The model is saturated.")
    special = [term for term in model.generators if not is_plain(term)]
    sentences += [f"{label(term, names)} {_meaning(term, problem)}." for term in special]
    if problem.uniform and model.plain:
        shape = "decomposable" if model.junctions else "graphical but not decomposable"
        sentences.append(
            f"It is {shape if model.graphical else 'neither graphical nor decomposable'}."
        )
    return sentences


def _assumptions(problem: TableModel) -> list[str]:
    """An offset can carry any association, so beside one nothing is said to be independent."""
    model = problem.model
    names = problem.cells.names
    rates = problem.has_offset
    independent = "independent" if problem.allowed.all() else "quasi-independent"

    def spoken(axes: Iterable[int], last: str = "and") -> str:
        return in_words((names[axis] for axis in sorted(axes)), last=last)

    def separation(axis: int, apart: set[int], given: set[int]) -> str:
        if rates:
            return f"the rate ratios of {spoken([axis])} do not vary with {spoken(apart, 'or')}"
        condition = f" given {spoken(given)}" if given else ""
        return f"{spoken([axis])} is {independent} of {spoken(apart)}{condition}"

    everything = set(range(model.axes))
    near = model.neighbours
    claims: list[str] = []
    stated: set[int] = set()
    if model.axes > 2 and not any(near):
        joint = "multiply the rate, with no interaction" if rates else f"are mutually {independent}"
        claims.append(f"{spoken(everything)} {joint}")
    else:
        lone = {axis for axis in everything if not near[axis]}
        if 1 < len(lone) < model.axes:
            apart_from_all = (
                "each multiply the rate alike across" if rates else f"are each {independent} of"
            )
            claims.append(f"{spoken(lone)} {apart_from_all} all the other variables")
            stated |= lone
        for axis in sorted(everything - stated, key=lambda a: len(near[a])):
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


def _meaning(term: Term, problem: TableModel) -> str:
    if has_covariate(term):
        covariates = filter(None, map(covariate_of, term))
        kind = "factor" if all(each.predictor.is_factor for each in covariates) else "number"
        if len(term) > 1:
            return "is an interaction with a covariate of the cells"
        return f"is a covariate of the cells, taken as a {kind}"
    functions = {factor.function for factor in term}
    if functions & {"symm", "diag"}:
        return _square_meaning(term, problem)
    if functions == {"score"}:
        return "fits a linear trend" if len(term) == 1 else "fits a linear-by-linear association"
    return "gives each level its own linear trend"


def _square_meaning(term: Term, problem: TableModel) -> str:
    """A classical model is named only if nothing else touches the pair's association."""
    model = problem.model
    square = next(factor for factor in term if factor.function in ("symm", "diag"))
    pair = set(square.columns)
    touched = [
        pair.intersection(axis for factor in other if factor != square for axis in factor.columns)
        for other in model.terms
    ]
    crossed = any(
        square in other and axes for other, axes in zip(model.terms, touched, strict=True)
    )
    is_alone = pair not in touched and not crossed
    margins = [(Factor((axis,)),) in model for axis in pair]
    within = " at each level of the other variables" if model.axes > 2 else ""
    if square.function == "diag":
        frees = "frees the cells where the two agree"
        if is_alone and all(margins) and not problem.has_offset:
            return f"{frees}: the model assumes quasi-independence{within}"
        return frees
    if not any(touched):
        if problem.has_offset:
            return f"assumes symmetry{within}: each cell has the rate of its mirror image"
        allowed = problem.allowed.reshape(problem.shape)
        if np.array_equal(allowed, allowed.swapaxes(*pair)):
            return (
                f"assumes symmetry{within}: each cell matches its mirror image, so the two margins "
                "are alike"
            )
        return f"assumes symmetry{within}: each cell matches its mirror image, if both are possible"
    if is_alone and any(margins):
        part = "interaction" if problem.has_offset else "association"
        return (
            f"assumes quasi-symmetry{within}: the {part} is symmetric, but the margins may differ"
        )
    return "is the symmetric part of the association"

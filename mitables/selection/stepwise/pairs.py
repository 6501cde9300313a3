"""Two columns that enter together, when neither can alone."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from mitables.binning.grid import FineBins
from mitables.data.scale import Scale
from mitables.kernels.jit import Array
from mitables.selection.pairs.scan import nominated_pairs
from mitables.selection.problem import Problem
from mitables.selection.stepwise.finalists import MOST_OFFERED
from mitables.selection.stepwise.scores import Scores
from mitables.selection.stepwise.search import Search
from mitables.selection.stepwise.shapes import Offer, Shape
from mitables.selection.stepwise.terms import CodedTerm

_TERTILES = ndtri([1 / 3, 2 / 3])


def nominate(problem: Problem) -> Array:
    """The pairs [pair, 2] with the strongest interactions, with numbers cut at their tertiles."""
    groups = {
        column: _groups(scale)
        for column in problem.candidates.tolist()
        if isinstance((scale := problem.scales[column]).binning, FineBins)
    }
    counter = problem.counter.recoded(groups) if groups else problem.counter
    return nominated_pairs(replace(problem, counter=counter))


def admit_a_pair(search: Search, nominated: Array, log_level: float) -> bool:
    """Test each pair's levels jointly, given the members, and admit the best if it passes."""
    tested = []
    is_open = ~np.isin(nominated, [*search.members, *search.refused]).any(axis=1)
    for pair in nominated[is_open].tolist():
        first, second = (CodedTerm(c, _indicators(search.problem.scales[c])) for c in pair)
        if (first.width + 1) * (second.width + 1) > MOST_OFFERED:
            continue
        products = (
            CodedTerm(second.column, second.basis, CodedTerm(first.column, b[None]))
            for b in first.basis
        )
        offer = Offer(pair[0], Shape.CURVE, "pair", (first, second, *products), 0.0, pooled=False)
        scores = Scores(search.model, [offer])
        if scores.plain()[0].log_pvalue < log_level:
            tested += scores.calibrated([0])
    best = min(tested, key=lambda evidence: evidence.rank, default=None)
    if best is None or best.log_pvalue >= log_level or not search.has_coefficients_for([best]):
        return False
    first, *rest = best.offer.terms
    halves = (
        best.offer._replace(terms=(first,)),
        best.offer._replace(column=rest[0].column, terms=tuple(rest)),
    )
    search.admit([best._replace(offer=half) for half in halves])
    return True


def _groups(scale: Scale) -> Array:
    if not isinstance(scale.binning, FineBins):
        return np.arange(scale.size)
    return np.append(np.searchsorted(_TERTILES, scale.binning.ranks), 3)[: scale.size]


def _indicators(scale: Scale) -> Array:
    groups = _groups(scale)
    return (np.unique(groups)[1:, None] == groups).astype(float)

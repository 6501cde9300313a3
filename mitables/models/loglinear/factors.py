"""What each factor of a term is, cell by cell: a group, a score or a covariate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitables.data.scale import Scale
from mitables.design.aliasing import WorkingBasis
from mitables.design.bases import Levels, Line
from mitables.design.design import Design, Rows
from mitables.design.predictor import Predictor
from mitables.errors import DataError, listing
from mitables.formula.expressions import Variable
from mitables.formula.terms import Factor, Term
from mitables.kernels.jit import Array
from mitables.models.loglinear.covariates import covariate_of
from mitables.models.loglinear.margins import Grouping, margin_keys
from mitables.models.loglinear.terms import Hierarchy, is_scored
from mitables.tables.cells import Cells

CHUNK_VALUES = 1 << 22  # of a design matrix, held at a time


class CellGroups(NamedTuple):
    """The group of each cell of a factor's margin. The first group is the baseline."""

    keys: Array
    labels: Sequence[str]


def scores_of(cells: Cells, factor: Factor) -> Array:
    name, scale = cells.names[factor.columns[0]], cells.scales[factor.columns[0]]
    if scale.scores is None:
        raise DataError(
            f"score() needs an order, and the levels of {name!r} have none. Make it a column of "
            "numbers, or an ordered categorical."
        )
    if not np.isfinite(scale.scores).all():
        raise DataError(
            f"{name!r} has a missing or infinite level, which has no score. Leave those rows out."
        )
    return np.array(scale.scores)


def groups_of(cells: Cells, factor: Factor) -> CellGroups:
    first, *others = ([str(level) for level in cells.scales[a].levels] for a in factor.columns)
    if not others:
        return CellGroups(np.arange(len(first)), first)
    names, second = [cells.names[axis] for axis in factor.columns], others[0]
    if factor.columns[0] == factor.columns[1]:
        raise DataError(f"{factor.function}() takes two columns, not {names[0]!r} twice.")
    places = {level: place for place, level in enumerate(first)}
    i, j = np.arange(len(first))[:, None], np.array([places.get(level, -1) for level in second])
    unmatched = sorted(set(first) ^ set(second))
    if (j < 0).all() or (factor.function == "symm" and unmatched):
        raise DataError(
            f"{factor.function}() matches the levels of {names[0]!r} and {names[1]!r} by label, "
            f"but only one has {listing(unmatched)}. Give both the same categories."
        )
    if factor.function == "diag":
        shared = np.sort(j[j >= 0])
        keys = np.where(i == j, np.searchsorted(shared, i) + 1, 0)
        return CellGroups(keys.ravel(), ["", *(first[place] for place in shared)])
    pairs, keys = np.unique(
        (np.minimum(i, j) * len(first) + np.maximum(i, j)).ravel(), return_inverse=True
    )
    return CellGroups(keys, [f"{first[p // len(first)]}, {first[p % len(first)]}" for p in pairs])


def block_of(cells: Cells, term: Term, counts: Array) -> Grouping:
    """Scores are centred in each group, which the lower-order terms allow, and scaled."""
    shape = cells.sizes.tolist()
    keys, size = np.zeros(counts.size, np.int64), 1
    for factor in term:
        if covariate := covariate_of(factor):
            levels = int(covariate.values.max()) + 1
            used, keys = np.unique(keys * levels + covariate.values.ravel(), return_inverse=True)
            size = used.size
        elif factor.function != "score":
            groups = groups_of(cells, factor)
            keys = keys * len(groups.labels) + groups.keys[margin_keys(shape, factor.columns)]
            size *= len(groups.labels)
    slopes, totals = None, np.bincount(keys, counts, size)
    for factor in term:
        if factor.function == "score":
            scores = scores_of(cells, factor)
            scores = ((scores - scores[0]) / (np.ptp(scores) or 1))[
                margin_keys(shape, factor.columns)
            ]
            scores -= (np.bincount(keys, counts * scores, size) / np.maximum(totals, 1e-300))[keys]
            slopes = scores if slopes is None else slopes * scores
    return Grouping(keys, size, None if slopes is None else slopes / (np.abs(slopes).max() or 1))


def has_numbers(term: Term) -> bool:
    """Whether a term with a covariate is a slope, and no mere grouping of the cells."""
    covariates = filter(None, map(covariate_of, term))
    return is_scored(term) or not all(each.predictor.is_factor for each in covariates)


class CellDesign:
    """A model's design matrix, for any of its cells."""

    def __init__(self, cells: Cells, model: Hierarchy, coding: str = "treatment") -> None:
        self._shape = cells.shape
        self._factors = list(dict.fromkeys(factor for term in model.terms for factor in term))
        self._places = {factor: place for place, factor in enumerate(self._factors)}
        learnt = [_predictor(cells, factor, coding) for factor in self._factors]
        self._values = [values for _, values in learnt]
        self.design = Design(
            tuple(predictor for predictor, _ in learnt),
            tuple(map(self._placed, [(), *model.terms])),
            spanned=tuple(map(self._placed, model.spanned)),
        )

    def matrix(self, rows: Array) -> Array:
        """The rows of the cells at these flat positions."""
        codes, values = np.unravel_index(rows, self._shape), []
        for factor, own in zip(self._factors, self._values, strict=True):
            if covariate_of(factor):
                values.append(own[rows])
            else:
                sizes = [self._shape[axis] for axis in factor.columns]
                values.append(own[np.ravel_multi_index([codes[a] for a in factor.columns], sizes)])
        return self.design.matrix(Rows(rows.size, values))

    def slopes(self, terms: Sequence[Term], allowed: Array) -> list[Grouping]:
        """Blocks with the span of these terms, uncorrelated so that they are fitted quickly."""
        rows, spans = np.flatnonzero(allowed), self.design.spans
        wanted = np.r_[tuple(spans[self._placed(term)] for term in [(), *terms])]
        parts = np.array_split(rows, 1 + rows.size * self.design.width // CHUNK_VALUES)
        basis = WorkingBasis.of(np.vstack([self.matrix(part)[:, wanted] for part in parts]))
        columns = np.linalg.qr(basis.columns).Q[:, 1:]
        scores = np.zeros((columns.shape[1], allowed.size))
        scores[:, rows] = (columns / np.abs(columns).max(axis=0)).T
        one_group = np.zeros(allowed.size, np.int64)
        return [Grouping(one_group, 1, own) for own in scores]

    def _placed(self, term: Term) -> tuple[int, ...]:
        return tuple(self._places[factor] for factor in term)


def _predictor(cells: Cells, factor: Factor, coding: str) -> tuple[Predictor, Array]:
    """With its values: on every cell for a covariate, and otherwise on the factor's margin."""
    name = ", ".join(str(cells.names[axis]) for axis in factor.columns)
    name = f"{factor.function}({name})" if factor.function else name
    variable = Variable.of_column(name)
    if covariate := covariate_of(factor):
        predictor, values = covariate.predictor, covariate.values.ravel()
    elif factor.function == "score":
        return Predictor.of_numbers(variable, name, scores_of(cells, factor), None, Line())
    else:
        keys, labels = groups_of(cells, factor)
        predictor, values = Predictor.of_levels(variable, name, keys, Scale.of_labels(labels), None)
    if isinstance(predictor.basis, Levels) and factor.function != "diag":
        predictor = replace(predictor, basis=replace(predictor.basis, coding=coding))
    return predictor, values

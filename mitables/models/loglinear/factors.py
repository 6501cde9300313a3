"""What each factor of a term is, cell by cell: a group, or a score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mitables.errors import DataError, listing
from mitables.formula.terms import Factor, Term
from mitables.kernels.jit import Array
from mitables.models.loglinear.margins import Grouping, margin_keys
from mitables.tables.cells import Cells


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
        if factor.function != "score":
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

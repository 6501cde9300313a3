"""A selection's rows, gathered into the patterns of its variables."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from mitables.data.groups import Groups
from mitables.data.response import Response
from mitables.data.scale import Scale
from mitables.data.source import Origin
from mitables.data.survey import Sampling
from mitables.design.design import Places
from mitables.errors import DataError
from mitables.formula.expressions import Variable
from mitables.kernels.jit import Array
from mitables.models.conditional.likelihood import centred
from mitables.selection.kept import Kept
from mitables.selection.model.chosen import Chosen
from mitables.selection.model.forms import Feature
from mitables.selection.problem import RESPONSE
from mitables.tables.cells import number_rows, sum_by


class _Column(NamedTuple):
    values: Array  # codes, or numbers if there is no scale
    scale: Scale | None


@dataclass(frozen=True, eq=False)
class _Rows:
    columns: dict[int, _Column]  # by place
    weights: Array | None
    labels: pd.Index | None
    origin: Origin
    survey: Sampling | None

    @classmethod
    def of(cls, kept: Kept, binned: bool) -> "_Rows":
        cells, origin = kept.cells, kept.cells.origin
        if binned and kept.survey is None:  # cells have no clusters
            columns = dict(enumerate(map(_Column, cells.codes, cells.scales)))
            return cls(columns, cells.counts, None, origin, None)
        if kept.rows.share < 1:
            origin = replace(origin, sample_of=cells.n)
        columns = {p: _Column(*_column(kept, p, binned)) for p in range(len(cells.names))}
        return cls(columns, kept.rows.weights, kept.rows.labels, origin, kept.survey)

    def where(self, used: Array) -> "_Rows":
        if used.all():
            return self
        return _Rows(
            {p: column._replace(values=column.values[used]) for p, column in self.columns.items()},
            None if self.weights is None else self.weights[used],
            None if self.labels is None else self.labels[used],
            self.origin,
            None if self.survey is None else self.survey.take(used),
        )

    def with_known(self, place: int, name: Hashable) -> "_Rows":
        codes, scale = self.columns[place]
        assert scale is not None
        known = codes < len(scale.known_levels)
        if known.all():
            return self
        lost = (~known).sum() if self.weights is None else self.weights[~known].sum()
        origin = self.origin + Origin(dropped=lost.item(), incomplete=(name,))
        return replace(self.where(known), origin=origin)


@dataclass(frozen=True, eq=False)
class Cases:
    response: Response
    weights: Array | None
    labels: pd.Index | None
    origin: Origin
    survey: Sampling | None
    pattern_of_row: Array
    counts: Array  # [pattern, class]
    strata: Array | None  # each pattern's, in order, if they are conditioned on
    features: tuple[Feature, ...]
    pairs: frozenset[Places]  # the features that could only enter together

    @classmethod
    def of(cls, chosen: Chosen, binned: bool) -> "Cases":
        kept, names = chosen.kept, chosen.kept.cells.names
        rows = _Rows.of(kept, binned)
        if rows.weights is not None:
            rows = rows.where(rows.weights > 0)
        if kept.matched is not None:
            rows = rows.with_known(kept.matched, names[kept.matched])
        columns = dict(rows.columns)
        classes, scale = columns.pop(RESPONSE)
        assert scale is not None
        response = Response(names[RESPONSE], classes, scale).observed(rows.weights)
        keys, example = number_rows([column.values for column in columns.values()], classes.size)
        strata = None
        if kept.matched is not None:
            _check_binary(response, names[kept.matched])
            of_row = columns.pop(kept.matched).values
            order = np.argsort(of_row[example], kind="stable")
            keys = np.argsort(order)[keys]
            example = example[order]
            strata = of_row[example]
        width = response.scale.size
        counts = sum_by(keys * width + response.classes, rows.weights, example.size * width)
        counts = counts.reshape(-1, width).astype(float)
        trials = counts.sum(axis=1)
        features = []
        for place, (values, scale) in columns.items():
            feature = _feature(kept.variables[place], values[example], scale, trials, binned)
            clock = kept.rows.encoded.clocks.get(place)
            features.append(replace(feature, clock=clock, is_held=place <= chosen.held))
        return cls(
            response,
            rows.weights,
            rows.labels,
            rows.origin,
            rows.survey,
            keys,
            counts,
            strata,
            tuple(features),
            _places_of(chosen.pairs, [names[place] for place in columns]),
        )

    @property
    def n(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def events(self) -> float:
        """The cases outside the commonest class of their stratum, which are what limits a model."""
        totals = np.add.reduceat(self.counts, self.starts[:-1])
        return self.n - float(totals.max(axis=1).sum())

    @cached_property
    def starts(self) -> Array:
        """Each stratum's first pattern, and then the number of patterns."""
        firsts = [0] if self.strata is None else np.unique(self.strata, return_index=True)[1]
        return np.append(firsts, len(self.counts))

    def within_strata(self, matrix: Array) -> Array:
        """Columns [pattern, column], less whatever the strata determine."""
        if self.strata is None:
            return matrix
        sizes, firsts = np.diff(self.starts), self.starts[:-1]
        informative = np.add.reduceat(self.counts, firsts).min(axis=1) > 0
        shifted = matrix - np.repeat(matrix[firsts], sizes, axis=0)  # constants become exactly 0
        return centred(shifted, self.starts, np.repeat(informative, sizes))


def _check_binary(response: Response, strata: Hashable) -> None:
    if response.scale.size > 2:
        raise DataError(
            f"The strata of {strata!r} are too small to have a coefficient each, and a conditional "
            f"logit needs a binary response, but {response.name!r} has {response.scale.size} "
            "classes. Merge them into two; or, if the strata are subjects or clusters, give them "
            f"as survey=mt.Survey(cluster={strata!r}) and do not hold them in."
        )


def _places_of(pairs: Sequence[frozenset[Hashable]], names: list[Hashable]) -> frozenset[Places]:
    paired = [place for place, name in enumerate(names) if any(name in pair for pair in pairs)]
    return frozenset((a, b) for a, b in combinations(paired, 2) if {names[a], names[b]} in pairs)


def _column(kept: Kept, place: int, binned: bool) -> tuple[Array, Scale | None]:
    """Codes and their scale, or else numbers. Bins that the user chose stay."""
    encoded = kept.rows.encoded
    scale, binning = encoded.scales[place], kept.cells.scales[place].binning
    is_to_bin = binned or kept.cells.names[place] in kept.asked_for
    if is_to_bin and binning is not None and not (scale is not None and scale.binning):
        if isinstance(binning, Groups):
            return binning.apply(encoded.column(place), scale)
        return binning.apply(encoded.numbers(place))
    return (encoded.continuous[place] if scale is None else encoded.column(place)), scale


def _feature(
    variable: Variable, values: Array, scale: Scale | None, trials: Array, as_factor: bool
) -> Feature:
    distinct, codes = np.unique(values, return_inverse=True)
    totals = np.bincount(codes, trials)
    if scale is None:
        return Feature(variable, codes, totals, None, distinct.astype(float))
    scale = scale.subset(distinct.tolist())
    if as_factor or not _is_a_scale(scale):
        return Feature(variable, codes, totals, scale, None)
    return Feature(variable, codes, totals, scale, np.array(scale.scores))


def _is_a_scale(scale: Scale) -> bool:
    """Numbers are, and labels in order. Digits that were made categories are only names."""
    if scale.scores is None or scale.binning:
        return False
    if scale.numeric:
        return len(scale.known_levels) > 1 and not np.isinf(scale.scores).any()
    scores = scale.scores[: len(scale.known_levels)]
    is_in_order = len(scores) > 2 and bool((np.diff(scores) > 0).all())
    return is_in_order and (scale.ordered or not scale.labels_are_numbers)

"""A selection's rows, gathered into the patterns of its variables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.groups import Groups
from mitables.data.response import Response
from mitables.data.scale import Scale
from mitables.data.source import Origin
from mitables.formula.expressions import Variable
from mitables.kernels.jit import Array
from mitables.selection.kept import Kept
from mitables.selection.model.chosen import Chosen
from mitables.selection.model.forms import Feature
from mitables.selection.problem import RESPONSE
from mitables.tables.cells import number_rows, sum_by


@dataclass(frozen=True, eq=False)
class Cases:
    response: Response
    weights: Array | None
    labels: pd.Index | None
    origin: Origin
    pattern_of_row: Array
    counts: Array  # [pattern, class]
    features: tuple[Feature, ...]

    @classmethod
    def of(cls, chosen: Chosen, binned: bool) -> "Cases":
        kept, cells = chosen.kept, chosen.kept.cells
        origin = cells.origin
        weights: Array | None
        columns: list[tuple[Array, Any]]
        if binned:
            weights, labels = cells.counts, None
            columns = list(zip(cells.codes, cells.scales, strict=True))
        else:
            weights, labels = kept.rows.weights, kept.rows.labels
            columns = [_column(kept, place) for place in range(len(cells.names))]
            if kept.rows.share < 1:
                origin = replace(origin, sample_of=cells.n)
        if weights is not None and not (has_cases := weights > 0).all():
            columns = [(values[has_cases], scale) for values, scale in columns]
            labels = None if labels is None else labels[has_cases]
            weights = weights[has_cases]
        (classes, scale), *others = columns
        response = Response(cells.names[RESPONSE], classes, scale).observed(weights)
        keys, example = number_rows([values for values, _ in others], classes.size)
        width = response.scale.size
        counts = sum_by(keys * width + response.classes, weights, example.size * width)
        counts = counts.reshape(-1, width).astype(float)
        trials = counts.sum(axis=1)
        features = []
        for place, (values, scale) in enumerate(others, 1):
            feature = _feature(kept.variables[place], values[example], scale, trials, binned)
            clock = kept.rows.encoded.clocks.get(place)
            features.append(replace(feature, clock=clock, is_held=place <= chosen.held))
        return cls(response, weights, labels, origin, keys, counts, tuple(features))

    @property
    def n(self) -> float:
        return float(self.counts.sum())

    @property
    def events(self) -> float:
        """The cases outside the commonest class, which are what limits a model."""
        return self.n - float(self.counts.sum(axis=0).max())


def _column(kept: Kept, place: int) -> tuple[Array, Scale | None]:
    """Codes and their scale, or else numbers. Bins that the user chose stay."""
    encoded = kept.rows.encoded
    scale, binning = encoded.scales[place], kept.cells.scales[place].binning
    is_to_bin = kept.cells.names[place] in kept.asked_for and binning is not None
    if is_to_bin and not (scale is not None and scale.binning):
        if isinstance(binning, Groups):
            return binning.apply(encoded.column(place), scale)
        return binning.apply(encoded.numbers(place))
    return (encoded.continuous[place] if scale is None else encoded.column(place)), scale


def _feature(
    variable: Variable, values: Array, scale: Scale | None, trials: Array, as_factor: bool
) -> Feature:
    distinct, codes = np.unique(values, return_inverse=True)
    if scale is None:
        return Feature(variable, codes, np.bincount(codes, trials), None, distinct.astype(float))
    scale = scale.subset(distinct.tolist())
    if as_factor or not _is_a_scale(scale):
        return Feature(variable, codes, np.bincount(codes, trials), scale, None)
    scores = np.array(scale.scores)
    return Feature(variable, codes, np.bincount(codes, trials), scale, scores)


def _is_a_scale(scale: Scale) -> bool:
    """Numbers are, and labels in order. Digits that were made categories are only names."""
    if scale.scores is None or scale.binning:
        return False
    if scale.numeric:
        return len(scale.known_levels) > 1
    scores = scale.scores[: len(scale.known_levels)]
    is_in_order = len(scores) > 2 and bool((np.diff(scores) > 0).all())
    return is_in_order and (scale.ordered or not scale.labels_are_numbers)

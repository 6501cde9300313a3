"""The conditional log-likelihood near a fit, as a quadratic."""

from dataclasses import replace

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.columns import Columns
from mitables.models.maximum import Maximum
from mitables.selection.model.quadratic import Slope


class ConditionalQuadratic:
    """It answers as `Quadratic` does. The rows of a stratum act together, so none has a weight."""

    lanes = 1

    def __init__(self, matrix: Array, maximum: Maximum) -> None:
        self._matrix = matrix
        self._point = maximum.point
        self.coefficients = np.nan_to_num(maximum.coefficients)[:, None]

    def of_columns(self, block: Array) -> Slope:
        return self._beside(self._matrix, block.T)

    def of_cells(self, cells: Array, replaced: Array, effects: Array) -> Slope:
        indicators = cells[:, None] == np.arange(len(effects))
        slope = self._beside(self._matrix[:, ~replaced], indicators)
        return replace(slope, score=slope.score + np.tensordot(slope.information, effects))

    def loss_without(self, columns: Array) -> float:
        slope = self._beside(self._matrix[:, ~columns], self._matrix[:, columns])
        coefficients = self.coefficients[columns, 0]
        return float(coefficients @ slope.information[:, 0, :, 0] @ coefficients)

    def _beside(self, fitted: Array, added: Array) -> Slope:
        """Of the `added` columns [pattern, column], given the `fitted` ones."""
        columns = Columns.of(np.ascontiguousarray(np.hstack([fitted, added])))
        wider = replace(self._point.likelihood, columns=columns, offset=self._point.linear[:, 0])
        point = wider.at(np.zeros(columns.width))
        slope = Slope(point.gradient[:, None], point.information[:, None, :, None])
        old, new = np.split(np.eye(columns.width), [fitted.shape[1]])
        return slope.given(old).along(new)

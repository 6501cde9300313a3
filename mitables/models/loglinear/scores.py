"""The score test of what one loglinear model adds to another."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mitables.kernels.jit import Array, serial_blas, spans
from mitables.models.candidate import ModelTest
from mitables.models.loglinear.margins import MarginSystem
from mitables.models.loglinear.table_model import TableModel
from mitables.models.sparse.addition import Addition, Directions
from mitables.models.sparse.scores import Scores

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_COLUMNS = 5_000  # marginal cells, whose cube is the work
MOST_ENTRIES = 100_000_000  # cells × terms, at 16 bytes each
CHUNK_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class CellScores(Scores):
    """The outcomes are the cells. A Poisson count is of very many cases, each all but idle."""

    matrix: "csr_array"  # [cell, coefficient]
    counts: Array
    fitted: Array

    @cached_property
    def expected(self) -> Array:
        return self.fitted

    @cached_property
    def dimension(self) -> Array | float:
        return 1.0

    @property
    def gradient(self) -> Array:
        return self.totals(self.counts - self.fitted)

    def mean(self, values: Array) -> Array:
        return np.zeros(1)

    def along(self, direction: Array) -> Array:
        return self.matrix @ direction

    def squares(self, directions: Array) -> Array:
        chunks = spans(self.counts.size, CHUNK_VALUES // (directions.shape[1] + 1))
        return np.concatenate([((self.matrix[c] @ directions) ** 2).sum(axis=1) for c in chunks])

    def totals(self, weights: Array) -> Array:
        return weights @ self.matrix

    def products(self, sizes: Array) -> Array:
        return (self.matrix.T @ self.matrix.multiply((self.fitted * sizes)[:, None])).toarray()

    def third_moments(self, direction: Array) -> Array:
        return self.products(self.along(direction))  # a sparse product takes sizes of any sign


def is_affordable(smaller: TableModel, added: MarginSystem) -> bool:
    face = smaller.estimate.face
    systems = (smaller.design, added)
    columns = sum(np.count_nonzero(system.totals(face.astype(float))[1]) for system in systems)
    terms = sum(len(system.margins) + len(system.blocks) for system in systems)
    return bool(columns <= MOST_COLUMNS and terms * np.count_nonzero(face) <= MOST_ENTRIES)


@serial_blas
def score_test(smaller: TableModel, added: MarginSystem, deviance: float, df: int) -> ModelTest:
    """On the smaller model's facial set."""
    from scipy import sparse

    fit = smaller.estimate
    face = np.flatnonzero(fit.face)
    old = smaller.design.matrix(face)
    matrix = sparse.hstack([old, added.matrix(face)], format="csr")
    lengths = np.sqrt(fit.fitted[face] @ matrix.power(2))
    used = np.flatnonzero(lengths)
    matrix = sparse.csr_array(matrix[:, used].multiply(1 / lengths[used]))
    scores = CellScores(matrix, fit.counts[face], fit.fitted[face])
    directions = Directions.of(scores.information, used < old.shape[1])
    return Addition(scores, directions).test(deviance, df)

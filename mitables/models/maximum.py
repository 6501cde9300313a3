"""The maximum-likelihood fit of a design matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.newton import Likelihood, Point, orthonormal_basis


@dataclass(frozen=True, eq=False)
class Maximum:
    """The unpenalised fit of some columns, in an orthonormal basis. It may be a supremum."""

    estimable: Array
    to_coefficients: Array
    point: Point

    @classmethod
    def of(cls, blocks: Sequence[Array], counts: Array) -> "Maximum":
        design = np.hstack([np.empty((len(counts), 0)), *blocks])
        estimable, transform = orthonormal_basis(design)
        likelihood = Likelihood(design[:, estimable] @ transform, counts.astype(float))
        return cls(estimable, transform, likelihood.maximise())

    @property
    def deviance(self) -> float:
        return -2 * self.point.log_likelihood

    @property
    def rank(self) -> int:
        return self.point.coefficients.size

    @cached_property
    def contrasts(self) -> Array:
        """Row i gives the i-th estimable coefficient, from those of the orthonormal basis."""
        return np.kron(np.eye(self.point.likelihood.counts.shape[1] - 1), self.to_coefficients)

    def infinite(self) -> Array:
        """For each estimable coefficient, the sign of the infinity that it runs to, or 0."""
        flat = self.point.flat_directions()
        unheld = np.linalg.norm(self.contrasts @ flat, axis=1)
        runaway = self.contrasts @ flat @ (flat.T @ self.point.coefficients)
        return np.where(runaway < 0, -1, 1) * (
            unheld > 1e-6 * np.linalg.norm(self.contrasts, axis=1)
        )

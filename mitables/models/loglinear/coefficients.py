"""Coefficients, their covariance, and leverages, from a QR factorisation of the weighted design."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mitables.design.aliasing import independent_columns
from mitables.errors import DataError
from mitables.formula.terms import Factor
from mitables.kernels.jit import Array, spans
from mitables.models.loglinear.factors import groups_of, scores_of
from mitables.models.loglinear.table_model import TableModel

CODINGS = ("treatment", "sum")
MOST_COEFFICIENTS = 5_000
MOST_WORK = 2e12  # cells × coefficients²
CHUNK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Coefficients:
    problem: TableModel
    coding: str

    @cached_property
    def count(self) -> int:
        def width(factor: Factor) -> int:
            if factor.function == "score":
                return 1
            return len(groups_of(self.problem.cells, factor).labels) - 1

        return 1 + sum(math.prod(map(width, term)) for term in self.problem.model.terms)

    @property
    def work(self) -> float:
        return self.problem.counts.size * self.count**2

    @cached_property
    def _contrasts(self) -> dict[Factor, tuple[Array, list[str]]]:
        """For each factor, its columns on its own margin, and their names."""
        if self.count > MOST_COEFFICIENTS or self.work > MOST_WORK:
            raise DataError(
                f"The model is too large for coefficients and leverages: it has {self.count:,} "
                f"coefficients on {self.problem.counts.size:,} cells. The limits are "
                f"{MOST_COEFFICIENTS:,}, and {MOST_WORK:.0e} for cells × coefficients². Merge "
                "levels, or drop terms."
            )
        cells, found = self.problem.cells, {}
        for factor in {factor for term in self.problem.model.terms for factor in term}:
            name = ", ".join(str(cells.names[axis]) for axis in factor.columns)
            name = f"{factor.function}({name})" if factor.function else name
            if factor.function == "score":
                found[factor] = scores_of(cells, factor)[:, None], [name]
                continue
            keys, labels = groups_of(cells, factor)
            columns = (keys[:, None] == np.arange(len(labels))).astype(float)
            if self.coding == "sum" and factor.function != "diag":
                names = [f"{name}[S.{label}]" for label in labels[:-1]]
                found[factor] = columns[:, :-1] - columns[:, -1:], names
            else:
                found[factor] = columns[:, 1:], [f"{name}[T.{label}]" for label in labels[1:]]
        return found

    @cached_property
    def names(self) -> list[str]:
        """As patsy names them, the first factor varying fastest."""
        names = ["Intercept"]
        for first, *others in self.problem.model.terms:
            own = self._contrasts[first][1]
            for factor in others:
                own = [f"{a}:{b}" for b in self._contrasts[factor][1] for a in own]
            names += own
        return names

    def _chunks(self, cells: Array) -> Iterator[tuple[Array, Array]]:
        """The marked cells and their rows of the design, a few at a time."""
        shape, marked = self.problem.shape, np.flatnonzero(cells)
        for span in spans(marked.size, max(CHUNK_VALUES // self.count, 2 * self.count)):
            rows = marked[span]
            codes, own = np.unravel_index(rows, shape), {}
            for factor, (columns, _) in self._contrasts.items():
                sizes = [shape[axis] for axis in factor.columns]
                keys = np.ravel_multi_index([codes[axis] for axis in factor.columns], sizes)
                own[factor] = columns.T[:, keys]
            parts = [np.ones((1, rows.size))]
            for first, *others in self.problem.model.terms:
                part = own[first]
                for factor in others:
                    part = (own[factor][:, None] * part).reshape(-1, rows.size)
                parts.append(part)
            yield rows, np.concatenate(parts).T

    def _triangle(self, weights: Array) -> Array:
        """R of the weighted design, with the linear predictor as a last column."""
        triangle: Any = np.empty((0, self.count + 1))
        for rows, design in self._chunks(weights > 0):
            linear = np.log(weights[rows] / self.problem.exposure[rows])
            weighted = np.column_stack([design, linear]) * np.sqrt(weights[rows])[:, None]
            triangle = np.linalg.qr(np.vstack([triangle, weighted]), mode="r")
        return triangle

    @cached_property
    def _solution(self) -> tuple[Array, Array, Array, Array]:
        """A basis of columns, its inverse R, its coefficients, and which of them are estimable."""
        problem = self.problem
        triangle, kept = self._triangle(problem.estimate.fitted), np.arange(self.count)
        if problem.estimate.rank < problem.nominal_rank < self.count:
            kept = kept[independent_columns(self._triangle(problem.allowed.astype(float))[:, kept])]
        is_full_rank = problem.estimate.rank == kept.size
        basis = kept if is_full_rank else kept[independent_columns(triangle[:, kept])]
        q, r = np.linalg.qr(triangle[:, basis])
        inverse = np.linalg.inv(r)
        solved = inverse @ (q.T @ triangle)
        # A column that only the facial set makes redundant takes its relatives off to infinity.
        lost = np.setdiff1d(kept if problem.estimate.rank < problem.nominal_rank else basis, basis)
        return basis, inverse, solved[:, -1], ~(np.abs(solved[:, lost]) > 1e-7).any(axis=1)

    @cached_property
    def estimates(self) -> Array:
        """NaN for a coefficient that is aliased, or that has no finite estimate."""
        basis, _, values, estimable = self._solution
        estimates = np.full(self.count, np.nan)
        estimates[basis[estimable]] = values[estimable]
        return estimates

    @cached_property
    def covariance(self) -> Array:
        basis, inverse, _, estimable = self._solution
        covariance, root = np.full((self.count, self.count), np.nan), inverse[estimable]
        covariance[np.ix_(basis[estimable], basis[estimable])] = root @ root.T
        return covariance

    @cached_property
    def leverage(self) -> Array:
        """NaN off the facial set."""
        fit = self.problem.estimate
        leverage = np.where(fit.face, 1.0, np.nan)
        if fit.df:
            basis, inverse, _, _ = self._solution
            for rows, design in self._chunks(fit.face):
                leverage[rows] = fit.fitted[rows] * ((design[:, basis] @ inverse) ** 2).sum(axis=1)
        return np.minimum(leverage, 1)

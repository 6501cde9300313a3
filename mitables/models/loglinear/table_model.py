"""A model on a table: what is to be fitted, and its estimate."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from mitables.inference.rao_scott import SampledCells
from mitables.kernels.jit import Array
from mitables.models.loglinear.covariates import CellReader, Properties, has_covariate
from mitables.models.loglinear.estimate import Estimate, estimate
from mitables.models.loglinear.factors import CellDesign, block_of, has_numbers
from mitables.models.loglinear.margins import Axes, MarginSystem
from mitables.models.loglinear.terms import Hierarchy, is_plain
from mitables.tables.cells import Cells

# For the refits of simulated tables, whose deviances are only ranked.
ROUGH_TOLERANCE = 1e-6
ROUGH_SWEEPS = 50


@dataclass(frozen=True, eq=False)
class TableModel:
    cells: Cells
    counts: Array  # flat, with every cell
    exposure: Array  # the exponential of the offset, and zero in the impossible cells
    model: Hierarchy
    properties: Properties = field(default_factory=Properties)
    survey: SampledCells | None = None

    def with_model(self, model: Hierarchy) -> "TableModel":
        return replace(self, model=model)

    def __getstate__(self) -> dict[str, object]:
        """The design is large, and quick to build again."""
        return {name: value for name, value in vars(self).items() if name != "design"}

    @cached_property
    def shape(self) -> Axes:
        return tuple(self.cells.sizes.tolist())

    @property
    def allowed(self) -> Array:
        return self.exposure > 0

    @property
    def reader(self) -> CellReader:
        return CellReader(self.cells, self.allowed, self.properties)

    @property
    def has_offset(self) -> bool:
        return bool((self.exposure[self.allowed] != 1).any())

    @property
    def whole(self) -> bool:
        return self.cells.origin.are_cases

    @cached_property
    def n(self) -> float:
        return self.cells.n

    @cached_property
    def uniform(self) -> bool:
        """Whether there is neither an offset nor an impossible cell."""
        return bool((self.exposure == 1).all())

    @cached_property
    def closed_form(self) -> list[tuple[Axes, Axes]] | None:
        return self.model.junctions if self.uniform else None

    @cached_property
    def design(self) -> MarginSystem:
        model = self.model
        special = [term for term in model.fitted_terms if not is_plain(term)]
        sloped = [term for term in special if has_covariate(term) and has_numbers(term)]
        blocks = [block_of(self.cells, t, self.counts) for t in special if t not in sloped]
        if sloped:
            blocks += CellDesign(self.cells, model).slopes(sloped, self.allowed)
        return MarginSystem(
            self.shape, model.margins, tuple(blocks), None if blocks else self.parameters
        )

    @cached_property
    def parameters(self) -> int:
        """How many coefficients the plain terms have."""
        plain = filter(is_plain, self.model.terms)
        return 1 + sum(math.prod([self.shape[f.columns[0]] - 1 for f in term]) for term in plain)

    @cached_property
    def estimate(self) -> Estimate:
        if self.closed_form is None:
            return estimate(self.design, self.counts, self.exposure)
        return Estimate(self.counts, *self._product_of_margins(self.counts, self.closed_form))

    @cached_property
    def nominal_rank(self) -> int:
        """The rank of the design on every possible cell."""
        if np.array_equal(self.estimate.face, self.allowed):
            return self.estimate.rank
        if self.model.plain and self.allowed.all():
            return self.parameters
        return self.design.rank(self.allowed)

    @cached_property
    def loglik(self) -> float:
        """The Poisson log-likelihood, as R's `glm` has it."""
        seen = self.cells.counts
        return (
            float((xlogy(seen, seen) - seen - gammaln(seen + 1)).sum()) - self.estimate.deviance / 2
        )

    def criterion(self, name: str) -> float:
        """AIC or BIC. Infinite parameters are charged for too, and BIC's n is the cases."""
        if not self.whole:
            return math.nan
        return (2 if name == "aic" else math.log(self.n)) * self.nominal_rank - 2 * self.loglik

    def cell_frame(self, cells: Array) -> pd.DataFrame:
        """The levels of the cells at these flat positions."""
        return self.cells.frame(np.array(np.unravel_index(cells, self.shape)))

    def refit(self, counts: Array) -> Array:
        """The fitted cells of a simulated table, as closely as its deviance needs."""
        if self.closed_form is not None:
            return self._product_of_margins(counts, self.closed_form)[0]
        totals = self.design.totals(counts)
        return self.design.scale(self.exposure, totals, ROUGH_TOLERANCE, ROUGH_SWEEPS)[0]

    def _product_of_margins(
        self, counts: Array, junctions: list[tuple[Axes, Axes]]
    ) -> tuple[Array, int]:
        """A decomposable model's fit, and its rank on the facial set."""
        table, axes = counts.reshape(self.shape), range(len(self.shape))
        fitted, rank = np.full([1] * len(axes), float(counts.sum())), 1
        for margin, shared in junctions:
            totals = table.sum(tuple(a for a in axes if a not in margin), keepdims=True)
            within = totals.sum(tuple(a for a in axes if a not in shared), keepdims=True)
            fitted = fitted * (totals / np.where(within > 0, within, 1))
            rank += int(np.count_nonzero(totals) - np.count_nonzero(within))
        return np.broadcast_to(fitted * (fitted.size / counts.size), self.shape).flatten(), rank

"""The table of `y ~ x` in each stratum, and what its shape and scales allow."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitables.association.measures.catalogue import AGREEMENT, FOURFOLD, NOMINAL, ORDINAL
from mitables.data.scale import Scale
from mitables.errors import DataError, FormulaError, listing
from mitables.inference.independence import Triple
from mitables.kernels.jit import Array
from mitables.tables.cells import Cells
from mitables.tables.odds import scale_order

MOST_CELLS = 1_000_000  # every interval takes some hundred passes over them


@dataclass(frozen=True, eq=False)
class Side:
    """One variable's occupied levels, in the order of its scale."""

    name: Hashable
    scale: Scale
    codes: Array

    @classmethod
    def of(cls, cells: Cells, axis: int) -> "Side":
        name = cells.names[axis]
        scale = cells.scales[axis]
        codes = np.unique(cells.codes[axis])
        if codes.size < 2:
            raise DataError(
                f"{name!r} is {scale.levels[codes[0]]!r} in every case, so it has no association "
                "to measure. Use data in which it varies."
            )
        return cls(name, scale, scale_order(scale, codes))

    @property
    def levels(self) -> list[Hashable]:
        return [self.scale.levels[code] for code in self.codes]

    @property
    def is_scale(self) -> bool:
        scores = self.scale.scores
        return scores is not None and not np.isnan(np.take(scores, self.codes)).any()

    @property
    def scores(self) -> Array | None:
        """Any two levels are a scale, from the first to the second."""
        if self.codes.size == 2:
            return np.arange(2.0)
        return np.take(self.scale.scores or (), self.codes) if self.is_scale else None

    def places(self, codes: Array) -> Array:
        places = np.zeros(self.scale.size, np.int64)
        places[self.codes] = np.arange(self.codes.size)
        return places[codes]


@dataclass(frozen=True, eq=False)
class Crossing:
    triple: Triple
    y: Side
    x: Side
    counts: Array  # [stratum, x, y]
    positions: tuple[Array, Array, Array]  # in the counts, of each of the triple's cells

    @classmethod
    def of(cls, triple: Triple) -> "Crossing":
        cells = triple.cells
        if len(triple.x) > 1 or len(triple.y) > 1:
            raise FormulaError(
                'association takes one variable a side, as in "y ~ x" or "y ~ x | z". Put the '
                "others after the bar, or use mi_test to take several jointly."
            )
        left, right = triple.pair()
        y = Side.of(cells, left)
        x = Side.of(cells, right)
        strata = cells.keys(triple.z)
        shape = (int(strata.max()) + 1, x.codes.size, y.codes.size)
        if (size := np.prod(shape, dtype=float)) > MOST_CELLS:
            raise DataError(
                f"The table of {listing(cells.names)} has {size:,.0f} cells, and association takes "
                f"at most {MOST_CELLS:,}. Merge levels, or use mi_test."
            )
        counts = np.zeros(shape, cells.counts.dtype)
        positions = (strata, x.places(cells.codes[right]), y.places(cells.codes[left]))
        counts[positions] = cells.counts
        return cls(triple, y, x, counts, positions)

    @property
    def are_cases(self) -> bool:
        return self.triple.cells.origin.are_cases

    @property
    def has_errors(self) -> bool:
        return self.are_cases or self.triple.survey is not None

    @property
    def is_stratified(self) -> bool:
        return bool(self.triple.z)

    @property
    def is_fourfold(self) -> bool:
        return self.counts.shape[1:] == (2, 2)

    @property
    def scores(self) -> tuple[Array, Array] | None:
        """Those of x and of y, if both have them."""
        x, y = self.x.scores, self.y.scores
        return None if x is None or y is None else (x, y)

    @property
    def is_ordinal(self) -> bool:
        return self.scores is not None and (self.x.is_scale or self.y.is_scale)

    @cached_property
    def ratings(self) -> Side | None:
        """The side that has all the levels of both, if the two rate on one set of levels.

        One rater may never use a label. But numbers are often just codes, so they must all match.
        """
        fewer, more = sorted([self.x, self.y], key=lambda side: (side.codes.size, side.is_scale))
        if fewer.scale.numeric and fewer.codes.size < more.codes.size:
            return None
        return more if set(fewer.levels) <= set(more.levels) else None

    @cached_property
    def square(self) -> Array:
        """The counts with the levels of `ratings` along both axes."""
        assert self.ratings is not None
        place = {level: place for place, level in enumerate(self.ratings.levels)}
        rows, columns = ([place[level] for level in side.levels] for side in (self.x, self.y))
        square = np.zeros((len(self.counts), len(place), len(place)), self.counts.dtype)
        square[:, np.array(rows)[:, None], columns] = self.counts
        return square

    @property
    def tables(self) -> dict[str, Array]:
        """The measures that apply, each with the counts that it is taken of."""
        names = list(FOURFOLD) if self.is_fourfold else []
        if self.is_ordinal:
            names += ORDINAL
        tables = dict.fromkeys([*names, *NOMINAL], self.counts)
        if self.ratings is not None:
            names = ["kappa"] if self.ratings.scores is None else list(AGREEMENT)
            tables |= dict.fromkeys(names, self.square)
        return tables

    @property
    def stratum_labels(self) -> list[str]:
        margin = self.triple.cells.margin(self.triple.z)
        parts = [
            [f"{name} = {scale.levels[code]}" for code in codes]
            for name, scale, codes in zip(margin.names, margin.scales, margin.codes, strict=True)
        ]
        return [", ".join(words) for words in zip(*parts, strict=True)]

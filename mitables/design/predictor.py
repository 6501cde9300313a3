"""One factor of a model: a variable, and the basis that it learnt from the training cases."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from mitables.data.column import as_numbers, read_column
from mitables.data.derive import values_of
from mitables.data.frames import Values
from mitables.data.replay import replay, translation
from mitables.data.scale import Scale
from mitables.data.source import Source
from mitables.design.bases import Curve, Levels
from mitables.errors import DataError, listing, warn
from mitables.formula.expressions import Variable
from mitables.kernels.jit import Array
from mitables.summary import counted

FARTHEST_SIZE = 1e75  # the square of a product of two such columns is still a double


@dataclass(frozen=True, eq=False)
class Numbers:
    """A curve. Missing values are 0 beside an indicator of them, if training had any."""

    curve: Curve
    missing: bool
    average: Array  # of each column over the training cases, for values that they never had

    @classmethod
    def learn(cls, curve: Curve, numbers: Array, weights: Array | None) -> "Numbers":
        gaps = np.isnan(numbers)
        if weights is None and not np.count_nonzero(gaps):
            return cls(curve, False, np.add.reduce(curve.columns(numbers), axis=1) / numbers.size)
        missing = bool(gaps.any() if weights is None else weights @ gaps > 0)
        blank = cls(curve, missing, np.zeros(len(curve.suffixes) + missing))
        average = np.average(blank.columns(numbers, True), axis=1, weights=weights)
        return replace(blank, average=average)

    def suffixes(self, full: bool) -> list[str]:
        return [*self.curve.suffixes, "[missing]"] if self.missing else list(self.curve.suffixes)

    def unseen(self, numbers: Array) -> Array:
        return np.isinf(numbers) if self.missing else ~np.isfinite(numbers)

    def columns(self, numbers: Array, full: bool) -> Array:
        known = np.isfinite(numbers)
        if np.count_nonzero(known) == known.size and not self.missing:
            return self.curve.columns(numbers)
        columns = np.zeros((self.average.size, numbers.size))
        columns[: len(self.curve.suffixes), known] = self.curve.columns(numbers[known])
        if self.missing:
            columns[-1] = ~known
        columns[:, self.unseen(numbers)] = self.average[:, None]
        return columns


@dataclass(frozen=True, eq=False)
class Predictor:
    """Its *values* are numbers, or codes in which -1 is a level that training never saw."""

    variable: Variable
    label: str  # as a formula writes it
    basis: Levels | Numbers

    @classmethod
    def of_levels(
        cls, variable: Variable, label: str, codes: Array, scale: Scale, weights: Array | None
    ) -> tuple["Predictor", Array]:
        """A factor, and its values. Levels with no cases are left out."""
        basis, codes = Levels.learn(scale, codes, weights)
        return cls(variable, label, basis), codes

    @classmethod
    def of_numbers(
        cls,
        variable: Variable,
        label: str,
        numbers: Array,
        weights: Array | None,
        curve: Curve,
    ) -> tuple["Predictor", Array]:
        _check_size(variable.name, numbers if weights is None else numbers[weights > 0])
        return cls(variable, label, Numbers.learn(curve, numbers, weights)), numbers

    @property
    def name(self) -> Hashable:
        return self.variable.name

    @property
    def is_factor(self) -> bool:
        return isinstance(self.basis, Levels)

    def column_names(self, full: bool) -> list[str]:
        name = str(self.name).strip() if self.label == self.variable.code else self.label
        return [name + suffix for suffix in self.basis.suffixes(full)]

    def read(self, source: Source) -> Array:
        """Its values on new raw rows. What training never saw will take the average effect."""
        values, unseen, strangers = self.encode(source)
        if strangers:
            warn(
                f"Column {self.name!r} has values that the fit never saw, {listing(strangers)}, in "
                f"{counted(unseen.sum(), 'row')}. There it takes its average effect over the "
                "training cases."
            )
        return values

    def encode(self, source: Source) -> tuple[Array, Array, list[Hashable]]:
        """Its values, the rows that have one which training never saw, and what those hold."""
        raw = values_of(self.variable, source)
        if isinstance(self.basis, Levels):
            codes, own = replay(self.name, raw, self.basis.scale)
            values = translation(own, self.basis.scale)[codes]
            unseen = values < 0
            strangers = [own.levels[code] for code in np.unique(codes[unseen])]
        else:
            values = numbers_of(self.name, raw)
            unseen = self.basis.unseen(values)
            strangers = np.unique(values[unseen]).tolist()
        return values, unseen, strangers


def _check_size(name: Hashable, numbers: Array) -> None:
    greatest = np.fmax.reduce(np.abs(numbers), initial=0)
    if greatest == np.inf:
        raise DataError(f"Column {name!r} has infinite values. Drop those rows, or bin it.")
    if greatest > FARTHEST_SIZE or 0 < greatest < 1 / FARTHEST_SIZE:
        raise DataError(
            f"The values of column {name!r} reach {greatest:.3g}, which is too far from 1 for the "
            "variance of its coefficient to be computed. Change its units, or bin it."
        )


def numbers_of(name: Hashable, raw: Values) -> Array:
    """A column that must hold numbers, though a column of nothing but gaps has no type."""
    if (numbers := as_numbers(raw)) is not None:
        return numbers
    codes, scale = read_column(name, raw, as_levels=True)
    if scale is None or scale.known_levels:
        raise DataError(
            f"Column {name!r} must hold numbers here. Convert it with pd.to_numeric, or dates with "
            "pd.to_datetime."
        )
    return np.full(codes.size, np.nan)

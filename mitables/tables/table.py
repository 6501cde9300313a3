"""The contingency table."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mitables.data.column import clean_label
from mitables.data.computed import ComputedFrame
from mitables.data.frames import Coded
from mitables.data.scale import Scale, code_type
from mitables.data.source import Origin, Source, open_source
from mitables.data.weights import Weighting
from mitables.effects import Effects
from mitables.errors import DataError, MitablesError, suggestion
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.results import Record, Result, recorded
from mitables.summary import Summary, counted
from mitables.tables.arrays import read_array
from mitables.tables.cells import Cells
from mitables.tables.flat import flat_grid
from mitables.tables.odds import observed_odds_ratios

Variables: TypeAlias = Hashable | Sequence[Hashable]


class Table(Result):
    """An immutable contingency table. It stores only its occupied cells.

    Build one from an array of counts, with `levels` naming each axis in turn, or from a
    DataFrame with `xtabs`. Information is in nats, or in bits with `base=2`.

    >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
    >>> table.n, round(table.mi("drug", "cured"), 4)
    (20, 0.1927)
    """

    __slots__ = ("_cells", "_record")
    _cells: Cells

    def __init__(self, counts: Any, levels: Mapping[Any, Iterable[Any]] | None = None) -> None:
        self._cells, self._record = counts, None
        if isinstance(counts, Cells) and counts.origin.is_survey:  # its slices are not cases
            self._cells = replace(counts, origin=replace(counts.origin, mean_weight=None))
        elif not isinstance(counts, Cells):
            names, scales, codes, weights = read_array(counts, levels)
            origin = Origin(weighting=Weighting.of(weights))
            self._cells = Cells(names, scales, codes, weights, origin)
            self._record = Record("mt.Table(counts, levels)")

    @property
    def n(self) -> float:
        """The total of the cells: the number of cases, or the sum of any weights."""
        return self._cells.n

    @property
    def names(self) -> list[Hashable]:
        return list(self._cells.names)

    @property
    def levels(self) -> dict[Hashable, list[Hashable]]:
        return {n: list(s.levels) for n, s in zip(self.names, self._cells.scales, strict=True)}

    @property
    def shape(self) -> tuple[int, ...]:
        return self._cells.shape

    @recorded
    def margin(self, *variables: Variables) -> "Table":
        """The table of these variables, in this order, summed over the others."""
        return Table(self._cells.margin(self._axes(*variables)))

    @recorded
    def slice(self, where: Mapping[Any, Any] | None = None, /, **named: Any) -> "Table":
        """Keep some levels. One level drops its variable; a list of levels keeps it."""
        cells = self._cells
        codes, scales = cells.codes.copy(), list(cells.scales)
        kept, axes = np.ones(cells.counts.size, bool), list(range(len(scales)))
        for name, wanted in {**(where or {}), **named}.items():
            axis = self._axes(name)[0]
            chosen = sorted({self._code(axis, level) for level in _as_list(wanted)})
            kept &= np.isin(codes[axis], chosen)
            codes[axis] = np.searchsorted(chosen, codes[axis])
            scales[axis] = scales[axis].subset(chosen)
            if not pd.api.types.is_list_like(wanted):
                axes.remove(axis)
        if not kept.any():
            raise DataError(f"No cases have {dict(where or {}, **named)}, so the slice is empty.")
        sliced = Cells(cells.names, tuple(scales), codes[:, kept], cells.counts[kept], cells.origin)
        return Table(sliced.margin(axes))

    @recorded
    def merge_levels(self, variable: Hashable, groups: Mapping[Any, Sequence[Any]]) -> "Table":
        """Pool levels of one variable, given as `{new level: [old levels]}`."""
        cells, axis = self._cells, self._axes(variable)[0]
        scale = cells.scales[axis]
        labels, pooled = list(scale.levels), set()
        for label, members in groups.items():
            for code in {self._code(axis, member) for member in _as_list(members)}:
                if code in pooled:
                    raise DataError(f"Level {scale.levels[code]!r} is in two groups. Choose one.")
                labels[code] = clean_label(label)
                pooled.add(code)
        missing = scale.missing and scale.size - 1 not in pooled and labels.count(labels[-1]) == 1
        levels = list(dict.fromkeys(labels))
        recode = np.array([levels.index(label) for label in labels])
        ordered = scale.scores is not None and all(np.diff(recode[np.argsort(scale.scores)]) >= 0)
        merged = Scale.of_labels(levels[:-1] if missing else levels, ordered)
        scales, codes = list(cells.scales), cells.codes.copy()
        scales[axis], codes[axis] = (
            merged.with_missing() if missing else merged,
            recode[codes[axis]],
        )
        return Table(Cells.count(cells.names, scales, codes, cells.counts, cells.origin))

    @recorded
    def proportions(self, *given: Variables) -> "Table":
        """Each cell's share of the total, or of its total within the `given` variables."""
        shares = self._cells.counts / self._cells.totals(self._axes(*given))
        cases = self._cells.origin.shares_of or self.n
        origin = replace(self._cells.origin, weighting=Weighting.AMOUNTS, shares_of=cases)
        return Table(replace(self._cells, counts=shares, origin=origin))

    def entropy(self, *variables: Variables, given: Variables = (), base: float = math.e) -> float:
        """H(variables | given), of all the other variables if none are named."""
        known = self._axes(given)
        axes = self._axes(*variables) or list(range(len(self.shape)))
        ratio = self._cells.totals(known) / self._cells.totals([*known, *axes])
        return self._mean_log(ratio, base)

    def mi(self, x: Variables, y: Variables, given: Variables = (), base: float = math.e) -> float:
        """I(x; y | given). Each of the three may be one variable or a list, taken jointly."""
        first, second, known = self._axes(x), self._axes(y), self._axes(given)
        totals = self._cells.totals
        joint = totals([*known, *first, *second]) * totals(known)
        return self._mean_log(joint / (totals([*known, *first]) * totals([*known, *second])), base)

    def multi_information(self, *variables: Variables, base: float = math.e) -> float:
        """The sum of the variables' entropies less their joint entropy: zero if independent."""
        names = [self.names[axis] for axis in self._axes(*variables)] or self.names
        return sum((self.mi(n, names[:i], base=base) for i, n in enumerate(names) if i), 0.0)

    def interaction_information(self, *variables: Variables, base: float = math.e) -> float:
        """McGill's I(a; b | c) − I(a; b), and so on for more variables.

        Positive means synergy, as in XOR; negative means redundancy.
        """
        groups = list(variables[0] if len(variables) == 1 else variables or self.names)  # type: ignore[arg-type]
        if len(self._axes(*groups)) < 3 or len(groups) > 12:
            raise MitablesError("Interaction information takes from 3 to 12 variables.")

        def given(rest: list[Any], known: list[Any]) -> float:
            if len(rest) == 2:
                return self.mi(rest[0], rest[1], known, base)
            return given(rest[:-1], [*known, *_as_list(rest[-1])]) - given(rest[:-1], known)

        return given(groups, [])

    def symmetric_uncertainty(self, x: Variables, y: Variables) -> float:
        """2·I(x; y) / (H(x) + H(y)), from 0 to 1; 0 if both are constant."""
        information = self.mi(x, y)
        return information and min(2 * information / (self.entropy(x) + self.entropy(y)), 1.0)

    def gain_ratio(self, y: Variables, x: Variables) -> float:
        """I(y; x) / H(x): the response comes first, as in a formula. 0 if x is constant."""
        information = self.mi(x, y)
        return information and min(information / self.entropy(x), 1.0)

    @recorded
    def odds_ratios(self, a: Hashable, b: Hashable, level: float = 0.95) -> Effects:
        """The observed odds ratios of adjacent levels, given the table's other variables.

        Parameters
        ----------
        a, b : names of variables
            Each level is against the one before it.
        level : float
            Of the score intervals, which need no count to be positive.

        Returns
        -------
        Effects
            A frame with a row for each ratio in each occupied stratum, and a forest `plot()`.

        Examples
        --------
        >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
        >>> table.odds_ratios("cured", "drug")["odds_ratio"].tolist()
        [16.0]
        """
        return observed_odds_ratios(self._cells, a, b, level)

    def to_numpy(self) -> Array:
        """The dense array of counts, with an axis for each variable."""
        return self._cells.dense()

    def to_frame(self, zeros: bool = True) -> pd.DataFrame:
        """A row for each cell, or each occupied cell, with its count in `Freq`."""
        if "Freq" in Names(self.names):
            raise DataError("A variable is named 'Freq', as the counts would be. Rename it.")
        if not zeros:
            return self._cells.frame(self._cells.codes).assign(Freq=self._cells.counts.copy())
        counts = self.to_numpy().ravel()
        narrow = code_type(max(self.shape, default=1))
        codes = np.indices(self.shape, narrow).reshape(len(self.shape), counts.size)
        return self._cells.frame(codes).assign(Freq=counts)

    def tidy(self) -> pd.DataFrame:
        """The occupied cells, as `to_frame(zeros=False)`."""
        return self.to_frame(zeros=False)

    def summary(self) -> Summary:
        """The flat table: the last variable across, and the others down."""
        cells = self._cells
        occupied = f"{cells.counts.size:,} of {counted(math.prod(self.shape), 'cell')} occupied"
        return Summary.of(
            "Table of " + (" × ".join(map(str, self.names)) or "no variables"),
            flat_grid(cells.names, cells.scales, cells.codes, cells.counts) if self.shape else None,
            f"Data: {cells.origin.describe(self.n)}; {occupied}.",
        )

    def __str__(self) -> str:
        return str(self.summary())

    def __repr__(self) -> str:
        axes = [f"{name}({size})" for name, size in zip(self.names, self.shape, strict=True)]
        shown = [*axes[:8], "..."] if len(axes) > 9 else axes
        return f"<Table {' × '.join(shown)}: {self._cells.origin.size(self.n)}>"

    def _repr_html_(self) -> str:
        return self.summary().to_html()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table)
            and list(self.levels.items()) == list(other.levels.items())
            and np.array_equal(self._cells.codes, other._cells.codes)
            and np.array_equal(self._cells.counts, other._cells.counts)
        )

    def __hash__(self) -> int:
        return hash((self._cells.names, self.shape))

    def _axes(self, *variables: Variables) -> list[int]:
        names = Names(self._cells.names)
        return list(
            dict.fromkeys(names.position(n) for group in variables for n in _as_list(group))
        )

    def _code(self, axis: int, level: Any) -> int:
        return level_code(self._cells.names[axis], self._cells.scales[axis], level)

    def _mean_log(self, ratios: Array, base: float) -> float:
        if not base > 1:
            raise MitablesError(f"base must be above 1 (2 gives bits), not {base!r}.")
        return (
            max(float((self._cells.counts * np.log(ratios)).sum()), 0.0) / self.n / math.log(base)
        )


def cells_of(table: Table) -> Cells:
    """For a table that a user hands in. Within the package, cells are passed as they are."""
    return table._cells


@open_source.register
def _open_table(table: Table) -> Source:
    """The occupied cells, as weighted rows that are encoded already."""
    cells = table._cells
    columns = dict(enumerate(map(Coded, cells.codes, cells.scales)))
    frame = ComputedFrame(list(cells.names), cells.counts.size, columns)
    return Source(frame, Names(cells.names), cells.counts, origin=cells.origin, settled=True)


def level_code(name: Hashable, scale: Scale, level: Any) -> int:
    """Find a level as the user wrote it, where 1 and "1" are the same."""
    wanted = clean_label(level)
    for code, known in enumerate(scale.levels):
        if known == wanted or str(known) == str(wanted):
            return code
    raise DataError(f"{name!r} has no level {level!r}. {suggestion(level, scale.levels)}")


def _as_list(items: Any) -> list[Any]:
    return list(items) if pd.api.types.is_list_like(items) else [] if items is None else [items]

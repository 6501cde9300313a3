"""The contingency table."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mitables.data.computed import ComputedFrame
from mitables.data.frames import Coded
from mitables.data.scale import code_type
from mitables.data.source import AnyFrame, Origin, Source, open_source
from mitables.data.weights import Weighting
from mitables.effects import Effects
from mitables.errors import DataError, MitablesError
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.results import Record, Result, recorded
from mitables.summary import Summary, counted
from mitables.tables.arrays import Levels, read_array
from mitables.tables.cells import Cells
from mitables.tables.flat import flat_grid
from mitables.tables.levels import as_list, merged, sliced
from mitables.tables.odds import observed_odds_ratios

Variables: TypeAlias = Hashable | Sequence[Hashable]


class Table(Result):
    """An immutable contingency table. It stores only its occupied cells.

    Build one from an array of counts, or from a data frame with `xtabs`.

    Parameters
    ----------
    counts : array, DataFrame or Series
        The counts. A crosstab, or the result of `value_counts`, is read by its labels.
    levels : dict, optional
        For each axis in turn, its name and its levels. By default they are pandas' labels, or else
        `x1`, `x2` and so on, with levels from 0.

    Examples
    --------
    >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
    >>> table.n, round(table.mi("drug", "cured"), 4)
    (20, 0.1927)
    """

    __slots__ = ("_cells", "_record")
    _cells: Cells

    def __init__(self, counts: ArrayLike | Cells, levels: Levels | None = None) -> None:
        self._record = None
        if not isinstance(counts, Cells):
            names, scales, codes, weights = read_array(counts, levels)
            origin = Origin(weighting=Weighting.of(weights))
            self._cells = Cells(names, scales, codes, weights, origin)
            self._record = Record("mt.Table(counts, levels)")
        elif counts.origin.is_survey:  # its slices are not cases
            self._cells = replace(counts, origin=replace(counts.origin, mean_weight=None))
        else:
            self._cells = counts

    @property
    def n(self) -> float:
        """The total of the cells: the number of cases, or the sum of any weights."""
        return self._cells.n

    @property
    def names(self) -> list[Hashable]:
        """The variables, in the order of the axes."""
        return list(self._cells.names)

    @property
    def levels(self) -> dict[Hashable, list[Hashable]]:
        """Each variable's levels, in order."""
        return {n: list(s.levels) for n, s in zip(self.names, self._cells.scales, strict=True)}

    @property
    def shape(self) -> tuple[int, ...]:
        """Each variable's number of levels."""
        return self._cells.shape

    @recorded
    def margin(self, *variables: Variables) -> "Table":
        """The table of these variables, in this order, summed over the others.

        Parameters
        ----------
        *variables : names, or lists of them

        Returns
        -------
        Table

        Examples
        --------
        >>> import mitables as mt
        >>> table = mt.xtabs("Freq ~ .", mt.datasets.load("titanic"))
        >>> table.margin("Sex", "Survived").to_numpy().tolist()
        [[1364, 367], [126, 344]]
        """
        return Table(self._cells.margin(self._axes(*variables)))

    @recorded
    def slice(self, where: Mapping[Any, Variables] | None = None, /, **named: Variables) -> "Table":
        """Keep some levels. One level drops its variable; a list of levels keeps it.

        Parameters
        ----------
        where : dict, optional
            A level or a list of them, by variable.
        **named
            The same, for variables whose names can be keywords.

        Returns
        -------
        Table

        Examples
        --------
        >>> import mitables as mt
        >>> table = mt.xtabs("Freq ~ .", mt.datasets.load("titanic"))
        >>> table.slice(Age="Adult", Class=["1st", "Crew"])
        <Table Class(2) × Sex(2) × Survived(2): 1,204 cases>
        """
        return Table(sliced(self._cells, {**(where or {}), **named}))

    @recorded
    def merge_levels(self, variable: Hashable, groups: Mapping[Any, Sequence[Hashable]]) -> "Table":
        """Pool levels of one variable. An order survives if only neighbours are pooled.

        Parameters
        ----------
        variable : name
        groups : dict
            The old levels that make up each new one. Other levels stay as they are.

        Returns
        -------
        Table

        Examples
        --------
        >>> import mitables as mt
        >>> table = mt.xtabs("Freq ~ .", mt.datasets.load("titanic"))
        >>> table.merge_levels("Class", {"Passenger": ["1st", "2nd", "3rd"]}).levels["Class"]
        ['Passenger', 'Crew']
        """
        return Table(merged(self._cells, variable, groups))

    @recorded
    def proportions(self, *given: Variables) -> "Table":
        """Each cell's share of the total.

        Parameters
        ----------
        *given : names, or lists of them
            The shares add up to 1 within each combination of these variables.

        Returns
        -------
        Table
            It cannot be tested or fitted, since it no longer has its cases.

        Examples
        --------
        >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
        >>> table.proportions("drug").to_numpy().tolist()
        [[0.8, 0.2], [0.2, 0.8]]
        """
        shares = self._cells.counts / self._cells.totals(self._axes(*given))
        cases = self._cells.origin.shares_of or self.n
        origin = replace(self._cells.origin, weighting=Weighting.AMOUNTS, shares_of=cases)
        return Table(replace(self._cells, counts=shares, origin=origin))

    def entropy(self, *variables: Variables, given: Variables = (), base: float = math.e) -> float:
        """The entropy H(variables | given).

        Parameters
        ----------
        *variables : names, or lists of them
            Taken jointly. By default, all of them.
        given : name or list of names
            The variables to condition on.
        base : float
            Of the logarithm: e gives nats, and 2 gives bits.

        Returns
        -------
        float

        Examples
        --------
        >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
        >>> round(table.entropy("cured", base=2), 4)
        1.0
        """
        known = self._axes(given)
        axes = self._axes(*variables) or list(range(len(self.shape)))
        ratio = self._cells.totals(known) / self._cells.totals([*known, *axes])
        return self._mean(np.log(ratio), base)

    def mi(self, x: Variables, y: Variables, given: Variables = (), base: float = math.e) -> float:
        """The mutual information I(x; y | given).

        Parameters
        ----------
        x, y : name or list of names
            A list is taken jointly.
        given : name or list of names
            The variables to condition on.
        base : float
            Of the logarithm: e gives nats, and 2 gives bits.

        Returns
        -------
        float

        Examples
        --------
        >>> import mitables as mt
        >>> table = mt.xtabs("Freq ~ .", mt.datasets.load("titanic"))
        >>> round(table.mi("Survived", "Sex"), 4)
        0.0987
        """
        first, second, known = self._axes(x), self._axes(y), self._axes(given)
        totals = self._cells.totals
        joint = totals([*known, *first, *second]) * totals(known)
        apart = totals([*known, *first]) * totals([*known, *second])
        return self._mean(np.log(joint / apart), base)

    def multi_information(self, *variables: Variables, base: float = math.e) -> float:
        """The sum of the variables' entropies less their joint entropy: zero if independent.

        Parameters
        ----------
        *variables : names, or lists of them
            By default, all of them.
        base : float
            Of the logarithm: e gives nats, and 2 gives bits.

        Returns
        -------
        float

        Examples
        --------
        >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
        >>> round(table.multi_information(), 4)
        0.1927
        """
        axes = self._axes(*variables) or list(range(len(self.shape)))
        totals, whole = self._cells.totals, self._cells.totals([])
        apart = sum(np.log(totals([axis]) / whole) for axis in axes)
        return self._mean(np.log(totals(axes) / whole) - apart, base)

    def interaction_information(self, *variables: Variables, base: float = math.e) -> float:
        """McGill's I(a; b | c) − I(a; b), and so on for more variables.

        Parameters
        ----------
        *variables : names, or lists of them
            From 3 to 12, and by default all. A list among them is taken jointly.
        base : float
            Of the logarithm: e gives nats, and 2 gives bits.

        Returns
        -------
        float
            Positive for synergy, and negative for redundancy.

        Examples
        --------
        >>> xor = Table([[[5, 0], [0, 5]], [[0, 5], [5, 0]]])
        >>> round(xor.interaction_information(base=2), 4)
        1.0
        """
        groups = as_list(variables[0] if len(variables) == 1 else variables or self.names)
        if len(self._axes(*groups)) < 3 or len(groups) > 12:
            raise MitablesError("Interaction information takes from 3 to 12 variables.")

        def given(rest: Sequence[Variables], known: list[Hashable]) -> float:
            if len(rest) == 2:
                return self.mi(rest[0], rest[1], known, base)
            return given(rest[:-1], [*known, *as_list(rest[-1])]) - given(rest[:-1], known)

        return given(groups, [])

    def symmetric_uncertainty(self, x: Variables, y: Variables) -> float:
        """2·I(x; y) / (H(x) + H(y)).

        Parameters
        ----------
        x, y : name or list of names

        Returns
        -------
        float
            From 0 to 1. It is 0 if both are constant.

        Examples
        --------
        >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
        >>> round(table.symmetric_uncertainty("drug", "cured"), 3)
        0.278
        """
        information = self.mi(x, y)
        return information and min(2 * information / (self.entropy(x) + self.entropy(y)), 1.0)

    def gain_ratio(self, y: Variables, x: Variables) -> float:
        """I(y; x) / H(x).

        Parameters
        ----------
        y, x : name or list of names
            The response comes first, as in a formula.

        Returns
        -------
        float
            From 0 to 1. It is 0 if `x` is constant.

        Examples
        --------
        >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
        >>> round(table.gain_ratio("cured", "drug"), 3)
        0.278
        """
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
        """Every count, the zeros included.

        Returns
        -------
        ndarray
            With an axis for each variable.

        Examples
        --------
        >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
        >>> table.to_numpy().tolist()
        [[8, 2], [2, 8]]
        """
        return self._cells.dense()

    def to_frame(self, zeros: bool = True) -> pd.DataFrame:
        """A row for each cell. The last variable changes fastest.

        Parameters
        ----------
        zeros : bool
            Whether to list the empty cells too.

        Returns
        -------
        DataFrame
            The variables, and the count in `Freq`.

        Examples
        --------
        >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
        >>> table.to_frame().head(2)
          drug cured  Freq
        0   no    no     8
        1   no   yes     2
        """
        if "Freq" in Names(self.names):
            raise DataError("A variable is named 'Freq', as the counts would be. Rename it.")
        if not zeros:
            return self._cells.frame(self._cells.codes).assign(Freq=self._cells.counts.copy())
        counts = self.to_numpy().ravel()
        narrow = code_type(max(self.shape, default=1))
        codes = np.indices(self.shape, narrow).reshape(len(self.shape), counts.size)
        return self._cells.frame(codes).assign(Freq=counts)

    def tidy(self) -> pd.DataFrame:
        """The occupied cells, as `to_frame(zeros=False)`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> Table([[3, 0], [0, 4]]).tidy()["Freq"].tolist()
        [3, 4]
        """
        return self.to_frame(zeros=False)

    def summary(self) -> Summary:
        """The flat table: the last variable across, and the others down.

        Returns
        -------
        Summary

        Examples
        --------
        >>> table = Table([[8, 2], [2, 8]], levels={"drug": ["no", "yes"], "cured": ["no", "yes"]})
        >>> str(table.summary()).splitlines()[0]
        'Table of drug × cured'
        """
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
        return list(dict.fromkeys(names.position(n) for group in variables for n in as_list(group)))

    def _mean(self, nats: Array, base: float) -> float:
        if not base > 1:
            raise MitablesError(f"base must be above 1 (2 gives bits), not {base!r}.")
        return max(float((self._cells.counts * nats).sum()), 0.0) / self.n / math.log(base)


Data: TypeAlias = pd.DataFrame | AnyFrame | Table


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

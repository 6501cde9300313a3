"""Local odds ratios: of adjacent levels of two variables, given the others."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from mitables.data.scale import Scale
from mitables.data.source import Origin
from mitables.effects import LIMITS, Caption, Effects
from mitables.errors import DataError, MitablesError, check_probability, listing
from mitables.formula.names import Names
from mitables.kernels.jit import Array
from mitables.summary import in_words
from mitables.tables import fourfold
from mitables.tables.cells import Cells

MOST_RATIOS = 250_000
FIGURES = ("odds_ratio", "std_error", *LIMITS)
NOT_CASES = (
    "The counts are not whole, so they are not cases, and there is no standard error, interval or "
    "p-value. If they are sampling weights, describe the design with mt.Survey."
)


def scale_order(scale: Scale, codes: Array) -> Array:
    """Two levels keep their order, so that a ratio is of the second against the first."""
    if scale.scores is None or codes.size == 2:
        return codes
    return codes[np.argsort(np.take(scale.scores, codes), kind="stable")]


def error_note(figures: pd.DataFrame, origin: Origin) -> str:
    if origin.are_cases or figures["std_error"].notna().any():
        return "The std_error is that of the log."
    if origin.is_survey:
        return "There are no limits here. For the design's, pass survey= to association or loglin."
    return NOT_CASES


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The occupied levels of two axes of a table, in order."""

    cells: Cells
    axes: tuple[int, int]
    rows: Array
    columns: Array

    @classmethod
    def of(cls, cells: Cells, a: Hashable, b: Hashable) -> "Neighbours":
        names = Names(cells.names)
        axes = names.position(a), names.position(b)
        if axes[0] == axes[1]:
            raise MitablesError(f"An odds ratio needs two variables, not {a!r} twice.")
        if clashes := [name for name in cells.names if name in FIGURES]:
            raise DataError(f"A variable is named {clashes[0]!r}, as a figure is. Rename it.")
        rows, columns = (scale_order(cells.scales[k], np.unique(cells.codes[k])) for k in axes)
        for name, codes in ((a, rows), (b, columns)):
            if codes.size < 2:
                raise DataError(f"{name!r} has cases at one level only. An odds ratio needs two.")
        return cls(cells, axes, rows, columns)

    @property
    def rest(self) -> list[int]:
        return [axis for axis in range(len(self.cells.names)) if axis not in self.axes]

    def squares(self, layers: Array) -> Array:
        """From values shaped [stratum, a, b], each local table: [ratio, 2, 2]."""
        ordered = layers[:, self.rows[:, None], self.columns]
        return np.lib.stride_tricks.sliding_window_view(ordered, (2, 2), (1, 2)).reshape(-1, 2, 2)

    def check_size(self, strata: int) -> None:
        if (count := strata * (self.rows.size - 1) * (self.columns.size - 1)) > MOST_RATIOS:
            raise DataError(
                f"The table of {listing(self.cells.names)} has {count:,} local odds ratios, and "
                f"the limit is {MOST_RATIOS:,}. Take a margin, or merge levels."
            )

    def effects(
        self,
        kind: str,
        strata: pd.DataFrame,
        figures: pd.DataFrame,
        level: float,
        notes: Sequence[str],
    ) -> Effects:
        """Label the figures, which run through the `strata` and then as `squares` does."""
        cells = self.cells
        steps = {}
        for axis, codes in zip(self.axes, (self.rows, self.columns), strict=True):
            levels = [cells.scales[axis].levels[code] for code in codes]
            steps[cells.names[axis]] = [f"{high} against {low}" for low, high in pairwise(levels)]
        pairs = pd.MultiIndex.from_product(list(steps.values()), names=list(steps))
        labels = strata.merge(pairs.to_frame(index=False), how="cross")
        given = in_words(cells.names[axis] for axis in self.rest)
        title = f"{kind} odds ratios of {in_words(steps)}" + (f", given {given}" if given else "")
        errors = error_note(figures, cells.origin)
        caption = Caption(
            title, "odds_ratio", tuple(labels), level, cells.n, cells.origin, (*notes, errors)
        )
        return Effects.of(pd.concat([labels, figures], axis=1), caption)


def observed_odds_ratios(cells: Cells, a: Hashable, b: Hashable, level: float) -> Effects:
    check_probability("level", level)
    local = Neighbours.of(cells, a, b)
    strata = cells.margin(local.rest)
    local.check_size(strata.counts.size)
    layers = np.zeros((strata.counts.size, *cells.sizes[list(local.axes)]))
    layers[(cells.keys(local.rest), *cells.codes[list(local.axes)])] = cells.counts
    squares = local.squares(layers)
    figures = pd.DataFrame(
        {"odds_ratio": fourfold.odds_ratio(squares)}, columns=FIGURES, dtype=float
    )
    if cells.origin.are_cases:
        reciprocals = 1 / np.where(squares > 0, squares, np.nan)
        figures["std_error"] = np.sqrt(reciprocals.sum(axis=(1, 2)))
        figures["conf_low"], figures["conf_high"] = fourfold.odds_ratio_limits(squares, level)
    notes = []
    if figures["odds_ratio"].isna().any():
        notes.append("A ratio is not estimable where its 2 × 2 table has an empty row or column.")
    return local.effects("Observed", strata.frame(strata.codes), figures, level, notes)

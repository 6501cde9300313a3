"""Cut points on a numeric column: where they go without a response, and how they read."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd

from mitables.data.encode import Encoded
from mitables.data.groups import Groups
from mitables.data.scale import Scale, code_type
from mitables.data.times import Clock, is_time
from mitables.errors import DataError, MitablesError, check_whole
from mitables.formula.names import Names
from mitables.kernels.cuts import quantile_breaks
from mitables.kernels.encoding import code_intervals
from mitables.kernels.jit import Array

DEFAULT_QUANTILES = 3


@dataclass(frozen=True)
class Intervals:
    """Right-closed intervals of a number, as `Bins.rules` holds them and `bins=` takes them.

    Parameters
    ----------
    cuts : tuple of float
        In increasing order. Those on dates or durations are in days.
    missing_bin : int, optional
        The interval, from 0, that missing values join.
    clock : Clock, optional
        How the days read, for dates or durations.

    Examples
    --------
    >>> Intervals((18, 65), missing_bin=2).labels
    ['<= 18', '(18, 65]', '> 65 or missing']
    """

    cuts: tuple[float, ...]
    missing_bin: int | None = None
    clock: Clock | None = field(default=None, repr=False)

    @property
    def points(self) -> list[float | date | timedelta]:
        """The cuts in the column's own terms: numbers, dates or durations."""
        return list(self.cuts if self.clock is None else self.clock.column(np.array(self.cuts)))

    @property
    def labels(self) -> list[str]:
        """The name of each interval."""
        cuts = _format_cuts(self.cuts) if self.clock is None else self.clock.labels(self.cuts)
        inner = [f"({low}, {high}]" for low, high in pairwise(cuts)]
        labels = [f"<= {cuts[0]}", *inner, f"> {cuts[-1]}"] if cuts else ["all"]
        if self.missing_bin is not None:
            labels[self.missing_bin] += " or missing"
        return labels

    def at_round_times(self, days: Array, clock: Clock | None) -> "Intervals":
        """The same division of these values, with round times for cuts if there is a clock."""
        if clock is None:
            return self
        gaps = ((days[days <= cut].max(), days[days > cut].min()) for cut in self.cuts)
        return replace(self, cuts=tuple(clock.cut_between(*gap) for gap in gaps), clock=clock)

    def apply(self, numbers: Array) -> tuple[Array, Scale]:
        labels = tuple(self.labels)
        scale = Scale(labels, tuple(map(float, range(1, len(labels) + 1))), binning=self)
        codes = np.empty(numbers.size, code_type(scale.size + 1))
        missing_code = scale.size if self.missing_bin is None else self.missing_bin
        code_intervals(numbers, np.array(self.cuts, float), missing_code, codes)
        return codes, scale.with_missing() if codes.max(initial=0) == scale.size else scale


# A method's name, a number of quantile bins, cut points, or bins that were learnt before.
BinRule: TypeAlias = (
    str | int | Sequence[float | str | date | timedelta] | Array | Intervals | Groups
)
BinRules: TypeAlias = BinRule | Mapping[Any, BinRule] | None  # for all columns, or by name


def _format_cuts(cuts: Sequence[float]) -> list[str]:
    """Exactly if that is short, and otherwise with enough digits to tell the cuts apart."""
    for digits in range(6, 18):
        texts = [
            f"{cut:.12g}" if float(f"{cut:.12g}") == cut else f"{cut:.{digits}g}" for cut in cuts
        ]
        if len(set(texts)) == len(texts):
            break
    return texts


def cut_between(low: float, high: float, slack: float = 0.25) -> float:
    """The roundest number within `slack` of the gap from its middle, with low <= cut < high."""
    if math.isinf(low) or math.isinf(high):
        return low if math.isfinite(low) else 0.0 if math.isinf(high) else high - max(abs(high), 1)
    middle, reach = low / 2 + high / 2, (high / 2 - low / 2) * 2 * slack
    for digits in range(1, 17):
        cut = float(f"{middle:.{digits}g}")
        if abs(cut - middle) <= reach and low <= cut < high:
            return cut
    return middle if middle < high else low


def quantile_intervals(numbers: Array, weights: Array | None, count: int) -> Intervals:
    known = ~np.isnan(numbers) if weights is None else ~np.isnan(numbers) & (weights > 0)
    if not known.any():
        return Intervals(())
    if weights is None:
        values, totals = np.unique(numbers[known], return_counts=True)
    else:
        values, places = np.unique(numbers[known], return_inverse=True)
        totals = np.bincount(places, weights[known])
    breaks = np.empty(min(count, totals.size), np.int64)
    breaks = breaks[: quantile_breaks(np.cumsum(totals, dtype=float), count, breaks)]
    return Intervals(tuple(cut_between(*values[b - 1 : b + 1].tolist()) for b in breaks))


def fixed_intervals(
    name: Hashable, numbers: Array, weights: Array | None, rule: BinRule, clock: Clock | None = None
) -> Intervals:
    """The intervals for a rule that needs no response: "quantile", a number, or cut points.

    `clock` is the column's, if it holds dates or durations.
    """
    if isinstance(rule, Intervals):
        return replace(rule, clock=rule.clock or clock)
    if isinstance(rule, str):
        if rule != "quantile":
            raise MitablesError(
                f'bins={rule!r} does not apply here. Give "quantile", a number or cut points: '
                "cuts that are chosen by looking at the response would bias the p-values."
            )
        rule = DEFAULT_QUANTILES
    if isinstance(rule, Integral):
        check_whole(f"The number of bins for {name!r}", rule, least=2)
        return quantile_intervals(numbers, weights, int(rule)).at_round_times(numbers, clock)
    if clock is None and are_times(rule):
        raise DataError(
            f"Column {name!r} does not hold dates or durations, so its cut points must be "
            f"numbers, not {rule!r}."
        )
    try:
        points = list(map(clock.days_of, rule)) if clock and are_times(rule) else rule
        cuts = np.array(points, float)
    except (TypeError, ValueError):
        cuts = np.array(np.nan)
    if cuts.ndim != 1 or np.isnan(cuts).any() or (cuts[1:] <= cuts[:-1]).any():
        raise MitablesError(
            f"The bins for {name!r} must be a method's name, a whole number, or a list of "
            f"increasing cut points, not {rule!r}."
        )
    if clock == Clock("date"):
        cuts = np.unique(np.floor(cuts))
    return Intervals(tuple(cuts[np.isfinite(cuts)].tolist()), clock=clock)


def are_times(rule: object) -> TypeGuard[Iterable[object]]:
    """Whether a rule is a list of cut points that are dates or durations, or their text."""
    return (
        isinstance(rule, Iterable)
        and pd.api.types.is_list_like(rule)
        and any(
            is_time(point)
            or (isinstance(point, str) and pd.isna(pd.to_numeric(point, errors="coerce")))
            for point in rule
        )
    )


def given_cuts(bins: BinRules, names: Names) -> dict[int, tuple[float, ...]]:
    """The numeric cut points that a dict of bins states outright, by their column's position."""
    return {
        names.position(name): fixed_intervals(name, np.empty(0), None, rule).cuts
        for name, rule in (bins.items() if isinstance(bins, Mapping) else ())
        if isinstance(rule, Intervals) or (pd.api.types.is_list_like(rule) and not are_times(rule))
    }


def binning_rules(
    bins: BinRules, default: BinRule | None, encoded: Encoded, names: Names, columns: Sequence[int]
) -> dict[int, BinRule | None]:
    """The rule for each encoded column to bin: the continuous ones, and any that `bins` names."""
    if not isinstance(bins, Mapping):
        return dict.fromkeys(encoded.continuous, default if bins is None else bins)
    rules: dict[int, BinRule | None] = dict.fromkeys(encoded.continuous, default)
    places = {column: j for j, column in enumerate(columns)}
    for name, rule in bins.items():
        if (j := places.get(names.position(name))) is not None:
            rules[j] = rule
    return rules


def numbers_to_bin(name: Hashable, encoded: Encoded, j: int) -> Array:
    numbers = encoded.numbers(j)
    if numbers is None:
        raise DataError(f"Column {name!r} does not hold numbers, so it cannot be cut into bins.")
    return numbers

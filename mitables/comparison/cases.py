"""The data as one row a case, from which a method is shown only some rows."""

import math
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mitables.comparison.features import number_rows
from mitables.data.column import read_column
from mitables.data.encode import Encoded
from mitables.data.frames import take
from mitables.data.source import Freq, Origin, Source
from mitables.errors import DataError, MitablesWarning
from mitables.formula.formula import Names, quote
from mitables.kernels.jit import Array
from mitables.resampling import expand
from mitables.selection.plan import Plan
from mitables.selection.prepare import read_columns
from mitables.selection.problem import RESPONSE, Method
from mitables.selection.result import Selection
from mitables.selection.select import mi_select
from mitables.summary import counted
from mitables.tables.table import decode
from mitables.tables.xtabs import read_rows

CHANCE_COPIES = 1e-3  # when fewer equal pairs of rows are expected, those found are duplicates


@dataclass(frozen=True, eq=False)
class Cases:
    """Columns are known by their place in `encoded`. Nothing here has looked at associations."""

    encoded: Encoded
    names: list[Hashable]
    held: list[int]
    candidates: list[int]
    classes: Array
    groups: Array | None
    bins: Any
    description: str  # of the cases and their groups
    origin: Origin

    @classmethod
    def of(
        cls, formula: str, data: Any, groups: Any, bins: Any, na: str, freq: Freq, purpose: str
    ) -> "Cases":
        source = read_rows(data, freq)
        source.need_rows(purpose)
        labels = None if groups is None or groups is False else _group_labels(groups, source)
        plan = Plan.of(formula, source, bins, None, na)
        if labels is not None and isinstance(groups, str | int):
            column, fixed = source.names.position(groups), plan.columns[: plan.first]
            plan = plan._replace(columns=[c for c in plan.columns if c != column or c in fixed])
        source, encoded, names, first, response, _, _ = read_columns(plan, source)
        rows = np.arange(source.length)
        if source.weights is not None:
            rows = expand(source.weights, purpose)
            encoded = _take(encoded, rows)
        candidates = [j for j in range(first, len(names)) if _varies(encoded, j)]
        if not candidates:
            raise DataError(f"Every candidate in {formula!r} is constant or an identifier.")
        held = list(range(1, first))
        if isinstance(bins, Mapping):
            used = Names([names[j] for j in held + candidates])
            bins = {name: rule for name, rule in bins.items() if name in used}
        codes, grouping = None, ""
        if labels is not None:
            codes = pd.factorize(take(labels, source.kept)[rows])[0]
            grouping = f"The cases of each of {counted(codes.max() + 1, 'group')} stay together."
        elif groups is None and source.weights is None:
            codes = _duplicates(encoded, [RESPONSE, *held, *candidates])
            if codes is not None:
                copies = counted(codes.size - codes.max() - 1, "duplicate row")
                grouping = f"Found {copies}. Each stays with its original."
        classes = np.unique(response.classes[rows], return_inverse=True)[1]
        description = f"{source.origin.describe(classes.size)}. {grouping}".strip()
        return cls(
            encoded, names, held, candidates, classes, codes, bins, description, source.origin
        )

    @property
    def n(self) -> int:
        return self.classes.size

    @property
    def terms(self) -> pd.Index:
        return pd.Index([self.names[j] for j in self.candidates], name="term", tupleize_cols=False)

    @cached_property
    def place(self) -> dict[Hashable, int]:
        return {name: j for j, name in enumerate(self.names)}

    def check_classes(self, training: Array) -> None:
        if np.count_nonzero(np.bincount(self.classes[training])) < 2:
            raise DataError(
                f"A resample is left with one class of {self.names[RESPONSE]!r}, because the "
                "others have too few cases or lie in too few groups. More are needed."
            )

    def select(self, training: Array, method: Method, options: Mapping[str, Any]) -> Selection:
        """Bin and select on the marked rows alone."""
        # Naming the numbers keeps a few rows of them from being taken for serial numbers.
        numbers = [j for j in self.candidates if j in self.encoded.continuous]
        right = " + ".join([".", *(quote(self.names[j]) for j in numbers)])
        given = " | " + " + ".join(quote(self.names[j]) for j in self.held) if self.held else ""
        formula = f"{quote(self.names[RESPONSE])} ~ {right}{given}"
        with warnings.catch_warnings():  # reading the columns has given them once
            warnings.simplefilter("ignore", MitablesWarning)
            return mi_select(
                formula,
                self._frame[training],
                method=method,
                bins=self.bins,
                freq=False,
                progress=False,
                **options,
            )

    @cached_property
    def _frame(self) -> pd.DataFrame:
        encoded, used = self.encoded, [RESPONSE, *self.held, *self.candidates]
        columns = {
            j: encoded.continuous[j]
            if j in encoded.continuous
            else decode(encoded.column(j), encoded.scales[j])
            for j in used
        }
        labels = pd.Index([self.names[j] for j in used], dtype=object, tupleize_cols=False)
        return pd.DataFrame(columns).set_axis(labels, axis=1)


def _group_labels(groups: Any, source: Source) -> Array:
    """A code for each of the frame's rows, from a column's name or a value for each row."""
    if isinstance(groups, str | int):
        values = source.frame.column(source.names.position(groups))
    elif np.ndim(groups) == 1 and not source.settled and len(groups) == len(source.frame):
        values = pd.Series(np.asarray(groups))
    else:
        raise DataError("groups must be a column's name, or have a value for each row of the data.")
    codes, scale = read_column("groups", values, as_levels=True)
    assert scale is not None
    if scale.missing and (take(codes, source.kept) == scale.size - 1).any():
        raise DataError("groups has missing values. Give every row a group, or drop those rows.")
    return codes


def _take(encoded: Encoded, rows: Array) -> Encoded:
    wide, continuous = (
        {j: values[rows] for j, values in part.items()}
        for part in (encoded.wide, encoded.continuous)
    )
    return Encoded(encoded.codes[:, rows], encoded.scales, wide, continuous)


def _varies(encoded: Encoded, j: int) -> bool:
    return j in encoded.continuous or bool(np.ptp(encoded.column(j)))


def _duplicates(encoded: Encoded, columns: list[int]) -> Array | None:
    """Group the equal rows, if they are too detailed to be equal by chance."""
    n = encoded.codes.shape[1]
    values = [encoded.continuous.get(j, encoded.column(j)) for j in columns]
    keys = number_rows(values, n)
    if keys.max() == n - 1:
        return None
    matches = [((np.bincount(number_rows([column], n)) / n) ** 2).sum() for column in values]
    log_expected = math.log(n * n / 2) + np.log(matches).sum()
    # Columns that depend on each other make a few patterns common, which is not duplication.
    few_copies = np.bincount(keys).max() <= max(n / 20, 2)
    return keys if few_copies and log_expected < math.log(CHANCE_COPIES) else None

"""The data as one row a case, from which a method is shown only some rows."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mitables.data.column import read_column
from mitables.data.dataset import Dataset
from mitables.data.encode import Encoded
from mitables.data.frames import Coded
from mitables.data.groups import Groups
from mitables.data.intervals import BinRules, Intervals
from mitables.data.read import load
from mitables.data.source import Freq, Origin, Source
from mitables.errors import DataError
from mitables.kernels.jit import Array
from mitables.resampling import check_cases, expand
from mitables.selection.plan import Plan
from mitables.selection.prepare import blank_identifiers, prepare, settle_response
from mitables.selection.problem import RESPONSE, Method, Settings
from mitables.summary import counted
from mitables.tables.cells import number_rows

CHANCE_COPIES = 1e-3  # when fewer equal pairs of rows are expected, those found are duplicates

Grouping: TypeAlias = str | int | ArrayLike | None  # a column's name, or a value for each row


class BinnedColumns(NamedTuple):
    columns: list[int]
    rules: Mapping[Hashable, Intervals | Groups]  # the bins of those that have any, by name


@dataclass(frozen=True, eq=False)
class Cases:
    """Columns are known by their place in `encoded`. Nothing here has looked at associations."""

    plan: Plan
    dataset: Dataset
    candidates: list[int]
    classes: Array
    groups: Array | None
    description: str  # of the cases and their groups

    @classmethod
    def of(
        cls,
        formula: str,
        data: object,
        groups: Grouping,
        bins: BinRules,
        na: str,
        freq: Freq,
        purpose: str,
    ) -> "Cases":
        plan = Plan.of(formula, data, freq, bins, None, na)
        query = plan.query
        query.source.need_rows(purpose)
        labels = None if groups is None or groups is False else _group_labels(groups, query.source)
        if labels is not None and isinstance(groups, str | int):
            grouping = query.names.position(groups)
            places = enumerate(query.columns)
            query = query.only([j for j, c in places if c != grouping or j not in query.right])
        dataset = load(query, na)
        settle_response(plan, dataset)
        blank_identifiers(plan, dataset)
        is_counted = dataset.weights is not None
        if dataset.weights is not None:
            check_cases(dataset.origin, purpose)
            dataset = dataset.take(expand(dataset.weights, purpose))
        encoded, source = dataset.encoded, dataset.source
        candidates = [j for j in query.right if _varies(encoded, j)]
        if not candidates:
            raise DataError(f"Every candidate in {formula!r} is constant or an identifier.")
        codes, together = None, ""
        if labels is not None:
            codes = _numbered(labels, source.rows // source.copies)
            together = f"The cases of each of {counted(codes.max() + 1, 'group')} stay together."
        elif groups is None and not is_counted:
            codes = _duplicates(encoded, [RESPONSE, *query.given, *candidates])
            if codes is not None:
                copies = counted(codes.size - codes.max() - 1, "duplicate row")
                together = f"Found {copies}. Each stays with its original."
        classes = np.unique(encoded.column(RESPONSE), return_inverse=True)[1]
        description = f"{source.origin.describe(classes.size)}. {together}".strip()
        # A few rows of numbers can look like serial numbers, which were judged on all the rows.
        plan = plan._replace(query=query, named=plan.named.union(query.columns[1:]))
        return cls(plan, dataset, candidates, classes, codes, description)

    @property
    def encoded(self) -> Encoded:
        return self.dataset.encoded

    @property
    def names(self) -> list[Hashable]:
        return self.dataset.names

    @property
    def held(self) -> list[int]:
        return list(self.dataset.query.given)

    @property
    def origin(self) -> Origin:
        return self.dataset.origin

    @property
    def n(self) -> int:
        return self.classes.size

    @property
    def terms(self) -> pd.Index:
        return pd.Index([self.names[j] for j in self.candidates], name="term", tupleize_cols=False)

    def check_classes(self, training: Array) -> None:
        if np.count_nonzero(np.bincount(self.classes[training])) < 2:
            raise DataError(
                f"A resample is left with one class of {self.names[RESPONSE]!r}, because the "
                "others have too few cases or lie in too few groups. More are needed."
            )

    def select(self, training: Array, method: Method, settings: Settings) -> BinnedColumns:
        """Bin and select on the marked rows alone."""
        plan = self.plan._replace(default_bins=method.default_bins)
        dataset = self.dataset.take(np.flatnonzero(training))
        prepared = prepare(plan, dataset, settings, method.reads_numbers)
        selected = method.select(prepared.problem).selected
        if method.reads_numbers and plan.bins is None:
            return BinnedColumns(selected, {})
        return BinnedColumns(selected, prepared.keep([RESPONSE, *self.held, *selected]).bins.rules)


def _group_labels(groups: ArrayLike, source: Source) -> Coded:
    """A code for each of the frame's rows, from a column's name or a value for each row."""
    if isinstance(groups, str | int):
        values = source.frame.column(source.names.position(groups))
    elif not source.settled and np.shape(groups) == (len(source.frame),):
        values = pd.Series(np.asarray(groups))
    else:
        raise DataError("groups must be a column's name, or have a value for each row of the data.")
    codes, scale = read_column("groups", values, as_levels=True)
    assert scale is not None
    return Coded(codes, scale)


def _numbered(labels: Coded, rows: Array) -> Array:
    codes = labels.codes[rows]
    if labels.scale.missing and (codes == labels.scale.size - 1).any():
        raise DataError("groups has missing values. Give every row a group, or drop those rows.")
    return pd.factorize(codes)[0]


def _varies(encoded: Encoded, j: int) -> bool:
    return j in encoded.continuous or bool(np.ptp(encoded.column(j)))


def _duplicates(encoded: Encoded, columns: list[int]) -> Array | None:
    """Group the equal rows, if they are too detailed to be equal by chance."""
    n = encoded.codes.shape[1]
    values = [encoded.continuous.get(j, encoded.column(j)) for j in columns]
    keys = pd.factorize(number_rows(values, n)[0])[0]
    if keys.max() == n - 1:
        return None
    matches = [((np.bincount(number_rows([column], n)[0]) / n) ** 2).sum() for column in values]
    log_expected = math.log(n * n / 2) + np.log(matches).sum()
    # Columns that depend on each other make a few patterns common, which is not duplication.
    few_copies = np.bincount(keys).max() <= max(n / 20, 2)
    return keys if few_copies and log_expected < math.log(CHANCE_COPIES) else None

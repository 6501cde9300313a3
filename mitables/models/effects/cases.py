"""The cases of a fit, with some of their columns set to chosen values."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from mitables.data.frames import Values, take
from mitables.design.design import Rows
from mitables.errors import MitablesError
from mitables.kernels.jit import Array
from mitables.models.effects.focus import (
    Focus,
    Spacing,
    Stated,
    focus_on,
    inputs_of,
    source_of,
    variable_named,
)
from mitables.models.sample import Sample
from mitables.tables.cells import number_rows

Columns: TypeAlias = Hashable | Iterable[Hashable] | None
At: TypeAlias = Stated | Mapping[Any, Stated] | None  # a mapping's keys cannot be a wider type


def focuses_of(
    sample: Sample, focus: Hashable, by: Columns, at: At, spacing: Spacing
) -> list[Focus]:
    """The columns of `by`, any others that `at` names, and last the focus."""
    if not isinstance(focus, Hashable):
        raise MitablesError(f"The focus is one column, not {focus!r}. Give the others as by=.")
    names = _names_in(by)
    stated = at if isinstance(at, Mapping) else {} if at is None else {focus: at}
    main, *others = (variable_named(sample, name, name in stated) for name in [focus, *names])
    values = {variable_named(sample, name, True): each for name, each in stated.items()}
    others += [variable for variable in values if variable not in (main, *others)]
    focuses = [focus_on(sample, each, values.get(each), Spacing.QUARTILES) for each in others]
    focuses.append(focus_on(sample, main, values.get(main), spacing))
    for one, other in combinations(focuses, 2):
        if one.name == other.name or one.places & {*other.fixed} or other.places & {*one.fixed}:
            raise MitablesError(
                f"{one.name!r} and {other.name!r} cannot be set apart. Name each column once."
            )
    return focuses


def _names_in(by: Columns) -> list[Hashable]:
    if by is None:
        return []
    names = list(by) if isinstance(by, Iterable) and not isinstance(by, str) else [by]
    if isinstance(by, Mapping) or not all(isinstance(name, Hashable) for name in names):
        raise MitablesError(
            "by= takes a column's name, or a list of them. To hold a column at chosen values, "
            "give those as at={column: values}."
        )
    return sorted(names, key=str) if isinstance(by, set) else names


@dataclass(frozen=True, eq=False)
class Cases:
    """One of the sample's rows for each kind of case that must be told apart."""

    sample: Sample
    focuses: Sequence[Focus]
    rows: Rows
    shares: Array  # of the sample's weight
    inputs: Mapping[Hashable, Values]  # the raw columns that share a predictor with a focus

    @classmethod
    def of(cls, sample: Sample, focuses: Sequence[Focus], varying: Collection[int]) -> "Cases":
        """`varying` are the places of the predictors that matter, of those that are not set."""
        offset = sample.rows.offset
        joint = [each for focus in focuses for each in focus.joint.values()]
        needed = {name for each in joint for name in inputs_of(each)}
        needed -= {focus.name for focus in focuses}
        used = np.flatnonzero(sample.row_weights)
        weights = sample.row_weights[used]
        if not needed:
            columns = [sample.rows.values[place][used] for place in varying]
            columns += [] if offset is None else [offset[used]]
            kinds, examples = number_rows(columns, used.size)
            used = used[examples]
            weights = np.bincount(kinds, weights)
        inputs = {name: take(sample.inputs[name], used) for name in needed}
        return cls(sample, focuses, sample.rows.take(used), weights / weights.sum(), inputs)

    def set_to(self, choice: Sequence[int]) -> Rows:
        """With each focus at one of its values, by number."""
        values = list(self.rows.values)
        size = self.rows.size
        columns = dict(self.inputs)
        for focus, chosen in zip(self.focuses, choice, strict=True):
            for place, each in focus.fixed.items():
                values[place] = np.full(size, each[chosen])
            if focus.joint:
                assert focus.column is not None
                columns[focus.name] = take(focus.column, np.full(size, chosen))
        for focus in self.focuses:
            for place, predictor in focus.joint.items():
                values[place] = predictor.read(source_of(columns, size))
        return self.rows._replace(values=values)

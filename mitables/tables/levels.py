"""Find a table's levels as users write them, and keep or pool some."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mitables.data.labels import clean_label
from mitables.data.scale import Scale
from mitables.errors import DataError, suggestion
from mitables.formula.names import Names
from mitables.tables.cells import Cells


def as_list(items: object) -> list[Hashable]:
    """One name or level, several, or None for none."""
    if isinstance(items, Iterable) and pd.api.types.is_list_like(items):
        return list(items)
    return [] if items is None else [items]


def level_codes(name: Hashable, scale: Scale, levels: Iterable[Hashable]) -> list[int]:
    """Find levels as the user wrote them, where 1 and "1" are the same."""
    equal = {level: code for code, level in enumerate(scale.levels)}
    spelt = {str(level): code for level, code in equal.items()}

    def find(level: Hashable) -> int:
        wanted = clean_label(level)
        if pd.api.types.is_hashable(wanted) and wanted in equal:
            return equal[wanted]
        if str(wanted) in spelt:
            return spelt[str(wanted)]
        raise DataError(f"{name!r} has no level {level!r}. {suggestion(level, scale.levels)}")

    return list(map(find, levels))


def sliced(cells: Cells, where: Mapping[Any, object]) -> Cells:
    """The cells at these levels. A variable that is given one level, and not a list, goes."""
    codes, scales, names = cells.codes.copy(), list(cells.scales), Names(cells.names)
    kept = np.ones(cells.counts.size, bool)
    dropped = set()
    for name, wanted in where.items():
        axis = names.position(name)
        chosen = sorted(set(level_codes(cells.names[axis], scales[axis], as_list(wanted))))
        kept &= np.isin(codes[axis], chosen)
        codes[axis] = np.searchsorted(chosen, codes[axis])
        scales[axis] = scales[axis].subset(chosen)
        if not pd.api.types.is_list_like(wanted):
            dropped.add(axis)
    if not kept.any():
        raise DataError(f"No cases have {where}, so the slice is empty.")
    some = replace(cells, scales=tuple(scales), codes=codes[:, kept], counts=cells.counts[kept])
    return some.margin([axis for axis in range(len(scales)) if axis not in dropped])


def merged(cells: Cells, variable: Hashable, groups: Mapping[Hashable, object]) -> Cells:
    """With some levels of one variable pooled. An order survives if only neighbours are."""
    axis = Names(cells.names).position(variable)
    scale = cells.scales[axis]
    pairs = [(label, member) for label, members in groups.items() for member in as_list(members)]
    members = level_codes(cells.names[axis], scale, (member for _, member in pairs))
    pooled: dict[int, Hashable] = {}
    for code, (label, _) in zip(members, pairs, strict=True):
        if pooled.setdefault(code, label) != label:
            raise DataError(f"Level {scale.levels[code]!r} is in two groups. Choose one.")
    labels = [clean_label(pooled.get(code, level)) for code, level in enumerate(scale.levels)]
    missing = scale.missing and scale.size - 1 not in pooled and labels.count(labels[-1]) == 1
    places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    recode = np.array([places[label] for label in labels])
    ordered = scale.scores is not None and all(np.diff(recode[np.argsort(scale.scores)]) >= 0)
    known = Scale.of_labels(list(places)[:-1] if missing else list(places), ordered)
    scales, codes = list(cells.scales), cells.codes.copy()
    scales[axis] = known.with_missing() if missing else known
    codes[axis] = recode[codes[axis]]
    return Cells.count(cells.names, scales, codes, cells.counts, cells.origin)

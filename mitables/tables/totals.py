"""Totals that were left in an array of counts, and would be counted as one more level."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mitables.data.layouts import names_a_total
from mitables.errors import DataError, warn
from mitables.kernels.jit import Array

ROUNDING = 0.005  # fractional counts and their totals are often printed to a few digits
# How seldom an honest level may equal the sum of the others, for that to be refused or doubted.
SURE = 1e-4
DOUBTFUL = 1e-2


class _Sum(NamedTuple):
    """A level that is the sum of the others."""

    variable: Hashable
    label: Hashable
    chance: float


def check_no_totals(
    counts: Array, levels: Mapping[Hashable, Sequence[Hashable]], labelled: bool
) -> None:
    """Refuse a level that adds up the others, if its name says so or chance cannot explain it.

    Only a name refuses counts that pandas has not `labelled`, so that an honest table has a way in.
    """
    if not np.isfinite(counts).all() or counts.min(initial=0) < 0:
        return
    nested = any(None in labels for labels in levels.values())
    sums = [
        found
        for axis, (name, labels) in enumerate(levels.items())
        for found in _sums(np.moveaxis(counts, axis, 0), name, labels, nested)
    ]
    chance = np.prod([found.chance for found in sums])
    worded = any(isinstance(found.label, str) for found in sums)
    where = " and ".join(f"{found.label!r} of {found.variable!r}" for found in sums)
    cause = f"In every cell, level {where} is the sum of the other levels"
    if any(names_a_total(found.label) for found in sums):
        raise DataError(
            f"The counts include their totals: level {where}. Drop those rows or columns, or "
            "leave out margins=True."
        )
    if chance < SURE and labelled and worded:
        raise DataError(
            f"{cause}, so the counts include their totals. Drop those rows or columns. If they are "
            "counts like the rest, pass .to_numpy() and levels."
        )
    if chance < (DOUBTFUL if labelled and worded else SURE):
        warn(f"{cause}. If those are totals, drop them: each case is now counted more than once.")


def _sums(
    counts: Array, name: Hashable, labels: Sequence[Hashable], nested: bool
) -> Iterator[_Sum]:
    """The levels of the first axis that add up the rest."""
    if len(labels) < 2 or not counts.any():
        return
    rows = counts.reshape(len(labels), -1)
    tolerance = 0 if (rows == np.rint(rows)).all() else ROUNDING
    greatest = rows.sum(axis=1).argmax()
    for place, label in enumerate(labels):
        named = names_a_total(label)
        if not (named or place == greatest):
            continue
        total, others = rows[place], np.delete(rows, place, axis=0)
        agree = np.isclose(total, others.sum(axis=0), tolerance, 0)
        # The grand total of nested rows has a blank level of the inner variables.
        overall = nested and np.isclose(total.sum(), others.sum(), tolerance, 0)
        if named and total.any() and (overall or agree[total > 0].all()):
            yield _Sum(name, label, 0.0)
        elif agree.all() and (others != others[0]).any():  # 1 : 2 : 1 is no total
            yield _Sum(name, label, _chance_of_agreeing(total))


def _chance_of_agreeing(totals: Array) -> float:
    """At most about how often Poisson counts of these sizes would equal their twins."""
    return float(np.prod(1 / np.sqrt(np.maximum(4 * np.pi * totals, 1))))

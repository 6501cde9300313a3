"""Levels merged into groups."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from mitables.data.scale import Scale, with_missing_last
from mitables.kernels.jit import Array


@dataclass(frozen=True)
class Groups:
    """Levels merged into groups, as `Bins.rules` holds them and `bins=` takes them.

    Parameters
    ----------
    members : tuple of tuples
        The levels in each group. Any other level stays as it is.
    ordered : bool
        Whether the groups are a scale.
    missing_bin : int, optional
        The group, from 0, that missing values join.

    Examples
    --------
    >>> Groups((("1st", "2nd"), ("3rd",))).labels
    ['1st, 2nd', '3rd']
    """

    members: tuple[tuple[Hashable, ...], ...]
    ordered: bool = False
    missing_bin: int | None = None

    @property
    def labels(self) -> list[str]:
        """The name of each group."""
        labels = [", ".join(map(str, group)) for group in self.members]
        if len(set(labels)) < len(labels):  # the levels have commas of their own
            labels = [", ".join(map(repr, group)) for group in self.members]
        if self.missing_bin is not None:
            labels[self.missing_bin] += " or missing"
        return labels

    def apply(self, codes: Array, scale: Scale) -> tuple[Array, Scale]:
        """Recode a column. A level that no group has stays as it is."""
        group_of = {str(level): g for g, group in enumerate(self.members) for level in group}
        unseen = [level for level in scale.known_levels if str(level) not in group_of]
        group_of |= {str(level): len(self.members) + i for i, level in enumerate(unseen)}
        recode = [group_of[str(level)] for level in scale.known_levels]
        recode.append(-1 if self.missing_bin is None else self.missing_bin)
        merged = Scale.of_labels([*self.labels, *unseen], self.ordered and not unseen)
        return with_missing_last(np.array(recode)[codes], replace(merged, binning=self))

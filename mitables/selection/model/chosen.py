"""What a selection hands to its model."""

from collections.abc import Hashable
from dataclasses import dataclass

from mitables.data.source import Freq
from mitables.selection.kept import Kept


@dataclass(frozen=True, eq=False)
class Chosen:
    kept: Kept
    held: int  # how many of the variables after the response were held in
    na: str
    freq: Freq
    seed: int
    pairs: tuple[frozenset[Hashable], ...]  # the features that could only enter together
    shows_progress: bool

"""What a selection method is given, and what it gives back."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from mitables.data.intervals import BinRule
from mitables.data.scale import Scale
from mitables.data.source import Origin
from mitables.data.survey import Sampling
from mitables.errors import check_probability, check_whole
from mitables.kernels.information import INFORMATION, score_information
from mitables.kernels.jit import Array
from mitables.progress import Progress
from mitables.selection.counting.memory import Counter, Stratified

RESPONSE = 0  # the response's column in every counter
TIE = 1e-9  # scores that differ by a smaller share are equal but for rounding
MOST_RIVALS = 20  # that are offered as alternatives to one feature


class Settings(NamedTuple):
    alpha: float
    k: int | None
    seed: int
    progress: Progress

    @classmethod
    def of(cls, alpha: float, k: int | None, seed: int) -> "Settings":
        """Checked, and with no progress bar yet."""
        check_probability("alpha", alpha)
        check_whole("seed", seed, least=0)
        if k is not None:
            check_whole("k", k)
        return cls(alpha, k, seed, Progress(False))


@dataclass(frozen=True, eq=False)
class Problem:
    """Columns are known by their place in the counter. Candidates are in the data's order."""

    counter: Counter
    names: Sequence[Hashable]
    scales: Sequence[Scale]
    class_totals: Array
    held: list[int]
    candidates: Array
    comparisons: int  # the candidates, with those that binning left in one piece
    log_choices: Array  # for each column, the log of how many binnings it was chosen among
    is_ordered: bool  # whether the response is
    matched: int | None  # the held-in column whose many small strata are to be conditioned on
    survey: Sampling | None
    origin: Origin
    settings: Settings

    @property
    def n(self) -> float:
        return self.class_totals.sum().item()


@dataclass(frozen=True, eq=False)
class Outcome:
    selected: list[int]
    steps: pd.DataFrame
    features: pd.DataFrame | Callable[[], pd.DataFrame]  # a row for each selected column
    stop_reason: str
    description: str  # of the method, as it was run
    caption: str  # for `features`
    alternatives: Mapping[int, list[int]] = field(default_factory=dict)
    tuning: pd.DataFrame | None = None  # a row for each setting that cross-validation tried
    missed: pd.DataFrame | None = None  # the strongest candidates that were not selected
    guarantee: str = ""  # the error rate that the method holds, in words
    gains: Callable[[], Array] | None = None  # each step's `mi`, if that takes further fits
    finds_no_order: bool = False  # in a response whose numbers suggested one

    def whole_steps(self) -> pd.DataFrame:
        steps = self.steps.copy()
        if self.gains:
            steps.insert(list(steps.columns).index("test"), "mi", self.gains())
        return steps


class Method(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def default_bins(self) -> BinRule: ...

    @property
    def reads_numbers(self) -> bool:
        """Whether it takes continuous columns on a fine grid, and not in a few bins."""

    @property
    def needs_rows(self) -> bool:
        """Whether it collapses every candidate at once, which brings the rows into memory."""

    def select(self, problem: Problem) -> Outcome: ...


def information(counts: Array, totals: Array) -> Array:
    """An INFORMATION record for each candidate in a block of counts."""
    scores = np.empty(counts.shape[0], INFORMATION)
    score_information(counts, totals, scores)
    return scores


def scan_information(strata: Stratified, columns: Array, progress: Progress | None = None) -> Array:
    """An INFORMATION record for each of the columns."""
    return strata.scan(columns, partial(_score_block, strata.totals, progress))


def _score_block(totals: Array, progress: Progress | None, counts: Array, block: Array) -> Array:
    if progress is not None:
        progress.advance(block.size)
    return information(counts, totals)


def counts_of(strata: Stratified, column: int) -> Array:
    """One column's counts [level, class, stratum]."""
    return strata.scan(np.array([column]), lambda counts, _: counts)[0]

"""The loop that the greedy filters share, and the outcome that every filter gives."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from mitables.kernels.jit import Array
from mitables.selection.filters.measures import NOISE, Measures
from mitables.selection.problem import MOST_RIVALS, TIE, Outcome

DEFAULT_K = 10
RAN_OUT = "No candidates are left."


class Filter:
    """What the filters have in common as methods."""

    default_bins: ClassVar[str] = "mdlp"
    reads_numbers: ClassVar[bool] = False

    @property
    def needs_rows(self) -> bool:
        return False


class Entry(NamedTuple):
    column: int
    score: float
    ties: list[int]


class Greedy:
    """Takes the best-scoring candidate at each step, while its score is above `floor`."""

    def __init__(self, measures: Measures, floor: float = -math.inf) -> None:
        self.measures = measures
        self.floor = floor
        self.members: list[int] = []
        self.rest = measures.problem.candidates

    def entries(self, criterion: "Criterion") -> Iterator[Entry]:
        scores = criterion(self.measures, self)
        while self.rest.size:
            offered = next(scores)[self.rest]
            first, *ties = best_places(offered)[: MOST_RIVALS + 1].tolist()
            if offered[first] <= self.floor:
                return
            rivals = list(map(self.rest.item, ties))
            entry = Entry(self.rest.item(first), offered.item(first), rivals)
            self.members.append(entry.column)
            self.rest = self.rest[self.rest != entry.column]
            self.measures.problem.settings.progress.advance(1)
            yield entry

    def take(self, criterion: "Criterion", k: int) -> tuple[list[Entry], str]:
        """Up to k entries, and why there are no more."""
        k = min(k, self.rest.size + 1)
        self.measures.problem.settings.progress.start("Selecting", k)
        entries = list(islice(self.entries(criterion), k))
        return entries, reached(k) if len(entries) == k else self.why_it_ended()

    def why_it_ended(self) -> str:
        return "No candidates are left that score above zero." if self.rest.size else RAN_OUT


# Yields every column's score, at first and then after each entry.
Criterion: TypeAlias = Callable[[Measures, Greedy], Iterator[Array]]


def tied_from(score: float) -> float:
    """The least score that ties with this one."""
    return score - max(NOISE, TIE * abs(score))


def best_places(scores: Array) -> Array:
    return (scores >= tied_from(scores.item(scores.argmax()))).nonzero()[0]


def reached(k: int) -> str:
    return f"Reached the limit of k = {k}."


def outcome(
    measures: Measures,
    entries: Sequence[Entry],
    reason: str,
    description: str,
    *,
    more: Mapping[str, Array] | None = None,
    kept: int | None = None,
    tuning: pd.DataFrame | None = None,
) -> Outcome:
    """Every entry is a step, with `more` columns. The first `kept` of them are selected."""
    columns = [entry.column for entry in entries]
    steps = pd.DataFrame(
        {
            "step": np.arange(1, len(entries) + 1),
            "term": [measures.problem.names[column] for column in columns],
            "score": np.array([entry.score for entry in entries]),
            "mi": measures.relevance[columns],
            "su": measures.su[columns],
            **(more or {}),
        },
        copy=False,
    )
    selected = columns[:kept]
    taken = set(selected)
    given = " Every measure is given the held-in covariates." if measures.problem.held else ""
    return Outcome(
        selected,
        steps,
        steps if kept is None else steps.head(kept).drop(columns="kept"),
        reason,
        f"{description}.{given} Information is in nats, and ties go to the earlier column",
        "Each feature's score at entry, and its own information about the response",
        {entry.column: [j for j in entry.ties if j not in taken] for entry in entries[:kept]},
        tuning,
    )

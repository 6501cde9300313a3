"""The fast correlation-based filter."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from mitables.errors import MitablesError
from mitables.kernels.jit import Array
from mitables.selection.filters.greedy import Filter, Greedy, outcome
from mitables.selection.filters.measures import NOISE, Measures
from mitables.selection.problem import Outcome, Problem


@dataclass(frozen=True)
class FCBF(Filter):
    """Yu and Liu's (2003) fast correlation-based filter, as a `method=` of `mi_select`.

    It takes features in order of SU(j, C), their symmetric uncertainty with the class. Each feature
    i that is taken removes the candidates j with SU(i, j) ≥ SU(j, C).

    Parameters
    ----------
    threshold : float
        The SU(j, C) that a feature must exceed.

    Examples
    --------
    >>> import mitables as mt
    >>> anes = mt.datasets.load("anes96")
    >>> mt.mi_select("vote ~ .", anes, method=mt.FCBF(threshold=0.05)).selected[0]
    'PID'
    """

    threshold: float = 0.0

    name: ClassVar[str] = "fcbf"

    def __post_init__(self) -> None:
        if not isinstance(self.threshold, Real) or not 0 <= self.threshold < 1:
            raise MitablesError(f"threshold must be from 0 up to 1, not {self.threshold!r}.")

    def select(self, problem: Problem) -> Outcome:
        measures = Measures(problem)
        k = problem.settings.k or problem.candidates.size + 1
        entries, reason = Greedy(measures, floor=0).take(self._scores, k)
        if len(entries) < k:
            reason = "No candidates are left that are relevant and not redundant."
        description = (
            f"FCBF, by symmetric uncertainty with the class above {self.threshold:g}, without the "
            "candidates that are closer to a selected feature than to the class"
        )
        return outcome(measures, entries, reason, description)

    def _scores(self, measures: Measures, search: Greedy) -> Iterator[Array]:
        scores = measures.su * (measures.su > self.threshold)
        while True:
            yield scores
            member, alive = search.members[-1], search.rest[scores[search.rest] > 0]
            closeness = measures.symmetric(measures.redundancy(member, alive), member)
            scores = np.where(closeness >= scores - NOISE, 0, scores)

"""ReliefF, on levels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import ClassVar

import numpy as np

from mitables.errors import FormulaError, check_whole
from mitables.kernels.jit import Array, map_threads, spans
from mitables.kernels.neighbors import relief_weights
from mitables.resampling import check_cases
from mitables.selection.filters.greedy import DEFAULT_K, Filter, Greedy, outcome
from mitables.selection.filters.measures import Measures
from mitables.selection.problem import RESPONSE, Outcome, Problem
from mitables.summary import counted
from mitables.tables.cells import sum_by

BATCH = 64  # fixed, so that the sums come out alike on any number of threads


@dataclass(frozen=True)
class ReliefF(Filter):
    """Kononenko's (1994) weights, as a `method=` of `mi_select`.

    A weight is how much more often a feature differs between a case and its nearest neighbors in
    the other classes than between it and those in its own. The distance is the number of features
    whose levels differ. The other classes count in proportion to their size. Cases that tie for the
    last places share them, so the order of the rows does not matter.

    Parameters
    ----------
    neighbors : int
        How many to take from each class.
    samples : int
        Past so many cases, that many are drawn and compared with all.

    Examples
    --------
    >>> import mitables as mt
    >>> anes = mt.datasets.load("anes96")
    >>> mt.mi_select("vote ~ .", anes, method=mt.ReliefF(neighbors=5)).selected[0]
    'PID'
    """

    neighbors: int = 10
    samples: int = 5000

    name: ClassVar[str] = "relieff"

    def __post_init__(self) -> None:
        check_whole("neighbors", self.neighbors)
        check_whole("samples", self.samples)

    @property
    def needs_rows(self) -> bool:
        return True

    def select(self, problem: Problem) -> Outcome:
        if problem.held:
            raise FormulaError(
                "ReliefF cannot hold covariates in, because its distances have no conditional "
                'form. Move them before the |, or use a method such as "jmi".'
            )
        check_cases(problem.origin, "ReliefF")
        measures = Measures(problem)
        weights = np.zeros_like(measures.su)
        weights[problem.candidates] = self._weights(problem)

        def scores(*_: object) -> Iterator[Array]:
            return repeat(weights)

        entries, reason = Greedy(measures).take(scores, problem.settings.k or DEFAULT_K)
        cases = "every case" if problem.n <= self.samples else f"{self.samples:,} sampled cases"
        description = f"ReliefF on {cases}, with {counted(self.neighbors, 'neighbor')} a class"
        return outcome(measures, entries, reason, description)

    def _weights(self, problem: Problem) -> Array:
        cells = problem.counter.collapse([RESPONSE, *problem.candidates.tolist()])
        counts = times = cells.weights
        assert counts is not None
        assert times is not None
        if problem.n > self.samples:
            rng = np.random.default_rng(problem.settings.seed)
            drawn = rng.choice(int(problem.n), self.samples, replace=False)
            times = sum_by(np.searchsorted(np.cumsum(counts), drawn, "right"), None, counts.size)
        targets, features = np.flatnonzero(times), cells.codes[1:]
        # Cells are sorted, so each class is one run of them.
        starts = np.searchsorted(cells.codes[0], np.arange(problem.class_totals.size + 1))
        problem.settings.progress.start("Finding neighbors", targets.size)

        def weigh(span: slice) -> Array:
            out, rows = np.zeros(features.shape[0]), targets[span]
            relief_weights(
                features, counts, starts, problem.class_totals, rows, times, self.neighbors, out
            )
            problem.settings.progress.advance(rows.size)
            return out

        parts = map_threads(weigh, spans(targets.size, BATCH), targets.size * features.size / 16)
        return np.sum(parts, axis=0) / times.sum()

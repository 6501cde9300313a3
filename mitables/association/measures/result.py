"""The result of `association`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mitables.association.measures import words
from mitables.association.measures.catalogue import MEASURES, Estimates
from mitables.association.measures.crossing import Crossing
from mitables.association.measures.hypotheses import Outcome
from mitables.association.measures.pooled import POOLED
from mitables.association.measures.sampled import SampledCrossing, SurveyOutcome
from mitables.data.source import Origin
from mitables.results import Result
from mitables.simulated import with_errors
from mitables.summary import Summary
from mitables.tables.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Association(Result):
    """What `association` returns: measures in `tidy()`, and tests in `tests`.

    Attributes
    ----------
    level : float
        Of the intervals.
    alternative : str
        Of the tests that can be one-sided.

    Examples
    --------
    >>> import mitables as mt
    >>> ucb = mt.datasets.load("ucb")
    >>> measures = mt.association("Admit ~ Gender", ucb).tidy().set_index("term")
    >>> round(float(measures.loc["odds_ratio", "estimate"]), 2)
    1.84
    """

    level: float
    alternative: str
    _crossing: Crossing
    _outcomes: tuple[Outcome | SurveyOutcome, ...]
    _sampled: SampledCrossing | None = None

    @property
    def n(self) -> float:
        """The number of cases."""
        return self._crossing.triple.cells.n

    @property
    def origin(self) -> Origin:
        """How the cases were read."""
        return self._crossing.triple.cells.origin

    @property
    def table(self) -> Table:
        """The counts that the measures are of."""
        return Table(self._crossing.triple.cells)

    @property
    def tests(self) -> pd.DataFrame:
        """A row for each test, over all the strata, with the `method` behind its p-value."""
        tests = pd.DataFrame(self._outcomes).astype({"df": "Int64"})
        return with_errors(tests, [outcome.pvalue for outcome in self._outcomes])

    def tidy(self) -> pd.DataFrame:
        """A row for each measure. The `std_error` of a ratio is that of its log.

        With strata, the column `stratum` says whose a row is, or that it is "pooled".
        """
        return self._measures.copy()

    def summary(self) -> Summary:
        """The measures and tests, for people to read."""
        return words.summarise(self._crossing, self._measures, self.tests, self.level)

    def __repr__(self) -> str:
        figures = words.headline(self._crossing, self._measures, self.level)
        return f"<Association of {words.subject(self._crossing)}: {figures}>"

    def _in_words(self) -> str:
        return words.conclusion(self._crossing, self._measures, self.tests, self.level)

    @cached_property
    def _measures(self) -> pd.DataFrame:
        crossing = self._crossing
        frames = []
        for term, counts in crossing.tables.items():
            if self._sampled is not None:
                frames.append(_rows(term, self._sampled.measure(term, self.level)))
                continue
            distinct, copies = np.unique(counts, axis=0, return_inverse=True)
            found = MEASURES[term].of(distinct, self.level, crossing.are_cases)
            frames.append(_rows(term, found).iloc[copies.ravel()])
        if not crossing.is_stratified:
            return pd.concat(frames, ignore_index=True)
        labels = crossing.stratum_labels
        frames = [frame.assign(stratum=labels) for frame in frames]
        pooled = [self._pooled(term) for term in POOLED if crossing.is_fourfold]
        rows = pd.concat(pooled + frames, ignore_index=True)
        return rows[["term", "stratum", *Estimates._fields]]

    def _pooled(self, term: str) -> pd.DataFrame:
        found = POOLED[term](self._crossing.counts[None], self.level)
        if self._sampled is not None:
            found = self._sampled.pooled(term, self.level)
        elif not self._crossing.are_cases:
            found = Estimates.alone(found.estimate)
        return _rows(term, found).assign(stratum=words.POOLED_STRATUM)


def _rows(term: str, found: Estimates) -> pd.DataFrame:
    return pd.DataFrame({"term": term, **found._asdict()})

"""A sample whose cases lie in strata."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial

import numpy as np

from mitables.data.dataset import Dataset
from mitables.data.intervals import BinRule
from mitables.design.design import Design
from mitables.errors import DataError
from mitables.formula.syntax import parse
from mitables.kernels.jit import Array
from mitables.models.conditional.likelihood import ConditionalLikelihood, centred
from mitables.models.conditional.recursion import band_width
from mitables.models.held import HeldData
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.maximum import Family
from mitables.models.sample import Patterns, Sample
from mitables.results import survey_refusal
from mitables.summary import counted
from mitables.tables.cells import number_rows, sum_by

MOST_STATES = 200_000_000  # of one stratum's recursion, at eight bytes each
WIDEST_BAND = 40_000  # its square is the work for a pattern with large counts


@dataclass(frozen=True, eq=False)
class MatchedSample(Sample):
    """Its patterns are those within a stratum, in the order of the strata."""

    strata: Array = field(kw_only=True)  # a code for each row
    given: str = field(kw_only=True)  # what follows the | of a formula
    given_bins: Mapping[Hashable, BinRule] = field(kw_only=True, default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, held: HeldData | None = None) -> "MatchedSample":
        codes = [dataset.encoded.column(place) for place in dataset.query.given]
        strata, _ = number_rows(codes, dataset.source.length)
        given = str(parse(dataset.formula.text).given)
        names = [dataset.names[place] for place in dataset.query.given]
        bins = {name: rule for name, rule in dataset.bins.items() if name in names}
        return replace(cls.within(Sample.of(dataset, held), strata, given), given_bins=bins)

    @classmethod
    def within(cls, sample: Sample, strata: Array, given: str) -> "MatchedSample":
        parts = {each.name: getattr(sample, each.name) for each in fields(Sample)}
        return cls(**parts, strata=strata, given=given)

    @property
    def bins(self) -> dict[Hashable, BinRule]:
        return {**super().bins, **self.given_bins}

    @cached_property
    def patterns(self) -> Patterns:
        rows = self.rows
        used = np.flatnonzero(self.row_weights)
        offsets = [] if rows.offset is None else [rows.offset]
        columns = [values[used] for values in (self.strata, *rows.values, *offsets)]
        keys, example = number_rows(columns, used.size)
        order = np.argsort(self.strata[used[example]], kind="stable")
        of_row = np.full(rows.size, -1)
        of_row[used] = np.argsort(order)[keys]
        cells = 2 * of_row[used] + self.response.classes[used]
        counts = sum_by(cells, self.row_weights[used], 2 * order.size).reshape(-1, 2)
        return Patterns(rows.take(used[example[order]]), counts, of_row)

    @cached_property
    def starts(self) -> Array:
        """Each stratum's first pattern, and then the number of patterns."""
        of_row = self.patterns.of_row
        strata = np.empty(self.patterns.rows.size, self.strata.dtype)
        strata[of_row[of_row >= 0]] = self.strata[of_row >= 0]
        return np.append(np.unique(strata, return_index=True)[1], strata.size)

    @cached_property
    def totals(self) -> Array:
        """[stratum, class]."""
        return np.add.reduceat(self.patterns.counts, self.starts[:-1])

    @property
    def informative(self) -> Array:
        """For each stratum, whether it has both classes."""
        return self.totals.min(axis=1) > 0

    @property
    def family(self) -> Family:
        return partial(ConditionalLikelihood, starts=self.starts)

    def matrix(self, design: Design, family: Family = LogitLikelihood) -> Array:
        """Centred within strata, so that what they determine is aliased."""
        sizes = np.diff(self.starts)
        matrix = super().matrix(design)
        matrix -= np.repeat(matrix[self.starts[:-1]], sizes, axis=0)  # constants become exactly 0
        return centred(matrix, self.starts, np.repeat(self.informative, sizes))

    def check(self) -> None:
        """Refuse what has no conditional likelihood, or one that is out of reach."""
        name = self.response.name
        if self.survey is not None:
            raise survey_refusal("A conditional logit")
        if len(self.classes) > 2:
            raise DataError(
                f"A conditional logit needs a binary response, and {name!r} has "
                f"{len(self.classes)} classes. Keep the rows of two, or compare it with a level."
            )
        if (self.row_weights % 1).any():
            raise DataError(
                "A conditional logit counts the ways to choose each stratum's events, so it needs "
                f"whole counts, and those in {self.origin.freq!r} are not. Leave the weights out."
            )
        if not self.informative.any():
            raise DataError(
                f"No stratum of {self.given} has both classes of {name!r}, so there is nothing to "
                "compare. After the |, name the column that a case shares with its controls."
            )
        others, events = self.totals[self.informative].astype(float).T
        cases = events + others
        bands = np.vectorize(band_width)(events, cases)
        states = bands * np.diff(self.starts)[self.informative]
        if (too_large := (bands > WIDEST_BAND) | (states > MOST_STATES)).any():
            raise DataError(
                f"A stratum of {self.given} has {counted(cases[too_large].max(), 'case')}, too "
                "many to condition on. Strata so large can have coefficients: add them with + and "
                "C()."
            )

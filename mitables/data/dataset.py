"""A formula's variables, encoded once."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

from mitables.data.column import continuous_error, read_column
from mitables.data.encode import Encoded
from mitables.data.groups import Groups
from mitables.data.intervals import (
    BinRule,
    BinRules,
    binning_rules,
    fixed_intervals,
    numbers_to_bin,
)
from mitables.data.query import Query
from mitables.data.response import Response
from mitables.data.source import Origin, Source
from mitables.data.survey import Sampling, sampling_of
from mitables.formula.expressions import Variable
from mitables.formula.formula import Formula
from mitables.kernels.jit import Array


@dataclass(frozen=True, eq=False)
class Dataset:
    """Variables are known by their *place* in `encoded`, which follows `query.columns`."""

    query: Query
    source: Source  # the rows in use
    encoded: Encoded
    derived: tuple[Variable, ...]  # with what they learnt
    all_rows: Source  # before any was dropped or stacked, for bases to learn from

    @property
    def formula(self) -> Formula:
        return self.query.formula

    @property
    def weights(self) -> Array | None:
        return self.source.weights

    @property
    def origin(self) -> Origin:
        return self.source.origin

    @cached_property
    def survey(self) -> Sampling | None:
        """The design, on the rows in use. With one, `weights` add up to the number of cases."""
        sampling = self.query.sampling
        return None if sampling is None else sampling_of(self.source, sampling)

    @cached_property
    def names(self) -> list[Hashable]:
        return self.source.labels(self.query.columns)

    def variable(self, place: int) -> Variable:
        derived = self.query.derived_places(self.derived)
        return derived.get(place) or Variable.of_column(self.names[place])

    @cached_property
    def response(self) -> Response:
        scale = self.encoded.scales[0]
        if scale is None:
            raise continuous_error(self.names[0], self.encoded.continuous[0])
        return Response(self.names[0], self.encoded.column(0), scale)

    @property
    def bins(self) -> dict[Hashable, BinRule]:
        """What each binned variable was cut by, as `bins=` takes it."""
        scales = zip(self.names, self.encoded.scales, strict=True)
        return {name: scale.binning for name, scale in scales if scale and scale.binning}

    def rules(self, bins: BinRules, default: BinRule | None = None) -> dict[int, BinRule | None]:
        """The rule for each place to bin: those that are continuous, and any that `bins` names."""
        return binning_rules(bins, default, self.encoded, self.source.names, self.query.columns)

    def cut(self, place: int, rule: BinRule) -> None:
        """Bin one variable, in place, by a rule that does not look at the response."""
        name = self.names[place]
        if isinstance(rule, Groups):
            values = self.source.column(self.query.columns[place])
            codes, scale = read_column(name, values, as_levels=True)
            assert scale is not None
            self.encoded.put(place, *rule.apply(codes, scale))
        else:
            numbers = numbers_to_bin(name, self.encoded, place)
            intervals = fixed_intervals(
                name, numbers, self.weights, rule, self.encoded.clocks.get(place)
            )
            self.encoded.put(place, *intervals.apply(numbers))

    def take(self, rows: Array) -> "Dataset":
        """These rows, by number, as one case each."""
        encoded = self.encoded
        wide = {place: codes[rows] for place, codes in encoded.wide.items()}
        continuous = {place: numbers[rows] for place, numbers in encoded.continuous.items()}
        codes, scales = encoded.codes.take(rows, axis=1), list(encoded.scales)
        taken = Encoded(codes, scales, wide, continuous, dict(encoded.clocks))
        return replace(self, source=replace(self.source.keep(rows), weights=None), encoded=taken)

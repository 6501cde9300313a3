"""The forms in which a variable can enter a model, each as a formula writes it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mitables.data.frames import Coded
from mitables.data.intervals import Intervals, cut_between
from mitables.data.recoding import logical
from mitables.data.scale import Scale
from mitables.data.times import Clock
from mitables.design.bases import Curve, Levels, Line, NaturalSpline
from mitables.design.predictor import Numbers, Predictor
from mitables.errors import DataError
from mitables.formula.expressions import Constant, Transform, Variable
from mitables.kernels.jit import Array
from mitables.selection.model.bounds import Bounds, written

FEWEST_CASES = 10  # in a step, at a level of a scale, or for a column of a spline
SPLINE_DFS = (2, 3, 4, 6, 9, 13)  # each about half as rich again as the last
MOST_PLAIN_LABELS = 5  # so few are easier to read as levels than as a spline
LEAST_SKEW = 1.0  # the usual mark of a distribution that is highly skewed


@dataclass(frozen=True, eq=False)
class Feature:
    """A variable, as its distinct values. Those of a scale increase, and a missing one is last."""

    variable: Variable
    codes: Array  # each pattern's value
    totals: Array  # the cases at each value
    scale: Scale | None  # whose levels are the values, unless it is continuous
    numbers: Array | None  # None for a plain factor
    clock: Clock | None = None
    is_held: bool = False

    @cached_property
    def known(self) -> Array:
        """The numbers that are not missing."""
        assert self.numbers is not None
        return self.numbers[~np.isnan(self.numbers)]

    @property
    def column(self) -> Array | Coded:
        """Each pattern's value, as a frame would hold it."""
        if self.scale is not None:
            return Coded(self.codes, self.scale)
        assert self.numbers is not None
        return self.numbers[self.codes]

    @property
    def is_complete(self) -> bool:
        return self.known.size == self.totals.size

    @property
    def is_scored(self) -> bool:
        """Whether its numbers only stand for ordered labels."""
        return self.scale is not None and not self.scale.numeric

    @cached_property
    def bounds(self) -> Bounds:
        """Within which a curve takes its numbers, so that no wild value decides its shape."""
        if self.is_scored or self.clock is not None:
            return Bounds()
        return Bounds.of(self.known, self.totals[: self.known.size])

    @cached_property
    def as_number(self) -> Variable:
        if self.scale is None or self.scale.numeric:
            return self.bounds.around(self.variable)
        call = Transform("score", (self.variable.expression,)).with_options(
            levels=self.scale.known_levels, scores=tuple(self.known.tolist())
        )
        return Variable(f"score({self.variable.code})", call)

    @cached_property
    def simplest(self) -> "Form":
        if self.numbers is None:
            return self._levels()
        numbers = self.numbers.clip(self.bounds.low, self.bounds.high)
        line = Part(self, self.as_number, self.as_number.code, Line(), numbers)
        return Form((line,), line)

    @cached_property
    def levels(self) -> "Form | None":
        """A scale as a factor, if every level can stand alone."""
        if self.numbers is None or self.scale is None or self.known.size < 3:
            return None
        if self.totals[: self.known.size].min() < FEWEST_CASES:
            return None
        return replace(self._levels(), score=self.simplest.score)

    def _levels(self) -> "Form":
        assert self.scale is not None
        code = self.variable.code
        looks_numeric = self.scale.numeric or self.scale.labels_are_numbers
        label = f"C({code})" if looks_numeric else code
        part = Part(self, self.variable, label, self.scale, np.arange(self.totals.size))
        return Form((part,), part)


@dataclass(frozen=True, eq=False)
class Part:
    """A predictor that may enter. `values` has one entry for each value of its feature."""

    feature: Feature
    variable: Variable
    label: str
    coding: Curve | Scale
    values: Array

    @property
    def is_factor(self) -> bool:
        return isinstance(self.coding, Scale)

    def at(self, places: Array | slice) -> Array:
        """Its columns [column, value] at some of the feature's values."""
        values = self.values[places]
        if isinstance(self.coding, Scale):
            return Levels(self.coding, np.zeros(self.coding.size)).columns(values, False)
        missing = not self.feature.is_complete
        blank = np.zeros(len(self.coding.suffixes) + missing)
        return Numbers(self.coding, missing, blank).columns(values, False)

    @cached_property
    def table(self) -> Array:
        """Its columns at every value. Curves are standardised, to keep their products precise."""
        table = self.at(slice(None))
        if self.is_factor:
            return table
        shares = self.feature.totals / self.feature.totals.sum()
        centred = table - (table @ shares)[:, None]
        spread = np.sqrt(centred**2 @ shares)
        return centred / np.where(spread > 0, spread, 1)[:, None]

    @cached_property
    def columns(self) -> Array:
        """[column, pattern]."""
        return self.table.take(self.feature.codes, axis=1)

    def learn(self) -> tuple[Predictor, Array]:
        """The predictor, and its value in each pattern."""
        totals = self.feature.totals
        if isinstance(self.coding, Scale):
            predictor, values = Predictor.of_levels(
                self.variable, self.label, self.values, self.coding, totals
            )
        else:
            predictor, values = Predictor.of_numbers(
                self.variable, self.label, self.values, totals, self.coding
            )
        return predictor, values[self.feature.codes]


@dataclass(frozen=True, eq=False)
class Form:
    parts: tuple[Part, ...]  # the main one, and then any jumps
    score: Part  # the least that it can be crossed by, which its columns span
    cuts: tuple[float, ...] = ()  # that were searched for
    log_choices: float = 0.0  # of the places where they might have been

    @property
    def main(self) -> Part:
        return self.parts[0]

    @property
    def key(self) -> tuple[str, tuple[float, ...]]:
        return self.main.label, self.cuts

    @property
    def columns(self) -> Array:
        """[column, pattern]."""
        return np.vstack([part.columns for part in self.parts])

    def at(self, places: Array) -> Array:
        return np.vstack([part.at(places) for part in self.parts])


def logarithm(feature: Feature) -> Form | None:
    """Of a skewed amount. A floor gives it a value at zero, and on any later rows."""
    line = feature.simplest.main
    known = line.values[: feature.known.size]
    totals = feature.totals[: known.size]
    if feature.scale is not None or feature.clock is not None or known[0] < 0:
        return None
    centred = (known - np.average(known, weights=totals)) / known[-1]
    variance = np.average(centred**2, weights=totals)
    if np.average(centred**3, weights=totals) < LEAST_SKEW * variance**1.5:
        return None
    least = known[known > 0][0]
    floor = cut_between(least / 4, least * 3 / 4, slack=0.5)
    floored = Transform("pmax", (line.variable.expression, Constant(floor)))
    label = f"log(pmax({line.label}, {written(floor)}))"
    variable = Variable(label, Transform("log", (floored,)))
    values = np.log(np.maximum(line.values, floor))
    part = Part(feature, variable, label, Line(), values)
    return Form((part,), part)


def splines(feature: Feature, states_knots: bool) -> list[Form]:
    """The natural splines that its values can bear.

    The knots must be stated if a formula would learn them from other rows than these.
    """
    line = feature.simplest.main
    known = line.values[: feature.known.size]
    if feature.is_scored and known.size <= MOST_PLAIN_LABELS and feature.levels is not None:
        return []
    totals = feature.totals[: known.size]
    forms = []
    for df in SPLINE_DFS:
        if df > known.size // 2 or df * FEWEST_CASES > totals.sum():
            break
        try:
            curve = NaturalSpline.learn(line.label, known, totals, df)
        except DataError:  # too tied
            break
        if len(set(curve.knots)) < df - 1:
            break
        options = f"df = {df}"
        if states_knots:
            curve = _with_short_knots(curve)
            options = f"knots = {_listed(curve.knots)}, Boundary.knots = {_listed(curve.ends)}"
        part = replace(line, label=f"ns({line.label}, {options})", coding=curve)
        forms.append(Form((part,), line))
    return forms


def steps(feature: Feature, cuts: Sequence[float], log_choices: float) -> Form:
    assert feature.numbers is not None
    intervals = Intervals(tuple(cuts)).at_round_times(feature.known, feature.clock)
    codes, scale = intervals.apply(feature.numbers)
    part = Part(feature, feature.variable, feature.variable.code, scale, codes)
    return Form((part,), part, tuple(cuts), log_choices)


def with_jumps(curve: Form, cuts: Sequence[float], log_choices: float) -> Form:
    feature = curve.main.feature
    jumps = []
    for cut in cuts:
        label = f"I({feature.variable.code} > {written(cut)})"
        variable = Variable(label, Transform(">", (feature.variable.expression, Constant(cut))))
        above = logical((feature.known > cut).astype(float))
        jumps.append(Part(feature, variable, label, above.scale, above.codes))
    return Form((*curve.parts, *jumps), curve.score, tuple(cuts), log_choices)


def _with_short_knots(curve: NaturalSpline) -> NaturalSpline:
    low, high = curve.ends
    digits = 1 - math.floor(math.log10(np.diff([low, *curve.knots, high]).min()))
    knots = tuple(round(knot, digits) for knot in curve.knots)
    return NaturalSpline(knots, (round(low, digits), round(high, digits)))


def _listed(numbers: Sequence[float]) -> str:
    return f"c({', '.join(map(written, numbers))})"

"""Give each number the form that has the least penalised deviance, given the other terms."""

import math
from dataclasses import replace

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.progress import Progress
from mitables.selection.model import forms
from mitables.selection.model.cases import Cases
from mitables.selection.model.cuts import Grid, best_cuts
from mitables.selection.model.forms import Feature, Form
from mitables.selection.model.quadratic import Slope
from mitables.selection.model.sampled import design_effect, share_left
from mitables.selection.model.trial import Trial

AIC = 2.0
NOT_A_LINE = 2.0  # what a form with no more coefficients must gain, since a line is easier to read
CELLS = 100  # of a grid, so that a cut is placed to within 1% of the cases
FEWEST_CELLS = 25  # the lanes of a multinomial logit share the cells, down to this many
SWEEPS = 2  # the second sees each number beside the others' own forms
TRIES = 2  # refits for a number in a sweep: a quadratic can be wrong about which form is best


class Shapes:
    def __init__(self, cases: Cases, lanes: int) -> None:
        self._shapers = {
            place: _Shaper(feature, cases, lanes)
            for place, feature in enumerate(cases.features)
            if feature.numbers is not None and feature.known.size > 2
        }

    def chosen(self, trial: Trial, progress: Progress) -> Trial:
        for _ in range(SWEEPS):
            before = trial
            for place, shaper in progress.over("Choosing forms", self._shapers.items()):
                trial = shaper.improved(trial, place)
            if trial is before:
                break
        return trial

    def simplified(self, trial: Trial) -> Trial:
        """Go back to a line where a bend only stood in for an interaction."""
        for place, shaper in self._shapers.items():
            if any(place in places for places in trial.layout.crossings):
                trial = shaper.straightened(trial, place)
        return trial


class _Shaper:
    """A coefficient costs log(events), as in BIC, and a cut 2 log(its choices) besides.

    Where something is held in, the model is there to adjust. A curve that is missed would pass its
    effect to another variable, so there the coefficients of a curve cost only what AIC charges.
    """

    def __init__(self, feature: Feature, cases: Cases, lanes: int) -> None:
        self._feature = feature
        self._grid = Grid.of(feature, max(CELLS // lanes, FEWEST_CELLS))
        self._cells = self._grid.cell_of_value[feature.codes]
        self._step_price = lanes * max(math.log(max(cases.events, 1)), AIC)
        adjusts = any(each.is_held for each in cases.features)
        self._curve_price = lanes * AIC if adjusts else self._step_price
        states_knots = bool(cases.origin.dropped) or not cases.origin.are_cases
        self._log = forms.logarithm(feature)
        fixed = [feature.simplest, self._log, feature.levels, *forms.splines(feature, states_knots)]
        self._bases = {form: self._basis(form) for form in fixed if form is not None}
        self._tried = {feature.simplest.key}

    def improved(self, trial: Trial, place: int) -> Trial:
        present = trial.layout.forms[place]
        if trial.deviance < self._curve_price:
            return trial
        own, quadratic = trial.columns_of((place,)), trial.quadratic
        table = np.vstack([part.table[:, self._grid.middles] for part in present.parts])
        slope = quadratic.of_cells(self._cells, own, table.T @ quadratic.coefficients[own])
        if trial.cases.survey is not None:
            effect = max(design_effect(trial, form.columns) for form in self._bases)
            slope = replace(slope, score=slope.score / math.sqrt(effect))
        worth = {form: self._worth(form, slope) for form in self._bases}
        best = max(worth, key=worth.__getitem__)
        worth |= {form: self._worth(form, slope) for form in self._stepped(slope, best)}
        to_beat = self._worth(present, slope)
        offers = [f for f in worth if worth[f] > to_beat and f.key not in self._tried]
        for form in sorted(offers, key=worth.__getitem__, reverse=True)[:TRIES]:
            self._tried.add(form.key)
            other = trial.refitted(trial.layout.with_form(place, form))
            if other is None:
                continue
            # A pure step is a finding, and Firth's penalty gives a logit its estimate.
            has_penalty = trial.layout.family is LogitLikelihood and trial.cases.survey is None
            if other.separates_more_than(trial) and not (form.cuts and has_penalty):
                continue
            if _gain(trial, other, place) > self._price(form) - self._price(present):
                return other
        return trial

    def straightened(self, trial: Trial, place: int) -> Trial:
        present, line = trial.layout.forms[place], self._feature.simplest
        other = None if present is line else trial.refitted(trial.layout.with_form(place, line))
        if other is None or other.separates_more_than(trial):
            return trial
        return other if _gain(other, trial, place) < self._price(present) else trial

    def _stepped(self, slope: Slope, curve: Form) -> list[Form]:
        """The best steps alone, and the best jumps in the best curve."""
        feature, grid = self._feature, self._grid
        price = self._step_price + 2 * grid.log_choices
        found = []
        if not feature.is_held and not feature.is_scored:
            rest = slope if feature.is_complete else slope.given(np.eye(grid.middles.size)[-1:])
            if cuts := best_cuts(grid, rest, price, at_least_one=True):
                found.append(forms.steps(feature, cuts, len(cuts) * grid.log_choices))
        if feature.scale is None and feature.is_complete and feature.clock is None:
            rest = slope.given(self._bases[curve])
            if cuts := best_cuts(grid, rest, price, at_least_one=False):
                found.append(forms.with_jumps(curve, cuts, len(cuts) * grid.log_choices))
        return found

    def _worth(self, form: Form, slope: Slope) -> float:
        basis = self._bases[form] if form in self._bases else self._basis(form)
        return slope.along(basis).test.statistic - self._price(form)

    def _price(self, form: Form) -> float:
        """Beyond that of a line."""
        price = len(form.cuts) * self._step_price + 2 * form.log_choices
        if form.main.is_factor and form.cuts:
            return price - self._step_price + NOT_A_LINE
        if self._log is not None and form.main is self._log.main:
            return price + NOT_A_LINE
        known_columns = len(form.main.at(self._grid.middles[:1])) - (not self._feature.is_complete)
        return price + (known_columns - 1) * self._curve_price

    def _basis(self, form: Form) -> Array:
        """Its columns on the cells, each within ±1."""
        columns = form.at(self._grid.middles)
        columns = columns - columns.mean(axis=1, keepdims=True)
        reach = np.abs(columns).max(axis=1, keepdims=True)
        return columns / np.where(reach > 0, reach, 1)


def _gain(before: Trial, after: Trial, place: int) -> float:
    """The fall in deviance from one feature's new form, as far as any design bears it out."""
    gain = before.deviance - after.deviance
    if before.cases.survey is None:
        return gain
    return gain * share_left(before, after.layout.forms[place].columns)

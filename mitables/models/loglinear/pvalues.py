"""The p-value of a model's deviance, or of what a larger model takes off it.

Where χ² is wrong, tables are drawn given the sufficient margins if that can be done. Otherwise a
change has the score test, and the fit itself has tables drawn from it.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate
from mitables.inference.independence import WITHHELD
from mitables.inference.montecarlo import affordable_draws, simulated_log_pvalue
from mitables.inference.rao_scott import RAO_SCOTT, RaoScott
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.models.candidate import ModelTest
from mitables.models.changes import TOO_LARGE
from mitables.models.loglinear.conditional import no_interaction_log_pvalue
from mitables.models.loglinear.estimate import cell_deviances
from mitables.models.loglinear.layers import Layers
from mitables.models.loglinear.margins import MarginSystem
from mitables.models.loglinear.sampled import rao_scott_test
from mitables.models.loglinear.scores import is_affordable, score_test
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import Hierarchy
from mitables.simulated import pvalue_from_log

WORK_BUDGET = 3e7  # in cells visited
MOST_SHUFFLED_CASES = 50_000


class Tail(NamedTuple):
    log_pvalue: float
    method: str
    rao_scott: RaoScott | None = None

    @classmethod
    def of_draws(cls, log_pvalue: float | None, method: str = "simulated") -> "Tail":
        return cls(0.0, "untestable") if log_pvalue is None else cls(log_pvalue, method)


def needs_simulation(problem: TableModel, method: str) -> bool:
    fit = problem.estimate
    if method == "chi2" or not problem.whole or fit.df == 0:
        return False
    return method == "simulate" or not fit.chi2_is_accurate


def goodness_of_fit(problem: TableModel, method: str, seed: int) -> Tail:
    fit = problem.estimate
    if not problem.whole:
        return _of_weights(problem, None, fit.df)
    if not needs_simulation(problem, method):
        return _textbook(fit.deviance, fit.df)
    if sides := _three_sides(problem):
        layers = Layers.of(problem.cells, *sides)
        fitted = layers.spread(layers.fit(layers.design(associated=True)).fitted)
        return Tail.of_draws(no_interaction_log_pvalue(layers.counts, fitted, fit.deviance, seed))
    return _simulate(problem, None, fit.deviance, seed)


def compare(smaller: TableModel, larger: TableModel, method: str, seed: int) -> ModelTest:
    """The fall in deviance, on the rank that `larger` adds on the facial set of `smaller`."""
    small, large = smaller.estimate, larger.estimate
    same_face = np.array_equal(small.face, large.face)
    if larger.model.margins == (tuple(range(len(larger.shape))),):
        df = small.df
    else:
        df = (large.rank if same_face else larger.design.rank(small.face)) - small.rank
    deviance = max(small.deviance - large.deviance, 0.0) if df else 0.0
    if df == small.df:
        tail = goodness_of_fit(smaller, method, seed)
    elif not smaller.whole:
        tail = _of_weights(smaller, larger, df)
    elif method == "chi2" or df == 0:
        tail = _textbook(deviance, df)
    else:
        added = _added(smaller, larger)
        if method == "auto" and _chi2_suits_change(smaller, added, df):
            return ModelTest.by_chi2(deviance, df)
        if _is_conditional(smaller):
            tail = _simulate(smaller, larger, deviance, seed)
        elif is_affordable(smaller, added):
            return score_test(smaller, added, deviance, df)
        else:
            return ModelTest.without_pvalue(deviance, df, TOO_LARGE)
    if tail.method == "untestable":
        return ModelTest.without_pvalue(deviance, df)
    return ModelTest(deviance, df, pvalue_from_log(tail.log_pvalue), tail.method)


def _of_weights(smaller: TableModel, larger: TableModel | None, df: int) -> Tail:
    if smaller.survey is None:
        return Tail(math.nan, WITHHELD)
    test = rao_scott_test(smaller, larger, df)
    return Tail(test.log_pvalue, RAO_SCOTT, test) if test else Tail(0.0, "untestable")


def _textbook(deviance: float, df: int) -> Tail:
    return Tail(float(chi2_log_tail(deviance, df)), "chi2" if df else "untestable")


def _added(smaller: TableModel, larger: TableModel) -> MarginSystem:
    terms = [term for term in larger.model.generators if term not in smaller.model]
    return larger.with_model(Hierarchy.of(larger.model.axes, terms)).design


def _chi2_suits_change(smaller: TableModel, added: MarginSystem, df: int) -> bool:
    """A difference of deviances depends on the larger model's margins, not on the cells."""
    new, shared = (
        ExpectedCounts.of(design.totals(smaller.estimate.fitted)[1])
        for design in (added, smaller.design)
    )
    return chi2_is_accurate(new, df, nuisance=shared)


def _is_conditional(null: TableModel) -> bool:
    """Whether tables can be drawn with the model's own margins, by shuffling the cases."""
    covered = len({axis for margin in null.model.margins for axis in margin}) == len(null.shape)
    few_cases = null.n <= max(MOST_SHUFFLED_CASES, 10 * null.counts.size)
    return bool(null.closed_form) and covered and few_cases


def _three_sides(problem: TableModel) -> list[list[int]] | None:
    """X, Y and the largest, Z, if the model is [XY][XZ][YZ] for three sets of variables."""
    margins, axes = problem.model.margins, range(len(problem.shape))
    if not (problem.uniform and problem.model.plain and len(margins) == 3):
        return None
    sides = [[axis for axis in axes if axis not in margin] for margin in margins]
    if sorted(axis for side in sides for axis in side) != list(axes):
        return None
    return sorted(sides, key=lambda side: math.prod(problem.shape[axis] for axis in side))


def _simulate(null: TableModel, larger: TableModel | None, deviance: float, seed: int) -> Tail:
    rng, fit = np.random.default_rng(seed), null.estimate
    conditional = _is_conditional(null)
    usual = _poisson_deviances(fit.fitted).sum()

    def statistic(counts: Array) -> float:
        fitted = fit.fitted if conditional else null.refit(counts)
        value = cell_deviances(counts, fitted).sum()
        if larger is not None:
            return value - cell_deviances(counts, larger.refit(counts)).sum()
        if conditional:
            return value
        # Drawn tables are sparser than the observed one, so their G² varies less.
        own = _poisson_deviances(fitted).sum()
        return (value - own + _taken_up(null, fitted)) * math.sqrt(usual / own)

    def gaps() -> Iterator[float]:
        observed, shares = statistic(fit.counts), fit.fitted / fit.fitted.sum()
        while True:
            drawn = _shuffled(null, rng) if conditional else rng.multinomial(int(null.n), shares)
            yield statistic(drawn.astype(float)) - observed

    work = 10_000 + 10 * fit.counts.size + conditional * 10 * null.n * len(null.model.margins)
    for problem in (null, larger):
        if problem is not None and not problem.closed_form:
            work += problem.design.sweep_work * 3
    most = affordable_draws(work / WORK_BUDGET, least=199)
    tail = simulated_log_pvalue(gaps(), most, deviance, null.n)
    return Tail.of_draws(tail, "simulated" if conditional else "bootstrap")


def _shuffled(problem: TableModel, rng: np.random.Generator) -> Array:
    """A table with a decomposable model's margins: each is shuffled within what it shares."""
    cells = problem.cells
    cases = cells.codes.repeat(cells.counts, axis=1)
    drawn = cases.copy()
    for margin, shared in (problem.closed_form or [])[1:]:
        order = rng.permutation(cases.shape[1])
        places = np.arange(order.size)
        if shared:
            order = order[np.lexsort(cases[list(shared)][:, order])]
            places = np.lexsort(drawn[list(shared)])
        for axis in margin:
            drawn[axis, places] = cases[axis, order]
    keys = np.ravel_multi_index(tuple(drawn), problem.shape)
    return np.bincount(keys, minlength=problem.counts.size)


def _taken_up(problem: TableModel, fitted: Array) -> float:
    """Roughly what the parameters take off the mean of the cells' own deviances.

    In a sparse table G² depends mostly on the fit. Less its mean, it is nearly a pivot.
    """
    margins = problem.design.totals(fitted)[1]
    return float(_poisson_deviances(margins).mean() * problem.nominal_rank)


def _poisson_deviances(means: Array) -> Array:
    return np.interp(np.log(np.maximum(means, 1e-300)), *_poisson_deviance_table())


@cache
def _poisson_deviance_table() -> tuple[Array, Array]:
    logs, counts = np.linspace(-25, 5, 1_201)[:, None], np.arange(300.0)
    chances = np.exp(counts * logs - np.exp(logs) - gammaln(counts + 1))
    return logs[:, 0], 2 * (chances * (xlogy(counts, counts) - counts * logs)).sum(axis=1)

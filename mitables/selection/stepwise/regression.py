"""The response's logit on some members, with the finer values of those that were binned.

Features are tested by regressing them on the same design and comparing the residuals: a score
test, which is right if either regression is.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from mitables.design.design import products
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.kernels.partial import normal_score
from mitables.models.columns import Columns
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.newton import maximise
from mitables.selection.counting.memory import Counter
from mitables.selection.problem import RESPONSE, FinerColumn

MOST_DUMMIES = 64  # a column with more levels is adjusted for by the strata alone
MOST_CROSSED_LEVELS = 10
MOST_PRODUCTS = 8
PRODUCT_LOG_LEVEL = np.log(0.01)
RIDGE = 0.05  # keeps the fit finite under separation or aliasing

# From the features to use, and each cell's group if they may act apart in each, to a log p-value.
Test = Callable[[slice, Array | None], float]


class _Contrast(NamedTuple):
    """One class against the commoner ones. Such logits are independent, so their tests add."""

    event: int
    others: Array
    fitted: Array
    projection: Array  # the inverse of the weighted cross-product of the design


class Regression:
    """Main effects, with a spline and steps for each binned number."""

    def __init__(
        self, counter: Counter, given: Sequence[int], finer: Mapping[int, FinerColumn]
    ) -> None:
        binned = {i: finer[column] for i, column in enumerate(given) if column in finer}
        columns = [*given, *(each.column for each in binned.values())]
        self.strata = counter.stratify(RESPONSE, columns, mixed_only=False)
        cells, cases = self.strata.cells, self.strata.totals.sum(axis=0)
        self.cells, self.sizes = cells[: len(given)], counter.sizes[list(given)]

        self._numbers: dict[int, Array] = {}  # standardised, by place among the given
        bases, knots = [], round(cases.sum() ** 0.2) + 2
        for codes, size, place in zip(
            cells, counter.sizes[columns], [*[-1] * len(given), *binned], strict=True
        ):
            if place >= 0 and (values := binned[place].values) is not None:
                spline = _spline(values, np.bincount(codes, cases, size), knots)
                steps = np.arange(size)[:, None] >= np.array(binned[place].steps)
                bases.append((codes, np.hstack([spline, steps])))
                self._numbers[place] = _standardised(values[codes], cases)
            elif size <= MOST_DUMMIES:
                bases.append((codes, np.eye(size)[:, 1:]))
        edges = np.cumsum([1, *(basis.shape[1] for _, basis in bases)])
        design = np.ones((edges[-1], cases.size))
        for (codes, basis), start, stop in zip(bases, edges, edges[1:], strict=False):
            basis.T.take(codes, axis=1, out=design[start:stop], mode="clip")
        self._fit(design.T)

    def add_products(self) -> None:
        """Add the clearest interactions of the binned numbers, which a proxy could stand in for."""
        if not self._numbers:
            return
        crossed = {
            i: self._dummies(i) for i, n in enumerate(self.sizes) if n <= MOST_CROSSED_LEVELS
        }
        crossed |= {i: numbers[:, None] for i, numbers in self._numbers.items()}

        def product(pair: tuple[int, int]) -> Array:
            return products([crossed[i].T for i in pair], len(self._design)).T

        pairs = [pair for pair in combinations(sorted(crossed), 2) if self._numbers.keys() & pair]
        logs = {pair: self._cell_log_pvalue(product(pair)) for pair in pairs}
        clearest = sorted(pairs, key=logs.__getitem__)[:MOST_PRODUCTS]
        if needed := [product(pair) for pair in clearest if logs[pair] < PRODUCT_LOG_LEVEL]:
            self._fit(np.hstack([self._design, *needed]))

    def term_log_pvalue(self, term: Sequence[int]) -> float:
        """Test the interaction of the given columns at these places, as they were binned."""
        dummies = [self._dummies(i).T for i in term]
        return self._cell_log_pvalue(products(dummies, len(self._design)).T)

    def test_of(self, counts: Array, features: Array) -> Test:
        """For a column with counts [level, class, cell] and `features` [level, feature]."""
        parts = []
        for contrast in self._contrasts:
            residuals, weights = _residuals(counts, contrast)
            expected = self._project(weights.T @ features, contrast)
            level, cell = occupied = np.nonzero(counts.any(axis=1))
            x = features[level] - expected[cell]
            parts.append((x, residuals[occupied], weights[occupied], contrast.fitted[cell], cell))

        def test(used: slice, groups: Array | None) -> float:
            return _log_tail(
                [
                    _score(x[:, used], e, w, fitted, None if groups is None else groups[cell])
                    for x, e, w, fitted, cell in parts
                ]
            )

        return test

    def _cell_log_pvalue(self, features: Array) -> float:
        scores = []
        for contrast in self._contrasts:
            residuals, weights = (a[0] for a in _residuals(self.strata.totals[None], contrast))
            x = features - self._project(features * weights[:, None], contrast)
            scores.append(_score(x, residuals, weights, contrast.fitted, None))
        return _log_tail(scores)

    def _project(self, weighted: Array, contrast: _Contrast) -> Array:
        return self._design @ (contrast.projection @ (self._design.T @ weighted))

    def _dummies(self, place: int) -> Array:
        return np.eye(self.sizes[place])[self.cells[place], 1:]

    def _fit(self, design: Array) -> None:
        totals, self._design, self._contrasts = self.strata.totals, design, []
        order = [c for c in np.argsort(totals.sum(axis=1), kind="stable") if totals[c].any()]
        for i, event in enumerate(order[:-1]):
            others = np.array(order[i + 1 :])
            counts = np.column_stack([totals[others].sum(axis=0), totals[event]]).astype(float)
            likelihood = LogitLikelihood(Columns.of(design), counts, ridge=RIDGE)
            point = maximise(likelihood.at(likelihood.start()), tolerance=1e-4)
            projection = np.linalg.pinv(point.information, 1e-11, hermitian=True)
            self._contrasts.append(_Contrast(event, others, point.fitted[:, 1], projection))


def _residuals(counts: Array, contrast: _Contrast) -> tuple[Array, Array]:
    """The response's residuals and their variances, [level, cell]."""
    events = counts[:, contrast.event]
    trials = events + counts[:, contrast.others].sum(axis=1)
    return events - trials * contrast.fitted, trials * (contrast.fitted * (1 - contrast.fitted))


def _log_tail(scores: list[tuple[float, int]]) -> float:
    return float(chi2_log_tail(*np.sum([(0, 0), *scores], axis=0)))


def _score(
    features: Array, residuals: Array, weights: Array, fitted: Array, groups: Array | None
) -> tuple[float, int]:
    """The score statistic and its df, for the features' effects within each group."""
    parts: list[Any] = [slice(None)]
    if groups is not None:
        order = np.argsort(groups, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    statistic, df, skews = 0.0, 0, 1 - 2 * fitted
    for rows in parts:
        x, weight, skew = features[rows], weights[rows], skews[rows]
        variances, directions = np.linalg.eigh(x.T @ (x * weight[:, None]))
        # A direction with the variance of a fraction of one event has no normal score.
        usable = variances > max(0.02, 1e-9 * variances.max(initial=0))
        x = x @ directions[:, usable]
        cubes = x * x * x
        sums = residuals[rows] @ x, variances[usable], weight * skew @ cubes
        fourths = weight * skew * skew @ (cubes * x)
        statistic += sum(normal_score(*each) ** 2 for each in zip(*sums, fourths, strict=True))
        df += fourths.size
    return statistic, df


def _spline(values: Array, cases: Array, knots: int) -> Array:
    """A piecewise-linear basis [code, knot], with knots at quantiles. Missing gets zeros."""
    finite = np.flatnonzero(np.isfinite(values))
    if finite.size < 2:
        return np.empty((values.size, 0))
    running = np.cumsum(cases[finite])
    places = np.searchsorted(running, np.linspace(0, running[-1], knots)).clip(max=finite.size - 1)
    at = np.unique(values[finite[places]])
    return np.nan_to_num(np.column_stack([np.interp(values, at, hat) for hat in np.eye(at.size)]))


def _standardised(values: Array, cases: Array) -> Array:
    known = np.abs(values) < 1e150
    if not known.any():
        return np.zeros(values.size)
    centred = np.where(known, values - np.average(values[known], weights=cases[known]), 0)
    return centred / (np.sqrt(np.average(centred**2, weights=cases)) or 1)

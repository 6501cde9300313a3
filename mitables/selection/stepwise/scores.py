"""Score tests of offers in the members' model, which hold far into the tail."""

import math
from collections.abc import Sequence
from copy import copy
from functools import partial
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array, spans
from mitables.kernels.partial import normal_score
from mitables.kernels.screening import LEAST_VARIANCE
from mitables.models.likelihood import Cholesky
from mitables.selection.counting.batch import Sums
from mitables.selection.stepwise.matrix import gram
from mitables.selection.stepwise.model import Model, SplitLogit, fits
from mitables.selection.stepwise.shapes import Offer
from mitables.selection.stepwise.splits import SplitRows
from mitables.selection.stepwise.survey import cluster_totals, design_share
from mitables.selection.stepwise.terms import Regressors, width_of

ALIASED = 1e-7  # added to the information, so that a projection ignores what it lacks
# A split whose coefficients have used up its cases adds df to a test, and no evidence. It is left
# out once its scores count for this many times less than another split's.
SPENT = 3
CONTRASTS_AT_ONCE = 32  # whose values on a batch stay near the cache


class Evidence(NamedTuple):
    """One χ² test of an offer."""

    offer: Offer
    statistic: float
    df: int
    log_pvalue: float
    is_guarded: bool = False  # whether it allows for what the members can predict of the column

    @classmethod
    def of(cls, offer: Offer, statistic: float, df: int) -> "Evidence":
        return cls(offer, statistic, df, float(chi2_log_tail(statistic, df)))

    @property
    def log_paid(self) -> float:
        """What is held against the level."""
        return min(self.log_pvalue + self.offer.log_cost, 0.0)

    @property
    def rank(self) -> tuple[float, int]:
        """Less is stronger, and ties go to the earlier column."""
        return float(f"{self.log_pvalue + self.offer.log_cost:.6g}"), self.offer.column

    def scaled(self, share: float) -> "Evidence":
        return self if share >= 1 else Evidence.of(self.offer, self.statistic * share, self.df)


class Directions(NamedTuple):
    """Uncorrelated combinations of an offer's regressors."""

    vectors: Array  # [split, regressor, direction]
    scores: Array  # [split, direction], or summed over the splits if the offer is pooled
    variances: Array  # the same; infinite where there is too little to test

    @property
    def statistic(self) -> float:
        return float((self.scores**2 / self.variances).sum())

    @property
    def df(self) -> int:
        return int(np.isfinite(self.variances).sum())


class Scores:
    """The scores of some offers and their covariance, given the model and any `adjusters`."""

    def __init__(
        self,
        model: Model,
        offers: Sequence[Offer],
        adjusters: Sequence[Regressors] = (),
        tested: Sequence[Sequence[Regressors]] = (),
    ) -> None:
        """What is `tested` of each offer is its terms, unless stated."""
        tested = tested or [offer.terms for offer in offers]
        self._model, self.offers = model, offers
        further = [*adjusters, *chain.from_iterable(tested)]
        known = model.width + width_of(adjusters)
        ends = list(accumulate(map(width_of, tested)))
        self._spans = list(map(slice, [0, *ends], ends))
        work = partial(_moments, model.logits)
        self._rows = model.rows_with(further)
        scores, grams, sizes = self._rows.total(work, (known + ends[-1]) ** 2 / 16)
        self._projections = np.empty((len(grams), ends[-1], known))
        self._inflation = np.empty(len(grams))
        for split, own in enumerate(grams):
            information = own[:known, :known]
            factor = Cholesky.of(information + ALIASED * np.eye(known))
            self._projections[split] = factor.solve(own[:known, known:]).T
            self._inflation[split] = _inflation(information, *sizes[split])
        self._is_spent = self._inflation > SPENT * self._inflation.min()
        self._scores = scores[:, known:] - (self._projections @ scores[:, :known, None])[..., 0]
        self._covariance = grams[:, known:, known:] - self._projections @ grams[:, :known, known:]

    def directions(self, place: int) -> Directions:
        span, shares = self._spans[place], self._model.shares
        scores = self._scores[:, span]
        covariance = self._covariance[:, span, span] * self._inflation[:, None, None]
        if self._is_spent.any():
            scores = scores * ~self._is_spent[:, None]
            covariance[self._is_spent] = 0
        if self.offers[place].pooled:
            scores = (shares @ scores)[None]
            covariance = (shares[:, None, None] ** 2 * covariance).sum(axis=0, keepdims=True)
        if scores.shape[1] == 1:
            variances, vectors = covariance[:, 0], np.ones(covariance.shape)
        else:
            variances, vectors = np.linalg.eigh(covariance)
            scores = (scores[:, None] @ vectors)[:, 0]
        return Directions(vectors, scores, np.where(variances > LEAST_VARIANCE, variances, np.inf))

    def plain(self) -> list[Evidence]:
        """By χ² alone, which is too liberal where events or levels are rare."""
        found = [self.directions(place) for place in range(len(self.offers))]
        return _tests(self.offers, [each.statistic for each in found], found)

    def calibrated(self, places: Sequence[int]) -> list[Evidence]:
        """Each direction's score is made normal by its skew, where that weakens the evidence."""
        model, found = self._model, [self.directions(place) for place in places]
        ends = list(accumulate(each.vectors.shape[2] for each in found))
        runs = list(map(slice, [0, *ends], ends))
        vectors = np.zeros((len(model.logits), ends[-1], self._scores.shape[1]))
        for place, directions, run in zip(places, found, runs, strict=True):
            vectors[:, run, self._spans[place]] = directions.vectors.transpose(0, 2, 1)
        vectors[self._is_spent] = 0
        contrasts = np.concatenate([-vectors @ self._projections, vectors], axis=2)
        work = partial(_cumulants, model.logits, contrasts)
        cumulants = self._rows.total(work, contrasts[0].size / 8)
        statistics = []
        for place, directions, run in zip(places, found, runs, strict=True):
            thirds, fourths = (each[:, run] for each in cumulants)
            if self.offers[place].pooled:
                thirds, fourths = model.shares**3 @ thirds, model.shares**4 @ fourths
            figures = (
                x.ravel().tolist()
                for x in (directions.scores, directions.variances, thirds, fourths)
            )
            normal = sum(
                normal_score(score, variance, third, fourth) ** 2
                for score, variance, third, fourth in zip(*figures, strict=True)
                if variance < math.inf
            )
            statistics.append(min(normal, directions.statistic))
        if model.survey is not None:
            (totals,) = self._rows.total(partial(cluster_totals, model, contrasts), 0)
            for i, (place, directions, run) in enumerate(zip(places, found, runs, strict=True)):
                own = totals[:, :, run]
                own = model.shares @ own if self.offers[place].pooled else own
                tested = own.reshape(len(own), -1)[:, np.isfinite(directions.variances).ravel()]
                statistics[i] *= design_share(tested, statistics[i])
        return _tests([self.offers[place] for place in places], statistics, found)

    def estimates(self, place: int) -> Array:
        """An offer's coefficients after one step, [split, regressor]."""
        found = self.directions(place)
        return (found.vectors @ (found.scores / found.variances)[..., None])[..., 0]

    def given(self, place: int) -> "Scores":
        """The scores of the other offers, as they would be if this one were in the model."""
        span, after = self._spans[place], copy(self)
        own = self._covariance[:, span, span] + ALIASED * np.eye(span.stop - span.start)
        slopes = np.linalg.solve(own, self._covariance[:, span]).transpose(0, 2, 1)
        after._scores = self._scores - (slopes @ self._scores[:, span, None])[..., 0]
        after._covariance = self._covariance - slopes @ self._covariance[:, span]
        return after


def _tests(
    offers: Sequence[Offer], statistics: Sequence[float], directions: Sequence[Directions]
) -> list[Evidence]:
    dfs = [each.df for each in directions]
    logs = chi2_log_tail(np.array(statistics), np.array(dfs)).tolist()
    return list(map(Evidence, offers, statistics, dfs, logs))


def _inflation(information: Array, variances: float, squares: float) -> float:
    """n / (n − p), as in a t test, with the effective numbers of cases and of coefficients."""
    cases = max(variances**2 / max(squares, 1e-300), 1e-300)
    eye = np.eye(len(information))
    coefficients = len(information) - LEAST_VARIANCE * np.trace(
        Cholesky.of(information + LEAST_VARIANCE * eye).solve(eye)
    )
    return cases / max(cases - coefficients, 1e-3 * cases)


def _moments(logits: Sequence[SplitLogit], rows: Sequence[SplitRows]) -> Sums:
    """By split: each regressor's score, their information, and the variances' first two sums."""
    found = []
    for fitted in fits(logits, rows):
        variances = fitted.variances
        sizes = variances.sum(), variances @ (variances / fitted.outcomes.batch.weights)
        found.append((fitted.design @ fitted.residuals, gram(fitted.design, variances), sizes))
    return [np.array(each) for each in zip(*found, strict=True)]


def _cumulants(logits: Sequence[SplitLogit], contrasts: Array, rows: Sequence[SplitRows]) -> Sums:
    """By split: the third cumulant of each contrast's score, and a bound on the fourth."""
    thirds, fourths = np.empty((2, *contrasts.shape[:2]))
    for split, fitted in enumerate(fits(logits, rows)):
        skews = fitted.chances[:, 0] - fitted.chances[:, 1]
        third_weights = fitted.variances * skews
        for some in spans(contrasts.shape[1], CONTRASTS_AT_ONCE):
            values = contrasts[split, some] @ fitted.design
            powers = values * values
            powers *= values
            thirds[split, some] = powers @ third_weights
            powers *= values
            fourths[split, some] = powers @ (third_weights * skews)
    return thirds, fourths

"""A regression under a survey design: its linearised covariance, and its tests of terms."""

from functools import singledispatch

import numpy as np

from mitables.inference.few_clusters import RegressionLeverage
from mitables.inference.rao_scott import RaoScott, has_variance, where_estimable
from mitables.kernels.jit import Array, serial_blas
from mitables.models.likelihood import Cholesky, Point
from mitables.models.logit.likelihood import LogitPoint
from mitables.models.maximum import Maximum
from mitables.models.ordinal.likelihood import CumulativePoint
from mitables.models.sample import Sample
from mitables.models.score import LEAST_VARIANCE, ROUNDING
from mitables.models.unbounded import finite_covariance


@serial_blas
def coefficient_covariance(sample: Sample, maximum: Maximum, point: Point) -> Array:
    """As `Maximum.covariance_at`, for whatever the weights are. Mere amounts give all NaN."""
    covariance = maximum.covariance_at(point)
    if sample.survey is None:
        return covariance if sample.origin.are_cases else np.full_like(covariance, np.nan)
    influence = point.factor.solve(maximum.contrasts.T)
    kept = ~np.isnan(maximum.coefficients)
    linearised = _linearised(sample, point, influence)
    covariance[np.ix_(kept, kept)] = where_estimable(linearised, np.diag(covariance)[kept])
    return finite_covariance(maximum, covariance)


@serial_blas
def score_covariance(sample: Sample, point: Point) -> Array:
    """The design's, on the fit's own basis."""
    return _linearised(sample, point, np.eye(point.coefficients.size))


@serial_blas
def nested_test(
    inner: Sample, smaller: Maximum, outer: Sample, larger: Maximum, df: int
) -> RaoScott | None:
    """The fall in deviance over the design effects of what `larger` adds, on the same rows.

    The effects are those at the larger fit, unless it is at infinity, where it has none.
    """
    assert outer.survey is not None
    used = np.flatnonzero(outer.row_weights)
    within = np.empty(len(outer.patterns.counts), np.int64)
    within[outer.patterns.of_row[used]] = inner.patterns.of_row[used]
    old, new = smaller.point.likelihood, larger.point.likelihood
    both = np.hstack([old.columns.values[within], new.columns.values])
    offset = None if old.offset is None else old.offset[within]
    joint = Maximum.of(both, new.counts, offset, family=type(new), near=larger)
    likelihood = joint.point.likelihood
    is_old = likelihood.owners(likelihood.columns.width) < old.columns.width
    deviance = max(smaller.deviance - larger.deviance, 0.0)
    if larger.infinite.any():
        start = np.zeros(is_old.size)
        start[is_old] = smaller.point.coefficients
        null = likelihood.at(np.linalg.solve(joint.contrasts, start))
        return RaoScott.of(deviance, df, _effects_at_null(outer, null, is_old), outer.survey.df)
    added = _added_directions(joint.point, is_old)
    effects = _linearised(outer, joint.point, added)
    if not has_variance(effects):
        return None
    return RaoScott.of(deviance, df, effects, leverage(outer, joint.point).joint(added))


@serial_blas
def leverage(sample: Sample, point: Point) -> RegressionLeverage:
    survey, weights, of_row = sample.survey, sample.row_weights, sample.patterns.of_row
    assert survey is not None
    patterns = np.arange(len(point.fitted))
    scores = [
        _case_scores(point, patterns, np.full(patterns.size, each)) * np.sqrt(chances)[:, None]
        for each, chances in enumerate(point.fitted.T)
    ]
    once = survey.by_cell(of_row, weights, patterns.size)
    twice = survey.by_cell(of_row, weights * survey.case_weights(weights), patterns.size)
    return RegressionLeverage.of(survey, once, twice, np.stack(scores, axis=1))


def _effects_at_null(sample: Sample, null: Point, is_old: Array) -> Array:
    """Cases that are all alike show none of their variance, but their weights show some."""
    assert sample.survey is not None
    effects = _linearised(sample, null, _added_directions(null, is_old))
    if not has_variance(effects):
        return effects
    weights = sample.row_weights
    least = np.average(sample.survey.case_weights(weights), weights=weights)
    return effects * max(least * len(effects) / np.trace(effects), 1)


def _added_directions(point: Point, is_old: Array) -> Array:
    """[coefficient, direction]: the new scores given the old, whitened for independent cases."""
    scales = point.likelihood.scales
    information = point.information / np.outer(scales, scales)
    own, cross = information[np.ix_(~is_old, ~is_old)], information[np.ix_(is_old, ~is_old)]
    efficient = np.eye(is_old.size)[:, ~is_old]
    efficient[is_old] = -Cholesky.of(information[np.ix_(is_old, is_old)]).solve(cross)
    variances, directions = np.linalg.eigh(own + cross.T @ efficient[is_old])
    usable = variances > LEAST_VARIANCE + ROUNDING * own.max(initial=0)
    whitened = efficient @ directions[:, usable] / np.sqrt(variances[usable])
    return whitened / scales[:, None]


def _linearised(sample: Sample, point: Point, combinations: Array) -> Array:
    """The design's covariance of these combinations [coefficient, combination] of the score."""
    assert sample.survey is not None
    scores = _case_scores(point, sample.patterns.of_row, sample.response.classes)
    weights = sample.row_weights[:, None]
    totals = sample.survey.totals(np.where(weights > 0, weights * scores, 0))
    return sample.survey.covariance(totals @ combinations)


@singledispatch
def _case_scores(point: Point, patterns: Array, classes: Array) -> Array:
    """[row, coefficient]: the gradient for one case of each row's pattern and class."""
    raise TypeError(type(point))


@_case_scores.register
def _of_logit(point: LogitPoint, patterns: Array, classes: Array) -> Array:
    fitted, columns = point.fitted[patterns], point.likelihood.columns.values[patterns]
    residuals = (classes[:, None] == np.arange(fitted.shape[1])) - fitted
    return (residuals[:, 1:, None] * columns[:, None, :]).reshape(classes.size, -1)


@_case_scores.register
def _of_ordinal(point: CumulativePoint, patterns: Array, classes: Array) -> Array:
    return point.case_scores(patterns, classes)

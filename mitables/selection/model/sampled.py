"""How much of the evidence for more columns is left, once a sampling design is allowed for."""

import numpy as np

from mitables.kernels.jit import Array
from mitables.selection.model.quadratic import Quadratic
from mitables.selection.model.trial import Trial
from mitables.selection.stepwise.survey import design_share


def share_left(trial: Trial, block: Array) -> float:
    """Of a χ² for adding these columns [column, pattern], by the design's own score test."""
    if trial.cases.survey is None:
        return 1.0
    totals = _cluster_totals(trial, block)
    scores = totals.sum(axis=0)
    return design_share(totals, float(scores @ scores))


def design_effect(trial: Trial, block: Array) -> float:
    """The mean of those of adding these columns, and at least 1."""
    if trial.cases.survey is None or not len(block):
        return 1.0
    effects = trial.cases.survey.covariance(_cluster_totals(trial, block))
    return max(float(np.trace(effects)) / max(len(effects), 1), 1.0)


def _cluster_totals(trial: Trial, block: Array) -> Array:
    """[cluster, direction]."""
    cases, quadratic = trial.cases, trial.quadratic
    assert cases.survey is not None
    assert cases.weights is not None
    assert isinstance(quadratic, Quadratic)
    scores = quadratic.case_scores(block, cases.pattern_of_row, cases.response.classes)
    return cases.survey.totals(cases.weights[:, None] * scores)

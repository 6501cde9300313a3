"""How well probabilities [pattern, class] classify the counts [pattern, class]."""

import numpy as np

from mitables.kernels.jit import Array


def confusion_counts(counts: Array, fitted: Array) -> Array:
    """The counts [observed, most probable]. Ties go to the earlier class."""
    predicted = _without_rounding(fitted).argmax(axis=1)
    return np.column_stack([counts[predicted == c].sum(axis=0) for c in range(counts.shape[1])])


def area_under_curve(counts: Array, fitted: Array) -> float:
    """The mean over the classes that are present of the AUC for each against the rest."""
    areas = []
    for c in np.flatnonzero(counts.any(axis=0)):
        ranks = np.unique(_without_rounding(fitted[:, c]), return_inverse=True)[1]
        hits = np.bincount(ranks, counts[:, c])
        misses = np.bincount(ranks, counts.sum(axis=1)) - hits
        areas.append(hits @ (np.cumsum(misses) - misses / 2) / (hits.sum() * misses.sum()))
    return float(np.mean(areas))


def _without_rounding(fitted: Array) -> Array:
    """So that probabilities that are equal in theory tie."""
    return fitted.round(12)

"""How well a logit or an ordinal logit fits: residuals, leverage, calibration and the ROC curve."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from mitables.errors import check_whole
from mitables.kernels.jit import Array
from mitables.models.logit.fit import LogitFit
from mitables.models.predictive import PredictiveFit
from mitables.plots.canvas import COLOURS, GREY, INK, Canvas, TooLargeError, legend, marker
from mitables.plots.diagnostics import NO_SCALE, bounds, points
from mitables.plots.features import wilson_limits
from mitables.plots.labels import cell_labels

MOST_RESIDUAL_BINS = 40
CLASS_LETTERS = 45


class _Curve(NamedTuple):
    """One class against the rest, for each distinct fitted probability in ascending order."""

    label: str
    colour: str
    fitted: Array
    events: Array
    trials: Array


class _Bins(NamedTuple):
    fitted: Array
    observed: Array
    trials: Array
    errors: Array  # of the observed share, if the model is right


def residuals(fit: PredictiveFit, canvas: Canvas, bins: int | None = None) -> None:
    """A single case's residual says little, so cases with like probabilities are averaged."""
    if bins is None:
        bins = min(math.ceil(math.sqrt(fit.n)), MOST_RESIDUAL_BINS)
    curves = list(_curves(fit))
    ax = canvas.open("Binned residuals", height=4.8)
    ax.set(xlabel="Mean fitted probability", ylabel="Observed share less fitted probability")
    ax.axhline(0, color=INK, lw=0.8)
    entries: list[tuple[Artist, object]] = []
    for curve in curves:
        binned = _binned(curve, bins)
        ax.plot(binned.fitted, binned.observed - binned.fitted, "o", color=curve.colour, ms=4)
        entries.append((marker(curve.colour), curve.label))
        if fit._sample.origin.are_cases:  # each class has its own bounds
            bound = np.outer(binned.errors, [-2, 2])
            ax.plot(binned.fitted, bound, "--_", color=curve.colour, lw=0.7, ms=3, alpha=0.6)
    if fit._sample.origin.are_cases:
        entries.append((marker(GREY, "", linestyle="--"), "±2 standard errors"))
    legend(ax, entries)


def leverage(fit: LogitFit, canvas: Canvas) -> None:
    if not fit._sample.origin.allows_tests:
        return canvas.say(NO_SCALE)
    values = fit.residuals("standardized").to_numpy()
    if np.isnan(values).all():
        return canvas.say("The model fits every row exactly, so it has no residuals to show.")
    ax = canvas.open("Leverage, and the greatest Cook's distances", height=5)
    ax.set(xlabel="Leverage", ylabel="Standardized residual")
    ax.axhline(0, color=INK, lw=0.8)
    bounds(ax)
    distances = fit.cooks_distance
    points(ax, distances.index, fit.leverage.to_numpy(), values, distances.to_numpy())
    ax.set_xlim(left=0)


def calibration(fit: PredictiveFit, canvas: Canvas, bins: int = 10) -> None:
    curves = list(_curves(fit))
    ax = _unit_square(canvas, "Calibration on the training cases")
    are_cases = fit._sample.origin.are_cases
    share = "Observed share (95% interval)" if are_cases else "Observed share"
    ax.set(xlabel="Mean fitted probability", ylabel=share)
    for curve in curves:
        binned = _binned(curve, bins)
        ax.plot(binned.fitted, binned.observed, "o-", color=curve.colour, ms=4, lw=0.8)
        if are_cases:
            low, high = wilson_limits(binned.observed, binned.trials)
            ax.vlines(binned.fitted, low, high, curve.colour, lw=1, alpha=0.6)
    legend(ax, [(marker(curve.colour), curve.label) for curve in curves])


def roc(fit: PredictiveFit, canvas: Canvas) -> None:
    curves = list(_curves(fit))
    ax = _unit_square(canvas, "ROC curve on the training cases")
    ax.set(xlabel="False positive rate (1 − specificity)", ylabel="Sensitivity")
    entries = []
    for curve in curves:
        hits = _running_share(curve.events)
        alarms = _running_share(curve.trials - curve.events)
        (line,) = ax.plot(alarms, hits, color=curve.colour)
        area = np.diff(alarms) @ (hits[1:] + hits[:-1]) / 2
        entries.append((line, f"{curve.label}: AUC {area:.3f}"))
    legend(ax, entries)


def _running_share(counts: Array) -> Array:
    """From the most probable down."""
    return np.append(0, np.cumsum(counts[::-1])) / counts.sum()


def _unit_square(canvas: Canvas, title: str) -> Axes:
    ax = canvas.open(title, 5.2, 5.6)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.plot([0, 1], [0, 1], color=GREY, ls="--", lw=0.8)
    return ax


def _curves(fit: PredictiveFit) -> Iterator[_Curve]:
    """Of the event; or, with three or more classes, of each."""
    if len(fit.levels) > len(COLOURS):
        raise TooLargeError(
            f"This plot shows {len(COLOURS)} classes at most, and {fit.response!r} has "
            f"{len(fit.levels)}. Pool them with bins=."
        )
    counts = fit._sample.patterns.counts
    classes = range(len(fit.levels)) if len(fit.levels) > 2 else [1]
    labels = cell_labels([fit.response], [[level] for level in fit.levels], CLASS_LETTERS)
    for c, colour in zip(classes, COLOURS, strict=False):
        fitted, ranks = np.unique(fit._point.fitted[:, c].round(12), return_inverse=True)
        events = np.bincount(ranks, counts[:, c])
        trials = np.bincount(ranks, counts.sum(axis=1))
        yield _Curve(labels[c], colour, fitted, events, trials)


def _binned(curve: _Curve, bins: int) -> _Bins:
    """With about as many cases in each. Cases of one probability stay together."""
    check_whole("bins", bins)
    middles = (np.cumsum(curve.trials) - curve.trials / 2) / curve.trials.sum()
    _, starts = np.unique((middles * bins).astype(int), return_index=True)
    expected = curve.trials * curve.fitted
    sums = [curve.trials, expected, curve.events, expected * (1 - curve.fitted)]
    trials, fitted, events, variances = np.add.reduceat(sums, starts, axis=1)
    return _Bins(fitted / trials, events / trials, trials, np.sqrt(variances) / trials)

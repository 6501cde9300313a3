"""Plots of comparisons, and of stability."""

import math
from itertools import cycle

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mitables.comparison.fold import METRICS
from mitables.comparison.result import Comparison
from mitables.comparison.stability import Stability
from mitables.errors import check_choice
from mitables.plots.canvas import BLUE, COLOURS, FONT, INK, Canvas, first, legend
from mitables.plots.features import NOTHING
from mitables.plots.labels import shortened

MOST_FEATURES = 30


def curves(
    result: Comparison, canvas: Canvas, metric: str = "auc", classifier: str | None = None
) -> None:
    """A method that has no curve, such as "all", is a level line."""
    check_choice("metric", metric, METRICS)
    means = result.tidy()
    classifiers = means["classifier"].unique().tolist()
    classifier = classifiers[0] if classifier is None else classifier
    check_choice("classifier", classifier, classifiers)
    points, means = (f[f["classifier"] == classifier] for f in (result.curves, means))
    if points.empty:
        return scores(result, canvas, metric)
    title = f"Predicting {result.response} by {classifier}, on the cases left out"
    ax = canvas.open(title, height=4.4 + 0.12 * len(means))
    entries = []
    # Eight shapes and seven colours, so that no two of 56 lines look alike.
    styles = zip(cycle(COLOURS[:7]), cycle("os^DvP<X"))
    for method, mean, (colour, shape) in zip(means["method"], means[metric], styles, strict=False):
        own = points[points["method"] == method]
        if own.empty:
            line = ax.axhline(mean, color=colour, ls="--", lw=1.2)
        else:
            (line,) = ax.plot(own["features"], own[metric], color=colour, marker=shape, ms=4.5)
        entries.append((line, method))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Features, at most", ylabel=_spoken(metric))
    legend(ax, entries)


def scores(result: Comparison, canvas: Canvas, metric: str = "auc") -> None:
    check_choice("metric", metric, METRICS)
    means = result.tidy()
    labels = means["method"]
    if means["classifier"].nunique() > 1:
        labels = labels + ", " + means["classifier"]
    title = f"Predicting {result.response}, on the cases left out"
    ax = canvas.rows(title, labels.tolist(), f"{_spoken(metric)}: mean ± SD over the folds")
    ax.errorbar(means[metric], range(len(means)), xerr=means[f"{metric}_sd"], fmt="o", color=BLUE)


def frequencies(result: Comparison, canvas: Canvas, top: int = MOST_FEATURES) -> None:
    shares = result.frequencies
    if len(shares.columns) > 1:
        shares = shares.drop(columns="all", errors="ignore")
    shares = shares[shares.any(axis=1)]
    if shares.empty:
        return canvas.say(NOTHING)
    shown = first(shares.iloc[np.argsort(-shares.sum(axis=1).to_numpy(), kind="stable")], top)
    title = "Percentage of the folds that selected each feature"
    ax = canvas.rows(title, shown.index.tolist(), "", len(shares))
    limits = ax.get_ylim()
    methods = [shortened(method, 20) for method in shown.columns]
    ax.grid(False)
    ax.imshow(shown.to_numpy(), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    crowded = max(map(len, methods)) * len(methods) > 48
    ax.set_xticks(range(len(methods)), methods, rotation=90 if crowded else 0)
    ax.set_ylim(limits)
    ax.spines[:].set_visible(False)
    size = min(FONT - 1, 130 / len(methods), float(ax.get_yticklabels()[0].get_fontsize()))
    for (row, column), share in np.ndenumerate(shown.to_numpy()):
        if share:
            colour = "white" if share > 0.6 else INK
            ax.text(
                column, row, f"{100 * share:.0f}", ha="center", va="center", size=size, c=colour
            )


def stability(result: Stability, canvas: Canvas, top: int = MOST_FEATURES) -> None:
    shares = result.frequencies[lambda shares: shares > 0]
    if shares.empty:
        return canvas.say(NOTHING)
    shown = first(shares, top)
    index = "" if math.isnan(result.index) else f": index {result.index:.2f}"
    title = f"Stability of {result.method}{index}"
    ax = canvas.rows(title, shown.index.tolist(), "Subsamples that selected it", len(shares))
    ax.barh(range(len(shown)), shown, 0.7, color=BLUE)
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))


def _spoken(metric: str) -> str:
    return "AUC" if metric == "auc" else metric.replace("_", " ").capitalize()

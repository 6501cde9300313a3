"""A loglinear model's residuals, and its independence graph."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy.special import ndtri

from mitables.kernels.jit import Array
from mitables.models.loglinear.fit import LoglinearFit
from mitables.plots.canvas import (
    BLUE,
    COLOURS,
    FONT,
    GREY,
    INK,
    Canvas,
    TooLargeError,
    legend,
    log_x,
    marker,
    shortened,
    wrapped,
)

BAND = "#E6E6E6"
MARKED = "sD^"
MOST_NODES = 30
NO_SCALE = "The counts are not whole, so the residuals have no scale to be judged on."
EXACT = "The model fits every cell exactly, so it has no residuals to show."


def against_fitted(fit: LoglinearFit, canvas: Canvas, residuals: str = "standardized") -> None:
    values, fitted = fit.residuals(residuals).to_numpy(), fit.fitted.to_numpy()
    values = np.where(fitted > 0, values, np.nan)
    if reason := _nothing_to_show(fit):
        return canvas.say(reason)
    ax = canvas.open("Residuals against fitted counts", height=5)
    ax.set(xlabel="Fitted count", ylabel=f"{residuals.capitalize()} residual")
    ax.axhline(0, color=INK, lw=0.8)
    if residuals != "raw":
        bounds(ax)
    points(ax, fit.fitted.index, fitted, values, np.abs(values))
    used = fitted[~np.isnan(values)]
    log_x(ax, used.min() / 1.3, used.max() * 1.3)


def half_normal(fit: LoglinearFit, canvas: Canvas, residuals: str = "standardized") -> None:
    from scipy.special import betaincinv

    sizes = np.abs(fit.residuals(residuals).where(fit.fitted.to_numpy() > 0).to_numpy())
    if reason := _nothing_to_show(fit):
        return canvas.say(reason)
    count = np.count_nonzero(~np.isnan(sizes))
    ranks = sizes.argsort(kind="stable").argsort() + 1.0
    quantiles = ndtri(0.5 + np.minimum(ranks - 0.375, count) / (count + 0.25) / 2)
    ax = canvas.open("Half-normal plot of the residuals", height=5)
    ax.set(xlabel="Half-normal quantile", ylabel=f"Absolute {residuals} residual")
    # The order statistics of independent normal residuals are beta on the scale of probability.
    places = np.unique(np.r_[np.linspace(1, count, 100), count + 1 - np.geomspace(1, count, 100)])
    line = ndtri(0.5 + (places - 0.375) / (count + 0.25) / 2)
    low, high = (ndtri(0.5 + betaincinv(places, count + 1 - places, p) / 2) for p in (0.025, 0.975))
    ax.fill_between(line, low, high, color=BAND, lw=0)
    ax.plot(line, line, color=INK, lw=0.8)
    band = Patch(color=BAND), "95% band for independent normal residuals"
    points(ax, fit.fitted.index, quantiles, sizes, sizes, band)


def leverage(fit: LoglinearFit, canvas: Canvas) -> None:
    if reason := _nothing_to_show(fit):
        return canvas.say(reason)
    cells = fit.cells()
    values = cells["standardized"].where(cells["fitted"].to_numpy() > 0).to_numpy()
    ax = canvas.open("Leverage, and the greatest Cook's distances", height=5)
    ax.set(xlabel="Leverage", ylabel="Standardized residual", xlim=(-0.02, 1.02))
    ax.axhline(0, color=INK, lw=0.8)
    bounds(ax)
    points(
        ax,
        fit.fitted.index,
        cells["leverage"].to_numpy(),
        values,
        cells["cooks_distance"].to_numpy(),
    )


def graph(fit: LoglinearFit, canvas: Canvas) -> None:
    """The variables lie on a circle, so that no edge passes through a third."""
    names, neighbours = fit.table.names, fit._problem.model.neighbours
    if len(names) > MOST_NODES:
        raise TooLargeError(f"A graph shows {MOST_NODES} variables at most, not {len(names)}.")
    crowded = len(names) > 10
    title = "Independence graph" if fit._problem.uniform else "Graph of the interactions"
    ax = canvas.open(title, *((8, 7) if crowded else (6.4, 4.2)))
    ax.set_axis_off()
    ax.set(xlim=(-2.3, 2.3), ylim=(-1.55, 1.55))
    angles = np.pi / 2 + np.pi / len(names) - 2 * np.pi * np.arange(len(names)) / len(names)
    x, y = np.cos(angles), np.sin(angles)
    for a, near in enumerate(neighbours):
        for b in sorted(near - set(range(a))):
            ax.plot(x[[a, b]], y[[a, b]], color=INK, lw=1.1)
    ax.scatter(x, y, 160, BLUE, edgecolors="white", zorder=3)
    for name, across, up in zip(names, x, y, strict=True):
        polar = abs(across) < 0.01
        ax.annotate(
            wrapped(name, 20, 1 if crowded else 3),
            (across, up),
            (11 * across, 11 * up),
            textcoords="offset points",
            ha="center" if polar else "left" if across > 0 else "right",
            va="center" if abs(up) < 0.9 else "bottom" if up > 0 else "top",
            size=FONT,
        )


def _nothing_to_show(fit: LoglinearFit) -> str | None:
    if not fit._problem.cells.origin.allows_tests:
        return NO_SCALE
    return None if fit.df else EXACT


def bounds(ax: Axes) -> None:
    for bound in (-2, 2):
        ax.axhline(bound, color=GREY, lw=0.8, ls="--")


def points(
    ax: Axes, index: pd.Index, x: Array, y: Array, badness: Array, *more: tuple[Patch, str]
) -> None:
    """The legend names the worst by the index, since labels beside them would collide."""
    worst = np.argsort(-badness.round(9), kind="stable")[: len(MARKED)]
    worst = worst[~np.isnan(y[worst])]
    rest = np.setdiff1d(np.flatnonzero(~np.isnan(y)), worst)
    ax.scatter(x[rest], y[rest], 18, BLUE, alpha=0.7, lw=0, rasterized=rest.size > 2_000, zorder=3)
    entries = []
    for cell, shape, colour in zip(worst, MARKED, COLOURS[1:], strict=False):
        ax.scatter(x[cell], y[cell], 36, colour, marker=shape, edgecolors=INK, lw=0.5, zorder=4)
        labels = index[cell] if isinstance(index, pd.MultiIndex) else [f"Row {index[cell]}"]
        levels = (shortened(level, max(72 // index.nlevels - 2, 4)) for level in labels)
        entries.append((marker(colour, shape), ", ".join(levels)))
    legend(ax, [*entries, *more])

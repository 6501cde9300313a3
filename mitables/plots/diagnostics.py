"""A loglinear model's residuals, and its independence graph."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy.special import ndtri

from mitables.kernels.jit import Array
from mitables.models.loglinear.estimate import cell_deviances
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
    legend_letters,
    log_x,
    marker,
)
from mitables.plots.labels import cell_labels, wrapped

BAND = "#E6E6E6"
MARKED = "sD^"
MOST_NODES = 30
FEW_NODES = 10
MANY_POINTS = 2_000
BAND_POINTS = 100
FEWEST_DRAWS = 39  # the least whose extremes are a 95% band
MOST_DRAWS = 399
DRAWN_CELLS = 2_000_000  # in all the tables, which takes about a tenth of a second
LEAST_LEVERAGE = 1e-6  # keeps the number of trials finite
NO_SCALE = "The counts are not whole, so the residuals have no scale to be judged on."
EXACT = "The model fits every cell exactly, so it has no residuals to show."


def against_fitted(fit: LoglinearFit, canvas: Canvas, residuals: str = "standardized") -> None:
    fitted = fit.fitted.to_numpy()
    values = np.where(fitted > 0, fit.residuals(residuals), np.nan)
    if reason := _nothing_to_show(fit):
        return canvas.say(reason)
    ax = canvas.open("Residuals against fitted counts, and the worst cells", height=5)
    ax.set(xlabel="Fitted count", ylabel=f"{residuals.capitalize()} residual")
    ax.axhline(0, color=INK, lw=0.8)
    if residuals != "raw":
        bounds(ax)
    points(ax, fit.fitted.index, fitted, values, np.abs(values))
    used = fitted[~np.isnan(values)]
    log_x(ax, used.min() / 1.3, used.max() * 1.3)


def half_normal(fit: LoglinearFit, canvas: Canvas, residuals: str = "standardized") -> None:
    sizes = np.abs(fit.residuals(residuals).where(fit.fitted.to_numpy() > 0).to_numpy())
    if reason := _nothing_to_show(fit):
        return canvas.say(reason)
    shown = ~np.isnan(sizes)
    count = np.count_nonzero(shown)
    line = ndtri(0.5 + (np.arange(count) + 0.625) / (count + 0.25) / 2)  # Blom's scores
    ranks = sizes.argsort(kind="stable").argsort()
    ax = canvas.open("Half-normal plot of the residuals", height=5)
    ax.set(xlabel="Half-normal quantile", ylabel=f"Absolute {residuals} residual")
    bands = []
    if fit._problem.whole or residuals == "standardized":
        from_top = np.geomspace(1, count, BAND_POINTS).round().astype(int)
        places = np.union1d(np.linspace(0, count - 1, BAND_POINTS).astype(int), count - from_top)
        low, middle, high = _envelope(fit, residuals, shown, places)
        ax.fill_between(line[places], low, high, color=BAND, lw=0)
        ax.plot(line[places], middle, color=INK, lw=0.8)
        bands.append((Patch(color=BAND), "95% band at each rank, if the model is right"))
    points(ax, fit.fitted.index, line[np.minimum(ranks, count - 1)], sizes, sizes, *bands)


def _envelope(fit: LoglinearFit, kind: str, shown: Array, places: Array) -> Array:
    """The limits and medians of the ordered residuals at `places`, in tables drawn from the fit.

    Those of small counts are far from normal. Given the fitted margins, a count has a variance of
    fitted × (1 − leverage), so it is drawn as the binomial that has this, and nothing is refitted.
    """
    rng = np.random.default_rng(0)
    fitted = fit.fitted.to_numpy()[shown]
    leverages = fit.leverage.to_numpy()[shown].clip(LEAST_LEVERAGE, 1)
    trials = np.ceil(fitted / leverages).astype(np.int64)
    variances = fitted * (1 - leverages) if kind == "standardized" else fitted

    def drawn() -> Array:
        if not fit._problem.whole:  # a survey's standardized residuals
            return rng.normal(size=fitted.size)
        counts = rng.binomial(trials, fitted / trials)
        if kind == "deviance":
            return np.sqrt(cell_deviances(counts, fitted))
        return counts - fitted if kind == "raw" else (counts - fitted) / np.sqrt(variances)

    draws = np.clip(DRAWN_CELLS // fitted.size, FEWEST_DRAWS, MOST_DRAWS)
    ordered = [np.sort(np.abs(drawn()))[places] for _ in range(draws)]
    return np.quantile(ordered, [0.025, 0.5, 0.975], axis=0, method="weibull")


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
    names = fit.table.names
    if len(names) > MOST_NODES:
        raise TooLargeError(f"A graph shows {MOST_NODES} variables at most, not {len(names)}.")
    crowded = len(names) > FEW_NODES
    edges = "associations" if fit._problem.uniform else "interactions"
    title = f"The direct {edges} that the model allows"
    ax = canvas.open(title, *((8, 7) if crowded else (6.4, 4.2)), bare=True)
    ax.set(xlim=(-2.3, 2.3), ylim=(-1.55, 1.55))
    angles = np.pi / 2 + np.pi / len(names) - 2 * np.pi * np.arange(len(names)) / len(names)
    x = np.cos(angles)
    y = np.sin(angles)
    for a, near in enumerate(fit._problem.model.neighbours):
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
    shown = np.flatnonzero(~np.isnan(y))
    worst = shown[np.argsort(-badness[shown].round(9), kind="stable")]
    if not isinstance(index, pd.MultiIndex):  # like rows share one point, and the first names it
        worst = worst[~pd.Series((x + 1j * y)[worst].round(9)).duplicated()]
    worst = worst[: len(MARKED)]
    rest = np.setdiff1d(shown, worst, assume_unique=True)
    if rest.size > MANY_POINTS:
        rest = rest[_one_per_pixel(x[rest], y[rest])]
    ax.scatter(x[rest], y[rest], 18, BLUE, alpha=0.7, lw=0, rasterized=rest.size > MANY_POINTS)
    if isinstance(index, pd.MultiIndex):
        labels = cell_labels(index.names, index[worst], legend_letters(ax))
    else:
        labels = [f"Row {row}" for row in index[worst]]
    entries = []
    for cell, label, shape, colour in zip(worst, labels, MARKED, COLOURS[1:], strict=False):
        ax.scatter(x[cell], y[cell], 36, colour, marker=shape, edgecolors=INK, lw=0.5, zorder=4)
        entries.append((marker(colour, shape), label))
    legend(ax, [*entries, *more])


def _one_per_pixel(x: Array, y: Array) -> Array:
    """Which points can be told from those before them. The x axis may be logarithmic."""
    mantissas, exponents = np.frexp(x)
    across = np.ldexp(mantissas.round(3), exponents)
    up = ((y - y.min()) / (np.ptp(y) or 1)).round(3)
    return ~pd.Series(across + 1j * up).duplicated().to_numpy()

"""A mosaic's tiles, and their key. Lengths are in points, from the top left of the axes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Rectangle

from mitables.kernels.jit import Array
from mitables.plots.canvas import INK
from mitables.plots.labels import wrapped

CUTS = (-4, -2, 0, 2, 4)
SHADES = ("#D55E00", "#F0AE78", "#FBEADC", "#E0EEF8", "#8CC0E2", "#0072B2")
BANDS = ("below −4", "−4 to −2", "−2 to 0", "0 to 2", "2 to 4", "above 4")
UNSHADED = "#E6E6E6"
NO_RESIDUAL = 1e-4  # a smaller one is what an iterative fit leaves, and has no sign
GAPS = (9, 9, 3, 3, 1.5, 1.5)  # between the levels of each variable in turn
FINE_TILES = 200  # more than these get thin outlines
KEY_LETTERS = 17
X, Y = 0, 1


class Key(NamedTuple):
    residuals: str | None  # their kind, if the tiles are shaded
    test: Sequence[str]


class Tiles(NamedTuple):
    starts: Array  # [x or y, *cell]
    lengths: Array


def lay_out(counts: Array, extent: tuple[float, float]) -> Tiles:
    """Split down, across, down, ... by each variable in turn.

    Gaps are added after the splits, so that every tile's area is in proportion to its count.
    """
    starts = np.zeros((2, *counts.shape))
    lengths = np.ones((2, *counts.shape))
    for axis, size in enumerate(counts.shape):
        margin = counts.sum(tuple(range(axis + 1, counts.ndim)), keepdims=True)
        parent = margin.sum(axis, keepdims=True)
        shares = np.where(parent > 0, margin / np.where(parent > 0, parent, 1), 1 / size)
        along = direction(axis)
        starts[along] += lengths[along] * (shares.cumsum(axis) - shares)
        lengths[along] *= shares
    for along in (X, Y):
        offsets = np.zeros(counts.shape)
        gaps = 0.0
        for axis in reversed([a for a in range(counts.ndim) if direction(a) == along]):
            stride = gaps + (GAPS[axis] if axis < len(GAPS) else 1)
            offsets += stride * np.indices(counts.shape, sparse=True)[axis]
            gaps += stride * (counts.shape[axis] - 1)
        squeeze = min(1, 0.25 * extent[along] / max(gaps, 1))
        room = extent[along] - squeeze * gaps
        starts[along] = starts[along] * room + squeeze * offsets
        lengths[along] *= room
    return Tiles(starts, lengths)


def direction(axis: int) -> int:
    return X if axis % 2 else Y


def shades_of(residuals: Array) -> Array:
    known = np.where(np.isfinite(residuals), residuals, 0)
    return np.where(abs(known) < NO_RESIDUAL, UNSHADED, np.array(SHADES)[np.digitize(known, CUTS)])


def draw_tiles(ax: Axes, tiles: Tiles, counts: Array, residuals: Array, size: float) -> None:
    starts, lengths = (array.reshape(2, -1).T for array in tiles)
    colours = shades_of(residuals)
    corners = starts[:, None] + lengths[:, None] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    full = counts > 0
    is_fine = counts.size > FINE_TILES
    outline = 0.2 if is_fine else 0.5
    ax.add_collection(PolyCollection(corners[full], fc=colours[full], ec=INK, lw=outline))
    x, y = (starts + lengths / 2).T
    area = (size * (0.3 if is_fine else 0.5)) ** 2
    impossible = np.isinf(residuals)
    empty = ~full & ~impossible
    ax.scatter(x[empty], y[empty], area, colours[empty], edgecolors=INK, linewidths=0.5, zorder=3)
    ax.scatter(x[impossible], y[impossible], area, INK, marker="x", linewidths=0.8, zorder=3)


def draw_key(
    ax: Axes, x: float, y: float, size: float, key: Key, counts: Array, residuals: Array
) -> None:
    impossible = np.isinf(residuals)
    if key.residuals is not None:
        ax.text(x, y, f"{key.residuals}\nresidual", va="top", size=size)
        y += 3 * size
        swatches = list(zip(SHADES, BANDS, strict=True))[::-1]
        if (shades_of(residuals)[counts > 0] == UNSHADED).any():
            swatches.insert(len(swatches) // 2, (UNSHADED, "fitted exactly"))
        for shade, band in swatches:
            ax.add_patch(Rectangle((x, y), size, 1.6 * size, fc=shade, ec=INK, lw=0.5))
            ax.text(x + 1.5 * size, y + 0.8 * size, band, va="center", size=size)
            y += 1.6 * size
    marks = [((counts == 0) & ~impossible, "o", "empty"), (impossible, "x", "impossible")]
    for cells, shape, word in marks:
        if cells.any():
            y += 1.5 * size
            ax.plot(x + size / 2, y, shape, ms=size / 2, mfc=UNSHADED, mec=INK, mew=0.6)
            ax.text(x + 1.5 * size, y, word, va="center", size=size)
    lines = "\n".join(wrapped(line, KEY_LETTERS) for line in key.test)
    ax.text(x, y + 1.5 * size, lines, va="top", size=size, linespacing=1.35)

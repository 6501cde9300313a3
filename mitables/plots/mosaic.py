"""Lay out and draw a mosaic. Lengths are in points, from the top left of the axes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Rectangle

from mitables.kernels.jit import Array
from mitables.plots.canvas import (
    FONT,
    GREY,
    INK,
    Canvas,
    shortened,
    size_in_points,
    spread,
    text_width,
    told_apart,
    wrapped,
)
from mitables.tables.table import Table

CUTS = (-4, -2, 2, 4)
SHADES = ("#D55E00", "#F3C5A0", "#E6E6E6", "#A6CFE8", "#0072B2")
BANDS = ("below −4", "−4 to −2", "−2 to 2", "2 to 4", "above 4")
GAPS = (9, 9, 3, 3, 1.5, 1.5)
LEADER = 12
X, Y = 0, 1


class Tiles(NamedTuple):
    starts: Array  # [x or y, *cell]
    lengths: Array


def lay_out(counts: Array, extent: tuple[float, float]) -> Tiles:
    """Split down, across, down, ... by each variable in turn.

    Gaps are added after the splits, so that every tile's area is in proportion to its count.
    """
    starts, lengths = np.zeros((2, *counts.shape)), np.ones((2, *counts.shape))
    for axis, size in enumerate(counts.shape):
        margin = counts.sum(tuple(range(axis + 1, counts.ndim)), keepdims=True)
        parent = margin.sum(axis, keepdims=True)
        shares = np.where(parent > 0, margin / np.where(parent > 0, parent, 1), 1 / size)
        along = _direction(axis)
        starts[along] += lengths[along] * (shares.cumsum(axis) - shares)
        lengths[along] *= shares
    for along in (X, Y):
        offsets, gaps = np.zeros(counts.shape), 0.0
        for axis in reversed([a for a in range(counts.ndim) if _direction(a) == along]):
            stride = gaps + (GAPS[axis] if axis < len(GAPS) else 1)
            offsets += stride * np.indices(counts.shape, sparse=True)[axis]
            gaps += stride * (counts.shape[axis] - 1)
        squeeze = min(1, 0.25 * extent[along] / max(gaps, 1))
        room = extent[along] - squeeze * gaps
        starts[along] = starts[along] * room + squeeze * offsets
        lengths[along] *= room
    return Tiles(starts, lengths)


def _direction(axis: int) -> int:
    return X if axis % 2 else Y


@dataclass(frozen=True)
class Edge:
    """The labels of one of the first four variables: left, top, right and bottom in turn."""

    axis: int
    name: str
    labels: list[str]
    size: float
    upright: bool  # or else turned by a right angle
    repeated: bool  # in each level of the variable opposite, or else only in the largest

    @classmethod
    def of(cls, table: Table, axis: int, extent: tuple[float, float], size: float) -> "Edge":
        name, levels = list(table.levels.items())[axis]
        along = _direction(axis)
        letters = int(np.clip(extent[1 - along] / size / 3, 8, 20))
        groups = table.shape[axis - 2] if axis > 1 else 1
        room = 0.62 * extent[along]
        for upright, repeats, lines in [
            (upright, repeats, lines)
            for repeats in (groups, 1)
            for upright in (True, False)[: 2 - along]
            for lines in (3, 2, 1)
        ]:
            labels = told_apart(levels, partial(wrapped, width=letters, most_lines=lines))
            side = cls(
                axis, shortened(name, int(room / size * 2)), labels, size, upright, repeats > 1
            )
            if side.lengths.sum() * repeats <= room:
                break
        return side

    @property
    def _boxes(self) -> Array:
        """Each label's length along the side, and its depth away from it."""
        widths = [text_width(label, self.size) for label in self.labels]
        heights = [1.25 * self.size * (label.count("\n") + 1) for label in self.labels]
        across = self.upright and _direction(self.axis) == X
        return np.array([np.add(widths, 5), heights] if across else [heights, widths])

    @property
    def lengths(self) -> Array:
        return self._boxes[0] + 2

    @property
    def depth(self) -> float:
        return self._boxes[1].max() + LEADER + 2.1 * self.size

    def draw(self, ax: Axes, tiles: Tiles, counts: Array, box: Array) -> None:
        along, far = _direction(self.axis), self.axis > 1
        low, high = box[:, along]
        edge, outwards = box[int(far), 1 - along], 1 if far else -1
        wanted, levels, weights = self._targets(tiles, counts)
        # If there are too many levels to name, the largest are named.
        order = np.argsort(-weights, kind="stable")
        lengths = self.lengths[levels]
        shown = np.sort(order[lengths[order].cumsum() <= high - low])
        wanted, levels = wanted[shown], levels[shown]
        placed = spread(wanted, lengths[shown], low, high)
        if far and self.repeated and np.abs(placed - wanted).max() > 3.5 * self.size:
            # Labels would stand beside another group's tiles.
            return replace(self, repeated=False).draw(ax, tiles, counts, box)

        def point(position: float, distance: float) -> tuple[float, float]:
            across = edge + outwards * distance
            return (position, across) if along == X else (across, position)

        ha = "center" if along == X else "left" if far else "right"
        va = "center" if along == Y else "top" if far else "bottom"
        turned = 0 if self.upright else 90
        for position, level in zip(placed, levels, strict=True):
            text = self.labels[level]
            ax.text(*point(position, LEADER), text, ha=ha, va=va, rotation=turned, size=self.size)
        leaders = [[point(w, 2), point(p, LEADER - 2)] for w, p in zip(wanted, placed, strict=True)]
        ax.add_collection(LineCollection(leaders, colors=GREY, linewidths=0.6))
        ax.text(
            *point((low + high) / 2, self.depth - 0.8 * self.size),
            self.name,
            ha="center",
            va="center",
            rotation=0 if along == X else -90 * outwards,
            size=self.size,
            weight="bold",
        )

    def _targets(self, tiles: Tiles, counts: Array) -> tuple[Array, Array, Array]:
        """The middle, level and count of each run of tiles that touches this side."""
        axis, along = self.axis, _direction(self.axis)
        inner = tuple(range(axis + 1, counts.ndim))
        starts = tiles.starts[along].min(inner)
        middles = (starts + (tiles.starts + tiles.lengths)[along].max(inner)) / 2
        totals = counts.sum(inner)
        if axis == 2:  # the last column of each row
            middles, totals = middles[:, -1], totals.sum(axis=1)
        elif axis:  # the first row, or the last
            end = (0,) if axis == 1 else (-1, slice(None), -1)
            middles, totals = middles[end], totals.sum((0,) if axis == 1 else (0, 2))
        if axis > 1 and not self.repeated:
            largest = totals.sum(axis=1).argmax()
            middles, totals = middles[largest], totals[largest]
        return middles.ravel(), np.arange(middles.size) % len(self.labels), totals.ravel()


def draw_mosaic(canvas: Canvas, table: Table, residuals: Array, title: str, key: str) -> None:
    """`residuals` are shaped as the table. Those of its impossible cells are infinite."""
    counts = table.to_numpy().astype(float)
    roomy = counts.size > 40 or max(len(str(v)) for vs in table.levels.values() for v in vs) > 20
    ax = canvas.open(title, *((10, 8) if roomy else (7.6, 5.6)))
    ax.set_axis_off()
    width, height = size_in_points(ax)
    ax.set(xlim=(0, width), ylim=(height, 0))
    size = float(np.clip(min(width, height * 1.3) / 42, 5, FONT))
    key_width = 9 * size

    sides = [
        Edge.of(table, axis, (width - key_width, height), size) for axis in range(4)[: counts.ndim]
    ]
    left, top, right, bottom = [*(side.depth for side in sides), 4, 4, 4][:4]
    if further := list(table.levels.items())[4:]:
        splits = (
            f"{'across' if place % 2 else 'down'} by {name} ({', '.join(map(str, levels))})"
            for place, (name, levels) in enumerate(further)
        )
        note = wrapped(f"Then {', '.join(splits)}.", int(width / size / 0.62), 3)
        ax.text(width / 2, height, note, ha="center", va="bottom", size=size)
        bottom += 1.25 * size * (note.count("\n") + 1.5)
    box = np.array([[left, top], [width - right - key_width, height - bottom]])
    starts, lengths = lay_out(counts, tuple(np.maximum(box[1] - box[0], 1)))
    tiles = Tiles(starts + box[0].reshape(2, *[1] * counts.ndim), lengths)
    _draw_tiles(ax, tiles, counts.ravel(), residuals.ravel(), size)
    for side in sides:
        side.draw(ax, tiles, counts, box)
    _draw_key(ax, width - key_width + size, top, size, key, counts, residuals)


def _draw_tiles(ax: Axes, tiles: Tiles, counts: Array, residuals: Array, size: float) -> None:
    starts, lengths = (array.reshape(2, -1).T for array in tiles)
    colours = np.array(SHADES)[np.digitize(np.nan_to_num(residuals), CUTS)]
    corners = starts[:, None] + lengths[:, None] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    full, impossible, fine = counts > 0, np.isinf(residuals), counts.size > 200
    ax.add_collection(
        PolyCollection(
            corners[full], facecolors=colours[full], edgecolors=INK, linewidths=0.2 if fine else 0.5
        )
    )
    (x, y), area = (starts + lengths / 2).T, (size * (0.3 if fine else 0.5)) ** 2
    empty = ~full & ~impossible
    ax.scatter(x[empty], y[empty], area, colours[empty], edgecolors=INK, linewidths=0.5, zorder=3)
    ax.scatter(x[impossible], y[impossible], area, INK, marker="x", linewidths=0.8, zorder=3)


def _draw_key(
    ax: Axes, x: float, y: float, size: float, key: str, counts: Array, residuals: Array
) -> None:
    ax.text(x, y, f"{key}\nresidual", va="top", size=size)
    y += 3 * size
    for shade, band in zip(SHADES[::-1], BANDS[::-1], strict=True):
        ax.add_patch(Rectangle((x, y), size, 1.6 * size, fc=shade, ec=INK, lw=0.5))
        ax.text(x + 1.5 * size, y + 0.8 * size, band, va="center", size=size)
        y += 1.6 * size
    impossible = np.isinf(residuals)
    for cells, shape, word in [
        ((counts == 0) & ~impossible, "o", "empty"),
        (impossible, "x", "impossible"),
    ]:
        if cells.any():
            y += 1.5 * size
            ax.plot(x + size / 2, y, shape, ms=size / 2, mfc=SHADES[2], mec=INK, mew=0.6)
            ax.text(x + 1.5 * size, y, word, va="center", size=size)

"""Label and draw a mosaic. Lengths are in points, from the top left of the axes."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from mitables.kernels.jit import Array
from mitables.plots.canvas import FONT, GREY, Canvas, size_in_points, spread, text_width
from mitables.plots.labels import shortened, told_apart, wrapped
from mitables.plots.tiles import Key, Tiles, X, Y, direction, draw_key, draw_tiles, lay_out
from mitables.tables.table import Table

EDGES = 4
LEADER = 12
BARE_EDGE = 4
KEY_EMS = 11
# A table with more tiles, or a longer label, gets the larger figure.
FEW_TILES = 40
SHORT_LABEL = 20
INCHES = (7.6, 5.6)
ROOMY_INCHES = (10, 8)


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
    def of(cls, table: Table, axis: int, room: float, letters: int, size: float) -> "Edge":
        """The most readable labels that fit in `room` along the side, with `letters` to a line."""
        name, levels = list(table.levels.items())[axis]
        heading = shortened(name, max(int(room / size * 1.6), 8))
        groups = table.shape[axis - 2] if axis > 1 else 1
        postures = (True, False) if direction(axis) == X else (True,)
        for repeats, upright, lines in product((groups, 1), postures, (4, 3, 2, 1)):
            labels = told_apart(levels, partial(wrapped, width=letters, most_lines=lines))
            edge = cls(axis, heading, labels, size, upright, repeats > 1)
            if edge.lengths.sum() * repeats <= room:
                break
        return edge

    @property
    def _boxes(self) -> Array:
        """Each label's length along the side, and its depth away from it."""
        widths = [text_width(label, self.size) for label in self.labels]
        heights = [1.25 * self.size * (label.count("\n") + 1) for label in self.labels]
        across = self.upright and direction(self.axis) == X
        return np.array([np.add(widths, 5), heights] if across else [heights, widths])

    @property
    def lengths(self) -> Array:
        return self._boxes[0] + 2

    @property
    def depth(self) -> float:
        return self._boxes[1].max() + LEADER + 2.5 * self.size

    def draw(self, ax: Axes, tiles: Tiles, counts: Array, box: Array) -> None:
        along = direction(self.axis)
        far = self.axis > 1
        low, high = box[:, along]
        edge = box[int(far), 1 - along]
        outwards = 1 if far else -1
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
        axis = self.axis
        along = direction(axis)
        inner = tuple(range(axis + 1, counts.ndim))
        starts = tiles.starts[along].min(inner)
        middles = (starts + (tiles.starts + tiles.lengths)[along].max(inner)) / 2
        totals = counts.sum(inner)
        if axis == 2:  # the last column of each row
            middles = middles[:, -1]
            totals = totals.sum(axis=1)
        elif axis:  # the first row, or the last
            end = (0,) if axis == 1 else (-1, slice(None), -1)
            middles = middles[end]
            totals = totals.sum((0,) if axis == 1 else (0, 2))
        if axis > 1 and not self.repeated:
            largest = totals.sum(axis=1).argmax()
            middles, totals = middles[largest], totals[largest]
        return middles.ravel(), np.arange(middles.size) % len(self.labels), totals.ravel()


def draw_mosaic(canvas: Canvas, table: Table, residuals: Array, title: str, key: Key) -> None:
    """`residuals` are shaped as the table. Those of its impossible cells are infinite."""
    counts = table.to_numpy().astype(float)
    longest = max(len(str(level)) for levels in table.levels.values() for level in levels)
    is_small = counts.size <= FEW_TILES and longest <= SHORT_LABEL
    ax = canvas.open(title, *(INCHES if is_small else ROOMY_INCHES), bare=True)
    width, height = size_in_points(ax)
    ax.set(xlim=(0, width), ylim=(height, 0))
    size = float(np.clip(min(width, height * 1.3) / 48, 5, FONT))
    key_start = width - KEY_EMS * size
    footer = _draw_further_splits(ax, table, size)
    edges, box = _edges(table, np.array([key_start, height - footer]), size)
    starts, lengths = lay_out(counts, tuple(np.maximum(box[1] - box[0], 1)))
    tiles = Tiles(starts + box[0].reshape(2, *[1] * counts.ndim), lengths)
    draw_tiles(ax, tiles, counts.ravel(), residuals.ravel(), size)
    for edge in edges:
        edge.draw(ax, tiles, counts, box)
    draw_key(ax, key_start + size, box[0, Y], size, key, counts, residuals)


def _edges(table: Table, extent: Array, size: float) -> tuple[list[Edge], Array]:
    """The labels, and the two corners of the box that they leave for the tiles."""
    letters = np.clip(extent[::-1] / size / 3.5, 8, SHORT_LABEL).astype(int)
    room = extent
    for _ in range(3):  # each side's depth takes from the room of its two neighbours
        edges = [
            Edge.of(table, axis, room[direction(axis)], letters[direction(axis)], size)
            for axis in range(min(len(table.shape), EDGES))
        ]
        depths = np.full(EDGES, BARE_EDGE, float)
        depths[: len(edges)] = [edge.depth for edge in edges]
        box = np.array([depths[:2], extent - depths[2:]])
        room = np.minimum(room, box[1] - box[0])
    return edges, box


def _draw_further_splits(ax: Axes, table: Table, size: float) -> float:
    """Describe the variables that have no side, and return the height that this takes."""
    splits = [
        f"{'across' if place % 2 else 'down'} by {shortened(name, 40)} "
        f"({', '.join(told_apart(levels, partial(shortened, most=SHORT_LABEL)))})"
        for place, (name, levels) in enumerate(list(table.levels.items())[EDGES:])
    ]
    if not splits:
        return 0
    width, height = size_in_points(ax)
    note = wrapped(f"Then {', '.join(splits)}.", int(width / size / 0.62), 4)
    ax.text(width / 2, height, note, ha="center", va="bottom", size=size)
    return 1.25 * size * (note.count("\n") + 1.5)

"""What the plots share: their axes, colours, labels and legends."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from mitables.errors import DataError, check_whole
from mitables.kernels.jit import Array
from mitables.plots.labels import shortened, told_apart, wrapped

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
BLUE, ORANGE, GREEN = COLOURS[:3]
GREY = "#B0B0B0"
INK = "#333333"
FONT = 9.0
LETTER_WIDTH = 5.8  # of a title's average letter, in points
TITLE_LINES = 4
ROW_LETTERS = 56
MOST_ROWS = 40
NARROW_DECADES = 0.7  # a narrower log axis holds too few of 1, 2, 5, 10, ...
BARE_MARGINS = {"left": 0.02, "right": 0.98, "bottom": 0.02, "top": 0.94}

Rows = TypeVar("Rows", pd.DataFrame, pd.Series)


class TooLargeError(DataError):
    """A result is too large to draw. A report says so, and goes on."""


class Canvas:
    """The caller's axes, or new ones once a plot knows what size it needs.

    A report's figures stay out of pyplot, and leave their titles to its captions.
    """

    def __init__(self, ax: Axes | None = None, in_report: bool = False) -> None:
        self._ax = ax
        self._owns_figure = ax is None
        self._in_report = in_report
        self._title = ""
        self._notes: list[str] = []

    @property
    def caption(self) -> str:
        """The whole title, with its notes. It is empty if there was nothing to show."""
        return self._title and " ".join([f"{self._title}.", *self._notes])

    def note(self, sentence: str) -> None:
        """Say what is left out. Unlike a title, this is never shortened."""
        self._notes.append(sentence)

    def open(
        self, title: str, width: float = 6.4, height: float = 4.2, *, bare: bool = False
    ) -> Axes:
        """`bare` axes have no frame or ticks, and so can fill the figure."""
        if self._ax is None:
            margins = BARE_MARGINS if bare else {}
            self._ax = self._new_figure(width, height).subplots(gridspec_kw=margins)
        self._title = title
        self._ax.spines[["top", "right"]].set_visible(False)
        self._ax.tick_params(labelsize=FONT)
        if bare:
            self._ax.set_axis_off()
        return self._ax

    def _new_figure(self, width: float, height: float) -> Figure:
        if self._in_report:
            return Figure((width, height), layout="constrained")
        from matplotlib import pyplot

        return pyplot.figure(figsize=(width, height), layout="constrained")

    def rows(self, title: str, labels: Iterable[object], x_label: str, of: int = 0) -> Axes:
        """Axes with a labelled row for each of 0, 1, ..., from the top. They are `of` so many."""
        texts = told_apart(labels, partial(shortened, most=ROW_LETTERS))
        return self.ready_rows(title, texts, x_label, of)

    def ready_rows(self, title: str, texts: Sequence[str], x_label: str, of: int = 0) -> Axes:
        """As `rows`, for labels that are short enough already, and may have several lines."""
        if of > len(texts):
            self.note(f"Shown: {len(texts):,} of {of:,}.")
        widest = max(map(text_width, texts))
        lines = len(texts) * (1 + max(text.count("\n") for text in texts))
        ax = self.open(title, 5.2 + widest / 72, 1.9 + 0.09 * len(texts) + 0.14 * lines)
        width, height = size_in_points(ax)
        size = min(FONT, 0.85 * height / lines, FONT * 0.75 * width / max(widest, 1))
        ax.set_yticks(range(len(texts)), texts, fontsize=size)
        ax.set_ylim(len(texts) - 0.4, -0.6)
        ax.set_xlabel(x_label)
        ax.tick_params(axis="y", length=0, pad=6)
        ax.locator_params(axis="x", nbins=6)
        ax.grid(axis="x", color="#E8E8E8")
        ax.set_axisbelow(True)
        return ax

    def say(self, message: str) -> None:
        """Stand in for a plot that has nothing to show."""
        ax = self.open("", 5, 1, bare=True)
        ax.text(0.5, 0.5, wrapped(message, 50), ha="center", va="center", fontsize=FONT)

    def finish(self) -> Axes:
        ax = self._ax
        assert ax is not None
        letters = int(np.clip(size_in_points(ax)[0] / LETTER_WIDTH, 16, 56 if ax.axison else 110))
        title = [
            wrapped(self._title, letters, TITLE_LINES),
            wrapped(" ".join(self._notes), letters),
        ]
        if not self._in_report:
            ax.set_title("\n".join(filter(None, title)), fontsize=FONT + 1)
        ax.xaxis.label.set_text(wrapped(ax.get_xlabel(), letters))
        key = ax.get_legend()
        if self._owns_figure and isinstance(figure := ax.figure, Figure):
            texts = [ax.title, ax.xaxis.label, *(key.get_texts() if key else [])]
            further_lines = sum(text.get_text().count("\n") for text in texts)
            figure.set_figheight(figure.get_figheight() + further_lines * 1.3 * FONT / 72)
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_fontsize(FONT)
        if key:
            below = -38 - 1.25 * FONT * ax.get_xlabel().count("\n")
            shifted = offset_copy(ax.transAxes, ax.get_figure(root=True), y=below, units="points")
            key.set_bbox_to_anchor((0.5, 0), shifted)
        # Names and levels are text, whatever dollar signs they hold.
        for text in ax.findobj(Text):
            text.set(parse_math=False, usetex=False)
        return ax


def size_in_points(ax: Axes) -> tuple[float, float]:
    scale = 72 / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def text_width(text: str, size: float = FONT) -> float:
    font = FontProperties(size=size)
    return max(_line_width(line, font) for line in text.split("\n"))


@lru_cache(maxsize=4096)
def _line_width(line: str, font: FontProperties) -> float:
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def first(frame: Rows, top: int) -> Rows:
    check_whole("top", top)
    return frame.head(top)


def legend_letters(ax: Axes) -> int:
    """How many fit on a line of a legend."""
    return max(int(size_in_points(ax)[0] / LETTER_WIDTH * 1.15), 20)


def marker(colour: str, shape: str = "o", **style: Any) -> Line2D:
    return Line2D([], [], color=colour, marker=shape, **{"linestyle": "none", **style})


def legend(ax: Axes, entries: Sequence[tuple[Artist, object]]) -> None:
    """The canvas puts it under the axes, where it can hide nothing."""
    letters = legend_letters(ax)
    labels = [
        "\n".join(wrapped(line, letters + 1, 2) for line in str(label).splitlines())
        for _, label in entries
    ]
    across = min(size_in_points(ax)[0], 330) // (max(map(text_width, labels)) + 36)
    ax.legend(
        [handle for handle, _ in entries],
        labels,
        loc="upper center",
        ncols=int(np.clip(across, 1, len(labels))),
        borderaxespad=0,
        columnspacing=1,
        handletextpad=0.4,
        frameon=False,
        fontsize=FONT,
    )


def log_x(ax: Axes, low: float, high: float) -> None:
    """A logarithmic axis with plain numbers."""
    ax.set_xscale("log")
    ax.set_xlim(low, high)
    decades = np.log10(high / low)
    if decades < NARROW_DECADES:
        ax.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
    else:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,), numticks=6))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    ax.xaxis.set_minor_locator(NullLocator())


def spread(wanted: Array, sizes: Array, low: float, high: float) -> Array:
    """Move labels, at ascending positions, the least that keeps them apart and within bounds."""
    from scipy.optimize import isotonic_regression

    packed = np.cumsum(sizes) - sizes / 2
    slack = isotonic_regression(wanted - packed).x
    return packed + np.clip(slack, low, max(high - sizes.sum(), low))

"""Fit names and levels into the room that a plot has, and keep them distinct."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from mitables.escaping import one_line

LINE_LETTERS = 84
WORD_LIMITS = (56, 40, 28, 20, 14, 10)  # tried in turn, until a cell's label fits


def shortened(label: object, most: int) -> str:
    """Cut the middle out, since long labels tend to differ at their ends."""
    text = one_line(label)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def wrapped(label: object, width: int, most_lines: int | None = None) -> str:
    lines = textwrap.wrap(one_line(label), width)
    if most_lines is not None and len(lines) > most_lines:
        lines[most_lines - 1 :] = [shortened(" ".join(lines[most_lines - 1 :]), width)]
    return "\n".join(lines)


def told_apart(labels: Iterable[object], shorten: Callable[[str], str]) -> list[str]:
    """Shorten each label. Those that would then be alike show the part in which they differ."""
    texts = list(map(one_line, labels))
    alike = defaultdict(set)
    for text in dict.fromkeys(texts):
        alike[shorten(text)].add(text)
    shown = {}
    for short, group in alike.items():
        agree = [len(set(letters)) == 1 for letters in zip(*group, strict=False)]
        start = max([*agree, False].index(False) - 3, 0)
        for text in group:
            shown[text] = short if len(group) == 1 else shorten(f"…{text[start:]}")
    return [shown[text] for text in texts]


def cell_labels(
    names: Sequence[object], cells: Iterable[Sequence[object]], width: int = LINE_LETTERS
) -> list[str]:
    """Label each cell, whose levels go with the names, as "a = x, b = y". None is no name.

    Each name and level is shortened on its own, so that no variable is cut out.
    """
    cells = list(cells)
    if not names or not cells:
        return ["All"] * len(cells)
    most_lines = max(2, (len(names) + 1) // 2)
    for most in WORD_LIMITS:
        shorten = partial(shortened, most=most)
        columns = [
            [level if name is None else f"{short} = {level}" for level in told_apart(own, shorten)]
            for name, short, own in zip(
                names, told_apart(names, shorten), zip(*cells, strict=True), strict=True
            )
        ]
        labels = [_in_lines(parts, width) for parts in zip(*columns, strict=True)]
        if all(len(lines) <= most_lines and max(map(len, lines)) <= width for lines in labels):
            break
    return [",\n".join(lines) for lines in labels]


def _in_lines(parts: Sequence[str], width: int) -> list[str]:
    lines = [parts[0]]
    for part in parts[1:]:
        if len(joined := f"{lines[-1]}, {part}") <= width:
            lines[-1] = joined
        else:
            lines.append(part)
    return lines

"""Column names: how a formula finds them, and how it writes them."""

import re
from collections.abc import Collection, Hashable, Sequence
from functools import cached_property

from mitables.errors import DataError, suggestion
from mitables.text import clean_text

_PLAIN = re.compile("[!-~]*")  # printable ASCII, with no spaces


class Names:
    """Column names, matched without the spaces around them."""

    def __init__(self, labels: Sequence[Hashable]) -> None:
        self.labels = labels

    @cached_property
    def _positions(self) -> dict[str, int]:
        keys = list(map(str, self.labels))
        if not _PLAIN.fullmatch("".join(keys)):  # one look at them all, as a wide frame needs
            keys = list(map(clean_text, keys))
        positions = dict(zip(keys, range(len(keys)), strict=True))
        if len(positions) < len(keys):
            twice = next(key for i, key in enumerate(keys) if positions[key] != i)
            raise DataError(
                f"More than one column is named {twice!r} (spaces around a name do not count). "
                "Rename or drop the duplicates."
            )
        return positions

    @cached_property
    def _lines(self) -> str:
        return "\n".join(["", *self._positions, ""]).lower()

    def __contains__(self, name: object) -> bool:
        return clean_text(str(name)) in self._positions

    def position(self, name: object) -> int:
        if name not in self:
            raise DataError(self.absence(name))
        return self._positions[clean_text(str(name))]

    def absence(self, name: object) -> str:
        """Say that there is no such column, and what may have been meant."""
        remedy = suggestion(name, self.labels)
        unnamed = sum(str(label).startswith("Unnamed: ") for label in self.labels[1:])
        if len(self.labels) == 1 and str(name) in str(self.labels[0]):
            remedy = f"The only one is {self.labels[0]!r}: check read_csv's sep=."
        elif unnamed and 2 * unnamed >= len(self.labels):
            remedy += " If the file has lines above its header, pass read_csv skiprows=."
        return f"There is no column {name!r}. {remedy}"

    def among(self, wanted: Collection[str]) -> list[int]:
        """The positions of these lower-case names, in any letter case."""
        if not any(f"\n{name}\n" in self._lines for name in wanted):
            return []
        return [position for key, position in self._positions.items() if key.lower() in wanted]


def quote(name: object) -> str:
    """Write a column name as a formula needs it."""
    text = str(name)
    if re.fullmatch(r"[^\W\d][\w.]*", text):
        return text
    return "`" + re.sub(r"([`\\])", r"\\\1", text) + "`"

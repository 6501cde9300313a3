"""What people read: a titled run of sentences and tables, as text, HTML, Markdown or LaTeX."""

import math
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from html import escape

import pandas as pd

from mitables.digits import errors_joined, format_columns, format_pvalue
from mitables.escaping import latex, markdown

MOST_ROWS = 40
LINE_WIDTH = 96
WIDEST_LATEX_CELL = 28
WIDEST_LATEX_TITLE = 72
PAGE_LINES = 44


def p_equals(pvalue: float) -> str:
    text = format_pvalue(pvalue)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def format_count(count: float) -> str:
    return f"{int(count):,}" if count == int(count) else f"{count:,.2f}"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{format_count(count)} {noun if count == 1 else plural or noun + 's'}"


def in_words(items: Iterable[object], most: int = 12, last: str = "and") -> str:
    """Join names as a sentence would: "a, b and c"."""
    words = [" ".join(str(item).strip().splitlines()) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


@dataclass(frozen=True, repr=False)
class Grid:
    """A table of formatted text, as in a summary's `tables`.

    Attributes
    ----------
    title : str
    header, rows : tuple of tuples of str
    numeric : tuple of bool
        Which columns are numbers, and so aligned to the right.
    rows_left_out : int
        Of the frame that it was made from.

    Examples
    --------
    >>> import mitables as mt
    >>> ucb = mt.datasets.load("ucb")
    >>> mt.xtabs("~ Admit", ucb).summary().tables[0].rows
    (('', '1,755', '2,771'),)
    """

    title: str
    header: tuple[tuple[str, ...], ...]
    rows: tuple[tuple[str, ...], ...]
    numeric: tuple[bool, ...]
    rows_left_out: int = 0

    @classmethod
    def of(cls, frame: pd.DataFrame, title: str = "", most: int = MOST_ROWS) -> "Grid":
        shown = frame if len(frame) == most + 1 else frame.head(most)  # a footnote is a line too
        shown = errors_joined(shown)
        columns = format_columns(shown)
        return cls(
            title,
            header=(tuple(map(str, shown.columns)),),
            rows=tuple(zip(*columns, strict=True)),
            numeric=tuple(
                dtype.kind in "iuf" for name, dtype in frame.dtypes.items() if name in shown.columns
            ),
            rows_left_out=len(frame) - len(shown),
        )

    @property
    def footnote(self) -> str:
        """How many rows were left out, in words, if any were."""
        return f"... and {counted(self.rows_left_out, 'more row')}" if self.rows_left_out else ""

    def to_text(self) -> str:
        """As aligned text."""
        rows = [[" ".join(cell.splitlines()) for cell in row] for row in self.header + self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.rjust(width) if right else cell.ljust(width)
                for cell, width, right in zip(row, widths, self.numeric, strict=True)
            ).rstrip()
            for row in rows
        ]
        return "\n".join(filter(None, [self.title, *lines, self.footnote]))

    def to_html(self) -> str:
        """As an HTML table."""

        def section(rows: tuple[tuple[str, ...], ...], tag: str) -> str:
            return "".join(
                "<tr>"
                + "".join(
                    f'<{tag} style="text-align:{"right" if right else "left"}">'
                    f"{escape(cell)}</{tag}>"
                    for cell, right in zip(row, self.numeric, strict=True)
                )
                + "</tr>\n"
                for row in rows
            )

        caption = f"<caption>{escape(self.title)}</caption>\n" if self.title else ""
        footnote = f"\n<p>{self.footnote}</p>" if self.footnote else ""
        return (
            f"<table>\n{caption}<thead>\n{section(self.header, 'th')}</thead>\n"
            f"<tbody>\n{section(self.rows, 'td')}</tbody>\n</table>{footnote}"
        )

    def to_markdown(self) -> str:
        """A pipe table. It can have one row of headings only, so a second leads the body."""
        rows = [list(map(markdown, row)) for row in self.header + self.rows]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        layout = list(zip(widths, self.numeric, strict=True))
        rows.insert(
            1, ["-" * (w - 1) + ":" if right else ":" + "-" * (w - 1) for w, right in layout]
        )
        lines = [
            "| "
            + " | ".join(
                cell.rjust(width) if right else cell.ljust(width)
                for cell, (width, right) in zip(row, layout, strict=True)
            )
            + " |"
            for row in rows
        ]
        title = self.title and f"**{markdown(self.title)}**"
        return "\n\n".join(filter(None, [title, "\n".join(lines), self.footnote]))

    def to_latex(self) -> str:
        """A `tabular`, which needs the booktabs package."""
        columns = "".join("r" if right else "l" for right in self.numeric)
        ems = self._wrapped_ems

        def cell(text: str, right: bool) -> str:
            if len(text) <= max(2 * ems, WIDEST_LATEX_CELL):
                return latex(text)
            ragged = r"\raggedleft" if right else r"\raggedright"
            return rf"\parbox[t]{{{ems}em}}{{{ragged} {latex(text)}\strut}}"

        def across(text: str) -> list[str]:
            code = latex(text)
            if len(text) > WIDEST_LATEX_TITLE:
                code = rf"\parbox{{{WIDEST_LATEX_TITLE // 2}em}}{{\raggedright {code}\strut}}"
            return [rf"\multicolumn{{{len(columns)}}}{{l}}{{{code}}} \\"] if text else []

        head, body = (
            [" & ".join(map(cell, row, self.numeric)) + r" \\" for row in rows]
            for rows in (self.header, self.rows)
        )
        lines = [*across(self.title), r"\toprule", *head, r"\midrule", *body, r"\bottomrule"]
        lines += across(self.footnote)
        return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}"])

    def pages(self) -> list["Grid"]:
        """The table in parts, each short enough for a page of LaTeX."""
        letters = 2 * self._wrapped_ems
        lines = 0
        parts: list[list[tuple[str, ...]]] = [[]]
        for row in self.rows:
            height = math.ceil(max(map(len, row), default=1) / letters)
            if lines + height > PAGE_LINES and parts[-1]:
                parts.append([])
                lines = 0
            parts[-1].append(row)
            lines += height
        pages = [replace(self, rows=tuple(rows), rows_left_out=0) for rows in parts]
        return [*pages[:-1], replace(pages[-1], rows_left_out=self.rows_left_out)]

    @property
    def _wrapped_ems(self) -> int:
        """Long cells wrap in LaTeX, and their columns share the width of a page."""
        widths = [max(map(len, column)) for column in zip(*self.header, *self.rows, strict=True)]
        return max(7, 26 // max(sum(width > WIDEST_LATEX_CELL for width in widths), 1))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return _not_mathematics(self.to_html())


@dataclass(frozen=True, repr=False)
class Summary:
    """A result for people to read. It prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    blocks : tuple of str and Grid
        Its paragraphs and tables, in order.

    Examples
    --------
    >>> import mitables as mt
    >>> summary = mt.loglin("~ .", mt.datasets.load("ucb")).summary()
    >>> [table.title for table in summary.tables]
    ['Goodness of fit', 'Worst-fitting cells', 'Coefficients']
    """

    title: str
    blocks: tuple[str | Grid, ...]

    @classmethod
    def of(cls, title: str, *blocks: str | Grid | None) -> "Summary":
        """Gather paragraphs and tables, leaving out the empty ones."""
        return cls(title, tuple(block for block in blocks if block))

    @property
    def tables(self) -> list[Grid]:
        """Its tables alone. Each has `to_html`, `to_markdown` and `to_latex`, as the whole does."""
        return [block for block in self.blocks if isinstance(block, Grid)]

    def __repr__(self) -> str:
        blocks = [
            block.to_text() if isinstance(block, Grid) else wrapped(block) for block in self.blocks
        ]
        underline = "=" * min(len(self.title), LINE_WIDTH)
        return f"{wrapped(self.title)}\n{underline}\n" + "\n\n".join(blocks)

    def to_html(self) -> str:
        """A fragment of HTML, with no scripts.

        Returns
        -------
        str
        """
        return _not_mathematics("\n".join([f"<h3>{escape(self.title)}</h3>", *self._as("html")]))

    def to_markdown(self) -> str:
        """Markdown with pipe tables.

        Returns
        -------
        str
        """
        return "\n\n".join([f"### {markdown(self.title)}", *self._as("markdown")]) + "\n"

    def to_latex(self) -> str:
        """A part of a LaTeX document, which needs the booktabs package.

        Returns
        -------
        str
        """
        return "\n\n".join([rf"\subsection*{{{latex(self.title)}}}", *self._as("latex")]) + "\n"

    def _repr_html_(self) -> str:
        return self.to_html()

    def _as(self, form: str) -> list[str]:
        return [render(block, form) for block in self.blocks]


def render(block: str | Grid, form: str) -> str:
    """A paragraph or a table, as "html", "markdown" or "latex"."""
    if isinstance(block, Grid):
        return getattr(block, f"to_{form}")()
    lines = [line for line in block.splitlines() if line.strip()]
    if form == "html":
        return "<p>" + "<br>\n".join(map(escape, lines)) + "</p>"
    if form == "markdown":
        return "  \n".join(map(markdown, lines))
    return "\\newline\n".join(map(latex, lines))


def _not_mathematics(html: str) -> str:
    """The classes keep a notebook from reading dollar signs in names as mathematics."""
    return f'<div class="mitables tex2jax_ignore mathjax_ignore">\n{html}\n</div>'


def wrapped(paragraph: str) -> str:
    return "\n".join(
        textwrap.fill(
            line, LINE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        for line in paragraph.splitlines()
    )

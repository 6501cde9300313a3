"""What a report says about each thing that it is given."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from io import BytesIO
from itertools import count
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mitables.association.power import Power
from mitables.association.two_step import TwoStepTest
from mitables.captioned import Captioned
from mitables.comparison.result import Comparison
from mitables.data.source import Origin
from mitables.errors import MitablesError
from mitables.models.loglinear.fit import LoglinearFit
from mitables.models.loglinear.summary import QUICK_WORK
from mitables.models.regression import RegressionFit
from mitables.plots import KINDS, draw
from mitables.plots.canvas import Canvas, TooLargeError
from mitables.plots.labels import shortened
from mitables.reports.conclusions import conclusion
from mitables.reports.headings import heading
from mitables.results import Result
from mitables.selection.result import Selection
from mitables.summary import Grid, Summary, format_count, in_words
from mitables.tables.table import Table, cells_of

DPI = 150
LONGEST_CALL = 2_000
LONGEST_HEADING = 200
_UNDATED: dict[str, dict[str, Any]] = {"png": {"Software": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Picture:
    content: bytes
    suffix: str
    caption: str
    inches: float

    @classmethod
    def of(cls, drawing: Axes | Figure, suffix: str, caption: str = "") -> "Picture":
        """Its caption is by default its title."""
        figure = drawing.get_figure(root=True)
        assert figure is not None
        buffer = BytesIO()
        figure.savefig(buffer, format=suffix, dpi=DPI, metadata=_UNDATED[suffix])
        titles = [caption, figure.get_suptitle(), *(ax.get_title() for ax in figure.axes)]
        caption = " ".join(next(filter(None, titles), "").split())
        return cls(buffer.getvalue(), suffix, caption, figure.get_figwidth())

    @property
    def name(self) -> str:
        return f"{sha256(self.content).hexdigest()[:16]}.{self.suffix}"

    @property
    def base64(self) -> str:
        return b64encode(self.content).decode()


@dataclass
class Section:
    heading: str = ""
    conclusion: str = ""
    blocks: list[str | Grid] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)


def sections_of(items: Sequence[object], suffix: str, plots: bool) -> list[Section]:
    sections = []
    for item in items:
        if isinstance(item, Mapping):
            for own_heading, part in item.items():
                sections.append(replace(_section(part, suffix, plots), heading=str(own_heading)))
        else:
            sections.append(_section(item, suffix, plots))
    _tell_apart(sections)
    _caption(sections)
    return sections


def _section(item: object, suffix: str, plots: bool) -> Section:
    match item:
        case Captioned() if not item._is_described:
            return Section(blocks=[_grid(item.tidy())])
        case Result():
            return _of_result(item, suffix, plots)
        case Summary():
            return Section(shortened(item.title, LONGEST_HEADING), blocks=list(item.blocks))
        case str():
            paragraphs = (" ".join(paragraph.split()) for paragraph in item.split("\n\n"))
            return Section(blocks=list(filter(None, paragraphs)))
        case Grid():
            return Section(blocks=[item])
        case pd.DataFrame() | pd.Series():
            return Section(blocks=[_grid(pd.DataFrame(item))])
        case Axes() | Figure():
            return Section(pictures=[Picture.of(item, suffix)])
    remedy = " Unpack it, as report(*results)." if isinstance(item, list | tuple) else ""
    raise MitablesError(
        "A report takes results, summaries, text, DataFrames and matplotlib figures, or a dict of "
        f"them by heading, not {type(item).__name__}.{remedy}"
    )


def _tell_apart(sections: Sequence[Section]) -> None:
    """Like headings, as of one model on two sets of data, get their cases or else their turn."""
    alike = defaultdict(list)
    for section in sections:
        alike[section.heading].append(section)
    for text, group in alike.items():
        if not text or len(group) == 1:
            continue
        cases = [section.facts.get("Cases used") for section in group]
        differ = None not in cases and len(set(cases)) == len(group)
        for turn, (section, n) in enumerate(zip(group, cases, strict=True), 1):
            section.heading += f" ({n} cases)" if differ else f" ({turn} of {len(group)})"


def _caption(sections: Sequence[Section]) -> None:
    """Number the tables and the figures. One with no title takes its section's."""
    tables = count(1)
    figures = count(1)
    for section in sections:
        for place, block in enumerate(section.blocks):
            if isinstance(block, Grid):
                title = f"Table {next(tables)}. {block.title or section.heading}"
                section.blocks[place] = replace(block, title=title.strip())
        for place, picture in enumerate(section.pictures):
            caption = f"Figure {next(figures)}. {picture.caption or section.heading}"
            section.pictures[place] = replace(picture, caption=caption.strip())


def _grid(frame: pd.DataFrame) -> Grid:
    labelled = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    return Grid.of(frame.reset_index(allow_duplicates=True) if labelled else frame)


def _of_result(result: Any, suffix: str, plots: bool) -> Section:
    summary = result.summary()
    title = shortened(heading(result, summary.title), LONGEST_HEADING)
    verdict = _verdict(result)
    blocks = [block for block in summary.blocks if not _repeats(block, verdict)]
    section = Section(title, verdict, blocks, facts=dict(_facts(result)))
    for kind in _kinds(result) if plots else []:
        canvas = Canvas(in_report=True)
        try:
            ax = draw(result, kind, canvas, {})
        except TooLargeError as error:
            section.blocks.append(f"A figure is left out. {error}")
        else:
            if canvas.caption:  # or else it only says that there is nothing to show
                section.pictures.append(Picture.of(ax, suffix, canvas.caption))
    return section


def _repeats(block: str | Grid, verdict: str) -> bool:
    return isinstance(block, str) and block.removeprefix("Conclusion: ") in verdict


def _verdict(result: Any) -> str:
    is_analysis = not isinstance(result, Table | Power | Selection)
    if is_analysis and not _cases(result)[1].allows_tests:
        return "Nothing is tested, since the counts are not whole."
    return conclusion(result)


def _kinds(result: Result) -> list[str | None]:
    if isinstance(result, LoglinearFit):
        quick = result._treatment.work <= QUICK_WORK
        wanted = {"mosaic": True, "residuals": quick, "graph": len(result.table.shape) > 2}
        return [kind for kind, is_wanted in wanted.items() if is_wanted]
    if isinstance(result, Selection) and "gain_ratio" in result.steps:
        return ["path", "gain_ratio"]
    if isinstance(result, Comparison):
        return ["curves", "stability"]
    return [None] if type(result) in KINDS else []


def _facts(result: Any) -> Iterator[tuple[str, str]]:
    if record := result._record:
        yield "Call", shortened(record.call, LONGEST_CALL)
        yield "Seed", "none to set" if record.seed is None else str(record.seed)
    if not isinstance(result, Power):  # whose data are a population, not cases
        n, origin = _cases(result)
        dropped = format_count(origin.dropped)
        if origin.dropped and origin.incomplete:
            dropped += f", for missing values in {in_words(origin.incomplete)}"
        is_total = origin.mean_weight is None and not (origin.are_cases or origin.shares_of)
        yield "Weighted total" if is_total else "Cases used", format_count(origin.shares_of or n)
        yield "Cases dropped", dropped


def _cases(result: Any) -> tuple[float, Origin]:
    match result:
        case Table():
            return result.n, cells_of(result).origin
        case LoglinearFit():
            return result.n, result._problem.cells.origin
        case Selection():
            return result.n, result._kept.cells.origin
        case TwoStepTest():
            return _cases(result.table)
        case RegressionFit():
            return result.n, result._sample.origin
        case Captioned():
            return result._caption.n, result._caption.origin
    return result.n, result.origin

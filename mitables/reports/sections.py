"""What a report says about each thing that it is given."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from io import BytesIO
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
from mitables.plots import draw
from mitables.plots.canvas import Canvas, TooLargeError, shortened
from mitables.reports.conclusions import conclusion
from mitables.results import Result
from mitables.selection.result import Selection
from mitables.summary import Grid, Summary, format_count, in_words
from mitables.tables.table import Table, cells_of

DPI = 150
LONGEST_CALL, LONGEST_HEADING = 2_000, 160
_UNDATED: dict[str, dict[str, Any]] = {"png": {"Software": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Picture:
    content: bytes
    suffix: str
    description: str
    inches: float

    @classmethod
    def of(cls, figure: Any, suffix: str) -> "Picture":
        buffer = BytesIO()
        figure.savefig(buffer, format=suffix, dpi=DPI, metadata=_UNDATED[suffix])
        description = " ".join(figure.axes[0].get_title().split()) if figure.axes else ""
        return cls(buffer.getvalue(), suffix, description or "Figure", figure.get_figwidth())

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


def sections_of(items: Sequence[Any], suffix: str, plots: bool) -> list[Section]:
    sections = []
    for item in items:
        if isinstance(item, Result):
            sections.append(_of_result(item, suffix, plots))
        elif isinstance(item, Summary):
            sections.append(Section(shortened(item.title, LONGEST_HEADING), "", list(item.blocks)))
        elif isinstance(item, str):
            paragraphs = (" ".join(paragraph.split()) for paragraph in item.split("\n\n"))
            sections.append(Section(blocks=list(filter(None, paragraphs))))
        elif isinstance(item, Grid):
            sections.append(Section(blocks=[item]))
        elif isinstance(item, pd.DataFrame | pd.Series):
            sections.append(Section(blocks=[_grid(pd.DataFrame(item))]))
        elif isinstance(item, Axes | Figure):
            sections.append(Section(pictures=[Picture.of(item.get_figure(root=True), suffix)]))
        else:
            remedy = " Unpack it, as report(*results)." if isinstance(item, list | tuple) else ""
            raise MitablesError(
                "A report takes results, summaries, text, DataFrames and matplotlib figures, not "
                f"{type(item).__name__}.{remedy}"
            )
    return sections


def _grid(frame: pd.DataFrame) -> Grid:
    labelled = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    return Grid.of(frame.reset_index(allow_duplicates=True) if labelled else frame)


def _of_result(result: Any, suffix: str, plots: bool) -> Section:
    summary = result.summary()
    heading, verdict = shortened(summary.title, LONGEST_HEADING), _verdict(result)
    blocks = [block for block in summary.blocks if block != f"Conclusion: {verdict}"]
    section = Section(heading, verdict, blocks, facts=dict(_facts(result)))
    for kind in _kinds(result) if plots else []:
        try:
            ax = draw(result, kind, Canvas(pyplot=False), {})
        except TooLargeError as error:
            section.blocks.append(f"A figure is left out. {error}")
        else:
            if ax.get_title():  # or else it only says that there is nothing to show
                section.pictures.append(Picture.of(ax.figure, suffix))
    return section


def _verdict(result: Any) -> str:
    is_analysis = not isinstance(result, Table | Power | Selection)
    if is_analysis and not _cases(result)[1].allows_tests:
        return "Nothing is tested, since the counts are not whole."
    return conclusion(result)


def _kinds(result: Result) -> list[str | None]:
    if isinstance(result, LoglinearFit):
        quick = result._treatment.work <= QUICK_WORK
        return ["mosaic", *["residuals"] * quick, *["graph"] * (len(result.table.shape) > 2)]
    if isinstance(result, Selection) and "gain_ratio" in result.steps:
        return ["path", "gain_ratio"]
    if isinstance(result, Comparison):
        return ["curves", "stability"]
    return [None]


def _facts(result: Any) -> Iterator[tuple[str, str]]:
    if record := result._record:
        yield "Call", shortened(record.call, LONGEST_CALL)
        yield "Seed", "none; nothing is random" if record.seed is None else str(record.seed)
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

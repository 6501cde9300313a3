"""`report`: from results to a document that can be sent."""

import os
import platform
import shutil
from importlib.metadata import version
from pathlib import Path

from mitables.errors import MitablesError, listing
from mitables.escaping import latex, markdown
from mitables.extras import require
from mitables.summary import Grid, render
from mitables.version import __version__

FORMS = {".html": "html", ".htm": "html", ".md": "markdown", ".tex": "latex"}
FIGURE_FOLDER = "mitables-figures"
LIBRARIES = ("numpy", "scipy", "pandas", "numba", "statsmodels", "matplotlib")


def report(
    *results: object,
    path: str | os.PathLike[str],
    title: str = "Analysis report",
    plots: bool = True,
) -> Path:
    """Write results to a document, each with its conclusion, summary, figures and call.

    The same input gives the same bytes, and a write that fails leaves an earlier report whole.
    It needs the `plot` extra.

    Parameters
    ----------
    *results
        Results, and between them any text, DataFrames, summaries and matplotlib axes or figures.
        A dict gives each of its values the key for a heading.
    path : str or path
        Its suffix chooses the form. ".html" is one self-contained file; ".md" and ".tex" keep
        their figures beside them, in the folder `mitables-figures`.
    title : str
        Of the document.
    plots : bool
        Whether each result gets its own figures.

    Returns
    -------
    Path
        Of the document.

    Examples
    --------
    >>> import tempfile
    >>> import mitables as mt
    >>> test = mt.mi_test("Admit ~ Gender | Dept", mt.datasets.load("ucb"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = mt.report({"Bias": test}, path=f"{folder}/ucb.md", title="UCB", plots=False)
    ...     path.read_text("utf-8").split("\\n\\n")[:2]
    ['# UCB', '## Bias']
    """
    if not isinstance(path, str | os.PathLike):
        raise MitablesError(f"path must be a file name, not {type(path).__name__}.")
    target = Path(path).expanduser()
    if (form := FORMS.get(target.suffix.lower())) is None:
        raise MitablesError(f"path={str(path)!r} must end in one of {listing(FORMS)}.")
    if not target.parent.is_dir():
        raise MitablesError(f"The folder {str(target.parent)!r} does not exist. Create it first.")
    if not results:
        raise MitablesError("There is nothing to report. Pass at least one result.")
    jinja2 = require("jinja2", "plot", "A report")
    require("matplotlib", "plot", "A report")
    from mitables.reports.sections import sections_of

    sections = sections_of(results, "pdf" if form == "latex" else "png", plots)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mitables.reports"),
        autoescape=form == "html",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"latex": latex, "markdown": markdown, "render": render}
    environment.tests["table"] = lambda block: isinstance(block, Grid)
    document = environment.get_template(f"{form}.jinja").render(
        title=str(title), sections=sections, versions=_versions(), folder=FIGURE_FOLDER
    )
    content = document.encode(errors="replace")
    if form != "html":
        # A figure is named by its content, so it never replaces one that an earlier report needs.
        for picture in (picture for section in sections for picture in section.pictures):
            (target.parent / FIGURE_FOLDER).mkdir(exist_ok=True)
            _replace(target.parent / FIGURE_FOLDER / picture.name, picture.content)
    _replace(target, content)
    return target


def _versions() -> str:
    libraries = (f"{name} {version(name)}" for name in LIBRARIES)
    return ", ".join([f"mitables {__version__}", f"Python {platform.python_version()}", *libraries])


def _replace(path: Path, content: bytes) -> None:
    """Write a file in full, and only then give it its name. Links and permissions are kept."""
    path = path.resolve()
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

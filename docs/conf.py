"""Build the manual with: sphinx-build -W docs docs/_build/html"""

from sphinx.application import Sphinx

import mitables

project = "mitables"
release = mitables.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]

html_theme = "furo"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["outputs.css"]

default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False  # so that names which share a description share a line
napoleon_use_rtype = False
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 300  # the first run compiles the kernels
nb_output_stderr = "remove"  # progress bars


def _keep_colons(_app: object, what: str, *details: object) -> None:
    """Napoleon takes whatever precedes a colon in a property's first line for its type."""
    lines = details[-1]
    if what == "property" and isinstance(lines, list):
        lines[:0] = ["..", ""]  # an empty comment


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", _keep_colons, priority=0)

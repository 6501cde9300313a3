"""Build the manual with: sphinx-build -W docs docs/_build/html"""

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
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 300  # the first run compiles the kernels
nb_output_stderr = "remove"  # progress bars

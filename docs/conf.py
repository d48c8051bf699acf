"""Sphinx settings, for `make docs`."""

import importlib.metadata

project = "fastbspline"
release = importlib.metadata.version(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
# Backticks in docstrings mark parameters as often as objects, so they are not links.
default_role = "literal"

autodoc_default_options = {"members": True, "special-members": "__call__"}
autodoc_member_order = "groupwise"
# The annotations expand to numba types and long unions; docstrings give types and shapes.
autodoc_typehints = "none"
napoleon_google_docstring = False
# As variables, fitted attributes would lose their trailing underscores.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False

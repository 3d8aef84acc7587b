"""Sphinx settings. The source folder is the repository, so links work here as they do there."""

import sys
from pathlib import Path

from evofeatures import __version__

sys.path.insert(0, str(Path(__file__).parent))

project, release = "evofeatures", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "generated"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 3

default_role = "code"  # Docstrings put names in single backticks.
add_module_names = False
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 120

html_theme = "furo"
html_theme_options = {"light_css_variables": {"code-font-size": "73%"}}  # Fits 100 columns.
html_title = f"{project} {release}"
html_extra_path = ["index.html"]
html_show_copyright = html_copy_source = False

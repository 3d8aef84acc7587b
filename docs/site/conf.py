"""Sphinx settings. The source folder is the repository, so links work here as they do there."""

import re
from typing import Any

from evofeatures import __version__

project, release = "evofeatures", __version__
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 3

html_theme = "furo"
html_theme_options = {"light_css_variables": {"code-font-size": "73%"}}  # Fits 100 columns.
html_title = f"{project} {release}"
html_extra_path = ["index.html"]
html_show_copyright = html_copy_source = False


def add_menu(_: Any, page: str, source: list[str]) -> None:
    """The menu has a group for each row of the README's table of pages."""
    if page == root_doc:
        table = source[0].split("## Manual")[1]
        for topic, links in re.findall(r"^\| (.*?) \| (\[.*)", table, re.MULTILINE):
            pages = "\n".join(re.findall(r"\]\((.*?)\.md\)", links))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {topic}\n{pages}\n```\n"


def setup(sphinx: Any) -> None:
    sphinx.connect("source-read", add_menu)

"""Rewrites the generated parts of the manual.

    python docs/refresh.py              all of them
    python docs/refresh.py reference    docs/reference, from the docstrings and the commands' help
    python docs/refresh.py PAGE...      the output and pictures of the README or of some guides

In a `console` block, each line that starts with `$` is a command, and the rest is its output. A
`text` block straight after a `python` block is that block's output. A picture is replaced if the
page's code writes a file of its name. Output that ends in `...` keeps its number of paragraphs.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from evofeatures._cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs" / "guides").glob("*.md"))]
_BLOCK = re.compile(
    r"^```console\n(?P<commands>.*?)^```\n"
    r"|^```python\n(?P<code>.*?)^```\n(?P<output>\n```text\n.*?^```\n)?",
    re.MULTILINE | re.DOTALL,
)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_page(text: str, folder: Path) -> str:
    """The page with today's output. Its code runs in `folder`, as if that were a clone."""
    (folder / "examples").symlink_to(ROOT / "examples")
    scope: dict[str, Any] = {"__name__": "__main__"}

    def run_block(block: re.Match[str]) -> str:
        if commands := block["commands"]:
            return f"```console\n{_COMMAND.sub(_run_command, commands)}```\n"
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block["code"], scope)
        output = f"\n```text\n{_trimmed(printed.getvalue())}```\n" if block["output"] else ""
        return f"```python\n{block['code']}```\n{output}"

    with contextlib.chdir(folder):
        return _BLOCK.sub(run_block, text)


def _run_command(found: re.Match[str]) -> str:
    """The command, and what it prints to stdout."""
    line, shown = found.groups()
    program, *arguments = shlex.split(line.replace("\\\n", " "))
    printed, notes = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(notes):
            main(arguments)
    except SystemExit as stop:
        if stop.code or program != "evofeatures":
            raise RuntimeError(f"{line}\n{notes.getvalue()}") from None
    printed.seek(0)
    output = _trimmed(printed.read())
    if shown.endswith("\n...\n"):
        output = "\n\n".join(output.split("\n\n")[: shown.count("\n\n") + 1]) + "\n...\n"
    return f"$ {line}\n{output}"


def _trimmed(printed: str) -> str:
    return re.sub(r" +$", "", printed, flags=re.MULTILINE)


def refresh(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        text = run_page(page.read_text(encoding="utf-8"), Path(folder))
        for picture in map(Path, re.findall(r"!\[.*?\]\((.*?)\)", text)):
            if (drawn := Path(folder, picture.name)).exists():
                shutil.copy(drawn, page.parent / picture)
    page.write_text(text, encoding="utf-8")


def refresh_reference() -> None:
    from docs.site.generated import reference_pages

    for page, text in reference_pages().items():
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    for name in sys.argv[1:] or ["reference", *PAGES]:
        if name == "reference":
            refresh_reference()
        else:
            refresh(Path(name).resolve())
        print(f"Refreshed {name}")

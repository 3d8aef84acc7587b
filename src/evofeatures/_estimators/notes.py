"""A part of a summary, as plain text that the terminal, the notebook and the report lay out."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

WIDTH = 100
_LABEL = re.compile(r"(?<!\w)'(?:[^']|''){1,70}'(?!\w)|`[^`]{1,70}`| = |any other$")


class Note(NamedTuple):
    """An optional title, some sentences, and a table of text."""

    title: str
    sentences: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()

    def text(self) -> str:
        """Lay the note out for a terminal."""
        indent = "    " if self.title else ""
        lines = [self.title] if self.title else []
        lines += [_wrapped(indent, sentence) for sentence in self.sentences]
        table = [self.header, *self.rows] if self.header else self.rows
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for *cells, last in table:
            start = indent + "".join(
                f"{cell:{w}}  " for cell, w in zip(cells, widths, strict=False)
            )
            lines.append(_wrapped(start, last) or start.rstrip())
        return "\n".join(lines)


def _wrapped(start: str, text: str) -> str:
    """Wrap `text` after `start`, without breaking a quoted label or name."""
    whole = _LABEL.sub(lambda label: label[0].replace(" ", "\0"), text)
    return textwrap.fill(
        whole,
        max(WIDTH, len(start) + 40),
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    ).replace("\0", " ")

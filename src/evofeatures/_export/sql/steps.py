"""The WITH clause: a chain of steps, each of which adds named columns to the one before."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evofeatures._export.sql.dialects import MARKS, Dialect, identifier, indented, literal

CELLS, INPUTS, PARTS, TERMS, SCORES, REASONS = range(6)
_STAGES = (
    ("cells", "Each column as the model reads it, NULL where missing. A bad cell is an error."),
    ("inputs", "Missing cells are filled, and each column is held within its range guard."),
    ("parts", "Parts of terms that are used twice, or nested deeply."),
    ("terms", "The terms of the formula."),
    ("scores", "The sum of the terms."),
    ("reasons", "How far each column pushes the row from the average one, and the largest pushes."),
)
_FLUSH = re.compile(r"\+ (\S+e-\d+) - \1")
_FLUSHING = "\n   + 1e-130 - 1e-130 makes a tiny value 0, since PostgreSQL fails on an underflow."
_LONGEST_NAME = 48


class Step(NamedTuple):
    """A stage takes several steps if some of its columns read others."""

    stage: int
    depth: int = 0

    def followed_in(self, stage: int) -> "Step":
        """The first step of `stage` that can read this one's columns."""
        return Step(stage, self.depth + 1 if stage == self.stage else 0)


BEFORE_ALL = Step(-1)


class Steps:
    """Collects named columns, each in its step of the WITH clause."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._columns: dict[Step, list[str]] = defaultdict(list)
        self._names: set[str] = set()
        self.marks: list[str] = []  # Empty unless a column is checked against them.

    def add(self, step: Step, expression: str, *words: object) -> str:
        """The new column's name: `words`, cut down to what needs no quotes."""
        plain = unicodedata.normalize("NFKD", "_".join(map(str, words))).encode("ascii", "ignore")
        name = stem = "_".join(re.findall("[a-z0-9]+", plain.decode().lower()))[:_LONGEST_NAME]
        count = 1
        while name in self._names:
            name = f"{stem}_{(count := count + 1)}"
        self._names.add(name)
        self._columns[step].append(f"{expression} AS {name}")
        return name

    def render(self, table: str, results: Sequence[str]) -> str:
        """The whole query, which reads `table` and selects `results`."""
        dialect, ctes = self._dialect, []
        first = self._columns[Step(CELLS)]
        marks = list(map(literal, self.marks))
        if marks and dialect.lists_marks_in_column:
            first.insert(0, f"[{', '.join(marks)}] AS {MARKS}")
        elif marks:
            ctes.append(f"{MARKS} (mark) AS (\n  VALUES ({'), ('.join(marks)})\n)")
        if (width := sum(map(len, self._columns.values()))) > dialect.max_columns:
            raise ValueError(
                f"This formula needs {width:,} columns in a query, and the database allows "
                f"{dialect.max_columns:,}. Pick a smaller formula or another dialect."
            )
        source = f"{_table_name(table)} AS t"
        for step, columns in sorted(self._columns.items()):
            name, purpose = _STAGES[step.stage]
            name += f"_{step.depth + 1}" if step.depth else ""
            name += "_step" if name == table.strip('"').lower() else ""
            listed = columns or ["1 AS one"] if step == Step(CELLS) else ["*", *columns]
            body = f"{_select(listed)}\nFROM {source}{dialect.fence}"
            purpose += _FLUSHING * (step == Step(INPUTS) and any(map(_FLUSH.search, columns)))
            body = body if step.depth else f"/* {purpose} */\n{body}"
            ctes.append(f"{name} AS (\n  {indented(body)}\n)")
            source = name
        return f"WITH {', '.join(ctes)}\n{_select(results)}\nFROM {source}"


def _select(columns: Sequence[str]) -> str:
    return indented("SELECT\n" + ",\n".join(columns))


def _table_name(table: str) -> str:
    """A dot separates schema and table, unless it is inside double quotes."""
    if "\n" in table or "\r" in table or not table:
        return identifier(table)
    return ".".join(map(identifier, next(csv.reader([table], delimiter="."))))

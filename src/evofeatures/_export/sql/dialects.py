"""What differs between databases, and how names and values are written for all of them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from evofeatures._core.settings import unknown_name
from evofeatures._model.formula import Label
from evofeatures._tables.encoding import quote_level

MARKS = "missing_marks"  # The list of texts that mean missing, which the query writes once.
_WIDTH = 85
_EXACT_DIGITS = 15  # DuckDB reads a literal as a decimal, and can misround a longer one.
# A line break inside quotes is the user's, and no place to indent.
_QUOTED_OR_BREAK = re.compile(r"""('[^']*'|"[^"]*")|\n""")


@dataclass(frozen=True)
class Dialect:
    """One database's SQL templates. `x` is a column of any type, and `text` its trimmed text."""

    float_type: str
    text: str
    is_text: str
    is_number: str
    as_number: str
    error: str  # Stops the query with `message`. It stands for a float.
    is_instant: str  # Whether the type keeps an instant, and not the local time that it had.
    starts: str  # Whether text `{0}` starts with the classes of characters `{1}`.
    date_parts: dict[str, str]
    loader: str  # Loads FILE, whose cells `separator` parts, as `table` with every column as text.
    timestamp: str = "CAST({0} AS TIMESTAMP)"  # Of 2020-12-31 23:59:59. NULL or an error if none.
    shifted: str = "({0} + ({1}) * INTERVAL '1 second')"
    in_zone: str | None = "(({0} AT TIME ZONE 'UTC') AT TIME ZONE {1})"  # From UTC.
    duration: str | None = None  # None if a duration is stored as its seconds.
    lossless: str = "{text}"  # A number in a form that can share a column with text.
    is_mark: str = f"IN {MARKS}"
    # DuckDB would plan a join for each use of a table of marks, and so reorder the rows.
    lists_marks_in_column: bool = False
    greatest: str = "GREATEST"
    least: str = "LEAST"
    # Ends a subquery so that the planner does not copy its expressions into each use.
    fence: str = ""
    raises_on_underflow: bool = False
    ignores_name_case: bool = True
    max_name_bytes: int | None = None
    max_columns: int = 100_000

    def to_float(self, expression: str) -> str:
        return f"CAST({expression} AS {self.float_type})"


_DATE_PARTS = {
    "days": "CAST(FLOOR(EXTRACT(EPOCH FROM {0})) AS FLOAT8) / 86400",
    "month": "CAST(EXTRACT(MONTH FROM {0}) AS FLOAT8)",
    "weekday": "CAST(EXTRACT(ISODOW FROM {0}) AS FLOAT8)",
    "hour": "CAST(EXTRACT(HOUR FROM {0}) AS FLOAT8)",
}
_DURATION = "CAST(EXTRACT(EPOCH FROM CAST({x} AS INTERVAL)) AS FLOAT8)"
_DUCKDB = Dialect(
    float_type="DOUBLE",
    text="TRIM(CAST({x} AS TEXT), ' ')",  # By default it would trim no-break spaces too.
    is_text="TYPEOF({x}) SIMILAR TO '(?s)VARCHAR|ENUM.*'",
    is_number="ISFINITE(TRY_CAST({x} AS DOUBLE))",
    as_number="CAST({x} AS DOUBLE)",
    error="CAST(ERROR({message}) AS DOUBLE)",
    is_instant="TYPEOF({x}) = 'TIMESTAMP WITH TIME ZONE'",
    starts="{0} GLOB '{1}*'",
    loader="CREATE TABLE {table} AS FROM read_csv('FILE', delim = {separator}, all_varchar = true)",
    date_parts=_DATE_PARTS,
    duration=_DURATION,
    lists_marks_in_column=True,
)
_POSTGRESQL = Dialect(
    float_type="FLOAT8",
    text="TRIM(CAST({x} AS TEXT))",
    is_text="PG_TYPEOF({x}) IN (SELECT oid FROM pg_type WHERE typcategory IN ('S', 'E'))",
    is_number="{text} ~ '^[-+]?[.]?[0-9][-+.0-9eE]*$'",
    as_number="CAST({text} AS FLOAT8)",  # Through its text, a REAL 0.3 is still 0.3.
    error="CAST({message} AS FLOAT8)",
    is_instant="PG_TYPEOF({x}) = CAST('timestamptz' AS REGTYPE)",
    starts="{0} ~ '^{1}'",
    loader="create {table} with TEXT columns, then\n"
    "   \\copy {table} FROM 'FILE' (FORMAT csv, HEADER, DELIMITER {separator})",
    date_parts=_DATE_PARTS,
    duration=_DURATION,
    is_mark=f"IN (TABLE {MARKS})",
    fence=" OFFSET 0",
    raises_on_underflow=True,
    ignores_name_case=False,
    max_name_bytes=63,
    max_columns=1600,
)
_SQLITE = Dialect(
    float_type="REAL",
    text="TRIM({x})",
    is_text="TYPEOF({x}) = 'text'",
    # A cast makes 12 of "12 kg", but a comparison converts only a text that is wholly a number.
    is_number="CAST({x} AS NUMERIC) = {x}",
    as_number="CAST({x} AS REAL)",
    # SQLite has no way to raise in a SELECT, but it quotes a bad JSON path in its error.
    error="JSON_EXTRACT('0', {message})",
    is_instant="0",
    starts="{0} GLOB '{1}*'",
    loader=".mode csv\n   .separator {separator}\n   .import FILE {table}",
    timestamp="CASE WHEN DATETIME({0}, '+0 days') = {0} THEN {0} END",  # Not February 30.
    shifted="DATETIME({0}, ({1}) || ' seconds')",
    in_zone=None,
    date_parts={
        "days": "STRFTIME('%s', {0}) / 86400.0",
        "month": "CAST(STRFTIME('%m', {0}) AS REAL)",
        "weekday": "(STRFTIME('%w', {0}) + 6) % 7 + 1.0",
        "hour": "CAST(STRFTIME('%H', {0}) AS REAL)",
    },
    lossless="{x}",  # The text of a REAL has only 15 digits.
    greatest="MAX",
    least="MIN",
    fence=" LIMIT -1 OFFSET 0",
    max_columns=2000,
)
DIALECTS = {"duckdb": _DUCKDB, "sqlite": _SQLITE, "postgresql": _POSTGRESQL}


def find_dialect(name: str) -> Dialect:
    key = {"postgres": "postgresql"}.get(str(name).lower(), str(name).lower())
    if key not in DIALECTS:
        raise unknown_name("SQL dialect", name, DIALECTS)
    return DIALECTS[key]


def identifier(name: str) -> str:
    if not name or "\0" in name:
        raise ValueError(f"SQL has no way to write the name {name!r}. Rename it.")
    return '"' + name.replace('"', '""') + '"'


def number(value: float) -> str:
    """A float literal. It is never an integer, for which SQLite would use integer division."""
    text = repr(float(value) + 0.0)
    is_long = "e" not in text and sum(map(str.isdigit, text)) > _EXACT_DIGITS
    return text + "e0" * is_long


def literal(label: Label) -> str:
    if isinstance(label, str) and "\0" in label:
        raise ValueError(f"SQL has no way to write the label {label!r}.")
    if isinstance(label, bool | int):
        return str(label).upper()
    return quote_level(label) if isinstance(label, str) else number(label)


def is_among(expression: str, labels: Iterable[Label]) -> str:
    first, *rest = map(literal, labels)
    return f"{expression} IN ({', '.join([first, *rest])})" if rest else f"{expression} = {first}"


def case(branches: Iterable[tuple[str, str]], otherwise: str = "", subject: str = "") -> str:
    """A CASE expression, with a branch on each line."""
    lines = [
        f"WHEN {when}" + ("\n  " if len(when + then) > _WIDTH else " ") + f"THEN {then}"
        for when, then in branches
    ]
    lines += [f"ELSE {otherwise}"] * bool(otherwise)
    return indented("\n".join([f"CASE {subject}".rstrip(), *lines])) + "\nEND"


def indented(text: str) -> str:
    """Indent every line but the first."""
    return _QUOTED_OR_BREAK.sub(lambda match: match[1] or "\n  ", text)

"""What differs between databases: how to read a raw column, and a few spellings."""

from dataclasses import dataclass, replace

from evofeatures._core.settings import unknown_name
from evofeatures._tables.cells import MISSING_MARKS
from evofeatures._tables.encoding import Encoding, Feature, quote_level
from evofeatures._tables.roles import Role

_TEXT = "TRIM(CAST({0} AS TEXT))"
_BOOLEAN = (
    f"CASE WHEN LOWER({_TEXT}) IN ('true', '1', '1.0') THEN 1 "
    f"WHEN LOWER({_TEXT}) IN ('false', '0', '0.0') THEN 0 END"
)


@dataclass(frozen=True)
class Dialect:
    """Templates take a column or an expression. A column's value is NULL where it is missing."""

    columns: dict[Role, str]
    date_parts: dict[str, str]
    to_float: str
    greatest: str = "GREATEST"
    least: str = "LEAST"
    # Ends a subquery so that the planner does not copy its expressions into each use.
    fence: str = ""
    raises_on_underflow: bool = False
    ignores_name_case: bool = True
    max_columns: int = 100_000


_POSTGRESQL = Dialect(
    columns={
        "number": "NULLIF(CAST({0} AS FLOAT8), 'NaN')",
        "code": "NULLIF(CAST({0} AS FLOAT8), 'NaN')",
        "boolean": _BOOLEAN,
        "category": _TEXT,
        "date": "CAST({0} AS TIMESTAMP)",
        "instant": "(CAST({0} AS TIMESTAMPTZ) AT TIME ZONE 'UTC')",
        "duration": "CAST(EXTRACT(EPOCH FROM CAST({0} AS INTERVAL)) AS FLOAT8)",
    },
    date_parts={
        "days": "CAST(FLOOR(EXTRACT(EPOCH FROM {0})) AS FLOAT8) / 86400",
        "month": "EXTRACT(MONTH FROM {0})",
        "weekday": "EXTRACT(ISODOW FROM {0})",
        "hour": "EXTRACT(HOUR FROM {0})",
    },
    to_float="CAST({0} AS FLOAT8)",
    fence=" OFFSET 0",
    raises_on_underflow=True,
    ignores_name_case=False,
    max_columns=1600,
)
# DuckDB loads a CSV column that has NA in it as text. Any other word is still an error.
_DUCKDB_NUMBER = (
    "NULLIF(COALESCE(TRY_CAST({0} AS DOUBLE), "
    f"CAST(NULLIF(NULLIF({_TEXT}, 'NA'), '') AS DOUBLE)), 'NaN')"
)
_DUCKDB = replace(
    _POSTGRESQL,
    columns={**_POSTGRESQL.columns, "number": _DUCKDB_NUMBER, "code": _DUCKDB_NUMBER},
    to_float="CAST({0} AS DOUBLE)",
    fence="",
    raises_on_underflow=False,
    ignores_name_case=True,
    max_columns=Dialect.max_columns,
)
# SQLite would cast an empty text or NA to 0.
_SQLITE_NUMBER = "CASE WHEN {0} GLOB '*[0-9]*' THEN CAST({0} AS REAL) END"
_SQLITE = Dialect(
    columns={
        **dict.fromkeys(("number", "code", "duration"), _SQLITE_NUMBER),
        **dict.fromkeys(("date", "instant"), "DATETIME({0})"),
        "boolean": _BOOLEAN,
        "category": _TEXT,
    },
    date_parts={
        "days": "STRFTIME('%s', {0}) / 86400.0",
        "month": "STRFTIME('%m', {0})",
        "weekday": "(STRFTIME('%w', {0}) + 6) % 7 + 1",
        "hour": "STRFTIME('%H', {0})",
    },
    to_float="CAST({0} AS REAL)",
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
    """With an exponent, a literal is never an integer or, in DuckDB, a decimal."""
    text = repr(float(value))
    text = text if "e" in text else text.removesuffix(".0") + "e0"
    return f"({text})" if text.startswith("-") else text


def feature_sql(feature: Feature, encoding: Encoding, dialect: Dialect) -> str:
    """One encoded feature as a float that is never NULL, from the table aliased `t`."""
    role = encoding.roles[feature.column]
    # Qualified, since SQLite takes a bare quoted name that is no column for a text.
    value = dialect.columns[role].format(f"t.{identifier(encoding.names[feature.column])}")
    if feature.kind == "equals":
        level = feature.value
        if "\0" in str(level):
            raise ValueError(f"SQL has no way to write the category {level!r}.")
        test = f"{value} = {quote_level(level) if isinstance(level, str) else number(level)}"
    elif feature.kind == "missing":
        is_text = role == "category"
        test = _is_missing_text(value, feature, encoding) if is_text else f"{value} IS NULL"
    else:
        if feature.kind != "value":
            value = dialect.date_parts[feature.kind].format(value)
        value = value if role == "number" else dialect.to_float.format(value)
        return f"COALESCE({value}, {number(float(feature.value))})"
    return dialect.to_float.format(f"CASE WHEN {test} THEN 1 ELSE 0 END")


def _is_missing_text(text: str, feature: Feature, encoding: Encoding) -> str:
    marks = ", ".join(map(quote_level, ["", *sorted(MISSING_MARKS)]))
    test = f"LOWER(COALESCE({text}, '')) IN ({marks})"
    if labels := encoding.marks_as_labels(feature.column):
        test += f" AND COALESCE({text}, '') NOT IN ({', '.join(map(quote_level, labels))})"
    return test

"""Runs each executable export on a frame, in the real engine, and returns a matrix."""

import contextlib
import os
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

from evofeatures._export.python import to_python
from evofeatures._export.sql import to_sql

DIALECTS = ("duckdb", "sqlite", "postgresql")
ENGINES = ("python", *DIALECTS)

_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "FLOAT8", "M": "TIMESTAMP", "m": "INTERVAL"}


def run_export(engine, formula, encoding, frame):
    if engine == "python":
        module = run_module(to_python(formula, encoding))
        return module["predict"](frame)[:, None] if formula.outputs else module["transform"](frame)
    _, rows = run_sql(engine, to_sql(formula, encoding, "data", engine), frame)
    return np.array(rows, dtype=float)


def run_module(source):
    module = {}
    exec(source, module)
    return module


def run_sql(dialect, query, frame, table="data"):
    """The result's column names and rows."""
    columns = ", ".join(f"{_quoted(name)} {_sql_type(frame[name])}" for name in frame)
    rows = [[_cell(dialect, cell) for cell in row] for row in frame.astype(object).to_numpy()]
    with contextlib.closing(connect(dialect)) as database:
        database.execute(f"CREATE TEMP TABLE {_quoted(table)} ({columns})")
        if dialect == "duckdb":
            database.register("_frame", frame.set_axis(range(frame.shape[1]), axis=1))
            database.execute(f"INSERT INTO {_quoted(table)} SELECT * FROM _frame")
        elif dialect == "sqlite":
            slots = ", ".join("?" * frame.shape[1])
            database.executemany(f"INSERT INTO {_quoted(table)} VALUES ({slots})", rows)
        else:
            with database.cursor().copy(f"COPY {_quoted(table)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        cursor = database.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


def connect(dialect):
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if dialect == "duckdb":
        database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    elif address := os.environ.get("EVOFEATURES_TEST_POSTGRES"):
        database = psycopg.connect(address)
    else:
        pytest.skip("no PostgreSQL server: set EVOFEATURES_TEST_POSTGRES, as .ci/postgres does")
    database.execute("SET TIME ZONE 'Asia/Kolkata'")  # The session's zone must not matter.
    return database


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _sql_type(column):
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return "TIMESTAMPTZ"
    return _TYPES.get(column.dtype.kind, "TEXT")


def _cell(dialect, cell):
    if pd.isna(cell):
        return None
    if dialect == "sqlite" and isinstance(cell, pd.Timestamp):
        return cell.isoformat()
    if dialect == "sqlite" and isinstance(cell, pd.Timedelta):
        return cell.total_seconds()
    return cell

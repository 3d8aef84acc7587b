"""A formula as one SELECT over the user's raw table."""

from evofeatures._export.sql.query import to_sql

__all__ = ["to_sql"]

"""The fitted encoding: how a user's table becomes a matrix of finite numbers. Plain data only."""

import functools
import keyword
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np
import pandas as pd

from evofeatures._tables import cells, dates, frames
from evofeatures._tables.dates import DateOrder
from evofeatures._tables.frames import Table
from evofeatures._tables.labels import fold, respellings
from evofeatures._tables.numbers import NumberFormat, symbol_mismatch
from evofeatures._tables.roles import Role

Kind = Literal["value", "level", "equals", "missing", "unused", dates.DatePart]

_KINDS_OF_ROLE: dict[Role, set[str]] = {
    "number": {"value", "missing"},
    "boolean": {"value", "missing"},
    "time": {"value", "missing"},
    "duration": {"value", "missing"},
    "category": {"level", "equals", "missing", "unused"},
    "code": {"level", "equals", "missing", "unused"},
    "date": {*dates.PARTS, *dates.WAVES, "missing"},
    "instant": {*dates.PARTS, *dates.WAVES, "missing"},
    "ignored": set(),
}
# Names that formulas put in backticks. Labels are stored and shown, so this set never grows: a
# later operator is told from a column by the bracket that follows it.
_RESERVED = {
    *("add", "sub", "mul", "aq", "div", "max", "min", "sin", "cos", "abs", "neg", "square"),
    *("sqrt", "log", "div0", "if_positive", "missing", *dates.PARTS),
}
_ADVICE = " Correct or empty the cell, or pass --missing with this value."
_BLOCK_CELLS = 1 << 20
# The codes of a "level" feature that are no index into its labels.
MISSING_LEVEL, UNSEEN_LEVEL = -1.0, -2.0


class Feature(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One encoded feature, computed from one source column.

    A "level" is a label's index in `Encoding.categories`, MISSING_LEVEL or UNSEEN_LEVEL. An
    "equals" is the indicator of the label `value`: a text, or a number for a column of codes.
    An "unused" is always 0: it keeps the place, by its index, of an indicator that was forgotten.
    For numbers and the parts of dates, `value` is what a missing cell is replaced by.
    """

    column: int
    kind: Kind
    value: float | str = 0.0


class Notation(msgspec.Struct, frozen=True):
    """How the training table wrote its numbers and dates. New rows are read by the same rules."""

    decimal: Literal[".", ","] | None = None  # None if no cell proved it.
    separator: str | None = None  # Of the text file, if there was one.
    missing: tuple[str, ...] = ()  # What the user said means missing, in every column.
    # For columns of numbers such as $1,200.50: the currency or percent sign, or "" for neither.
    symbols: dict[str, str] = {}
    first_year: int | None = None  # Where the user said that two-digit years start.
    # For columns of dates with a zone: its name, its offset or `dates.LOCAL`. UTC is left out.
    zones: dict[str, str] = {}
    date_layouts: dict[str, tuple[str, ...]] = {}  # For columns of dates that were text.

    def check_symbols(self, found: dict[str, str]) -> None:
        """Refuse new columns whose signs say that they are in another unit."""
        for name, symbol in found.items():
            if problem := symbol_mismatch(name, self.symbols.get(name, ""), symbol):
                raise ValueError(problem)


class LabelFacts(msgspec.Struct, frozen=True, omit_defaults=True):
    """What training showed of a column of categories or codes."""

    ignores_case: bool = False
    has_gaps: bool = False
    rare_share: float = 0.0  # Of the rows, those whose label is too rare for an indicator.
    rare_codes: tuple[int, ...] = ()  # Which of `Encoding.categories` those labels are.
    is_partial: bool = False  # Whether the rare labels that no formula names were forgotten.


class Encoding(msgspec.Struct, frozen=True, dict=True):
    """Maps a table's columns to encoded features.

    `names` and `roles` have an entry per source column; `features` are in column order.
    """

    names: tuple[str, ...]  # x0, x1, ... unless `named`.
    named: bool
    roles: tuple[Role, ...]
    features: tuple[Feature, ...]
    ignored: dict[str, str] = {}  # Column name to the reason why it was left out.
    date_orders: dict[str, DateOrder] = {}  # For columns of text such as 03/04/2020.
    orders: dict[str, tuple[float | str, ...]] = {}  # An ordered category's levels, lowest first.
    notation: Notation = msgspec.field(default_factory=Notation)
    # A category's levels that have no indicator, to tell them from unseen ones. Absent if many.
    other_levels: dict[str, tuple[float | str, ...]] = {}
    # The labels of each column that has a "level" feature: in its order, or else sorted.
    categories: dict[str, tuple[float | str, ...]] = {}
    label_facts: dict[str, LabelFacts] = {}

    @functools.cached_property
    def sources(self) -> np.ndarray:
        """For each encoded feature, the index of its source column."""
        return np.array([feature.column for feature in self.features], dtype=np.int64)

    @functools.cached_property
    def labels(self) -> tuple[str, ...]:
        """For each encoded feature, how a formula shows it."""
        return tuple(map(self.label, range(len(self.features))))

    def label(self, index: int) -> str:
        feature = self.features[index]
        name = quote_name(self.names[feature.column])
        if feature.kind == "equals":
            return f"({name} = {quote_level(feature.value)})"
        return name if feature.kind in ("value", "level") else f"{feature.kind}({name})"

    @functools.cached_property
    def levels(self) -> dict[str, list[float | str]]:
        """For each column of categories or codes, the levels of training that were kept."""
        levels = defaultdict(list, {name: list(own) for name, own in self.categories.items()})
        for feature in self.features:
            if feature.kind == "equals":
                levels[self.names[feature.column]].append(feature.value)
        for name, others in self.other_levels.items():
            levels[name] += others
        return dict(levels)

    @functools.cached_property
    def is_plain_number(self) -> np.ndarray:
        """Which encoded features are the value of a column of numbers."""
        return np.array(
            [f.kind == "value" and self.roles[f.column] == "number" for f in self.features]
        )

    @property
    def text_labels(self) -> list[str]:
        return [x for levels in self.levels.values() for x in levels if isinstance(x, str)]

    def zone(self, name: str) -> str | None:
        """The zone in which a column's dates count, as `dates.as_dates` takes it."""
        is_instant = self.roles[self.names.index(name)] == "instant"
        return self.notation.zones.get(name, "UTC" if is_instant else None)

    def indices_of(self, column: int) -> range:
        """The indices of a source column's encoded features."""
        return range(*np.searchsorted(self.sources, [column, column + 1]).tolist())

    def features_of(self, column: int) -> tuple[Feature, ...]:
        return tuple(self.features[index] for index in self.indices_of(column))

    @property
    def has_forgotten_columns(self) -> bool:
        """Whether a model file left out the labels of a column that its model did not read."""
        return () in self.categories.values() or any(f.kind == "unused" for f in self.features)

    def facts(self, column: int) -> LabelFacts:
        return self.label_facts.get(self.names[column], LabelFacts())

    def folded_label(self, column: int, label: Any) -> Any:
        """A label in the form in which an export compares it: text is `fold`ed, all else kept."""
        return fold(label, self.facts(column).ignores_case) if isinstance(label, str) else label

    def marks_as_labels(self, column: int) -> list[str]:
        """The texts, such as NA, that are categories of this column and so do not mean missing."""
        values = self.categories.get(self.names[column]) or (
            feature.value for feature in self.features_of(column)
        )
        return [text for text in values if isinstance(text, str) and cells.is_missing_mark(text)]

    def transform(self, table: Table, observe: "Observer | None" = None) -> np.ndarray:
        """A new, finite, C-ordered float64 matrix with a column per feature.

        `observe` is shown a column's index and values, unless they are plain numbers with no gap.
        """
        table = cells.without_values(table, self.notation.missing)
        encoded = np.empty((len(table), len(self.features)))
        in_bulk = self.is_plain_number & frames.has_number_type(table)[self.sources]
        if in_bulk.any():
            self._copy_numbers(table, np.flatnonzero(in_bulk), encoded, observe)
        by_column = defaultdict(list)
        for index in np.flatnonzero(~in_bulk).tolist():
            by_column[self.features[index].column].append(index)
        for column, indices in by_column.items():
            values = self._read(frames.take_column(table, column), column)
            # A column that was copied in bulk is here again for its `missing` feature.
            if observe and not in_bulk[np.searchsorted(self.sources, column)]:
                observe(column, values)
            for index in indices:
                encoded[:, index] = self._compute(self.features[index], values)
        return encoded

    def validate(self) -> None:
        """Raise ValueError unless this encoding, read from a file, is one that a fit can learn."""
        if not self.features or not len(self.names) == len(set(self.names)) == len(self.roles):
            raise ValueError("its columns, roles and features do not match")
        if len(set(self.features)) < len(self.features):
            raise ValueError("an encoded feature is repeated")
        roles = dict(zip(self.names, self.roles, strict=True))
        if not all(roles.get(name) in ("number", "ignored") for name in self.notation.symbols):
            raise ValueError("a currency or percent sign belongs to no column of numbers")
        if not self.other_levels.keys() <= roles.keys():
            raise ValueError("some levels belong to no column")
        coded = {f.column for f in self.features if f.kind == "level"}
        if coded != {at for at, name in enumerate(self.names) if name in self.categories}:
            raise ValueError("the lists of labels do not match the encoded categories")
        for name, labels in self.categories.items():
            kinds = {isinstance(label, str) for label in labels}
            if len(set(labels)) < len(labels) or kinds - {roles.get(name) == "category"}:
                raise ValueError("a column's labels repeat, or do not suit its role")
        for name, facts in self.label_facts.items():
            if not all(0 <= code < len(self.categories.get(name, ())) for code in facts.rare_codes):
                raise ValueError("a rare label is none of its column's")
        last_column, last_value = 0, -1
        for feature in self.features:
            if not last_column <= feature.column < len(self.names):
                raise ValueError("an encoded feature names a column out of range or order")
            last_column, role = feature.column, self.roles[feature.column]
            is_text = role == "category" and feature.kind == "equals"
            fits = is_text if isinstance(feature.value, str) else not is_text
            if not fits or feature.kind not in _KINDS_OF_ROLE[role]:
                raise ValueError(f"an encoded feature does not suit a column of role {role!r}")
            if feature.kind == "value":
                if last_value == feature.column:
                    raise ValueError("an encoded feature is repeated")
                last_value = feature.column

    def _compute(self, feature: Feature, values: "ColumnValues") -> np.ndarray:
        if feature.kind == "level":
            return _level_codes(values, self.categories[self.names[feature.column]])
        if feature.kind == "unused":
            return np.zeros(len(values))
        if feature.kind == "missing":
            return pd.isna(values)
        if feature.kind == "equals":
            return np.asarray(values == feature.value)
        numbers = values if feature.kind == "value" else dates.date_part(values, feature.kind)
        return np.where(np.isnan(numbers), feature.value, numbers)

    def _read(self, series: pd.Series, column: int) -> "ColumnValues":
        name, role = self.names[column], self.roles[column]
        if role in ("date", "instant"):
            order = self.date_orders.get(name) or dates.date_order(series)
            return dates.as_dates(series, order, self.zone(name), self.notation.first_year)
        # The fitted decimal mark is for text: 1.234 in a column of objects is already a number.
        is_text = role == "number" and pd.api.types.infer_dtype(series) == "string"
        number_format = NumberFormat(assumed=self.notation.decimal if is_text else None)
        values = read_column(series, role, None, number_format)
        self.notation.check_symbols({name: number_format.symbols.get(str(series.name), "")})
        if isinstance(values, pd.Categorical):
            return _marks_as_missing(self._as_known(values, column), self.marks_as_labels(column))
        return values

    def _as_known(self, values: pd.Categorical, column: int) -> pd.Categorical:
        """Replace each variant spelling of a known label by that label."""
        known = list(map(str, self.levels.get(self.names[column], ())))
        if others := set(values.categories.tolist()).difference(known):
            return respelt(values, respellings(others, known, self.facts(column).ignores_case))
        return values

    def _copy_numbers(
        self, table: Table, indices: np.ndarray, encoded: np.ndarray, observe: "Observer | None"
    ) -> None:
        """Copy numeric columns in blocks of rows, with no Python per column."""
        columns = self.sources[indices]
        slots = slice(None) if len(indices) == encoded.shape[1] else indices
        # Slicing a frame costs time per column, so a wide one is taken whole.
        is_wide_frame = isinstance(table, pd.DataFrame) and table.shape[1] > 1000
        block_rows = len(table) if is_wide_frame else _BLOCK_CELLS // len(columns)
        for rows in frames.slices(len(table), block_rows):
            block = frames.take_numbers(frames.take_rows(table, rows), columns)
            if not np.isfinite(block).all():
                for column in columns[np.isinf(block).any(axis=0)]:
                    cells.as_numbers(frames.take_column(table, column))  # Raises, naming the cell.
                for at in np.flatnonzero(np.isnan(block).any(axis=0)) if observe else ():
                    observe(int(columns[at]), block[:, at])  # type: ignore[misc]
                fills = np.array([self.features[index].value for index in indices])
                block = np.where(np.isnan(block), fills, block)
            encoded[rows, slots] = block


ColumnValues: TypeAlias = np.ndarray | pd.Categorical
Observer: TypeAlias = Callable[[int, ColumnValues], None]


def read_column(
    column: pd.Series,
    role: Role,
    order: DateOrder | None,
    number_format: NumberFormat | None = None,
) -> ColumnValues:
    """A column's cells as its role understands them: floats, dates or categories."""
    if role == "category":
        codes, texts = cells.distinct_texts(column)
        return pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object))
    if role in ("date", "instant"):
        return dates.as_dates(column, order or dates.date_order(column), dates.zone_of(column))
    readers = {
        "boolean": cells.as_booleans,
        "code": cells.as_codes,
        "time": dates.as_hours,
        "duration": cells.as_seconds,
    }
    return (
        readers[role](column)
        if role in readers
        else cells.as_numbers(column, _ADVICE, number_format)
    )


def respelt(values: pd.Categorical, spellings: dict[str, str]) -> pd.Categorical:
    """Rename the categories by `spellings`, merging those that get the same name."""
    texts = [spellings.get(text, text) for text in values.categories.tolist()]
    merged, labels = pd.factorize(np.array(texts, dtype=object))
    codes = np.append(merged, -1)[values.codes]
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype=object))


def _level_codes(values: ColumnValues, labels: tuple[float | str, ...]) -> np.ndarray:
    cell_codes, found = pd.factorize(values)
    known = {label: code for code, label in enumerate(labels)}
    codes = [known.get(label, UNSEEN_LEVEL) for label in found.tolist()]
    return np.array([*codes, MISSING_LEVEL])[cell_codes]


def _marks_as_missing(values: pd.Categorical, labels: list[str]) -> pd.Categorical:
    texts = values.categories.tolist()
    marks = [text for text in texts if cells.is_missing_mark(text) and text not in labels]
    return values.remove_categories(marks) if marks else values


def quote_name(name: str) -> str:
    """A column's name as formulas spell it."""
    if name.isidentifier() and name not in _RESERVED and not keyword.iskeyword(name):
        return name
    return "`" + name.replace("`", "``") + "`"


def quote_level(level: float | str) -> str:
    """A level as formulas write it: text in single quotes, and a whole number without a point."""
    if isinstance(level, str):
        return "'" + level.replace("'", "''") + "'"
    return str(int(level)) if math.isfinite(level) and level == int(level) else repr(level)

"""Reads the user's columns in SQL as `Encoding` does in Python, whatever types they were given."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from evofeatures._export.sql.dates import DateReader
from evofeatures._export.sql.dialects import (
    Dialect,
    case,
    identifier,
    is_among,
    literal,
    number,
)
from evofeatures._export.sql.labels import foldings, label_sql
from evofeatures._export.sql.steps import CELLS, Step, Steps
from evofeatures._model.levels import missing_level
from evofeatures._tables.cells import MISSING_MARKS
from evofeatures._tables.dates import SECONDS_A_YEAR, WAVES
from evofeatures._tables.encoding import MISSING_LEVEL, UNSEEN_LEVEL, Encoding
from evofeatures._tables.labels import fold
from evofeatures._tables.numbers import THOUSANDS_SPACES, numbers_among

_RADIANS_A_DAY = math.tau * 86_400 / SECONDS_A_YEAR
_MOST_NESTED = 6  # Before release 3.46, SQLite's parser overflows at about 20 nested calls.
_UNSEEN_CODE = "1e308"


class Cells:
    """Each column is read once, in the first step. Features are expressions over those."""

    def __init__(
        self,
        encoding: Encoding,
        needed: dict[int, set[float | str]],
        dialect: Dialect,
        steps: Steps,
    ) -> None:
        """`needed` has, by column, the only labels that the query may name."""
        self._needed = needed
        self._encoding, self._dialect, self._steps = encoding, dialect, steps
        self._read: dict[int, str] = {}
        self._spellings = Counter(map(self._as_stored, encoding.names))
        self._missing_numbers = numbers_among(encoding.notation.missing)

    def feature(self, index: int) -> str:
        """A feature that is no flag, as a float that is never NULL."""
        feature = self._encoding.features[index]
        value = self.column(feature.column)
        if feature.kind == "level":
            labels = self._encoding.categories[self._encoding.names[feature.column]]
            keys = (self._encoding.folded_label(feature.column, label) for label in labels)
            codes = ((literal(key), number(at)) for at, key in enumerate(keys))
            known = case(codes, number(UNSEEN_LEVEL), subject=value)
            return self._dialect.to_float(
                case([(f"{value} IS NULL", number(MISSING_LEVEL))], known)
            )
        if feature.kind in WAVES:
            days, turn = self._dialect.date_parts["days"].format(value), number(_RADIANS_A_DAY)
            value = f"{feature.kind.removeprefix('year_').upper()}({days} * {turn})"
        elif feature.kind != "value":
            value = self._dialect.date_parts[feature.kind].format(value)
        return f"COALESCE({value}, {number(float(feature.value))})"

    def is_among(self, column: int, labels: Sequence[float | str | None]) -> str:
        """The test for some of a column's labels. None stands for a missing cell."""
        cell = self.column(column)
        keys = [self._encoding.folded_label(column, label) for label in labels if label is not None]
        tests = [is_among(cell, keys)] if keys else []
        return " OR ".join(tests + [f"{cell} IS NULL"] * (len(keys) < len(labels)))

    def column(self, column: int) -> str:
        """The name of the column as read: a float, a timestamp or a label."""
        if column not in self._read:
            name, role = self._encoding.names[column], self._encoding.roles[column]
            self._check_name(name)
            # Qualified, since SQLite takes a bare quoted name that is no column for a text.
            x = f"t.{identifier(name)}"
            readers = {"category": self._label, "boolean": self._boolean, "time": self._time}
            read = self._date if role in ("date", "instant") else readers.get(role, self._number)
            self._read[column] = read(column, x)
        return self._read[column]

    def error(self, column: int, problem: str, x: str) -> str:
        """SQL that raises an error. It quotes the cell, so a planner cannot raise it in advance."""
        start = literal(f"Column {self._encoding.names[column]} {problem}: ")
        message = f"{start} || COALESCE(CAST({x} AS TEXT), 'NULL')"
        return self._dialect.error.format(message=message)

    def _boolean(self, column: int, x: str) -> str:
        text = self._template("text", x)
        spellings = {"1.0": ("true", "1", "1.0"), "0.0": ("false", "0", "0.0")}
        branches = [(is_among(f"LOWER({text})", own), value) for value, own in spellings.items()]
        error = self.error(column, "is not true or false", x)
        return self._add(column, case([*branches, (f"NOT ({self._is_missing(text)})", error)]))

    def _number(self, column: int, x: str) -> str:
        role, depth = self._encoding.roles[column], 0
        if role == "duration" and self._dialect.duration:
            return self._add(column, self._template("duration", x))
        if role == "number" and (plain := self._plain_number(column, x)):
            x, depth = self._add(column, plain, "text"), 1
        other = _UNSEEN_CODE if role == "code" else self.error(column, "is not a number", x)
        is_present = f"NOT ({self._is_missing(self._template('text', x))})"
        value = case(
            [(self._template("is_number", x), self._template("as_number", x)), (is_present, other)]
        )
        for code in self._missing_numbers:
            value = f"NULLIF({value}, {number(code)})"
        return self._add(column, value, depth=depth)

    def _plain_number(self, column: int, x: str) -> str | None:
        """A cell such as ($1,200.50) as the text -1200.50; None if the column has no such cells."""
        notation, text = self._encoding.notation, self._template("text", x)
        symbol = notation.symbols.get(self._encoding.names[column])
        has_comma = notation.decimal == ","
        if symbol is None and not has_comma:
            return None
        # A mark with fewer than three digits after it is not for thousands, and is left to fail.
        thousands = "." if has_comma else ","
        plain = (
            f"CASE WHEN {text} LIKE '%{thousands}___%'\n"
            f"  THEN REPLACE({text}, '{thousands}', '') ELSE {text} END"
        )
        changes = {",": "."} if has_comma else {}
        if symbol is not None:
            changes |= {"(": "-", "\N{MINUS SIGN}": "-"} | dict.fromkeys(
                filter(None, [symbol, ")", *THOUSANDS_SPACES]), ""
            )
        plain = _replaced(plain, changes)
        # A column that was loaded as numbers has a decimal point, whatever the file had.
        is_plain = self._template("is_number", x)
        if has_comma:
            is_plain += f" AND NOT {self._template('is_text', x)}"
        return case(
            [(f"{is_plain} OR {self._is_missing(text)}", self._template("lossless", x))], plain
        )

    def _label(self, column: int, x: str) -> str:
        """The cell's label, folded as `labels.fold` does it."""
        encoding, needed = self._encoding, set(map(str, self._needed.get(column, ())))
        labels = list(map(str, encoding.levels.get(encoding.names[column], ())))
        lost = self.error(column, "must be loaded as text, to tell its labels apart", x)
        text, is_text = self._template("text", x), self._template("is_text", x)
        label = label_sql(labels, needed, text, is_text, f"CAST({lost} AS TEXT)")
        ignores_case = encoding.facts(column).ignores_case
        # Unless the model can tell a missing cell from an unseen label, neither need be told.
        if missing_level(column, encoding):
            marks = encoding.marks_as_labels(column)
            label = case([(self._is_missing(text, marks, ignores_case), "NULL")], label)
        changes, depth = list(foldings(needed, ignores_case).items()), 0
        for start in range(0, len(changes), _MOST_NESTED):
            if start:
                label, depth = self._add(column, label, "text", depth), depth + 1
            label = _replaced(label, dict(changes[start : start + _MOST_NESTED]))
        return self._add(column, f"LOWER({label})" if ignores_case else label, depth=depth)

    def _date(self, column: int, x: str) -> str:
        """Add the steps that read a column as timestamps. A cell that is no date is an error."""
        depths = itertools.count()

        def add(expression: str, prefix: str) -> str:
            return self._add(column, expression, prefix, next(depths))

        raw, name = self._template("text", x), self._encoding.names[column]
        text = add(case([(self._is_missing(raw), "NULL")], f"LOWER({raw})"), "text")
        is_instant = self._add(column, self._template("is_instant", x), "is_instant")
        reader = DateReader(self._encoding, name, self._dialect, add)
        stamp = add(reader.read(text, is_instant), "stamp")
        error = self.error(column, "is not a date such as 2020-12-31", text)
        lost = self.error(column, "must be loaded as text, to keep its local time", text)
        # An error stands for a float, so it is raised in a test and not as a value.
        branches = [(f"{stamp} IS NOT NULL OR {text} IS NULL", stamp)]
        branches += [(f"{case([(is_instant, lost)], error)} = 0", "NULL")]
        return add(case(branches), "cell")

    def _time(self, column: int, x: str) -> str:
        """Hours since midnight, from a TIME or a text such as 8:30 PM."""
        text = self._template("text", x)
        padded = [(self._is_missing(text), "NULL"), (f"{text} LIKE '_:%'", f"'0' || LOWER({text})")]
        t = self._add(column, case(padded, f"LOWER({text})"), "text")
        hour, minute, second = (f"CAST(SUBSTR({t}, {at}, 2) AS INTEGER)" for at in (1, 4, 7))
        halves = [(f"{t} LIKE '%am'", f"{hour} % 12"), (f"{t} LIKE '%pm'", f"{hour} % 12 + 12")]
        second = case([(f"{t} LIKE '__:__:__%'", second)], "0")
        seconds = self._dialect.to_float(f"3600 * {case(halves, hour)} + 60 * {minute} + {second}")
        is_time = f"{t} LIKE '__:__%' AND RTRIM({t}, '0123456789:., apm') = ''"
        error = self.error(column, "is not a time of day such as 08:30", t)
        value = case([(is_time, f"{seconds} / 3600"), (f"{t} IS NOT NULL", error)])
        return self._add(column, value, depth=1)

    def _add(self, column: int, expression: str, prefix: str = "cell", depth: int = 0) -> str:
        return self._steps.add(Step(CELLS, depth), expression, prefix, self._encoding.names[column])

    def _template(self, template: str, x: str) -> str:
        """Fill in one of the dialect's templates for the column `x`."""
        text = self._dialect.text.format(x=x)
        return getattr(self._dialect, template).format(x=x, text=text)

    def _is_missing(self, text: str, labels: Sequence[str] = (), ignores_case: bool = False) -> str:
        """The test for a missing cell. `labels` are marks that are real labels here."""
        self._steps.marks = ["", *sorted(MISSING_MARKS)]
        test = f"LOWER({text}) {self._dialect.is_mark}"
        if labels:
            keys = (fold(label, ignores_case) for label in labels)
            test += f" AND NOT {is_among(f'LOWER({text})' if ignores_case else text, keys)}"
        own = dict.fromkeys([*self._encoding.notation.missing, *map(repr, self._missing_numbers)])
        return f"{test} OR {is_among(text, own)}" if own else test

    def _as_stored(self, name: str) -> bytes:
        """The name as the database compares it. Only ASCII letters lose their case."""
        stored = name.encode(errors="replace")[: self._dialect.max_name_bytes]
        return stored.lower() if self._dialect.ignores_name_case else stored

    def _check_name(self, name: str) -> None:
        if self._spellings[self._as_stored(name)] > 1:
            limit = self._dialect.max_name_bytes
            how = f"after {limit} bytes" if limit else "in letter case"
            raise ValueError(
                f"This database cannot tell the column {name!r} from another that differs "
                f"only {how}. Rename one and fit again."
            )


def _replaced(text: str, changes: dict[str, str]) -> str:
    for old, new in changes.items():
        text = f"REPLACE({text}, {literal(old)}, {literal(new)})"
    return text

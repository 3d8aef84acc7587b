"""Data-quality checks on a training table. They warn or raise, and never change the data."""

import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from evofeatures._tables.copies import copy_groups
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.frames import Table, slices
from evofeatures._tables.names import label_key, listed
from evofeatures._tables.outliers import find_outliers, is_usual_code
from evofeatures._tables.target import Target

NEAR_COPY = 0.999  # A correlation.
MOST_COMPARED_COLUMNS = 5000
MOST_SEARCHED_COLUMNS = 200
_MOST_REPORTED = 5
_MANY_COPIES = 0.25
_HUGE = 1e305
_CLASS_ROWS = 20  # Beside classes of this size, one with a single row is likely a typo.


class DataWarning(UserWarning):
    """The data may not mean what it says. The result is computed from it all the same."""


@dataclass(frozen=True)
class Finding:
    """One data-quality finding. "far" is an outlier, and "twins" are near-identical labels."""

    kind: Literal["copies", "code", "far", "twins", "lone class", "near copy"]
    column: str | None
    count: int  # Of rows; for twins, of labels; for a near copy, of columns.
    message: str


def warn_of_suspect_data(
    table: Table,
    y: Any,
    target: Target,
    encoding: Encoding,
    features: np.ndarray,
    copies_grouped: bool = False,
) -> None:
    """Give one warning for the findings that could spoil a fit. All rows have a target."""
    findings = check_cells_and_labels(table, y, target, encoding, features)
    if not copies_grouped:
        copies = copied_rows(target, encoding, features)
        findings += [finding for finding in copies if finding.count >= _MANY_COPIES * len(features)]
    if findings:
        messages = [finding.message for finding in findings[:_MOST_REPORTED]]
        if len(findings) > _MOST_REPORTED:
            messages.append(f"`evofeatures inspect` lists {len(findings) - _MOST_REPORTED:,} more.")
        warnings.warn(" ".join(messages), DataWarning, stacklevel=4)


def refuse_coded_target(y: Any, target: Target) -> None:
    """Raise if several targets hold a missing-value code such as -999, which would bias any fit."""
    if target.classes is not None:
        return
    values = target.values if target.values.ndim == 1 else target.values[:, 0]
    for outliers in find_outliers(values):
        if (
            outliers.is_code
            and len(outliers.rows) > 1
            and is_usual_code(code := values[outliers.rows[0]])
        ):
            who = f"The target {y.name!r}" if isinstance(y, pd.Series) and y.name else "The target"
            low, high = outliers.others
            raise ValueError(
                f"{who} is {code:.12g} in {np.count_nonzero(values == code):,} rows, while its "
                f"other cells run from {low:.4g} to {high:.4g}. If that "
                f"means missing, pass --missing={code:.12g} (in Python, make it NaN). If it is a "
                "real value, name the --loss of a regressor, or change the target's unit."
            )


def check_cells_and_labels(
    table: Table, y: Any, target: Target | None, encoding: Encoding, features: np.ndarray
) -> list[Finding]:
    """Find missing-value codes, outliers and near-identical labels, those of the target first."""
    rows: Any = table.index if isinstance(table, pd.DataFrame) else target and target.rows
    findings = list(_check_target(target, getattr(y, "name", None), rows)) if target else []
    numbers = np.flatnonzero(encoding.is_plain_number)
    strictness = max(len(numbers) / MOST_SEARCHED_COLUMNS, 1) ** 0.5
    for index in _most_outlying(features, numbers):
        name = encoding.names[encoding.sources[index]]
        findings += _check_numbers(features[:, index], name, f"Column {name!r}", rows, strictness)
    for name, levels in encoding.levels.items():
        findings += _check_labels(levels, name, f"Column {name!r}", "categories")
    return findings


def copied_rows(target: Target | None, encoding: Encoding, features: np.ndarray) -> list[Finding]:
    """A finding if more rows are duplicates than chance explains."""
    values = target.values if target else np.zeros(len(features))
    if (groups := copy_groups(features, values, encoding.sources)) is None:
        return []
    count = len(groups) - int(groups.max()) - 1
    message = (
        f"{count:,} of {len(groups):,} rows repeat an earlier row, more than chance explains. The "
        "method 'auto' and `assess` keep copies together; other methods count each as evidence."
    )
    return [Finding("copies", None, count, message)]


def near_copies(encoding: Encoding, features: np.ndarray) -> list[Finding]:
    """Find numeric columns that are almost perfectly correlated with an earlier one."""
    indices = np.flatnonzero(encoding.is_plain_number)[:MOST_COMPARED_COLUMNS]
    sample = features[:: len(features) // 1000 + 1, indices]
    if len(sample) < 10 or len(indices) < 2:
        return []
    # Ranks too, or one shared outlier or code would make any two columns alike.
    views = [_unit_length(sample), _unit_length(pd.DataFrame(sample).rank().to_numpy())]
    is_varied = (sample != np.median(sample, axis=0)).sum(axis=0) >= 5
    names = [encoding.names[column] for column in encoding.sources[indices]]
    copies: dict[int, list[str]] = {}
    for part in slices(len(indices), 500):
        linear, ranked = (np.abs(view[:, part].T @ view) for view in views)
        alike = np.tril((linear > NEAR_COPY) & (ranked > 0.99) & is_varied, part.start - 1)
        for at in np.flatnonzero(alike.any(axis=1)).tolist():
            copies.setdefault(int(alike[at].argmax()), []).append(names[part.start + at])
    advice = "Which of them a model uses is arbitrary."
    return [
        Finding(
            "near copy",
            names[first],
            len(later),
            f"Column {names[first]!r} is nearly copied by {listed(later, 5)}. {advice}",
        )
        for first, later in copies.items()
    ]


def _check_target(target: Target, name: Any, rows: Sequence[Any]) -> Iterator[Finding]:
    """Check numbers for codes and outliers, or classes for likely typing errors."""
    name = name if isinstance(name, str) else None
    who = f"The target {name!r}" if name else "The target"
    if target.classes is None:
        values = target.values if target.values.ndim == 1 else target.values[:, 0]
        yield from _check_numbers(values, name, who, rows)
        if n_huge := np.count_nonzero(np.abs(values) > _HUGE):
            message = f"{who} passes {_HUGE:g}, where a formula may overflow. Use a larger unit."
            yield Finding("far", name, int(n_huge), message)
        return
    labels, counts = target.classes.tolist(), np.bincount(target.values)
    yield from (twins := _check_labels(labels, name, who, "classes"))
    lone = np.flatnonzero(counts == 1)
    if not twins and 0 < len(lone) <= 2 and (counts[counts > 1] >= _CLASS_ROWS).sum() > 1:
        for code in lone.tolist():
            row = rows[int((target.values == code).argmax())]
            message = f"{who} has the class {labels[code]!r} only in row {row}: is it mistyped?"
            yield Finding("lone class", name, 1, message)


def _check_numbers(
    values: np.ndarray, name: str | None, who: str, rows: Sequence[Any], strictness: float = 1.0
) -> Iterator[Finding]:
    for outliers in find_outliers(values, strictness):
        value, count = f"{values[outliers.rows[0]]:.12g}", len(outliers.rows)
        where = f"in row {rows[outliers.rows[0]]}"
        others = "its other cells run from {:.4g} to {:.4g}".format(*outliers.others)
        if outliers.is_code:
            where += f" and {count - 1:,} more" * (count > 1)
            advice = f"If it means missing, pass --missing={value} (in Python, make it NaN)."
        else:
            where += f", and {count - 1:,} more far out" * (count > 1)
            advice = "If that is a slip, correct the cell or empty it."
        message = f"{who} has {value} {where}, while {others}. {advice}"
        yield Finding("code" if outliers.is_code else "far", name, count, message)


def _check_labels(labels: Iterable[Any], name: str | None, who: str, noun: str) -> list[Finding]:
    first: dict[str, str] = {}
    texts = (label for label in labels if isinstance(label, str))
    pairs = [(twin, x) for x in texts if (twin := first.setdefault(label_key(x), x)) != x]
    if not pairs:
        return []
    more = f", and {len(pairs) - 1:,} more such pairs" * (len(pairs) > 1)
    look_alike = len({unicodedata.normalize("NFC", label) for label in pairs[0]}) == 1
    one, other = map(ascii if look_alike else repr, pairs[0])
    message = f"{who} has both {one} and {other}, as two {noun}{more}."
    return [Finding("twins", name, len(pairs), message)]


def _most_outlying(features: np.ndarray, indices: np.ndarray) -> list[int]:
    """The columns to search for outliers: in a wide table, those with the most extreme cell."""
    if len(indices) <= MOST_SEARCHED_COLUMNS:
        return indices.tolist()
    scores = np.zeros(len(indices))
    with np.errstate(all="ignore"):
        for part in slices(len(indices), (1 << 18) // len(features)):
            block = features[:, indices[part]]
            is_varied = (block != block.min(axis=0)).sum(axis=0) > 5
            distances = np.abs(block - block.mean(axis=0))
            scores[part] = is_varied * distances.max(axis=0) / distances.mean(axis=0)
    return indices[np.sort(np.argsort(-scores)[:MOST_SEARCHED_COLUMNS])].tolist()


def _unit_length(columns: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        columns = columns / np.abs(columns).max(axis=0)
        columns -= columns.mean(axis=0)
        return np.nan_to_num(columns / np.linalg.norm(columns, axis=0)).astype(np.float32)

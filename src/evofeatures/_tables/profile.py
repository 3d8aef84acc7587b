"""Describes how a fit would read a table, for `evofeatures inspect`."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from evofeatures._tables.dirt import Finding, check_cells_and_labels, copied_rows, near_copies
from evofeatures._tables.encoding import Encoding, Feature, quote_level
from evofeatures._tables.leaks import find_leaks
from evofeatures._tables.learn import learn_one_hot
from evofeatures._tables.target import read_target

_SHOWN_CATEGORIES = 3
_UNITS = {"time": " hours", "duration": " seconds"}


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    role: str
    missing: int
    detail: str  # What the column is encoded as, or why it is left out.


@dataclass(frozen=True)
class TargetProfile:
    name: str
    task: str
    classes: list[object] | None
    missing: int


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: list[ColumnProfile]
    target: TargetProfile | None
    leaks: dict[str, float]
    doubts: list[Finding]


def profile_table(table: pd.DataFrame, y: pd.Series | None = None, task: str = "auto") -> Profile:
    """Describe each column's role, the target, any leaks and the data-quality findings."""
    target = None if y is None else read_target(y, task)
    kept = table.iloc[target.rows] if target else table
    encoding = learn_one_hot(kept)
    features = encoding.transform(kept)
    doubts = [
        *copied_rows(target, encoding, features),
        *check_cells_and_labels(kept, y, target, encoding, features),
        *near_copies(encoding, features),
    ]
    about, leaks = None, {}
    if target and y is not None:
        classes = None if target.classes is None else target.classes.tolist()
        about = TargetProfile(str(y.name), target.task, classes, len(table) - len(kept))
        leaks = find_leaks(kept, target)
    return Profile(len(table), _columns(kept, encoding), about, leaks, doubts)


def _columns(table: pd.DataFrame, encoding: Encoding) -> list[ColumnProfile]:
    features = defaultdict(list)
    for feature in encoding.features:
        features[encoding.names[feature.column]].append(feature)
    missing = table.isna().to_numpy().sum(axis=0).tolist()
    return [
        ColumnProfile(name, role, gaps, encoding.ignored.get(name) or _detail(features[name], role))
        for name, role, gaps in zip(encoding.names, encoding.roles, missing, strict=True)
    ]


def _detail(features: list[Feature], role: str) -> str:
    levels = [quote_level(f.value) for f in features if f.kind == "equals"]
    parts = [f"= {level}" for level in levels[:_SHOWN_CATEGORIES]]
    if len(levels) > _SHOWN_CATEGORIES:
        parts.append(f"{len(levels) - _SHOWN_CATEGORIES} more categories")
    for feature in features:
        if feature.kind == "value":
            parts.append(f"median {feature.value:.6g}{_UNITS.get(role, '')}")
        elif feature.kind != "equals":
            parts.append("whether missing" if feature.kind == "missing" else feature.kind)
    return ", ".join(parts)

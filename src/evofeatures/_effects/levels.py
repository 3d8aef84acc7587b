"""Divides the rows among the levels of a term: its labels, its bands, or its nearest points.

A term has one side or, if it is a pair, two. Its levels run along the last side first.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy import sparse

from evofeatures._additive.term_values import count_values
from evofeatures._effects.design import program_values, without_exceptions
from evofeatures._model import describe
from evofeatures._model import levels as naming
from evofeatures._model.formula import Axis, Effect, Formula, Level, Term
from evofeatures._model.lookups import AxisFinder, GroupFinder
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.expression import Var
from evofeatures._trees.numbers import format_number, round_between

_QUANTILES = (0.02, 0.25, 0.5, 0.75, 0.98)
_MOST_ROWS = 20_000  # That choose the points.
_MOST_LISTED = 20  # A category with more levels is shown by its groups, where room is short.


class Points(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a plain term, such as a line or a log, is listed. They rise."""

    values: tuple[float, ...] = ()
    is_of_column: bool = False  # Values of its one column, and not of the term itself.
    is_flag: bool = False  # Whether the term was 0 or 1 on every training row.


@dataclass(frozen=True)
class Side:
    """One dimension of a term's levels: points or bands, then `named`, then any "any other"."""

    kind: Literal["points", "bands", "labels"]
    knots: tuple[float, ...]  # The points, or the cuts.
    named: tuple[Level, ...]
    entries: np.ndarray  # For each level, its entry in the term's own lookup or table.
    precedence: tuple[int, ...] = ()  # Of a category's `named`, for a row that matches several.

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def n_numeric(self) -> int:
        """The number of points or bands."""
        return len(self.knots) + (self.kind == "bands")

    def locate(self, features: np.ndarray, numbers: np.ndarray | None) -> np.ndarray:
        groups = tuple((level,) for level in self.named)
        if self.kind == "labels":
            found = GroupFinder([groups[j] for j in self.precedence]).find(features)
            return np.array([*self.precedence, len(groups)])[found]
        halfway = tuple(a / 2 + b / 2 for a, b in itertools.pairwise(self.knots))
        cuts = self.knots if self.kind == "bands" else halfway
        return AxisFinder(Axis((0,), cuts, True, groups)).find(features, numbers).lower


class TermLevels:
    """The levels by which one term is listed, and the means to find each row's level."""

    def __init__(self, formula: Formula, term: Term, points: Points) -> None:
        self.formula, self.term, self.points = formula, term, points
        if term.lookup:
            self.sides = list(map(_side_of_axis, term.lookup.axes))
        else:
            self.sides = _sides_of_product(term, points)
        self.shape = tuple(map(len, self.sides))

    def __len__(self) -> int:
        return int(np.prod(self.shape))

    @property
    def is_stepped(self) -> bool:
        """Whether all rows of a level have the same effect."""
        return self.points.is_flag or all(side.kind != "points" for side in self.sides)

    def numbers(self, features: np.ndarray) -> list[np.ndarray]:
        """For each side with points or bands, each row's place along it."""
        if self.points.is_of_column:
            return [features[:, self._column]]
        return program_values(self.formula, self.term, features)

    def locate(self, features: np.ndarray) -> np.ndarray:
        """Each row's level."""
        numbers = iter(self.numbers(features))
        places = [
            side.locate(features, None if side.kind == "labels" else next(numbers))
            for side in self.sides
        ]
        return np.ravel_multi_index(places, self.shape) if len(places) > 1 else places[0]

    @functools.cached_property
    def loadings(self) -> sparse.csr_array:
        """The matrix that maps the term's values to the effect at each level."""
        term, places = self.term, np.indices(self.shape).reshape(len(self.shape), -1)
        entries = [side.entries[own] for side, own in zip(self.sides, places, strict=True)]
        factors, columns = np.ones(len(self)), entries[0]
        if term.lookup:
            columns = np.ravel_multi_index(entries, [a.n_entries for a in term.lookup.axes])
        elif self.sides[0].kind == "points":
            is_point = places[0] < self.sides[0].n_numeric
            factors[is_point] = self._at_points()[places[0][is_point]]
            columns = np.where(is_point, entries[-1], entries[0])
        rows = np.arange(len(self))
        return sparse.csr_array((factors, (rows, columns)), shape=(len(self), count_values(term)))

    def side_names(self, encoding: Encoding) -> list[list[str]]:
        alone = replace(
            self.formula, terms=(replace(without_exceptions(self.term), table=None),), outputs=()
        )
        (printed,) = describe.printed_terms(alone)
        numbers = printed.numbers if self.term.lookup else (printed, None)
        return [
            self._names(side, None if side.kind == "labels" else number, encoding)
            for side, number in zip(self.sides, numbers, strict=False)
        ]

    @functools.cached_property
    def merged_sides(self) -> list[np.ndarray]:
        """For each side, each level's place once a large category is merged into its groups."""
        return [
            np.unique(side.entries, return_inverse=True)[1]
            if side.kind == "labels" and len(side) > _MOST_LISTED + 1
            else np.arange(len(side))
            for side in self.sides
        ]

    @functools.cached_property
    def merged_codes(self) -> np.ndarray:
        places = np.meshgrid(*self.merged_sides, indexing="ij")
        shape = [own.max() + 1 for own in self.merged_sides]
        return np.ravel_multi_index([own.ravel() for own in places], shape)

    def merged_side_names(self, encoding: Encoding) -> list[list[str]]:
        return [
            [_group_name(np.array(own, object)[codes == code]) for code in range(codes.max() + 1)]
            for own, codes in zip(self.side_names(encoding), self.merged_sides, strict=True)
        ]

    @property
    def _column(self) -> int:
        return self.formula.inputs[min(self.term.inputs)].feature

    def _at_points(self) -> np.ndarray:
        if not self.points.is_of_column:
            return np.array(self.points.values)
        return at_column_values(self.formula, self.term, np.array(self.points.values))

    def _names(self, side: Side, number: object, encoding: Encoding) -> list[str]:
        """The name of each level along one side, such as a label, `(25, 60]` or `at age = 40`."""
        if side.kind == "labels":
            return [*_label_names(side.named, encoding), naming.ANY_OTHER]
        shown = Var(self._column) if self.points.is_of_column else number
        is_date = isinstance(shown, Var) and encoding.features[shown.index].kind == "days"
        knots = [naming.date_text(x) if is_date else format_number(x, None) for x in side.knots]
        is_boolean = (
            isinstance(number, Var) and encoding.roles[encoding.sources[number.index]] == "boolean"
        )
        if side.kind == "bands" and is_boolean and side.knots == (0,):
            knots = ["false", "true"]
        elif side.kind == "bands":
            inner = (f"({low}, {high}]" for low, high in itertools.pairwise(knots))
            knots = [f"<={knots[0]}", *inner, f">{knots[-1]}"]
        elif shown != number:
            knots = [f"at {encoding.label(self._column)} = {knot}" for knot in knots]
        elif isinstance(number, Var) and naming.has_levels(number.index, encoding):
            knots = [naming.level_text(Level(number.index, x), encoding) for x in side.knots]
        special = describe.group_names(Axis(groups=(side.named,)), number, encoding)[0]
        return knots + special


def choose_points(formula: Formula, term: Term, features: np.ndarray) -> Points:
    """A few round values that span the training rows."""
    if term.lookup or (term.table and not term.has_curve):
        return Points()
    found = GroupFinder([effect.levels for effect in term.exceptions]).find(features)
    usual = np.flatnonzero(found == len(term.exceptions))
    (values,) = program_values(formula, term, features)
    values = values[usual] if len(usual) else values
    low, high = float(values.min()), float(values.max())
    if ((values == low) | (values == high)).all():
        return Points(tuple(sorted({low, high})), is_flag=(low, high) == (0, 1))
    if len(term.inputs) == 1 and len(usual):
        points = _round_quantiles(features[usual, formula.inputs[min(term.inputs)].feature])
        if np.ptp(at_column_values(formula, term, np.array(points))) > 0:
            return Points(points, is_of_column=True)
    return Points(_round_quantiles(values))


def default_points(term: Term) -> Points:
    """For a model that has no record of its training rows."""
    return Points() if term.lookup or not term.has_curve else Points((0.0, 1.0))


def at_column_values(formula: Formula, term: Term, values: np.ndarray) -> np.ndarray:
    """Evaluate a one-column term, without its exceptions, at some values of that column."""
    features = np.zeros((len(values), (column := formula.inputs[min(term.inputs)].feature) + 1))
    features[:, column] = values
    return program_values(formula, term, features)[0]


def term_titles(formula: Formula, encoding: Encoding) -> list[str]:
    """Distinct names for the terms, with every digit of their constants."""
    return describe.term_names(
        replace(formula, terms=tuple(map(without_exceptions, formula.terms))), encoding, None
    )


def _round_quantiles(values: np.ndarray) -> tuple[float, ...]:
    some = values[:: -(-len(values) // _MOST_ROWS)]
    points = np.unique(np.quantile(some, _QUANTILES, method="nearest"))
    if len(points) < 2:
        points = np.array([values.min(), values.max()])
    slack = np.diff(points / 4)
    slack = np.minimum(np.append(slack, np.inf), np.append(np.inf, slack))
    lows, highs = np.maximum(points - slack, values.min()), np.minimum(points + slack, values.max())
    return tuple(sorted(set(map(round_between, lows.tolist(), highs.tolist()))))


def _side_of_axis(axis: Axis) -> Side:
    entries = _entries(axis.groups, axis.first_group)
    if not axis.program:
        return _labels(entries, 0)
    kind: Literal["points", "bands"] = "bands" if axis.is_stepped else "points"
    places = np.array([*range(axis.first_group), *entries.values()])
    return Side(kind, axis.knots, tuple(entries), places)


def _sides_of_product(term: Term, points: Points) -> list[Side]:
    """Of a term with no lookup: a program, a table, or the one times the other."""
    effects: Sequence[Effect] = term.table.effects if term.table else ()
    listed = _entries([effect.levels for effect in effects], 0)
    exceptions = _entries([effect.levels for effect in term.exceptions], len(effects) + 1)
    if term.table and not term.has_curve:
        return [_labels(exceptions | listed | exceptions, len(effects))]
    places = np.array([*[0] * len(points.values), *exceptions.values()])
    along = Side("points", points.values, tuple(exceptions), places)
    return [along, _labels(listed, len(effects))] if term.table else [along]


def _entries(groups: Sequence[Sequence[Level]], start: int) -> dict[Level, int]:
    entries: dict[Level, int] = {}
    for entry, group in enumerate(groups, start):
        for level in group:
            entries.setdefault(level, entry)
    return entries


def _labels(entries: dict[Level, int], otherwise: int) -> Side:
    """In the order of the codes, with a gap last."""
    named = sorted(entries, key=lambda level: (level.feature, level.value < 0, level.value))
    places = {level: place for place, level in enumerate(named)}
    own = np.array([*map(entries.get, named), otherwise])
    return Side("labels", (), tuple(named), own, tuple(places[level] for level in entries))


def _label_names(named: Sequence[Level], encoding: Encoding) -> list[str]:
    """The levels' names. A label has no quotes, unless it reads as "missing" or "any other"."""
    names = naming.level_names(named, [naming.subject_feature([named], encoding)], encoding)
    labels = (naming.label_of(level, encoding) for level in named)
    ours = (naming.MISSING, naming.ANY_OTHER)
    return [
        label if isinstance(label, str) and label not in ours else name
        for label, name in zip(labels, names, strict=True)
    ]


def _group_name(names: np.ndarray) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"

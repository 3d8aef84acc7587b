"""The encoded table as the fit sees it: numbers, categories, special values and some rows."""

import copy
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from msgspec.structs import replace

from evofeatures._model.formula import Axis, Input, Level
from evofeatures._model.lookups import GroupFinder
from evofeatures._model.predict import evaluate
from evofeatures._model.scaling import finite, scaled_columns
from evofeatures._search.job import FormulaJob
from evofeatures._tables.dates import PARTS, WAVES
from evofeatures._tables.outliers import find_outliers
from evofeatures._trees.expression import Expression, Var, substitute, subtrees, variables
from evofeatures._trees.monotony import Direction, required_direction
from evofeatures._trees.numbers import round_outward, round_to
from evofeatures._trees.primitives import LIMIT, TINY
from evofeatures._trees.ranges import input_range

_CATEGORIES = ("level", "month", "weekday")
_SEASONS = {*PARTS, *WAVES} - {"days"}
# Outside these magnitudes, or this many ranges from zero, the operators' protections would act.
_SMALLEST, _LARGEST, _FARTHEST_CENTER = 1e-3, 1e9, 1e4
SIGNED = {"div": 2, "ln": 1, "pow": 1, "root": 1}  # The argument that must keep its sign.
_NEAREST_ZERO = 1000  # It is held at the training value nearest to zero, divided by this.
# A new value is held within so many training ranges of the training values; a date within more.
_GUARD_RANGES, _DATE_GUARD_RANGES = 4, 20
_CURVE_REACH, _JOINT_REACH = 2.0, 0.5  # The same for the value of a curve, in ranges of its own.
_RARE_ZEROS = 0.05


class Columns:
    """A variable's index is that of an encoded feature, or past those, of an input of the user's.

    Variables are in the user's own units, unless those are extreme.
    """

    def __init__(self, job: FormulaJob) -> None:
        self.features, self.encoding = job.features, job.encoding
        self._all_rows, self._directions = job.features, job.directions
        described, self.sources = job.encoding.features, job.encoding.sources
        self._gaps = {f.column: j for j, f in enumerate(described) if f.kind == "missing"}
        # The first feature of each of the table's columns.
        self._leaders = self.sources.searchsorted(self.sources)
        usable = [
            j
            for j, feature in enumerate(described)
            if (feature.kind != "missing" or self._leaders[j] == j)
            and j != job.exposure
            and not (feature.kind in _SEASONS and feature.column in job.directions)
        ]
        self.categories = [j for j in usable if described[j].kind in _CATEGORIES]
        self.numbers = [j for j in usable if described[j].kind not in _CATEGORIES]
        self.count, self._numbers = len(usable), frozenset(self.numbers)
        self._inputs: dict[int, Input] = {}
        self._codes: dict[int, list[float]] = {}
        self._ranges: dict[int, tuple[float, float]] = {}  # Of the ordinary values.
        self._levels: dict[int, list[float]] = {}

    def __len__(self) -> int:
        return len(self.features)

    @property
    def is_sample(self) -> bool:
        return len(self) < len(self._all_rows)

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows. Scales, guards and special values remain those of the whole table."""
        part = copy.copy(self)
        part.features = self.features[rows]
        return part

    def is_category(self, feature: int) -> bool:
        return self.encoding.features[feature].kind in _CATEGORIES

    def is_date(self, feature: int) -> bool:
        """A count of days, whose zero means nothing. So neither does its log, product or ratio."""
        return self.encoding.features[feature].kind == "days"

    def is_ordered(self, feature: int) -> bool:
        return self.encoding.names[self.sources[feature]] in self.encoding.orders

    def levels(self, feature: int) -> list[float]:
        """The codes that a category has in the whole table, and every code of an order."""
        if feature not in self._levels:
            codes = np.unique(self._all_rows[:, feature])
            if order := self.encoding.orders.get(self.encoding.names[self.sources[feature]]):
                codes = np.append(np.arange(len(order)), codes[codes < 0])
            self._levels[feature] = codes.astype(float).tolist()
        return self._levels[feature]

    def direction(self, feature: int) -> int:
        """1 or -1 if the feature's effect may only rise or only fall; else 0."""
        return self._directions.get(int(self.sources[feature]), 0)

    def direction_along(self, expression: Expression, is_signed: bool = True) -> Direction:
        """1 or -1 if the constraints let an effect only rise or only fall with the expression.

        0 if it is free, and None if neither way can be shown to keep to them. With `is_signed`,
        the proof may rely on guards that keep the columns' signs.
        """
        source = self.signed_input if is_signed else self.input
        wanted = {j: self.direction(self.input(j).feature) for j in variables(expression)}
        return required_direction(expression, wanted, lambda var: input_range(source(var.index)))

    def is_number(self, feature: int) -> bool:
        return feature in self._numbers

    def features_of(self, expression: Expression) -> tuple[int, ...]:
        return tuple(sorted({self.input(index).feature for index in variables(expression)}))

    def leader(self, feature: int) -> int:
        """The first feature of the same column of the table."""
        return int(self._leaders[feature])

    def line_of(self, features: Iterable[int]) -> tuple[int, ...]:
        """Names the line that reads these features. Only a date alone has several lines."""
        own = sorted(set(features))
        leaders = sorted(set(self._leaders[own].tolist()))
        return tuple(leaders if len(leaders) > 1 else own)

    def input(self, index: int) -> Input:
        if index not in self._inputs:
            self._learn(index)
        return self._inputs[index]

    def curve_reach(self, axes: Sequence[Axis]) -> float:
        """How far past its own values a curve may go: a date's trend far, a pair's least far."""
        features = {self.input(j).feature for a in axes for j in a.program if type(j) is int}
        if len(features) + sum(not axis.program for axis in axes) > 1:
            return _JOINT_REACH
        is_trend = any(map(self.is_date, features))
        return _DATE_GUARD_RANGES if is_trend else _CURVE_REACH

    def signed_input(self, index: int) -> Input:
        """With guards that keep the column's sign, if it has one, for a log, a power or a ratio."""
        source = self.input(index)
        low, high = self._ranges[self.input(source.feature).feature]
        if source.center == 0 and low >= 0:
            return replace(source, low=round_outward(low / _NEAREST_ZERO, high)[0])
        if source.center == 0 and high <= 0:
            return replace(source, high=round_outward(low, high / _NEAREST_ZERO)[1])
        return source

    def is_sound(self, expression: Expression) -> bool:
        """Whether no operator's protection acts on any row, so that it is what it prints."""
        if not (nodes := [node for node in subtrees(expression) if isinstance(node, tuple)]):
            return True
        poles = [(node[0], node[SIGNED[node[0]]]) for node in nodes if node[0] in SIGNED]
        values = self.values([*(pole for _, pole in poles), *nodes])
        values = values[:, self.is_ordinary(expression)]
        if not values.size or max(values.max(), -values.min()) >= LIMIT / 10:
            return False
        return all(
            own.min() >= 0
            if name == "root"
            else own.min() > 10 * TINY or (name == "div" and own.max() < -10 * TINY)
            for (name, _), own in zip(poles, values, strict=False)
        )

    def adopt(self, inputs: Sequence[Input]) -> None:
        """Know the inputs that a `FormulaReader` has added after those of the features."""
        self._inputs.update(enumerate(inputs))

    def variable_for(self, source: Input) -> Var:
        """One more variable, after those that were adopted."""
        self._inputs[index := len(self._inputs)] = source
        return Var(index)

    def special_levels(self, features: Iterable[int]) -> tuple[Level, ...]:
        """The gaps and the special codes of these numbers."""
        levels = []
        for j in features:
            self.input(j)
            gap = self._gaps.get(int(self.sources[j]), j)
            levels += [Level(gap)] * (gap != j) + [Level(j, code) for code in self._codes[j]]
        return tuple(dict.fromkeys(levels))

    def has_gaps(self, feature: int) -> bool:
        """Whether it is a number with missing cells or special codes."""
        return feature in self._numbers and bool(self.special_levels([feature]))

    def exceptions(self, expression: Expression) -> tuple[Level, ...]:
        """The special values at which an expression is not computed.

        A product is computed with a missing cell's median, as its other factors still count.
        """
        if not (levels := self.special_levels(self.features_of(expression))):
            return ()
        nodes = (node for node in subtrees(expression) if isinstance(node, tuple))
        joins = {node[0] for node in nodes if sum(bool(variables(x)) for x in node[1:]) > 1}
        filled = set(self._gaps.values()) if joins == {"mul"} else ()
        return tuple(level for level in levels if level.feature not in filled)

    def is_ordinary(self, expression: Expression) -> np.ndarray | slice:
        """Selects the rows that are none of the expression's exceptions."""
        levels = self.exceptions(expression)
        return GroupFinder([levels]).find(self.features) > 0 if levels else slice(None)

    def values(self, expressions: Sequence[Expression]) -> np.ndarray:
        """A row of values for each expression."""
        used = sorted(set().union(*map(variables, expressions)))
        columns = scaled_columns([self.input(j) for j in used], self.features, np.float64)
        if list(expressions) == list(map(Var, used)):
            return columns[:, : len(self)]
        place = {index: Var(k) for k, index in enumerate(used)}
        renumbered = [substitute(each, lambda var: place[var.index]) for each in expressions]
        return evaluate(renumbered, columns, len(self))

    def _learn(self, feature: int) -> None:
        values, kind = self._all_rows[:, feature], self.encoding.features[feature].kind
        if (gap := self._gaps.get(int(self.sources[feature]), feature)) != feature:
            values = values[self._all_rows[:, gap] == 0]
        values = np.ascontiguousarray(values if len(values) else self._all_rows[:, feature])
        outliers = find_outliers(values) if kind == "value" else []
        codes = sorted(
            {x for s in outliers if s.is_code for x in np.unique(values[s.rows]).tolist()}
        )
        values = values[~np.isin(values, codes)] if codes else values
        if kind == "value" and not self.direction(feature) and _is_zero_unmeasured(values):
            codes, values = [*codes, 0.0], values[values != 0]
        self._codes[feature] = codes
        reach = _DATE_GUARD_RANGES if kind == "days" else _GUARD_RANGES
        self._ranges[feature] = float(values.min()), float(values.max())
        self._inputs[feature] = _guarded_input(feature, *self._ranges[feature], reach)


def _is_zero_unmeasured(values: np.ndarray) -> bool:
    """A few zeros far below all other values stand for "not measured", as a length of 0 does."""
    if values.min() != 0 or len(others := values[values > 0]) < (1 - _RARE_ZEROS) * len(values):
        return False
    return bool(others.min() > np.median(others) / 2 and len(np.unique(others)) > 10)


def _guarded_input(feature: int, low: float, high: float, reach: float) -> Input:
    half_range = high / 2 - low / 2
    is_far = abs(low) / _FARTHEST_CENTER > 2 * half_range > 0
    center = round_to(low, 1, half_range) if is_far else 0.0
    largest = max(abs(low - center), abs(high - center))
    is_plain = largest == 0 or _SMALLEST <= largest <= _LARGEST
    scale = 1.0 if is_plain else float(f"1e{max(int(np.floor(np.log10(largest))), -307)}")
    margin = 2 * reach * half_range
    guards = round_outward(float(finite(low - margin)), float(finite(high + margin)))
    return Input(feature, center, scale, *guards)

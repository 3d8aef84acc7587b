"""What a formula costs: its error, the luck that its terms could have had, and a reader's effort.

To change what a kind of term costs, change `Pricing.term` or the tables above it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evofeatures._gp.auto.terms.shapes import Fixed, Levels, is_hinge, split_levels
from evofeatures._gp.auto.terms.variables import Variables
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.nodes import NODES_PER_WEIGHT

EXACT = 1e-6  # A share of the deviance that is not worth one more node.

# Luck, in chi-square: what a choice would gain on noise, and lose again on new rows.
_COLUMN_LUCK, _LUCK_PER_LOG_COLUMN = 0.8, 1.6
CONSTANT_LUCK, _CURVE_LUCK, _JOIN_LUCK = 3.0, 0.8, 1.5
_STEP_LUCK = 1.0  # More than a hinge, as its many knots differ more from each other.
_GROUP_LUCK, _LEVEL_LUCK = 2.0, 0.9
_LUCK_PER_ROW, _SPARE_ROWS = 3.5, 4  # A formula with this much can fit anything.

# Effort, as the share of the error that a reader's trouble must remove.
OPERATOR_EFFORT = {
    **dict.fromkeys(("sin", "cos", "aq", "div0", "if_positive"), 0.06),
    **dict.fromkeys(("exp", "tanh", "logistic", "asin", "atan", "abs"), 0.006),
    "pow": 0.002,
    "gt": 0.001,
}
_SECOND_COLUMN, _THIRD_COLUMN, _FURTHER_COLUMN = 0.0006, 0.004, 0.03
_NESTING, _MIXING = 0.015, 0.01  # A curve of a curve; a sum, or a greater, of two expressions.
_SHIFTED_FLAG = 0.02  # As in (a - 0.5)*(b - 0.5), which says that either flag alone counts.
_BENT_TREND = 0.06  # A step or curve in a date, which every later row would inherit.
_CROSSED_TABLE, _SHIFT = 0.002, 0.001  # A table times a curve; a constant added inside a term.
_TWIN = 0.02  # A near copy of a column in use. Their terms would be large, and cancel.
_PAGE = 2.2e-6  # A node's effort is this times the nodes before it.
_ARITHMETIC = ("add", "sub", "mul", "neg")
_MOST_CACHED = 50_000


class Price(NamedTuple):
    """Each field is a number, or an array of them."""

    nodes: Any  # As printed.
    luck: Any
    effort: Any


class TermPrice(NamedTuple):
    alone: Price
    table: tuple[int, Expression] | None  # The category and curve, if the term has levels.
    in_table: Price  # Beside another term of that table.


@dataclass(frozen=True)
class Pricing:
    """cost = length(error) + fee(price). Lower is better.

    The length is the log of the error, or the error itself where that is a log-likelihood. Either
    way, it is a description length per row.
    """

    variables: Variables
    n_columns: int  # That a term could have been chosen among.
    n_used: float  # The more columns have proved to matter, the likelier that one more does.
    n_rows: float  # Effective ones.
    per_luck: float  # The length that a chi-square of 1 stands for.
    per_effort: float
    floor: float | None  # Added to an error before its log is taken. None for a likelihood.
    repeats: np.ndarray  # By variable, how many dependent rows count as one.
    per_page: float = 1.0
    twins: frozenset[int] = frozenset()
    free_operators: frozenset[str] = frozenset()  # The user asked for these.
    _known: dict[Expression, TermPrice] = field(default_factory=dict, init=False, compare=False)

    def cost(self, error: Any, price: Price) -> Any:
        return self.length(error) + self.fee(price)

    def length(self, error: Any) -> Any:
        return error if self.floor is None else np.log(error + self.floor)

    def error_at(self, cost: float, price: Price) -> float:
        """The error that would give a formula of this price this cost."""
        length = min(cost - float(self.fee(price)), 50)
        return length if self.floor is None else math.exp(length) - self.floor

    def fee(self, price: Price) -> Any:
        capacity = _LUCK_PER_ROW * max(self.n_rows - _SPARE_ROWS, self.n_rows / 2)
        luck = -capacity * np.log(np.maximum(1 - price.luck / capacity, 1e-300))
        effort = price.effort + self.per_page * _PAGE * price.nodes**2 / 2
        return self.per_luck * luck + self.per_effort * effort

    def total(self, terms: Sequence[Expression]) -> Price:
        """With the intercept."""
        nodes, luck, effort, tables = 1, 0.0, 0.0, set()
        for alone, table, in_table in map(self.term, terms):
            price = in_table if table and table in tables else alone
            nodes, luck, effort = nodes + price.nodes, luck + price.luck, effort + price.effort
            tables.add(table)
        return Price(nodes, luck, effort)

    def term(self, term: Expression) -> TermPrice:
        if known := self._known.get(term):
            return known
        if len(self._known) > _MOST_CACHED:
            self._known.clear()
        levels, curve = split_levels(term)
        used: list[int] = []
        nodes, luck, effort = self._curve(curve, used, False) if curve != 1.0 else (-1, 0.0, 0.0)
        group_luck = self._group_luck(levels) if levels else 0.0
        used += [levels.index] if levels else []
        columns = len(set(map(self.variables.sources.item, used)))
        repeats = float(min(map(self.repeats.item, used), default=1.0))
        luck += len(used) * (_COLUMN_LUCK + _LUCK_PER_LOG_COLUMN * math.log(self.n_columns))
        luck -= _LUCK_PER_LOG_COLUMN * math.log(min(max(self.n_used, 1), self.n_columns))
        luck += (len(used) - 1) * _JOIN_LUCK + max(group_luck - _GROUP_LUCK, 0)
        effort += _SECOND_COLUMN * (columns > 1) + _THIRD_COLUMN * (columns > 2)
        effort += _FURTHER_COLUMN * max(columns - 3, 0)
        effort += _CROSSED_TABLE * (levels is not None and curve != 1.0)
        effort += _TWIN * self.per_page**2 * (not self.twins.isdisjoint(used))
        is_chosen = not isinstance(term, Fixed)
        # A table stands for the weight: it adds a plus, two values, and a times if it has a curve.
        alone = Price(
            nodes + (4 if levels else NODES_PER_WEIGHT),
            repeats * luck * is_chosen,
            effort * is_chosen,
        )
        in_table = Price(1, repeats * group_luck * is_chosen, 0.0)
        price = TermPrice(alone, (levels.index, curve) if levels else None, in_table)
        self._known[term] = price
        return price

    def _group_luck(self, levels: Levels) -> float:
        category, count = self.variables.categories[levels.index], len(levels.codes)
        freedom = 1 if category.is_ordered else min(count, len(category.levels) + 1 - count)
        return _GROUP_LUCK + _LEVEL_LUCK * freedom

    def _curve(
        self, node: Expression, used: list[int], is_inside: bool
    ) -> tuple[int, float, float]:
        """The price of a subtree apart from its columns, which are appended to `used`."""
        if isinstance(node, Var):
            used.append(node.index)
            is_bent = is_inside and node.index in self.variables.trends
            return self.variables.printed_nodes(node.index), 0.0, _BENT_TREND * is_bent
        if not isinstance(node, tuple):
            return 1, CONSTANT_LUCK * (node != 0), 0.0
        name, is_curve = node[0], node[0] not in _ARITHMETIC
        nodes, luck = 1 + (name in ("square", "sqrt", "log")), _CURVE_LUCK * is_curve
        luck += _STEP_LUCK * (name == "gt")
        effort = 0.0 if name in self.free_operators else OPERATOR_EFFORT.get(name, 0.0)
        effort += _NESTING * (is_curve and is_inside)
        joins_two = len(node) > 2 and not any(isinstance(part, float) for part in node[1:])
        effort += _MIXING * (joins_two and name not in ("mul", "div"))
        if name == "add" and isinstance(node[1], Var) and self.variables.is_flag[node[1].index]:
            effort += _SHIFTED_FLAG
        for place, argument in enumerate(node[1:]):
            is_numerator = name == "div" and place == 0
            is_shifted = isinstance(argument, tuple) and argument[0] == "add"
            effort += _SHIFT * (is_shifted and not is_hinge(node))
            inner = self._curve(argument, used, is_inside or (is_curve and not is_numerator))
            nodes, luck, effort = nodes + inner[0], luck + inner[1], effort + inner[2]
        return nodes, luck, effort

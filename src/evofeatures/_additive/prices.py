"""The parts of the criterion that depend on which lines were chosen, and on how they read."""

import math
from collections import Counter
from collections.abc import Collection

from evofeatures._additive import settings
from evofeatures._additive.effect import Key
from evofeatures._additive.model import Model
from evofeatures._additive.settings import CONSTANT, JOINT, LINE, OPERATOR, Price
from evofeatures._trees.expression import Expression, subtrees

_UNUSUAL = ("sin", "cos", "exp")


def cost_of(model: Model) -> float:
    """The whole criterion, in nats."""
    return model.posterior.cost + selection_price(model.posterior.effects, model)


def selection_price(keys: Collection[Key], model: Model) -> float:
    """In nats, of choosing these lines among all that could be.

    The prior is beta-binomial: the more columns have proved to matter, the likelier the next one
    is to. The same holds among pairs, and among larger sets of columns.
    """
    counts = Counter(len(features) for family, features in keys if family == "line")
    total = LINE.nats * (len(keys) - counts.total())
    for n_read, count in counts.items():
        choices = math.comb(model.columns.count, n_read)
        odds = ((choices - n_lines + 1) / (n_lines + 1) for n_lines in range(count))
        total += sum(max(LINE.nats + math.log(each), settings.LEAST_LINE) for each in odds)
    return model.context.settings.parsimony * total


def reading_price(n_read: int, parsimony: float) -> Price:
    """Of a line over so many columns. One column is free, unless `parsimony` is above 1."""
    price = Price().plus(JOINT, max(n_read - 1, 0))
    return price.plus(Price(complexity=JOINT.complexity), max(1 - 1 / parsimony, 0))


def expression_price(expression: Expression) -> Price:
    """Of its operators and constants. Its columns are priced with its line."""
    nodes = list(subtrees(expression))
    operators = [node[0] for node in nodes if isinstance(node, tuple)]
    n_constants = sum(isinstance(node, float) for node in nodes)
    n_joining = max(len(operators) - n_constants, 0)
    price = Price().plus(OPERATOR, n_joining).plus(CONSTANT, n_constants)
    price = price.plus(settings.NESTED, max(n_joining - 1, 0))
    return price.plus(settings.UNUSUAL, sum(name in _UNUSUAL for name in operators))

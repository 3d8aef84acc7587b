"""Lines that read several columns: pairs, waves, and any constructed feature that is offered."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from evofeatures._additive import settings
from evofeatures._additive.bases import Dense
from evofeatures._additive.columns import Columns
from evofeatures._additive.effect import Key
from evofeatures._additive.forms.choose import Option
from evofeatures._additive.posterior import Posterior
from evofeatures._additive.prices import expression_price, reading_price
from evofeatures._additive.propose import pairs
from evofeatures._additive.propose.waves import cycles, waves
from evofeatures._additive.search import Search
from evofeatures._additive.settings import PAIRS, SHORTLIST, Price
from evofeatures._trees.expression import Expression, subtrees


def add_pairs(search: Search) -> None:
    """Give the most promising pairs a table, a product, a ratio, a difference or a sum."""
    model, columns = search.model, search.model.columns
    # One product or ratio may do for two weak lines, though they leave it nothing to explain.
    leaders = itertools.combinations(search.leading_numbers()[: settings.LEADERS], 2)
    offer(search, [each for pair in leaders for each in pairs.products(model, pair)])
    ranked = search.ranked()
    room = settings.PAIR_ENTRIES // max(sum(map(columns.is_category, ranked[:SHORTLIST])), 1)
    axes = {j: axis for j in ranked[:SHORTLIST] if (axis := search.forms.pair_axis(j, room))}
    if len(axes) < 2:
        return
    numbers, contrasts = list(filter(columns.is_number, ranked)), search.screen.contrasts
    others = pairs.like_pairs(model, contrasts, numbers[:SHORTLIST], PAIRS // 2)
    if len(ranked) > SHORTLIST and len(numbers) > 1:
        others += pairs.wide_pairs(model, contrasts, numbers, PAIRS)
    scan, tried = pairs.PairScan(model, axes), set[frozenset[int]]()
    least = math.log(columns.count)  # About half the price of choosing a pair.
    while True:
        scanned = [
            pair
            for score, pair in scan.ranked(model)
            if score > least and frozenset(pair) not in tried
        ]
        batch = {frozenset(pair): pair for pair in [*scanned[:PAIRS], *others]}
        tried.update(batch)
        others = []
        if not sum(_try_pair(search, pair) for pair in batch.values()):
            return
        search.refit()
        search.sweep(1)


def add_waves(search: Search) -> None:
    model = search.model
    if model.context.operators.issuperset(("sin", "add", "mul")):
        numbers = search.leading_numbers()
        found = [wave for feature in numbers for wave in cycles(model, feature)]
        offer(search, found, len(found))
        offer(search, found := waves(model, numbers))
        for first, second in map(model.columns.features_of, found):
            if ("line", (first, second)) in model.effects:  # A plain product may do as well.
                _try_pair(search, (first, second))
                search.refit()


def offer(search: Search, expressions: Sequence[Expression], count: int = settings.JUDGED) -> None:
    """Judge the `count` most promising of some constructed features."""
    expressions = [each for each in dict.fromkeys(expressions) if _is_allowed(search, each)]
    if len(expressions) > count:
        expressions = _most_promising(search, expressions)[:count]
    n_taken = 0
    for subject in expressions:
        key = _key_of(subject, search.model.columns)
        n_taken += search.revise(key, search.options_of(subject), may_replace=True)
    if n_taken:
        search.refit()
        search.sweep(2)


def _key_of(expression: Expression, columns: Columns) -> Key:
    return ("line", columns.line_of(columns.features_of(expression)))


def _most_promising(search: Search, expressions: list[Expression]) -> list[Expression]:
    """In the order of the model's cost with each as a straight line, in place of any others."""
    model, costs = search.model, dict.fromkeys(expressions, math.inf)
    by_line: dict[Key, list[Expression]] = {}
    for expression in expressions:
        by_line.setdefault(_key_of(expression, model.columns), []).append(expression)
    for key, own in by_line.items():
        basis = Dense(own, model.columns)
        price = reading_price(len(key[1]), model.context.settings.parsimony)
        for rest in search.rests(key):
            likelihood, selection = rest.likelihood(basis), search.selection([*rest.effects, key])
            for each, fit in zip(own, likelihood.fit_each(np.eye(len(own))), strict=True):
                cost = likelihood.cost(fit, price.plus(expression_price(each))) + selection
                costs[each] = min(costs[each], cost)
    return sorted(expressions, key=costs.__getitem__)


def _try_pair(search: Search, pair: pairs.Pair) -> bool:
    model, forms, columns = search.model, search.forms, search.model.columns
    key, subjects = ("line", columns.line_of(pair)), []
    if all(map(columns.is_number, pair)):
        subjects = [each for each in pairs.constructed(model, pair) if _is_allowed(search, each)]
    has_table = forms.has_curves and not pairs.are_copies(search.screen.contrasts, pair)
    axes = forms.pair_axes(pair) if has_table else ()
    constrained = {("line", (j,)) for j in pair if columns.direction(j)}
    staying = model.posterior.effects.keys() - {key} - constrained

    def options(rest: Posterior, price: Price) -> Iterator[Option]:
        for subject in subjects:
            yield from search.options_of(subject)(rest, price)
        # A table adds to the columns' own lines, and replaces only that of a constrained one.
        if axes and staying <= rest.effects.keys():
            yield from forms.of_pair(axes, rest, price)

    return search.revise(key, options, may_replace=bool(subjects or constrained))


def _is_allowed(search: Search, expression: Expression) -> bool:
    columns, allowed = search.model.columns, search.model.context.operators
    features = columns.features_of(expression)
    operators = {node[0] for node in subtrees(expression) if isinstance(node, tuple)}
    if any(map(columns.is_date, features)) and operators - {"sub", "max", "min", "gt", "abs"}:
        return False
    if not (features and all(map(columns.is_number, features)) and operators <= allowed):
        return False
    return columns.direction_along(expression) is not None

"""A round of evolution in the default fit: GSMX looks for features that one line can hold.

Lines over pairs can trace a feature such as `(a - b)/c`, and then leave no sign of it in the
residuals. So a round picks a few columns that such lines tie together, adds their effects back to
the residuals, and evolves features for those *partial residuals*.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from evofeatures._additive import settings
from evofeatures._additive.effect import Key
from evofeatures._additive.forms.constants import constants_of
from evofeatures._additive.model import Model
from evofeatures._additive.propose.sample import importance_sample
from evofeatures._additive.search import Search
from evofeatures._additive.steps.joint import offer
from evofeatures._construction.neighbours import climb, pruned
from evofeatures._gp.features import NEED_CONSTANTS, Run, evolve_features, mean_rates, unit_leaves
from evofeatures._search.job import FormulaJob
from evofeatures._search.loop import Record
from evofeatures._trees.canonical import canonical
from evofeatures._trees.expression import Expression, Var, size, to_postfix, variables
from evofeatures._trees.simplify import simplify

_ROWS, _LONGEST = 500, 15  # Rows to evolve on, and nodes in a feature.
_TREES = 3  # With more, an individual traces a feature by its parts, as the pairs did.
_NUMBERS, _TIED = 8, 4  # Columns that are leaves, and how many of them are tied together.
_TIED_WEIGHT = 4.0  # How much likelier than another leaf a tied column is to be drawn.


def evolve(search: Search, job: FormulaJob, random: np.random.Generator) -> Record:
    """Offer the search the evolved features. Gives the rates of success of the variations."""
    model, context = search.model, search.model.context
    tied = _tied_columns(model, random)
    numbers = sorted(search.leading_numbers(), key=lambda j: j not in tied)[:_NUMBERS]
    known = _constructed(model)
    if not (parts := [*map(Var, numbers), *known]):
        return mean_rates([])
    rows, columns, response, weights = sample = importance_sample(model, _ROWS, random.random())
    response += model.values([key for key in _free_lines(model) if tied.issuperset(key[1])])[rows]
    leaves = unit_leaves(parts, columns.values(parts).T, weights)
    if not leaves or not np.ptp(response) > 0:
        return mean_rates([])
    run = Run(
        tuple(sorted(context.operators - NEED_CONSTANTS or context.operators)),
        job.population_size or settings.POPULATION,
        _TREES,
        context.settings.generations,
        context.settings.macro_rate,
        int(random.integers(2**63)),
        job.threads,
        job.budget,
    )
    odds = np.where([tied.issuperset(columns.features_of(x)) for x in leaves], _TIED_WEIGHT, 1.0)
    trees, rates = evolve_features(leaves, columns.values(leaves).T, response, weights, run, odds)
    found = _features([*trees, *map(_without_constants, trees)], model)
    if tied:
        near = (each for each in known if tied.issuperset(columns.features_of(each)))
        starts = [each for each in (*found, *near) if not constants_of(each)]
        own = [Var(j) for j in numbers if j in tied]
        found += climb(starts, own, sample, partial(_features, model=model))[: settings.JUDGED]
    offer(search, found)
    # A new feature is pruned for as long as a part of it does better than the whole.
    while new := [each for each in _constructed(model) if each not in known]:
        known += new
        offer(search, _features((part for each in new for part in pruned(each)), model))
    return rates


def _free_lines(model: Model) -> list[Key]:
    """The lines that a constructed feature could replace."""
    return [
        key
        for key, effect in model.effects.items()
        if key[0] == "line" and not effect.is_fixed
        if all(map(model.columns.is_number, key[1]))
    ]


def _constructed(model: Model) -> list[Expression]:
    return [e.subject for e in model.effects.values() if isinstance(e.subject, tuple)]


def _tied_columns(model: Model, random: np.random.Generator) -> set[int]:
    """The columns of a few joint lines that touch each other. A strong line is likelier."""
    strengths = {key[1]: model.sum_of_squares(key) for key in _free_lines(model) if len(key[1]) > 1}
    tied: set[int] = set()
    near = list(strengths)
    while near:
        odds = np.array([strengths[read] for read in near]) + 1e-300
        tied.update(near[random.choice(len(near), p=odds / odds.sum())])
        touching = (read for read in strengths if tied.intersection(read))
        near = [read for read in touching if len(tied) < len(tied.union(read)) <= _TIED]
    return tied


def _features(trees: Iterable[Expression], model: Model) -> list[Expression]:
    """The trees that are worth judging, in their canonical form."""
    columns, operators = model.columns, model.context.operators

    def name_of(variable: Var) -> str:
        return columns.encoding.label(columns.input(variable.index).feature)

    found = (simplify(canonical(tree, name_of), operators) for tree in dict.fromkeys(trees))
    return [
        each
        for each in found
        if isinstance(each, tuple) and size(each) <= _LONGEST
        # A sum with fitted weights is several lines in one.
        if not (each[0] in ("add", "sub") and constants_of(each))
        # Of one column, a curve can follow anything but a wave.
        if len(variables(each)) > 1 or any(node in ("sin", "cos") for node in to_postfix(each))
    ]


def _without_constants(tree: Expression) -> Expression:
    """The tree over the columns as they are, and not as they were scaled and shifted."""
    match tree:
        case ("add" | "sub" | "mul", float(), inner):
            return _without_constants(inner)
        case ("add" | "sub" | "mul" | "div", inner, float()):
            return _without_constants(inner)
        case (name, *parts):
            return (name, *map(_without_constants, parts))
    return tree

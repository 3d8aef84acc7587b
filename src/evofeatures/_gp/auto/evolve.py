"""One run of GSMX, on the working response of the terms that it may replace."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._gp.auto import settings as defaults
from evofeatures._gp.auto.polish.polisher import Fit, Polisher
from evofeatures._gp.auto.problem import Problem
from evofeatures._gp.auto.propose.pairs import telling_rows
from evofeatures._gp.auto.terms.price import EXACT
from evofeatures._gp.auto.terms.shapes import Fixed, as_factor, leaves, shifted, split_levels
from evofeatures._gp.auto.terms.tidy import tidy
from evofeatures._gp.multi_tree.breeding import SizePressure
from evofeatures._gp.multi_tree.evolution import Evolution, make_dataset
from evofeatures._gp.multi_tree.plan import Shape, make_plan
from evofeatures._gp.multi_tree.recipes import MapElitesSettings
from evofeatures._measures.moments import moments
from evofeatures._model.formula import Input
from evofeatures._model.sample import Sample
from evofeatures._search.loop import Record
from evofeatures._trees.expression import Expression, Var, from_nodes, size, substitute, subtrees
from evofeatures._trees.numbers import round_to
from evofeatures._trees.primitives import LIMIT

RATES = ("macro_success", "micro_success")
_TREES, _PENALTY, _TOURNAMENT, _LEADERS = 10, (0.1,), 4, 30
_OPEN_TERMS = 4  # How many terms of a formula too large for one individual a run may change.
_ROWS, _COLUMNS = 1000, 100
_NODE_PRICE = 0.7  # In chi-square. Low, as GSMX sees a tree before its constants are fitted.
_MAX_OFFSET = 100  # Standard deviations from zero, past which a column has no uncentred twin.
_NEED_CONSTANTS = ("pow", "gt", "exp")  # Of little use until fitted, so left to polishing.


class Parts(NamedTuple):
    """What a population's trees are made of."""

    leaves: Sequence[Expression]
    operators: tuple[str, ...]
    depth: int


class Evolved(NamedTuple):
    opened: list[int]  # The places of the terms that `champion` replaces.
    champion: list[Expression]
    leaders: list[Expression]  # The terms of the fittest individuals.
    record: Record


def short_terms(terms: Sequence[Expression], polisher: Polisher) -> Parts:
    """To choose a complementary set among good terms, and their products."""
    operators = ("mul",) if "mul" in polisher.rules.operators else tuple(polisher.rules.operators)
    return Parts(list(map(as_factor, terms)), tuple(sorted(operators)), 1)


def free_trees(polisher: Polisher, best: Fit) -> Parts:
    """To find forms that no scan proposes. A column comes centred, and with its own zero."""
    variables, operators = polisher.rules.variables, polisher.rules.operators
    used = [x.index for term in best.draft.expressions for x in leaves(term) if type(x) is Var]
    others = polisher.random.permutation(variables.searched)[:_COLUMNS].tolist()
    columns: list[Expression] = []
    for j in sorted({*used, *others} & set(variables.searched.tolist())):
        mean, spread = float(variables.means[j]), round_to(float(variables.spreads[j]), 1)
        if variables.is_flag[j]:
            columns.append(Var(j))
            continue
        columns.append(("mul", 1 / spread, shifted(Var(j), round_to(mean, 2, spread))))
        if variables.lows[j] * variables.highs[j] >= 0 and abs(mean) < _MAX_OFFSET * spread:
            columns.append(("mul", 1 / round_to(abs(mean), 1), Var(j)))
    return Parts(columns, tuple(sorted(operators - set(_NEED_CONSTANTS) or operators)), 6)


def evolve(problem: Problem, polisher: Polisher, base: Fit, parts: Parts) -> Evolved:
    """The terms of `base` that may change are planted in half of the population."""
    assert base.point
    job, rules, random, terms = problem.job, polisher.rules, polisher.random, base.draft.expressions
    free = [j for j, t in enumerate(terms) if not isinstance(t, Fixed) and not split_levels(t)[0]]
    opened = sorted(
        random.permutation(free).tolist()[: _OPEN_TERMS if len(free) > _TREES else None]
    )
    planted = [terms[j] for j in opened]
    if not parts.leaves:
        return Evolved([], [], [], dict.fromkeys(RATES, math.nan))
    symbols = list(dict.fromkeys([*parts.leaves, *(x for term in planted for x in leaves(term))]))
    some, weights, moves = telling_rows(base.point.quadratic, _ROWS, random)
    values = polisher.fitter.rows.values([*symbols, *planted])[:, some].astype(float)
    target = moves + base.draft.slopes[opened] @ values[len(symbols) :]
    center, spread = moments(target, weights)
    inputs = tuple(Input(j, 0.0, 1.0, -LIMIT, LIMIT) for j in range(len(symbols)))
    features = np.ascontiguousarray(values[: len(symbols)].T)
    sample = Sample(inputs, features, (target - center) / (spread or 1.0), weights, 0.0, 1.0)

    room = rules.size - base.size + polisher.pricing.total(planted).nodes
    n_trees = max(min(_TREES, rules.n_terms - len(terms) + len(opened), room // 4), len(opened), 1)
    trees = tuple(substitute(term, lambda leaf: Var(symbols.index(leaf))) for term in planted)
    population_size = job.population_size or defaults.POPULATION
    shape = Shape(population_size, n_trees, parts.operators, max(room, 1), trees)
    settings = MapElitesSettings(max_depth=parts.depth, macro_rate=problem.settings.macro_rate)
    prior = np.append(np.arange(len(symbols)) < len(set(parts.leaves)), parts.depth > 1)
    plan = make_plan(settings, False, shape, prior.astype(float))
    plan = dataclasses.replace(
        plan,
        max_nodes=max([min(plan.max_nodes, rules.term_size), *map(size, trees)]),
        pressure=SizePressure(
            problem.settings.parsimony * _NODE_PRICE / len(some), EXACT, _TOURNAMENT
        ),
    )
    dataset, seed = make_dataset(sample, _PENALTY), int(random.integers(2**63))
    evolution = Evolution(plan, dataset, seed, job.threads, job.budget)
    records = [evolution.step() for _ in range(problem.settings.generations + 1)][1:]

    def as_terms(found: Sequence[Expression]) -> list[Expression]:
        whole = (substitute(tree, lambda var: symbols[var.index]) for tree in dict.fromkeys(found))
        tidied = (t for tree in whole for _, t in tidy(tree, rules.operators, rules.splits_sums)[0])
        return [term for term in dict.fromkeys(tidied) if rules.allows(term)]

    population = evolution.population
    fittest = population.trees[population.fitness.argsort(kind="stable")[:_LEADERS]]
    distinct = {tree[: tree["size"][0]].tobytes(): tree for row in fittest for tree in row}
    champion = evolution.expressions(evolution.best())
    branches = [part for tree in champion for part in subtrees(tree) if isinstance(part, tuple)]
    leaders = as_terms([*map(from_nodes, distinct.values()), *branches])
    rates = {key: mean_rate([record[key] for record in records]) for key in RATES}
    return Evolved(opened, as_terms(champion), leaders, rates)


def mean_rate(rates: Sequence[float]) -> float:
    known = [rate for rate in rates if not math.isnan(rate)]
    return sum(known) / len(known) if known else math.nan

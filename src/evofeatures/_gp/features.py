"""A short run of GSMX that proposes features to explain a response."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._core.threads import Threads
from evofeatures._gp.multi_tree.breeding import SizePressure
from evofeatures._gp.multi_tree.evolution import Evolution, make_dataset
from evofeatures._gp.multi_tree.plan import Shape, make_plan
from evofeatures._gp.multi_tree.recipes import MapElitesSettings
from evofeatures._measures.moments import moments
from evofeatures._model.formula import Input
from evofeatures._model.sample import make_sample
from evofeatures._search.loop import Budget, Record
from evofeatures._trees.expression import Expression, from_nodes, substitute, subtrees
from evofeatures._trees.numbers import round_to
from evofeatures._trees.primitives import LIMIT

RATES = ("macro_success", "micro_success")
# Operators of little use until their constants are fitted, as those of plain forms are.
NEED_CONSTANTS = frozenset({"pow", "gt", "exp", "ln", "root"})
_DEPTH, _NODES = 4, 15
_PENALTY, _TOURNAMENT, _LEADERS = (0.1,), 4, 20
_NODE_PRICE = 0.7  # In chi-square. Low, as GSMX sees a tree before its constants are fitted.
_EXACT = 1e-9


class Run(NamedTuple):
    operators: tuple[str, ...]
    population_size: int
    n_trees: int
    generations: int
    macro_rate: float
    seed: int
    threads: Threads
    budget: Budget


def evolve_features(
    leaves: Sequence[Expression],
    values: np.ndarray,
    response: np.ndarray,
    weights: np.ndarray,
    run: Run,
    leaf_weights: np.ndarray | float = 1.0,
) -> tuple[list[Expression], Record]:
    """The fittest individuals' trees and the champion's branches, and the rates of success.

    `values` has a column for each of `leaves`, of about unit size. A leaf is drawn in proportion
    to its weight, and a random constant has a weight of 1.
    """
    inputs = tuple(Input(j, 0.0, 1.0, -LIMIT, LIMIT) for j in range(len(leaves)))
    sample = make_sample(inputs, np.ascontiguousarray(values), response, weights)
    settings = MapElitesSettings(max_depth=_DEPTH, macro_rate=run.macro_rate)
    shape = Shape(run.population_size, run.n_trees, run.operators)
    plan = make_plan(settings, False, shape, np.append(leaf_weights * np.ones(len(leaves)), 1.0))
    pressure = SizePressure(_NODE_PRICE / len(response), _EXACT, _TOURNAMENT)
    plan = dataclasses.replace(plan, max_nodes=_NODES, pressure=pressure)
    evolution = Evolution(plan, make_dataset(sample, _PENALTY), run.seed, run.threads, run.budget)
    records = [evolution.step() for _ in range(run.generations + 1)][1:]
    population = evolution.population
    fittest = population.trees[population.fitness.argsort(kind="stable")[:_LEADERS]]
    distinct = {tree[: tree["size"][0]].tobytes(): tree for row in fittest for tree in row}
    branches = (part for tree in evolution.expressions(evolution.best()) for part in subtrees(tree))
    trees = dict.fromkeys([*branches, *map(from_nodes, distinct.values())])
    found = [substitute(t, lambda x: leaves[x.index]) for t in trees if isinstance(t, tuple)]
    return found, mean_rates(records)


def unit_leaves(
    parts: list[Expression], values: np.ndarray, weights: np.ndarray
) -> list[Expression]:
    """Each part at about unit size: centred, and if it keeps one sign also with its own zero."""
    leaves: list[Expression] = []
    means, spreads = (own.tolist() for own in moments(values, weights))
    for part, own, mean, spread in zip(parts, values.T, means, spreads, strict=True):
        if spread > 1e-12:
            center = round_to(mean, 2, spread)
            leaves.append(("mul", round_to(1 / spread, 1), ("sub", part, center)))
            if own.min() * own.max() >= 0 and abs(mean) < 100 * spread:
                leaves.append(("mul", round_to(1 / abs(mean), 1), part))
    return leaves


def mean_rates(records: Sequence[Record]) -> Record:
    known = {key: [own[key] for own in records if not math.isnan(own[key])] for key in RATES}
    return {key: sum(rates) / len(rates) if rates else math.nan for key, rates in known.items()}

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evofeatures._core.draws import new_stream
from evofeatures._gp.multi_tree.plan import Shape, make_plan
from evofeatures._gp.multi_tree.population import (
    add_leaf_weights,
    empty_population,
    individual_hash,
    model_size,
)
from evofeatures._gp.multi_tree.recipes import GPSettings
from evofeatures._gp.multi_tree.variation import cross, mutate, trim
from evofeatures._trees.expression import Var, from_nodes, size, to_nodes, variables
from evofeatures._trees.generate import Grammar
from evofeatures._trees.nodes import NODE
from evofeatures._trees.primitives import ADD
from tests.trees.oracles import expressions, naive_height

IMPORTANCE = [0.1, 0.6, 0.0, 0.3]


def population_of(*individuals):
    population = empty_population(len(individuals), len(individuals[0]), 63, 1)
    for trees, individual in zip(population.trees, individuals, strict=True):
        nodes = to_nodes(individual)
        trees[:, : nodes.shape[1]] = nodes
    return population


def crossings(micro_crossover, repeats=1500):
    """For each crossing, which tree of the second parent reached which tree of the first."""
    settings = GPSettings(micro_crossover=micro_crossover, crossover_rate=1.0)
    variation = make_plan(settings, False, Shape(2, 4, ("add",)), np.ones(9)).variation
    stream, spare = new_stream(), np.zeros((2, 63), NODE)
    population = population_of(*([Var(j + shift) for j in range(4)] for shift in (0, 4)))
    population.importance[:], parents = IMPORTANCE, population.trees.copy()
    for _ in range(repeats):
        population.trees[:] = parents
        cross(population, np.arange(2), variation, 8, stream, spare)
        leaves = population.trees["variable"][0, :, 0]
        yield [(taker, leaf - 4) for taker, leaf in enumerate(leaves.tolist()) if leaf >= 4]


def test_scx_gives_from_the_most_important_tree_to_the_least():
    assert all(moves == [(2, 1)] for moves in crossings("scx", 20))


@pytest.mark.parametrize(("name", "expected"), [("rix", [0.25] * 4), ("pbix", IMPORTANCE)])
def test_single_crossovers_choose_both_trees_independently(name, expected):
    counts = Counter(move for (move,) in crossings(name))
    shares = [[counts[taker, giver] / 1500 for giver in range(4)] for taker in range(4)]
    np.testing.assert_allclose(shares, np.outer(expected, expected), atol=0.035)


@pytest.mark.parametrize(
    ("name", "most"), [("rix-all", 4), ("pbix-all", 3), ("rix-half", 2), ("pbix-half", 2)]
)
def test_repeated_variants_cross_once_for_each_tree_or_for_half(name, most):
    assert max(map(len, crossings(name))) == most


def test_mutation_keeps_to_its_rate_and_the_depth_limit():
    grammar = Grammar(np.array([ADD], np.int8), np.cumsum([0.0, 1.0, 0.0]), 2, 3)
    stream, spare, changed = new_stream(), np.zeros((2, 63), NODE), 0
    for _ in range(200):
        trees = population_of([Var(0)] * 20).trees[0]
        mutate(trees, 0.1, grammar, stream, spare)
        changed += sum(1 in variables(from_nodes(tree)) for tree in trees)
    assert changed / 4000 == pytest.approx(1 - (1 - 0.1 / 20) ** 20, abs=0.015)
    for _ in range(50):
        mutate(trees, 1.0, grammar, stream, spare)
    assert max(naive_height(from_nodes(tree)) for tree in trees) == 3


@given(st.lists(expressions(max_leaves=5), min_size=1, max_size=5), st.integers(1, 40))
def test_trim_reaches_the_size_limit(individual, max_size):
    trees = to_nodes(individual)
    trim(trees, max_size, new_stream())
    kept = [tree for tree in map(from_nodes, trees) if not isinstance(tree, float)]
    assert model_size(trees) == 1 + sum(size(tree) + 3 for tree in kept) <= max_size


def test_leaf_weights_add_occurrences_times_importance():
    population = population_of([("mul", Var(0), Var(0)), ("add", Var(1), 0.5)], [Var(2), Var(2)])
    population.importance[:] = [0.5, 2.0]
    weights = np.ones(4)
    add_leaf_weights(population, np.array([0]), weights)
    assert weights.tolist() == [2, 3, 1, 3]


def test_the_hash_tells_genotypes_apart_but_not_orders_of_trees():
    a, b = ("sub", Var(0), Var(1)), ("mul", Var(0), 0.5)
    variants = [[a, b], [b, a], [("sub", Var(1), Var(0)), b], [a, ("mul", Var(0), 0.25)], [a, a]]
    hashes = [individual_hash(to_nodes(individual)) for individual in variants]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 4

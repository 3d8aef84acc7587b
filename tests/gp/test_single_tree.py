"""The single-tree engine and its fitnesses, each against a naive oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats

from evofeatures._core.threads import Threads
from evofeatures._gp.single_tree.engine import TreeSearch
from evofeatures._gp.single_tree.fitness import Misclassification, one_vs_rest
from evofeatures._gp.single_tree.interval import IntervalEntropy
from evofeatures._gp.single_tree.rows import class_rows
from evofeatures._gp.single_tree.separation import NO_FEATURES, Separation
from evofeatures._gp.single_tree.settings import TRAN_OPERATORS, TreeSettings, tree_plan
from evofeatures._model.formula import Input
from evofeatures._search.loop import Budget
from evofeatures._trees.expression import Var, from_nodes, size, subtrees, to_nodes
from tests.trees.oracles import expressions, naive_height, naive_value

_random = np.random.default_rng(0)
CODES = _random.choice(3, 600, p=[0.6, 0.3, 0.1])
X = _random.normal(size=(600, 3)) + np.outer(CODES, [0.5, 0.1, 0])
WEIGHTS = _random.uniform(0.5, 2, 600)
a, b, c = map(Var, range(3))
trees = expressions(max_leaves=6, without=["sin", "cos", "log", "aq"])  # Exact to the last bit.
quickly = settings(max_examples=40)


def rows_of(features, codes, weights=None):
    inputs = [Input(j, 0.0, 1.0, -1e15, 1e15) for j in range(features.shape[1])]
    return class_rows(inputs, features, codes, np.ones(len(codes)) if weights is None else weights)


def loss(fitness, tree):
    losses = np.zeros(1)
    fitness.score(to_nodes([tree]), fitness.scratch(size(tree)), losses)
    return losses[0]


def varies(values):
    return values.std() > 1e-5 * max(abs(values.mean()), 1)


@quickly
@given(trees)
def test_misclassification_weighs_the_two_rates(tree):
    rows, says = rows_of(X, CODES, WEIGHTS), naive_value(tree, X.T) > 0
    own = CODES == 1
    tpr, tnr = (np.average(says[s] == own[s], weights=WEIGHTS[s]) for s in (own, ~own))
    assert loss(Misclassification(rows, 1, 0.7), tree) == pytest.approx(1 - 0.7 * tpr - 0.3 * tnr)
    errors = np.average(says != own, weights=WEIGHTS)
    assert loss(Misclassification(rows, 1, None), tree) == pytest.approx(errors)


def test_always_negative_scores_one_half_at_nine_percent_positives():
    codes = (np.arange(600) < 54).astype(int)
    assert loss(one_vs_rest(rows_of(X, codes))[0], -1.0) == pytest.approx(0.5)


@pytest.mark.parametrize(("target", "trim"), [(0, 0.005), (0, 0.1), (0, None), (2, 0.005)])
@quickly
@given(trees)
def test_interval_entropy(target, trim, tree):
    values = naive_value(tree, X.T)
    own = np.sort(values[target == CODES])
    if trim is None:
        low, high = own.mean() - 3 * own.std() - 1e-12, own.mean() + 3 * own.std() + 1e-12
    else:
        low, high = own[int(trim * len(own))], own[-1 - int(trim * len(own))]
    counts = np.bincount(CODES[(low <= values) & (values <= high)], minlength=3)
    if not varies(values) or np.abs(values).max() >= 1e15:
        expected = np.log2(3) + 3
    elif counts[target] < counts.max():
        expected = np.log2(3) + 2 - counts[target] / counts.sum()
    else:
        expected = stats.entropy(counts, base=2)
    assert loss(IntervalEntropy(rows_of(X, CODES), target, trim), tree) == pytest.approx(expected)


@pytest.mark.parametrize("trim", [0.005, None])
def test_a_class_between_two_others_has_no_entropy(trim):
    features = (10 * CODES + _random.uniform(size=600))[:, None]
    assert loss(IntervalEntropy(rows_of(features, CODES), 1, trim), a) == 0


def test_one_outlier_in_400_does_not_stretch_the_interval():
    features, codes = np.r_[1e6, np.linspace(0, 1, 399), 2:3:100j][:, None], np.arange(500) // 400
    assert loss(IntervalEntropy(rows_of(features, codes), 0, 0.005), a) == 0
    assert loss(IntervalEntropy(rows_of(features, codes), 0, None), a) > 0.7


@quickly
@given(trees)
def test_separation_is_the_mean_over_distinct_outputs(tree):
    outputs = []
    for node in subtrees(tree):
        values = naive_value(node, X.T)
        if isinstance(node, tuple) and varies(values):
            z_scores = stats.zscore(values)
            if not any(np.allclose(z_scores, s * z) for z in outputs for s in (1, -1)):
                outputs.append(z_scores)
    tests = [stats.f_oneway(*(z[k == CODES] for k in range(3))) for z in outputs]
    merits = [np.log(test.statistic * 2 / 597) - np.log(test.pvalue) for test in tests]
    expected = -np.mean(merits) if merits else NO_FEATURES
    assert loss(Separation(rows_of(X, CODES)), tree) == pytest.approx(expected, 1e-5, 1e-5)


def test_separation_keeps_ranking_where_p_underflows():
    fitness = Separation(rows_of(X + np.outer(CODES, [100, 1000, 0]), CODES))
    assert -np.inf < loss(fitness, ("neg", b)) < loss(fitness, ("neg", a)) < -1000


def evolve(steps, n_jobs=1, state=()):
    plan = tree_plan(TreeSettings(max_depth=5), 2, 60, TRAN_OPERATORS, max_nodes=40)
    with Threads(n_jobs) as threads:
        search = TreeSearch(one_vs_rest(rows_of(X, CODES)), plan, 0, threads, Budget(), state)
        return search, [search.step()["best_fitness"] for _ in range(steps)]


def test_a_run_improves_within_its_limits_and_keeps_true_scores():
    search, curve = evolve(8)
    assert curve == sorted(curve, reverse=True) and curve[-1] < curve[0]
    for fitness, generation in zip(one_vs_rest(rows_of(X, CODES)), search.state, strict=True):
        population = [generation.tree(rank) for rank in range(60)]
        scored = [(round(loss(fitness, tree), 12), size(tree)) for tree in population]
        assert scored == sorted(scored)
        np.testing.assert_allclose([pair[0] for pair in scored], generation.losses, atol=1e-12)
        front = [(loss(fitness, from_nodes(nodes)), len(nodes)) for _, nodes in generation.front]
        assert front[0] == pytest.approx(scored[0])
        assert (np.diff(front, axis=0) * [1, -1] > 0).all()
        assert max(map(size, population)) <= 40 and max(map(naive_height, population)) <= 5
        assert c not in {node for tree in population for node in subtrees(tree)}


def test_threads_and_resuming_change_nothing():
    whole = evolve(6)[0].best()
    assert evolve(6, n_jobs=2)[0].best() == whole
    assert evolve(3, state=evolve(3)[0].state)[0].best() == whole

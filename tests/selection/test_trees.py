"""What tells `gp` and `gp-rank` from a generic search."""

import numpy as np
import pytest

from evofeatures import FeatureSelector
from evofeatures._gp.single_tree.engine import TreeSearch
from evofeatures._trees.expression import Var, subtrees, variables
from tests.selection.problems import Driver, constant, selected, shifted


@pytest.mark.parametrize("n_classes", [2, 3])
def test_gp_selects_the_leaves_of_its_best_trees(n_classes):
    search = Driver("gp", constant, shifted(80, 30, 3, n_classes, 1.0), population=40).run(5)
    leaves = set().union(*(variables(generation.tree()) for generation in search.generations))
    assert set(np.flatnonzero(search.answer.mask)) == leaves


def test_gp_finds_a_pair_that_is_useless_apart():
    X = np.random.default_rng(0).normal(size=(300, 12))
    chosen = selected(FeatureSelector("gp", random_state=0).fit(X, X[:, 3] * X[:, 7] > 0))
    assert {3, 7} <= set(chosen) and len(chosen) <= 4


def test_gp_rank_counts_leaves_among_the_top_of_two_filters(monkeypatch):
    trees, best = [], TreeSearch.best
    monkeypatch.setattr(TreeSearch, "best", lambda self: trees.extend(best(self)) or best(self))
    data = shifted(80, 60, 3, shift=1.0)
    driver = Driver("gp-rank", constant, data, population=40, top=5, generations=3)
    totals, search = [driver.run().counts.sum() for _ in range(7)], driver.search
    assert totals[0] == 0 < np.diff(totals).min()  # Each later iteration adds a tree's leaves.
    terminals = np.flatnonzero(search.terminals)
    assert 5 <= len(terminals) <= 10
    leaves = [node.index for tree in trees for node in subtrees(tree) if isinstance(node, Var)]
    assert (
        np.floor(search.weights).tolist() == np.bincount(terminals[leaves], minlength=60).tolist()
    )


def test_gp_rank_puts_planted_markers_first():
    selector = FeatureSelector("gp-rank", population_size=100, max_features=3, random_state=0)
    selector.set_params(method_params={"generations": 5}).fit(*shifted(120, 300, 3, shift=1.5))
    assert selected(selector) == sorted(np.argsort(-selector.scores_)[:3]) == [0, 1, 2]

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import cosine_similarity

from evofeatures._core.draws import new_stream
from evofeatures._core.lanes import padded_rows
from evofeatures._gp.multi_tree.gsmx import (
    measure_angles,
    new_candidates,
    pick_by_angle,
    pick_by_map_elites,
)
from evofeatures._measures.gram import whole_tiles
from evofeatures._measures.ridge import ridge_problem


def prepared(values, target, importance):
    semantics = padded_rows(whole_tiles(len(values)), len(target))
    semantics[: len(values), : len(target)] = values
    candidates = new_candidates(len(values) // 2)
    candidates.importance[:] = importance
    problem = ridge_problem(target, np.ones(len(target)), (1.0,))
    measure_angles(semantics.copy(), problem, semantics, candidates)
    return candidates, semantics


def random_trees(seed, count=40, n_rows=90):
    random = np.random.default_rng(seed)
    target = random.normal(size=n_rows)
    values = random.normal(size=(count, 4)) * [3, 2, 1, 0.5] @ random.normal(size=(4, n_rows))
    return values, target - target.mean(), random.random(count)


def naive_map_elites(values, target, importance, grid_size):
    left, taken = list(range(len(values))), []
    while len(taken) < len(values) // 2:
        points = KernelPCA(2, kernel="cosine").fit_transform(values[left] - target)
        cells = (points - points.min(axis=0)) / np.ptp(points, axis=0) * grid_size
        elites = {}
        for tree, cell in zip(left, np.minimum(cells.astype(int), grid_size - 1), strict=True):
            elites[*cell] = max(tree, elites.get(tuple(cell), tree), key=importance.__getitem__)
        taken += sorted(elites.values(), key=lambda tree: -importance[tree])
        left = [tree for tree in left if tree not in taken]
    return taken[: len(values) // 2]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("count", "grid_size"), [(40, 10), (40, 3), (6, 10)])
def test_map_elites_matches_scikit_learns_kernel_pca(seed, count, grid_size):
    trees = random_trees(seed, count)
    candidates, _ = prepared(*trees)
    pick_by_map_elites(candidates, grid_size)
    assert candidates.order[: count // 2].tolist() == naive_map_elites(*trees, grid_size)


def test_map_elites_fills_the_child_from_identical_trees():
    values, target, importance = random_trees(0, 8)
    candidates, _ = prepared(values[[0] * 8], target, importance)
    pick_by_map_elites(candidates, 10)
    assert candidates.order[:4].tolist() == np.argsort(-importance)[:4].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_angle_driven_pairs_each_draw_with_its_farthest_distinct_partner(seed):
    values, target, importance = random_trees(seed)
    values[30:], importance[30:] = values[:10], importance[:10] / 2
    candidates, semantics = prepared(values, target, importance)
    pick_by_angle(candidates, semantics, len(target), new_stream(), np.zeros(40, np.uint64))
    cosines, left = cosine_similarity(values - target), set(range(30))
    for drawn, partner in candidates.order[:20].reshape(-1, 2):
        left.remove(drawn)
        assert partner == min(left, key=cosines[drawn].__getitem__)
        left.remove(partner)


def test_angle_driven_draws_in_proportion_to_importance():
    values, target, _ = random_trees(0, 4)
    candidates, semantics = prepared(values, target, [0.1, 0.6, 0.0, 0.3])
    stream, firsts = new_stream(), []
    for _ in range(3000):
        pick_by_angle(candidates, semantics, len(target), stream, np.zeros(4, np.uint64))
        firsts.append(candidates.order[0])
    assert np.bincount(firsts) / 3000 == pytest.approx([0.1, 0.6, 0, 0.3], abs=0.03)

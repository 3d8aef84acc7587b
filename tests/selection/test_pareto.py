"""The multi-objective searches, and the front that every method reports."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from evofeatures import FeatureSelector
from evofeatures._selection import orders
from evofeatures._selection.evaluator import Archive, Subset
from evofeatures._selection.searches.pareto_genetic import strength_fitness
from tests.selection import oracles
from tests.selection.problems import Driver, constant, distance_to_alternating, shifted

POINTS = st.lists(st.tuples(st.integers(1, 8), st.integers(0, 8)), min_size=1, max_size=25)


@pytest.fixture(scope="module")
def exhaustive():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(150, 10))
    y = (X @ np.linspace(3, 0, 10) ** 2 + rng.normal(size=150) > 15).astype(int)
    subsets = (list(s) for size in range(1, 11) for s in itertools.combinations(range(10), size))
    points = {
        (len(s), -round(oracles.filter_fitness("consistency", X.T[s].tolist(), y), 9))
        for s in subsets
    }
    return X, y, oracles.front_of(points)


@pytest.mark.parametrize(
    ("method", "params"),
    [(name, None) for name in ("nspsofs", "cmdpsofs", "nsga2", "spea2", "paes")]
    + [("cmdpsofs", {"coding": "binary"})],
)
def test_front_equals_the_exhaustive_one(method, params, exhaustive):
    X, y, expected = exhaustive
    selector = FeatureSelector(
        method, objective="consistency", method_params=params, population_size=100, random_state=0
    )
    front = selector.fit(X, y).pareto_front_
    assert len(expected) >= 4
    assert set(zip(front["size"], -front["score"].round(9), strict=True)) == expected


@given(POINTS, st.integers(1, 5))
def test_archive_and_sweep_keep_exactly_the_front(points, n_batches):
    array, archive = np.array(points), Archive()
    for batch in np.array_split(array, n_batches):
        archive.offer(np.ones((len(batch), 1), bool), batch[:, 1], batch[:, 0], None)
    expected = sorted(oracles.front_of(points))
    assert [(subset.size, subset.loss) for subset in archive.front] == expected
    assert sorted(map(tuple, array[orders.non_dominated(array)])) == expected


def test_hypervolume_by_hand():
    assert orders.hypervolume(np.array([[0.2, 0.5], [0.5, 0.2]])) == pytest.approx(0.55)


def test_crowding_by_hand():
    points = np.array([[0, 10], [1, 4], [3, 2], [4, 0]])
    np.testing.assert_allclose(orders.crowding(points), [np.inf, 0.75 + 0.8, 0.75 + 0.4, np.inf])


def test_strength_by_hand():
    points = np.array([[0.0, 0], [1, 2], [2, 1], [3, 3]])
    assert strength_fitness(points, cdist(points, points)).astype(int).tolist() == [0, 3, 3, 5]


@pytest.mark.parametrize("method", ["nsga2", "spea2"])
def test_truncation_keeps_both_extremes(method):
    sizes = np.sort(np.random.default_rng(0).random(30))
    kept = Driver(method, constant, population=4).search.survivors(
        np.column_stack([sizes, 1 - sizes])
    )
    assert len(kept) == 4
    assert {0, 29} <= set(kept)


def test_an_unmoved_particle_can_survive():
    driver = Driver("nspsofs", distance_to_alternating)
    before = driver.run().positions.copy()
    driver.loss = lambda mask: 1.0
    assert set(map(bytes, before)) & set(map(bytes, driver.run().positions))


@pytest.mark.parametrize("coding", ["continuous", "binary"])
@pytest.mark.parametrize(
    ("iteration", "thirds"), [(1, [True, True, False]), (100, [False, True, False])]
)
def test_which_thirds_of_cmdpsofs_mutate(coding, iteration, thirds):
    driver = Driver("cmdpsofs", constant, mutation_rate=1, coding=coding)
    swarm = driver.run()
    before, driver.iteration = swarm.positions.copy(), iteration
    swarm.mutate(driver.turn())
    assert (swarm.positions != before).any(axis=1).tolist() == thirds * 4


def test_paes_scores_one_subset_a_step():
    driver = Driver("paes", distance_to_alternating)
    driver.run(3)
    assert [len(batch) for batch in driver.batches] == [1] * 36


def test_knee_and_best():
    front = [Subset(None, loss, size) for size, loss in [(1, 0.5), (3, 0.12), (6, 0.11), (20, 0.1)]]
    assert [orders.choose(front, choice).size for choice in ("knee", "best")] == [3, 20]


def test_pick_returns_each_row_of_the_front():
    X, y = shifted(n_useful=5, shift=0.8)
    selector = FeatureSelector("nsga2", max_iter=10, random_state=0).fit(X, y)
    front = selector.pareto_front_
    for row in front.itertuples():
        picked = selector.pick(row.Index)
        assert picked.get_feature_names_out().tolist() == row.features
        assert picked.search_score_ == row.score
    assert selector.search_score_ == front["score"].max()
    points = np.column_stack([front["size"] / 8, 1 - front["score"]])
    assert selector.hypervolume_ == pytest.approx(orders.hypervolume(points))
    with pytest.raises(ValueError, match="row of pareto_front_"):
        selector.pick(len(front))

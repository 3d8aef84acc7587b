import numpy as np
import pytest

from evofeatures import EvolutionaryRegressor, FeatureSelector, assess
from evofeatures._tables.copies import copy_groups, merge_groups


def partition(codes):
    return sorted(np.flatnonzero(codes == code).tolist() for code in set(codes))


@pytest.mark.parametrize("width", [1, 3, 200])
@pytest.mark.parametrize("outputs", [1, 2])
def test_copies_share_a_code(width, outputs):
    rng = np.random.default_rng(0)
    origin = rng.integers(0, 60, 150)
    X, y = rng.normal(size=(60, width)), rng.normal(size=(60, outputs)).squeeze()
    assert partition(copy_groups(X[origin], y[origin])) == partition(origin)
    assert copy_groups(X, y) is None


def test_an_oversampled_class_is_found():
    rng = np.random.default_rng(0)
    X, y = rng.normal(50, 9, (200, 5)).round(), np.arange(200) < 10
    origin = np.r_[np.arange(200), rng.integers(0, 10, 180)]
    assert partition(copy_groups(X[origin], y[origin])) == partition(origin)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("noise", [0, 1])
def test_discrete_columns_repeat_by_chance(seed, noise):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(800, 1)) + 0.6 * rng.normal(size=(800, 2 + seed))).round()
    assert copy_groups(X, X.sum(axis=1) + noise * rng.normal(size=800) > 0) is None


def test_replicates_are_not_copies():
    rng = np.random.default_rng(0)
    assert copy_groups(np.repeat(rng.normal(size=(40, 2)), 3, 0), rng.normal(size=120)) is None


def test_groups_are_joined_through_copies():
    merged = merge_groups(np.array(list("aabbcd")), np.array([0, 1, 1, 2, 3, 4]))
    assert partition(merged) == [[0, 1, 2, 3], [4], [5]]


def test_repeated_rows_are_no_evidence_to_a_fit():
    rng = np.random.default_rng(1)
    X, new = rng.normal(size=(80, 10)), rng.normal(size=(500, 10))
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=80)
    model = EvolutionaryRegressor(max_iter=2, random_state=0)
    model.fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert model.score(new, 2 * new[:, 0] + new[:, 1]) > 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_repeated_noise_is_assessed_as_chance():
    X, y = np.random.default_rng(1).normal(size=(60, 6)), np.arange(60) % 2
    selector = FeatureSelector(max_iter=1, random_state=0)
    result = assess(selector, np.tile(X, (5, 1)), np.tile(y, 5), baselines=False, random_state=0)
    assert result.test_score < 0.7

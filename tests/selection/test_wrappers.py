"""The compiled wrappers against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as splitters
from sklearn.base import is_classifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from evofeatures._core.threads import Threads
from evofeatures._measures import pair_sums
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.objectives.choose import Wrapping
from evofeatures._selection.objectives.compiled import CompiledWrapper
from evofeatures._selection.objectives.folds import list_folds
from evofeatures._selection.objectives.high_dimensional import PairedRows
from evofeatures._selection.statistics import Statistics
from tests.selection import oracles
from tests.selection.problems import shifted

SPLITTERS = [
    4,
    splitters.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    splitters.ShuffleSplit(2, test_size=0.3, train_size=0.5, random_state=0),
    splitters.TimeSeriesSplit(2),
]
CASES = [
    (KNeighborsClassifier(), "accuracy"),
    (KNeighborsClassifier(11), "balanced_accuracy"),
    (KNeighborsRegressor(3), "r2"),
    (KNeighborsRegressor(1), "neg_mean_absolute_error"),
    (GaussianNB(), "accuracy"),
    (RidgeClassifier(alpha=3.0), "accuracy"),
    (Ridge(alpha=0.1), "neg_mean_squared_error"),
]


def compiled_scores(estimator, scoring, X, y, cv, masks, count_ties=False):
    data = SelectionData.plain(X, y, is_classifier(estimator))
    objective = Wrapping(estimator, scoring, list_folds(cv, data), "none", count_ties)(data)
    assert isinstance(objective, CompiledWrapper)
    with Threads(2) as threads:
        return objective.score(objective.losses(masks, threads), masks)


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize(("estimator", "scoring"), CASES, ids=str)
def test_equals_cross_val_score(estimator, scoring, cv):
    X, y = shifted(75, 100, n_useful=6, n_classes=3, shift=0.7)
    X = X * np.linspace(3, 0.5, 100) + 40
    y = y if is_classifier(estimator) else 100 + 7 * X[:, 0] + X[:, 9]
    masks = np.arange(100) < np.array([[1], [12], [100]])  # The last has more columns than rows.
    expected = [
        splitters.cross_val_score(estimator, X[:, m], y, cv=cv, scoring=scoring).mean()
        for m in masks
    ]
    np.testing.assert_allclose(
        compiled_scores(estimator, scoring, X, y, cv, masks), expected, rtol=1e-8
    )


@given(
    st.integers(12, 140),
    st.integers(1, 5),
    st.integers(1, 10),
    st.integers(2, 6),
    st.integers(0, 99),
)
def test_tied_neighbours_all_vote(n_rows, n_columns, k, n_folds, seed):
    rng, k = np.random.default_rng(seed), min(k, n_rows // 2)
    X, y = rng.integers(4, size=(n_rows, n_columns)), rng.permutation(n_rows) % 3
    splits = list(splitters.KFold(n_folds, shuffle=True, random_state=seed).split(X))
    masks = np.ones((2, n_columns), bool)
    scores = compiled_scores(
        KNeighborsClassifier(k), "accuracy", X, y, splits, masks, count_ties=True
    )
    np.testing.assert_allclose(scores, oracles.knn_accuracy_with_ties(X, y, splits, k), atol=1e-12)


@pytest.mark.parametrize("count_ties", [False, True])
@pytest.mark.parametrize("levels", [3, 1000])
def test_neighbours_across_several_strips(count_ties, levels):
    rng = np.random.default_rng(0)
    X, y = rng.integers(levels, size=(701, 4)), rng.integers(3, size=701)
    splits = list(splitters.KFold(7).split(X))
    masks = np.ones((1, 4), bool)
    score = compiled_scores(KNeighborsClassifier(), "accuracy", X, y, splits, masks, count_ties)
    oracle = oracles.knn_accuracy_with_ties if count_ties else oracles.knn_accuracy_earliest_first
    assert score[0] == pytest.approx(oracle(X, y, splits, 5))


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(), GaussianNB()], ids=str)
def test_extreme_scales_change_nothing(estimator):
    X, y = shifted(shift=1)
    X, masks = np.round(X * 1000), np.tri(8, dtype=bool)
    expected = compiled_scores(estimator, "accuracy", X, y, 5, masks)
    for changed in (X * 2.0**-1000, X * 2.0**1000, X + 1.7e12):
        np.testing.assert_allclose(
            compiled_scores(estimator, "accuracy", changed, y, 5, masks), expected
        )


def test_leave_one_out_is_scored_over_all_rows():
    X, y = shifted(45, shift=1)
    y[:10], cv = 0, splitters.LeaveOneOut()
    predicted = splitters.cross_val_predict(KNeighborsClassifier(1), X, y, cv=cv)
    score = compiled_scores(
        KNeighborsClassifier(1), "balanced_accuracy", X, y, cv, np.ones((1, 8), bool)
    )
    assert score[0] == pytest.approx(balanced_accuracy_score(y, predicted))


@pytest.mark.parametrize("manhattan", [False, True])
def test_cached_distances_equal_recomputed_ones(manhattan):
    rng = np.random.default_rng(0)
    columns = pair_sums.on_grid(rng.random((400, 13)))
    state, masks = pair_sums.new_pair_sums(400, 13, 3), rng.random((4, 400)) < [[0.1], *[[0.5]] * 3]
    homes = set()
    for step, share in enumerate([0.01] * 40 + [0.9, 0.01]):
        mask = masks[step % 4]
        mask ^= rng.random(400) < share * mask.mean()
        matrix = pair_sums.move_to(state, columns, mask, manhattan)
        gaps = np.abs(columns[mask, :13, None] - columns[mask, None, :13])
        expected = (gaps if manhattan else gaps**2).sum(axis=0)
        np.testing.assert_array_equal(np.tril(state.sums[matrix, :, :13], -1), np.tril(expected))
        homes.add(matrix)
    assert len(homes) == 3


def test_hybrid_fitness_follows_its_formula():
    X, y = shifted(30, shift=1)
    mask = np.arange(8) < 5
    objective = PairedRows(Statistics(SelectionData.plain(X, y)), np.full(30, 1 / 30), True, 0.2)
    X = ((X - X.min(axis=0)) / np.ptp(X, axis=0))[:, mask]
    distances, same = np.abs(X[:, None] - X).mean(axis=2), y[:, None] == y
    accuracy = np.mean(y[(distances + 9 * np.eye(30)).argmin(axis=1)] == y)
    margin = np.where(same, 9, distances).min(axis=1).mean() - (distances * same).max(axis=1).mean()
    fitness = 0.8 * accuracy + 0.2 / (1 + np.exp(-5 * margin))
    assert 1 - objective.losses(mask[None], Threads())[0] == pytest.approx(fitness, abs=1e-5)

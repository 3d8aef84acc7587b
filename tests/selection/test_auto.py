"""The default method on problems with known answers."""

import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from evofeatures import FeatureSelector
from evofeatures._selection.auto import rankings
from evofeatures._selection.auto.separation import rank_by_separation
from evofeatures._selection.dataset import SelectionData
from tests.selection.problems import parity, selected, shifted


def auto(X, y, **params):
    return selected(FeatureSelector(random_state=0, **params).fit(X, y))


def test_parity_bits():
    assert auto(*parity(5, 7, n_rows=600)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier()], ids=str)
def test_a_noisy_pair_with_no_effect_alone(estimator):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.5, size=(800, 100))
    y = ((X[:, 40] == 1) ^ (X[:, 70] == 1)) ^ (rng.random(800) < 0.2)
    assert auto(X, y, estimator=estimator) == [40, 70]


def test_an_interaction_beats_the_panel_on_wide_data():
    assert auto(*parity(2, 500, n_rows=150)) == [0, 1]


def test_wide_data_keeps_every_marker_and_no_square_matrix():
    X, y = shifted(120, 12_000, n_useful=10, shift=1.4)
    tracemalloc.start()
    found = set(auto(X, y, max_iter=2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(range(10)) <= found
    assert len(found) <= 12
    assert peak < 12_000**2


def test_tall_data_is_searched_on_a_sample_that_follows_the_splits():
    X, y = shifted(2000, shift=1.5)
    cv = list(KFold(3).split(X))
    assert auto(X, y, cv=cv, method_params={"max_rows": 400}) == [0, 1]


def test_regression_picks_the_learner_that_suits():
    X, y = make_friedman1(400, 15, noise=0.5, random_state=0)
    assert auto(X, y) == [0, 1, 2, 3, 4]
    assert auto(
        X, X[:, :6] @ [9, 5, 2, 1, 0.5, 0.3] + np.random.default_rng(0).normal(size=400) / 20
    ) == [*range(6)]


def test_every_column_may_be_useful():
    assert auto(*parity(3, 0)) == [0, 1, 2]


def test_a_columns_unit_does_not_matter():
    X, y = shifted(150, n_useful=3, shift=1.2)
    assert auto(
        X * [1e-6, 1e23, 1e300, 1e-300, 1, 1, 1, 1] + [0, 0, 0, 0, 1.7e9, 0, 0, 0], y
    ) == auto(X, y)


def test_shuffled_labels_score_chance_outside_the_search():
    X, y = shifted(60, 2000, shift=0)
    selector = FeatureSelector("sfs", max_features=8, random_state=0)
    inside = cross_val_score(make_pipeline(selector, KNeighborsClassifier()), X, y, cv=3).mean()
    on_all_rows = cross_val_score(
        KNeighborsClassifier(), selector.fit_transform(X, y), y, cv=3
    ).mean()
    assert inside < 0.65 < on_all_rows


def test_separation_is_the_f_statistic_of_clipped_columns():
    X, y = shifted(100, n_classes=3, shift=0.5)
    ordered = np.sort(X, axis=0)
    expected = f_classif(X.clip(ordered[5], ordered[-6]), y)[0]
    np.testing.assert_allclose(rank_by_separation(SelectionData.plain(X, y), 8)[1], expected)


def test_separation_turns_to_the_classes_still_mixed():
    X, y = shifted(300, n_classes=3, shift=0)
    X[:, :4] += 3.0 * (y[:, None] == 0)
    X[:, 4] += 2.5 * (y == 1)
    assert rank_by_separation(SelectionData.plain(X, y), 2)[0].units[1] == 4


def test_least_squares_ranking_is_forward_selection():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 6)) @ rng.normal(size=(6, 6))
    y, expected = X @ rng.normal(size=6) + rng.normal(size=50), []
    for _ in range(6):
        fits = {
            c: LinearRegression().fit(X[:, [*expected, c]], y).score(X[:, [*expected, c]], y)
            for c in range(6)
            if c not in expected
        }
        expected.append(max(fits, key=fits.get))
    assert (
        rankings.by_least_squares(SelectionData.plain(X, y, classify=False), 6).units.tolist()
        == expected
    )

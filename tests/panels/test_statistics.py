"""The tests and fits under a panel, against independent ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Lasso, LogisticRegression, Ridge

from evofeatures._evaluation.lasso import LassoPath
from evofeatures._linear.glm import fit_linear
from evofeatures._losses.additive import SquaredError
from evofeatures._losses.classes import LogLoss
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.panel.adjusted import Adjusted
from evofeatures._selection.panel.growth import ForwardGains
from evofeatures._selection.panel.multiplicity import distinct_share
from evofeatures._selection.panel.resampling import boosted_slopes
from evofeatures._selection.panel.rows import unit_rows
from evofeatures._selection.panel.study import PanelStudy
from evofeatures._selection.space import Space

ONES = np.ones(60)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_ridge_fit_is_scikit_learns(rng, n_classes):
    X, y = rng.normal(size=(60, 4)), np.arange(60) % n_classes
    X[:, 0] += y
    found = fit_linear(X, LogLoss.of_codes(y, ONES), 2.0)
    expected = LogisticRegression(C=0.5, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(found.slopes.T, expected.coef_, atol=2e-3)
    numbers = fit_linear(X, SquaredError(y * 1.0, ONES), 2.0)
    np.testing.assert_allclose(numbers.slopes[:, 0], Ridge(2.0).fit(X, y).coef_, atol=1e-8)


def test_the_lasso_is_scikit_learns(rng):
    X = rng.normal(size=(60, 90))
    y = X[:, :3].sum(axis=1) + rng.normal(size=60)
    penalties, none = np.array([0.3, 0.1]), np.zeros(90, bool)
    *_, point = LassoPath(X, SquaredError(y, ONES), none).along(penalties)
    np.testing.assert_allclose(point[1:, 0], Lasso(0.1, tol=1e-8).fit(X, y).coef_, atol=2e-3)
    *_, point = LassoPath(X, LogLoss.of_codes(1 * (y > 0), ONES), none).along(penalties)
    expected = LogisticRegression(C=1 / 6, l1_ratio=1, solver="saga", tol=1e-6, max_iter=5000)
    if getattr(expected, "penalty", None) == "l2":  # Before scikit-learn 1.8, it overrode l1_ratio.
        expected.set_params(penalty="elasticnet")
    np.testing.assert_allclose(point[1:, 0], expected.fit(X, y > 0).coef_[0], atol=5e-3)


def test_forward_gains_are_those_of_least_squares(rng):
    columns, target = unit_rows(rng.normal(size=(6, 30))), unit_rows(rng.normal(size=(1, 30)))
    forward = ForwardGains(columns @ target.T)
    for feature in (4, 1):
        forward.add(feature, columns @ columns[feature])

    def left(features):
        return np.linalg.lstsq(columns[features].T, target[0])[1][0]

    expected = [left([4, 1]) - left([4, 1, other]) for other in (0, 2, 3, 5)]
    np.testing.assert_allclose(forward.gains()[[0, 2, 3, 5]], expected, atol=1e-6)


def test_boosting_on_masks_is_boosting_on_each_half(rng):
    columns, target, masks = (
        rng.normal(size=(8, 60)),
        rng.normal(size=60),
        rng.random((3, 60)) < 0.5,
    )
    found = boosted_slopes(columns, target[None], ONES, masks, 12)[:, 0]
    for mask, slopes in zip(masks, found, strict=True):
        X, left = columns.T[mask] - columns.T[mask].mean(axis=0), target[mask] - target[mask].mean()
        expected = np.zeros(8)
        for _ in range(12):
            fits = left @ X / (X**2).sum(axis=0)
            best = (fits * (left @ X)).argmax()
            expected[best] += 0.15 * fits[best]
            left = left - 0.15 * fits[best] * X[:, best]
        np.testing.assert_allclose(slopes, expected, atol=1e-5)


@pytest.mark.parametrize("design", ["plain", "skewed and rare", "weights", "patients", "visits"])
def test_p_values_of_noise_are_not_too_small(rng, design):
    X, y, groups, weights = rng.normal(size=(120, 4000)), np.arange(120) % 2, None, None
    if design == "skewed and rare":
        X, y = (X > 1.5) * np.exp(X), 1 * (np.arange(120) < 8)
    elif design == "weights":
        weights = rng.lognormal(size=120)
    elif design != "plain":
        groups = np.arange(30).repeat(4)
        X, y = X[groups] + 0.5 * rng.normal(size=X.shape), groups % 2
        if design == "visits":  # Each patient drifts over the visits, at a pace of their own.
            y = np.tile(np.arange(4.0), 30) + rng.normal(size=30)[groups]
            X += np.tile(np.arange(4) - 1.5, 30)[:, None] * rng.normal(size=(30, 4000))[groups]
    data = SelectionData.plain(X, y, classify=design != "visits")
    p_values = Adjusted(replace(data, groups=groups, weights=weights)).p_values
    assert 0.001 < (p_values < 0.01).mean() < 0.016


def test_a_p_value_is_about_the_t_tests(rng):
    X, y = rng.normal(size=(200, 50)), np.arange(200) % 2
    X += np.outer(y, np.linspace(0, 0.6, 50))
    found, expected = (
        Adjusted(SelectionData.plain(X, y)).p_values,
        stats.ttest_ind(X[y == 0], X[y == 1]),
    )
    np.testing.assert_allclose(stats.norm.isf(found / 2), abs(expected.statistic), atol=0.25)


@pytest.mark.parametrize("n_true", [0, 6])
def test_the_false_share_is_near_the_level(n_true):
    shares = []
    for seed in range(40):
        X, y = np.random.default_rng(seed).normal(size=(60, 80)), np.arange(60) % 2
        X[:, :n_true] += 1.3 * y[:, None]
        picks = PanelStudy(SelectionData.plain(X, y), Space.plain(80), seed, 0.1).panel
        shares.append(sum(pick.feature >= n_true for pick in picks) / max(len(picks), 1))
        assert len(picks) >= n_true - 2
    assert np.mean(shares) <= 0.15


def test_copies_of_a_column_are_one_chance(rng):
    columns = rng.normal(size=(200, 150))
    assert distinct_share(columns, rng) > 0.98
    assert distinct_share(np.vstack([columns] * 2), rng) == pytest.approx(0.5, abs=0.02)

"""The default method on problems with known answers."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from evofeatures import FeatureSelector, PanelWarning, load, save
from evofeatures._core.threads import Threads
from evofeatures._search.loop import Budget
from evofeatures._selection.auto.criterion import Criterion
from evofeatures._selection.auto.plan import criterion_plan
from evofeatures._selection.auto.shortlist import AutoSelectionSettings, make_shortlist
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.job import SelectionJob
from evofeatures._selection.objectives.choose import Scoring
from evofeatures._selection.space import Space
from evofeatures._selection.statistics import Statistics
from tests.selection.problems import parity, selected, shifted

SETTINGS = AutoSelectionSettings()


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
    rescaled = X * [1e-6, 1e23, 1e300, 1e-300, 1, 1, 1, 1] + [0, 0, 0, 0, 1.7e9, 0, 0, 0]
    assert auto(rescaled, y) == auto(X, y) == [0, 1, 2]


def test_shuffled_labels_score_chance_outside_the_search():
    X, y = shifted(60, 2000, shift=0)
    selector = FeatureSelector("sfs", max_features=8, random_state=0)
    inside = cross_val_score(make_pipeline(selector, KNeighborsClassifier()), X, y, cv=3).mean()
    on_all_rows = cross_val_score(
        KNeighborsClassifier(), selector.fit_transform(X, y), y, cv=3
    ).mean()
    assert inside < 0.65 < on_all_rows


def linear_table(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, X.x0 + X.x1 + X.x2 + rng.normal(size=n_rows)


def test_a_curve_and_a_pair_are_kept_beside_straight_effects():
    X, y = linear_table(1000, 15)
    assert auto(X, y + 2 * X.x3.abs() + X.x4 * X.x5, max_iter=1) == [*range(6)]


def test_many_weak_columns_are_all_kept():
    X, _ = linear_table(2500, 30)
    y = 0.5 * X.iloc[:, :15].sum(axis=1) > np.random.default_rng(1).logistic(size=2500)
    assert auto(X, y) == [*range(15)]


def test_the_bands_of_a_spectrum_are_chosen_for_their_differences():
    rng, bands = np.random.default_rng(0), np.linspace(0, 1, 40)
    peaks = np.exp(-((bands - np.array([[0.3], [0.4], [0.5], [0.6]])) ** 2) / 0.1)
    amounts = rng.normal(size=(400, 4)) * [0.05, 1, 1, 1]
    X, y = amounts @ peaks + 1e-4 * rng.normal(size=(400, 40)), amounts[:, 0]
    selector = FeatureSelector(max_features=6, random_state=0).fit(X[:150], y[:150])
    assert selector.score(X[150:], y[150:]) > 0.95


def test_evolution_changes_nothing_unless_held_out_rows_confirm_it(monkeypatch):
    X, y = parity(5, 7, n_rows=600)
    monkeypatch.setattr(Criterion, "confirms", lambda *_: False)
    selector = FeatureSelector(random_state=0)
    with pytest.warns(PanelWarning, match="no better than chance"):
        assert selector.fit(X, y).history_["best_score"].nunique() == 1


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier()], ids=str)
def test_the_held_out_rows_never_reach_the_surrogate(estimator):
    data = SelectionData.plain(*shifted(200))
    job = SelectionJob(data, Space.plain(8), Scoring(estimator=estimator), 0, Threads(), Budget())
    job, masks = make_shortlist(job, SETTINGS), np.tri(8, dtype=bool)

    def surrogate_losses():
        criterion = criterion_plan(job, Statistics(job.data), SETTINGS).objective
        return criterion, criterion.surrogate_from(np.arange(8) == 7).losses(masks, Threads())

    criterion, before = surrogate_losses()
    job.data.columns[:7, np.concatenate(criterion._blocks)] = 0.0
    np.testing.assert_array_equal(surrogate_losses()[1], before)


@pytest.mark.parametrize("shape", [(150, 12), (40, 60)], ids=str)
def test_the_order_of_the_columns_does_not_matter(shape):
    X, y = linear_table(*shape)
    X["twin"] = X.x0
    fits = (FeatureSelector(random_state=0).fit(own, y) for own in (X, X[X.columns[::-1]]))
    first, second = (
        fit.pareto_front_.assign(features=lambda f: f.features.map(set)) for fit in fits
    )
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.filterwarnings("ignore::evofeatures.DataWarning")
def test_copies_of_rows_change_the_model_and_not_the_columns():
    X, y = linear_table(400, 12)
    y = y > 2.5
    rows = np.append(np.arange(400), np.flatnonzero(y).repeat(6))
    plain, oversampled = (
        FeatureSelector(random_state=0, max_iter=1).fit(X.iloc[own], y.iloc[own])
        for own in (np.arange(400), rows)
    )
    assert selected(plain) == selected(oversampled) == [0, 1, 2]
    probabilities = oversampled.predict_proba(X.iloc[rows])[:, 1]
    assert probabilities.mean() == pytest.approx(y.iloc[rows].mean(), abs=0.01)


def test_every_rare_case_is_used_and_the_model_knows_how_rare_they_are():
    X, _ = linear_table(60_000, 4)
    y = np.arange(60_000) % 1500 == 0
    X.loc[y, "x3"] += 1.5
    selector = FeatureSelector(random_state=0, max_iter=1, verbose=0).fit(X, y)
    assert selected(selector) == [3]
    for row in selector.pareto_front_.index:
        assert selector.pick(row).predict_proba(X)[:, 1].sum() == pytest.approx(40, rel=0.05)


@pytest.mark.parametrize("fdr", [None, 0.01])
def test_a_category_of_many_levels_is_kept_only_if_it_matters(fdr, tmp_path):
    (X, y), rng = linear_table(3000, 4), np.random.default_rng(1)
    town, shop = rng.integers(150, size=(2, 3000))
    X, y = (
        X.assign(town=[f"T{n}" for n in town], shop=[f"S{n}" for n in shop]),
        y + 2 * np.sin(town),
    )
    selector = FeatureSelector(fdr=fdr, random_state=0, max_iter=1).fit(X[:2000], y[:2000])
    assert selector.get_feature_names_out().tolist() == ["x0", "x1", "x2", "town"]
    assert selector.markers_.direction["town"] == "by level"
    save(selector, tmp_path / "model.json")
    assert load(tmp_path / "model.json").score(X[2000:], y[2000:]) > 0.78

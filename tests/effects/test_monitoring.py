"""`score` sets actual against expected, and tells which columns have shifted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from evofeatures import FeatureSelector, score
from tests.effects.subjects import REGIONS, book, fitted

pytestmark = pytest.mark.filterwarnings("ignore::evofeatures.DataWarning")


@pytest.fixture(autouse=True)
def without_resampling(monkeypatch):
    """The intervals of the scores take most of the time, and are tested elsewhere."""
    figures = pd.DataFrame({"value": [1.0], "low": 1.0, "high": 1.0}, ["a score"])
    monkeypatch.setattr("evofeatures._evaluation.figures.with_intervals", lambda *_: figures)


def test_actual_and_expected_are_the_sums_by_level():
    model, (X, y) = fitted("poisson"), book("poisson", seed=1)
    weights = np.random.default_rng(0).uniform(1, 3, len(X))
    table = score(model, X, y, sample_weight=weights).actual_against_expected
    own = pd.DataFrame({"weight": X.years, "actual": y, "expected": model.predict(X)}).mul(
        weights, axis=0
    )
    regions = table[table.term == "effect(region)"].set_index("level")[own.columns]
    assert_allclose(regions.sort_index(), own.groupby(X.region).sum())
    assert_allclose(table.groupby("term")[own.columns].sum() / own.sum(), 1)


@pytest.mark.parametrize(
    "loss", ["poisson", "tweedie", "squared_error", "quantile", "two", "three", "cox"]
)
def test_a_fresh_sample_passes_and_a_dearer_one_does_not(loss):
    model = fitted(loss)
    assert sum(bool(score(model, *book(loss, 1000, seed)).flags) for seed in range(1, 9)) <= 2
    result = score(model, *book(loss, seed=1, shift=0.4))
    assert result.actual_against_expected.is_flagged[0]
    assert "beyond chance" in str(result)


def test_a_tenth_more_claims_is_flagged_in_the_total_alone():
    result = score(fitted("poisson"), *book("poisson", 10_000, 1, shift=np.log(1.1)))
    assert result.flags == ["(total)"]


def test_the_level_that_moved_is_named():
    result = score(fitted("poisson"), *book("poisson", 6000, 1, REGIONS | {"hills": 0.2}))
    assert set(result.flags) - {"(total)"} == {"effect(region) hills"}


def test_the_stability_index_is_that_of_the_shares():
    model, (X, y), old = fitted("poisson"), book("poisson", seed=1), book("poisson")[0]
    X["region"] = np.random.default_rng(0).choice(list(REGIONS), len(X), p=[0.45, 0.25, 0.2, 0.1])
    X.loc[:999, "value"] = np.nan
    result = score(model, X, y)
    before, after = (rows.region.value_counts(normalize=True) for rows in (old, X))
    index = ((after - before) * np.log(after / before)).sum()
    assert result.stability.psi["region"] == pytest.approx(index)
    gaps = [np.array([p := rows.value.isna().mean(), 1 - p]) for rows in (old, X)]
    assert result.stability.psi["value"] == pytest.approx(
        np.diff(gaps, axis=0)[0] @ np.log(gaps[1] / gaps[0]), abs=0.02
    )
    assert set(result.stability.index[result.stability.is_shifted]) == {"region", "value"}
    assert "2 of the model's columns have shifted" in result.verdict


def test_a_large_index_from_few_rows_is_chance():
    tables = [
        score(fitted("poisson"), *book("poisson", 30, seed)).stability for seed in range(1, 6)
    ]
    assert min(table.psi.max() for table in tables) > 0.1
    assert not any(table.is_shifted.any() for table in tables)


def patients(seed, n_rows=300):
    """Cases are the commoner class, and the marker lies far from 0 and 1."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(50, 5, (n_rows, 3)), columns=["marker", "a", "b"])
    return X, np.where(X.marker + rng.normal(0, 4, n_rows) > 46, "case", "control")


@pytest.fixture(scope="module")
def panel():
    return FeatureSelector(fdr=0.01, max_features=1, random_state=0).fit(*patients(0))


def test_a_panel_counts_the_class_that_is_positive(panel):
    X, y = patients(1)
    result = score(panel, X, y)
    total = result.actual_against_expected.iloc[0]
    assert (result.case, result.counted) == ("case", "'case'")
    assert total.actual == pytest.approx((y == "case").sum())
    assert total.expected == pytest.approx(panel.predict_proba(X)[:, 0].sum())


def test_a_panel_divides_the_rows_by_the_nearest_point_of_a_marker(panel):
    X, y = patients(1)
    levels = score(panel, X, y).actual_against_expected[1:]
    points = levels.level.str.removeprefix("at marker = ").astype(float).to_numpy()
    nearest = np.abs(X[["marker"]].to_numpy() - points).argmin(axis=1)
    assert len(points) == 5
    assert_allclose(levels.actual, np.bincount(nearest, y == "case"))
    assert_allclose(levels.expected, np.bincount(nearest, panel.predict_proba(X)[:, 0]))


def test_a_panel_allows_for_the_error_of_its_training_rows():
    """On many new rows, that error is most of the gap."""
    panels = [
        FeatureSelector(fdr=0.01, max_features=1, random_state=0).fit(*patients(seed, 150))
        for seed in range(1, 7)
    ]
    assert sum(bool(score(panel, *patients(0, 20_000)).flags) for panel in panels) <= 1

"""What other libraries do for any scikit-learn estimator works with ours."""

import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evofeatures import (
    EvolutionaryClassifier,
    EvolutionaryRegressor,
    EvolutionarySurvival,
    FeatureConstructor,
    FeatureSelector,
)
from tests.losses.subjects import CLAIMS, COST, HOUSEHOLD, LAPSES, POLICIES, QUICK, RISK, WEIGHTS, X

# MAPIE probes a model with an array of zeros.
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid", "ignore:Of 1 new row")
IS_DEAR = (COST.median() < COST).to_numpy()


def test_mapie_gives_intervals_that_cover():
    conformal = SplitConformalRegressor(EvolutionaryRegressor(**QUICK), 0.9, prefit=False)
    conformal.fit(X[:150], COST[:150]).conformalize(X[150:280], COST[150:280])
    low, high = conformal.predict_interval(X[280:])[1][:, :, 0].T
    assert np.mean((low <= COST[280:]) & (COST[280:] <= high)) == pytest.approx(0.9, abs=0.08)


def test_mapie_takes_a_model_with_an_exposure():
    model = EvolutionaryRegressor(exposure="years", **QUICK).fit(POLICIES[:150], CLAIMS[:150])
    conformal = SplitConformalRegressor(model).conformalize(POLICIES[150:], CLAIMS[150:])
    np.testing.assert_array_equal(conformal.predict(POLICIES), model.predict(POLICIES))


def test_mapie_gives_sets_of_classes_that_cover():
    model = EvolutionaryClassifier(**QUICK).fit(X[:150], IS_DEAR[:150])
    conformal = SplitConformalClassifier(model, 0.9).conformalize(X[150:280], IS_DEAR[150:280])
    sets = conformal.predict_set(X[280:])[1][:, :, 0]
    assert sets[np.arange(120), IS_DEAR[280:].astype(int)].mean() == pytest.approx(0.9, abs=0.08)


def test_several_targets_get_a_formula_and_a_loss_each():
    targets = np.column_stack([COST, RISK])
    several = MultiOutputRegressor(EvolutionaryRegressor(**QUICK)).fit(X, targets, WEIGHTS)
    assert [model.loss_ for model in several.estimators_] == ["gamma", "squared_error"]
    assert several.score(X, targets) > 0.8


def test_recalibration_undoes_class_weights():
    skewed = EvolutionaryClassifier(class_weight={True: 10}, **QUICK)
    calibrated = CalibratedClassifierCV(skewed, cv=2).fit(X, IS_DEAR)
    assert calibrated.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.05)


def test_survival_can_be_tuned():
    grid = GridSearchCV(EvolutionarySurvival(**QUICK), {"max_size": [1, 30]}, cv=2).fit(X, LAPSES)
    assert grid.best_params_ == {"max_size": 30}


@pytest.mark.parametrize("kind", [FeatureConstructor, FeatureSelector])
def test_metadata_routing_gives_what_a_direct_fit_gives(kind):
    table, by_row = X[["age", "power"]], {"sample_weight": WEIGHTS, "groups": HOUSEHOLD}
    with config_context(enable_metadata_routing=True):
        step = kind(**QUICK).set_fit_request(sample_weight=True, groups=True)
        pipeline = make_pipeline(step, Ridge().set_fit_request(sample_weight=True))
        # scikit-learn 1.6 cannot route weights to a pipeline's own score.
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
        options = {"params": by_row, "return_estimator": True, "return_indices": True}
        result = cross_validate(pipeline, table, RISK, cv=GroupKFold(2), scoring=scorer, **options)
    rows = result["indices"]["train"][0]
    own = {name: values[rows] for name, values in by_row.items()}
    direct = kind(**QUICK).fit(table.iloc[rows], RISK[rows], **own)
    assert result["estimator"][0][0].search_score_ == direct.search_score_


@pytest.mark.parametrize(
    "wrapped",
    [
        GridSearchCV(Ridge(), {"alpha": [1]}, cv=2),
        TransformedTargetRegressor(Ridge()),
        make_pipeline(StandardScaler(), TransformedTargetRegressor(Ridge())),
    ],
    ids=lambda each: type(each).__name__,
)
def test_the_selector_weights_a_wrapped_estimator(wrapped):
    """Where rows count, the first column decides. Elsewhere it acts strongly the other way."""
    table = np.random.default_rng(0).normal(size=(120, 3))
    counts = np.arange(120) % 3 == 0
    y = table[:, 0] * np.where(counts, 1, -5)
    selector = FeatureSelector("sfs", estimator=wrapped, cv=2, max_features=1)
    selector.fit(table, y, sample_weight=np.where(counts, 1, 1e-4))
    assert selector.get_support(indices=True).tolist() == [0]
    assert selector.search_score_ > 0.9

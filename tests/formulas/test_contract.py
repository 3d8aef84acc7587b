"""scikit-learn's estimator contract."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from evofeatures import EvolutionaryRegressor, FeatureConstructor
from tests.formulas.subjects import CLASS_METHODS, X, for_classes, quick, y

SUBJECTS = [quick("auto"), quick("mapmx-p"), quick("constructor"), quick("passthrough")]
FOR_CLASSES = [for_classes(name) for name in CLASS_METHODS]
WEIGHTS_ARE_NOT_REPEATS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a left-out row takes all its weight along"
    for kind in ("dense", "sparse")
}


@estimator_checks.parametrize_with_checks(
    SUBJECTS[:3] + FOR_CLASSES, expected_failed_checks=lambda _: WEIGHTS_ARE_NOT_REPEATS
)
@pytest.mark.filterwarnings("ignore:single-tree has a tree per class")
def test_estimator_checks(estimator, check):
    if check.func is estimator_checks.check_class_weight_classifiers:  # It sets max_iter=1000.
        estimator = clone(estimator).set_params(max_time=2)
    check(estimator)


@pytest.mark.parametrize("estimator", SUBJECTS + FOR_CLASSES[:3])
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_column_name_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, clone(estimator))


def test_grid_search_over_a_pipeline_and_pickle():
    pipeline = make_pipeline(quick("constructor"), Ridge())
    grid = GridSearchCV(pipeline, {"featureconstructor__max_size": [1, 30]}, cv=2).fit(X, y)
    assert grid.best_params_ == {"featureconstructor__max_size": 30}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(grid)).predict(X), grid.predict(X))


@pytest.mark.parametrize("kind", [EvolutionaryRegressor, FeatureConstructor])
@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"method": "auot"}, "Did you mean 'auto'"),
        ({"method_params": {"macro": 1}}, "Unknown method_params key 'macro'.*macro_rate"),
        ({"method_params": {"macro_rate": 2}}, "<= 1.*macro_rate"),
        ({"operators": ["add", "sine"]}, "Did you mean 'sin'"),
        ({"operators": "add"}, "list of strings"),
        ({"operators": []}, "operators is empty"),
        ({"n_components": 0}, "n_components"),
        ({"max_size": 0.5}, "max_size"),
        ({"initial_features": ["a*zz"]}, "Unknown column 'zz'"),
        ({"initial_features": ["a", "b"], "n_components": 1}, "more than n_components"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_a_bad_parameter_is_named(kind, params, message):
    with pytest.raises(ValueError, match=message):
        kind(**params).fit(X, y)


def test_a_failed_refit_keeps_the_fitted_model():
    model = quick("auto").fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="operator"):
        model.set_params(operators=["nope"]).fit(X[["b", "a"]], y)
    np.testing.assert_array_equal(model.predict(X), before)

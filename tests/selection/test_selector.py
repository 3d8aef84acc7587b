"""FeatureSelector's arguments: estimators, splitters, weights, containers and mistakes."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import estimator_checks

from evofeatures import FeatureSelector, load, save
from evofeatures._estimators.model_file import checksum
from tests.selection.problems import quick, selected, shifted

X, Y = shifted(shift=1)


class Spy(ClassifierMixin, BaseEstimator):
    """Records the width of each table that it is fitted on."""

    widths = []  # noqa: RUF012

    def __init__(self, pause=0.0):
        self.pause = pause

    def fit(self, X, y):
        Spy.widths.append(X.shape[1])
        time.sleep(self.pause)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


@pytest.mark.parametrize(
    "check",
    [
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_checks_that_check_estimator_omits(check):
    getattr(estimator_checks, check)("FeatureSelector", quick("ga"))


def test_transform_holds_a_frame_to_the_fitted_names(monkeypatch):
    """The locked model takes its columns by name, in any order, so the check must not see it."""
    for method in ("predict", "predict_proba", "decision_function", "score"):
        monkeypatch.setattr(FeatureSelector, method, property())
    estimator_checks.check_dataframe_column_names_consistency("FeatureSelector", quick("ga"))


def test_the_locked_model_takes_its_columns_by_name():
    table = pd.DataFrame(X).add_prefix("x")
    selector = quick("ga").fit(table, Y)
    markers = list(selector.get_feature_names_out())
    for columns in (table.columns[::-1], markers[::-1]):
        assert (selector.predict_proba(table[columns]) == selector.predict_proba(table)).all()
    with pytest.raises(ValueError, match=f"X lacks '{markers[0]}'"):
        selector.predict(table.drop(columns=markers[0]))


@pytest.mark.parametrize("method", ["auto", "ga"])
def test_any_estimator_scorer_and_grouped_splitter(method):
    estimator, cv, groups = LogisticRegression(), GroupKFold(3), np.arange(60) // 4
    labels = np.array(["no", "yes"])[Y]
    selector = quick(
        method, estimator=estimator, scoring="roc_auc", cv=cv, max_features=2, max_iter=1
    )
    chosen = selector.fit_transform(X, labels, groups=groups)
    expected = cross_val_score(estimator, chosen, labels, groups=groups, cv=cv, scoring="roc_auc")
    assert selector.search_score_ == pytest.approx(expected.mean())


@pytest.mark.parametrize("cv", [None, 3])
def test_groups_are_never_split(cv):
    rows, labels = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    twins, groups = (rows.repeat(4, axis=0), labels.repeat(4)), np.arange(40).repeat(4)
    selector = quick("sfs", estimator=KNeighborsClassifier(1), cv=cv)
    assert selector.fit(*twins, groups=groups).search_score_ < 0.8
    assert quick("sfs", estimator=KNeighborsClassifier(1)).fit(*twins).search_score_ > 0.95


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(), GaussianNB()], ids=str)
def test_weights_reach_the_learner_and_the_scorer(estimator):
    weights, splits = (
        np.random.default_rng(0).exponential(size=60) * (1 + 5 * Y),
        list(KFold(3).split(X)),
    )
    selector = quick("ga", estimator=estimator, cv=splits)
    chosen, scores = selector.fit_transform(X, Y, sample_weight=weights), []
    for train, test in splits:
        fitted = {"sample_weight": weights[train]} if isinstance(estimator, GaussianNB) else {}
        predicted = estimator.fit(chosen[train], Y[train], **fitted).predict(chosen[test])
        scores.append(accuracy_score(Y[test], predicted, sample_weight=weights[test]))
    assert selector.search_score_ == pytest.approx(np.mean(scores))


def test_splits_are_listed_once_and_follow_rows_that_lack_a_target():
    expected = quick("ga", cv=[(np.arange(1, 30), np.arange(30, 60))]).fit(X, Y)
    once = (split for split in [(np.arange(2, 31), np.arange(31, 61))])
    with pytest.warns(UserWarning, match="Left out 1"):
        selector = quick("ga", cv=once).fit(np.vstack([X[5], X]), np.append(np.nan, Y))
    pd.testing.assert_frame_equal(selector.pareto_front_, expected.pareto_front_)


def test_splits_that_repeat_rows():
    splits = [(np.arange(40).repeat(2), np.arange(40, 60))]
    selector = quick("ga", estimator=KNeighborsClassifier(), cv=splits, max_iter=1).fit(X, Y)
    expected = cross_val_score(KNeighborsClassifier(), selector.transform(X), Y, cv=splits)
    assert selector.search_score_ == pytest.approx(expected[0])


def test_processes_give_the_same_result_and_leave_global_state_alone():
    state, tree = np.random.get_state()[1].copy(), DecisionTreeClassifier(max_features=1)
    first, second = (quick("ga", estimator=tree, cv=2, n_jobs=n).fit(X, Y) for n in (1, 2))
    pd.testing.assert_frame_equal(first.pareto_front_, second.pareto_front_)
    np.testing.assert_array_equal(np.random.get_state()[1], state)
    assert tree.random_state is None


def test_fits_from_several_threads():
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: selected(quick("bpso", n_jobs=2).fit(X, Y)), range(6)))
    assert results == [selected(quick("bpso").fit(X, Y))] * 6


def test_repeated_subsets_are_scored_once_and_never_over_the_cap():
    Spy.widths.clear()
    quick("bpso", estimator=Spy(), cv=2, max_features=2, max_iter=30).fit(X[:, :4], Y)
    assert len(Spy.widths) <= 2 * (4 + 6)
    assert max(Spy.widths) == 2


@pytest.mark.parametrize("method", ["ga", "sbs"])
def test_time_can_run_out_inside_an_iteration(method):
    Spy.widths.clear()
    selector = quick(
        method, estimator=Spy(0.02), cv=2, population_size=200, max_time=0.3, max_features=5
    )
    assert selector.fit(*shifted(n_columns=200)).stop_reason_ == "max_time"
    assert len(Spy.widths) < 100
    assert 1 <= len(selected(selector)) <= 5


def test_subsets_that_the_estimator_refuses_are_passed_over():
    estimator = make_pipeline(PCA(4), GaussianNB())
    assert len(selected(quick("ga", estimator=estimator, cv=2).fit(X, Y))) >= 4


@pytest.mark.filterwarnings("ignore")
def test_a_scorer_that_is_always_nan_is_an_error():
    with pytest.raises(ValueError, match=r"No subset could be scored.*class"):
        quick("ga", scoring="roc_auc", cv=KFold(3)).fit(X, np.arange(60) == 0)


def test_a_loss_scorer_does_not_depend_on_the_targets_unit():
    selector = quick(
        "auto", estimator=DecisionTreeRegressor(), scoring="neg_root_mean_squared_error", cv=2
    )
    for scale in (1e-6, 1e23):
        assert selected(selector.fit(X[:, 2:6], X[:, 3] * scale)) == [1]


@pytest.mark.parametrize(
    "groups",
    [
        [["a", "b"]],
        {"pair": [0, "b"]},
        ["p", "p", None, None],
        np.array([5, 5, 1, 2]),
        [(0, 1), [2]],
    ],
    ids=str,
)
def test_ways_to_give_groups(groups):
    table = pd.DataFrame(shifted(n_columns=4, n_useful=1, shift=9)[0], columns=list("abcd"))
    assert selected(FeatureSelector("sfs", feature_groups=groups).fit(table, Y)) == [0, 1]


def test_transform_keeps_what_the_columns_hold():
    table = pd.DataFrame(
        {"text": ["a", "b", None] * 20, "noise": X[:, 5], "count": pd.array([1, None, 3, 4] * 15)}
    )
    selector = quick("ga", fixed_features=["text", "count"], max_features=2).fit(table, Y)
    assert selector.transform(table)[0].tolist() == ["a", 1]
    assert pd.isna(selector.transform(table)).sum() == 35
    frame = pl.DataFrame({name: [None if pd.isna(v) else v for v in table[name]] for name in table})
    assert selector.set_output(transform="polars").transform(frame).equals(frame[["text", "count"]])
    with pytest.raises(ValueError, match="same order"):
        selector.transform(table[["noise", "text", "count"]])


@pytest.mark.parametrize("convert", [np.int8, np.float32, sparse.csc_array, np.ndarray.tolist])
def test_containers_and_types(convert):
    whole = np.round(X * 30).clip(-127, 127)
    expected, selector = quick("ga").fit(whole, Y), quick("ga").fit(convert(whole), Y)
    assert selector.search_score_ == expected.search_score_
    chosen = selector.transform(convert(whole))
    assert sparse.issparse(chosen) == (convert is sparse.csc_array)
    np.testing.assert_array_equal(
        chosen.toarray() if sparse.issparse(chosen) else chosen, expected.transform(whole)
    )


def test_the_estimator_decides_the_task():
    assert quick("ga", estimator=Ridge()).fit(X, Y).pareto_front_["score_kind"][0] == "r2"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"method": "pbso"}, "Did you mean"),
        ({"objective": "rough"}, "Unknown objective"),
        ({"objective": "svm", "estimator": GaussianNB()}, "not both"),
        ({"objective": "rough_set", "scoring": "f1"}, "takes no scoring"),
        ({"objective": "naive_bayes", "task": "regression"}, "needs classes"),
        ({"estimator": GaussianNB(), "task": "regression"}, "is for classification"),
        ({"estimator": GaussianNB}, "must be a scikit-learn estimator"),
        ({"estimator": KNeighborsClassifier(100)}, "n_neighbors"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"scoring": ["f1", "accuracy"]}, "one scorer"),
        ({"max_features": 0}, "max_features must be"),
        ({"max_features": 1, "fixed_features": [0, 1]}, "more than max_features"),
        ({"max_features": 1, "feature_groups": [range(8)]}, "fits within"),
        ({"fixed_features": ["x9"]}, "Unknown column"),
        ({"fixed_features": [8]}, "from 0 to 7"),
        ({"feature_groups": [[0, 1], [1, 2]]}, "in two of"),
        ({"feature_groups": [0, 1]}, "a label for each"),
        ({"cv": [([0, 1], [99])]}, "row positions"),
        ({"cv": []}, "no splits"),
        (
            {"cv": LeaveOneOut(), "scoring": "r2", "objective": "tree", "task": "regression"},
            "No subset",
        ),
        ({"method": "de", "population_size": 3}, "4 or more"),
        ({"method": "pso", "method_params": {"threshold": 2}}, "threshold"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore:R")
def test_mistakes_are_named_and_leave_the_fit_whole(params, message):
    selector = quick("ga", max_iter=1).fit(X, Y)
    before = selected(selector)
    with pytest.raises(ValueError, match=message):
        selector.set_params(**params).fit(X, Y)
    assert selected(selector) == before


def test_a_saved_estimator_must_be_passed_again(tmp_path):
    save(quick("ga", estimator=GaussianNB()).fit(X, Y), tmp_path / "model.json")
    with pytest.raises(ValueError, match="pass it again"):
        load(tmp_path / "model.json").fit(X, Y)


def test_format_1_still_loads():
    selector = load(Path(__file__).parent / "fixtures" / "selector-1.json")
    assert selected(selector) == [0]
    assert selector.cut_points_[0] == pytest.approx(3, abs=1.5)


@pytest.mark.parametrize(
    ("key", "value"),
    [("columns", [8]), ("columns", [2, 1]), ("columns", []), ("cuts", [[99, 0.5]])],
)
def test_an_impossible_subset_in_a_file_is_refused(key, value, tmp_path):
    content = json.loads((Path(__file__).parent / "fixtures" / "selector-1.json").read_text())
    content["model"]["state"]["front"][0][key] = value
    (tmp_path / "model.json").write_text(
        json.dumps(content | {"checksum": checksum(content["model"])})
    )
    with pytest.raises(ValueError, match="edited or is damaged"):
        load(tmp_path / "model.json")

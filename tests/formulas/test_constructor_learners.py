"""Features for a given learner, what `passthrough` hands on, and the paper's constructors."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evofeatures import EvolutionaryRegressor, FeatureConstructor, assess, load, save
from evofeatures._construction.features import passthrough, training
from evofeatures._estimators.learners import NAMES
from evofeatures._search.checkpoint import Checkpoint
from evofeatures._search.loop import Budget
from tests.export.engines import run_module, run_sql
from tests.formulas.subjects import THREE, TWO, X, y

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore:Found"),
    pytest.mark.filterwarnings("ignore:Of .* new rows"),
]
TREE = DecisionTreeRegressor(max_leaf_nodes=8, min_samples_leaf=5)
PAPER = ["mapmx-p", "mapmx-s", "admx-p", "admx-s", "std-gp"]


def quick(estimator=TREE, **params):
    budget = {"population_size": 20, "max_iter": 1, "random_state": 0, "n_jobs": 1}
    budget["method_params"] = {"generations": 2}
    return FeatureConstructor(estimator=estimator, **budget | params)


def shops(n_rows=900, seed=0):
    """Each shop has its own usual basket, its own effect, and its own number of rows."""
    fixed, rng = np.random.default_rng(99), np.random.default_rng(seed)
    shares = fixed.uniform(0.3, 3, 70)
    shop = rng.choice(70, n_rows, p=shares / shares.sum())
    table = pd.DataFrame(rng.lognormal(0, 0.5, (n_rows, 3)), columns=list("abc"))
    table["shop"] = [f"shop's {code}" for code in shop]
    table["basket"] = fixed.normal(0, 10, 70)[shop] + (excess := rng.normal(size=n_rows))
    table["start"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D")
    table["end"] = table.start + pd.to_timedelta(days := rng.integers(0, 30, n_rows), "D")
    table["north"], table["east"] = rng.uniform(50, 52, n_rows), rng.uniform(120, 122, n_rows)
    signals = {
        "ratio": table.a / table.b > 1,
        "sum": table.a + table.b + table.c > 3.2,
        "gap": days > 14,
        "rotation": abs(table.north - table.east + 70) < 0.4,
        "mean": excess > 0,
        "effect": fixed.normal(0, 0.5, 70)[shop],
        "count": np.bincount(shop)[shop] > 16,
    }
    noise = rng.normal(0, 0.2, n_rows)
    return table, {name: 1.0 * np.asarray(own) + noise for name, own in signals.items()}


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("ratio", r"a/b|b/a"),
        ("sum", r"^(([\d.]+\*)?[abc]( \+ |$)){3}"),
        ("gap", r"days\(end\) - days\(start\)"),
        ("rotation", r"north - east|east - north"),
        ("mean", r"basket - mean\(by=shop, .*"),
        ("effect", r"effect\(shop, .*"),
        ("count", r"count\(shop, .*"),
    ],
)
def test_each_hand_made_kind_is_found_helps_and_is_exported(kind, pattern, tmp_path):
    (table, targets), (new, new_targets) = shops(), shops(seed=1)
    pipeline = make_pipeline(model := quick(), DecisionTreeRegressor(max_leaf_nodes=8))
    pipeline.fit(table, targets[kind])
    assert any(re.search(pattern, text) for text in model.expressions_), model.expressions_
    if kind != "count":  # New rows have other counts.
        assert pipeline.score(new, new_targets[kind]) > 0.5
    new.loc[:2, "shop"], new.loc[2:4, "b"] = ["unseen", None, "SHOP'S 3"], [np.nan, 0, -1]
    wanted = model.transform(new)[:, -len(model.expressions_) :]
    save(model, tmp_path / "model.json")
    assert_array_equal(load(tmp_path / "model.json").transform(new), model.transform(new))
    assert_allclose(run_sql("duckdb", model.to_sql(), new)[1], wanted, rtol=1e-9, atol=1e-9)
    assert_allclose(run_module(model.to_python())["transform"](new), wanted, rtol=1e-9, atol=1e-9)
    assert "shop's 3" not in model.summary().replace("''", "'")


def test_a_combination_adds_numbers_and_effects_and_reads_back():
    table, targets = shops()
    target = table.a - 2 * table.b + 2 * table.north + targets["effect"]
    model = quick().fit(table, target)
    assert re.fullmatch(r".*\*north.* \+ effect\(shop, .*", model.expressions_[0])
    assert model.to_latex().count("effect") > 0
    again = quick(initial_features=model.expressions_[:1], operators=["max"]).fit(table, target)
    assert again.expressions_[0] == model.expressions_[0]


@pytest.mark.parametrize("estimator", [TREE, None])
def test_a_training_rows_effect_does_not_hold_its_own_target(estimator):
    rng = np.random.default_rng(0)
    codes, truth, noise = np.repeat(np.arange(200), 6), rng.normal(size=200), rng.normal(size=1200)
    table, target = pd.DataFrame({"town": [f"town {code}" for code in codes]}), truth[codes] + noise
    target[:5] = np.nan
    model = quick(estimator, passthrough=False, n_components=1)
    with pytest.warns(UserWarning, match="Left out 5"):
        crossed = model.fit_transform(table, target)[:, 0]
    plain = model.transform(table)[:, 0]
    leaks = [np.corrcoef(own - truth[codes], noise)[0, 1] for own in (crossed, plain)]
    assert abs(leaks[0]) < 0.1 < 0.25 < leaks[1]
    assert np.corrcoef(crossed, truth[codes])[0, 1] > 0.8
    assert_array_equal(crossed[:5], plain[:5])
    assert "_held_out" not in vars(pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_no_feature_and_says_so(seed, tmp_path):
    table = shops(300, seed)[0]
    with pytest.warns(UserWarning, match="Found no feature that lowers"):
        model = quick().fit(table, np.random.default_rng(seed).normal(size=300))
    assert model.expressions_ == []
    assert model.transform(table).shape[1] == len(model.get_feature_names_out()) > 9
    assert model.summary().startswith("No feature")
    assert run_module(model.to_python())["transform"](table).shape == (300, 0)
    assert run_sql("duckdb", model.to_sql(keep=["shop"]), table)[0] == ["shop"]
    with pytest.raises(ValueError, match="no constructed features"):
        model.to_sql()
    save(model, tmp_path / "model.json")
    assert_array_equal(load(tmp_path / "model.json").transform(table), model.transform(table))


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_leaf_nodes=3, class_weight={"same": 1.1}),
        RidgeClassifier(),
        "knn",
        "linear",
    ],
)
def test_classifiers_with_and_without_probabilities(estimator):
    table = X - 3
    model = quick(estimator).fit(table, TWO)
    assert re.search(r"a\*b|b\*a|a/b|b/a", model.expressions_[0])  # Its sign is the class.
    assert model.search_score_ > model.pareto_front_.score[0] + 0.05
    assert getattr(estimator, "random_state", None) is None
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize("name", NAMES)
def test_each_named_learner_takes_several_classes_one_of_them_in_one_row(name):
    labels = THREE.where(X.index > 0, "alone")[:60]
    model = quick(name, operators=["max"], method_params={"generations": 0}).fit(X[:60], labels)
    assert 0.1 < model.search_score_ <= 1


@pytest.mark.parametrize("n_rows", [2, 12, 40])
def test_tiny_tables_and_a_class_of_one_row(n_rows):
    model = quick(LogisticRegression()).fit(X[:n_rows], np.arange(n_rows) == 0)
    assert model.transform(X).shape == (len(X), 4)


def test_a_constant_target_and_a_single_group_give_no_feature():
    assert quick().fit(X, np.full(len(X), 0.1)).expressions_ == []
    assert quick().fit(X, y, groups=np.zeros(len(X))).expressions_ == []


@pytest.mark.parametrize(("unit", "target_unit"), [(1e-5, 1e100), (1e20, 1e-5)])
def test_units_do_not_matter(unit, target_unit):
    plain, rescaled = quick().fit(X, y), quick().fit(X * unit, y * target_unit)
    assert rescaled.search_score_ == pytest.approx(plain.search_score_, abs=0.05)
    assert rescaled.search_score_ > rescaled.pareto_front_.score[0] + 0.1


def test_the_order_of_the_rows_does_not_matter():
    order = np.argsort(y.to_numpy())
    shuffled = quick().fit(X.iloc[order], y.iloc[order])
    assert shuffled.expressions_ == quick().fit(X, y).expressions_ != []


def test_groups_stay_together_so_a_group_is_no_feature():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 8)
    table = pd.DataFrame({"who": [f"p{code}" for code in patient], "x": rng.normal(size=480)})
    target = rng.normal(size=60)[patient] + rng.normal(0, 0.3, 480)
    assert quick().fit(table, target).expressions_[0].startswith("effect(who")
    assert quick().fit(table, target, groups=patient).expressions_ == []


def test_weights_reach_the_learner_and_the_measures():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 5, (600, 4)), columns=list("abcd"))
    is_heavy = np.arange(600) < 200
    target = np.where(is_heavy, table.a > table.b, table.c > table.d) + rng.normal(0, 0.1, 600)
    model = quick(n_components=1).fit(table, target, np.where(is_heavy, 1.0, 0.01))
    assert model.feature_importances_.tolist() == [0.5, 0.5, 0, 0]


@pytest.mark.parametrize("max_size", [1, 3, 8])
def test_limits_hold(max_size):
    model = quick(max_size=max_size, n_components=2, operators=["mul", "add"], max_iter=2).fit(X, y)
    assert model.pareto_front_["size"].max() <= max_size
    assert bool(model.expressions_) == (max_size > 1)
    assert len(model.expressions_) <= 2
    tokens = {token for term in model._formula.terms for own in term.programs for token in own}
    assert {token for token in tokens if isinstance(token, str)} <= {"mul", "add"}


def test_a_warm_start_and_a_checkpoint_equal_the_uninterrupted_run(tmp_path, monkeypatch):
    table, targets = shops(400)
    target = targets["ratio"] + targets["effect"] + targets["mean"]
    whole = quick(max_iter=3, n_jobs=2).fit(table, target)
    warm = quick(warm_start=True).fit(table, target).set_params(max_iter=3).fit(table, target)
    monkeypatch.setattr("evofeatures._search.checkpoint._LEAST_INTERVAL", 0.0)
    monkeypatch.setattr("evofeatures._search.checkpoint._MOST_OVERHEAD", np.inf)
    for _ in range(2):
        resumed = quick(max_iter=3)
        resumed._checkpoint = Checkpoint(tmp_path / "run.ckpt", resume=True)
        resumed.fit(table, target)
        assert (tmp_path / "run.ckpt").exists()
    assert whole.expressions_
    for model in (warm, resumed):
        assert model.expressions_ == whole.expressions_
        pd.testing.assert_frame_equal(model.history_, whole.history_, check_exact=True)


@pytest.mark.parametrize("checks_allowed", [0, 8, 30])
def test_running_out_of_time_anywhere_leaves_the_columns(checks_allowed, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(Budget, "remaining", lambda _: 1e3 if next(clock) < checks_allowed else -1)
    model = quick(max_iter=1000, max_time=1).fit(X, y)
    assert model.stop_reason_ == "max_time"
    assert_array_equal(model.transform(X)[:, :4], X)


def test_a_callback_sees_the_accepted_features_and_stops():
    seen = []

    def callback(step):
        seen.append(step.best)
        return step.iteration == 1

    model = quick(max_iter=5, callback=callback).fit(X, y)
    assert (model.stop_reason_, seen[0]) == ("callback", [])
    assert set(seen[1]) == set(model.expressions_) != set()


def test_a_long_table_is_searched_on_a_sample_that_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(training, "_SEARCH_ROWS", 600)
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (20_000, 3)), columns=list("abc"))
    model = quick(DecisionTreeClassifier(max_depth=2)).fit(table, abs(table.a - table.b) < 0.01)
    assert model.feature_importances_.tolist() == [0.5, 0.5, 0]


def test_assess_scores_through_the_estimator():
    table, targets = shops(300)
    model = quick(DecisionTreeRegressor(max_leaf_nodes=2))
    scores = assess(
        model, table, targets["gap"], cv=2, auto_folds=False, random_state=0
    ).fold_scores
    assert scores["evolution"].mean() > 0.7 > 0.2 > scores["all columns"].mean()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"estimator": "bosting"}, "Did you mean 'boosting'"),
        ({"estimator": DecisionTreeRegressor}, "estimator must be None, a scikit-learn"),
        ({"estimator": TREE, "task": "classification"}, "the estimator is for regression"),
        ({"estimator": TREE, "method": "mapmx-p"}, "cannot honour estimator"),
        ({"passthrough": "yes"}, "passthrough must be"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        FeatureConstructor(**params).fit(X, y)


@pytest.mark.parametrize("method", ["auto", "std-gp"])
def test_passthrough_indicates_each_of_250_stores_and_a_rare_gap(method, tmp_path):
    rng = np.random.default_rng(0)
    store = np.repeat(np.arange(250), 4)
    table = pd.DataFrame({"store": [f"s{code:03}" for code in store], "x": rng.normal(size=1000)})
    table.loc[0, "x"], target = np.nan, rng.normal(size=250)[store]
    model = FeatureConstructor(method, passthrough=True, population_size=4, max_iter=1)
    save(model.fit(table, target), tmp_path / "model.json")
    passed = load(tmp_path / "model.json").set_output(transform="pandas").transform(table)
    assert list(passed)[249:252] == ["(store = 's249')", "x", "missing(x)"]
    assert_array_equal(passed.iloc[:, :250], np.eye(250)[store])


def test_levels_beyond_the_limit_on_memory_reach_a_linear_model_as_an_effect(monkeypatch):
    monkeypatch.setattr(passthrough, "_MOST_CELLS", 1)
    store = np.repeat(np.arange(250), 8)
    table = pd.DataFrame({"store": [f"s{code}" for code in store]})
    target = np.sin(store) + np.random.default_rng(0).normal(0, 0.1, 2000)
    pipeline = make_pipeline(quick(None, passthrough=True), LinearRegression()).fit(table, target)
    assert pipeline[0].transform(table).shape[1] == 64 + 1
    assert pipeline.score(table, target) > 0.95


@pytest.mark.parametrize("method", PAPER)
def test_the_papers_constructors_give_the_features_of_its_regressors(method):
    budget = {"population_size": 20, "max_iter": 2, "random_state": 0}
    regressor = EvolutionaryRegressor(method, **budget).fit(X, y)
    constructor = FeatureConstructor(method, **budget).fit(X, y)
    assert constructor.expressions_ == regressor.expressions_ != []


@pytest.mark.parametrize("labels", [TWO, THREE])
def test_the_papers_constructors_separate_classes(labels):
    budget = {"population_size": 60, "max_iter": 8, "random_state": 0, "n_components": 5}
    features = FeatureConstructor("mapmx-p", **budget).fit_transform(X, labels)
    assert 3 <= features.shape[1] <= 5
    assert LogisticRegression(max_iter=2000).fit(features, labels).score(features, labels) > 0.85

"""The classifiers, and the published constructors for classes."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score, recall_score

from evofeatures import EvolutionaryClassifier, FeatureConstructor, load, save
from evofeatures._gp.inputs import single_tree_inputs
from evofeatures._gp.single_tree.construct import parts
from evofeatures._model.sample import make_sample
from evofeatures._trees.expression import Var
from tests.export.engines import DIALECTS, run_module, run_sql
from tests.formulas.subjects import CLASS_METHODS, THREE, TWO, X, for_classes, output

each_classifier = pytest.mark.parametrize("name", CLASS_METHODS[:2])
each_target = pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])


@pytest.mark.parametrize("name", CLASS_METHODS)
@each_target
def test_threads_saving_and_the_size_limit(name, y, tmp_path):
    model = for_classes(name, max_size=30).fit(X, y)
    assert model.model_size_ <= 30
    save(for_classes(name, max_size=30, n_jobs=2).fit(X, y), tmp_path / "model.json")
    assert_array_equal(output(load(tmp_path / "model.json"), X), output(model, X))


@each_classifier
@each_target
def test_text_labels_are_learnt_and_scores_agree(name, y):
    model = for_classes(name, population_size=200, max_iter=2 if name == "auto" else 20).fit(X, y)
    assert model.score(X, y) > 0.8
    chances = model.predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(model.classes_[chances.argmax(axis=1)], model.predict(X))
    assert model.formula_.count("score(") == (1 if y is TWO else 3)
    assert "<high>" not in model._repr_html_()


@each_classifier
@each_target
def test_an_unused_column_changes_nothing(name, y):
    table = X.assign(noise=np.random.default_rng(1).normal(size=len(X)))
    model = for_classes(name, max_size=24).fit(table, y)
    unused = [
        c
        for c in table
        if c not in {model._encoding.label(i.feature) for i in model._formula.inputs}
    ]
    assert unused
    changed = table.assign(**dict.fromkeys(unused, 99.0))
    assert_array_equal(model.decision_function(changed), model.decision_function(table))


@each_classifier
def test_class_weights_move_the_boundary(name):
    random = np.random.default_rng(0)
    y = np.where(random.random(600) < 0.15, "rare", "usual")
    table = random.normal(size=(600, 2)) + (y == "rare")[:, None]
    recalls = [
        recall_score(
            y, for_classes(name, class_weight=w).fit(table, y).predict(table), pos_label="rare"
        )
        for w in ({"rare": 0.1}, "balanced", {"rare": 50})
    ]
    assert recalls[0] + 0.1 < recalls[1] < recalls[2]
    with pytest.raises(ValueError, match="Did you mean"):
        for_classes(name, class_weight={"rar": 2}).fit(table, y)


def test_the_default_is_calibrated_and_finds_nothing_in_noise():
    random = np.random.default_rng(0)
    table = random.normal(size=(3000, 4))
    truth = 1 / (1 + np.exp(-2 * table[:, 0] * table[:, 1]))
    y = random.random(3000) < truth
    model = EvolutionaryClassifier(max_iter=2, random_state=0).fit(table[:1000], y[:1000])
    assert np.abs(model.predict_proba(table[1000:])[:, 1] - truth[1000:]).mean() < 0.05
    noise = for_classes("auto").fit(random.normal(size=(60, 50)), y[:60])
    assert noise.model_size_ <= 12


def test_the_search_score_of_a_tree_is_its_balanced_accuracy():
    model = for_classes("single-tree").fit(X, THREE)
    assert model.search_score_ == pytest.approx(balanced_accuracy_score(THREE, model.predict(X)))


@each_classifier
@each_target
@pytest.mark.parametrize("engine", ["python", *DIALECTS])
def test_exports_give_the_labels_and_probabilities(name, y, engine):
    model = for_classes(name).fit(X, y)
    if engine == "python":
        module = run_module(model.to_python())
        labels, chances = module["predict"](X), module["predict_proba"](X)
    else:
        names, rows = run_sql(engine, model.to_sql("data", engine), X)
        assert names == ["prediction", *(f"probability_{label}" for label in model.classes_)]
        labels, chances = [row[0] for row in rows], np.array([row[1:] for row in rows], float)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(chances, model.predict_proba(X), atol=1e-9)


@each_classifier
def test_sympy_gives_each_probability(name):
    model = for_classes(name, operators=["add", "sub", "mul"]).fit(X, THREE)
    row = X.iloc[0].to_dict()
    chances = [
        float(p.subs({s: row[s.name] for s in p.free_symbols})) for p in model.to_sympy().values()
    ]
    assert_allclose(chances, model.predict_proba(X[:1])[0], atol=1e-9)


@pytest.mark.parametrize("interval", ["trimmed", "normal"])
def test_class_interval_gives_a_column_for_each_class(interval):
    model = for_classes("class-interval", method_params={"interval": interval})
    assert model.fit_transform(X, THREE).shape[1] == 3
    assert model.fit_transform(X, TWO).shape[1] == 2


@pytest.mark.parametrize(
    ("outputs", "width"),
    [("root", 1), ("leaves", 4), ("root+leaves", 5), ("subtrees", 3), ("subtrees+leaves", 7)],
)
def test_the_output_sets_of_one_tree(outputs, width):
    a, b, c, d = map(Var, range(4))
    features, weights = X.to_numpy(), np.ones(len(X))
    sample = make_sample(single_tree_inputs(features, weights)[:4], features, weights, weights)
    assert len(parts([("mul", ("add", a, b), ("sub", c, d))], outputs, sample)) == width


def test_columns_and_root_keeps_the_table():
    model = for_classes("tran", method_params={"outputs": "columns+root"})
    result = model.fit_transform(X, TWO)
    assert result.shape[1] == X.shape[1] + 1
    assert_array_equal(result[:, :4], X)


def test_leaves_are_the_users_own_columns():
    model = for_classes("tran", method_params={"outputs": "leaves"}).fit(X, TWO)
    assert_allclose(model.transform(X), X[model.expressions_])


def test_a_published_constructor_needs_classes():
    with pytest.raises(ValueError, match="needs classes"):
        FeatureConstructor("subtrees", task="regression").fit(X, pd.Series(range(len(X))))


def test_the_peptide_example_finds_the_window_that_a_line_cannot():
    scores = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "peptides.py"))["main"]()
    assert scores["auto"] > scores["logistic regression"] + 0.02
    assert scores["single-tree"] > 0.7


def test_single_tree_says_when_it_has_more_classes_than_components():
    with pytest.warns(UserWarning, match="a tree per class: 3, not n_components=1"):
        model = for_classes("single-tree", n_components=1).fit(X, THREE)
    assert model.decision_function(X).shape == (len(X), 3)


@pytest.mark.parametrize("name", ["auto", "single-tree", "class-interval"])
def test_a_pickled_search_goes_on(name):
    paused = for_classes(name, max_iter=1, warm_start=True).fit(X, TWO)
    resumed = pickle.loads(pickle.dumps(paused)).set_params(max_iter=2).fit(X, TWO)
    assert resumed.expressions_ == for_classes(name, max_iter=2).fit(X, TWO).expressions_

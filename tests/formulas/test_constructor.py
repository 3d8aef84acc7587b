import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from evofeatures import load, save
from tests.formulas.subjects import X, quick, y


@pytest.mark.parametrize("name", ["constructor", "passthrough"])
def test_the_front_scores_a_linear_fit_on_the_features(name):
    model = quick(name, max_iter=4).fit(X, y)
    front = model.pareto_front_
    for row in front.index:
        features = model.pick(row).transform(X)
        assert LinearRegression().fit(features, y).score(features, y) == pytest.approx(
            front.score[row]
        )
    assert front.score.iloc[-1] > LinearRegression().fit(X, y).score(X, y) + 0.05
    assert max(len(term.program) for term in model._formula.terms) <= 20
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_passthrough_keeps_the_columns_and_adds_only_what_is_new(tmp_path):
    table = X.rename(columns={"d": "f0"})
    model = quick("passthrough", max_iter=4).fit(table, 5 * X.c + X.a * X.b)
    save(model, tmp_path / "model.json")
    result = load(tmp_path / "model.json").set_output(transform="pandas").transform(table)
    assert list(result) == ["a", "b", "c", "f0 (input)", "f0"]
    np.testing.assert_array_equal(result.iloc[:, :4], table)


def test_classes_each_get_features():
    labels = pd.cut((X.a - 3) * (X.b - 3), [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    features = quick("constructor", max_iter=4).fit_transform(X, labels)
    learner = LogisticRegression(max_iter=2000)
    assert learner.fit(features, labels).score(features, labels) > 0.9
    assert learner.fit(X, labels).score(X, labels) < 0.6


def test_noise_still_gives_a_feature():
    noise = np.random.default_rng(5).normal(size=len(X))
    assert quick("constructor").fit_transform(X, noise).shape[1] >= 1


def test_passthrough_never_repeats_a_column_of_a_wide_table():
    table = np.random.default_rng(0).normal(size=(40, 30))
    model = quick("passthrough").fit(table, table[:, 0] + 2 * table[:, 1] + 2 * table[:, 2] ** 2)
    assert any("x2" in text for text in model.expressions_)
    assert not {"x0", "x1"} & set(model.expressions_)

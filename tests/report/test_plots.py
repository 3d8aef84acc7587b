import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, LogisticRegression

from evofeatures import plots
from evofeatures._report.figures import off_screen
from tests.evaluation.subjects import linear_sets
from tests.report.conftest import AWKWARD

pytest.importorskip("matplotlib")
X, Y = linear_sets(1)["set0"]


@pytest.fixture
def ax():
    return off_screen((4, 3))


def test_importance_of_a_linear_model_follows_its_coefficients(ax):
    y = 3 * X.a / X.a.std() + X.b / X.b.std()
    plots.importance(LinearRegression().fit(X, y), X, y, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b", "c"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.75, 0.25, 0], abs=0.04)


def test_effect_equals_scikit_learns_partial_dependence(ax):
    pytest.importorskip("sklearn", "1.7", reason="custom_values is new in scikit-learn 1.7")
    model = LogisticRegression().fit(X, Y > 0)
    grid, curve = plots.effect(model, X, Y > 0, "a", ax).lines[-1].get_data()
    expected = partial_dependence(model, X, ["a"], custom_values={"a": grid})["average"][0]
    assert curve == pytest.approx(expected)


def test_effect_of_a_category(regressor, table, ax):
    plots.effect(regressor, *table, AWKWARD["site"], ax)
    levels = [label.get_text() for label in ax.get_xticklabels()]
    effects = dict(zip(levels, ax.lines[-1].get_ydata(), strict=True))
    assert effects["north"] - effects["south"] == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("column", ["day", "id", "noise"])
def test_a_column_that_the_model_ignores_has_a_flat_effect(regressor, table, column, ax):
    small = regressor.pick(1)
    assert small.expressions_
    assert column not in small.formula_
    assert np.ptp(plots.effect(small, *table, column, ax).lines[-1].get_ydata()) < 1e-9


def test_confusion_counts_a_class_that_is_never_predicted(ax):
    plots.confusion(pd.Series(list("aabc"), [9, 8, 7, 6]), list("abba"), ax)
    assert [int(text.get_text()) for text in ax.texts] == [1, 1, 0, 0, 1, 0, 1, 0, 0]


def test_front_and_convergence_show_the_models_own_numbers(regressor):
    front, history = off_screen((4, 3), columns=2)
    plots.pareto_front(regressor, front)
    assert list(front.lines[0].get_ydata()) == list(regressor.pareto_front_.score)
    assert front.lines[1].get_xydata().tolist() == [
        [regressor.model_size_, regressor.search_score_]
    ]
    plots.convergence(regressor, ax=history)
    assert list(history.lines[0].get_ydata()) == list(regressor.history_.best_fitness)

"""`monotonic_cst` holds for every input, and costs nothing where the truth keeps to it."""

import numpy as np
import pandas as pd
import pytest

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor
from tests.auto.subjects import with_noise

pytestmark = pytest.mark.filterwarnings("ignore:Of .* new rows")
SLOPES = {"p": 0.2, "q": 1.0, "r": 3.0, "s": 6.0}


def table(seed, n_rows=1000):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(1, 10, (n_rows, 3)), columns=list("abc"))
    return X.assign(z=random.normal(size=n_rows), kind=random.choice(list(SLOPES), n_rows))


def truth_of(X, text):
    return X.assign(slope=X.kind.map(SLOPES)).eval(text)


def assert_holds(model, signs):
    """Also far outside the training rows, across zero, and for an unknown level."""
    random, grid = np.random.default_rng(0), np.linspace(-30, 40, 141)
    rows = table(9, 60).assign(kind=random.choice([*SLOPES, "new"], 60))
    rows.loc[30:, list("abcz")] = random.uniform(-30, 40, (30, 4))
    score = getattr(model, "decision_function", model.predict)
    for column, sign in signs.items():
        moved = rows.loc[rows.index.repeat(len(grid))].assign(**{column: np.tile(grid, 60)})
        assert (sign * np.diff(score(moved).reshape(60, -1))).min() >= -1e-9


@pytest.mark.parametrize(
    ("text", "signs"),
    [
        ("a*b", {"a": 1}),
        ("a*b + 5*z", {"a": 1, "b": 1}),
        ("a/c + z", {"a": 1, "c": -1}),
        ("a*b/c + 5*z", {"a": 1}),
        ("(a - b + abs(a - b))/2", {"a": 1, "b": -1}),
        ("a*slope + z", {"a": 1}),
        ("-log(a)*slope", {"a": -1}),
    ],
)
def test_a_constrained_column_still_interacts(text, signs):
    X, new = table(0), table(1)
    model = EvolutionaryRegressor(loss="squared_error", monotonic_cst=signs, random_state=0)
    model.fit(X, with_noise(truth_of(X, text)))
    assert model.score(new, truth_of(new, text)) > 0.995
    assert_holds(model, signs)


@pytest.mark.parametrize("shape", ["curves", "bands"])
@pytest.mark.parametrize(
    "text", ["a*(b - 5)", "a*z + b", "a*(slope - 2) + b*c", "sin(a)*slope + a/b", "a*b - 3*a/c"]
)
def test_a_constraint_holds_against_an_interaction_that_breaks_it(text, shape):
    X, signs = table(2), {"a": 1, "c": -1}
    y = with_noise(truth_of(X, text))
    settings = {"monotonic_cst": signs, "method_params": {"shape": shape}, "random_state": 0}
    model = EvolutionaryRegressor(loss="squared_error", **settings).fit(X, y)
    assert model.score(X, y) > np.corrcoef(X.b, y)[0, 1] ** 2 - 0.02
    for each in (model, model.pick(len(model.pareto_front_) // 2), model.refit(X, -y)):
        assert_holds(each, signs)
    assert_holds(EvolutionaryClassifier(**settings).fit(X, y > y.median()), signs)


def test_a_fixed_pair_may_have_a_constrained_number_and_a_category():
    X, signs = table(3), {"a": 1}
    y = with_noise(truth_of(X, "a*slope"))
    model = EvolutionaryRegressor(loss="squared_error", monotonic_cst=signs, max_iter=0)
    model.set_params(fixed_features=["effect(kind)", "curve(a, by=kind)"]).fit(X, y)
    assert model.score(X, y) > 0.98
    assert_holds(model, signs)
    assert_holds(model.set_params(fixed_features=model.expressions_).fit(X, y), signs)
    with pytest.raises(ValueError, match="goes against monotonic_cst"):
        model.set_params(fixed_features=["curve(a, by=b)"]).fit(X, y)


def test_a_constrained_pair_leaves_the_mean_slope_to_short_formulas_and_new_levels():
    X = table(4).assign(kind=lambda rows: rows.kind.replace("p", "flat"))
    slopes = X.kind.map(SLOPES).fillna(-0.5)
    settings = {"loss": "squared_error", "monotonic_cst": {"a": 1}, "random_state": 0}
    model = EvolutionaryRegressor(**settings).fit(X, y := with_noise(X.a * slopes))
    unknown = model.predict(X.assign(kind="new"))
    np.testing.assert_allclose(unknown, X.a * slopes.mean(), atol=4)
    short = EvolutionaryRegressor(max_size=12, **settings).fit(X, y)
    assert short.feature_importances_[0] > 0.2

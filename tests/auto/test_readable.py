"""The shape of the default fit's answer, and how a user steers it."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor, EvolutionarySurvival
from tests.auto.subjects import QUICK, customers, with_noise

pytestmark = pytest.mark.filterwarnings("ignore:Of .* new rows")
X, SCORE = customers(2500)
NEW, NEW_SCORE = customers(1000, seed=1)
y = with_noise(SCORE)


def regressor(**params):
    return EvolutionaryRegressor(**QUICK | params)


@pytest.fixture(scope="module")
def model():
    return regressor().fit(X, y)


def test_the_terms_are_those_that_a_person_wrote(model):
    assert model.score(NEW, NEW_SCORE) > 0.998
    assert "log(income)" in model.formula_
    assert "(claims > 2)" in model.formula_
    assert float(re.search(r"max\(age, ([\d.]+)\)", model.formula_)[1]) == pytest.approx(50, abs=2)
    assert "noise" not in model.formula_
    assert model.model_size_ <= 35


def test_a_category_is_one_table_with_like_levels_merged(model):
    assert model.formula_.count("effect(region") == 1
    at_one_row = model.predict(X.iloc[[0] * 6].assign(region=sorted(set(X.region))))
    assert len(set(at_one_row)) <= 5
    assert len(set((at_one_row - at_one_row.min()).round())) == 3


def test_an_ordered_category_merges_only_neighbours():
    grades = ["poor", "fair", "good", "fine", "best"]
    codes = np.random.default_rng(0).integers(5, size=len(X))
    table = X[["noise"]].assign(grade=pd.Categorical.from_codes(codes, grades, ordered=True))
    fitted = regressor().fit(table, with_noise(np.array([0, 0, 1, 1, 3.0])[codes]))
    each = table[:5].assign(grade=pd.Categorical(grades, grades, ordered=True))
    assert np.diff(fitted.predict(each)) == pytest.approx([0, 1, 0, 2], abs=0.05)
    assert fitted.formula_.count("effect(") == 1


def test_clean_data_buys_a_sine_of_a_product():
    table = pd.DataFrame(np.random.default_rng(0).uniform(0, 2, (2200, 4)), columns=list("abcd"))
    truth = 3 * np.sin(2.5 * table.a * table.b) + np.maximum(table.c, 1)
    fitted = regressor().fit(table[:200], with_noise(truth)[:200])
    assert fitted.score(table[200:], truth[200:]) > 0.995
    assert fitted.model_size_ <= 30


@pytest.mark.parametrize(("periods", "slope"), [([30], 0), ([12], 0.01), ([7, 365], 0)])
def test_cycles_in_one_column_are_sines_that_go_on(periods, slope):
    days = pd.DataFrame({"day": np.arange(1600.0)})
    truth = slope * days.day + sum(np.sin(2 * np.pi * days.day / period + 1) for period in periods)
    table = days.assign(noise=X.noise, region=X.region)
    fitted = regressor().fit(table[:1500], with_noise(truth)[:1500])
    assert fitted.formula_.count("sin(") == len(periods)
    assert len(fitted.expressions_) == 1
    assert fitted.score(table[1500:], truth[1500:]) > 0.95


def test_a_slope_for_each_group_is_straight():
    slopes = X.region.map({"north": 2.0, "west": -1.0}).fillna(0.5)
    fitted = regressor().fit(X, with_noise(slopes * X.noise))
    steps = pd.concat([X[:1].assign(region="west", noise=value) for value in (-2, -1, 0, 1, 2)])
    rises = np.diff(fitted.predict(steps))
    assert rises == pytest.approx(-1, abs=0.05)
    assert np.ptp(rises) < 1e-6


def test_a_near_copy_of_a_column_does_not_come_in_to_cancel_it():
    size = np.cbrt(X.income) * np.exp(np.random.default_rng(3).normal(0, 0.01, len(X)))
    text = regressor().fit(X.assign(size=size), y).formula_
    assert ("size" in text) != ("income" in text)


@pytest.mark.parametrize("n_rows", [30, 80, 300])
def test_lucky_terms_do_not_let_more_of_their_kind_in(n_rows):
    table = np.random.default_rng(n_rows).normal(size=(n_rows, 25))
    fitted = regressor()
    fitted.fit(table, with_noise(table[:, :3].sum(axis=1) + np.abs(table[:, 3])))
    assert len(fitted.expressions_) <= 7


@pytest.mark.parametrize("size", [12, 25])
def test_a_row_of_the_front_is_as_good_as_a_search_of_its_size(model, size):
    row = np.flatnonzero(model.pareto_front_["size"] <= size)[-1]
    limited = regressor(max_size=size).fit(X, y)
    assert limited.model_size_ <= size
    assert model.pick(int(row)).score(NEW, NEW_SCORE) > limited.score(NEW, NEW_SCORE) - 0.03


def fitted_to(kind, score, **params):
    random = np.random.default_rng(2)
    if kind == "classes":
        estimator, target = EvolutionaryClassifier, random.random(len(score)) < expit(2 * score)
    elif kind == "survival":
        times = random.exponential(np.exp(-score))
        estimator, target = EvolutionarySurvival, pd.DataFrame({"time": times, "event": times < 5})
    else:
        estimator, params = EvolutionaryRegressor, params | {"loss": kind}
        target = random.poisson(np.exp(score)) if kind == "poisson" else with_noise(score)
    return estimator(**QUICK | params).fit(X[:800], target[:800])


@pytest.mark.parametrize("kind", ["squared_error", "poisson", "quantile", "classes", "survival"])
def test_a_constraint_holds_for_all_inputs_though_the_data_goes_against_it(kind):
    score = SCORE - (X.age > 70) + 0.02 * (X.age - 40) * X.noise - np.abs(X.claims - 1) / 3
    fitted = fitted_to(kind, score, monotonic_cst={"age": 1, "claims": -1})
    predict = getattr(fitted, "decision_function", fitted.predict)
    others = NEW[:40].assign(noise=10 * NEW.noise[:40])
    for column, sign in (("age", 1), ("claims", -1)):
        grid = [-1e6, -5, *np.linspace(0, 1.3 * X[column].max(), 25), 1e6]
        moves = sign * np.diff([predict(others.assign(**{column: v})) for v in grid], axis=0)
        assert moves.min() >= -1e-9
        assert moves.max() > 0


def test_a_fixed_feature_stays_though_it_explains_nothing():
    fitted = regressor(fixed_features=["noise**2"]).fit(X, y)
    assert all("noise**2" in text for text in fitted.pareto_front_.formula)


def test_a_fixed_feature_that_a_constraint_forbids_is_refused():
    with pytest.raises(ValueError, match="'age' goes against monotonic_cst"):
        regressor(fixed_features=["age"], monotonic_cst={"age": -1}).fit(X, y)


def test_edited_terms_are_only_refitted(model):
    kept = [text for text in model.expressions_ if "claims" not in text]
    edited = regressor(fixed_features=kept, max_iter=0).fit(X, y)
    assert len(edited.expressions_) == len(kept)
    cost = model.score(X, y) - edited.score(X, y)
    assert cost == pytest.approx((X.claims > 2).var() / y.var(), rel=0.15)

"""Each effect takes the plainest form that the data supports, and is predicted as printed."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectFromModel

from evofeatures import EvolutionaryRegressor
from evofeatures._additive.propose.contrasts import Screen
from evofeatures._additive.search import Search
from evofeatures._additive.steps.gaps import weighted_for_gaps
from evofeatures._tables.dirt import DataWarning
from tests.auto.subjects import QUICK, null_model, with_noise
from tests.export.engines import DIALECTS, run_module, run_sql

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(1, 10, (1500, 3)).round(2), columns=list("abc"))
KIND = pd.Series(RANDOM.choice(list("pqr"), len(X)))
NUMBER = r"[\d.]+"


def fitted(table, target, **params):
    return EvolutionaryRegressor(**QUICK | {"loss": "squared_error"} | params).fit(table, target)


@pytest.mark.parametrize(
    ("effect", "printed"),
    [
        (X.a, "a"),
        (4 * np.log(X.a), r"log\(a\)"),
        (8 / X.a, "1/a"),
        (X.a**2 / 10, r"a\*\*2"),
        (np.maximum(X.a, 6), rf"max\(a, {NUMBER}\)"),
        (np.minimum(X.a, 4), rf"min\(a, {NUMBER}\)"),
        (np.abs(X.a - 5), rf"abs\(a - {NUMBER}\)"),
        (3.0 * (X.a > 7), r"\(a > 7\.?0?0?\d?\)"),
        (np.interp(X.a, [1, 3, 5, 8, 10], [0, 4, 1, 5, 0]), r"curve\(a, .*"),
        (X.a * X.b / 5, r"a\*b|b\*a"),
        (3 * X.a / X.b, "a/b"),
    ],
)
def test_a_plain_effect_is_printed_plainly(effect, printed):
    # The category keeps a law from standing in for the whole formula.
    model = fitted(X.assign(kind=KIND), with_noise(effect + 3 * (KIND == "p")))
    (line,) = (text for text in model.expressions_ if "kind" not in text)
    assert re.fullmatch(printed, line)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_cut_lies_between_the_values_of_a_grid(dtype):
    tenths = (X.a * 100).astype(int) % 11
    table = pd.DataFrame({"rate": (tenths / 10).astype(dtype), "b": X.b})
    model = fitted(table, with_noise(5 * (tenths >= 7) + X.b))
    assert "(rate > 0.65)" in model.expressions_


def test_a_duration_is_the_difference_of_its_dates():
    start = pd.Timestamp("2022-01-01") + pd.to_timedelta(RANDOM.integers(0, 900, len(X)), "D")
    table = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(X.a.round(), "D")})
    assert fitted(table, with_noise(X.a.round())).expressions_ == ["days(end) - days(start)"]


def test_a_pair_has_one_line():
    truth = np.where(KIND == "p", 1, -0.5) * np.abs(X.a - 5)
    model = fitted(X.assign(kind=KIND), with_noise(truth))
    assert sum("by=kind" in text for text in model.expressions_) == 1
    assert model.score(X.assign(kind=KIND), truth) > 0.98


def test_evolution_finds_a_feature_of_three_columns():
    table, truth = X.assign(kind=KIND), np.abs(X.a * X.b - 5 * X.c) / 5 + 9 * (KIND == "p")
    scores = [
        fitted(
            table, with_noise(truth), max_iter=4, population_size=150, method_params=settings
        ).score(table, truth)
        for settings in ({"generations": 0}, {})
    ]
    assert 1 - scores[1] < (1 - scores[0]) / 2


@pytest.mark.parametrize("feature", ["(a - b)/c", "a*b/c", "a/(b + c)", "a*b*c"])
def test_one_evolved_feature_replaces_the_pairs_that_trace_it(feature):
    truth = X.eval(feature)
    target = with_noise(truth / truth.std() + (KIND == "p"))
    model = EvolutionaryRegressor(loss="squared_error", random_state=0)
    assert model.fit(X.assign(kind=KIND), target).expressions_[:-1] == [feature]


@pytest.mark.parametrize("gap", [np.nan, -999.0])
def test_gaps_in_a_strong_column_do_not_blur_the_other_columns(gap):
    table = X[:300].assign(a=X.a.mask(X.index < 15, gap))
    target = with_noise(9 * X.a + 2 * X.b + np.log(X.c), 0.05)[:300]
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        model = fitted(table, target)
    assert model.expressions_[1:] == ["b", "log(c)"]
    np.testing.assert_allclose(
        model.predict(X[300:]), X.eval("9*a + 2*b + log(c)")[300:], atol=0.05
    )


def test_gaps_that_hide_nothing_cost_their_rows_no_weight():
    table = X.assign(a=X.a.mask(X.index < 750))
    model = null_model(table, with_noise(9 * table.a.fillna(0) + X.b))
    Search(model, Screen(model.columns.features)).sweep()
    assert len(model.effects) == 3
    assert weighted_for_gaps(model.loss, model) is model.loss


@pytest.mark.parametrize("bend", [0.0, 0.2])
def test_a_trend_goes_on(bend):
    days = np.arange(1500)
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=len(days))})
    truth = 0.1 * days + bend * (np.abs(days - 200) - np.abs(days - 400))
    model = fitted(table[:750], with_noise(truth, 2.0)[:750])
    np.testing.assert_allclose(model.predict(table), truth, atol=6)


def test_the_top_value_of_a_whole_number_target_is_no_ceiling():
    table = pd.DataFrame({"year": np.repeat(np.arange(2018, 2024), 40)})
    model = fitted(table, 10.0 * (table.year - 2000))
    assert model.predict(pd.DataFrame({"year": [2026]})) == pytest.approx(260)


@pytest.mark.parametrize("target", [X.a + X.b, np.log(X.a) + (KIND == "p")], ids=["law", "sum"])
def test_one_far_cell_is_held_and_reported(target):
    table = X.assign(kind=KIND)
    model = fitted(table, with_noise(target))
    with pytest.warns(DataWarning, match="cut the result in 1 "):
        model.predict(table.assign(a=table.a.mask(table.index == 3, -999)))


def test_importances_are_by_column_and_by_line():
    model = fitted(X.assign(kind=KIND), with_noise(X.b * X.c + (KIND == "p")))
    assert len(model.term_importances_) == len(model.expressions_)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[0] == 0 < model.feature_importances_[3]
    selector = SelectFromModel(EvolutionaryRegressor(**QUICK)).fit(X, with_noise(X.a / 9 + X.c))
    assert selector.get_feature_names_out().tolist() == ["c"]


@pytest.mark.parametrize("degree", [2, 3, 4])
def test_fixed_powers_of_a_year_are_fitted_by_least_squares(degree):
    table = pd.DataFrame({"year": 1900 + 10 * X.a})
    target = with_noise((X.a - 5) ** degree / 10 ** (degree - 2))
    terms = ["year", *(f"year**{power}" for power in range(2, degree + 1))]
    model = fitted(table, target, fixed_features=terms, max_iter=0)
    best = np.polynomial.Polynomial.fit(table.year, target, degree)(table.year)
    np.testing.assert_allclose(model.predict(table), best, atol=0.02)


@pytest.mark.parametrize("engine", ["python", *DIALECTS])
def test_a_curve_is_held_far_beyond_its_values_and_reported(engine):
    model = fitted(
        X.assign(kind=KIND), with_noise(np.interp(X.a, [1, 3, 6, 9.5, 10], [0, 4, 1, 0, 4]))
    )
    far = X[:2].assign(a=[30.0, 5.0], kind="p")
    with pytest.warns(DataWarning, match="cut the result in 1 "):
        expected = model.predict(far)
    assert 8 < expected[0] < 14
    if engine == "python":
        found = run_module(model.to_python())["predict"](far)
    else:
        found = np.ravel(run_sql(engine, model.to_sql("data", engine), far)[1])
    np.testing.assert_allclose(found, expected)


def test_a_product_keeps_its_form_beside_a_few_empty_cells():
    table = X.assign(a=X.a.mask(X.index < 4), kind=KIND)
    model = fitted(table, X.a * X.b + (KIND == "p"))
    assert model.expressions_[0] in ("a*b", "b*a")


def test_dates_are_never_multiplied_or_divided():
    start = pd.Timestamp("2022-01-01") + pd.to_timedelta((X.b * 99).round(), "D")
    table = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(X.a.round(), "D")})
    line = fitted(table, with_noise(3 * (X.a.round() > 5)), max_iter=2).expressions_[0]
    assert line == "(days(end) - days(start) > 5)"


def test_straight_effects_seldom_get_a_curve_by_chance():
    truth = X.a + 2 * X.b - X.c
    noises = np.random.default_rng(1).normal(size=(20, len(X)))
    formulas = [fitted(X, truth + noise).formula_ for noise in noises]
    assert sum(formula.count("curve") for formula in formulas) <= 2


def test_knots_of_numbers_stored_in_32_bits_are_printed_short():
    width = pd.Series(np.float32(60.3 + np.arange(len(X)) % 9 * 0.4), name="width").astype(float)
    model = fitted(width.to_frame(), with_noise(np.sin(width * 2) + np.exp(width - 62)))
    assert "curve(width, 60.3:" in model.formula_
    assert not re.search(r"\d{4}:", model.formula_)

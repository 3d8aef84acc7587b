"""What the default method promises, end to end."""

import numpy as np
import pandas as pd
import pytest

from evofeatures import EvolutionaryRegressor, load, save
from evofeatures._cli.formulas import print_formula
from tests.formulas.subjects import LAWLESS, X, quick, y

NEW = pd.DataFrame(np.random.default_rng(1).uniform(1, 5, (300, 4)), columns=X.columns)


@pytest.mark.parametrize(
    ("law", "spellings"), [("3*a*b + c", {"3*a*b + c", "3*b*a + c"}), ("a/b", {"a/b"})]
)
@pytest.mark.parametrize("seed", range(2))
def test_a_noise_free_law_is_recovered_as_written(law, spellings, seed):
    model = EvolutionaryRegressor(random_state=seed).fit(X, X.eval(law))
    assert model.formula_ in spellings
    assert model.model_size_ <= 12
    assert model.score(NEW, NEW.eval(law)) > 0.999999


@pytest.mark.parametrize("name", ["auto", "mapmx-p"])
def test_the_printed_formula_is_the_model(name):
    table = X * [1e-3, 1, 50, 1e9] + [0, 2000, 0, 0]
    model = quick(name).fit(table, y - 3 * np.sin(X.c) + 3 * np.log(X.c))  # Needs no curve.
    functions = {"aq": lambda a, b: a / np.hypot(1, b), "max": np.maximum, "min": np.minimum}
    scope = {key: getattr(np, key) for key in ("sin", "cos", "sqrt", "log")} | functions
    scope |= dict(table.items())
    np.testing.assert_allclose(eval(model.formula_, scope), model.predict(table), atol=1e-8)
    features = np.column_stack([eval(text, scope) for text in model.expressions_])
    np.testing.assert_allclose(features, model.transform(table), rtol=1e-8, atol=1e-8)


def test_pure_noise_is_not_fitted():
    random = np.random.default_rng(0)
    table, noise = random.normal(size=(460, 200)), random.normal(size=460)
    model = quick("auto").fit(table[:60], noise[:60])
    assert model.score(table[60:], noise[60:]) > -0.15


def test_a_target_piled_at_zero_needs_no_nodes_for_the_flat_part():
    model = quick("auto").fit(X, np.maximum(X.a - X.b, 0))
    assert model.model_size_ <= 9
    assert model.formula_.startswith("max(")
    assert "max" in model.to_latex()
    assert model.to_sympy().subs({"a": 1, "b": 4}) == 0
    np.testing.assert_allclose(model.predict(NEW), np.maximum(NEW.a - NEW.b, 0), atol=1e-4)


def test_a_category_reads_as_itself():
    table = X.assign(island=np.where(X.d > 3, "Dream", "Biscoe")).drop(columns="d")
    model = quick("auto").fit(table, 2 * table.a + 3.1 * (table.island == "Dream"))
    assert "effect(island, 'Biscoe': " in model.formula_
    both = table[:2].assign(a=3.0, island=["Biscoe", "Dream"])
    assert np.diff(model.predict(both)) == pytest.approx(3.1, abs=1e-4)


@pytest.mark.parametrize("name", ["auto", "mapmx-p"])
def test_each_row_of_the_front_can_be_picked_and_saved(name, tmp_path):
    model = quick(name).fit(X, y := LAWLESS)
    front, before = model.pareto_front_, model.formula_
    assert len(front) >= 4
    assert front["size"].is_monotonic_increasing
    assert front.score[~front.chosen].is_monotonic_increasing
    assert [model.pick(row).model_size_ for row in front.index] == front["size"].tolist()
    save(model.pick(1), tmp_path / "small.json")
    assert load(tmp_path / "small.json").score(X, y) == pytest.approx(front.score[1], abs=0.03)
    assert model.formula_ == before


@pytest.mark.parametrize("name", ["auto", "mapmx-p", "constructor"])
@pytest.mark.parametrize("operators", [["mul"], ["add", "log"], ["sub", "max", "cos"]])
def test_only_the_allowed_operators_appear(name, operators):
    terms = quick(name, operators=operators, max_iter=4).fit(X, y)._formula.terms
    used = {token for term in terms for token in term.program if isinstance(token, str)}
    assert {"log" if name == "ln" else name for name in used} <= set(operators)
    assert used or any(term.lookup for term in terms)  # A curve needs no operator.


@pytest.mark.parametrize("name", ["auto", "mapmx-p"])
def test_the_users_own_feature_is_taken_up(name):
    target = np.sin(7 * X.a / X.b + X.c * X.d)
    assert quick(name).fit(X, target).score(X, target) < 0.6
    seeded = quick(name, initial_features=["sin(7*a/b + c*d)"]).fit(X, target)
    assert seeded.score(X, target) > 0.999


@pytest.mark.parametrize("name", ["auto", "mapmx-p"])
def test_rows_of_no_weight_are_as_if_absent(name):
    weights = np.arange(len(X)) % 3 > 0
    weighted = quick(name).fit(X, y.where(weights, 1e6), sample_weight=weights)
    np.testing.assert_array_equal(
        weighted.predict(NEW), quick(name).fit(X[weights], y[weights]).predict(NEW)
    )


def test_a_weighted_line_equals_weighted_least_squares():
    weights = np.where(X.a > 3, 10.0, 1.0)
    settings = {"generations": 1}
    model = quick(
        "auto", loss="squared_error", max_size=5, operators=["add"], method_params=settings
    )
    model.fit(X[["a"]], X.a**3, weights)
    line = np.polyfit(X.a, X.a**3, 1, w=np.sqrt(weights))
    inside = X.a.between(2, 4.5)
    expected = np.polyval(line, X.a[inside])
    np.testing.assert_allclose(model.predict(X[["a"]][inside]), expected, atol=1.5)


def test_no_formula_divides_by_a_flag_or_takes_its_logarithm():
    table = X.assign(flag=X.d > 3).drop(columns="d")
    target = table.a * ~table.flag + np.sin(table.b)
    with pytest.warns(UserWarning, match="within 1e-06 of zero"):
        model = quick("auto", initial_features=["a/flag", "a*log(flag)"]).fit(table, target)
    assert "/flag" not in model.formula_
    assert "log(abs(flag" not in model.formula_
    assert model.score(table, target) > 0.95


def test_guards_cover_the_rows_that_a_sampled_search_did_not_see():
    random = np.random.default_rng(0)
    table = random.lognormal(0, 1.5, (100_000, 1))
    model = quick("auto", max_size=5).fit(table, 3 * table[:, 0] + random.normal(0, 5, len(table)))
    assert model.predict(table).max() == pytest.approx(3 * table.max(), rel=0.02)


@pytest.mark.parametrize("name", ["auto", "mapmx-p"])
def test_rounding_for_the_eye_keeps_a_centre_far_from_zero(name):
    table = X.assign(a=37.77 + X.a / 1000, b=1_712_346_000 + 100 * X.b)
    model = quick(name, operators=["add", "mul"], max_size=30).fit(table, X.a * X.b)
    text = model.pareto_front_.query("chosen").formula.item()
    np.testing.assert_allclose(eval(text, dict(table.items())), model.predict(table), atol=0.1)


def test_the_command_line_prints_a_formula_with_no_intercept(capsys):
    print_formula(quick("auto").fit(X, 0.5 * X.a + 0.25 * X.c), "y")
    name, _, text = " ".join(capsys.readouterr().out.split()).partition(" = ")
    assert name == "y"
    np.testing.assert_allclose(X.eval(text), 0.5 * X.a + 0.25 * X.c)


def test_screening_a_wide_table_does_not_make_noise_look_like_skill():
    X = np.random.default_rng(0).normal(size=(40, 3000))
    model = EvolutionaryRegressor(max_iter=1, population_size=20, random_state=0)
    assert not model.fit(X, np.random.default_rng(1).normal(size=40)).expressions_


def test_a_law_with_a_few_exceptions_is_no_constant():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"hours": random.lognormal(2, 0.5, 500), "rate": random.uniform(10, 50, 500)})
    pay = X.hours * X.rate * np.where(X.hours > 28, 0.9, 1)
    assert EvolutionaryRegressor(random_state=0).fit(X, pay).score(X, pay) > 0.99

"""Every row and every level is evidence, no more and no less."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from evofeatures import EvolutionaryClassifier, EvolutionaryRegressor, EvolutionarySurvival
from evofeatures._additive.propose.contrasts import Screen
from evofeatures._additive.search import Search
from tests.auto.subjects import QUICK, null_model, with_noise

pytestmark = pytest.mark.filterwarnings("ignore::evofeatures._tables.dirt.DataWarning")


def regressor(**params):
    return EvolutionaryRegressor(**QUICK | params)


def normal(n_rows, names, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, len(names)))
    return pd.DataFrame(values, columns=list(names))


def labels(prefix, codes):
    return np.char.add(prefix, codes.astype(str))


@pytest.mark.parametrize("n_idle", [1, 45])
def test_a_flag_on_a_dozen_rows_of_a_long_table_is_found(n_idle):
    table = normal(70_000, [f"x{j}" for j in range(n_idle + 1)])
    table["rare"] = np.arange(len(table)) % 6000 == 7
    target = with_noise(table.x0 + 6 * table.rare, 1.0)
    model = regressor().fit(table, target)
    assert (model.predict(table) - table.x0)[table.rare].mean() == pytest.approx(6, abs=1)
    assert model.search_score_ == pytest.approx(model.score(table, target))


def test_a_rare_class_in_a_long_table_is_learnt_from_all_its_cases():
    table = normal(200_000, "abc")
    cases = np.random.default_rng(1).random(len(table)) < expit(-10 + 2 * table.a)
    model = EvolutionaryClassifier(**QUICK).fit(table, cases)
    assert np.corrcoef(table.a, model.decision_function(table))[0, 1] > 0.9
    assert model.predict_proba(table)[:, 1].sum() == pytest.approx(cases.sum(), rel=1e-3)


def test_a_sample_does_not_hide_a_far_row_or_a_zero_divisor():
    table = np.exp(normal(60_000, "ab"))
    target = with_noise(table.a / table.b + np.sqrt(table.a))
    table.loc[17, "b"], table.loc[18, "a"] = 0.0, 500.0
    predictions = regressor(loss="squared_error").fit(table, target).predict(table)
    assert np.abs(predictions).max() < 1e4


def test_two_categories_of_hundreds_of_levels_are_both_used():
    random = np.random.default_rng(0)
    shop, item = random.integers(0, 700, 20_000), random.integers(0, 300, 20_000)
    truth = random.normal(size=700)[shop] + random.normal(size=300)[item]
    table = pd.DataFrame({"shop": labels("s", shop), "item": labels("i", item)})
    model = regressor().fit(table, with_noise(truth, 1.0))
    assert model.score(table, truth) > 0.95
    assert len(model.expressions_) == 2


def test_a_level_is_shrunk_by_how_few_rows_it_has():
    random = np.random.default_rng(0)
    counts = np.array([2, 400] + [40] * 30)
    codes, effects = np.repeat(np.arange(32), counts), np.append([1, 1], random.normal(0, 0.7, 30))
    noise = random.normal(0, 2, len(codes))
    noise -= (np.bincount(codes, noise) / counts)[codes]
    model = regressor().fit(pd.DataFrame({"zone": labels("z", codes)}), effects[codes] + noise)
    rare, common = model.predict(pd.DataFrame({"zone": ["z0", "z1"]}))
    assert rare < 0.6 < 0.85 < common


@pytest.mark.parametrize("levels", [{"a": 0.0, "b": 9.0}, {"a": 0.0, "b": 1.0, "c": 9.0}])
def test_an_unknown_level_gets_the_mean_effect(levels):
    kinds = pd.Series(np.random.default_rng(0).choice(list(levels), 600))
    target = with_noise(kinds.map(levels))
    model = regressor(loss="squared_error").fit(pd.DataFrame({"kind": kinds}), target)
    unknown = model.predict(pd.DataFrame({"kind": ["never seen", None]}))
    np.testing.assert_allclose(unknown, target.mean(), atol=0.05)


def test_merged_rows_with_their_counts_give_the_fit_of_the_rows():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"dose": random.integers(0, 4, 5000), "sex": random.integers(0, 2, 5000)})
    table["y"] = random.random(5000) < expit(0.5 * table.dose - table.sex)
    merged = table.value_counts().reset_index()
    columns, model = ["dose", "sex"], EvolutionaryClassifier(**QUICK)
    whole = model.fit(table[columns], table.y).predict_proba(merged[columns])
    model.fit(merged[columns], merged.y, sample_weight=merged["count"])
    np.testing.assert_allclose(model.predict_proba(merged[columns]), whole, atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_rows_of_large_counts_are_fitted(seed):
    table = pd.DataFrame({"zone": list("aabbcc"), "young": [0, 1] * 3, "years": 9000.0})
    rates = 0.1 * np.exp(0.4 * table.young + 0.5 * (table.zone == "c"))
    claims = np.random.default_rng(seed).poisson(table.years * rates)
    model = regressor(exposure="years").fit(table, claims)
    np.testing.assert_allclose(model.predict(table), table.years * rates, rtol=0.1)


@pytest.mark.parametrize("how", ["rows", "survey weights", "copies", "groups"])
def test_noise_seldom_buys_a_line(how):
    counts = []
    for seed in range(8):
        random, options = np.random.default_rng(seed), {}
        table, target = normal(120, "abcdef", seed + 50), random.normal(size=120)
        if how == "survey weights":
            options["sample_weight"] = random.integers(500, 9000, 120)
        elif how != "rows":
            rows = np.repeat(np.arange(120), 5)
            table, target = table.iloc[rows].reset_index(drop=True), target[rows]
        if how == "groups":
            target, options["groups"] = with_noise(target), rows
        counts.append(len(regressor().fit(table, target, **options).expressions_))
    assert sum(counts) <= 3


def test_many_weak_columns_are_kept_together():
    table = normal(3150, [f"x{j}" for j in range(30)])
    truth = table.sum(axis=1)
    model = regressor().fit(table[:150], with_noise(truth, 5.0)[:150])
    assert model.score(table[150:], truth[150:]) > 0.6


@pytest.mark.parametrize("codes", [(-999,), (-9, -8, -7), (997, 999)])
@pytest.mark.parametrize("direction", [0, 1])
def test_each_special_code_has_an_effect_of_its_own_on_the_columns_line(codes, direction):
    random = np.random.default_rng(0)
    months, code = random.integers(0, 80, 1500), random.integers(0, 15, 1500)
    is_coded = code < len(codes)
    truth = np.where(is_coded, 9 - 7 * code, months / 20)
    table = pd.DataFrame({"months": np.where(is_coded, np.resize(codes, 15)[code], months)})
    model = regressor(monotonic_cst={"months": direction}).fit(table, with_noise(truth))
    np.testing.assert_allclose(model.predict(table), truth, atol=0.15)
    assert len(model.expressions_) == 1


@pytest.mark.parametrize("row", range(3))
@pytest.mark.parametrize("kind", ["amount", "count"])
def test_one_mistyped_amount_does_not_bend_the_formula(kind, row):
    random, table = np.random.default_rng(row), normal(300, "ab")
    mean = 20 * np.exp(0.5 * table.a)
    target = 1.0 * random.poisson(mean / 4) if kind == "count" else random.gamma(9, mean / 36)
    target[row] = 200 * (target[row] + 1)
    assert regressor().fit(table, target).score(table, mean / 4) > 0.9


def test_a_large_step_of_the_baseline_hazard_survives_thinning():
    random, table = np.random.default_rng(0), normal(9000, "a")
    times = random.exponential(100, 9000)
    times = np.where((times > 30) & (random.random(9000) < 0.3), 30, times)
    model = EvolutionarySurvival(**QUICK).fit(table, pd.DataFrame({"time": times, "event": True}))
    asked = [29.9, 30, 200]
    seen = [(times > time).mean() for time in asked]
    np.testing.assert_allclose(model.predict_survival(table, asked).mean(axis=0), seen, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_exceptions_leave_the_rule_for_the_others(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"hours": random.lognormal(2, 0.5, 500), "rate": random.uniform(9, 50, 500)}
    )
    pay = table.hours * table.rate * np.where(table.hours.rank() > 498, 0.85, 1)
    model = regressor().fit(table, pay)
    assert np.median(np.abs(model.predict(table) / pay - 1)) < 0.01
    assert len(model.expressions_) <= 3


def test_a_law_is_found_in_a_long_table():
    table = np.exp(normal(40_000, "abc") / 3)
    model = regressor().fit(table, with_noise(table.a * table.b / np.sqrt(table.c), 0.01))
    assert model.law_ is not None
    assert model.model_size_ <= 8


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "rule", ["(a > 3) != (b > 3)", "(a > 2) & (b < 4)", "abs((a - 3)*(b - 3)) > 0.5"]
)
def test_a_term_that_parts_the_classes_of_a_short_table_is_not_lost(rule, seed):
    rows = np.random.default_rng(seed).uniform(1, 5, (1150, 5)).round(2)
    table = pd.DataFrame(rows, columns=list("abcde"))
    labels = table.eval(rule)
    model = EvolutionaryClassifier(random_state=0).fit(table[:150], labels[:150])
    assert model.score(table[150:], labels[150:]) > 0.88


def test_the_remainder_is_what_the_quadratic_misses_of_the_likelihood():
    table = pd.DataFrame({"a": np.linspace(-1, 1, 200)})
    labels = (table.a > 0.3).to_numpy()
    search = Search(model := null_model(table, labels), Screen(model.columns.features))
    search.sweep()
    chances, labels = expit(model.scores), model.columns.features[:, 0] > 0.3  # In the fit's order.
    gradient, curvature = labels - chances, model.gram.curvature
    change = (curvature @ model.scores + gradient.sum()) / curvature.sum() - model.scores
    rise = log_loss(labels, expit(model.scores + change)) - log_loss(labels, chances)
    foreseen = curvature @ change**2 / 2 - gradient @ change
    empty = model.posterior.without(list(model.effects))
    assert model.remainder(empty) == pytest.approx(200 * rise - foreseen, rel=0.01)
    assert model.remainder(empty) > 50
    assert model.remainder(model.posterior) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_one_early_event_in_a_level_of_its_own_is_little_evidence(seed):
    random, table = np.random.default_rng(seed), normal(1500, "ab", seed)
    table["site"] = ["alone", *(f"s{k}" for k in np.minimum(random.zipf(1.6, 1499), 70))]
    risks = 0.8 * table.a + 0.4 * table.b
    times = np.append(1e-6, random.exponential(np.exp(-risks[1:])))
    target = pd.DataFrame({"time": np.minimum(times, 0.3), "event": times < 0.3})
    model = EvolutionarySurvival(**QUICK).fit(table, target)
    assert np.std(model.predict(table) - risks) < 0.25


@pytest.mark.parametrize("n_levels", [30, 80])
@pytest.mark.parametrize("partner", ["a", "kind"])
def test_every_level_has_its_own_interaction(n_levels, partner):
    random, table = np.random.default_rng(0), normal(3000, "ab")
    stores, kinds = random.integers(0, n_levels, 3000), random.integers(0, 4, 3000)
    table = table.assign(store=[f"s{k}" for k in stores], kind=np.array(list("pqrs"))[kinds])
    effects = random.normal(size=(n_levels, 5))
    joint = effects[stores, 0] * table.a if partner == "a" else effects[stores, kinds]
    truth = effects[stores, 4] + joint + table.b
    assert regressor().fit(table, with_noise(truth)).score(table, truth) > 0.985


def test_whole_numbers_that_stand_for_labels_each_get_their_value():
    random = np.random.default_rng(0)
    table = normal(3000, "a").assign(product=random.integers(0, 30, 3000))
    truth = 2 * random.normal(size=30)[table["product"]] + table.a
    assert regressor().fit(table, with_noise(truth)).score(table, truth) > 0.99

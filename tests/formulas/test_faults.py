"""The kinds of fault that similar tools ship with."""

import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from evofeatures import load, save
from evofeatures._core.threads import Threads
from evofeatures._search.loop import Budget
from evofeatures._trees.primitives import BY_NAME, PRIMITIVES
from tests.formulas.subjects import LAWLESS, REGRESSORS, X, output, quick, y

every_regressor = pytest.mark.parametrize("name", REGRESSORS)
both_engines = pytest.mark.parametrize("name", ["auto", "mapmx-p"])
every_subject = pytest.mark.parametrize("name", [*REGRESSORS, "constructor"])
pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore:Found .* distinct"),
]


def unexplained(model, table, target, unit=1.0):
    return np.mean((model.predict(table) / unit - target / unit) ** 2) / np.var(target / unit)


@both_engines
@pytest.mark.parametrize("factor", [1e-300, 1e-6, 1e23, 1e300])
def test_units_do_not_matter(name, factor):
    plain = unexplained(quick(name).fit(X, y), X, y)
    for table, unit in [(X * factor, 1.0), (X, factor), (X * factor, factor)]:
        model = quick(name).fit(table, y * unit)
        assert unexplained(model, table, y * unit, unit) == pytest.approx(plain, abs=2e-3)


@both_engines
def test_a_timestamp_column_is_as_good_as_its_steps(name):
    stamped = X.assign(c=1.7e9 + X.c)
    assert quick(name).fit(stamped, y).score(stamped, y) > quick(name).fit(X, y).score(X, y) - 0.01


@both_engines
@pytest.mark.parametrize("dtype", ["int8", "float32", "Int64", "Float64", "bool"])
def test_every_number_type_equals_float64(name, dtype):
    table = (X > 3 if dtype == "bool" else (X * 25).round()).astype(dtype)
    target = (y * 4).round().astype("int8")
    expected = (
        quick(name).fit(table.astype(float), target.astype(float)).predict(table.astype(float))
    )
    np.testing.assert_array_equal(quick(name).fit(table, target).predict(table), expected)


@both_engines
def test_read_only_fortran_arrays_are_neither_changed_nor_kept(name):
    table, target = np.asfortranarray(X.to_numpy(copy=True)), y.to_numpy(copy=True)
    table.flags.writeable = target.flags.writeable = False
    model = quick(name).fit(table, target)
    table.flags.writeable = True
    table[:] = 0
    np.testing.assert_array_equal(model.predict(X.to_numpy()), quick(name).fit(X, y).predict(X))


@every_regressor
@pytest.mark.parametrize("value", [0.0, 0.1, -7e300])
def test_a_constant_target_is_predicted_exactly(name, value):
    model = quick(name).fit(X, np.full(len(X), value))
    assert (model.predict(X * 3) == value).all()
    assert (model.model_size_, model.n_iter_, model.stop_reason_) == (1, 1, "converged")


@every_regressor
def test_constant_and_duplicate_columns(name):
    table = X.assign(same=1.0, again=X.a)
    assert quick(name).fit(table, y).score(table, y) > 0.9
    nothing = table[["same"]]
    np.testing.assert_allclose(quick(name).fit(nothing, y).predict(nothing), y.mean(), rtol=0.02)


@every_subject
@pytest.mark.parametrize("shape", [(2, 1), (5, 3), (12, 500)])
def test_tiny_tables(name, shape):
    table = np.random.default_rng(0).normal(size=(2 * shape[0], shape[1]))
    train, test = np.split(table, 2)
    result = output(quick(name).fit(train, 2.0 * train[:, 0] + 1), test)
    assert np.abs(result).max() < 1e3


@every_subject
@pytest.mark.parametrize("outlier", [1e6, -1e200, 1.7e308])
def test_an_outlier_at_predict_gives_a_finite_output(name, outlier):
    table = pd.DataFrame(np.where(np.eye(4) > 0, outlier, 2.0), columns=X.columns)
    assert np.isfinite(output(quick(name).fit(X, y), table)).all()


def test_range_guards_hold_predictions_to_the_training_range():
    model = quick("mapmx-p", method_params={"range_guards": True}).fit(X, y)
    np.testing.assert_array_equal(model.predict(X + 1e6), model.predict(X * 0 + X.max()))


@both_engines
@pytest.mark.parametrize("columns", [list("bacd"), list("abc"), list("abcde")])
def test_other_columns_at_predict_are_refused(name, columns):
    with pytest.raises(ValueError, match="feature names should match"):
        quick(name).fit(X, y).predict(X.assign(e=1.0)[columns])


@both_engines
def test_awkward_names_stay_text_and_read_back(name):
    names = ["N", "E", "a b", "x%", "NT-proBNP", "größe", 'a"b', "select", "<b>", "=A1", "sin", "`"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 12)), columns=names)
    target = table.sum(axis=1) + table.N * table["`"]
    model = quick(name).fit(table, target)
    assert "`NT-proBNP`" in model.formula_
    again = quick(name, initial_features=model.expressions_).fit(table, target)
    assert again.score(table, target) > model.score(table, target) - 0.01


@every_subject
def test_a_row_alone_equals_the_row_in_a_batch(name):
    model, table = quick(name).fit(X, y), pd.concat([X] * 40)
    batch = output(model, table)
    for row in (0, 17, 4095, 4096, len(table) - 1):
        np.testing.assert_array_equal(output(model, table.iloc[[row]])[0], batch[row])


@pytest.mark.parametrize("name", ["auto", "mapmx-p", "constructor"])
def test_six_features_of_a_sum_are_distinct_or_fewer_with_a_warning(name, recwarn):
    features = quick(name, n_components=6).fit(X, X.a + X.b).transform(X)
    correlations = np.atleast_2d(np.corrcoef(features.T)) - np.eye(features.shape[1])
    assert np.abs(correlations).max() < 1 - 1e-9
    assert (features.shape[1] < 6) == any("of the 6" in str(w.message) for w in recwarn)


@every_regressor
def test_the_logged_score_is_the_best_and_is_the_returned_models(name):
    model = quick(name, max_iter=15).fit(X, LAWLESS)
    if name in ("auto", "law"):  # These may trade a little fit for a shorter formula.
        assert model.search_score_ == pytest.approx(model.score(X, LAWLESS))
    else:
        assert model.history_.best_fitness.is_monotonic_decreasing
        assert 1 - model.search_score_ == pytest.approx(model.history_.best_fitness.min(), rel=1e-3)


@every_subject
@pytest.mark.parametrize("max_size", [1, 5, 17])
def test_size_limits_hold(name, max_size):
    model = quick(name, max_size=max_size, initial_features=["a*b + sin(c)*d"], max_iter=4).fit(
        X, y
    )
    assert model.pareto_front_["size"].max() <= max_size
    # A constructor has no weights to fill the room with: a*b and c make 4.
    assert model.model_size_ >= min(max_size, 4 if name == "constructor" else 5)


@every_subject
def test_one_component(name):
    assert quick(name, n_components=1).fit(X, y).transform(X).shape == (len(X), 1)


@every_subject
def test_a_seed_fixes_the_result_whatever_the_threads_and_leaves_global_state(name):
    before = np.random.get_state()[1].tolist(), random.getstate()
    models = [
        quick(name, n_jobs=n_jobs, population_size=60).fit(X, LAWLESS) for n_jobs in (1, 2, 3)
    ]
    for model in models[1:]:
        np.testing.assert_array_equal(output(model, X), output(models[0], X))
        pd.testing.assert_frame_equal(model.history_, models[0].history_, check_exact=True)
    assert (
        not quick(name, random_state=1, population_size=60)
        .fit(X, LAWLESS)
        .history_.equals(model.history_)
    )
    assert before == (np.random.get_state()[1].tolist(), random.getstate())


@every_subject
def test_a_warm_start_equals_the_uninterrupted_run(name):
    whole = quick(name, max_iter=5).fit(X, LAWLESS)
    parts = quick(name, warm_start=True).fit(X, LAWLESS).set_params(max_iter=5).fit(X, LAWLESS)
    np.testing.assert_array_equal(output(parts, X), output(whole, X))
    pd.testing.assert_frame_equal(parts.history_, whole.history_, check_exact=True)
    with pytest.raises(ValueError, match="same data"):
        parts.fit(X, -y)


@both_engines
def test_ctrl_c_keeps_the_best_so_far_and_resumes(name, monkeypatch):
    calls, share = iter(range(1000)), Threads.share

    def interrupted(self, *arguments, **options):
        share(self, *arguments, **options)
        if next(calls) == 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(Threads, "share", interrupted)
    model = quick(name, max_iter=9, warm_start=True)
    with pytest.warns(UserWarning, match="Interrupted"):
        model.fit(X, LAWLESS)
    assert (model.stop_reason_, model.n_iter_ < 9, model.score(X, LAWLESS) > 0.8) == (
        "interrupted",
        True,
        True,
    )
    whole = quick(name, max_iter=9).fit(X, LAWLESS)
    np.testing.assert_array_equal(model.fit(X, LAWLESS).predict(X), whole.predict(X))


@pytest.mark.parametrize("name", ["auto", "mapmx-p", "constructor"])
@pytest.mark.parametrize("checks_allowed", [0, 3, 40])
def test_running_out_of_time_anywhere_leaves_a_model(name, checks_allowed, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(Budget, "remaining", lambda _: 1e3 if next(clock) < checks_allowed else -1)
    model = quick(name, max_iter=1000, max_time=1).fit(X, y)
    assert model.stop_reason_ == "max_time"
    assert model.n_iter_ <= 40
    assert np.ptp(output(model, X)) > 0


def test_every_operator_survives_a_file_and_a_pickle_in_a_new_process(tmp_path):
    features = [f"{p.name}({', '.join(['a - c', 'b', 'c'][: p.arity])})" for p in PRIMITIVES]
    features = [f"{text}*(d + {shift})" for shift, text in enumerate(features)]
    settings = {"crossover_rate": 0, "mutation_rate": 0, "max_depth": 0}
    model = quick(
        "std-gp", initial_features=features, n_components=len(features), method_params=settings
    )
    model.fit(X, y * X.d)
    assert {x for term in model._formula.terms for x in term.program} >= set(BY_NAME)
    save(model, tmp_path / "model.json")
    pd.to_pickle((model, X, model.predict(X)), tmp_path / "model.pickle")
    script = """
import evofeatures, pandas
model, X, expected = pandas.read_pickle("model.pickle")
assert (model.predict(X) == expected).all()
assert (evofeatures.load("model.json").predict(X) == expected).all()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.json", "model.pickle"]
    assert load(tmp_path / "model.json").expressions_ == model.expressions_


def test_a_warm_start_with_no_time_keeps_the_best_model(monkeypatch):
    monkeypatch.setattr("evofeatures._gp.multi_tree.evolution._CELLS_PER_CALL", 1)
    model = quick("mapmx-p", warm_start=True).fit(X, y)
    before = model.predict(X)
    model.set_params(max_iter=9, max_time=1e-9).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), before)

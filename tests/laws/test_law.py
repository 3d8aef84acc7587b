"""`method="law"`, as its user sees it."""

import math
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from evofeatures import EvolutionaryRegressor, load, save
from evofeatures._laws.forms.snapping import simplest
from evofeatures._laws.residuals.patterns import PatternTest
from evofeatures._laws.units import Units
from evofeatures._search import checkpoint
from tests.export.engines import DIALECTS, run_module, run_sql
from tests.laws.subjects import NOISE, fit, table


@pytest.fixture(scope="module")
def cooling():
    X = table(60, t=(0, 3600))
    y = 21.37 + 68.4 * np.exp(-X.t / 843) + 0.3 * NOISE[:60]
    with pytest.warns(UserWarning, match=r"\(t in s\) cannot make the target's unit 'K'"):
        return fit(X, y.rename("temp"), units={"t": "s"}, target_unit="K"), X, y


@pytest.mark.parametrize(
    ("law", "ranges"),
    [
        ("r*F*sin(theta)", {"r": (1, 5), "F": (1, 5), "theta": (0, 5)}),
        ("a/sqrt(1 - (v/c)**2)", {"a": (1, 5), "v": (1, 2), "c": (3, 10)}),
        ("6.626e-34/(m*v)", {"m": (1e-30, 1e-28), "v": (1e2, 1e5)}),
        ("9.8*m*h**2/(h + 2) + 0.5*m*v**2", {"m": (1, 6), "h": (1, 6), "v": (1, 6)}),
        ("3.7*x**1.5", {"x": (1, 9), "n_rows": 6}),
    ],
)
def test_an_exact_law_is_found_and_holds_beyond_its_rows(law, ranges):
    X = table(**ranges)
    model = fit(X, X.eval(law), max_iter=None)
    assert (model.law_.verdict, model.stop_reason_) == ("exact", "converged")
    assert model.model_size_ <= 2 * sympy.count_ops(law) + 5
    assert_allclose(model.predict(1.5 * X), (1.5 * X).eval(law), rtol=1e-8)


def test_constants_and_their_errors_are_those_of_curve_fit(cooling):
    model, X, y = cooling
    assert model.law_.equation == "temp = c1*exp(-c2*t) + c3"
    values, covariance = curve_fit(
        lambda t, a, k, b: a * np.exp(-k * t) + b, X.t, y, (60, 1e-3, 20)
    )
    constants = model.law_.constants
    assert_allclose(constants.value, values, rtol=1e-4)
    assert_allclose(constants.standard_error, np.sqrt(np.diag(covariance)), rtol=1e-3)
    assert list(constants.unit) == ["K", "1/s", "K"]
    assert model.law_.verdict == "noise"
    assert "conditional on the form" in repr(model.law_)


def test_a_saved_law_is_whole(cooling, tmp_path):
    save(cooling[0], tmp_path / "law.json")
    assert load(tmp_path / "law.json").law_.to_dict() == cooling[0].law_.to_dict()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_exports_predict_the_same(cooling, dialect):
    model, X, _ = cooling
    rows = run_sql(dialect, model.to_sql(dialect=dialect), X)[1]
    assert_allclose([row[0] for row in rows], model.predict(X), rtol=1e-9)
    assert_allclose(run_module(model.to_python())["predict"](X), model.predict(X), rtol=1e-9)


def test_a_constant_snaps_only_where_the_rows_cannot_tell():
    X = table(r=(1, 5))
    sphere = fit(X, (4 / 3 * math.pi * X.r**3 * (1 + 1e-4 * NOISE)).rename("V")).law_
    assert sphere.equation == "V = 4*pi*r**3/3"
    assert fit(X, (2.01 * X.r**3 * (1 + 1e-3 * NOISE)).rename("V")).law_.equation == "V = c1*r**3"


def test_measured_constants_seldom_snap():
    values = 10 ** np.random.default_rng(0).uniform(-2, 2, 500)
    assert np.mean([simplest(value, 1e-3 * value) is not None for value in values]) < 0.1


def test_noise_is_no_law():
    assert fit(table(60, a=(1, 5), b=(1, 5)), NOISE[:60]).law_.verdict == "none"


def test_a_missing_column_leaves_an_approximation():
    X = table(a=(1, 5), b=(1, 5))
    assert fit(X[["a"]], X.a * X.b).law_.verdict == "approximation"


def test_a_fine_ripple_in_one_column_is_a_pattern():
    columns = table(a=(0, 1), b=(0, 1), c=(0, 1)).to_numpy().T
    test = PatternTest(columns)
    assert test(np.sin(120 * columns[1]), columns.sum(axis=0)).is_significant
    assert not test(NOISE, columns.sum(axis=0)).is_significant


def test_a_mistyped_cell_is_named_and_left_out():
    X = pd.DataFrame({"x": np.arange(1.0, 21)})
    y = 3.3 * X.x**2 * (1 + 0.01 * NOISE[:20]) * np.where(X.x == 7, 10, 1)
    law = fit(X, y.rename("y")).law_
    assert law.equation == "y = c1*x**2"
    assert "at x = 7" in law.statement


def test_an_unknown_unit_is_named():
    X = table(m=(1, 5), v=(1, 5))
    with pytest.raises(ValueError, match="Unknown unit 'kgs2' for 'm'"):
        fit(X, X.m * X.v, units={"m": "kgs2"})


@pytest.mark.parametrize("law", ["5.3*exp(-0.7*x)", "2.2*x**0.37", "8.3*x/(x + 1.7)"])
def test_auto_writes_a_plain_law_as_such(law):
    X = table(x=(0.1, 10))
    model = fit(X, X.eval(law) + 0.005 * NOISE, "auto", max_iter=None)
    assert model.model_size_ <= 9
    assert_allclose(model.predict(1.5 * X), (1.5 * X).eval(law), rtol=0.03)


def test_the_front_of_an_exact_sum_holds_its_main_term():
    X = table(a=(1, 5), b=(1, 5), c=(0, 6))
    model = fit(X, X.eval("a*b + 3*sin(c)"), "auto", max_iter=None)
    used = [model.pick(row).to_sympy().free_symbols for row in range(len(model.pareto_front_))]
    assert {"a", "b"} in [set(map(str, own)) for own in used]


def test_proposals_do_not_depend_on_the_order_of_rows_or_columns():
    X = table(a=(1, 5), b=(1, 5), c=(1, 5))
    y = X.eval("2.3*a*exp(-0.7*b)/c") + 0.002 * NOISE
    one, other = fit(X, y, "auto"), fit(X.iloc[::-1, ::-1], y[::-1], "auto")
    assert one.law_.to_dict() == other.law_.to_dict()


@pytest.mark.parametrize(("unit", "size", "target_size"), [("", 1e3, 1), (" [mg/L]", 2.54, 1e-23)])
def test_the_form_does_not_depend_on_units(unit, size, target_size):
    """Puromycin (Treloar 1974), whose textbook form is Michaelis and Menten's."""
    conc = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    rate = np.array([76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200.0])
    plain = fit(pd.DataFrame({"conc": conc}), rate).law_
    other = fit(pd.DataFrame({f"conc{unit}": size * conc}), target_size * rate).law_
    assert plain.equation == other.equation
    assert any("*conc/(conc + " in form for form in [other.equation, *other.rivals])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("law", "ends", "new"),
    [
        ("3.7e45/r**5", (1e8, 1e10), [1e3, -1e7, 1e20]),
        ("2.3/r**2", (-1, 1), [1e-9, -1e-30]),
        ("5.1/(1 + 2.3e22*r**2)", (1e-12, 1e-10), [0, 1e-3]),
    ],
)
def test_a_law_is_evaluated_as_printed_far_from_its_rows(law, ends, new, dialect):
    X, new = table(60, r=ends), pd.DataFrame({"r": np.array(new, float)})
    model = fit(X, X.eval(law))
    rows = run_sql(dialect, model.to_sql(dialect=dialect), new)[1]
    for values in model.predict(new), run_module(model.to_python())["predict"](new), np.ravel(rows):
        assert_allclose(values, new.eval(law), rtol=1e-8)


def test_a_row_outside_the_domain_is_finite_and_reported():
    X = table(30, x=(1, 5))
    model = fit(X, 2.3 * np.sqrt(X.x))
    with pytest.warns(match="the law has no value in 1"):
        assert np.isfinite(model.predict(pd.DataFrame({"x": [-1.0, 4.0]}))).all()


@pytest.mark.parametrize("law", ["log(x**2 + x) + log(x**3 + x)", "tanh(x) + x**x"])
def test_a_form_that_only_interpolates_is_an_approximation(law):
    X = table(20, x=(0.1, 2))
    assert fit(X, X.eval(law), max_iter=2).law_.verdict == "approximation"


def test_a_column_that_no_form_can_use_is_named():
    X = table(60, t=(0, 10)).assign(batch=list("ABC") * 20)
    y = np.tile([5, 5.4, 4.7], 20) * np.exp(-0.3 * X.t) + 0.02 * NOISE[:60]
    law = fit(X, y).law_
    assert law.verdict == "approximation"
    assert "cannot use 'batch'" in law.statement


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        *[("m2", "m**2"), ("kg/m3", "kg/m**3"), ("cm-1", "1/cm"), ("m s⁻¹", "m/s")],
        *[("J/mol K", "J/mol/K"), ("mol/L/s", "mol/L/s"), ("deg C", "°C"), ("N·m", "N*m")],
        *[(label, label) for label in ("a.u.", "pH", "C", "USD", "OD600", "wt%", "ppb")],
        ("10^3/uL", "(10^3/uL)"),
    ],
)
def test_a_header_is_read_as_people_write_it(header, unit):
    units = Units({"x": "1"}, "y", header)
    assert sorted(units.of_product(np.array([0.0, 1.0]))) == sorted(unit)


def test_celsius_enters_as_an_absolute_temperature_only_where_it_must():
    X = table(40, t=(5, 90))
    named = X.set_axis(["t [°C]"], axis=1)
    y = (4.1e6 * np.exp(-6250 / (X.t + 273.15)) * (1 + 1e-3 * NOISE[:40])).rename("k [1/s]")
    law = fit(named, y).law_
    assert (law.equation, law.constants.unit["c2"]) == ("k = c1*exp(-c2/(t + 273.15))", "K")
    assert fit(named, (0.37 * X.t + 0.1 * NOISE[:40]).rename("v")).law_.equation == "v = c1*t"


def test_auto_seeks_no_law_in_a_few_heavy_rows():
    X, model = table(a=(1, 5), b=(1, 5)), EvolutionaryRegressor(max_iter=1, random_state=0)
    weights = np.where(np.arange(200) < 3, 1e9, 1.0)
    assert model.fit(X, X.a * X.b**0.3 + 0.1 * NOISE, sample_weight=weights).law_ is None


def test_neither_threads_nor_resuming_change_the_result(tmp_path, monkeypatch):
    X, moments, path = table(40, a=(1, 5)), [], tmp_path / "run.ckpt"
    y = np.abs(X.a - 2.2) + np.abs(X.a - 3.7)  # No form fits, so no iteration is skipped.
    monkeypatch.setattr("evofeatures._laws.method.WORK_PER_ITERATION", 400_000)
    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL", 0.0)
    monkeypatch.setattr(checkpoint, "_MOST_OVERHEAD", math.inf)
    monkeypatch.setattr(checkpoint, "write_atomically", lambda _, content: moments.append(content))
    model = EvolutionaryRegressor("law", max_iter=3, n_jobs=1, random_state=0)
    model._checkpoint = checkpoint.Checkpoint(path, resume=True)
    whole = model.fit(X, y).formula_, repr(model.history_.best_fitness)
    assert model.n_iter_ == 3
    path.write_bytes(moments[1])
    model.set_params(n_jobs=2).fit(X, y)
    assert (model.formula_, repr(model.history_.best_fitness)) == whole


def test_the_example_takes_a_lab_file_to_a_law(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "reaction_rates.py"))
    page = Path("rates.html").read_text(encoding="utf-8")
    wanted = "c1*conc*exp(-c2/(temp + 273.15))", "standard error", "1/s", r"\frac", "Data and curve"
    assert [text for text in wanted if text not in page] == []


@pytest.mark.parametrize("method", ["auto", "law"])
def test_rows_that_share_a_rare_flag_are_not_strays(method):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"hours": random.uniform(5, 60, 4000), "rate": random.uniform(9, 40, 4000)})
    X["bonus"] = np.arange(4000) % 800 == 7
    model = EvolutionaryRegressor(method=method, random_state=0)
    model.fit(X, X.hours * X.rate + 300 * X.bonus)
    new = pd.DataFrame({"hours": 10.0, "rate": 20.0, "bonus": [False, True]})
    assert_allclose(model.predict(new), [200, 500], atol=1)


def test_a_rare_flag_may_be_constant_on_the_rows_that_are_searched():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.uniform(1, 9, 3000), "flag": np.arange(3000) < 15})
    y = 100 + 5 * X.a + 30 * X.flag + random.normal(0, 1, 3000)
    model = EvolutionaryRegressor(random_state=0).fit(X, y)
    new = pd.DataFrame({"a": [2.0, 2.0], "flag": [False, True]})
    assert_allclose(model.predict(new), [110, 140], atol=1)

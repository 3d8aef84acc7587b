"""The kernels and the linear screens, each beside a naive oracle."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from evofeatures._laws.equations.fit import Fit
from evofeatures._laws.forms.algebra import (
    GROUP,
    ONE,
    Free,
    call,
    filled,
    free_numbers,
    shape,
    tidy,
)
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.customary import customary
from evofeatures._laws.forms.descent import _multiply, _solve
from evofeatures._laws.forms.naming import named
from evofeatures._laws.forms.rescaling import rescaled
from evofeatures._laws.forms.writing import Writer
from evofeatures._laws.search.enumeration import _Curves, _screen, _unit
from evofeatures._laws.search.library import orthonormal, screen, weighted_norms
from evofeatures._model.formula import Formula, Input, Term
from evofeatures._model.predict import term_values
from evofeatures._trees.expression import to_postfix

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
RANDOM = np.random.default_rng(0)
COLUMNS = np.vstack([RANDOM.uniform(0.3, 1.5, (2, 30)), RANDOM.uniform(-1, 1, 30)])
ROWS = Measurements(COLUMNS, RANDOM.normal(size=30), RANDOM.uniform(1, 2, 30), (True, True, False))
FUNCTIONS = {GROUP: np.positive, "exp": np.exp, "ln": np.log, "sin": np.sin, "cos": np.cos}
FUNCTIONS |= {"tanh": np.tanh, "asin": np.arcsin, "atan": np.arctan}
X, Z = ((0, 1.0),), ((1, 1.0),)


def naive(form, columns=COLUMNS):
    total = np.zeros(columns.shape[1])
    for value, factors in form:
        for base, power in factors:
            own = (
                columns[base] if type(base) is int else FUNCTIONS[base[0]](naive(base[1], columns))
            )
            value = value * own**power
        total = total + value
    return total


def sums_of(bases):
    coefficients = st.sampled_from([1.0, -1.0, 0.5, Free(0.37), Free(-0.81), Free(1.9)])
    powers = st.sampled_from([1.0, 2.0, -1.0, 3.0, 0.5, Free(1.3)])
    factors = st.lists(st.tuples(bases, powers), max_size=2).map(tuple)
    return st.lists(st.tuples(coefficients, factors), min_size=1, max_size=2).map(tuple)


bases = st.recursive(
    st.integers(0, 2),
    lambda inner: st.tuples(st.sampled_from(list(FUNCTIONS)), sums_of(inner)),
    max_leaves=3,
)
forms = sums_of(bases).filter(lambda form: np.abs(naive(form)).max() < 1e3)
EVERY_FUNCTION = [
    ((Free(0.7), (call(name, (0.1, ()), (Free(0.3), ((0, Free(1.2)),)), power=Free(1.4)), *Z)),)
    for name in FUNCTIONS
]


@given(forms)
def test_a_form_is_evaluated_as_written(form):
    assert_allclose(CompiledForm(form, ROWS).predict(), naive(form), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("form", [*EVERY_FUNCTION, ((1.0, (call("sin", *EVERY_FUNCTION[1]),)),)])
def test_derivatives_are_finite_differences(form):
    assert_allclose(CompiledForm(form, ROWS).predict(), naive(form))
    compiled = CompiledForm(form, ROWS)
    jacobian = compiled.linearise()[1]
    for row, place in zip(jacobian, np.flatnonzero(compiled.is_free), strict=True):
        step = 1e-6 * (np.arange(len(compiled.numbers)) == place)
        up, down = (naive(compiled.with_numbers(list(compiled.numbers + h))) for h in (step, -step))
        assert_allclose(row, ROWS.root_weights * (up - down) / 2e-6, rtol=1e-5, atol=1e-8)


@given(st.integers(1, 6), st.integers(0, 1000))
def test_the_undamped_step_is_least_squares(size, seed):
    rows = np.random.default_rng(seed).normal(size=(size + 1, 20))
    gram, factor = np.zeros((2, size + 1, size + 1))
    _multiply(rows, size, gram)
    assert_allclose(gram, np.tril(rows @ rows.T), atol=1e-12)
    promised = _solve(gram, size, size, 0.0, factor)
    step, left = np.linalg.lstsq(rows[:-1].T, rows[-1])[:2]
    assert_allclose(factor[size, :size], step, atol=1e-9)
    assert_allclose(promised, rows[-1] @ rows[-1] - left[0], atol=1e-9)


@pytest.mark.parametrize(
    "form",
    [
        ((Free(2.0), ()), (Free(3.0), (call("exp", (Free(-2.0), X)),))),
        ((Free(2.0), ((0, Free(0.6)), (1, Free(-1.4)))), (0.5, Z)),
        ((Free(2.0), (*X, call(GROUP, ONE, (Free(3.0), Z), power=Free(-1.5)))),),
    ],
)
def test_the_descent_ends_where_scipy_does(form):
    target = naive(form) + 0.005 * ROWS.target
    start, outline = 1.3 * np.array(free_numbers(form)), shape(form)
    wanted = least_squares(
        lambda numbers: (naive(filled(outline, numbers)) - target) * ROWS.root_weights,
        start,
        ftol=1e-14,
    )
    rows = Measurements(COLUMNS, target, ROWS.root_weights, ROWS.is_positive)
    compiled = CompiledForm(filled(outline, start), rows)
    assert compiled.fit(100, 1e-12) * rows.squares == pytest.approx(2 * wanted.cost, rel=1e-8)
    assert_allclose(free_numbers(compiled.form()), wanted.x, rtol=1e-4)


def test_a_form_without_a_value_has_an_infinite_error():
    assert CompiledForm(((Free(1.0), (call("ln", (1.0, ((2, 1.0),))),)),), ROWS).fit() == np.inf


@given(forms)
def test_tidying_keeps_the_function(form):
    assume(tidied := tidy(form))
    assert_allclose(naive(tidied), naive(form), rtol=1e-7, atol=1e-7)
    assert_allclose(naive(customary(tidied)), naive(form), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("number", [np.inf, np.nan])
def test_an_overflow_never_becomes_an_exact_number(number):
    bracket = call(GROUP, (Free(number), X), (Free(2.0), Z), power=-1.0)
    assert tidy(((Free(1.0), (bracket,)),)) is None
    assert tidy(((number, X),)) is None


@given(forms)
def test_the_saved_formula_is_the_form(form):
    assume(tidied := tidy(form))
    inputs = tuple(Input(j, 0.0, 1.0, -1e150, 1e150) for j in range(3))
    term = Term(to_postfix(Writer().sum(tidied)), -1e150, 1e150, 1.0)
    values = term_values(Formula(inputs, (term,), (), is_wide=True), COLUMNS.T)[:, 0]
    assert_allclose(values, naive(tidied), rtol=1e-7, atol=1e-7)


@given(forms)
def test_a_named_curve_has_the_values_and_the_derivatives_of_its_form(form):
    assume(tidied := tidy(form))
    curve, constants = named(tidied, ROWS, ())
    fit = Fit.at(curve, ROWS, constants)
    assert_allclose(fit.fitted, naive(tidied), rtol=1e-7, atol=1e-7)
    for step, gradient in zip(1e-6 * np.diag(constants), fit.gradients.T, strict=True):
        up, down = (Fit.at(curve, ROWS, constants + h).fitted for h in (step, -step))
        assume(np.isfinite(up - down).all())
        assert_allclose(gradient * 2 * step.sum(), up - down, rtol=1e-3, atol=1e-10)


@given(forms, st.lists(st.sampled_from([1.0, 1e-3, 2.54, 60.0]), min_size=4, max_size=4))
def test_a_rescaled_form_is_the_same_function_with_as_many_constants(form, sizes):
    assume(tidied := tidy(form))
    *columns, target = sizes
    plain, other = rescaled(tidied, [1.0] * 3, 1.0), rescaled(tidied, columns, target)
    assume(plain and other)
    values = naive(other, COLUMNS * np.array(columns)[:, None])
    assert_allclose(values / target, naive(tidied), rtol=1e-6, atol=1e-6)
    assert len(free_numbers(plain)) == len(free_numbers(other))


def squares_left(columns, target):
    return np.sum((target - np.linalg.lstsq(columns.T, target)[0] @ columns) ** 2)


def test_the_library_screen_is_a_refit_for_each_entry():
    values = np.random.default_rng(1).uniform(-1, 1, (8, 30)).astype(np.float32)
    norms = weighted_norms(values**2, ROWS.root_weights)
    gains, _ = screen(values, norms, ROWS.root_weights, ROWS.target, orthonormal(COLUMNS))
    after = [
        squares_left(np.vstack([COLUMNS, own * ROWS.root_weights]), ROWS.target) for own in values
    ]
    assert_allclose(gains, squares_left(COLUMNS, ROWS.target) - after, rtol=1e-3, atol=1e-5)


def test_the_enumeration_screen_is_a_refit_for_each_pair():
    values, slopes = np.random.default_rng(1).normal(size=(2, 5, 30))
    basis, multiplier = orthonormal(COLUMNS[:1]), _unit(ROWS.root_weights)
    target, addends = (_unit(v - v @ basis.T @ basis) for v in (ROWS.target, COLUMNS[1:]))
    products = [values**2, values * slopes, slopes**2]
    errors, steps = _screen(
        target, multiplier, addends, basis, _Curves([], values, slopes, None), products
    )
    for (curve, addend), step in np.ndenumerate(steps):
        design = np.vstack(
            [multiplier * (values[curve] + step * slopes[curve]), addends[addend], basis]
        )
        assert errors[curve, addend] == pytest.approx(squares_left(design, target), abs=1e-7)

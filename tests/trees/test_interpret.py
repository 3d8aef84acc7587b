import math

import numpy as np
import pytest
from hypothesis import given

from evofeatures._core.lanes import padded_rows
from evofeatures._model.predict import evaluate
from evofeatures._trees.expression import Var
from evofeatures._trees.primitives import LIMIT, PRIMITIVES
from tests.trees.oracles import expressions, naive_value

EDGES = np.array([0, 1e-30, 1e-7, 1.0000001e-6, 0.5, 1, 2**0.5, math.pi, 1e3, 1e9, 1e15])
EDGE_PAIRS = np.array(np.meshgrid(*[np.r_[EDGES, -EDGES]] * 2)).reshape(2, -1)
EDGE_TRIPLES = np.vstack([EDGE_PAIRS, np.roll(EDGE_PAIRS[0], 5)])


def run(expression, values, dtype=np.float64):
    columns = padded_rows(*values.shape, dtype)
    columns[:, : values.shape[1]] = values
    return evaluate([expression], columns, values.shape[1])[0]


@pytest.mark.parametrize("primitive", PRIMITIVES, ids=lambda p: p.name)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-14)])
def test_each_operator_on_edge_values(primitive, dtype, tolerance):
    expression = (primitive.name, Var(0), Var(1), Var(2))[: primitive.arity + 1]
    values = EDGE_TRIPLES.astype(dtype)
    expected = naive_value(expression, values)
    tolerance *= 5 if primitive.name == "pow" else 1  # It magnifies a logarithm's rounding.
    np.testing.assert_allclose(run(expression, values, dtype), expected, tolerance, tolerance)


@pytest.mark.parametrize("primitive", PRIMITIVES, ids=lambda p: p.name)
def test_the_definition_that_exports_read_is_what_the_kernel_does(primitive):
    names = [dict(zip("abc", row, strict=True)) for row in EDGE_TRIPLES.T]
    results = [eval(primitive.definition, vars(math) | row) for row in names]
    assert primitive.can_grow == (np.abs(results).max() > LIMIT)
    expression = (primitive.name, Var(0), Var(1), Var(2))[: primitive.arity + 1]
    np.testing.assert_allclose(
        run(expression, EDGE_TRIPLES), np.clip(results, -LIMIT, LIMIT), 1e-14, 1e-14
    )


@pytest.mark.parametrize("name", ["sin", "cos"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 4e-7), (np.float64, 1e-15)])
def test_sine_and_cosine_are_accurate_at_every_magnitude(name, dtype, tolerance):
    random = np.random.default_rng(0)
    x = (random.uniform(-1, 1, 20_000) * np.logspace(-3, 15, 20_000)).astype(dtype)
    expected = getattr(np, name)(x.astype(float))
    np.testing.assert_allclose(run((name, Var(0)), x[None], dtype), expected, 0, tolerance)


@pytest.mark.parametrize("name", ["exp", "tanh", "logistic", "asin", "atan", "ln", "root"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 2e-15)])
def test_relative_accuracy_at_every_magnitude(name, dtype, tolerance):
    random = np.random.default_rng(0)
    x = (random.uniform(-1, 1, 20_000) * np.logspace(-9, 3, 20_000)).astype(dtype)[None]
    expression = (name, Var(0))
    np.testing.assert_allclose(run(expression, x, dtype), naive_value(expression, x), tolerance)


def test_a_huge_neighbour_does_not_change_a_row():
    x = np.linspace(-9, 9, 40)
    crowded = run(("sin", Var(0)), np.r_[1e14, x][None])
    np.testing.assert_array_equal(crowded[1:], run(("sin", Var(0)), x[None]))


@given(expressions(without=["div", "div0", "log", "ln", "pow", "exp", "gt"]))
def test_random_trees_across_block_boundaries(expression):
    values = np.random.default_rng(0).normal(size=(3, 2100))
    np.testing.assert_allclose(run(expression, values), naive_value(expression, values), 1e-7, 1e-7)


@given(expressions(n_variables=2, max_leaves=20))
def test_no_tree_overflows(expression):
    assert np.abs(run(expression, EDGE_PAIRS, np.float32)).max() <= LIMIT * (1 + 1e-6)

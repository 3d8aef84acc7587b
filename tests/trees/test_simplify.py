import numpy as np
import pytest
from hypothesis import given, settings

from evofeatures._trees.expression import Var, size, subtrees
from evofeatures._trees.simplify import simplify, strip_affine
from tests.trees.oracles import expressions, naive_value

COLUMNS = np.random.default_rng(0).normal(size=(2, 20))
x, y = Var(0), Var(1)


def operators_in(expression):
    return {node[0] for node in subtrees(expression) if isinstance(node, tuple)}


@settings(max_examples=500)
@given(expressions(n_variables=2, max_leaves=8, without=["pow", "ln", "gt"]))
def test_simplifying_keeps_the_value_and_never_adds_nodes(expression):
    simple, expected = simplify(expression), naive_value(expression, COLUMNS)
    assert size(simple) <= size(expression)
    slope, core, offset = strip_affine(simple)
    for value in (naive_value(simple, COLUMNS), slope * naive_value(core, COLUMNS) + offset):
        np.testing.assert_allclose(value, expected, rtol=1e-6, atol=1e-6)


@settings(max_examples=200)
@given(expressions(n_variables=2))
def test_no_forbidden_operator_is_brought_in(expression):
    allowed = operators_in(expression)
    assert operators_in(simplify(expression, allowed)) <= allowed


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (("max", ("neg", ("neg", x)), x), x),
        (("add", ("sub", x, x), ("cos", 0.0)), 1.0),
        (("mul", ("mul", x, 2.0), ("mul", 3.0, y)), ("mul", 6.0, ("mul", x, y))),
        (("add", ("add", 1.0, x), ("sub", y, 3.0)), ("add", ("add", x, y), -2.0)),
        (("cos", ("abs", ("neg", x))), ("cos", x)),
        (("abs", ("pow", x, ("div", 1.0, 2.0))), ("root", x)),
        (("square", ("gt", ("add", x, 1.0), 3.0)), ("gt", x, 2.0)),
        (("add", ("pow", x, ("ln", 1.0)), ("gt", y, y)), 1.0),
    ],
)
def test_examples(expression, expected):
    assert simplify(expression) == expected

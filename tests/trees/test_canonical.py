import numpy as np
import pytest
from hypothesis import assume, given

from evofeatures._trees.canonical import canonical
from evofeatures._trees.expression import Var, subtrees
from evofeatures._trees.primitives import BY_NAME
from tests.trees.oracles import expressions

a, b, c = map(Var, range(3))
POINTS = np.random.default_rng(0).uniform(1, 3, (3, 12))
PLAIN = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "square": np.square,
    "abs": np.abs,
    "max": np.maximum,
    "min": np.minimum,
    "sin": np.sin,
}


def written(expression, names="abc"):
    return canonical(expression, lambda variable: names[variable.index])


def values(expression):
    if isinstance(expression, tuple):
        return PLAIN[expression[0]](*map(values, expression[1:]))
    return POINTS[expression.index] if isinstance(expression, Var) else np.full(12, expression)


@given(expressions(n_variables=3, max_leaves=8, without=list(BY_NAME.keys() - PLAIN.keys())))
def test_the_canonical_form_is_an_affine_function_of_the_expression(expression):
    with np.errstate(all="ignore"):
        sizes = np.array([np.abs(values(part)).max() for part in subtrees(expression)])
        assume(((sizes > 1e-3) & (sizes < 1e3)).all() and values(expression).std() > 1e-3)
    correlation = np.corrcoef(values(expression), values(written(expression)))[0, 1]
    assert abs(correlation) == pytest.approx(1)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (("div", ("mul", 0.2, a), ("div", ("mul", 0.5, c), b)), ("div", ("mul", a, b), c)),
        (("div", ("div", a, b), b), ("div", a, ("square", b))),
        (("sub", ("sub", b, 5.0), ("sub", a, 5.0)), ("sub", a, b)),
        (("abs", ("sub", ("mul", 2.0, b), ("mul", 2.0, a))), ("abs", ("sub", a, b))),
        (("max", ("mul", 4.0, b), ("mul", 2.0, a)), ("max", a, ("mul", 2.0, b))),
        (("sub", ("div", a, c), ("div", b, c)), ("div", ("sub", a, b), c)),
        (("sub", a, a), 1.0),
        (("div", a, ("sub", b, b)), ("div", a, 0.0)),
    ],
)
def test_examples(expression, expected):
    assert written(expression) == expected


def test_variables_follow_their_names_and_not_their_places():
    assert written(("mul", a, b), names="zy") == ("mul", b, a)


def test_a_bracket_that_loses_its_factor_is_opened():
    assert written(("sub", ("mul", c, ("add", ("mul", a, b), 1.0)), c)) == ("mul", ("mul", a, b), c)

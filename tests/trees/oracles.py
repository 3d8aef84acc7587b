"""Trees evaluated the naive way, and strategies that draw them."""

import numpy as np
from hypothesis import strategies as st
from scipy.special import expit

from evofeatures._trees.expression import Var
from evofeatures._trees.primitives import PRIMITIVES

OPERATIONS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "aq": lambda a, b: a / np.hypot(1, b),
    "div": lambda a, b: a / np.where(b < 0, -1, 1) / np.maximum(np.abs(b), 1e-6),
    "max": np.maximum,
    "min": np.minimum,
    "sin": np.sin,
    "cos": np.cos,
    "abs": np.abs,
    "neg": np.negative,
    "square": np.square,
    "sqrt": lambda a: np.abs(a) ** 0.5,
    "log": lambda a: np.log(np.maximum(np.abs(a), 1e-6)),
    "div0": lambda a, b: np.divide(a, b, out=np.zeros(len(a)), where=np.abs(b) >= 1e-6),
    "if_positive": lambda a, b, c: np.where(a > 0, b, c),
    "gt": lambda a, b: 1.0 * (a > b),
    "pow": lambda a, b: _within_exponentials(np.power, np.maximum(a, 1e-15), b),
    "ln": lambda a: np.log(np.maximum(a, 1e-15)),
    "root": lambda a: np.maximum(a, 0) ** 0.5,
    "exp": lambda a: _within_exponentials(np.exp, a),
    "tanh": np.tanh,
    "logistic": lambda a: expit(np.maximum(a, -34.5)),
    "asin": lambda a: np.arcsin(np.clip(a, -1, 1)),
    "atan": np.arctan,
}


def _within_exponentials(function, *arguments):
    with np.errstate(over="ignore", under="ignore"):
        return np.clip(function(*arguments), np.exp(-69), np.exp(34.5))


def naive_value(expression, columns):
    if isinstance(expression, Var):
        return np.array(columns[expression.index], float)
    if isinstance(expression, float):
        return np.full(len(columns[0]), expression)
    name, *arguments = expression
    return np.clip(OPERATIONS[name](*(naive_value(a, columns) for a in arguments)), -1e15, 1e15)


def naive_height(expression):
    return 1 + max(map(naive_height, expression[1:])) if isinstance(expression, tuple) else 0


def expressions(n_variables=3, max_leaves=10, without=()):
    constants = st.integers(-20, 20).map(lambda tenths: tenths / 10)
    leaves = st.integers(0, n_variables - 1).map(Var) | constants
    return st.recursive(
        leaves,
        lambda below: st.one_of(
            st.tuples(st.just(p.name), *[below] * p.arity)
            for p in PRIMITIVES
            if p.name not in without
        ),
        max_leaves=max_leaves,
    )

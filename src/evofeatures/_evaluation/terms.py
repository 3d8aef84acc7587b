"""How often the same term is found again, in formulas that were fitted to other rows."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from evofeatures._model import describe
from evofeatures._model.formula import Formula
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.printing import Printed

_CONSTANT = Printed("#")


def term_shapes(formula: Formula, encoding: Encoding) -> list[str]:
    """Each term without what a refit would change, such as `max(age, #)` or `effect(cut)`."""

    def text(node: Any) -> str:
        return describe.brief_text(node, encoding)

    def shape(node: Any) -> Any:
        if isinstance(node, describe.WithExceptions):
            return shape(node.expression)
        if not isinstance(node, tuple):
            return _CONSTANT if isinstance(node, float) else node
        name, parts = node[0], [shape(part) for part in node[1:]]
        if name in ("max", "min") and isinstance(node[2], float):
            match parts[0]:  # A hinge has one shape, however it is spelt.
                case ("sub", knot, inner) if knot is _CONSTANT:
                    return ("min" if name == "max" else "max", inner, _CONSTANT)
            return (name, parts[0], _CONSTANT)
        if name in ("mul", "div"):  # So has a quotient, in whatever order it is multiplied out.
            above, below = (sorted(side, key=text) for side in _factors((name, *parts)))
            return ("div", _product(above), _product(below)) if below else _product(above)
        if name == "gt" and parts[0] is _CONSTANT:  # A step up or down at one knot is one term.
            return (name, parts[1], _CONSTANT)
        if name == "add":
            parts.sort(key=lambda part: (part is _CONSTANT, text(part)))
        if name in ("add", "sub") and parts[1] is _CONSTANT:
            return parts[0]
        return (name, *parts)

    return [text(shape(term)) for term in describe.printed_terms(formula)]


def term_frequency(formulas: Sequence[tuple[Formula, Encoding]]) -> pd.Series:
    """For each shape, the share of the formulas that have it, most frequent first."""
    counts = Counter(shape for each in formulas for shape in dict.fromkeys(term_shapes(*each)))
    shares = {shape: count / len(formulas) for shape, count in counts.most_common()}
    return pd.Series(shares, name="term_frequency", dtype=float)


def _factors(node: Any) -> tuple[list[Any], list[Any]]:
    """The factors of a product's numerator and of its denominator, without constants."""
    if not (isinstance(node, tuple) and node[0] in ("mul", "div")):
        return [node] * (node is not _CONSTANT), []
    (above, below), second = _factors(node[1]), _factors(node[2])
    more_above, more_below = second if node[0] == "mul" else second[::-1]
    return above + more_above, below + more_below


def _product(factors: list[Any]) -> Any:
    return functools.reduce(lambda a, b: ("mul", a, b), factors) if factors else _CONSTANT

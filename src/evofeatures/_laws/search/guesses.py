"""Reads the user's `initial_features` as forms for the search to start from."""

import math
from collections.abc import Iterator

from evofeatures._laws.forms.algebra import FUNCTIONS, GROUP, Form, Free, call
from evofeatures._laws.table import LawTable
from evofeatures._model.formula import Input
from evofeatures._model.parse import FormulaReader
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.primitives import UNPROTECTED


def guesses(table: LawTable, origins: list[float]) -> Iterator[Form]:
    """Yields each initial feature as a form, and then their sum with an intercept.

    `origins` is what the search adds to each column, to make a temperature absolute.
    """
    job = table.job
    count = len(job.encoding.features) if job.initial_features else 0
    plain = [Input(j, 0.0, 1.0, -math.inf, math.inf) for j in range(count)]
    reader, products = FormulaReader(job.encoding, plain), []

    def bracket(node: Expression, power: float = 1.0) -> tuple:
        return call(GROUP, *read(node), power=power)

    def read(node: Expression) -> Form:
        match node:
            case Var(index):
                source = reader.inputs[index]
                place = table.features.index(source.feature)
                shift = -(source.center + origins[place]) / source.scale
                return ((1 / source.scale, ((place, 1.0),)), (shift, ()))
            case float():
                return ((Free(node), ()),)
            case ("add" | "sub" as name, a, b):
                return (*read(a), (-1.0 if name == "sub" else 1.0, (bracket(b),)))
            case ("mul" | "div" as name, a, b):
                return ((1.0, (bracket(a), bracket(b, -1.0 if name == "div" else 1.0))),)
            case ("neg", a):
                return ((-1.0, (bracket(a),)),)
            case ("pow", a, float(power)):
                return ((1.0, (bracket(a, Free(power) if power % 1 else power),)),)
            case ("square" | "root" | "sqrt" as name, a):
                return ((1.0, (bracket(a, 2.0 if name == "square" else 0.5),)),)
            case (str(name), a) if name in (*FUNCTIONS, "log"):
                return ((1.0, (call(UNPROTECTED.get(name, name), *read(a)),)),)
        raise ValueError

    for text in job.initial_features:
        effects, curve = reader.read_term(text)
        try:
            products += [] if effects else [(Free(1.0), (bracket(curve),))]
        except ValueError:  # It is no form, so only an approximation can start from it.
            continue
    yield from ((product,) for product in products)
    if products:
        yield ((Free(0.0), ()), *products)

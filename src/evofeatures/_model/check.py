"""Checks a formula read from a file. Kernels have no bounds checks, so nothing skips this."""

import math

from evofeatures._model.formula import Formula, Input, Output, Term
from evofeatures._trees.expression import from_postfix, variables

MAX_TERMS = 1000


def check_formula(formula: Formula, n_features: int, n_outputs: int) -> None:
    if len(formula.outputs) != n_outputs or len(formula.terms) > MAX_TERMS:
        raise ValueError(f"a formula needs {n_outputs} outputs and at most {MAX_TERMS:,} terms")
    guarded: list[Input | Term | Output] = [*formula.inputs, *formula.terms, *formula.outputs]
    if not all(part.low <= part.high for part in guarded):
        raise ValueError("a range guard is reversed")
    for source in formula.inputs:
        if not (0 <= source.feature < n_features and source.scale > 0):
            raise ValueError("an input has no column or no scale")
    for term in formula.terms:
        if not all(
            0 <= index < len(formula.inputs) for index in variables(from_postfix(term.program))
        ):
            raise ValueError("a term reads an input that does not exist")
    for output in formula.outputs:
        if len(output.weights) != len(formula.terms):
            raise ValueError("the weights do not match the terms")
        pairs = zip(output.weights, formula.terms, strict=True)
        if not math.isfinite(sum(abs(w) * max(-t.low, t.high) for w, t in pairs)):
            raise ValueError("the weighted terms can overflow")

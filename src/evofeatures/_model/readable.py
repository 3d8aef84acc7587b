"""Puts a fitted formula in the user's own units, with short constants, where that is free."""

from msgspec.structs import replace

from evofeatures._model.fold import fold_scaling
from evofeatures._model.formula import Formula
from evofeatures._model.sample import Sample
from evofeatures._trees.numbers import round_to

_ERROR_SLACK = 1e-3


def make_readable(formula: Formula, sample: Sample) -> Formula:
    """Each step is kept only if it raises the error on the sample by less than a thousandth."""
    allowed = sample.error(formula) * (1 + _ERROR_SLACK) + 1e-11

    def is_as_good(rewritten: Formula) -> bool:
        try:
            return sample.error(rewritten) <= allowed
        except ValueError:  # A constant left the range that programs allow.
            return False

    if is_as_good(folded := fold_scaling(formula)):
        formula = folded
    roundings = (_round(formula, digits, sample.scale) for digits in range(2, 9))
    return next(filter(is_as_good, roundings), formula)


def _round(formula: Formula, digits: int, target_scale: float) -> Formula:
    terms = tuple(
        replace(
            t, program=tuple(round_to(x, digits) if isinstance(x, float) else x for x in t.program)
        )
        for t in formula.terms
    )
    head = formula.outputs[0]
    weights = tuple(round_to(weight, digits) for weight in head.weights)
    intercept = round_to(head.intercept, digits + 1, target_scale)
    return Formula(formula.inputs, terms, (replace(head, intercept=intercept, weights=weights),))

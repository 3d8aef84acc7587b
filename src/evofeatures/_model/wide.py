"""Evaluates a law in NumPy, with wider limits on its numbers than the kernels have.

Real units give numbers far outside the kernels' limits. Here the operators' guards act only where
the printed formula has no value, or passes WIDE_LIMIT or its inverse.
"""

import operator

import numpy as np
from msgspec.structs import replace

from evofeatures._model.formula import Formula, Term
from evofeatures._model.lookups import EffectFinder
from evofeatures._tables import frames
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.names import listed
from evofeatures._trees.definitions import Rules, translate
from evofeatures._trees.expression import Expression, Var, from_postfix, to_postfix
from evofeatures._trees.primitives import WIDE_LIMIT

_HIGHEST_WHOLE_POWER = 64
_RULES: Rules = {
    "number": np.float64,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": np.divide,
    "**": np.power,
    "neg": operator.neg,
    "if_less": lambda p, q, then, otherwise: np.where(p < q, then, otherwise),
    **{name: getattr(np, name) for name in ("square", "sqrt", "abs", "exp", "log")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tanh")},
    "asin": np.arcsin,
    "atan": np.arctan,
    "max": np.maximum,
    "min": np.minimum,
}


def with_whole_powers_multiplied(formula: Formula) -> Formula:
    """Rewrite a law's whole powers as products, since `pow` needs a positive base."""
    if not formula.is_wide:
        return formula
    programs = (to_postfix(_multiplied(from_postfix(term.program))) for term in formula.terms)
    terms = (replace(term, program=own) for term, own in zip(formula.terms, programs, strict=True))
    return replace(formula, terms=tuple(terms))


def _multiplied(node: Expression) -> Expression:
    if not isinstance(node, tuple):
        return node
    match node[0], *map(_multiplied, node[1:]):
        case ("pow", base, float(n)) if n.is_integer() and 0 < abs(n) <= _HIGHEST_WHOLE_POWER:
            result = base
            for bit in f"{int(abs(n)):b}"[1:]:
                result = ("mul", base, ("square", result)) if bit == "1" else ("square", result)
            return result if n > 0 else ("div", 1.0, result)
        case other:
            return other


def wide_terms(formula: Formula, features: np.ndarray, guarded: bool = True) -> np.ndarray:
    """A row of values for each term. Unless `guarded`, they may be NaN or infinite."""
    evaluator = _Evaluator(formula, features, guarded)
    result = np.empty((len(formula.terms), len(features)))
    with np.errstate(all="ignore"):
        for index, own in enumerate(with_whole_powers_multiplied(formula).terms):
            result[index] = evaluator.term(own)
    return result


class _Evaluator:
    def __init__(self, formula: Formula, features: np.ndarray, guarded: bool) -> None:
        self._inputs, self._features, self._guarded = formula.inputs, features, guarded
        self._columns: dict[int, np.ndarray] = {}

    def term(self, own: Term) -> np.ndarray:
        values = self._guard(self._tree(from_postfix(own.program)), own.low, own.high)
        for index in own.inputs:  # Another batch's term need have no value on this one's rows.
            if self._inputs[index].level is not None:
                values = np.where(self._column(index) == 0, 0.0, values)
        if own.table:
            finder = EffectFinder(own.table.effects)
            values = values * finder.find(self._features, own.table.otherwise)
        return values

    def _tree(self, node: Expression) -> np.ndarray:
        if not isinstance(node, tuple):
            return self._column(node.index) if isinstance(node, Var) else np.array(node)
        arguments = list(map(self._tree, node[1:]))
        values = translate(node[0], arguments, _RULES, guarded=self._guarded, is_wide=True)
        return self._guard(values)

    def _column(self, index: int) -> np.ndarray:
        if index not in self._columns:
            own = self._inputs[index]
            values = self._features[:, own.feature]
            values = values if own.level is None else 1.0 * (values == own.level)
            scaled = (self._guard(values, own.low, own.high) - own.center) / own.scale
            self._columns[index] = self._guard(scaled)
        return self._columns[index]

    def _guard(
        self, values: np.ndarray, low: float = -WIDE_LIMIT, high: float = WIDE_LIMIT
    ) -> np.ndarray:
        return np.clip(values, low, high) if self._guarded else values


def n_undefined(formula: Formula, features: np.ndarray) -> int:
    """The rows on which a guard changes a term: at a pole, outside the domain, or by overflow."""
    limited, printed = (wide_terms(formula, features, guarded) for guarded in (True, False))
    # A decay that has fallen below the limits is as good as the zero that it tends to.
    return int(np.sum(~np.isclose(limited, printed, atol=WIDE_LIMIT**-0.5).all(axis=0)))


def batch_codes(formula: Formula) -> list[float]:
    """The levels of `formula.batch` that have constants."""
    return sorted({own.value for own in formula.levels() if own.feature == formula.batch})


def check_batches(
    formula: Formula, encoding: Encoding, table: frames.Table, features: np.ndarray
) -> None:
    """Refuses a row whose batch has no constants."""
    if formula.batch is None:
        return
    codes = batch_codes(formula)
    if len(unknown := np.flatnonzero(~np.isin(features[:, formula.batch], codes))):
        column = encoding.features[formula.batch].column
        name, cell = encoding.names[column], frames.take_column(table, column).iloc[unknown[0]]
        known = [f"{encoding.categories[name][int(code)]}".removesuffix(".0") for code in codes]
        raise ValueError(
            f"The law has no constants for the batch {str(cell)!r} of {name!r}. It was fitted to "
            f"{listed(known)}."
        )

"""What a fitted formula says and how big it is."""

from collections.abc import Callable

from evofeatures._model.formula import Formula, Input
from evofeatures._trees.expression import Expression, Var, from_postfix, substitute
from evofeatures._trees.nodes import NODES_PER_WEIGHT
from evofeatures._trees.printing import to_text


def model_size(formula: Formula) -> int:
    """Operators, variables and constants, with the heads' but without scaling and guards."""
    trees = sum(len(term.program) for term in formula.terms)
    return trees + sum(1 + NODES_PER_WEIGHT * len(head.weights) for head in formula.outputs)


def term_texts(formula: Formula, label: Callable[[int], str]) -> list[str]:
    return [to_text(term, label) for term in unscaled_terms(formula)]


def formula_text(formula: Formula, label: Callable[[int], str], digits: int | None = None) -> str:
    """The output as one expression without its guards; if there is none, a list of the terms."""
    if not formula.outputs:
        return "; ".join(to_text(term, label, digits) for term in unscaled_terms(formula))
    head = formula.outputs[0]
    text = to_text(head.intercept, label, digits)
    for weight, term in zip(head.weights, unscaled_terms(formula), strict=True):
        is_sum = isinstance(term, tuple) and term[0] in ("add", "sub", "neg")
        product = term if abs(weight) == 1 and not is_sum else _weighted(abs(weight), term)
        text += f" {'-' if weight < 0 else '+'} {to_text(product, label, digits)}"
    return text.removeprefix("0 + ")


def _weighted(weight: float, term: Expression) -> Expression:
    """`weight*a*b` reads better than `weight*(a*b)`."""
    if isinstance(term, tuple) and term[0] in ("mul", "div"):
        return (term[0], _weighted(weight, term[1]), term[2])
    return ("mul", weight, term)


def unscaled_terms(formula: Formula) -> list[Expression]:
    """The terms over encoded features, with each input's scaling written out."""
    return [
        substitute(from_postfix(term.program), lambda v: _scaling(formula.inputs[v.index]))
        for term in formula.terms
    ]


def _scaling(source: Input) -> Expression:
    column = Var(source.feature)
    shifted = ("sub", column, source.center) if source.center else column
    return shifted if source.scale == 1 else ("div", shifted, source.scale)

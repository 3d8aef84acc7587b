"""What a fitted formula says and how big it is."""

from collections.abc import Callable, Sequence

from evofeatures._model.formula import Formula, Input, Label, scored_classes, split_outputs
from evofeatures._trees.expression import Expression, Var, from_postfix, substitute
from evofeatures._trees.nodes import NODES_PER_WEIGHT
from evofeatures._trees.numbers import format_number, shorten
from evofeatures._trees.printing import to_text


def model_size(formula: Formula) -> int:
    """Operators, variables and constants, with the heads' but without scaling and guards."""
    trees = sum(len(term.program) for term in formula.terms)
    n_weights = sum(weight != 0 for head in formula.outputs for weight in head.weights)
    return trees + len(formula.outputs) + NODES_PER_WEIGHT * n_weights


def term_texts(
    formula: Formula, label: Callable[[int], str], digits: int | None = None
) -> list[str]:
    return [to_text(term, label, digits) for term in unscaled_terms(formula, digits)]


def formula_text(
    formula: Formula, label: Callable[[int], str], digits: int | None = None, gap: str = " "
) -> str:
    """The output without its guards, with `gap` between its terms; or, with none, the terms."""
    if not formula.outputs:
        return "; ".join(term_texts(formula, label, digits))
    head = formula.outputs[0]
    parts = [format_number(head.intercept, digits)] if head.intercept or not head.weights else []
    for weight, term in zip(head.weights, unscaled_terms(formula, digits), strict=True):
        is_sum = isinstance(term, tuple) and term[0] in ("add", "sub", "neg")
        product = term if abs(weight) == 1 and not is_sum else _weighted(abs(weight), term)
        parts.append(f"{'-' if weight < 0 else '+'} {to_text(product, label, digits)}")
    text = gap.join(parts).removeprefix("+ ")
    for name, bound in head.shown_bounds:
        text = f"{name}({text}, {format_number(bound, digits)})"
    return text


def score_texts(
    formula: Formula,
    classes: Sequence[Label],
    label: Callable[[int], str],
    digits: int | None = None,
    gap: str = " ",
) -> list[str]:
    """A classifier's outputs, each as `score('class') = ...`."""
    pairs = zip(scored_classes(classes), split_outputs(formula), strict=True)
    return [f"score({name!r}) = {formula_text(one, label, digits, gap)}" for name, one in pairs]


def _weighted(weight: float, term: Expression) -> Expression:
    """`weight*a*b` reads better than `weight*(a*b)`."""
    if isinstance(term, tuple) and term[0] in ("mul", "div"):
        return (term[0], _weighted(weight, term[1]), term[2])
    return ("mul", weight, term)


def unscaled_terms(formula: Formula, digits: int | None = None) -> list[Expression]:
    """The terms over encoded features, with each input's scaling written out."""
    return [
        substitute(from_postfix(term.program), lambda v: _scaling(formula.inputs[v.index], digits))
        for term in formula.terms
    ]


def _scaling(source: Input, digits: int | None) -> Expression:
    column, center = Var(source.feature), shorten(source.center, digits, source.scale)
    shifted = ("sub", column, center) if center else column
    return shifted if source.scale == 1 else ("div", shifted, source.scale)

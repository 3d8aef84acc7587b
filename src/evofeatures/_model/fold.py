"""Folds input scaling into the constants that a formula already has."""

import math

from msgspec.structs import replace

from evofeatures._model.assemble import features_only
from evofeatures._model.formula import Formula, Input, Term
from evofeatures._trees.expression import Expression, Var, from_postfix, to_postfix

_FOLDABLE_SCALES = (1e-4, 1e7)  # Outside these, the operators' protections would start to matter.
_FOLDABLE_OFFSET = 1e3  # A centre further out, in scales, would cancel digits if it were folded.


def fold_scaling(formula: Formula) -> Formula:
    """Move scales and centres into constants and weights that the formula already has."""
    folder, head = _Folder(list(formula.inputs)), formula.outputs[0]
    terms, weights, intercept = [], [], head.intercept
    for term, weight in zip(formula.terms, head.weights, strict=True):
        factor, expression = folder.pull(from_postfix(term.program))
        center, expression = folder.uncentre(expression)
        low, high = (bound / factor + center for bound in (term.low, term.high))
        terms.append((Term(to_postfix(expression), low, high, term.importance), folder.inputs))
        weights.append(weight * factor)
        intercept -= weight * factor * center
    if not all(map(math.isfinite, [intercept, *weights])):
        return formula
    head = replace(head, intercept=intercept, weights=tuple(weights))
    return replace(features_only(terms), outputs=(head,))


class _Folder:
    """Rewrites that keep every node count, so the model's size is the same before and after."""

    def __init__(self, inputs: list[Input]) -> None:
        self.inputs = inputs

    def pull(self, node: Expression) -> tuple[float, Expression]:
        """(k, e) with k > 0 and node == k*e, where e has as little scaling left as possible."""
        match node:
            case Var(index) if _FOLDABLE_SCALES[0] < self.inputs[index].scale < _FOLDABLE_SCALES[1]:
                return 1 / self.inputs[index].scale, self._variant(index, scale=1.0)
            case ("mul" | "div", a, b) if not _takes_factor(node):
                (j, a), (k, b) = self.pull(a), self.pull(b)
                return (j * k if node[0] == "mul" else j / k), (node[0], a, b)
            case ("aq", a, b) if not _takes_factor(node):
                k, a = self.pull(a)
                return k, ("aq", a, self.scaled(b, 1.0))
            case ("neg" | "abs" | "square" | "sqrt" as name, a):
                k, a = self.pull(a)
                return k ** {"square": 2, "sqrt": 0.5}.get(name, 1), (name, a)
            case ("add" | "sub" | "max" | "min" as name, a, b) if _takes_factor(a) != _takes_factor(
                b
            ):
                k, pulled = self.pull(b if _takes_factor(a) else a)
                if _takes_factor(a):
                    return k, self._merge_center((name, self.scaled(a, 1 / k), pulled))
                return k, self._merge_center((name, pulled, self.scaled(b, 1 / k)))
        return 1.0, self.scaled(node, 1.0)

    def scaled(self, node: Expression, factor: float) -> Expression:
        """factor*node. Unless the factor is 1, `_takes_factor(node)` must hold."""
        match node:
            case float():
                return factor * node
            case ("mul" | "div" as name, a, b) if _takes_factor(a):
                k, b = self.pull(b)
                return (name, self.scaled(a, factor * k if name == "mul" else factor / k), b)
            case ("aq", a, b):
                return ("aq", self.scaled(a, factor), self.scaled(b, 1.0))
            case (name, *arguments):
                return self._merge_center((name, *(self.scaled(a, factor) for a in arguments)))
        return node

    def uncentre(self, node: Expression) -> tuple[float, Expression]:
        """(c, e) with node == e - c, where c is the centre of a bare, unscaled variable."""
        if isinstance(node, Var):
            source = self.inputs[node.index]
            is_near = abs(source.center) < _FOLDABLE_OFFSET * self._first_scale(source)
            if source.scale == 1 and is_near:
                return source.center, self._variant(node.index, center=0.0)
        return 0.0, node

    def _merge_center(self, node: tuple) -> Expression:
        """(x - c) + d becomes x + (d - c), and likewise with a weight on x."""
        match node:
            case ("add", Var() as x, float(d)):
                center, bare = self.uncentre(x)
                return ("add", bare, d - center)
            case ("add", ("mul", float(k), Var() as x), float(d)):
                center, bare = self.uncentre(x)
                return ("add", ("mul", k, bare), d - k * center)
        return node

    def _first_scale(self, source: Input) -> float:
        return next(other.scale for other in self.inputs if other.feature == source.feature)

    def _variant(self, index: int, **changes: float) -> Var:
        self.inputs.append(replace(self.inputs[index], **changes))
        return Var(len(self.inputs) - 1)


def _takes_factor(node: Expression) -> bool:
    """Whether a positive factor can go into constants that the node already has."""
    match node:
        case ("mul" | "div" | "aq" | "neg" | "abs", a, *_):
            return _takes_factor(a)
        case ("add" | "sub" | "max" | "min", a, b):
            return _takes_factor(a) and _takes_factor(b)
    return isinstance(node, float)

"""The small edits that polishing tries on a formula."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from evofeatures._model.sample import Draft
from evofeatures._trees.expression import Expression, Var, replace_at
from evofeatures._trees.simplify import simplify, strip_affine

_HAIR = 1e-9  # A new constant starts this far from neutral, or simplifying would remove it.


class Kind(IntEnum):
    SHIFT = 0  # v -> v + c
    SCALE = 1  # v -> c*v
    FREEZE = 2  # v -> c. At a root, this drops the term.
    HOIST = 3  # f(v, w) -> v
    MIX = 4  # v -> v + c*x
    ADD_TERM = 5  # One more term, from the library.


OPERATORS_NEEDED = {Kind.SHIFT: {"add"}, Kind.SCALE: {"mul"}, Kind.MIX: {"add", "mul"}}


class Edit(NamedTuple):
    kind: Kind
    term: int
    position: int
    argument: Any  # FREEZE's constant, HOIST's branch, MIX's variable or ADD_TERM's expression.


def apply(draft: Draft, edit: Edit) -> Draft:
    if edit.kind == Kind.ADD_TERM:
        slopes = np.append(draft.slopes, 0.0)
        return Draft((*draft.expressions, edit.argument), slopes, draft.intercept)

    def change(node: Any) -> Expression:
        match edit.kind:
            case Kind.SHIFT:
                return ("add", node, _HAIR)
            case Kind.SCALE:
                return ("mul", 1 + _HAIR, node)
            case Kind.MIX:
                return ("add", node, ("mul", _HAIR, Var(int(edit.argument))))
            case Kind.HOIST:
                return node[edit.argument]
        return edit.argument

    terms = list(draft.expressions)
    terms[edit.term] = replace_at(terms[edit.term], edit.position, change)
    return draft._replace(expressions=tuple(terms))


def tidy(draft: Draft, operators: Sequence[str]) -> Draft:
    """Simplify each term, and move its outer scale and offset into the head."""
    terms, slopes, intercept = [], [], float(draft.intercept)
    for expression, slope in zip(draft.expressions, draft.slopes.tolist(), strict=True):
        factor, core, offset = strip_affine(simplify(expression, operators))
        intercept += slope * offset
        if isinstance(core, float):
            intercept += slope * factor * core
        else:
            terms.append(core)
            slopes.append(slope * factor)
    return Draft(tuple(terms), np.array(slopes), intercept)

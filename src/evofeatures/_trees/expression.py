"""Trees as nested tuples, for printing and rewriting, and their conversions to the flat forms.

Files hold a tree as a postfix list, and kernels as the prefix array of `nodes.py`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evofeatures._core.stored import stored
from evofeatures._trees.nodes import MAX_HEIGHT, MAX_NODES, NODE
from evofeatures._trees.primitives import BY_CODE, BY_NAME, CONSTANT, VARIABLE, WIDE_LIMIT


@stored("variable")
@dataclass(frozen=True, slots=True)
class Var:
    index: int


# A variable, a constant, or a primitive's name followed by its arguments.
Expression = Var | float | tuple[Any, ...]


def subtrees(expression: Expression) -> Iterator[Expression]:
    """Every subtree, in prefix order."""
    pending = [expression]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, tuple):
            pending.extend(node[:0:-1])


def size(expression: Expression) -> int:
    return 1 + sum(map(size, expression[1:])) if isinstance(expression, tuple) else 1


def variables(expression: Expression) -> set[int]:
    return {node.index for node in subtrees(expression) if isinstance(node, Var)}


def substitute(expression: Expression, replace: Callable[[Var], Expression]) -> Expression:
    """Replace each variable by `replace(variable)`."""
    if isinstance(expression, tuple):
        return (expression[0], *(substitute(argument, replace) for argument in expression[1:]))
    return replace(expression) if isinstance(expression, Var) else expression


def replace_at(
    expression: Expression, position: int, edit: Callable[[Expression], Expression]
) -> Expression:
    """Apply `edit` to the subtree at a position in prefix order."""
    if position == 0 or not isinstance(expression, tuple):
        return edit(expression)
    place, position = 1, position - 1
    while place < len(expression) - 1 and position >= (passed := size(expression[place])):
        place, position = place + 1, position - passed
    edited = replace_at(expression[place], position, edit)
    return (*expression[:place], edited, *expression[place + 1 :])


def from_nodes(tree: np.ndarray) -> Expression:
    return unflatten(tree[: tree["size"][0]])[0]


def unflatten(nodes: np.ndarray) -> tuple[Expression, ...]:
    """The expressions of several trees whose nodes are concatenated."""
    stack: list[Expression] = []
    for code, _, _, variable, value in reversed(nodes.tolist()):
        if code <= CONSTANT:
            stack.append(Var(variable) if code == VARIABLE else value)
        else:
            _, name, arity, *_ = BY_CODE[code]
            stack[-arity:] = [(name, *stack[: -arity - 1 : -1])]
    return tuple(reversed(stack))


def to_nodes(expressions: Sequence[Expression]) -> np.ndarray:
    """The kernels' form: a row of nodes for each expression."""
    trees = [_records(expression) for expression in expressions]
    nodes = np.zeros((len(trees), max(map(len, trees), default=1)), NODE)
    for row, tree in zip(nodes, trees, strict=True):
        row[: len(tree)] = tree
    return nodes


def _records(expression: Expression) -> list[tuple[int, int, int, int, float]]:
    if isinstance(expression, Var):
        return [(VARIABLE, 0, 1, expression.index, 0.0)]
    if not isinstance(expression, tuple):
        return [(CONSTANT, 0, 1, 0, expression)]
    below, height = [], 0
    for argument in map(_records, expression[1:]):
        below += argument
        height = max(height, argument[0][1] + 1)
    _check_extent(height, len(below) + 1)
    return [(BY_NAME[expression[0]].code, height, len(below) + 1, 0, 0.0), *below]


def to_postfix(expression: Expression) -> tuple[int | float | str, ...]:
    """The form in model files: an int is a variable, a float a constant, a str an operator."""
    if isinstance(expression, tuple):
        return (*(token for part in expression[1:] for token in to_postfix(part)), expression[0])
    return (expression.index if isinstance(expression, Var) else float(expression),)


def from_postfix(program: Iterable[int | float | str]) -> Expression:
    """The reverse of `to_postfix`. Raises ValueError unless it is one tree within the limits."""
    stack: list[tuple[Expression, int]] = []
    for count, token in enumerate(program, 1):
        if isinstance(token, str):
            if token not in BY_NAME or len(stack) < BY_NAME[token].arity:
                raise ValueError(f"the operator {token!r} is unknown or lacks an argument")
            arguments, heights = zip(*stack[-BY_NAME[token].arity :], strict=True)
            stack[-len(arguments) :] = [((token, *arguments), max(heights) + 1)]
        elif abs(token) <= WIDE_LIMIT:
            stack.append((Var(token) if isinstance(token, int) else token, 0))
        else:
            raise ValueError(f"the number {token} is beyond ±{WIDE_LIMIT:g}")
        _check_extent(stack[-1][1], count)
    if len(stack) != 1:
        raise ValueError("a program is not one tree")
    return stack[0][0]


def check_constants(program: Iterable[int | float | str], limit: float) -> None:
    for token in program:
        if isinstance(token, float) and abs(token) > limit:
            raise ValueError(f"the number {token} is beyond ±{limit:g}")


def _check_extent(height: int, n_nodes: int) -> None:
    if height > MAX_HEIGHT or n_nodes > MAX_NODES:
        raise ValueError(f"a feature is over {MAX_HEIGHT} levels deep or {MAX_NODES:,} nodes long")

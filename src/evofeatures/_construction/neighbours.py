"""Hill climbing among features that differ by one operator.

Evolution scores several trees together, so it often leaves the parts of a feature in separate
trees, such as `a/b` and `a/c` for `a/(b + c)`. A few steps from one of them reach the whole.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from evofeatures._additive.propose.sample import Residuals
from evofeatures._trees.expression import Expression, Var, size

_STEPS, _WIDTH = 3, 3  # Each step starts from so many of the best features.
_NODE_PRICE = 4.0  # In chi-square.
_BASIC = ("add", "sub", "mul", "div")
Tidy = Callable[[Iterable[Expression]], list[Expression]]  # Gives the trees worth judging.


def climb(
    starts: list[Expression], leaves: list[Var], sample: Residuals, tidy: Tidy
) -> list[Expression]:
    """The features met on the way, in the order of how well each alone fits the sample."""
    costs: dict[Expression, float] = {}
    expanded: set[Expression] = set()
    new = starts
    for _ in range(_STEPS):
        costs |= _costs(new, sample)
        leaders = sorted(costs, key=costs.__getitem__)[:_WIDTH]
        best = [tree for tree in leaders if tree not in expanded]
        expanded.update(best)
        near = tidy(each for tree in best for each in (*pruned(tree), *_edited(tree, leaves)))
        new = [tree for tree in near if tree not in costs]
    costs |= _costs(new, sample)
    return sorted(costs, key=costs.__getitem__)


def pruned(tree: Expression) -> Iterator[Expression]:
    """Each tree that has one operator replaced by one of its arguments."""
    if isinstance(tree, tuple):
        for place, part in enumerate(tree[1:], 1):
            yield part
            yield from ((*tree[:place], less, *tree[place + 1 :]) for less in pruned(part))


def _edited(tree: Expression, leaves: list[Var]) -> Iterator[Expression]:
    """Each tree that has one basic operator changed, or a subtree joined to a leaf by one."""
    if not isinstance(tree, float):
        yield from ((name, tree, leaf) for leaf in leaves for name in _BASIC)
    if isinstance(tree, tuple):
        yield from ((name, *tree[1:]) for name in _BASIC if tree[0] in _BASIC)
        for place, part in enumerate(tree[1:], 1):
            yield from ((*tree[:place], new, *tree[place + 1 :]) for new in _edited(part, leaves))


def _costs(trees: list[Expression], sample: Residuals) -> dict[Expression, float]:
    """Minus twice the log likelihood of a straight line in each tree, plus a price for its size."""
    if not trees:
        return {}
    shares = sample.weights / sample.weights.sum()
    values = sample.columns.values(trees)
    values = values - (values @ shares)[:, None]
    response = sample.response - sample.response @ shares
    explained = (values @ (shares * response)) ** 2 / (values**2 @ shares + 1e-300)
    left = np.maximum(1 - explained / (response**2 @ shares), 1e-12)
    costs = len(shares) * np.log(left) + _NODE_PRICE * np.array(list(map(size, trees)))
    return dict(zip(trees, costs.tolist(), strict=True))

"""A tree as kernels see it: a flat array of nodes in prefix order.

Each node knows the size and height of its subtree. So `tree[0].size` is the tree's length, the
subtree at `i` is `tree[i : i + tree[i].size]`, and whatever lies past the length is garbage.
"""

import numpy as np

from evofeatures._core.draws import mix
from evofeatures._core.jit import inlined, kernel
from evofeatures._trees.primitives import PRIMITIVES

MAX_HEIGHT = 60
MAX_NODES = 2047
NODES_PER_WEIGHT = 3  # What `+ weight*` adds to a tree in a linear head.
_HASH_MULTIPLIER = np.uint64(0xD1342543DE82EF95)
ARITIES = np.bincount([p.code for p in PRIMITIVES], [p.arity for p in PRIMITIVES]).astype(np.int64)
NODE = np.dtype(
    [
        ("code", np.int8),
        ("height", np.int8),
        ("size", np.int16),
        ("variable", np.int32),
        ("value", np.float64),
    ],
    align=True,
)


@inlined
def arity(code: int) -> int:
    return ARITIES[np.uint8(code)]


@inlined
def argument_at(tree: np.ndarray, position: int, number: int) -> int:
    """Where an argument, numbered from 0, of the operator at `position` starts."""
    position += 1
    for _ in range(number):
        position += tree[position].size
    return position


@inlined
def copy_tree(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(source[0].size):
        target[i] = source[i]


@kernel
def measure(tree: np.ndarray, count: int) -> None:
    """Recompute the size and height of the first `count` nodes from those after them."""
    for i in range(count - 1, -1, -1):
        size, height = 1, 0
        for _ in range(arity(tree[i].code)):
            height = max(height, tree[i + size].height + 1)
            size += tree[i + size].size
        tree[i].size = size
        tree[i].height = height


@kernel
def splice(
    host: np.ndarray, cut: int, donor: np.ndarray, graft: int, max_height: int, out: np.ndarray
) -> bool:
    """Write `host` with its subtree at `cut` replaced by `donor`'s at `graft`, if that fits."""
    removed, added = host[cut].size, donor[graft].size
    length = host[0].size - removed + added
    if length > len(out):
        return False
    for i in range(cut):
        out[i] = host[i]
    for i in range(added):
        out[cut + i] = donor[graft + i]
    for i in range(cut + added, length):
        out[i] = host[i - added + removed]
    measure(out, cut)
    return out[0].height <= max_height


@inlined
def genotype_hash(tree: np.ndarray) -> np.uint64:
    """A hash of the tree's nodes, for finding duplicates in a population."""
    digest = np.uint64(0)
    for i in range(tree[0].size):
        payload = tree[i].variable + np.int64(tree[i].value * 2.0**30)
        digest = digest * _HASH_MULTIPLIER + mix(np.uint64(32 * payload + tree[i].code + 1))
    return mix(digest)

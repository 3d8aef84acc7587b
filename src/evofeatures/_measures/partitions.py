"""Measures of a subset taken jointly: group entropy, rough sets and inconsistency.

Rows that agree on every selected column form a block. A row's key is the sum of one random 64-bit
number per (column, level), so blocks are found by hashing, and leaving one column out is a
subtraction.
"""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import mix
from evofeatures._core.jit import inlined, kernel
from evofeatures._measures.information import Discrete
from evofeatures._measures.row_losses import list_selected

GROUP_ENTROPY, ROUGH_SET, PROBABILISTIC_ROUGH_SET, CONSISTENCY = range(4)
_LABEL = -1  # The column number that stands for the label in a key.


class PartitionScratch(NamedTuple):
    selected: np.ndarray
    keys: np.ndarray
    changed_keys: np.ndarray
    slots: np.ndarray  # hash table of first rows
    blocks: np.ndarray  # (2, rows): each row's block, named after its first row
    sizes: np.ndarray  # (2, rows): each block's size
    majority: np.ndarray


def partition_scratch(data: Discrete) -> PartitionScratch:
    n_columns, n_rows = data.codes.shape
    return PartitionScratch(
        selected=np.empty(n_columns + 1, np.int32),
        keys=np.empty(n_rows, np.uint64),
        changed_keys=np.empty(n_rows, np.uint64),
        slots=np.empty(4 << n_rows.bit_length(), np.int32),
        blocks=np.empty((2, n_rows), np.int32),
        sizes=np.empty((2, n_rows), np.int32),
        majority=np.empty(n_rows, np.int32),
    )


@kernel
def joint_fitness(
    data: Discrete,
    scratch: PartitionScratch,
    masks: np.ndarray,
    measure: int,
    alpha: float,
    out: np.ndarray,
) -> None:
    """Write `measure` of each subset in `masks` to `out`.

    `alpha` is group entropy's weight on relevance, or the rough set's required purity.
    """
    keys, changed = scratch.keys, scratch.changed_keys
    for index in range(len(masks)):
        columns = scratch.selected[: list_selected(masks[index], scratch.selected)]
        keys[:] = 0
        for column in columns:
            codes = data.codes[column]
            for row in range(len(keys) if data.levels[column] > 1 else 0):
                keys[row] += _key(column, codes[row])
        for row in range(len(keys)):
            changed[row] = keys[row] + _key(_LABEL, data.labels[row])
        entropy = _find_blocks(data, scratch, keys, 0)
        entropy_with_label = _find_blocks(data, scratch, changed, 1)
        if measure == GROUP_ENTROPY:
            relevance = data.label_entropy + entropy - entropy_with_label
            redundancy = _mean_redundancy(data, scratch, columns, entropy)
            out[index] = alpha * relevance - (1 - alpha) * redundancy
        else:
            out[index] = _block_purity(scratch, measure, alpha)


@inlined
def _key(column: int, level: int) -> np.uint64:
    return mix(np.uint64((np.int64(column) + 2) * 2**32 + level))


@kernel
def _find_blocks(data: Discrete, scratch: PartitionScratch, keys: np.ndarray, which: int) -> float:
    """Group equal keys into `blocks[which]` and `sizes[which]`; return their entropy."""
    slots, blocks, sizes = scratch.slots, scratch.blocks[which], scratch.sizes[which]
    slots[:] = -1
    sizes[:] = 0
    wrap = len(slots) - 1
    for row in range(len(keys)):
        slot = np.int64(keys[row]) & wrap
        while slots[slot] >= 0 and keys[slots[slot]] != keys[row]:
            slot = (slot + 1) & wrap
        if slots[slot] < 0:
            slots[slot] = row
        blocks[row] = slots[slot]
        sizes[blocks[row]] += 1
    sum_n_log_n = 0.0
    for size in sizes:
        sum_n_log_n += data.x_log_x[size]
    return (data.x_log_x[len(keys)] - sum_n_log_n) / len(keys)


@inlined
def _mean_redundancy(
    data: Discrete, scratch: PartitionScratch, columns: np.ndarray, entropy: float
) -> float:
    """The mean information between a column and the rest of the subset."""
    total, rest = 0.0, scratch.changed_keys
    for column in columns:
        if data.levels[column] > 1:
            codes = data.codes[column]
            for row in range(len(rest)):
                rest[row] = scratch.keys[row] - _key(column, codes[row])
            total += data.entropies[column] + _find_blocks(data, scratch, rest, 1) - entropy
    return total / max(len(columns), 1)


@inlined
def _block_purity(scratch: PartitionScratch, measure: int, alpha: float) -> float:
    """The consistency, or the share of rows in the rough set's positive region."""
    majority, n_rows = scratch.majority, len(scratch.keys)
    majority[:] = 0
    for row, block in enumerate(scratch.blocks[0]):
        majority[block] = max(majority[block], scratch.sizes[1, row])
    if measure == CONSISTENCY:
        return majority.sum() / n_rows
    required = 1.0 if measure == ROUGH_SET else alpha
    covered, n_blocks = 0, 0
    for block, size in enumerate(scratch.sizes[0]):
        n_blocks += size > 0
        if majority[block] >= required * size - 1e-9:
            covered += size
    # Columns that split no rows are as good as none, and must not earn the reward for few blocks.
    return covered / n_rows + (0.0 if measure == ROUGH_SET or n_blocks == 1 else 1 / n_blocks)

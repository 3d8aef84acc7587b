"""Entropy and mutual information, in bits, of single discrete columns and of pairs."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from evofeatures._core.jit import kernel
from evofeatures._measures.row_losses import list_selected

_MAX_REMEMBERED_COLUMNS = 2500


class Discrete(NamedTuple):
    """Discrete columns and their labels."""

    codes: np.ndarray  # (columns, rows), uint8, each numbered from 0
    labels: np.ndarray
    levels: np.ndarray
    entropies: np.ndarray
    relevance: np.ndarray  # each column's mutual information with the label
    label_entropy: float
    x_log_x: np.ndarray


def describe(codes: np.ndarray, labels: np.ndarray) -> Discrete:
    n_columns, n_rows = codes.shape
    x_log_x = xlogy(np.arange(n_rows + 1), np.arange(n_rows + 1)) / np.log(2)
    class_counts = np.bincount(labels)
    data = Discrete(
        codes=codes,
        labels=labels.astype(np.int64),
        levels=codes.max(axis=1).astype(np.int64) + 1,
        entropies=np.empty(n_columns),
        relevance=np.empty(n_columns),
        label_entropy=float(x_log_x[n_rows] - x_log_x[class_counts].sum()) / n_rows,
        x_log_x=x_log_x,
    )
    _describe_columns(data, len(class_counts), np.zeros(256 * len(class_counts), np.int32))
    return data


def pair_table() -> np.ndarray:
    """Scratch for the counts of any two columns."""
    return np.zeros(256 * 256, np.int32)


def pair_memory(data: Discrete) -> np.ndarray:
    """Room to remember each pair's information, or none where that would be too large."""
    side = len(data.codes) if len(data.codes) <= _MAX_REMEMBERED_COLUMNS else 0
    return np.full((side, side), np.nan)


@kernel
def _joint_entropy(
    left: np.ndarray,
    right: np.ndarray,
    n_left: int,
    n_right: int,
    data: Discrete,
    table: np.ndarray,
) -> float:
    for row in range(len(left)):
        table[left[row] * n_right + right[row]] += 1
    purity = 0.0
    for cell in range(n_left * n_right):
        purity += data.x_log_x[table[cell]]
        table[cell] = 0
    return (data.x_log_x[len(left)] - purity) / len(left)


@kernel
def _describe_columns(data: Discrete, n_classes: int, table: np.ndarray) -> None:
    for column in range(len(data.codes)):
        codes, levels = data.codes[column], data.levels[column]
        for code in codes:
            table[code] += 1
        entropy = data.x_log_x[len(codes)]
        for level in range(levels):
            entropy -= data.x_log_x[table[level]]
            table[level] = 0
        data.entropies[column] = entropy / len(codes)
        joint = _joint_entropy(codes, data.labels, levels, n_classes, data, table)
        shared = data.entropies[column] + data.label_entropy - joint
        data.relevance[column] = shared if shared > 1e-12 else 0.0


@kernel
def pair_information(data: Discrete, first: int, second: int, table: np.ndarray) -> float:
    i, j = min(first, second), max(first, second)
    if data.levels[i] == 1 or data.levels[j] == 1:
        return 0.0
    joint = _joint_entropy(
        data.codes[i], data.codes[j], data.levels[i], data.levels[j], data, table
    )
    return max(data.entropies[i] + data.entropies[j] - joint, 0.0)


@kernel
def information_with(
    data: Discrete, column: int, others: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    for place, other in enumerate(others):
        out[place] = pair_information(data, column, other, table)


@kernel
def pairwise_fitness(
    data: Discrete,
    masks: np.ndarray,
    weight: float,
    memory: np.ndarray,
    table: np.ndarray,
    selected: np.ndarray,
    out: np.ndarray,
) -> None:
    """weight x (summed relevance) - (1 - weight) x (information summed over pairs).

    Threads may share `memory`: whoever fills a cell writes the same value.
    """
    for index in range(len(masks)):
        columns = selected[: list_selected(masks[index], selected)]
        relevance, redundancy = 0.0, 0.0
        for place, i in enumerate(columns):
            relevance += data.relevance[i]
            if data.levels[i] == 1:
                continue
            for j in columns[:place]:
                shared = memory[i, j] if len(memory) else np.nan
                if np.isnan(shared):
                    shared = pair_information(data, i, j, table)
                    if len(memory):
                        memory[i, j] = shared
                redundancy += shared
        out[index] = weight * relevance - (1 - weight) * redundancy


@kernel
def drop_redundant(data: Discrete, ranked: np.ndarray, table: np.ndarray, kept: np.ndarray) -> None:
    """Keep a column unless a kept one, earlier in `ranked`, tells more of it than the label does.

    Both are measured by symmetrical uncertainty. A column with one level is redundant with any.
    """
    for place, j in enumerate(ranked):
        kept[place] = place == 0 or data.levels[j] > 1
        with_label = data.relevance[j] / (data.entropies[j] + data.label_entropy)
        for earlier in range(place if kept[place] else 0):
            if kept[earlier]:
                i = ranked[earlier]
                shared = pair_information(data, i, j, table)
                if shared / (data.entropies[i] + data.entropies[j]) > with_label + 1e-12:
                    kept[place] = False
                    break

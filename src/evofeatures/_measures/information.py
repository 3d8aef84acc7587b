"""Entropy and mutual information, in bits, of single discrete columns and of pairs."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from evofeatures._core.draws import below
from evofeatures._core.jit import kernel
from evofeatures._measures.row_losses import count_selected, list_selected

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
    """Compute each column's entropy and its mutual information with the labels."""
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
    """Scratch for the contingency table of any two columns."""
    return np.zeros(256 * 256, np.int32)


def pair_memory(data: Discrete) -> np.ndarray:
    """A cache for each pair's mutual information. It is empty if there are too many columns."""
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
    sum_n_log_n = 0.0
    for cell in range(n_left * n_right):
        sum_n_log_n += data.x_log_x[table[cell]]
        table[cell] = 0
    return (data.x_log_x[len(left)] - sum_n_log_n) / len(left)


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
    """The mutual information between two columns."""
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
    """Write the mutual information between `column` and each of `others` to `out`."""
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
    """Score each mask: weight x (summed relevance) - (1 - weight) x (summed pair information).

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
def flip_by_uncertainty(
    data: Discrete,
    usefulness: np.ndarray,
    ranked: np.ndarray,
    masks: np.ndarray,
    share: float,
    stream: np.ndarray,
    table: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """Change each mask in place, among random candidates that number `share` of its members.

    Redundant members are dropped, and outsiders are added if they are more useful than the mean
    of those members. `ranked` lists all columns, most useful first. `drawn` is scratch.
    """
    for mask in masks:
        size = count_selected(mask)
        count = max(round(share * size), 2)
        n_members = min(1 + below(stream, count), size)
        # Drawing each with chance (still wanted) / (still to come) keeps them in rank order.
        wanted, to_come, mean = n_members, size, 0.0
        for column in ranked:
            if wanted == 0:
                break
            if mask[column]:
                if below(stream, to_come) < wanted:
                    drawn[n_members - wanted] = column
                    mean += usefulness[column] / n_members
                    wanted -= 1
                to_come -= 1
        wanted, to_come = count - n_members, len(mask) - size
        for column in ranked:
            if usefulness[column] <= mean + 1e-12:
                break
            if not mask[column]:
                mask[column] = below(stream, to_come) < wanted
                wanted, to_come = wanted - mask[column], to_come - 1
        _drop_redundant(data, usefulness, drawn[:n_members], mask, table)


@kernel
def _drop_redundant(
    data: Discrete, usefulness: np.ndarray, ranked: np.ndarray, mask: np.ndarray, table: np.ndarray
) -> None:
    """Drop a column that is more associated with a kept, higher-ranked one than with the label.

    Association is symmetrical uncertainty. A column with one level is redundant with any.
    """
    for place in range(1, len(ranked)):
        j = ranked[place]
        mask[j] = data.levels[j] > 1
        for i in ranked[:place]:
            if not mask[j]:
                break
            if mask[i]:
                shared = 2 * pair_information(data, i, j, table)
                mask[j] = shared / (data.entropies[i] + data.entropies[j]) <= usefulness[j] + 1e-12

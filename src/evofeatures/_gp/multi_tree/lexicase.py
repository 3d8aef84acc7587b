"""Automatic epsilon-lexicase selection, with epsilon taken from the current candidate pool."""

from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import below
from evofeatures._core.jit import inlined, kernel


class LexicaseScratch(NamedTuple):
    cases: np.ndarray  # 0 .. n - 1 between selections; shuffled lazily during one.
    swaps: np.ndarray
    pool: np.ndarray
    errors: np.ndarray
    work: np.ndarray


def lexicase_scratch(n_individuals: int, n_cases: int) -> LexicaseScratch:
    return LexicaseScratch(
        cases=np.arange(n_cases, dtype=np.uint32),
        swaps=np.zeros(n_cases, np.uint32),
        pool=np.zeros(n_individuals, np.uint32),
        errors=np.zeros(n_individuals, np.float32),
        work=np.zeros(n_individuals, np.float32),
    )


@inlined
def _partition(values: np.ndarray, low: int, high: int, pivot: float, or_equal: bool) -> int:
    """Move the values below `pivot` to the front, without a branch that could be mispredicted."""
    boundary = np.uint64(low)
    for i in range(np.uint64(low), np.uint64(high)):
        value = values[i]
        values[i] = values[boundary]
        values[boundary] = value
        boundary += np.uint64(value <= pivot if or_equal else value < pivot)
    return int(np.int64(boundary))


@kernel
def median(values: np.ndarray, count: int) -> float:
    """The median of the first `count` values, by quickselect. Reorders them."""
    middle = count // 2
    low, high = 0, count
    while high - low > 1:
        a, b, c = values[low], values[(low + high) // 2], values[high - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        boundary = _partition(values, low, high, pivot, False)
        if boundary == low:
            boundary = _partition(values, low, high, pivot, True)
            if middle < boundary or boundary == low:
                break
        if middle < boundary:
            high = boundary
        else:
            low = boundary
    if count % 2:
        return values[middle]
    lower = values[0]
    for i in range(middle):
        lower = max(lower, values[i])
    return (lower + values[middle]) * np.float32(0.5)


@inlined
def _all_equal(fitness: np.ndarray, pool: np.ndarray) -> bool:
    equal = True
    for individual in pool:
        equal &= fitness[individual] == fitness[pool[0]]
    return equal


@kernel
def lexicase(
    errors: np.ndarray, fitness: np.ndarray, stream: np.ndarray, s: LexicaseScratch
) -> int:
    """Pick one row of `errors`, which has an individual in each row and a case in each column."""
    n_left, n_cases, n_used = len(errors), len(s.cases), 0
    for i in range(n_left):
        s.pool[i] = i
    while n_left > 1 and n_used < n_cases:
        swap = n_used + below(stream, n_cases - n_used)
        case = s.cases[swap]
        s.cases[swap], s.swaps[n_used] = s.cases[n_used], swap
        n_used += 1
        least, most = np.float32(np.inf), np.float32(0.0)
        for i in range(n_left):
            error = errors[s.pool[i], case]
            s.errors[i] = s.work[i] = error
            least, most = min(least, error), max(most, error)
        if least == most and _all_equal(fitness, s.pool[:n_left]):
            break  # Clones: no case will tell them apart.
        centre = median(s.work, n_left)
        for i in range(n_left):
            s.work[i] = abs(s.errors[i] - centre)
        limit = least + median(s.work, n_left)
        n_kept = np.uint64(0)
        for i in range(n_left):
            s.pool[n_kept] = s.pool[i]
            n_kept += np.uint64(s.errors[i] <= limit)
        n_left = int(np.int64(n_kept))
    for i in range(n_used):
        s.cases[s.swaps[i]] = s.swaps[i]
    return s.pool[below(stream, n_left)]

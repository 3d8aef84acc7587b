"""Automatic epsilon-lexicase selection.

The training rows (cases) are taken in random order. Each keeps the candidates whose error on it is
within epsilon of the least, where epsilon is the median absolute deviation of their errors.
"""

from typing import Any, NamedTuple

import numpy as np

from evofeatures._core.draws import below
from evofeatures._core.jit import inlined, kernel
from evofeatures._core.lanes import (
    LANES32,
    filled,
    larger,
    largest,
    load,
    magnitude,
    padded_rows,
    smaller,
    smallest,
    store,
    total,
    where_less,
)

Real = float | np.float32


class LexicaseScratch(NamedTuple):
    cases: np.ndarray  # 0 .. n - 1 between selections; shuffled lazily during one.
    swaps: np.ndarray
    pool: np.ndarray
    errors: np.ndarray
    deviations: np.ndarray


def lexicase_scratch(n_individuals: int, n_cases: int) -> LexicaseScratch:
    return LexicaseScratch(
        cases=np.arange(n_cases, dtype=np.uint32),
        swaps=np.zeros(n_cases, np.uint32),
        pool=np.zeros(n_individuals, np.uint32),
        errors=padded_rows(1, n_individuals)[0],
        deviations=padded_rows(1, n_individuals)[0],
    )


@inlined
def _range_within(values: np.ndarray, count: int, low: Real, high: Real) -> tuple[Any, Any]:
    """The least value from `low` up, and the greatest below `high`."""
    least, most = filled(values, np.inf), filled(values, 0.0)
    for i in range(0, count, LANES32):
        x = load(values, i)
        least = smaller(least, where_less(x, low, np.inf, x))
        most = larger(most, where_less(x, high, x, 0.0))
    return smallest(least), largest(most)


@inlined
def _count_below(values: np.ndarray, count: int, limit: Real) -> int:
    below = filled(values, 0.0)
    for i in range(0, count, LANES32):
        below = below + where_less(load(values, i), limit, 1.0, 0.0)
    return int(total(below))


@kernel
def median(values: np.ndarray, count: int, least: Real, most: Real) -> float:
    """The median of `count` values, which lie from `least` >= 0 to `most`.

    A vector of infinities must follow them. The search bisects the floats' bit patterns, which are
    in the same order as the values. Counting is vectorised, and so faster than a quickselect.
    """
    middle = count // 2
    low, high = np.int64(np.float32(least).view(np.int32)), np.float32(most).view(np.int32) + 1
    n_below = 0
    while n_below < middle and high - low > 1:
        trial = (low + high) // 2
        n = _count_below(values, count, np.int32(trial).view(np.float32))
        if n > middle:
            high = trial
        else:
            low, n_below = trial, n
    cut = np.int32(low).view(np.float32)
    upper, lower = _range_within(values, count, cut, cut)
    return upper if count % 2 or n_below < middle else (lower + upper) * np.float32(0.5)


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
        for i in range(n_left):
            s.errors[i] = errors[s.pool[i], case]
        store(s.errors, n_left, np.inf)
        least, most = _range_within(s.errors, n_left, 0.0, np.inf)
        if least == most and _all_equal(fitness, s.pool[:n_left]):
            break  # Clones: no case will tell them apart.
        centre = median(s.errors, n_left, least, most)
        for i in range(0, n_left, LANES32):
            store(s.deviations, i, magnitude(load(s.errors, i) - centre))
        limit = least + median(s.deviations, n_left, np.float32(0), most)
        n_kept = np.uint64(0)
        for i in range(n_left):
            s.pool[n_kept] = s.pool[i]
            n_kept += np.uint64(s.errors[i] <= limit)
        n_left = int(np.int64(n_kept))
    for i in range(n_used):
        s.cases[s.swaps[i]] = s.swaps[i]
    return s.pool[below(stream, n_left)]

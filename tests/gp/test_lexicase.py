import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evofeatures._core.draws import new_stream
from evofeatures._core.lanes import LANES32
from evofeatures._gp.multi_tree.lexicase import lexicase, lexicase_scratch, median


def exact_chances(errors):
    """Each individual's chance, by trying every order of the cases."""
    chances = np.zeros(len(errors))
    for order in itertools.permutations(range(errors.shape[1])):
        pool = np.arange(len(errors))
        for case in order:
            losses = errors[pool, case]
            pool = pool[losses <= losses.min() + np.median(np.abs(losses - np.median(losses)))]
        chances[pool] += 1 / len(pool)
    return chances / chances.sum()


@given(st.lists(st.integers(0, 6) | st.integers(0, 10**6), min_size=1, max_size=60))
def test_median(values):
    padded = np.array(values + [np.inf] * LANES32, np.float32)
    assert median(padded, len(values), padded.min(), np.float32(max(values))) == np.median(values)


@pytest.mark.parametrize("seed", range(4))
def test_selection_frequencies_match_the_exact_chances(seed):
    errors = np.random.default_rng(seed).integers(0, 5 + 20 * seed, (25, 4)).astype(np.float32)
    errors[1] = errors[0] = errors.min(axis=0) + 1  # Two good clones.
    fitness = errors @ np.sqrt([2.0, 3, 5, 7])
    stream, scratch = new_stream(), lexicase_scratch(*errors.shape)
    picks = [lexicase(errors, fitness, stream, scratch) for _ in range(8000)]
    frequencies, chances = np.bincount(picks, minlength=25) / 8000, exact_chances(errors)
    np.testing.assert_allclose(frequencies, chances, atol=0.02)
    assert not frequencies[chances == 0].any()
    assert scratch.cases.tolist() == [0, 1, 2, 3]

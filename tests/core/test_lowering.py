"""Our translation of loops, subscripts and operators, against Python running the same function."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evofeatures._core.jit import kernel

small = st.integers(-9, 9)


@kernel
def visited(start, stop, step):
    digest = 0
    for i in range(start, stop, step):
        digest = (digest * 31 + i + 10) % 1_000_003
    return digest


@given(small, small, small.filter(bool))
def test_a_range_visits_what_pythons_does(start, stop, step):
    assert visited(start, stop, step) == visited.py_func(start, stop, step)


@kernel
def shuffle(cube, i, j):
    plane = cube[i]
    cube[i, j, -1] = plane[j][0] + cube[-1, 0, j] + len(plane) + plane.size
    cube[j, i][1] -= cube[i][1:][0, i] * cube[0, j].size


@given(st.integers(-3, 2), st.integers(-3, 2), st.sampled_from(["C", "F", "strided"]))
def test_subscripts_reach_what_numpys_do(i, j, layout):
    ours, numpys = (np.arange(120.0).reshape(3, 4, 10) ** 2 for _ in range(2))
    view = {"C": np.asarray, "F": np.transpose, "strided": lambda a: a[::-1, :, ::2]}[layout]
    shuffle(view(ours), i, j)
    shuffle.py_func(view(numpys), i, j)
    np.testing.assert_array_equal(ours, numpys)


@kernel
def arithmetic(a, b, x):
    return a // b, a % b, a / b, a * x, x // b, a < x, a >> 1, x**2, (a > 0) & (b > 0)


@given(small, small.filter(bool), st.floats(-5, 5, width=32))
def test_operators_mix_types_as_pythons_do(a, b, x):
    assert arithmetic(a, b, x) == arithmetic.py_func(a, b, x)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evofeatures._trees.expression import Var
from evofeatures._trees.monotony import direction
from evofeatures._trees.ranges import Range, expression_range
from tests.trees.oracles import expressions, naive_value

x, y, flag = map(Var, range(3))
ENDS = st.sampled_from([-4.0, -1.0, -0.3, 0.0, 0.4, 1.0, 2.0, 5.0])
BOXES = st.lists(
    st.tuples(ENDS, ENDS).map(lambda ends: Range(*sorted(ends))), min_size=2, max_size=2
)


@settings(max_examples=400)
@given(expressions(n_variables=2, max_leaves=5), BOXES)
def test_ranges_and_directions_hold_on_a_grid(expression, box):
    grid = np.meshgrid(np.linspace(*box[0], 41), np.linspace(*box[1], 11), indexing="ij")
    values = naive_value(expression, [side.ravel() for side in grid]).reshape(41, 11)
    slack = 1e-7 * (1 + np.abs(values).max())
    low, high = expression_range(expression, lambda v: box[v.index])
    assert low - slack <= values.min() <= values.max() <= high + slack
    way, steps = direction(expression, x, lambda v: box[v.index]), np.diff(values, axis=0)
    assert way not in (0, 1) or steps.min() >= -slack
    assert way not in (0, -1) or steps.max() <= slack


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (("mul", ("max", ("add", x, -2.0), 0.0), ("max", ("sub", 1.0, y), 0.0)), 1),
        (("mul", ("mul", ("gt", 3.0, x), flag), ("gt", y, 0.0)), -1),
        (("mul", ("gt", x, 3.0), ("ln", x)), 1),
        (("mul", x, y), None),
        (("div", flag, x), -1),
        (("div", 1.0, ("add", x, -2.0)), None),
        (("pow", x, -0.7), -1),
        (("logistic", ("sub", y, x)), -1),
        (("sin", ("mul", 0.3, x)), 1),
        (("cos", x), None),
        (("add", ("sin", y), ("max", x, 6.0)), 0),
    ],
)
def test_what_is_proved(expression, expected):
    box = [Range(1.0, 5.0), Range(-2.0, 2.0), Range(0.0, 1.0)]
    assert direction(expression, x, lambda v: box[v.index]) == expected

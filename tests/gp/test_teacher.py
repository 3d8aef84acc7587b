import numpy as np
import pytest

from evofeatures._gp.auto.teacher import _gaussian_process, _ridge, invent_rows, train_teacher
from evofeatures._model.sample import make_sample
from evofeatures._search.loop import Budget

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(2200, 3))
TARGET = np.sin(2 * POINTS[:, 0]) + POINTS[:, 1] + RANDOM.normal(0, 0.5, 2200)


@pytest.mark.parametrize(
    "member", [_ridge, lambda p, s: _gaussian_process(p, np.ones(3) / 3, s, Budget())]
)
def test_a_held_out_value_is_the_fixed_point_of_refitting(member):
    """A linear smoother predicts a row's leave-one-out value if that is given as its target."""
    weights = np.random.default_rng(1).uniform(0.5, 2, 200)
    sample = make_sample((), POINTS[:200], TARGET[:200], weights)
    held_out = member(POINTS[:200], sample).held_out[7]
    sample.target[7] = held_out
    assert member(POINTS[:200], sample).predict(POINTS[7:8])[0] == pytest.approx(held_out)


def test_the_teachers_error_is_honest():
    sample = make_sample((), POINTS[:200], TARGET[:200], np.ones(200))
    teacher = train_teacher(sample, 0, lambda _: True, Budget())
    misses = teacher.predict(POINTS[200:]) - (TARGET[200:] - sample.center) / sample.scale
    assert teacher.error == pytest.approx(np.mean(misses**2), rel=0.25)


def test_invented_rows_keep_levels_and_correlations():
    real = np.column_stack([POINTS[:100, 0], np.exp(POINTS[:100, 0]), POINTS[:100, 1] > 0])
    invented = invent_rows(real, 1000, np.random.default_rng(0))
    np.testing.assert_allclose(np.exp(invented[:, 0]), invented[:, 1])
    assert set(invented[:, 2]) == {0, 1}
    assert len(np.unique(invented, axis=0)) > 120

"""The default search's kernels and forecasts, each against a naive calculation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares

from evofeatures._gp.auto.distil.student import invent_rows
from evofeatures._gp.auto.distil.teacher import _kernel_ridge, _radial, train_teacher
from evofeatures._gp.auto.finish.rounding import rounded
from evofeatures._gp.auto.polish.forecast import Forecast
from evofeatures._gp.auto.propose.bins import bin_sums, number_bins
from evofeatures._gp.auto.propose.regroup import regroup
from evofeatures._gp.auto.propose.scan import LevelSums
from evofeatures._gp.auto.propose.waves import _best_wave
from evofeatures._losses.by_name import LossChoice
from evofeatures._model.sample import Draft
from evofeatures._search.loop import Budget
from evofeatures._trees.expression import Var
from tests.auto.subjects import joint_of

A, B, C = map(Var, range(3))
TERMS = (("sin", ("mul", 1.3, A)), ("div", B, ("add", C, 0.7)))
PARAMETERS = np.array([0.2, 0.9, -0.4, 1.3, 0.7])


def naive(values, table):
    offset, first, second, rate, shift = values
    return (
        offset + first * np.sin(rate * table[:, 0]) + second * table[:, 1] / (table[:, 2] + shift)
    )


def example(n_rows, seed=0):
    random = np.random.default_rng(seed)
    table = random.uniform(1, 4, (n_rows, 3))
    return table, joint_of(table, naive(PARAMETERS, table) + random.normal(0, 0.05, n_rows))


@settings(max_examples=12)
@given(st.integers(20, 1300), st.integers(0, 99))
def test_scores_and_derivatives_equal_finite_differences(n_rows, seed):
    table, joint = example(n_rows, seed)
    fitter, draft = joint.fitter(0), Draft(TERMS, PARAMETERS[1:3], PARAMETERS[0])
    point = fitter.point(formula := fitter.parameters(draft))
    np.testing.assert_allclose(point.scores, naive(PARAMETERS, table), atol=1e-5)

    system = fitter.linearise(draft, formula, point.quadratic)
    moves = [naive(PARAMETERS + h, table) - naive(PARAMETERS - h, table) for h in 1e-6 * np.eye(5)]
    centred = np.array(moves) / 2e-6 - system.centers[:, None]
    prior = system.prior * point.quadratic.deviance
    np.testing.assert_allclose(system.curvature - np.diag(prior), centred @ centred.T, atol=0.01)
    descent = centred @ (joint.loss.target - point.scores) - prior * PARAMETERS
    np.testing.assert_allclose(system.descent, descent, atol=0.01)
    np.testing.assert_allclose(fitter.tape.reaches[:2], (centred[1:3] ** 2).max(axis=1), rtol=1e-4)


def test_fitted_constants_equal_scipys():
    table, joint = example(900)
    start = [0.0, 1.0, -1.0, 1.3, 0.7]
    best = least_squares(lambda values: naive(values, table) - joint.loss.target, start)
    fitted = joint.fitter(0).fit(Draft(TERMS, np.array(start[1:3]), 0.0), 50, settled=1e-4)
    np.testing.assert_allclose(fitted.point.scores, naive(best.x, table), atol=0.01)


def test_a_forecast_of_linear_terms_equals_refitting():
    table, joint = example(700)
    fitter, target = joint.fitter(0), joint.loss.target
    draft, _, point = fitter.fit(Draft((A, B), np.zeros(2), 0.0), 9, settled=1e-6)
    forecast = Forecast.of(fitter, draft, point, [C, ("square", A)], [])
    a, b, c = table.T

    def change(*columns):
        designs = (np.column_stack([np.ones(len(a)), *some]) for some in (columns, (a, b)))
        after, before = (np.linalg.lstsq(design, target)[1][0] for design in designs)
        return (after - before) / len(a)

    added = [change(a, b, c), change(a, b, a * a)]
    np.testing.assert_allclose(forecast.additions()[0], added, rtol=0.1)  # The prior damps it.
    dropped, swapped, _ = forecast.without(1)
    np.testing.assert_allclose([dropped, swapped[0]], [change(a), change(a, c)], rtol=0.02)


def test_a_step_that_overshoots_under_the_log_link_is_shortened():
    random = np.random.default_rng(0)
    table = random.lognormal(0, 1, (3000, 1))
    counts = random.poisson(0.1 * (1 + table[:, 0]) ** 1.5)
    joint = joint_of(table, counts, loss="poisson")
    fitter, constant = joint.fitter(0), joint.drafts[0]
    _, before, near = fitter.fit(constant, 0)
    line = Draft((A,), np.zeros(1), constant.intercept)
    assert fitter.fit(line, 2, near, to_beat=before).error < 0.9 * before


@settings(max_examples=12)
@given(st.integers(10, 400), st.integers(0, 99))
def test_sums_over_bins_equal_a_loop(n_rows, seed):
    table, joint = example(n_rows, seed)
    random, bins = np.random.default_rng(seed), number_bins(joint.rows)
    factor = random.normal(size=n_rows) * (random.random(n_rows) < 0.7)
    pull, curvature = random.normal(size=n_rows), random.random(n_rows)
    expected = np.zeros((3, bins.n_bins, 6))
    for row in np.flatnonzero(factor):
        g, h = pull[row] * factor[row], curvature[row] * factor[row] ** 2
        for j, value in enumerate(table[row]):
            x, place = value - bins.centers[j], np.count_nonzero(bins.knots[j] < value)
            expected[j, place] += [g, g * x, h, h * x, h * x * x, 1]
    sums = bin_sums(bins, np.arange(3), joint.rows, factor, pull, curvature)
    np.testing.assert_allclose(sums, expected, atol=1e-4)


def test_like_levels_merge_and_a_thin_one_joins_the_base():
    counts, effects = np.array([500.0, 500, 500, 500, 1, 0]), np.array([1, -1, 1.02, 0, 0.4, 0])
    groups, change = regroup(LevelSums(0, 1.0, counts * effects, counts), np.zeros(6), 1.0, 5.0, 9)
    assert dict(groups) == pytest.approx({(1,): -1.0, (0, 2): 1.01}, abs=0.02)
    assert change < -1000


def test_the_periodogram_gives_the_least_squares_sine_of_its_phase():
    random = np.random.default_rng(0)
    x, y, noise = random.normal(size=(3, 300))
    target, weights = (
        2 * np.sin(0.9 * x - 1.26 * y + 0.45 * x * y + 1) + noise,
        np.full(300, 1 / 300),
    )
    left, (a, b, c, phase) = _best_wave(x, y, target, weights)
    assert (a, b, c) == pytest.approx((0.9, -1.26, 0.45))
    design = np.column_stack([np.ones(300), np.sin(a * x + b * y + c * x * y + phase)])
    assert left == pytest.approx(np.linalg.lstsq(design, target)[1][0] / 300, rel=0.01)
    assert left < 1.02 * noise.var()


def test_knots_that_no_fit_can_place_are_made_plain():
    table = np.random.default_rng(0).integers(0, 5, (200, 2)).astype(float)
    joint = joint_of(table, (table[:, 0] > 2) + table[:, 1] + np.sin(np.arange(200)))
    # In float32 this knot is 2, and in float64 it would let the rows at 2 through.
    draft = Draft((("gt", A, 1.99999997), ("min", B, 70.0)), np.ones(2), 0.0)
    assert rounded(draft, joint.fitter(0), joint.problem, 0.5).expressions == (("gt", A, 2.0), B)


POINTS = np.random.default_rng(0).normal(size=(2200, 3))
TARGET = np.sin(2 * POINTS[:, 0]) + POINTS[:, 1] + np.random.default_rng(1).normal(0, 0.5, 2200)


def test_a_held_out_value_is_the_fixed_point_of_refitting():
    """A linear smoother predicts a row's leave-one-out value if that is given as its target."""
    random, aims = np.random.default_rng(1), TARGET[:200, None].copy()
    arguments = ([_radial(np.ones(3), 0.5)], POINTS[:200], aims, random.uniform(0.5, 2, 200))
    aims[7] = _kernel_ridge(*arguments, random, Budget()).held_out[7]
    refitted = _kernel_ridge(*arguments, random, Budget())
    assert refitted.predict(POINTS[7:8])[0] == pytest.approx(aims[7])


def test_the_teachers_error_is_honest():
    loss, random = LossChoice().on(TARGET[:200], np.ones(200)), np.random.default_rng(0)
    teacher = train_teacher(POINTS[:200], loss, random, lambda _: True, Budget())
    misses = teacher.predict(POINTS[200:])[:, 0] - TARGET[200:]
    assert teacher.deviance == pytest.approx(np.mean(misses**2), rel=0.25)


@pytest.mark.parametrize("name", ["gamma", "poisson"])
def test_under_a_log_link_the_teacher_does_not_overshoot_the_largest_targets(name):
    random = np.random.default_rng(0)
    sizes = random.lognormal(0, 1, (200, 3))
    mean = sizes @ [3.0, 2.0, 1.0]
    loss = LossChoice(name).on(mean * random.gamma(10, 0.1, 200), np.ones(200))
    teacher = train_teacher(sizes, loss, random, lambda _: True, Budget())
    ratios = np.exp(teacher.predict(sizes)[:, 0]) / mean
    assert ratios[mean.argsort()[-5:]] == pytest.approx(1, abs=0.4)
    assert np.median(np.abs(ratios - 1)) < 0.1


def test_invented_rows_keep_levels_and_correlations():
    real = np.column_stack([POINTS[:100, 0], np.exp(POINTS[:100, 0]), POINTS[:100, 1] > 0])
    variables = joint_of(real, TARGET[:100]).problem.variables
    invented = invent_rows(real, variables, 1000, np.random.default_rng(0))
    assert np.isclose(np.exp(invented[:, 0]), invented[:, 1]).mean() > 0.95
    assert set(invented[:, 2]) == {0, 1}
    assert len(np.unique(invented, axis=0)) > 120

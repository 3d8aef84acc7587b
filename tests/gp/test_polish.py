import dataclasses

import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import least_squares

from evofeatures._gp.auto import settings
from evofeatures._gp.auto.constants import lay_out, linearise, new_tape, record_block
from evofeatures._gp.auto.edits import Edit, Kind
from evofeatures._gp.auto.forecast import forecast, make_library
from evofeatures._gp.auto.polish import Polisher, _shape
from evofeatures._gp.auto.rows import make_rows
from evofeatures._gp.auto.tariff import Limits, tariff_for
from evofeatures._model.formula import Input
from evofeatures._model.sample import Draft, Sample
from evofeatures._search.loop import Budget
from evofeatures._trees.expression import Var, replace_at, subtrees, to_nodes
from evofeatures._trees.primitives import PRIMITIVES
from tests.trees.oracles import expressions, naive_value

a, b, c = map(Var, range(3))
RANDOM = np.random.default_rng(0)
COLUMNS, NOISE, WEIGHTS = RANDOM.normal(size=(3, 700)), RANDOM.normal(size=700), RANDOM.random(700)


def sample_of(target, weights=np.ones(700)):  # noqa: B008
    inputs = tuple(Input(j, 0.0, 1.0, -9.0, 9.0) for j in range(3))
    return Sample(inputs, COLUMNS.T.copy(), target, weights / weights.mean(), 0.0, 1.0)


def polisher_of(sample):
    limits = Limits(200, 20, 100, settings.OPERATORS)
    return Polisher(make_rows(sample), tariff_for(sample.weights, 3, 1.0), limits, Budget())


def draft_of(*terms):
    return Draft(terms, np.ones(len(terms)), 0.0)


def assert_adjoints_match_finite_differences(expression):
    tape = new_tape(100, 700)
    record_block(lay_out(draft_of(expression)), make_rows(sample_of(NOISE)), 512, tape)
    for position, part in enumerate(subtrees(expression)):
        np.testing.assert_allclose(
            tape.values[position, :188], naive_value(part, COLUMNS)[512:], 1e-3, 1e-3
        )
        up, down = (
            naive_value(replace_at(expression, position, lambda v, h=h: ("add", v, h)), COLUMNS)
            for h in (1e-7, -1e-7)
        )
        np.testing.assert_allclose(
            tape.adjoints[position, :188], (up - down)[512:] / 2e-7, 1e-3, 1e-3
        )


@pytest.mark.parametrize("primitive", PRIMITIVES, ids=lambda p: p.name)
def test_each_operators_derivative(primitive):
    first = ("add", ("abs", a), 0.5) if primitive.name == "pow" else a
    assert_adjoints_match_finite_differences(
        ("mul", (primitive.name, first, b, c)[: primitive.arity + 1], c)
    )


KINKED = ["div", "div0", "if_positive", "log", "sqrt", "abs", "max", "min"]
KINKED += ["gt", "pow", "ln", "root", "asin", "exp"]


@given(expressions(max_leaves=6, without=KINKED))
def test_the_chain_rule_on_smooth_trees(expression):
    assert_adjoints_match_finite_differences(expression)


def test_overshooting_a_piled_end_costs_nothing():
    target = np.clip(COLUMNS[0] + NOISE / 4, -1, 0.5)
    sample = dataclasses.replace(sample_of(target), ends=(-1.0, 0.5))
    error = linearise(lay_out(draft_of(a)), make_rows(sample), new_tape(9, 700)).error
    is_free = (target == -1) & (COLUMNS[0] < -1) | (target == 0.5) & (COLUMNS[0] > 0.5)
    assert error == pytest.approx(np.mean((target - COLUMNS[0]) ** 2 * ~is_free), rel=5e-3)


def test_weighted_constants_match_scipy():
    def model(p):
        return p[0] + p[1] * np.sin(p[2] * COLUMNS[0] + p[3]) + p[4] * COLUMNS[1]

    target = model([0.5, 2, 1.4, 0.6, -1]) + NOISE / 10
    expected = least_squares(lambda p: (model(p) - target) * WEIGHTS**0.5, [0, 1, 1.1, 0.2, 1]).x
    sample = sample_of(target, WEIGHTS)
    fit = polisher_of(sample).fit(draft_of(("sin", ("add", ("mul", 1.1, a), 0.2)), b))
    np.testing.assert_allclose(sample.predict(fit.draft), model(expected), atol=3e-3)


def test_forecasts_are_exact_for_a_linear_model():
    def error(*columns):
        design = np.column_stack([np.ones(700), *COLUMNS[list(columns)]])
        return np.linalg.lstsq(design, target)[1][0] / 700

    target = COLUMNS.T @ [1.0, 0.5, 0.3] + NOISE
    polisher = polisher_of(sample_of(target))
    layout = lay_out(polisher.fit(draft_of(a, b)).draft)
    edits = forecast(
        layout, polisher.rows, new_tape(20, 700), make_library(to_nodes([c]), polisher.rows)
    )
    change = {kind: edits.error_change[edits.kind == kind] for kind in Kind}
    assert change[Kind.FREEZE] == pytest.approx(
        [error(1) - error(0, 1), error(0) - error(0, 1)], rel=0.01
    )
    assert change[Kind.ADD_TERM] == pytest.approx([error(0, 1, 2) - error(0, 1)], rel=0.01)
    assert change[Kind.MIX] == pytest.approx([error(0, 1, 2) - error(0, 1)] * 2, rel=0.01)
    assert change[Kind.SHIFT] == pytest.approx([0, 0], abs=1e-4)


def test_polishing_inserts_missing_constants_and_prunes_dead_wood():
    truth = np.sin(1.3 * COLUMNS[0] + 0.5) + COLUMNS[1]
    sample = sample_of(truth + NOISE / 20)
    polisher = polisher_of(sample)
    start = draft_of(("sin", a), ("max", b, ("sub", ("cos", c), 7.0)), ("mul", c, a))
    fit = polisher.polish(start, make_library(to_nodes([]), polisher.rows), 10)
    assert fit.draft.size == 14
    np.testing.assert_allclose(sample.predict(fit.draft), truth, atol=0.03)


def test_an_edit_is_skipped_if_its_term_was_reshaped_since_the_forecast():
    sample = sample_of(np.sin(COLUMNS[0] + 0.5) + np.sin(COLUMNS[1] + 0.5))
    polisher = polisher_of(sample)
    unsimplified = draft_of(*(("sin", ("neg", ("neg", ("max", x, x)))) for x in (a, b)))
    start = polisher.fit(unsimplified)._replace(draft=unsimplified)
    polisher._tape = new_tape(40, 700)
    edits = [
        (Edit(Kind.SHIFT, term, 5, 0.0), (0, 5, _shape([unsimplified.expressions[term]]), term))
        for term in (0, 1)
    ]
    polisher._promising = lambda *_: edits
    result = polisher._try_edits(start._replace(cost=np.inf), None, set(), timed=False)
    assert result.draft.expressions[1] == ("sin", b)

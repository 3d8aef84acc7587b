import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from evofeatures._model.assemble import assemble
from evofeatures._model.check import check_formula
from evofeatures._model.describe import model_size
from evofeatures._model.predict import predict
from evofeatures._model.sample import Draft, make_sample
from evofeatures._model.scaling import standard_inputs
from evofeatures._trees.expression import Var
from tests.trees.oracles import expressions, naive_value

FEATURES = np.random.default_rng(0).normal([5, -300, 0.02], [2, 40, 0.01], (50, 3))
Z_SCORES = ((FEATURES - FEATURES.mean(axis=0)) / FEATURES.std(axis=0)).T
ONES = np.ones(50)
SAMPLE = make_sample(standard_inputs(FEATURES, ONES, 1.0), FEATURES, 7 + 3 * Z_SCORES[0], ONES)
term_lists = st.lists(expressions(max_leaves=7, without=["div", "log"]), min_size=1, max_size=4)


def formula_of(*terms):
    return assemble(Draft(terms, np.arange(1.0, len(terms) + 1), 0.5), SAMPLE, 0.0)


@given(term_lists)
def test_an_assembled_formula_computes_its_draft(terms):
    expected = 7 + 3 * (0.5 + sum(k * naive_value(t, Z_SCORES) for k, t in enumerate(terms, 1)))
    np.testing.assert_allclose(predict(formula_of(*terms), FEATURES)[:, 0], expected, 1e-6, 1e-6)


def test_copies_merge_into_the_shortest_and_constants_leave():
    formula = formula_of(("neg", ("add", Var(2), 1.0)), ("cos", 1.0), Var(2))
    assert [term.program for term in formula.terms] == [(0,)]
    assert [source.feature for source in formula.inputs] == [2]
    assert model_size(formula) == 5


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("inputs", {"feature": 3}),
        ("inputs", {"feature": -1}),
        ("inputs", {"scale": 0.0}),
        ("terms", {"program": (1,)}),
        ("terms", {"program": (-1,)}),
        ("terms", {"low": 1e9}),
        ("outputs", {"weights": ()}),
        ("outputs", {"weights": (float("inf"),)}),
    ],
)
def test_a_formula_that_no_fit_could_make_is_refused(part, change):
    formula = formula_of(("square", Var(1)))
    check_formula(formula, 3, 1)
    damaged = replace(formula, **{part: (replace(getattr(formula, part)[0], **change),)})
    with pytest.raises(ValueError, match=r"input|guard|weight"):
        check_formula(damaged, 3, 1)

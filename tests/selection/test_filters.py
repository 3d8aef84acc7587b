"""Discretisation, the filter measures and ReliefF."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evofeatures import FeatureSelector
from evofeatures._core.threads import Threads
from evofeatures._measures.discretise import supervised_levels
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.objectives.filters import FILTERS, make_filter
from evofeatures._selection.statistics import Statistics
from tests.selection import oracles
from tests.selection.problems import parity, selected, shifted

# The credit applicants of the tutorial: job, saving, family; approved.
APPLICANTS = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 0, 1], [1, 1, 2], [0, 0, 0], [1, 1, 0]])
APPROVED = np.array([1, 1, 0, 1, 0, 0, 1])


def fitness(name, X, y, mask=None, weight=0.9, purity=0.8):
    mask = np.ones(X.shape[1], bool) if mask is None else mask
    objective = make_filter(name, Statistics(SelectionData.plain(X, y)), weight, purity)
    return objective.score(objective.losses(np.array([mask, mask]), Threads())[1], mask)


@given(st.sampled_from(FILTERS), st.integers(8, 60), st.integers(1, 63), st.integers(0, 99))
def test_filters_equal_their_definitions(name, n_rows, bits, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers([1, 2, 2, 3, 3, 4], size=(n_rows, 6)), rng.permutation(n_rows) % 3
    mask = (bits >> np.arange(6)) % 2 == 1
    assert fitness(name, X, y, mask) == pytest.approx(
        oracles.filter_fitness(name, X.T[mask], y), abs=1e-9
    )


def test_only_group_entropy_sees_xor():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 4)
    assert fitness("group_entropy", X, X[:, 0] ^ X[:, 1], weight=1.0) == pytest.approx(1)
    assert fitness("mutual_information", X, X[:, 0] ^ X[:, 1], weight=1.0) == pytest.approx(0)


def test_rough_sets_on_the_tutorials_table():
    assert fitness("rough_set", APPLICANTS, APPROVED) == pytest.approx(5 / 7)
    for purity in (0.8, 1.0):
        score = fitness("probabilistic_rough_set", APPLICANTS, APPROVED, purity=purity)
        assert score == pytest.approx(5 / 7 + 1 / 5)


@given(st.integers(30, 70), st.integers(2, 4), st.floats(0, 5), st.integers(0, 99))
def test_discretisation_follows_fayyad_and_irani(n_rows, n_classes, shift, seed):
    X, y = shifted(n_rows, 1, 1, n_classes, shift, seed)
    values = X[:, 0].round(1)
    codes, cuts, gains = supervised_levels(values[None], y)
    np.testing.assert_array_equal(codes[0], np.searchsorted(oracles.mdl_cuts(values, y), values))
    assert gains[0] == pytest.approx(oracles.information([values > cuts[0]], [y]), abs=1e-9)


def test_bins_let_a_filter_see_a_continuous_interaction():
    X = np.random.default_rng(0).normal(size=(400, 5))
    y = X[:, 0] * X[:, 1] > 0
    selector = FeatureSelector("nsga2", objective="consistency", max_features=2, random_state=0)
    assert selected(selector.set_params(method_params={"bins": 2}).fit(X, y)) == [0, 1]
    with pytest.warns(UserWarning, match="bins"):
        selector.set_params(method_params=None).fit(X[:, 2:], y)


@pytest.mark.parametrize(("method", "n_classes", "k"), [("relief", 2, 1), ("relieff", 3, 10)])
def test_relief_equals_its_definition(method, n_classes, k):
    X, y = shifted(47, n_classes=n_classes)
    y[:-9][y[:-9] == 2] = 0  # A third class with fewer than k rows.
    weights = FeatureSelector(method, n_jobs=2).fit(X, y).scores_
    np.testing.assert_allclose(weights, oracles.relief_weights(X, y, k), atol=1e-12)


@pytest.mark.parametrize("method", ["relief", "relieff"])
def test_relief_ranks_xor_inputs_and_their_copies_first(method):
    X = np.random.default_rng(0).random((400, 7))
    X[:, 2] = X[:, 0]
    selector = FeatureSelector(method, max_features=3).fit(X, (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5))
    assert selected(selector) == [0, 1, 2]
    assert selector.scores_[0] == selector.scores_[2]


def test_focus_finds_exactly_the_parity_bits():
    selector = FeatureSelector("focus").fit(*parity(3, 6))
    assert (selected(selector), selector.search_score_, selector.stop_reason_) == (
        [0, 1, 2],
        1,
        "converged",
    )


def test_focus_says_when_it_cannot_finish():
    with pytest.warns(UserWarning, match="max_evaluations"):
        FeatureSelector("focus", method_params={"max_evaluations": 50}).fit(*parity(3, 6))
    with pytest.raises(ValueError, match="Use 'relieff' or 'auto'"):
        FeatureSelector("focus").fit(*shifted(n_columns=1200))

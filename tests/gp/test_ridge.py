import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from evofeatures._core.lanes import padded_rows
from evofeatures._measures.gram import whole_tiles
from evofeatures._measures.ridge import fit_ridge, ridge_problem, ridge_scratch
from evofeatures._model.head import fit_head

PENALTIES = (0.1, 1.0, 10.0)


def by_refitting(values, target, weights, penalties=PENALTIES):
    """Each left-out row's weighted squared error, and the coefficients, at the best penalty."""
    mean = np.average(values, axis=1, weights=weights)
    spread = np.sqrt(np.average((values.T - mean) ** 2, axis=0, weights=weights))
    design = np.c_[(values.T - mean) / spread, np.ones(len(target))]
    results = []
    for penalty in penalties:
        errors = []
        for row in range(len(target)):
            others = weights * (np.arange(len(target)) != row)
            normal = (design.T * others) @ design + np.diag([penalty] * len(values) + [0])
            solution = np.linalg.solve(normal, (design.T * others) @ target)
            errors.append(weights[row] * (target[row] - design[row] @ solution) ** 2)
        results.append(
            (np.array(errors), Ridge(penalty).fit(design[:, :-1], target, weights).coef_)
        )
    return min(results, key=lambda result: result[0].mean())


def by_kernel(values, target, weights, penalties=PENALTIES):
    n_features, n_rows = values.shape
    features = padded_rows(whole_tiles(n_features), n_rows)
    features[:] = 7.0  # Padding holds whatever a tree made of zeros.
    features[:n_features, :n_rows] = values
    errors, coefficients = padded_rows(1, n_rows)[0], np.zeros(n_features)
    problem, scratch = ridge_problem(target, weights, penalties), ridge_scratch(n_features, n_rows)
    return (
        fit_ridge(features, problem, scratch, errors, coefficients),
        errors[:n_rows],
        coefficients,
    )


@settings(max_examples=25)
@given(st.integers(1, 22), st.integers(5, 70), st.booleans(), st.integers(0, 99))
def test_closed_form_errors_equal_refits(n_features, n_rows, weighted, seed):
    random = np.random.default_rng(seed)
    values = random.normal(3, 1, (n_features, n_rows)) * 10 ** random.uniform(
        -2, 6, (n_features, 1)
    )
    target = values[0] / values[0].std() + random.normal(size=n_rows)
    weights = random.uniform(0.2, 3, n_rows) if weighted else np.ones(n_rows)
    weights /= weights.mean()
    expected_errors, expected_coefficients = by_refitting(values, target, weights)
    fitness, errors, coefficients = by_kernel(values, target, weights)
    np.testing.assert_allclose(errors, expected_errors, 5e-3, 1e-3)
    np.testing.assert_allclose(coefficients, expected_coefficients, atol=1e-4)
    assert fitness == pytest.approx(expected_errors.mean(), rel=2e-3)
    head = fit_head(values, target, weights, PENALTIES)
    assert head.error == pytest.approx(expected_errors.mean(), rel=1e-8)
    np.testing.assert_allclose(head.slopes * head.spreads, expected_coefficients, atol=1e-8)


@settings(max_examples=15)
@given(st.permutations(range(8)), st.integers(1, 8), st.sampled_from([0.01, 0.5, 5]))
def test_the_best_penalty_is_found_wherever_it_stands(powers, count, noise):
    random, penalties = np.random.default_rng(0), [0.05 * 3**power for power in powers[:count]]
    values, weights = random.normal(size=(9, 70)), np.ones(70)
    target = values[0] + noise * random.normal(size=70)
    expected_errors, expected_coefficients = by_refitting(values, target, weights, penalties)
    _, errors, coefficients = by_kernel(values, target, weights, penalties)
    np.testing.assert_allclose(errors, expected_errors, 5e-3, 1e-5)
    np.testing.assert_allclose(coefficients, expected_coefficients, atol=1e-4)


def test_constants_get_no_weight_and_copies_share_theirs_on_many_rows():
    random = np.random.default_rng(0)
    x, weights = random.normal(size=5000), np.ones(5000)
    target = x + random.normal(size=5000)
    values = np.array([x, -3 * x, np.full(5000, 1e9), 1e-8 * random.normal(size=5000)])
    fitness, _, coefficients = by_kernel(values, target, weights)
    assert coefficients == pytest.approx([0.5, -0.5, 0, 0], abs=0.03)
    assert coefficients[2] == coefficients[3] == 0
    assert fitness == pytest.approx(fit_head(values, target, weights, PENALTIES).error, rel=1e-5)

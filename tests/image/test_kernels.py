"""The image kernels, each against a naive oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from evofeatures._core.threads import Threads
from evofeatures._image.head import Targets, exchange, unit_rows
from evofeatures._image.regions import (
    KINDS,
    SHAPES,
    Measurement,
    Region,
    from_row,
    random_rows,
    to_rows,
)
from evofeatures._image.stack import ImageStack
from evofeatures._image.surf import descriptors
from evofeatures._image.svm import fit_svm, vote
from tests.image import oracles

seeds, sides = st.integers(0, 2**32), st.integers(4, 45)


def prepared(images):
    stack = ImageStack(images, (0.0, 255.0), KINDS, Threads())
    return stack, stack.chunk(stack.parts[0])


def measure(images, rows):
    stack, chunk = prepared(images)
    return stack.measured(chunk, rows)[:, : len(images)]


@settings(max_examples=25)
@given(seeds, sides, sides, st.sampled_from([3, 19]))
def test_every_measurement_of_every_shape(seed, height, width, count):
    random = np.random.default_rng(seed)
    images = random.integers(256, size=(count, height, width))
    images[0] = 77
    rows = random_rows(random, 30, sorted(KINDS.keys() - {"surf"}), SHAPES, (height, width))
    expected = [
        [oracles.measured(from_row(row), image, oracles.gradients(image)) for row in rows]
        for image in images / 255
    ]
    assert_allclose(measure(images, rows).T, expected, atol=1e-6)


def test_a_ramp_fills_one_bin_and_a_quarter_turn_moves_it_by_two():
    ramp = np.tile(10 * np.arange(12), (12, 1))
    rows = to_rows([Measurement("hog", b, (Region("square", 2, 2, 8, 8),)) for b in range(8)])
    assert_allclose(measure(np.array([ramp, ramp.T]), rows).T, np.eye(8)[[0, 2]], atol=1e-9)


@settings(max_examples=15)
@given(seeds, sides, sides)
def test_surf_has_64_values_that_brightness_does_not_change(seed, height, width):
    random = np.random.default_rng(seed)
    image = random.integers(200, size=(height, width))
    region = from_row(random_rows(random, 1, ["surf"], ["rectangle"], image.shape)[0]).regions[0]
    plain, brighter = descriptors(prepared(np.array([image, image + 50]))[1], [region])[0]
    assert_allclose(plain, oracles.surf(region, image), atol=1e-9)
    assert_allclose(plain, brighter, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_svm_is_linear_svc(n_classes):
    random, labels = np.random.default_rng(0), np.arange(90) % n_classes
    rows = random.normal(size=(90, 64)) + np.eye(64)[labels] * 2
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    theirs = LinearSVC(C=2.0, tol=1e-8).fit(rows, labels)
    ours = fit_svm(rows.astype(np.float32), labels, np.full(90, 2.0), n_classes, 500)
    assert_allclose(ours, np.column_stack([theirs.coef_, theirs.intercept_]), atol=2e-3)


def test_votes_outweigh_margins_which_break_ties():
    margins = np.array([[0.1, 0.1], [0.1, -5.0], [-90.0, 9.0], [0.1, -5.0]])[:, :, None]
    assert vote(margins).argmax(axis=1).tolist() == [1, 0]


def test_the_exchange_takes_the_rows_that_forward_selection_does():
    random, labels = np.random.default_rng(0), np.arange(80) % 3
    values = random.normal(size=(12, 80)) + random.normal(size=(12, 3))[:, labels]
    targets = Targets(labels, np.full(80, 1 / 80), 3)
    features, coded = unit_rows(values, targets.weights)[0].T, targets.coded()

    def explained(rows):
        ridge = Ridge(targets.penalty, fit_intercept=False).fit(features[:, rows], coded)
        return np.sum(coded * ridge.predict(features[:, rows])) / np.sum(coded**2)

    chosen = [0]
    for _ in range(3):
        chosen.append(max(set(range(12)) - set(chosen), key=lambda j: explained([*chosen, j])))
    chosen.remove(max(chosen, key=lambda j: explained([k for k in chosen if k != j])))
    kept, share = exchange(values, targets, 1, 3, 3)
    assert (kept.tolist(), share) == (chosen, pytest.approx(explained(chosen)))

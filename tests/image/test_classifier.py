"""The contract of every image method, and what tells each from a generic search."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.utils import estimator_checks

from evofeatures import ImageClassifier, load, save
from evofeatures._image.recipes import RECIPES
from evofeatures._image.regions import from_row, to_rows
from evofeatures._trees.expression import from_postfix, to_nodes
from tests.image import oracles
from tests.image.pictures import PATCH, patched, quick, striped

each_method = pytest.mark.parametrize("method", RECIPES)
X, y = patched()


def covered(model):
    mask = np.zeros(model.image_shape_, bool)
    for region in model.regions_.itertuples():
        mask[region.y : region.y + region.height, region.x : region.x + region.width] = True
    return mask


@each_method
@pytest.mark.parametrize("labels", [("dark", "lit"), (3, 5, 9)])
def test_learning_threads_and_storage(method, labels, tmp_path):
    model = quick(method).fit(*patched(90, labels))
    new, truth = patched(70, labels, seed=1)
    assert model.score(new, truth) > (0.85 if len(labels) == 2 else 0.6)
    assert model.transform(new).shape == (70, len(model.get_feature_names_out()))
    save(quick(method, n_jobs=2).fit(*patched(90, labels)), tmp_path / "model.json")
    scores = model.decision_function(new)
    for other in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.decision_function(new), scores)
        assert_array_equal(other.decision_function(new[5:6]), scores[5:6])


@each_method
def test_a_warm_start_continues_and_the_unit_does_not_matter(method):
    whole = quick(method).fit(X, y).decision_function(X)
    model = quick(method, max_iter=3, warm_start=True).fit(X, y).set_params(max_iter=8).fit(X, y)
    assert_array_equal(model.decision_function(X), whole)
    assert_allclose(quick(method).fit(X / 256, y).decision_function(X / 256), whole)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_mixin_order",
    ],
)
def test_the_estimator_checks_that_need_no_table(check):
    getattr(estimator_checks, check)("ImageClassifier", quick("auto"))


def test_cross_validation_and_probabilities():
    assert cross_val_score(quick("auto"), X, y, cv=2, scoring="neg_log_loss").min() > -0.3
    assert not hasattr(quick("gp-hog").fit(X, y), "predict_proba")


@pytest.mark.parametrize("method", ["auto", "gp-hog"])
def test_class_weights_decide_what_cannot_be_told_apart(method):
    noise = np.random.default_rng(0).random((200, 8, 8))
    for label in (0, 1):
        model = quick(method, class_weight={label: 50}).fit(noise[:100], np.arange(100) % 2)
        assert np.mean(model.predict(noise[100:]) == label) > 0.6


def test_ds_gp_never_moves_its_regions():
    boxes = [(14, 3, 6, 6), (0, 0, 5, 5)]
    model = quick("ds-gp", method_params={"boxes": boxes}).fit(X, y)
    assert set() < {region[1:] for region in model._model.regions} <= set(boxes)
    assert model.score(X, y) > 0.85
    with pytest.raises(ValueError, match="does not fit"):
        quick("ds-gp", method_params={"boxes": [(20, 0, 9, 9)]}).fit(X, y)


def test_two_tier_finds_the_patch_and_reads_nothing_else():
    model = quick("two-tier").fit(X, y)
    mask = covered(model)
    assert mask[PATCH].any() and not mask.all()
    assert_array_equal(model.decision_function(np.where(mask, X, 7)), model.decision_function(X))


def test_gp_hog_tells_directions_apart_within_its_region_limit():
    model = quick("gp-hog", method_params={"max_regions": 2}).fit(*striped())
    assert len(model.regions_) <= 2
    assert model.score(*striped(seed=1)) == 1
    assert quick("ds-gp").fit(*striped()).score(*striped(seed=1)) < 0.8


@pytest.mark.parametrize("method", ["two-tier", "gp-hog"])
def test_a_tree_scores_as_the_oracle_does(method):
    images, labels = patched(labels=(0, 1))
    labels[::7] = 1  # Or the smallest tree would do.
    model = quick(method).fit(images, labels)
    trees = to_nodes([from_postfix(program) for program in model._model.programs])
    measurements = list(map(from_row, to_rows(model._model.measurements)))
    unit = (images - images.min()) / np.ptp(images)
    expected = oracles.tree_outputs(trees, measurements, unit)[0]
    assert_allclose(model.decision_function(images), expected, rtol=1e-2, atol=1e-3)


def test_gp_surf_predicts_by_its_regions_vote():
    labels = np.where(np.arange(60) % 5, y, "lit")
    model = quick("gp-surf").fit(X, labels)
    margins = model.transform(X).reshape(60, -1, 64) @ model.coef_[0] + model.intercept_[0]
    lead = np.sign(margins).sum(axis=1)
    says_lit = np.where(lead, lead, margins.sum(axis=1)) > 0
    assert_array_equal(model.predict(X) == "lit", says_lit)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (X.reshape(60, -1), "reshape"),
        (np.stack([X] * 3, axis=-1), "colour"),
        ([X[0], X[1, :5]] * 30, "Image 1 has the shape"),
        (np.where(np.arange(60)[:, None, None] == 4, np.nan, X), "Image 4 contains NaN"),
        (X[:10], "inconsistent"),
    ],
)
def test_bad_images_are_named(images, message):
    with pytest.raises(ValueError, match=message):
        quick("auto").fit(images, y)


def test_new_images_must_be_like_the_training_ones():
    model = quick("auto").fit(X, y)
    with pytest.raises(ValueError, match="fitted on"):
        model.predict(X[:, :10])
    with pytest.warns(UserWarning, match="same unit"):
        model.predict(X / 255)


def test_probabilities_on_noise_stay_near_chance():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(460, 8, 8)), np.arange(460) % 2
    model = ImageClassifier(random_state=0).fit(X[:60], y[:60])
    assert model.predict_proba(X[60:]).max(axis=1).mean() < 0.65

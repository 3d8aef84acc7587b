"""The image classifier: evolved regions of equally sized grey images."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import msgspec
import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from evofeatures._core.settings import override, unknown_name
from evofeatures._core.threads import Threads, single_threaded_libraries
from evofeatures._estimators.fitting import row_weights, starting_point
from evofeatures._estimators.searching import SearchingEstimator
from evofeatures._image.arrays import as_images, check_like_training, pixel_range
from evofeatures._image.check import MAX_CLASSES, check_model
from evofeatures._image.job import ImageJob
from evofeatures._image.model import ImageModel, class_scores, measure
from evofeatures._image.recipes import RECIPES
from evofeatures._image.run import run_method
from evofeatures._search.callback import Callback
from evofeatures._search.loop import Budget
from evofeatures._tables.target import read_target


class ImageState(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    classes: tuple[bool | int | float | str, ...]
    model: ImageModel


def _has_probabilities(estimator: "ImageClassifier") -> bool:
    if estimator.__sklearn_is_fitted__():
        return estimator._model.rule == "probability"
    return estimator.method == "auto"


class ImageClassifier(ClassifierMixin, TransformerMixin, SearchingEstimator):
    """Evolves which regions of an image to look at, and what to measure there, to classify it.

    `X` has the shape (images, height, width), with grey levels in any unit.

    Parameters
    ----------
    method : "auto", the recommended search, or "ds-gp", "two-tier", "gp-surf" or "gp-hog".
    method_params : the method's own settings, such as `{"max_regions": 5}`.
    class_weight : None, "balanced", or a dict from labels to weights.
    population_size : the number of candidates in each iteration; None is the method's default.
    max_iter : the limit on iterations, counted over all warm starts; None is the method's default.
    max_time : seconds after which the best model so far is kept. Such a fit is not reproducible.
    warm_start : whether `fit` on the same data continues the last search.
    n_jobs : the number of threads; None is one and -1 is every core. It does not change the result.
    random_state : the seed.
    verbose : None shows progress on long fits, 0 never and 1 always.
    callback : a function that is given an `extend.Step` after each iteration. True stops the fit.

    Attributes
    ----------
    classes_ : the labels, sorted.
    image_shape_, n_features_in_ : the height and width of an image, and its number of pixels.
    n_iter_, stop_reason_ : as for `EvolutionaryRegressor`.
    """

    _State = ImageState
    _model: ImageModel

    def __init__(
        self,
        method: str = "auto",
        *,
        method_params: Mapping[str, Any] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        population_size: int | None = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int | None = None,
        callback: Callback | None = None,
    ) -> None:
        self.method = method
        self.method_params = method_params
        self.class_weight = class_weight
        self.population_size = population_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the regions, and the measurements of them, that tell the labels `y` apart."""
        self._check_common_params()
        if not isinstance(self.method, str) or self.method not in RECIPES:
            raise unknown_name("method", self.method, RECIPES)
        recipe, budget = RECIPES[self.method], Budget(self.max_time)
        settings = override(recipe.defaults, self.method_params)
        images, labels, weights, classes = self._training_data(X, y, sample_weight)
        start = starting_point(self, (images, labels, weights), budget)
        with Threads(self.n_jobs) as threads, single_threaded_libraries():
            job = ImageJob(
                images,
                labels,
                weights,
                len(classes),
                pixel_range(images),
                recipe.language,
                settings,
                int(self.population_size or recipe.population_size),
                int(self.max_iter or recipe.max_iter),
                start.seed,
                budget,
                threads,
                self.verbose,
            )
            outcome = run_method(self.method, job, start.state)
        self._adopt(classes, outcome.model)
        self._warm = start._replace(state=outcome.warm_state)
        self._history, self.stop_reason_ = outcome.history, outcome.stop_reason
        self.n_iter_ = max(len(outcome.history) - 1, 1)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute a score for each class; for two classes, one that is above 0 for the second."""
        scores = self._apply(class_scores, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Predict each image's class: the one with the highest score."""
        best = self._score_of_each_class(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each of `classes_`. Only the method "auto" has them."""
        return softmax(self._score_of_each_class(X), axis=1)

    def transform(self, X: Any) -> np.ndarray:
        """Compute the model's measurements, with a column for each of `get_feature_names_out()`."""
        return self._apply(measure, X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`, such as `hog(r0)[2]`. `r0` is a row of `regions_`."""
        return np.array(self._fitted.column_names(), dtype=object)

    @property
    def regions_(self) -> pd.DataFrame:
        """Each region's shape and box. `x` is the box's first column, and `y` its first row."""
        regions = self._fitted.regions
        return pd.DataFrame(regions, index=[f"r{index}" for index in range(len(regions))])

    @property
    def expressions_(self) -> list[str]:
        """The evolved features: the trees, or for `auto` what `coef_` multiplies."""
        return self._fitted.expressions()

    @property
    def coef_(self) -> np.ndarray:
        """The weights: a row per score, and a column per expression or SURF descriptor value."""
        return np.array(self._fitted.weights)

    @property
    def intercept_(self) -> np.ndarray:
        """The constant of each score."""
        return np.array(self._fitted.intercepts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    @property
    def _fitted(self) -> ImageModel:
        check_is_fitted(self)
        return self._model

    def _apply(self, function: Any, X: Any) -> np.ndarray:
        """Validate the images, and call `function(model, images, threads)`."""
        model, images = self._fitted, as_images(X)
        check_like_training(images, self.image_shape_, (model.low, model.high))
        with Threads(self.n_jobs) as threads:
            return function(model, images, threads)

    def _score_of_each_class(self, X: Any) -> np.ndarray:
        scores = self._apply(class_scores, X)
        return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, ...]:
        """The images that have a label and a weight, their labels' indices, weights and classes."""
        if y is None:
            raise ValueError("ImageClassifier requires y to be passed, but the target y is None.")
        images = as_images(X)
        target = read_target(y, "classification")
        check_consistent_length(images, np.asarray(y))
        if dropped := len(images) - len(target.rows):
            message = f"Left out {dropped:,} of {len(images):,} images, which have no label."
            warnings.warn(message, stacklevel=3)
        classes = np.asarray(target.classes)
        if len(classes) > MAX_CLASSES:
            raise ValueError(f"y has {len(classes):,} classes, over the limit of {MAX_CLASSES:,}.")
        weights = np.ones(len(target.rows))
        if sample_weight is not None:
            weights = row_weights(sample_weight, len(images), target.rows)
        weights = weights / weights.max()
        weights *= compute_class_weight(
            self.class_weight, classes=classes, y=classes[target.values]
        )[target.values]
        counted = weights > 0
        rows = target.rows[counted]
        images = images if len(rows) == len(images) else images[rows]
        return images, target.values[counted], weights[counted], classes

    def _adopt(self, classes: np.ndarray, model: ImageModel) -> None:
        self.classes_, self._model = classes, model
        self.image_shape_ = (model.height, model.width)
        self.n_features_in_ = model.height * model.width

    def _dump_state(self) -> ImageState:
        return ImageState(tuple(self.classes_.tolist()), self._model)

    def _restore_state(self, state: ImageState) -> None:
        check_model(state.model, len(state.classes))
        self._adopt(np.array(state.classes), state.model)

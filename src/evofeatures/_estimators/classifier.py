"""The classifier: a formula for each class's score."""

import dataclasses
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import asdict, replace
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from evofeatures._construction.methods import ClassWeights
from evofeatures._core.settings import unknown_name
from evofeatures._effects.observations import Observations
from evofeatures._effects.scorecard import Scorecard
from evofeatures._estimators.base import TrainingData
from evofeatures._estimators.fitted_formula import FormulaState
from evofeatures._estimators.predictor import FormulaPredictor, scorecard_of
from evofeatures._losses.by_name import LossChoice
from evofeatures._model import classes, describe, predict
from evofeatures._model.formula import Formula, Label, n_outputs
from evofeatures._search.callback import Callback
from evofeatures._search.job import FormulaJob, FormulaResult
from evofeatures._tables.frames import check_same_rows
from evofeatures._tables.target import as_known_classes


class ClassifierState(FormulaState, frozen=True, kw_only=True):
    classes: tuple[Label, ...]


class EvolutionaryClassifier(ClassifierMixin, FormulaPredictor):
    """Evolves a readable formula for each class's score. The highest score names the class.

    Two classes have one formula, the log-odds of the second. Probabilities are the softmax of the
    scores.

    Parameters
    ----------
    method : "auto", the recommended search, or the published "single-tree".
    class_weight : None, "balanced", or a dict from label to weight, which is 1 where not given.
    monotonic_cst : for two classes, a dict from column to 1 if the probability of the second may
        only rise with it, or -1 if it may only fall; or 1, -1 or 0 for each column.
    fixed_features : terms that stay in the model, such as `["log(age)"]`.
    method_params, n_components, max_size, operators, initial_features, population_size, max_iter,
    max_time, warm_start, n_jobs, random_state, verbose, callback : as for `EvolutionaryRegressor`.
        `max_size` and `n_components` count over all classes.

    Attributes
    ----------
    classes_ : the labels, sorted.
    formula_ : a line for each score, over your columns.
    expressions_, term_importances_, feature_importances_, model_size_, pareto_front_,
    search_score_, history_, n_iter_, stop_reason_, n_features_in_, feature_names_in_,
    ignored_features_ : as for `EvolutionaryRegressor`.
    """

    _State = ClassifierState
    _estimator_name = "EvolutionaryClassifier"
    classes_: np.ndarray

    def __init__(
        self,
        method: str = "auto",
        *,
        class_weight: str | Mapping[Any, float] | None = None,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        fixed_features: Sequence[str] | None = None,
        method_params: Mapping[str, Any] | None = None,
        n_components: int | None = None,
        max_size: int | None = None,
        operators: Sequence[str] | None = None,
        initial_features: Sequence[str] | None = None,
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
        self.class_weight = class_weight
        self.monotonic_cst = monotonic_cst
        self.fixed_features = fixed_features
        self.method_params = method_params
        self.n_components = n_components
        self.max_size = max_size
        self.operators = operators
        self.initial_features = initial_features
        self.population_size = population_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for the formula, on a raw table `X` and its labels `y`.

        Rows with no target, or a `sample_weight` of 0, are left out.
        Rows that share a label in `groups`, such as a patient's, are not independent.
        """
        return self._evolve(X, y, "classification", sample_weight, groups)

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's class: the one with the highest score."""
        winners = classes.winners(self._scores(X))
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class, with a column for each of `classes_`."""
        return classes.probabilities(self._scores(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute a column of scores per class; for two classes, the log-odds of the second."""
        scores = self._scores(X)
        return scores if scores.shape[1] > 1 else scores[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy: the share of rows whose class is predicted correctly.

        A label in `y` may be another spelling of one of `classes_`, such as True for "TRUE".
        """
        check_same_rows(X, y)
        check_is_fitted(self)
        if self.classes_.dtype.kind in "Ob":
            y = as_known_classes(np.ravel(y).tolist(), self.classes_)
        return super().score(X, y, sample_weight)

    def transform(self, X: Any) -> np.ndarray:
        """Compute the constructed features, with a column for each of `expressions_`."""
        return predict.term_values(self._formula, self._encode(X))

    def scorecard(
        self, points: float = 600, odds: float = 50, doubling: float = 20, good: Any = None
    ) -> Scorecard:
        """Convert the model to a scorecard, which gives whole points for each band and level.

        The model must have two classes, and be fitted with `method_params={"shape": "bands"}`.

        At a score of `points`, the odds of the class `good` are `odds` to 1, and they double with
        every `doubling` points. By default, `good` is the class that was commoner in training.
        """
        return scorecard_of(self, points, odds, doubling, good)

    @property
    def formula_(self) -> str:
        """The formula of each score as a line of text, without the range guards."""
        return self._text(self._formula, gap="\n")

    @property
    def _labels(self) -> tuple[Label, ...]:
        """`classes_` as plain values. A label of any other type, such as a date, becomes text."""
        return tuple(x if isinstance(x, Label) else str(x) for x in self.classes_.tolist())

    @property
    def _search_scoring(self) -> str | None:
        return self._method.scoring

    def _text(self, formula: Formula, digits: int | None = None, gap: str = "; ") -> str:
        return gap.join(describe.score_texts(formula, self._labels, self._encoding, digits))

    def _scores(self, X: Any) -> np.ndarray:
        return self._predict(X, self._formula)

    def _run_options(self, job: FormulaJob, data: TrainingData) -> tuple[ClassWeights]:
        assert data.classes is not None
        if job.directions and len(data.classes) > 2:
            raise ValueError(
                f"monotonic_cst needs two classes, and the target has {len(data.classes)}."
            )
        by_class = _class_weights(self.class_weight, data.classes, job.target, job.weights)
        return (ClassWeights(by_class, self.class_weight == "balanced"),)

    def _rows(
        self, data: TrainingData, weights: np.ndarray, loss: LossChoice, exposure: int | None
    ) -> Observations:
        by_class = _class_weights(self.class_weight, self.classes_, data.target, weights)
        rows = super()._rows(data, weights, LossChoice("log_loss"), exposure)
        return dataclasses.replace(rows, class_weights=by_class / by_class.max())

    def _state_of(
        self, result: FormulaResult, job: FormulaJob, data: TrainingData
    ) -> ClassifierState:
        assert data.classes is not None
        self.classes_ = data.classes
        return ClassifierState(**asdict(super()._state_of(result, job, data)), classes=self._labels)

    def _restore_state(self, state: ClassifierState) -> None:  # type: ignore[override]
        classes.check_classes(state.classes)
        self.classes_ = classes.label_array(state.classes)
        super()._restore_state(replace(state, loss=LossChoice("log_loss")))

    @property
    def _n_outputs(self) -> int:
        return n_outputs(len(self.classes_))


def _class_weights(
    class_weight: Any, labels: np.ndarray, codes: np.ndarray, row_weights: np.ndarray
) -> np.ndarray:
    """The weight of each of `labels` that `class_weight` asks for, validated."""
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return 1 / np.bincount(codes, row_weights)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    known = labels.tolist()
    # A class may be absent from one fold's rows. If others have no weight, it is likelier a typo.
    if (unknown := class_weight.keys() - set(known)) and not set(known) <= class_weight.keys():
        raise unknown_name("class_weight label", min(unknown, key=str), map(repr, known))
    weights = [class_weight.get(label, 1.0) for label in known]
    if not all(isinstance(w, numbers.Real) and 0 < float(w) < math.inf for w in weights):
        raise ValueError(f"class_weight must hold numbers above zero; got {class_weight!r}.")
    return np.array(weights, float)

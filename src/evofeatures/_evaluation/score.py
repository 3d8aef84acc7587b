"""`score`: external validation of a fitted model on new rows, with nothing refitted."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.utils.validation import check_is_fitted

from evofeatures._core.seeds import generator, run_seed
from evofeatures._estimators.fitting import row_weights
from evofeatures._estimators.panel import PanelEstimator
from evofeatures._estimators.predictor import known_class_codes
from evofeatures._evaluation import calibration, figures
from evofeatures._evaluation.actuals import Outcome, actual_against_expected
from evofeatures._evaluation.assess import task_of
from evofeatures._evaluation.cohort import CohortScore
from evofeatures._evaluation.figures import Figure, Proportion
from evofeatures._evaluation.outer_folds import codes
from evofeatures._evaluation.shift import shifted_columns
from evofeatures._evaluation.stability_index import stability_indices
from evofeatures._losses.by_name import LossChoice, loss_title
from evofeatures._losses.classes import Logistic
from evofeatures._losses.survival import Cox
from evofeatures._losses.totals import MEAN_LOSSES
from evofeatures._measures.concordance import concordance
from evofeatures._model.classes import case_class
from evofeatures._model.training import TrainingSummary, watched_features
from evofeatures._tables.frames import as_table, check_same_rows, take_rows
from evofeatures._tables.target import Target, read_target

_ROWS_IN_A_GROUP = 20
_LEAST_PROBABILITY = 1e-9


class _Findings(NamedTuple):
    """What the scoring of one task yields, before the intervals are added."""

    figures: dict[str, Figure]  # The first is the headline.
    chance: float
    calibrated: str = ""
    calibration: pd.DataFrame = pd.DataFrame(columns=["rows", "predicted", "observed"])
    slope: tuple[float, float, float] = (math.nan, math.nan, math.nan)
    case: Any = None
    outcomes: Sequence[Outcome] = ()


class _Cohort(NamedTuple):
    X: Any
    target: Target
    weights: np.ndarray
    groups: np.ndarray

    @property
    def n_bins(self) -> int:
        return int(np.clip(len(self.weights) // _ROWS_IN_A_GROUP, 3, 10))


def score(
    model: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> CohortScore:
    """Score a fitted model on new rows, without refitting it.

    Returns a `CohortScore`, which also has the calibration, actual against expected totals, and the
    columns whose distribution has shifted since training.

    Parameters
    ----------
    model : a fitted predictor or panel, or any fitted scikit-learn predictor. It is not changed.
    X, y : the new rows and their target. A panel needs only its markers and covariates.
    groups : a label per row, such as the patient. The intervals resample whole groups.
    sample_weight : a weight per row.
    random_state : sets the resamples.
    """
    task = task_of(model)
    if not hasattr(model, "predict"):
        raise ValueError(f"A {type(model).__name__} makes no predictions, so it has no score.")
    check_is_fitted(model)
    if is_panel := isinstance(model, PanelEstimator):
        task, (model, X) = model._task, model._locked_on(X)
    X = X if np.ndim(X) > 2 else as_table(X)  # Images stay as they are.
    if len(X) != len(y):
        raise ValueError(f"X has {len(X):,} rows, but y has {len(y):,}.")
    check_same_rows(X, y)
    target = read_target(y, task)
    kept, weights = target.rows, np.ones(len(target.rows))
    if dropped := len(y) - len(kept):
        warnings.warn(
            f"Left out {dropped:,} of {len(y):,} rows, which have no target.", stacklevel=2
        )
    if sample_weight is not None:
        weights = row_weights(sample_weight, len(y), kept)
    shares = weights / weights.max()
    own = codes("groups", groups, kept, len(y))
    cohort = _Cohort(
        take_rows(X, kept) if dropped else X,
        target,
        shares / shares.mean(),
        np.arange(len(kept)) if own is None else np.unique(own, return_inverse=True)[1],
    )
    by_task: dict[str, Callable[[Any, _Cohort], _Findings]] = {
        "classification": functools.partial(_score_classifier, counts_case=is_panel),
        "regression": _score_regressor,
        "survival": _score_survival,
    }
    found = by_task[target.task](model, cohort)
    rng = generator(run_seed(random_state))
    features = _features(model, cohort.X) if hasattr(model, "_formula") else None
    actuals = None
    if outcomes := list(found.outcomes):
        actuals = actual_against_expected(outcomes, weights, cohort.groups, model, features)
    shifts, stability = _shifts(model, features, cohort.groups)
    return CohortScore(
        task=target.task,
        n_rows=len(kept),
        n_groups=int(cohort.groups.max()) + 1,
        scores=figures.with_intervals(found.figures, cohort.weights, cohort.groups, rng),
        chance=found.chance,
        case=found.case,
        calibrated=found.calibrated,
        calibration=found.calibration,
        calibration_slope=found.slope,
        shifts=shifts,
        counted=outcomes[0].name if len(outcomes) == 1 else "",
        actual_against_expected=actuals,
        stability=stability,
    )


def _score_classifier(model: Any, cohort: _Cohort, counts_case: bool) -> _Findings:
    """Measure a classifier's discrimination and calibration.

    Of two classes, the totals count the case if `counts_case`, and otherwise the rarer class, in
    which a gap shows best.
    """
    labels, weights = model.classes_.tolist(), cohort.weights
    actual = known_class_codes(cohort.target, labels)
    shares = model.predict_proba(cohort.X) if hasattr(model, "predict_proba") else None
    with warnings.catch_warnings(action=None if shares is None else "ignore"):  # Say it once.
        predicted = pd.Index(labels).get_indexer(model.predict(cohort.X))
    is_right = predicted == actual
    if len(labels) == 2:
        case = case_class(labels)
        happened, probabilities = actual == case, None if shares is None else shares[:, case]
        own = figures.two_class_figures(happened, predicted == case, probabilities)
        own = {"accuracy": Proportion(is_right)} | own if shares is None else own
        chance = np.bincount(actual, weights).max() / weights.sum() if shares is None else 0.5
        found = _Findings(own | {"accuracy": Proportion(is_right)}, chance, case=labels[case])
        what = f"the share of {labels[case]!r}"
    else:
        recalls = {
            f"recall of {labels[k]!r}": Proportion(is_right, actual == k) for k in np.unique(actual)
        }
        balanced: Figure = lambda w: float(np.nanmean([each(w) for each in recalls.values()]))  # noqa: E731
        own = {"balanced accuracy": balanced, "accuracy": Proportion(is_right), **recalls}
        found, what = _Findings(own, 1 / len(labels)), "the share of right answers"
        happened, probabilities = is_right, None if shares is None else shares.max(axis=1)
    if probabilities is None:
        return found
    scores = logit(np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    assert shares is not None
    counted = (
        {0: case if counts_case else shares.mean(axis=0).argmin()}
        if len(labels) == 2
        else dict(enumerate(range(len(labels))))
    )
    outcomes = [
        Outcome(repr(labels[k]), 1.0 * (actual == k), p := shares[:, k], p * (1 - p), output=output)
        for output, k in counted.items()
    ]
    return found._replace(
        outcomes=outcomes,
        calibrated=what,
        calibration=calibration.by_decile(happened, probabilities, weights, count=cohort.n_bins),
        slope=calibration.slope(Logistic(happened * 1.0, weights), scores, cohort.groups),
    )


def _score_regressor(model: Any, cohort: _Cohort) -> _Findings:
    """Measure a regressor's calibration, and the share of its own deviance that it explains."""
    actual, predicted = cohort.target.values, np.ravel(model.predict(cohort.X))
    choice, exposure = getattr(model, "_loss", LossChoice()), None
    choice = choice if choice.is_available else LossChoice()
    if hasattr(model, "_formula") and model._formula.exposure is not None:
        exposure = _features(model, cohort.X)[:, model._formula.exposure]
    if np.ptp(actual) == 0:
        raise ValueError("The target is the same in every row, so a score has no meaning.")
    loss = choice.on(actual, cohort.weights, exposure)
    loss.check()
    rates = predicted if exposure is None else predicted / exposure
    loss, center, scale = loss.standardised()
    scores = ((np.log(rates) if loss.link == "log" else rates) - center) / scale

    def explained(weights: np.ndarray) -> float:
        own = loss.weights * weights / np.where(cohort.weights > 0, cohort.weights, 1)
        return replace(loss, weights=own / own.mean()).explained(scores)

    deviance = f"share of {loss_title(choice.name)} deviance explained"
    name = "R2" if choice.name == "squared_error" else deviance
    errors, quantile = np.abs(actual - predicted), choice.parameters.get("quantile")
    found: dict[str, Figure] = {
        name: explained,
        "mean absolute error": lambda w: errors @ w / w.sum(),
    }
    table = calibration.by_decile(
        actual, predicted, cohort.weights, exposure, quantile, cohort.n_bins
    )
    if quantile is not None:
        found["share of rows at or below the prediction"] = Proportion(actual <= predicted)
        alike = np.ones(len(actual))
        below = Outcome(
            "rows at or below the prediction", 1.0 * (actual <= predicted), quantile * alike, alike
        )
        return _Findings(found, 0.0, f"the {quantile:g} quantile", table, outcomes=[below])
    slope = calibration.slope(loss, scores, cohort.groups)
    slopes = (
        predicted if loss.link == "log" else np.ones(len(actual)) if exposure is None else exposure
    )
    total = Outcome("", actual, predicted, slopes, getattr(loss, "power", 0.0))
    outcomes = [total] if loss.name in MEAN_LOSSES else []
    what = "the target" if exposure is None else "the rate"
    return _Findings(found, 0.0, what, table, slope, outcomes=outcomes)


def _score_survival(model: Any, cohort: _Cohort) -> _Findings:
    """Measure a survival model's concordance, and its calibration at the median event time."""
    loss, risks = Cox(cohort.target.values, cohort.weights), model.predict(cohort.X)
    loss.check()
    time, event = loss.target.T
    found = _Findings({"concordance": lambda w: concordance(time, event, risks, w)}, 0.5)
    horizon = min(float(f"{np.median(time[event > 0]):.2g}"), model.follow_up_)
    with warnings.catch_warnings(action="ignore"):
        probabilities = 1 - model.predict_survival(cohort.X, [horizon])[:, 0]
    hazards = model._state.baselines[model._state.chosen].cumulative_hazards(risks, time)
    return found._replace(
        outcomes=[Outcome("events", event * (time <= model.follow_up_), hazards, hazards)],
        calibrated=f"the chance of an event by {horizon:g}",
        calibration=calibration.events_by_decile(
            time, event, probabilities, horizon, cohort.weights, cohort.n_bins
        ),
        slope=calibration.slope(loss, risks, cohort.groups),
    )


def _shifts(model: Any, features: Any, groups: np.ndarray) -> tuple[pd.DataFrame | None, ...]:
    """The columns whose mean or spread has moved, and every column's stability index."""
    before = getattr(getattr(model, "_state", None), "training", None)
    if before is None:
        return None, None
    watched = watched_features([model._formula], model._encoding)
    after = TrainingSummary.of(features, watched, groups, before.counted, before.references)
    indices = stability_indices(before, watched, model._encoding, features, after.n_independent)
    shifts = shifted_columns(before, after)
    for key, label in watched.items():
        name = model._encoding.names[model._encoding.sources[getattr(key, "feature", key)]]
        if label in shifts.index or f"log({label}/depth)" in shifts.index:
            indices.loc[name, ["psi", "is_shifted"]] = indices["psi"].get(name, math.nan), True
    return shifts, indices.astype({"psi": float, "is_shifted": bool})


def _features(model: Any, X: Any) -> np.ndarray:
    return model._encoding.transform(model._check_table(X))

"""Inner folds that set how far a locked model is shrunk, and that say whether it beats chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._core.seeds import generator
from evofeatures._linear.glm import fit_linear, held_out_deviance
from evofeatures._selection.panel.growth import ForwardGains, shrinkage
from evofeatures._selection.panel.lock import LockedModelFitter, ModelOptions
from evofeatures._selection.panel.rows import unit_rows
from evofeatures._selection.panel.study import FOLD_STREAM, PanelStudy

_N_FOLDS = 5
_PENALTIES = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
_MOST_ROWS, _MOST_CELLS = 1000, 300_000  # With more, the penalty hardly matters.
_SCREENED = 500


class Validated(NamedTuple):
    options: ModelOptions
    z_score: float = 0.0  # Of the held-out scores against the target, beyond the covariates.


def validate(
    study: PanelStudy,
    fitter: LockedModelFitter,
    features: Sequence[int],
    options: ModelOptions,
    reselect: bool,
) -> Validated:
    """Choose the ridge penalty by cross-validation, and test the held-out scores.

    With `reselect`, each fold chooses as many markers afresh. Markers that won among thousands look
    stronger than they are. Folds that share them would shrink too little, and the model's
    probabilities would be too sure on a new cohort.
    """
    adjusted, loss, data = study.adjusted, fitter.loss, study.data
    fixed = [f for f in features if data.unit_of[f] == data.n_units]
    n_markers, n_folds = len(features) - len(fixed), min(_N_FOLDS, adjusted.design.n_groups)
    is_long = adjusted.design.n_independent > _MOST_ROWS and not study.is_wide
    is_large = len(loss) * len(features) * loss.n_outputs > _MOST_CELLS
    if not n_markers or n_folds < 3 or is_long or is_large:
        return Validated(options)
    folds = adjusted.design.assign_folds(n_folds, generator(study.seed, FOLD_STREAM))
    penalties = [*_PENALTIES, *([0.01, 1e-6] if study.is_numbers else [])]
    held_out = np.zeros((len(penalties), len(loss), loss.n_outputs))
    deviances = np.zeros(len(penalties))
    for fold in range(n_folds):
        train, test = folds != fold, folds == fold
        own = list(features)
        if reselect and not options.products:
            own = fixed + _markers_of(study, train, n_markers)
        design, part = fitter.design(own, options._replace(penalty=np.inf)), loss.take(train)
        for index, penalty in enumerate(penalties):
            linear = fit_linear(design.values[train], part, np.minimum(design.penalties, penalty))
            scores = linear.scores(design.values)
            deviances[index] += held_out_deviance(loss, scores, train)
            held_out[index, test] = scores[test] - scores[train].mean(axis=0)
    best = int(deviances.argmin())
    scores = adjusted.adjust(held_out[best].T)
    z_scores = adjusted.design.z_scores(scores, adjusted.targets, adjusted.n_fitted)
    z_score = float(np.trace(z_scores) / min(z_scores.shape) ** 0.5)
    return Validated(options._replace(penalty=penalties[best]), z_score)


def _markers_of(study: PanelStudy, rows: np.ndarray, count: int) -> list[int]:
    """Choose `count` markers on `rows` alone, by a faster version of the panel's selection."""
    adjusted = study.adjusted
    constant = unit_rows((adjusted.roots * rows)[None])
    targets = adjusted.targets * rows
    targets = unit_rows(targets - (targets @ constant.T) @ constant)
    strengths = np.linalg.norm(adjusted.columns @ targets.T.astype(np.float32), axis=1)
    ranked = np.argsort(-strengths, kind="stable")
    features = ranked[adjusted.is_candidate[ranked]][:_SCREENED]
    columns = adjusted.columns[features] * rows
    columns = unit_rows(columns - (columns @ constant.T) @ constant, 1e-6)
    ridge, gain_weights = shrinkage(adjusted, strengths[features] / (strengths.max() or 1.0))
    forward = ForwardGains(columns @ targets.T, ridge)
    chosen: list[int] = []
    for _ in range(min(count, len(features))):
        gains = forward.gains() * gain_weights
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        forward.add(best, columns @ columns[best])
    return features[chosen].tolist()

"""Chooses the loss for `loss="auto"`, and limits the influence of extreme targets."""

import numpy as np
from msgspec.structs import replace
from scipy.stats import rankdata

from evofeatures._estimators.base import TrainingData
from evofeatures._linear.glm import fit_linear
from evofeatures._losses.by_name import LossChoice
from evofeatures._losses.choose import choose_loss
from evofeatures._measures.moments import standardised
from evofeatures._tables.encoding import Encoding
from evofeatures._tables.order import canonical_order
from evofeatures._tables.outliers import find_outliers, mistyped_rows

_PILOT_ROWS, _LARGEST_ROWS, _ROWS_PER_COLUMN = 1500, 20, 30
_PRIOR_ROWS = 5  # A level's mean rank is shrunk as if it had so many more rows of middle rank.


def chosen_loss(
    data: TrainingData, weights: np.ndarray, encoding: Encoding, exposure: int | None
) -> tuple[LossChoice, np.ndarray]:
    """Choose a loss from a sample of the rows, and under a log link cap outlying targets.

    Returns the loss and the target to fit. Neither depends on the order of the rows.
    """
    is_extreme = mistyped_rows(data.target, data.features) & (exposure is None)
    order = canonical_order(data.features, data.target, weights)
    largest = data.target[order].argsort(kind="stable")[-_LARGEST_ROWS:]
    sample = order[:: -(-len(order) // (20 * _PILOT_ROWS))]
    sample = np.append(sample, np.setdiff1d(np.flatnonzero(is_extreme), sample))
    if len(sample) < len(order):  # The rules also ask for the least and the greatest target.
        sample = np.append(sample, [data.target.argmin(), data.target.argmax()])
    features, groups = _rank_encoded(data, sample, encoding), data.groups
    loss = choose_loss(
        features,
        data.target[sample],
        weights[sample],
        exposure,
        None if groups is None else groups[sample],
        is_extreme[sample],
    )
    if loss.on(data.target[sample], weights[sample]).link != "log":
        return loss, data.target
    rows = order[np.union1d(np.arange(0, len(order), -(-len(order) // _PILOT_ROWS)), largest)]
    target = data.target.copy()
    target[rows] = _capped(_rank_encoded(data, rows, encoding), target[rows], weights[rows])
    if count := np.count_nonzero(target != data.target):
        remark = (
            f" In {count:,} of {len(target):,} rows the target is far above what their columns "
            "suggest, as if mistyped, and was capped. Name the loss to keep it."
        )
        loss = replace(loss, reason=loss.reason + remark)
    return loss, target


def winsorised_target(data: TrainingData, target: np.ndarray) -> np.ndarray:
    """Winsorise extreme targets at one range beyond the others, for Huber's loss.

    The best fit is the same however far out such a row is, but a huge one would swamp the deviance.
    """
    if not (is_extreme := mistyped_rows(data.target, data.features)).any():
        return target
    low, high = target[~is_extreme].min(), target[~is_extreme].max()
    return target.clip(low - (high - low), high + (high - low))


def _capped(features: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cap each target whose ratio to a pilot fit is an outlier, at the largest other ratio."""
    unit = target.max()
    shifted = target / unit + (0.0 if target.min() > 0 else np.median(target[target > 0]) / unit)
    logs = np.log(np.maximum(shifted, 1e-300))
    ranks, logs = standardised(rankdata(features, axis=0))[0], logs - logs.mean()
    ranks = ranks[
        :, np.argsort(-np.abs(logs @ ranks), kind="stable")[: len(logs) // _ROWS_PER_COLUMN]
    ]
    # Straight lines over ranks are too stiff to follow a single row.
    fitted = fit_linear(ranks, LossChoice().on(logs, weights), 1.0).scores(ranks)[:, 0]
    ratios, capped = np.exp(logs - fitted), target.copy()
    for stray in find_outliers(ratios):
        if ratios[stray.rows[0]] > stray.others[1]:
            capped[stray.rows] *= stray.others[1] / ratios[stray.rows]
    return capped


def _rank_encoded(data: TrainingData, rows: np.ndarray, encoding: Encoding) -> np.ndarray:
    """The features of `rows`, with each level's code replaced by its shrunken mean target rank."""
    features, target = data.features[rows], data.target[rows]
    ranks = rankdata(target) - (len(rows) + 1) / 2
    for j, feature in enumerate(encoding.features):
        if feature.kind == "level":
            codes = np.unique(features[:, j], return_inverse=True)[1]
            features[:, j] = (np.bincount(codes, ranks) / (np.bincount(codes) + _PRIOR_ROWS))[codes]
    return features

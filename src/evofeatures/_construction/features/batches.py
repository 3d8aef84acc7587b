"""Chooses, by cheap measures of a learner's residuals, the few candidates that it is to try.

A tree can use any shape along a feature, and a smooth learner mostly a slope. Nothing asks which
kind the learner is: it tries a batch for each.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from evofeatures._construction.features.arithmetic import LONGEST
from evofeatures._construction.features.feature import Feature
from evofeatures._construction.features.steps import step_gains, without_steps
from evofeatures._construction.features.training import Training
from evofeatures._linear.forward import ForwardSelection
from evofeatures._measures.moments import standardised

_BATCH = 4
_LEAST_STEPS, _LEAST_SLOPE = 5.0, 20.0  # In chi-square, for a candidate to be worth a trial.
_PER_NODE = 0.96  # What each node leaves of a candidate's gain.
_ALIKE = 0.98  # The correlation of ranks from which two features count as one.


def by_steps(
    pool: Sequence[Feature], accepted: Sequence[Feature], residuals: np.ndarray, training: Training
) -> list[Feature]:
    """A few dissimilar features whose step functions best explain the residuals."""
    pool = list(filter(_gives_new_splits, pool))
    if not pool:
        return []
    values = np.array([training.values(own) for own in (*pool, *accepted)])
    ranks = standardised(rankdata(values, axis=1).T)[0]
    is_alike = np.abs(ranks.T @ ranks)[:, : len(pool)] > _ALIKE * len(ranks)
    is_closed, discounts = is_alike[len(pool) :].any(axis=0), _discounts(pool)
    residuals, batch = residuals * training.weights, list[Feature]()
    while len(batch) < _BATCH:
        gains = np.where(is_closed, 0.0, step_gains(values[: len(pool)], residuals) * discounts)
        if gains[best := int(gains.argmax())] < _LEAST_STEPS:
            break
        batch.append(pool[best])
        is_closed |= is_alike[best]
        is_closed[best] = True
        residuals = without_steps(values[best], residuals)
    return batch


def by_slopes(
    pool: Sequence[Feature], accepted: Sequence[Feature], residuals: np.ndarray, training: Training
) -> list[Feature]:
    """A few features that a linear fit of the residuals would add to what the learner has."""
    if not pool:
        return []
    values = np.column_stack([training.values(own) for own in pool])
    given = np.column_stack([training.passed, *map(training.values, accepted)])
    is_narrow = 2 * given.shape[1] < len(given)
    forward = ForwardSelection(values, residuals.T, training.weights, given if is_narrow else None)
    discounts, batch = _discounts(pool), list[Feature]()
    while len(batch) < _BATCH:
        gains = forward.gains() * len(values) * discounts
        if gains[best := int(gains.argmax())] < _LEAST_SLOPE:
            break
        batch.append(pool[best])
        forward.add(best)
    return batch


def _gives_new_splits(feature: Feature) -> bool:
    """Whether a tree could split on this feature in a way that it cannot on simpler ones.

    A function of one column adds no split, and nor does a curve along another feature.
    """
    n_columns = len({source.feature for source in feature.inputs})
    return bool(feature.term.tables) or (n_columns > 1 and not feature.term.lookup)


def _discounts(pool: Sequence[Feature]) -> np.ndarray:
    """A factor on each feature's gain that falls with its length, to favour short ones."""
    return _PER_NODE ** np.minimum([sum(map(len, own.term.programs)) for own in pool], LONGEST)

"""A sample as the constant fitter reads it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from evofeatures._core.lanes import padded, padded_rows
from evofeatures._gp.auto.classes.sample import ClassSample
from evofeatures._model.sample import Sample
from evofeatures._model.scaling import scaled_columns

_PILE_SHARE, _PILE_ROWS = 0.05, 20
_HAIR = 1e-5


class Rows(NamedTuple):
    """Padded float32 rows.

    Where many targets pile up at an end of their range (zeros, a saturated sensor, the top grade),
    predictions are clipped there. Overshooting such a target then costs nothing, and the formula
    need not spend nodes on a flat stretch. `floor` and `ceiling` lie just inside those ends.

    For a `ClassSample` the loss is logistic, and the target and its ends are probabilities.
    """

    columns: np.ndarray
    target: np.ndarray
    root_weights: np.ndarray
    n_rows: int
    width: int
    floor: float
    ceiling: float
    is_logistic: bool
    offsets: np.ndarray
    entropies: np.ndarray  # The least log loss that each target allows.

    def uncensored(self, target: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """The target, moved out to the prediction wherever that overshoots at no cost."""
        is_free = np.maximum(target, prediction) < self.floor
        is_free |= np.minimum(target, prediction) > self.ceiling
        return np.where(is_free, prediction, target)


def piled_ends(target: np.ndarray) -> tuple[float, float]:
    """The least and the greatest target, or infinity for an end where few rows lie."""
    enough = max(_PILE_SHARE * len(target), _PILE_ROWS)
    low, high = float(target.min()), float(target.max())
    return (
        low if np.count_nonzero(target == low) >= enough else -math.inf,
        high if np.count_nonzero(target == high) >= enough else math.inf,
    )


def make_rows(sample: Sample) -> Rows:
    count, ends = len(sample), sample.ends
    target, root_weights, offsets, entropies = padded_rows(4, count)
    target[:count], root_weights[:count] = sample.target, np.sqrt(sample.weights)
    columns = scaled_columns(sample.inputs, sample.features, np.float32)
    if is_logistic := isinstance(sample, ClassSample):
        offsets[:count], entropies[:count] = (
            sample.offsets,
            entr(sample.target) + entr(1 - sample.target),
        )
    hair = _HAIR / 100 if is_logistic else _HAIR
    floor, ceiling = ends[0] + hair, ends[1] - hair
    return Rows(
        columns,
        target,
        root_weights,
        count,
        padded(count),
        floor,
        ceiling,
        is_logistic,
        offsets,
        entropies,
    )

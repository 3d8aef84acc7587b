"""The fitness of trees whose output is above zero for their own class, from running sums."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from evofeatures._core.seeds import generator
from evofeatures._image.job import FITNESS_DIGITS, HASHING, ImageJob

N_SUMS = 6
_SMOOTHED_DIGITS = 4  # A smaller gain is a tie, which the smaller tree wins.
_LEAST_SPREAD = 1e-300


class Scores(NamedTuple):
    accuracy: np.ndarray
    # The accuracy if each side's outputs were normal. It rewards a wide gap between the sides.
    smoothed: np.ndarray
    behaviour: np.ndarray  # A hash of the tree's answers.


class OneVsRest:
    """The accuracy of trees that tell one class from the rest."""

    def __init__(self, job: ImageJob, label: int) -> None:
        sides = np.column_stack([job.labels != label, job.labels == label]) * job.weights[:, None]
        totals = sides.sum(axis=0)
        self._sides = sides / totals
        # Among many classes, always saying "rest" is hard to beat unless the sides weigh alike.
        self._shares = totals / totals.sum() if job.n_classes == 2 else np.full(2, 0.5)
        hash_keys = generator(job.seed, HASHING).integers(2**53 // len(sides), size=len(sides))
        self._if_above_zero = np.column_stack([self._sides @ (self._shares * [-1, 1]), hash_keys])

    def sums(self, outputs: np.ndarray, part: slice) -> np.ndarray:
        """`N_SUMS` numbers for each tree, which add up over the parts of the images."""
        answers = (outputs > 0) @ self._if_above_zero[part]
        return np.hstack([answers, outputs @ self._sides[part], outputs**2 @ self._sides[part]])

    def scores(self, sums: np.ndarray) -> Scores:
        gains, behaviour, means, squares = sums[:, 0], sums[:, 1], sums[:, 2:4], sums[:, 4:]
        spreads = np.sqrt(np.maximum(squares - means**2, _LEAST_SPREAD))
        smoothed = ndtr(means * [-1, 1] / spreads) @ self._shares
        accuracy = self._shares[0] + gains
        return Scores(accuracy.round(FITNESS_DIGITS), smoothed.round(_SMOOTHED_DIGITS), behaviour)

"""Ways to compare subsets: by loss, by loss and size, or by Pareto dominance."""

from typing import Any, Literal

import moocore
import numpy as np

from evofeatures._selection.evaluator import Subset

Update = Literal["error", "error-then-size", "no-larger", "compromise"]
Choice = Literal["best", "knee"]

_COMPROMISE_ACCURACY = 0.95


def improves(update: Update, loss: Any, size: Any, old_loss: Any, old_size: Any) -> Any:
    """Whether a new subset replaces a swarm's best under the rule `update`. It takes arrays too."""
    better, equal_and_smaller = loss < old_loss, (loss == old_loss) & (size < old_size)
    if update == "error":
        return better
    if update == "error-then-size":
        return better | equal_and_smaller
    if update == "no-larger":
        return (better & (size <= old_size)) | equal_and_smaller
    nearly_as_good = (1 - loss > _COMPROMISE_ACCURACY * (1 - old_loss)) | (loss <= old_loss)
    return (better & (size <= old_size)) | (nearly_as_good & (size < old_size))


def dominates(points: np.ndarray, others: np.ndarray) -> Any:
    """Pareto dominance along the last axis, with both objectives minimised."""
    return (points <= others).all(axis=-1) & (points < others).any(axis=-1)


def non_dominated(points: np.ndarray) -> np.ndarray:
    """Which points are on the front. Of equal points only the first is, and no infinite loss."""
    return moocore.is_nondominated(points) & (points[:, 1] < np.inf)


def crowding(points: np.ndarray) -> np.ndarray:
    """NSGA-II's crowding distance: the scaled gap between a point's neighbours, or infinity."""
    distance = np.zeros(len(points))
    for values in points.T:
        order = np.argsort(values, kind="stable")
        ranked = values[order]
        distance[order[1:-1]] += (ranked[2:] - ranked[:-2]) / (ranked[-1] - ranked[0] or 1.0)
        distance[order[[0, -1]]] = np.inf
    return distance


def by_front_then_crowding(points: np.ndarray) -> tuple[np.ndarray, int]:
    """NSGA-II's order of the points, best first, and the size of the first front."""
    fronts = moocore.pareto_rank(points)
    distance = np.empty(len(points))
    for front in np.unique(fronts):
        distance[fronts == front] = crowding(points[fronts == front])
    return np.lexsort((-distance, fronts)), int(np.count_nonzero(fronts == fronts.min()))


def hypervolume(points: np.ndarray) -> float:
    """The area that (share of the columns, loss) points dominate, up to (1, 1)."""
    return float(moocore.hypervolume(points, ref=[1.0, 1.0]))


def choose(front: list[Subset], choice: Choice) -> Subset:
    """The lowest loss, or the knee: the point farthest below the line between the two ends."""
    if choice == "best" or len(front) < 3:
        return front[-1]
    points = np.array([(subset.size, subset.loss) for subset in front])
    distances = ((points - points.min(axis=0)) / np.ptp(points, axis=0)).sum(axis=1)
    return front[len(front) - 1 - int(distances[::-1].argmin())]

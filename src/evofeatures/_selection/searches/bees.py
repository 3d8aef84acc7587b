"""The binary artificial bee colony MDisABC, whose moves are measured by Jaccard's distance."""

import numpy as np

from evofeatures._core.settings import Count, Probability
from evofeatures._selection.searches.base import (
    SearchSettings,
    SubsetSearch,
    Threshold,
    Turn,
    distinct_others,
)

_USUAL_LIMIT = 50
# The scale of a move falls over a fixed number of iterations, so that a run can be prolonged.
_FIRST_SCALE, _LAST_SCALE, _SCALE_ITERATIONS = 0.9, 0.5, 100


class BeeSettings(SearchSettings, frozen=True, kw_only=True):
    threshold: Threshold = 0.75  # A new source selects each unit with a chance of 1 - threshold.
    limit: Count | None = None
    crossover_rate: Probability = 0.25


class BeeColony(SubsetSearch):
    """Improves subsets, the food sources, by crossover, and replaces those that stall.

    `population` food sources, each with one employed bee, and as many onlookers.
    """

    def start(self, turn: Turn) -> None:
        if self.population < 4:
            raise ValueError("The bee colony needs a population_size of 4 or more.")
        self.sources = np.empty((self.population, turn.space.n_units), bool)
        self.losses, self.trials = np.empty(self.population), np.zeros(self.population, np.int64)
        self._scout(np.arange(self.population), turn)

    def step(self, turn: Turn) -> None:
        self._visit(np.arange(self.population), turn)
        quality = 1 / (1 + self.losses - min(self.losses.min(), 0))
        onlookers = turn.rng.choice(self.population, self.population, p=quality / quality.sum())
        self._visit(onlookers, turn)
        if self.trials.max() >= (self.settings.limit or _USUAL_LIMIT):
            self._scout(np.array([self.trials.argmax()]), turn)

    def _visit(self, visited: np.ndarray, turn: Turn) -> None:
        """Cross each source with a mutant of three others, and keep the child if it is better."""
        rng, own = turn.rng, self.sources[visited]
        bases, lefts, rights = self.sources[distinct_others(rng, self.population, 3)[:, visited]]
        scale = np.interp(turn.iteration, [0, _SCALE_ITERATIONS], [_FIRST_SCALE, _LAST_SCALE])
        distances = scale * jaccard_distance(lefts, rights)
        best = self.sources[self.losses.argmin()]
        mutants = np.array(
            [mutant(base, far, best, rng) for base, far in zip(bases, distances, strict=True)]
        )
        children = np.where(rng.random(own.shape) < self.settings.crossover_rate, mutants, own)
        children = turn.space.repair_at_random(children, rng, own)
        for source, child, loss in zip(visited, children, turn.evaluate(children), strict=True):
            self.trials[source] += 1
            if loss < self.losses[source]:
                self.sources[source], self.losses[source], self.trials[source] = child, loss, 0

    def _scout(self, sources: np.ndarray, turn: Turn) -> None:
        found = turn.rng.random((len(sources), turn.space.n_units)) >= self.settings.threshold
        self.sources[sources] = turn.space.repair_at_random(found, turn.rng)
        self.losses[sources], self.trials[sources] = turn.evaluate(self.sources[sources]), 0


def jaccard_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The share of the units in either mask that are not in both, along the last axis."""
    return (first ^ second).sum(axis=-1) / np.maximum((first | second).sum(axis=-1), 1)


def mutant(
    base: np.ndarray, distance: float, best: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A mask as near as possible to this Jaccard distance from `base`.

    Which units it keeps and adds is left to chance, or half of the time follows `best`.
    """
    members, outsiders = np.flatnonzero(base), np.flatnonzero(~base)
    added = np.arange(len(outsiders) + 1)
    union = np.maximum(len(members) + added, 1)
    kept = np.minimum(np.rint((1 - distance) * union), len(members)).astype(np.int64)
    n_added = np.abs(1 - kept / union - distance).argmin()
    priority = rng.random(len(base)) + best * (rng.random() < 0.5)
    mask = np.zeros(len(base), bool)
    for units, count in ((members, kept[n_added]), (outsiders, n_added)):
        mask[units[np.argsort(-priority[units])[:count]]] = True
    return mask

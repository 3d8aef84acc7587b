"""Binary ant colony optimisation, as a MAX-MIN ant system."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from evofeatures._core.settings import Probability
from evofeatures._selection.searches.base import SearchSettings, SubsetSearch, Turn

MIN_PHEROMONE, MAX_PHEROMONE = 0.1, 6.0
_LEAST_HEURISTIC = 1e-3


class AntSettings(SearchSettings, frozen=True, kw_only=True):
    alpha: Annotated[float, Meta(ge=0, le=20)] = 1.0
    beta: Annotated[float, Meta(ge=0, le=20)] = 0.5
    evaporation: Probability = 0.2


class AntColony(SubsetSearch):
    """Unit j has two nodes: 2j leaves it out and 2j + 1 selects it. An ant visits one of each pair.

    All edges into a node share its pheromone. A subset does not depend on the order of the tour,
    and later ants would seldom meet a trail that lay on single edges.
    """

    def start(self, turn: Turn) -> None:
        self.pheromone = np.full(2 * turn.space.n_units, MAX_PHEROMONE)
        self.leader = np.zeros(turn.space.n_units, bool)
        self.step(turn)

    def step(self, turn: Turn) -> None:
        n_units, evaporation = turn.space.n_units, self.settings.evaporation
        bits = turn.rng.random((self.population, n_units)) < self._chances_of_selection(turn)
        masks = turn.space.repair_at_random(bits, turn.rng, self.leader)
        losses = turn.evaluate(masks)
        self.leader = masks[losses.argmin()]
        # A node that the best ant always visits tends to the maximum, whatever the loss's scale.
        self.pheromone *= 1 - evaporation
        self.pheromone[2 * np.arange(n_units) + self.leader] += evaporation * MAX_PHEROMONE
        np.clip(self.pheromone, MIN_PHEROMONE, MAX_PHEROMONE, out=self.pheromone)

    def _chances_of_selection(self, turn: Turn) -> np.ndarray:
        """Each unit's probability of selection, from its two nodes' pheromones and heuristics.

        The heuristic for selecting a unit is its relevance, and for leaving it out the mean.
        """
        # Adding the mean keeps within reach a unit that tells nothing on its own.
        relevance = turn.stats.usefulness + turn.stats.usefulness.mean()
        heuristic = np.column_stack([np.full_like(relevance, relevance.mean()), relevance])
        attraction = self.pheromone.reshape(-1, 2) ** self.settings.alpha
        attraction *= np.maximum(heuristic, _LEAST_HEURISTIC) ** self.settings.beta
        return attraction[:, 1] / attraction.sum(axis=1)

"""Binary ant colony optimisation. Unit j has two nodes: 2j leaves it out and 2j + 1 selects it."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from evofeatures._core.settings import Probability
from evofeatures._selection.searches.base import SearchSettings, SubsetSearch, Turn

MIN_PHEROMONE, MAX_PHEROMONE = 0.1, 6.0
MAX_UNITS_WITH_EDGES = 300
_LEAST_APPEAL = 1e-3


class AntSettings(SearchSettings, frozen=True, kw_only=True):
    alpha: Annotated[float, Meta(ge=0, le=20)] = 1.0
    beta: Annotated[float, Meta(ge=0, le=20)] = 0.5
    evaporation: Probability = 0.05


class AntColony(SubsetSearch):
    """Pheromone lies on the edges between nodes or, on wide data, on the nodes."""

    def start(self, turn: Turn) -> None:
        n_nodes = 2 * turn.space.n_units
        has_edges = turn.space.n_units <= MAX_UNITS_WITH_EDGES
        self.pheromone = np.full((n_nodes, n_nodes) if has_edges else n_nodes, MIN_PHEROMONE)
        self.leader = np.zeros(turn.space.n_units, bool)
        self.step(turn)

    def step(self, turn: Turn) -> None:
        has_edges = self.pheromone.ndim == 2
        routes, bits = self._walk_edges(turn) if has_edges else self._walk_nodes(turn)
        masks = turn.space.repair_at_random(bits, turn.rng, self.leader)
        losses = turn.evaluate(masks)
        best = losses.argmin()
        self.leader = masks[best]
        nodes = 2 * routes[best] + self.leader[routes[best]]
        self.pheromone *= 1 - self.settings.evaporation
        self.pheromone[(nodes[:-1], nodes[1:]) if has_edges else nodes] += max(1 - losses[best], 0)
        np.clip(self.pheromone, MIN_PHEROMONE, MAX_PHEROMONE, out=self.pheromone)

    def _attraction(self, leave_out: np.ndarray, select: np.ndarray) -> np.ndarray:
        appeal = np.stack([leave_out, select], axis=-1).reshape(*select.shape[:-1], -1)
        appeal = np.maximum(appeal, _LEAST_APPEAL) ** self.settings.beta
        return self.pheromone**self.settings.alpha * appeal

    def _walk_edges(self, turn: Turn) -> tuple[np.ndarray, np.ndarray]:
        """Each ant's order of visiting the units, and its mask."""
        similarity = turn.stats.all_similarities.repeat(2, axis=0)
        attraction = self._attraction(similarity, 1 - similarity)
        ants, n_units = np.arange(self.population), turn.space.n_units
        unvisited = np.ones((self.population, 2 * n_units))
        nodes = np.empty((n_units, self.population), np.int64)
        weights = unvisited
        for place, draws in enumerate(turn.rng.random(nodes.shape)):
            wheel = np.cumsum(weights, axis=1)
            nodes[place] = (wheel > (draws * wheel[:, -1])[:, None]).argmax(axis=1)
            unvisited[ants, nodes[place]] = unvisited[ants, nodes[place] ^ 1] = 0.0
            weights = attraction[nodes[place]] * unvisited
        bits = np.empty((self.population, n_units), bool)
        bits[ants, nodes // 2] = nodes % 2
        return nodes.T // 2, bits

    def _walk_nodes(self, turn: Turn) -> tuple[np.ndarray, np.ndarray]:
        usefulness = turn.stats.usefulness
        attraction = self._attraction(np.full_like(usefulness, usefulness.mean()), usefulness)
        chances = attraction[1::2] / (attraction[::2] + attraction[1::2])
        bits = turn.rng.random((self.population, len(chances))) < chances
        return np.broadcast_to(np.arange(len(chances)), bits.shape), bits

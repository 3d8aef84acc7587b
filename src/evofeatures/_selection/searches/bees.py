"""The artificial bee colony."""

import numpy as np

from evofeatures._core.settings import Count
from evofeatures._selection import decoders
from evofeatures._selection.searches.base import SearchSettings, SubsetSearch, Threshold, Turn


class BeeSettings(SearchSettings, frozen=True, kw_only=True):
    threshold: Threshold = 0.5
    limit: Count | None = None


class BeeColony(SubsetSearch):
    """`population` food sources, each with one employed bee, and as many onlookers."""

    def start(self, turn: Turn) -> None:
        self.sources = np.empty((self.population, turn.space.n_units))
        self.losses, self.trials = np.empty(self.population), np.zeros(self.population, np.int64)
        self._scout(np.arange(self.population), turn)

    def step(self, turn: Turn) -> None:
        self._visit(np.arange(self.population), turn)
        quality = 1 / (1 + self.losses - min(self.losses.min(), 0))
        self._visit(
            turn.rng.choice(self.population, self.population, p=quality / quality.sum()), turn
        )
        limit = self.settings.limit or max(5, turn.space.n_units // 2)
        if len(exhausted := np.flatnonzero(self.trials >= limit)):
            self._scout(exhausted, turn)

    def _visit(self, visited: np.ndarray, turn: Turn) -> None:
        rng, bees = turn.rng, np.arange(len(visited))
        genes = rng.integers(turn.space.n_units, size=len(bees))
        partners = (visited + rng.integers(1, self.population, len(bees))) % self.population
        tried = self.sources[visited]
        gaps = tried[bees, genes] - self.sources[partners, genes]
        tried[bees, genes] = np.clip(
            tried[bees, genes] + rng.uniform(-1, 1, len(bees)) * gaps, 0, 1
        )
        losses = turn.evaluate(decoders.by_threshold(tried, self.settings.threshold, turn))
        for source, position, loss in zip(visited, tried, losses, strict=True):
            self.trials[source] += 1
            if loss < self.losses[source]:
                self.sources[source], self.losses[source], self.trials[source] = position, loss, 0

    def _scout(self, sources: np.ndarray, turn: Turn) -> None:
        found = turn.rng.random((len(sources), turn.space.n_units))
        masks = decoders.by_threshold(found, self.settings.threshold, turn)
        self.sources[sources], self.trials[sources] = found, 0
        self.losses[sources] = turn.evaluate(masks)

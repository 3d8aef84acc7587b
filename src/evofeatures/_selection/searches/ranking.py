"""Relief and ReliefF, which weigh each unit once and do not search."""

import numpy as np

from evofeatures._core.settings import Count
from evofeatures._selection.searches.base import Search, SearchSettings, Turn
from evofeatures._selection.statistics import relief_weights


class ReliefSettings(SearchSettings, frozen=True, kw_only=True):
    n_neighbors: Count = 10
    n_samples: Count | None = None
    threshold: float | None = None


class Relief(Search):
    def start(self, turn: Turn) -> None:
        data, settings = turn.stats.data, self.settings
        queries = np.sort(turn.rng.permutation(data.n_rows)[: settings.n_samples])
        self.weights = weights = relief_weights(data, settings.n_neighbors, queries, turn.threads)
        threshold = settings.threshold
        if threshold is None:
            # Useless columns scatter evenly around 0, so the lowest weight shows their reach.
            threshold = -np.inf if turn.space.is_capped else max(-weights.min(), 0.0)
        self.answer = turn.scored(turn.space.best_of(weights > threshold, weights))
        self.finished = True

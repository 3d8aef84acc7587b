"""Relief and ReliefF, which weigh each unit once and do not search."""

import numpy as np

from evofeatures._core.settings import Count
from evofeatures._selection.dataset import SelectionData
from evofeatures._selection.searches.base import SearchSettings, SubsetSearch, Turn
from evofeatures._selection.statistics import relief_weights

_MOST_DIFFERENCES = 1e12  # About five minutes.


class ReliefSettings(SearchSettings, frozen=True, kw_only=True):
    n_neighbors: Count = 10
    n_samples: Count | None = None
    threshold: float | None = None


class Relief(SubsetSearch):
    """Weighs each unit by how it differs between a row and its nearest hits and misses."""

    def check_size(self, data: SelectionData) -> None:
        # Ranking a row's distance costs as much as eight columns.
        affordable = int(_MOST_DIFFERENCES / data.n_rows / (len(data.columns) + 8))
        if min(self.settings.n_samples or data.n_rows, data.n_rows) > affordable:
            raise ValueError(
                f"Relief compares each row with every other, which does not scale to this table. "
                f"Set method_params={{'n_samples': {min(affordable, 1000)}}} (at most "
                f"{affordable:,}) to weigh columns by a sample of the rows, or use 'auto'."
            )

    def start(self, turn: Turn) -> None:
        data, settings = turn.stats.data, self.settings
        queries = turn.rng.permutation(data.n_rows)[: settings.n_samples]
        self.weights = weights = relief_weights(
            data, settings.n_neighbors, queries, turn.threads, turn.budget
        )
        threshold = settings.threshold
        if threshold is None:
            # Useless columns scatter evenly around 0, so the lowest weight shows their reach.
            threshold = -np.inf if turn.space.is_capped else max(-weights.min(), 0.0)
        self.answer = turn.scored(turn.space.best_of(weights > threshold, weights))
        self.finished = True

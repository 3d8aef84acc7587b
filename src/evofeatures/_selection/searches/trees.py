"""Genetic programming as a selector: the columns are the leaves of trees that classify well."""

import numpy as np

from evofeatures._core.settings import Count, Probability
from evofeatures._gp.single_tree.engine import Generation, TreeSearch
from evofeatures._gp.single_tree.fitness import one_vs_rest
from evofeatures._gp.single_tree.rows import ClassRows
from evofeatures._gp.single_tree.settings import GENERATIONS, Depth, TreeSettings, tree_plan
from evofeatures._selection.searches.base import SearchSettings, SubsetSearch, Turn
from evofeatures._selection.statistics import relief_weights
from evofeatures._trees.expression import Var, subtrees

_MOST_DIFFERENCES = 2e9  # Past about a second, ReliefF asks only a sample of the rows.


class EmbeddedSettings(SearchSettings, frozen=True, kw_only=True):
    max_depth: Depth = 8
    positive_weight: Probability | None = 0.5


class RankSettings(EmbeddedSettings, frozen=True, kw_only=True):
    top: Count = 50
    generations: Count = GENERATIONS


class Embedded(SubsetSearch):
    """Selects the leaves of one GP run's best trees. An iteration is a generation."""

    def start(self, turn: Turn) -> None:
        self.seed = _new_seed(turn)
        self.generations: tuple[Generation, ...] = ()
        self.step(turn)

    def step(self, turn: Turn) -> None:
        search = _tree_search(self, turn, turn.stats.class_rows, self.seed, self.generations)
        if search.step() is None:
            self.finished = True
            return
        self.generations = search.state
        self.weights = counts = _leaves_per_unit(search, turn.stats.data.unit_of, turn)
        self.answer = turn.scored(turn.space.best_of(counts > 0, counts))


class TreeRanking(SubsetSearch):
    """Ranks units by how often they are leaves of the best trees of many GP runs.

    Iteration 0 chooses the terminals, and each later one is a whole run.
    """

    def start(self, turn: Turn) -> None:
        data, top = turn.stats.data, self.settings.top
        gains = data.best_per_unit(turn.stats.entropy_cuts[1])
        n_queries = max(int(_MOST_DIFFERENCES / data.n_rows / (len(data.columns) + 8)), 10)
        queries = turn.rng.permutation(data.n_rows)[:n_queries]
        relief = relief_weights(data, 10, queries, turn.threads, turn.budget)
        self.terminals = np.zeros(data.n_units, bool)
        for ranking in (gains, relief):
            self.terminals[np.argsort(-ranking, kind="stable")[:top]] = True
        self.counts = np.zeros(data.n_units)
        self.tie_breaks = np.maximum(gains, 0) / (1 + gains)  # Under 1, so only ever breaks a tie.
        self._conclude(turn)

    def step(self, turn: Turn) -> None:
        data, rows = turn.stats.data, turn.stats.class_rows
        features = np.flatnonzero(data.feature_masks(self.terminals[None])[0])
        search = _tree_search(self, turn, rows.with_columns(features), _new_seed(turn))
        for _ in range(self.settings.generations + 1):
            if search.step() is None:
                break
        self.counts += _leaves_per_unit(search, data.unit_of[features], turn)
        self._conclude(turn)

    def _conclude(self, turn: Turn) -> None:
        self.weights = self.counts + self.tie_breaks
        least = 0.0 if turn.space.is_capped else self.counts[self.terminals].mean()
        kept = self.terminals & (self.counts >= least)
        self.answer = turn.scored(turn.space.best_of(kept, self.weights))


def _new_seed(turn: Turn) -> int:
    return int(turn.rng.integers(2**62))


def _tree_search(
    method: SubsetSearch, turn: Turn, rows: ClassRows, seed: int, state: tuple[Generation, ...] = ()
) -> TreeSearch:
    settings = method.settings
    plan = tree_plan(
        TreeSettings(max_depth=settings.max_depth), len(rows.columns), method.population
    )
    fitnesses = one_vs_rest(rows, settings.positive_weight)
    return TreeSearch(fitnesses, plan, seed, turn.threads, turn.budget, state)


def _leaves_per_unit(search: TreeSearch, unit_of: np.ndarray, turn: Turn) -> np.ndarray:
    """How often the best trees use each searched unit. `unit_of` is by terminal."""
    leaves = [n.index for tree in search.best() for n in subtrees(tree) if isinstance(n, Var)]
    n_units = turn.space.n_units
    return np.bincount(unit_of[leaves], minlength=n_units + 1)[:n_units].astype(float)

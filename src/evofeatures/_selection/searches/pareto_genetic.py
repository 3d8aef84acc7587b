"""NSGA-II, SPEA2 and PAES on bit strings, minimising both size and loss."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from evofeatures._core.settings import Count, Probability
from evofeatures._selection import orders
from evofeatures._selection.searches.base import SearchSettings, SubsetSearch, Turn, tournament
from evofeatures._selection.searches.genetic import breed, mutate


class ParetoSettings(SearchSettings, frozen=True, kw_only=True):
    choose: orders.Choice = "best"


class BreedingSettings(ParetoSettings, frozen=True, kw_only=True):
    crossover_rate: Probability = 0.9
    mutation_rate: Probability | None = None


class GridSettings(ParetoSettings, frozen=True, kw_only=True):
    mutation_rate: Probability | None = None
    grid_divisions: Count = 8


def objectives(masks: np.ndarray, turn: Turn) -> np.ndarray:
    """A point (share of the allowed size, loss) for each mask."""
    return np.column_stack([turn.space.sizes(masks) / turn.space.capacity, turn.evaluate(masks)])


def _mutation_rate(settings: BreedingSettings | GridSettings, turn: Turn) -> float:
    return 1 / turn.space.n_units if settings.mutation_rate is None else settings.mutation_rate


class Nsga2(SubsetSearch):
    """NSGA-II: survival by Pareto rank, then crowding. `masks` and `points` are kept best first."""

    def start(self, turn: Turn) -> None:
        masks = turn.coin_flips(self.population)
        self._keep_best(masks, objectives(masks, turn))

    def step(self, turn: Turn) -> None:
        parents = tournament(turn.rng, np.arange(self.population), 2 * self.population, 2)
        mothers, fathers = self.masks[parents.reshape(2, -1)]
        rates = self.settings.crossover_rate, _mutation_rate(self.settings, turn)
        children = breed(mothers, fathers, *rates, turn, one_point=True)
        points = objectives(children, turn)
        self._keep_best(np.vstack([children, self.masks]), np.vstack([points, self.points]))

    def survivors(self, points: np.ndarray) -> np.ndarray:
        return orders.by_front_then_crowding(points)[0][: self.population]

    def _keep_best(self, masks: np.ndarray, points: np.ndarray) -> None:
        kept = self.survivors(points)
        self.masks, self.points = masks[kept], points[kept]


class Spea2(Nsga2):
    """SPEA2: NSGA-II's breeding, from an archive chosen by strength and density."""

    def survivors(self, points: np.ndarray) -> np.ndarray:
        distances = cdist(points, points)
        np.fill_diagonal(distances, np.inf)
        fitness = strength_fitness(points, distances)
        kept = np.argsort(fitness, kind="stable")
        kept = kept[: max(np.count_nonzero(fitness < 1), self.population)]
        while len(kept) > self.population:
            nearest_first = np.sort(distances[np.ix_(kept, kept)], axis=1)
            kept = np.delete(kept, np.lexsort(nearest_first.T[::-1])[0])
        return kept


def strength_fitness(points: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The summed strengths of a point's dominators, plus a density below 1."""
    beats = orders.dominates(points[:, None], points[None])
    kth_nearest = np.sort(distances, axis=1)[:, math.isqrt(len(points)) - 1]
    return beats.sum(axis=1) @ beats + 1 / (kth_nearest + 2)


class Paes(SubsetSearch):
    """A (1+1) strategy. An iteration is `population` steps, for a budget equal to the others'."""

    def start(self, turn: Turn) -> None:
        self.mask = turn.coin_flips(1)
        self.archive = objectives(self.mask, turn)
        self.point = self.archive[0]
        for _ in range(self.population - 1):
            self._try_child(turn)

    def step(self, turn: Turn) -> None:
        for _ in range(self.population):
            self._try_child(turn)

    def _try_child(self, turn: Turn) -> None:
        child = mutate(self.mask, _mutation_rate(self.settings, turn), turn)
        point = objectives(child, turn)[0]
        if orders.dominates(self.point, point):
            return
        accepted = orders.dominates(point, self.point)
        if not orders.dominates(self.archive, point).any():
            others = self.archive[~(point <= self.archive).all(axis=1)]
            self.archive = np.vstack([others, point])
            cells = self._cells(np.vstack([self.archive, self.point]))
            crowds = (cells[:, None] == cells[:-1]).sum(axis=1)
            # The parent's cell holds the parent, archived or not; the child is judged by the rest.
            accepted |= crowds[-2] - 1 < max(crowds[-1], 1)
            if len(self.archive) > self.population:
                self.archive = np.delete(self.archive, crowds[:-1].argmax(), axis=0)
        if accepted:
            self.mask, self.point = child, point

    def _cells(self, points: np.ndarray) -> np.ndarray:
        divisions = self.settings.grid_divisions
        shares = (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-12)
        return (shares * divisions).astype(np.int64) @ [divisions + 1, 1]

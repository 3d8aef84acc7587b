"""The genetic algorithm, and its memetic form with Markov-blanket local search."""

import itertools
from typing import Annotated

import numpy as np
from msgspec import Meta

from evofeatures._core.settings import Count, Probability
from evofeatures._selection import refiners
from evofeatures._selection.searches.base import (
    NonNegative,
    SearchSettings,
    SubsetSearch,
    Turn,
    tournament,
)


class GeneticSettings(SearchSettings, frozen=True, kw_only=True):
    crossover_rate: Probability = 0.8
    mutation_rate: Probability = 0.01
    tournament_size: Count = 3


class MemeticSettings(SearchSettings, frozen=True, kw_only=True):
    crossover_rate: Probability = 0.6
    mutation_rate: Probability = 0.01
    pressure: Annotated[float, Meta(ge=1, le=2)] = 1.5
    tolerance: NonNegative = 0.001
    max_changes: Count = 4


def breed(
    mothers: np.ndarray,
    fathers: np.ndarray,
    crossover_rate: float,
    mutation_rate: float,
    turn: Turn,
    one_point: bool = False,
) -> np.ndarray:
    """A valid child of each pair, by uniform or one-point crossover and bit flips."""
    rng, (count, width) = turn.rng, mothers.shape
    if one_point:
        from_father = np.arange(width) >= rng.integers(1, max(width, 2), (count, 1))
    else:
        from_father = rng.integers(2, size=mothers.shape, dtype=bool)
    from_father &= rng.random((count, 1)) < crossover_rate
    crossed = np.where(from_father, fathers, mothers)
    return mutate(crossed, mutation_rate, turn)


def mutate(masks: np.ndarray, rate: float, turn: Turn) -> np.ndarray:
    flipped = masks ^ (turn.rng.random(masks.shape, np.float32) < rate)
    return turn.space.repair_at_random(flipped, turn.rng, masks)


class Genetic(SubsetSearch):
    """A generational genetic algorithm with one elite."""

    def start(self, turn: Turn) -> None:
        self.masks = turn.coin_flips(self.population)
        self.losses = turn.evaluate(self.masks)

    def step(self, turn: Turn) -> None:
        settings, order = self.settings, self.ranking(turn)
        mothers, fathers = self.masks[self.parents(order, turn).reshape(2, -1)]
        children = breed(mothers, fathers, settings.crossover_rate, settings.mutation_rate, turn)
        self.masks = np.vstack([self.masks[order[0]], children])
        self.losses = np.append(self.losses[order[0]], turn.evaluate(children))

    def ranking(self, turn: Turn) -> np.ndarray:
        return np.argsort(self.losses, kind="stable")

    def parents(self, order: np.ndarray, turn: Turn) -> np.ndarray:
        return tournament(turn.rng, order, 2 * (self.population - 1), self.settings.tournament_size)


class Memetic(Genetic):
    """MBEGA: each generation refines the elite and writes the result back."""

    def step(self, turn: Turn) -> None:
        super().step(turn)
        elite = self.ranking(turn)[0]
        loss, size = self.losses[elite], turn.space.sizes(self.masks[elite])
        plans = list(itertools.product(range(self.settings.max_changes + 1), repeat=2))[1:]
        for n_adds, n_deletions in turn.rng.permutation(plans):
            mask = self.masks[elite].copy()
            for _ in range(n_adds):
                refiners.add_by_rank(mask, self.settings.pressure, turn)
            for _ in range(n_deletions):
                refiners.delete_blanketed(mask, self.settings.pressure, turn)
            tried = turn.scored(turn.space.repair_at_random(mask[None], turn.rng)[0])
            is_close = abs(tried.loss - loss) <= self.settings.tolerance and tried.size != size
            if tried.size < size if is_close else tried.loss < loss:
                self.masks[elite], self.losses[elite] = tried.mask, tried.loss
                return

    def ranking(self, turn: Turn) -> np.ndarray:
        """The members, best first. Among losses within the tolerance of the least, size decides."""
        level = np.maximum(self.losses, self.losses.min() + self.settings.tolerance)
        return np.lexsort((self.losses, turn.space.sizes(self.masks), level))

    def parents(self, order: np.ndarray, turn: Turn) -> np.ndarray:
        chances = refiners.linear_ranking(len(order), self.settings.pressure)
        return turn.rng.choice(order, 2 * (self.population - 1), p=chances)

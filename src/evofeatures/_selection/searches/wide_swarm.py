"""Swarms for thousands of columns: local search on personal bests, and evolved cut points."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from evofeatures._core.settings import Count, Probability
from evofeatures._selection import decoders, refiners
from evofeatures._selection.orders import Update
from evofeatures._selection.searches import motion
from evofeatures._selection.searches.base import NonNegative, SearchSettings, Turn
from evofeatures._selection.searches.swarm import ContinuousSettings, ContinuousSwarm, Placed, Swarm


class LocalSearchSettings(ContinuousSettings, frozen=True, kw_only=True):
    update: Update = "error-then-size"
    inertia: NonNegative = 0.9
    final_inertia: NonNegative | None = 0.4
    tries: Count = 100


class ResetSettings(LocalSearchSettings, frozen=True, kw_only=True):
    cognitive: NonNegative = 2.0
    social: NonNegative = 2.0
    flip_share: Probability = 0.02
    reset_after: Count = 3


class UncertaintySettings(LocalSearchSettings, frozen=True, kw_only=True):
    cognitive: NonNegative = 1.49445
    social: NonNegative = 1.49445
    flip_share: Probability = 0.25
    search_until: Count = 20
    margin_weight: Probability = 0.2


class CutSettings(SearchSettings, frozen=True, kw_only=True):
    update: Literal["error", "error-then-size"] = "error-then-size"
    start_size: Count | None = None
    patience: Count = 10
    discretise: bool = False  # Read by `transform`, not by the search.


def _climb_personal_bests(
    swarm: Swarm, particles: np.ndarray, change: refiners.Change, turn: Turn
) -> None:
    settings = swarm.settings
    old = swarm.personal[particles] >= settings.threshold
    masks, losses = old.copy(), swarm.losses[particles]
    refiners.climb(masks, losses, change, settings.flip_share, settings.tries, turn)
    changed = (masks != old).any(axis=1)
    swarm.personal[particles[changed]] = masks[changed]
    swarm.losses[particles], swarm.sizes[particles] = losses, turn.space.sizes(masks)


class ResettingSwarm(ContinuousSwarm):
    """PSO-LSRG: random local search, and a stalled gbest is reset to empty for one move.

    The best of the particles so moved is the next gbest. The best subset ever seen stays in the
    archive, and each particle keeps its own best.
    """

    def step(self, turn: Turn) -> None:
        if self.stalled >= self.settings.reset_after:
            self.best = np.zeros_like(self.best)
            self.best_loss = math.inf
        super().step(turn)

    def refine_personal(self, improved: np.ndarray, turn: Turn) -> None:
        # One particle at a time, so that each try differs little from the cached distances.
        for particle in improved[:, None]:
            _climb_personal_bests(self, particle, refiners.flip_at_random, turn)

    def challengers(self, moved: Iterable[Placed], improved: np.ndarray) -> Iterable[Placed]:
        # Not the old personal bests: one of them is the gbest that was given up.
        refined = (self.personal[improved], self.losses[improved], self.sizes[improved])
        return [*zip(*refined, strict=True), *moved]


class UncertaintySwarm(ContinuousSwarm):
    """PSO-LSSU: local search on new personal bests, guided by symmetrical uncertainty."""

    def refine_personal(self, improved: np.ndarray, turn: Turn) -> None:
        if (
            len(improved)
            and turn.iteration % 2 == 0
            and turn.iteration < self.settings.search_until
        ):
            _climb_personal_bests(self, improved, refiners.flip_by_uncertainty, turn)


class CuttingSwarm(Swarm):
    """PSO-DFS. A position is a cut point, as a share of the unit's range."""

    def place(self, turn: Turn) -> np.ndarray:
        data, shape = turn.stats.data, (self.population, turn.space.n_units)
        count = self.settings.start_size or (150 if data.n_outputs > 2 else 50)
        if self.settings.start_size is None:  # Or on narrow data all particles would be the same.
            count = min(count, (turn.space.n_units + 1) // 2)
        gains = data.best_per_unit(turn.stats.entropy_cuts[1])
        # The first exponential clocks to ring are a draw in proportion to the gains.
        clocks = turn.rng.exponential(size=shape) / (gains + 1e-12)
        place = min(count, turn.space.capacity, shape[1]) - 1
        drawn = clocks <= np.partition(clocks, place, axis=1)[:, place, None]
        self.positions = np.where(drawn, turn.stats.unit_cuts, 1.0)
        return decoders.by_cut_point(self.positions, turn)

    def move(self, turn: Turn) -> np.ndarray:
        self.positions = motion.bare_bones(self.personal, self.best, turn.rng)
        return decoders.by_cut_point(self.positions, turn)

    def evaluate(self, masks: np.ndarray, turn: Turn) -> np.ndarray:
        return turn.evaluate(masks, self.positions)

    def step(self, turn: Turn) -> None:
        super().step(turn)
        self.finished = self.stalled >= self.settings.patience

"""Swarms that minimise both size and loss."""

import math
from typing import Literal

import numpy as np

from evofeatures._core.settings import Probability
from evofeatures._selection import decoders, orders
from evofeatures._selection.searches import motion
from evofeatures._selection.searches.base import (
    NonNegative,
    SubsetSearch,
    Threshold,
    Turn,
    tournament,
)
from evofeatures._selection.searches.pareto_genetic import ParetoSettings, objectives

_UNIFORM_STEP = 0.25
_MAX_VELOCITY = {"continuous": 0.6, "binary": 6.0}


class SortingSettings(ParetoSettings, frozen=True, kw_only=True):
    inertia: NonNegative = 0.7298
    cognitive: NonNegative = 1.49618
    social: NonNegative = 1.49618
    max_velocity: NonNegative = 0.6
    threshold: Threshold = 0.6
    leader_share: Probability = 0.1


class CrowdingSettings(ParetoSettings, frozen=True, kw_only=True):
    coding: Literal["continuous", "binary"] = "continuous"
    threshold: Threshold = 0.6
    mutation_rate: Probability | None = None


class _ParetoSwarm(SubsetSearch):
    def start(self, turn: Turn) -> None:
        self.positions = turn.rng.random((self.population, turn.space.n_units))
        self.velocities = np.zeros_like(self.positions)
        self.points = self.score(self.positions, turn)
        self.personal, self.personal_points = self.positions.copy(), self.points.copy()

    def score(self, positions: np.ndarray, turn: Turn) -> np.ndarray:
        return objectives(decoders.by_threshold(positions, self.settings.threshold, turn), turn)


class SortingSwarm(_ParetoSwarm):
    """NSPSOFS: old and moved particles compete for places by non-dominated sorting."""

    def step(self, turn: Turn) -> None:
        settings = self.settings
        order, front_size = orders.by_front_then_crowding(self.points)
        n_leaders = min(max(math.ceil(settings.leader_share * front_size), 2), front_size)
        leaders = self.positions[turn.rng.choice(order[:n_leaders], self.population)]
        velocities = motion.next_velocities(
            self.velocities,
            self.positions,
            (self.personal, leaders),
            (settings.inertia, settings.cognitive, settings.social),
            settings.max_velocity,
            turn.rng,
        )
        positions = np.clip(self.positions + velocities, 0, 1)
        points = self.score(positions, turn)
        improved = orders.dominates(points, self.personal_points)[:, None]
        moved = {
            "positions": positions,
            "velocities": velocities,
            "points": points,
            "personal": np.where(improved, positions, self.personal),
            "personal_points": np.where(improved, points, self.personal_points),
        }
        order, _ = orders.by_front_then_crowding(np.vstack([points, self.points]))
        for name, values in moved.items():
            setattr(self, name, np.vstack([values, getattr(self, name)])[order[: self.population]])


class CrowdingSwarm(_ParetoSwarm):
    """CMDPSOFS: an archive of leaders thinned by crowding, and mutation in two thirds."""

    def start(self, turn: Turn) -> None:
        super().start(turn)
        self.leaders, self.leader_points = self.positions[:0], self.points[:0]
        self._update_leaders()

    def score(self, positions: np.ndarray, turn: Turn) -> np.ndarray:
        if self.settings.coding == "continuous":
            return super().score(positions, turn)
        inherited = self.personal > 0 if turn.iteration else None
        masks = turn.space.repair_at_random(positions >= 0.5, turn.rng, inherited)
        positions[:] = masks
        return objectives(masks, turn)

    def step(self, turn: Turn) -> None:
        rng, column = turn.rng, (self.population, 1)
        least_crowded = np.argsort(-orders.crowding(self.leader_points), kind="stable")
        self.velocities = motion.next_velocities(
            self.velocities,
            self.positions,
            (self.personal, self.leaders[tournament(rng, least_crowded, self.population, 2)]),
            (
                rng.uniform(0.1, 0.5, column),
                rng.uniform(1.5, 2, column),
                rng.uniform(1.5, 2, column),
            ),
            _MAX_VELOCITY[self.settings.coding],
            rng,
        )
        if self.settings.coding == "binary":
            self.positions = motion.sample_bits(self.velocities, rng).astype(np.float64)
        else:
            unbounded = self.positions + self.velocities
            self.positions = np.clip(unbounded, 0, 1)
            self.velocities[self.positions != unbounded] *= -1
        self.mutate(turn)
        self.points = self.score(self.positions, turn)
        new = ~orders.dominates(self.personal_points, self.points)
        self.personal[new], self.personal_points[new] = self.positions[new], self.points[new]
        self._update_leaders()

    def mutate(self, turn: Turn) -> None:
        """Particles 0, 3, ... mutate less and less; 1, 4, ... evenly; 2, 5, ... never."""
        rng, rate = turn.rng, self.settings.mutation_rate
        hit = rng.random(self.positions.shape) < (1 / turn.space.n_units if rate is None else rate)
        hit[2::3] = False
        rows, units = np.nonzero(hit)
        old, is_fading = self.positions[rows, units], rows % 3 == 0
        reach = 1 - rng.random(len(old)) ** ((1 - turn.progress) ** 5)
        if self.settings.coding == "binary":
            new = np.where(is_fading & (rng.random(len(old)) >= 2 * reach), old, 1 - old)
        else:
            fading = reach * (rng.integers(2, size=len(old)) - old)
            even = rng.uniform(-_UNIFORM_STEP, _UNIFORM_STEP, len(old))
            new = np.clip(old + np.where(is_fading, fading, even), 0, 1)
        self.positions[rows, units] = new

    def _update_leaders(self) -> None:
        points = np.vstack([self.points, self.leader_points])
        kept = np.flatnonzero(orders.non_dominated(points))
        while len(kept) > self.population:
            kept = np.delete(kept, orders.crowding(points[kept]).argmin())
        self.leaders = np.vstack([self.positions, self.leaders])[kept]
        self.leader_points = points[kept]

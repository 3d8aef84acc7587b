"""Single-objective swarms: what they share, and the continuous, binary and clustered forms."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from evofeatures._core.settings import Count, Probability
from evofeatures._selection import decoders, refiners
from evofeatures._selection.evaluator import Subset
from evofeatures._selection.orders import Update, improves
from evofeatures._selection.searches import motion
from evofeatures._selection.searches.base import (
    NonNegative,
    SearchSettings,
    SubsetSearch,
    Threshold,
    Turn,
)

Start = Literal["random", "small", "large", "mixed"]
Placed = tuple[np.ndarray, float, int]  # A position, with its loss and size.
_SMALL_START = 0.1


class SwarmSettings(SearchSettings, frozen=True, kw_only=True):
    update: Update = "error"


class VelocitySettings(SwarmSettings, frozen=True, kw_only=True):
    inertia: NonNegative = 0.7298
    final_inertia: NonNegative | None = None
    cognitive: NonNegative = 1.49618
    social: NonNegative = 1.49618
    max_velocity: NonNegative = 6.0


class ContinuousSettings(VelocitySettings, frozen=True, kw_only=True):
    max_velocity: NonNegative = 0.6
    threshold: Threshold = 0.6
    start: Start = "random"


class EliminationSettings(ContinuousSettings, frozen=True, kw_only=True):
    n_clusters: Count | None = None


class FlipSettings(SwarmSettings, frozen=True, kw_only=True):
    """PBPSO's settings. The defaults are those that come nearest to the published table.

    Zhang and Xue's tutorial, our source for the method, gives no values and no start.
    """

    p0: Probability = 0.05
    p1: Probability = 0.35
    p2: Probability = 0.6
    start: Start = "small"

    def __post_init__(self) -> None:
        if abs(self.p0 + self.p1 + self.p2 - 1) > 1e-9:
            raise ValueError("p0, p1 and p2 must add up to 1")


class ClusterSettings(VelocitySettings, frozen=True, kw_only=True):
    pick: decoders.ClusterUpdate = "maximum"
    n_clusters: Count | None = None
    clusters: tuple[int, ...] | None = None


def starting_masks(start: Start, population: int, turn: Turn) -> np.ndarray:
    """The masks of a swarm's first particles.

    Small subsets hold a tenth of the units, large ones half or more; mixed is 2 small to 1.
    """
    if start == "random":
        return turn.coin_flips(population)
    n_units, rng = turn.space.n_units, turn.rng
    n_small = {"small": population, "large": 0, "mixed": round(population * 2 / 3)}[start]
    sizes = rng.integers((n_units + 1) // 2, n_units + 1, population)
    sizes[:n_small] = max(round(_SMALL_START * n_units), 1)
    masks = rng.permuted(np.arange(n_units) < sizes[:, None], axis=1)
    return turn.space.repair_at_random(masks, rng)


class Swarm(SubsetSearch):
    """Keeps each particle's best and the swarm's. A subclass places and moves the particles."""

    positions: np.ndarray

    def place(self, turn: Turn) -> np.ndarray:
        """Set the first positions and return their masks."""
        raise NotImplementedError

    def move(self, turn: Turn) -> np.ndarray:
        """Set the next positions and return their masks."""
        raise NotImplementedError

    def refine_personal(self, improved: np.ndarray, turn: Turn) -> None:
        """Called with the particles that have a new personal best."""

    def evaluate(self, masks: np.ndarray, turn: Turn) -> np.ndarray:
        return turn.evaluate(masks)

    def start(self, turn: Turn) -> None:
        masks = self.place(turn)
        self.velocities = np.zeros(masks.shape)
        self.personal = self.positions.copy()
        self.losses, self.sizes = self.evaluate(masks, turn), turn.space.sizes(masks)
        self.refine_personal(np.arange(self.population), turn)
        self.best_loss, self.best_size = math.inf, 0
        self._update_best(zip(self.personal, self.losses, self.sizes, strict=True))

    def step(self, turn: Turn) -> None:
        masks = self.move(turn)
        losses, sizes = self.evaluate(masks, turn), turn.space.sizes(masks)
        new = np.flatnonzero(improves(self.settings.update, losses, sizes, self.losses, self.sizes))
        self.personal[new] = self.positions[new]
        self.losses[new], self.sizes[new] = losses[new], sizes[new]
        self.refine_personal(new, turn)
        self.stalled += 1
        self._update_best(self.challengers(zip(self.positions, losses, sizes, strict=True), new))

    def challengers(self, moved: Iterable[Placed], improved: np.ndarray) -> Iterable[Placed]:
        """What may become gbest after a move, in which `improved` found new personal bests."""
        return zip(self.personal, self.losses, self.sizes, strict=True)

    def accelerate(self, turn: Turn) -> None:
        settings = self.settings
        inertia = settings.inertia
        if settings.final_inertia is not None:
            inertia += (settings.final_inertia - inertia) * turn.progress
        self.velocities = motion.next_velocities(
            self.velocities,
            self.positions,
            (self.personal, self.best),
            (inertia, settings.cognitive, settings.social),
            settings.max_velocity,
            turn.rng,
        )

    def mask_of_best(self) -> np.ndarray:
        return self.best.copy()

    def _update_best(self, challengers: Iterable[Placed]) -> None:
        for position, loss, size in challengers:
            if self._beats(loss, size, self.best_loss, self.best_size):
                self.best, self.stalled = position.copy(), 0
                self.best_loss, self.best_size = float(loss), int(size)
                self._offer_as_answer()

    def _offer_as_answer(self) -> None:
        """Make gbest the answer, under the two update rules that trade accuracy for size.

        Under the others, the result is the archive's best subset.
        """
        held, new = self.answer, Subset(self.mask_of_best(), self.best_loss, self.best_size)
        if self.settings.update in ("no-larger", "compromise") and (
            held is None or self._beats(new.loss, new.size, held.loss, held.size)
        ):
            self.answer = new

    def _beats(self, loss: float, size: int, old_loss: float, old_size: int) -> bool:
        """Anything beats an infinite loss, which marks a best that is not set."""
        update = self.settings.update
        return old_loss == math.inf or improves(update, loss, size, old_loss, old_size)


class ContinuousSwarm(Swarm):
    """Positions run from 0 to 1, and a unit is selected where they reach the threshold."""

    def place(self, turn: Turn) -> np.ndarray:
        threshold = self.settings.threshold
        self.positions = draws = turn.rng.random((self.population, turn.space.n_units))
        if self.settings.start != "random":
            masks = starting_masks(self.settings.start, self.population, turn)
            chosen, others = threshold + draws * (1 - threshold), draws * min(threshold, 0.5)
            self.positions = np.where(masks, chosen, others)
        return decoders.by_threshold(self.positions, threshold, turn)

    def move(self, turn: Turn) -> np.ndarray:
        self.accelerate(turn)
        self.positions = np.clip(self.positions + self.velocities, 0, 1)
        return decoders.by_threshold(self.positions, self.settings.threshold, turn)

    def mask_of_best(self) -> np.ndarray:
        return self.best >= self.settings.threshold


class EliminatingSwarm(ContinuousSwarm):
    """After each iteration, drops one redundant unit of each cluster from gbest."""

    def step(self, turn: Turn) -> None:
        super().step(turn)
        for cluster in decoders.cluster_members(turn, self.settings.n_clusters):
            self._drop_one(cluster[self.mask_of_best()[cluster]], turn)

    def _drop_one(self, units: np.ndarray, turn: Turn) -> None:
        """Drop the most redundant of `units` that the score can do without."""
        for unit in refiners.redundant_by_information(units, self.best, turn.stats):
            mask = self.mask_of_best()
            mask[unit] = False
            if (reduced := turn.scored(mask)).loss <= self.best_loss:
                self.best[unit], self.best_loss, self.best_size = 0.0, reduced.loss, reduced.size
                self._offer_as_answer()
                return


class BinarySwarm(Swarm):
    """Each bit is drawn with the sigmoid of its velocity as its probability."""

    def place(self, turn: Turn) -> np.ndarray:
        self.positions = turn.coin_flips(self.population)
        return self.positions

    def move(self, turn: Turn) -> np.ndarray:
        self.accelerate(turn)
        bits = motion.sample_bits(self.velocities, turn.rng)
        self.positions = turn.space.repair_at_random(bits, turn.rng, self.personal | self.best)
        return self.positions


class FlippingSwarm(Swarm):
    """PBPSO: no velocity, only a probability of flipping each bit."""

    def place(self, turn: Turn) -> np.ndarray:
        self.positions = starting_masks(self.settings.start, self.population, turn)
        return self.positions

    def move(self, turn: Turn) -> np.ndarray:
        chances = (self.settings.p0, self.settings.p1, self.settings.p2)
        bits = motion.flip_towards(self.positions, (self.personal, self.best), chances, turn.rng)
        self.positions = turn.space.repair_at_random(bits, turn.rng, self.personal | self.best)
        return self.positions


class ClusterSwarm(Swarm):
    """Selects from each cluster of correlated units, guided by their velocities."""

    def place(self, turn: Turn) -> np.ndarray:
        settings = self.settings
        self.clusters = decoders.cluster_members(
            turn, settings.n_clusters, settings.clusters, balanced=True
        )
        return self._decode(np.zeros((self.population, turn.space.n_units)), turn)

    def move(self, turn: Turn) -> np.ndarray:
        self.accelerate(turn)
        return self._decode(self.velocities, turn)

    def _decode(self, velocities: np.ndarray, turn: Turn) -> np.ndarray:
        self.positions = decoders.by_cluster(velocities, self.clusters, self.settings.pick, turn)
        return self.positions

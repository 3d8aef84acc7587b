"""Differential evolution over all units, and over wheels that fix the subset's size."""

import numpy as np

from evofeatures._core.settings import Count, Probability
from evofeatures._selection import decoders
from evofeatures._selection.evaluator import Subset
from evofeatures._selection.searches.base import (
    NonNegative,
    SearchSettings,
    SubsetSearch,
    Threshold,
    Turn,
    distinct_others,
)
from evofeatures._selection.searches.sequential import checked_size

_USUAL_WHEELS = 10


class _StepSettings(SearchSettings, frozen=True, kw_only=True):
    step_size: NonNegative = 0.5
    crossover_rate: Probability = 0.9


class DifferentialSettings(_StepSettings, frozen=True, kw_only=True):
    threshold: Threshold = 0.5


class WheelSettings(_StepSettings, frozen=True, kw_only=True):
    n_features: Count | None = None
    patience: Count = 5


class Differential(SubsetSearch):
    """DE/rand/1/bin. A trial replaces its parent if it is no worse."""

    def start(self, turn: Turn) -> None:
        if self.population < 4:
            raise ValueError("Differential evolution needs a population_size of 4 or more.")
        self.positions = self.first_positions(turn)
        self.losses = turn.evaluate(self.decode(self.positions, turn))

    def step(self, turn: Turn) -> None:
        rng, shape = turn.rng, self.positions.shape
        base, plus, minus = self.positions[distinct_others(rng, self.population, 3)]
        crossed = rng.random(shape) < self.settings.crossover_rate
        crossed[np.arange(shape[0]), rng.integers(shape[1], size=shape[0])] = True
        trials = np.where(crossed, base + self.settings.step_size * (plus - minus), self.positions)
        losses = turn.evaluate(self.decode(trials, turn))
        kept = losses <= self.losses
        self.positions[kept], self.losses[kept] = trials[kept], losses[kept]

    def first_positions(self, turn: Turn) -> np.ndarray:
        return turn.rng.random((self.population, turn.space.n_units))

    def decode(self, positions: np.ndarray, turn: Turn) -> np.ndarray:
        """Bring `positions` into range, in place, and return their masks."""
        np.clip(positions, 0, 1, out=positions)
        return decoders.by_threshold(positions, self.settings.threshold, turn)


class WheelDifferential(Differential):
    """The units are divided at random among wheels, and each gene picks one from its wheel."""

    def first_positions(self, turn: Turn) -> np.ndarray:
        space = turn.space
        self.limit = space.capacity
        if self.settings.n_features is not None:
            self.limit = checked_size(self.settings.n_features, turn)
        elif not space.is_capped:
            self.limit = max(min(_USUAL_WHEELS, (self.limit + 1) // 2), int(space.widths.max()))
        self.stalled = 0
        self._fill_wheels(turn.rng.permutation(space.n_units), min(self.limit, space.n_units))
        return turn.rng.random((self.population, len(self.lengths))) * self.lengths

    def start(self, turn: Turn) -> None:
        super().start(turn)
        self._keep_best(turn)

    def step(self, turn: Turn) -> None:
        lowest = self.losses.min()
        super().step(turn)
        self.stalled = 0 if self.losses.min() < lowest else self.stalled + 1
        if self.stalled >= self.settings.patience:
            self._reshuffle(turn)
        self._keep_best(turn)

    def decode(self, positions: np.ndarray, turn: Turn) -> np.ndarray:
        positions %= self.lengths
        units = self.units_at(positions)
        widths = turn.space.widths[units]
        # Groups of columns can overfill the subset; the last wheels then go without.
        fits = np.cumsum(widths, axis=1) <= self.limit
        masks = np.zeros((len(positions), turn.space.n_units), bool)
        np.put_along_axis(masks, units, fits, axis=1)
        return masks

    def units_at(self, positions: np.ndarray) -> np.ndarray:
        places, count = np.rint(positions).astype(np.int64) % self.lengths, len(self.lengths)
        return self.deck[places * count + np.arange(count)]

    def _fill_wheels(self, deck: np.ndarray, n_wheels: int) -> None:
        """Divide the units in `deck` among the wheels: wheel j holds `deck[j::n_wheels]`."""
        self.deck, self.lengths = deck, np.bincount(np.arange(len(deck)) % n_wheels)

    def _reshuffle(self, turn: Turn) -> None:
        """Divide the units afresh, with one of the best subset's on each wheel."""
        best = self.units_at(self.positions[self.losses.argmin()])
        others = turn.rng.permutation(np.setdiff1d(self.deck, best))
        self._fill_wheels(np.concatenate([best, others]), len(best))
        # Each new member starts from about half of the best subset, which lies at position 0.
        draws = turn.rng.random(self.positions.shape) * self.lengths
        self.positions = draws * turn.rng.integers(2, size=draws.shape)
        self.positions[0] = 0.0
        self.losses, self.stalled = turn.evaluate(self.decode(self.positions, turn)), 0

    def _keep_best(self, turn: Turn) -> None:
        best = self.losses.argmin()
        mask = self.decode(self.positions[best, None], turn)[0]
        self.answer = Subset(mask, float(self.losses[best]), int(turn.space.sizes(mask)))

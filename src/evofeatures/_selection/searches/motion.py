"""The equations by which particles move."""

from typing import Any

import numpy as np
from scipy.special import expit

_BLOCK_CELLS = 2**15  # A wide swarm moves in blocks that stay in the cache.


def next_velocities(
    velocities: np.ndarray,
    positions: np.ndarray,
    bests: tuple[np.ndarray, np.ndarray],
    factors: tuple[Any, Any, Any],
    limit: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """w v + c1 r (pbest - x) + c2 r (gbest - x), clamped to `limit`.

    `bests` is (pbest, gbest): each particle's best position, and the swarm's. `factors` is (w, c1,
    c2).
    """
    moved = factors[0] * velocities
    rows_per_block = max(_BLOCK_CELLS // moved.shape[1], 1)
    for best, acceleration in zip(bests, factors[1:], strict=True):
        best, acceleration = (
            np.broadcast_to(best, moved.shape),
            np.broadcast_to(acceleration, (len(moved), 1)),
        )
        for start in range(0, len(moved), rows_per_block):
            rows = slice(start, start + rows_per_block)
            step = np.subtract(best[rows], positions[rows], dtype=np.float64)
            step *= rng.random(step.shape)
            step *= acceleration[rows]
            moved[rows] += step
    return np.clip(moved, -limit, limit, out=moved)


def sample_bits(velocities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.random(velocities.shape) < expit(velocities)


def flip_towards(
    bits: np.ndarray,
    bests: tuple[np.ndarray, np.ndarray],
    chances: tuple[float, float, float],
    rng: np.random.Generator,
) -> np.ndarray:
    """Flip with probability p0, plus p1 where pbest differs, plus p2 where gbest differs."""
    chance = chances[0] + chances[1] * (bits != bests[0]) + chances[2] * (bits != bests[1])
    return bits ^ (rng.random(bits.shape) < chance)


def bare_bones(personal: np.ndarray, best: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half the time stay at pbest; otherwise draw around the midpoint of the two bests."""
    moved = personal.copy()
    rows, units = np.nonzero(personal != best)
    drawn = rng.random(len(rows)) < 0.5
    rows, units = rows[drawn], units[drawn]
    own, other = personal[rows, units], best[units]
    moved[rows, units] = np.clip(rng.normal((own + other) / 2, np.abs(own - other)), 0, 1)
    return moved

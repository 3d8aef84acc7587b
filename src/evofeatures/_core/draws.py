"""Random numbers inside kernels: SplitMix64, its state a caller-owned `uint64[1]`."""

import numpy as np

from evofeatures._core.jit import inlined

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def new_stream() -> np.ndarray:
    """The state of one random stream. Seed it with `restart`."""
    # A whole cache line each side, so that two threads' states never share one.
    return np.zeros(17, np.uint64)[8:9]


@inlined
def mix(bits: np.uint64) -> np.uint64:
    """Scramble 64 bits. Also serves as the step of a hash."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def restart(stream: np.ndarray, seed: int, slot: int) -> None:
    """Seed the stream for one slot, such as an individual's place in the population."""
    stream[0] = mix(mix(np.uint64(seed)) + np.uint64(slot))


@inlined
def uniform(stream: np.ndarray) -> float:
    """A draw from [0, 1)."""
    stream[0] += _GOLDEN_GAMMA
    return float(np.int64(mix(stream[0]) >> np.uint64(11))) * 2.0**-53


@inlined
def below(stream: np.ndarray, count: int) -> int:
    """A draw from 0 .. count - 1."""
    return int(uniform(stream) * count)


@inlined
def spin(stream: np.ndarray, wheel: np.ndarray) -> int:
    """Roulette-wheel selection: draw an index, given the cumulative weights `wheel`."""
    mark = uniform(stream) * wheel[len(wheel) - 1]
    low, high = 0, len(wheel) - 1
    while low < high:
        middle = (low + high) // 2
        if wheel[middle] > mark:
            high = middle
        else:
            low = middle + 1
    return low

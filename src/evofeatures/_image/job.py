"""What a search is given, and what it must do."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from evofeatures._core.seeds import generator
from evofeatures._core.threads import Threads
from evofeatures._image.model import ImageModel
from evofeatures._image.recipes import Language
from evofeatures._image.stack import SEARCH_CACHE_BYTES, ImageStack
from evofeatures._search.loop import Budget, Record

# The first part of each random stream's name.
BREEDING, SAMPLING, HASHING = range(3)
FITNESS_DIGITS = 9  # Sums that differ only by rounding must tie, so that the smaller tree wins.


@dataclass(frozen=True)
class ImageJob:
    images: np.ndarray
    labels: np.ndarray  # Indices of classes.
    weights: np.ndarray  # All above zero.
    n_classes: int
    pixel_range: tuple[float, float]
    language: Language
    settings: Any
    population_size: int
    max_iter: int
    seed: int
    budget: Budget
    threads: Threads
    verbose: int | None

    def stack(self, cache_bytes: float = SEARCH_CACHE_BYTES) -> ImageStack:
        kinds = self.language.kinds
        return ImageStack(self.images, self.pixel_range, kinds, self.threads, cache_bytes)

    def class_ranks(self) -> np.ndarray:
        """Each image's place in a shuffle of its own class."""
        order = np.lexsort((generator(self.seed, SAMPLING).random(len(self.labels)), self.labels))
        ranks = np.empty_like(order)
        labels = self.labels[order]
        ranks[order] = np.arange(len(order)) - labels.searchsorted(labels)
        return ranks

    def sample(self, count: int) -> "ImageJob":
        """The same job on `count` images, with every class and in the classes' proportions."""
        if count >= len(self.images):
            return self
        turn = self.class_ranks() / np.bincount(self.labels)[self.labels]
        return self.subset(np.sort(np.argsort(turn, kind="stable")[: max(count, self.n_classes)]))

    def subset(self, kept: np.ndarray) -> "ImageJob":
        parts = {name: getattr(self, name)[kept] for name in ("images", "labels", "weights")}
        return dataclasses.replace(self, **parts)


class RegionSearch(Protocol):
    """A search, which keeps no progress: each step makes a new state from the last."""

    stack: ImageStack

    def __init__(self, job: ImageJob) -> None: ...

    def step(self, state: Any, generation: int) -> tuple[Any, Record]:
        """The next state, and its record for the history. In generation 0, `state` is None."""

    def candidates(self, state: Any) -> Iterator[list[str]]:
        """The individuals as text, best first, for a callback."""

    def model(self, state: Any) -> ImageModel: ...

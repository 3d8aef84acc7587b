"""`gp-surf`: a tree joins regions, each region's descriptor is a row for an SVM, and they vote."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from evofeatures._image.job import BREEDING, FITNESS_DIGITS, ImageJob
from evofeatures._image.model import ImageModel, make_voting_model
from evofeatures._image.population import Breeder, RegionPopulation
from evofeatures._image.regions import Region, regions_of
from evofeatures._image.surf import LENGTH, descriptors
from evofeatures._image.svm import fit_svm, vote
from evofeatures._search.loop import Record

N_FOLDS = 3
SEARCH_PASSES, _FINAL_PASSES = 5, 200  # Over the rows, in training an SVM.
_DESCRIPTOR_CACHE_BYTES = 2**27


class SurfSearch:
    """Evolves sets of regions, by the cross-validated accuracy of their SVM's vote."""

    def __init__(self, job: ImageJob) -> None:
        # Every tree reads every image, so the integral images, 12 bytes a pixel, are all kept.
        self._job, self.stack = job, job.stack(math.inf)
        self._breeder = Breeder(job)
        self.folds = (job.class_ranks() + job.labels) % N_FOLDS  # An image's rows stay together.
        self._costs = job.settings.cost * job.weights / job.weights.mean()
        room = _DESCRIPTOR_CACHE_BYTES // (4 * LENGTH * len(job.images))
        self._described = functools.lru_cache(room)(self._describe)
        self._known: dict[tuple[Region, ...], float] = {}  # The last generation's fitness.

    def _describe(self, region: Region) -> np.ndarray:
        parts = [descriptors(self.stack.chunk(part), [region]) for part in self.stack.parts]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _rows(self, regions: tuple[Region, ...]) -> np.ndarray:
        return np.concatenate([self._described(region) for region in regions])

    def _machines(self, rows: np.ndarray, costs: np.ndarray, passes: int) -> np.ndarray:
        labels, costs = (np.tile(each, len(rows)) for each in (self._job.labels, costs))
        return fit_svm(rows.reshape(-1, LENGTH), labels, costs, self._job.n_classes, passes)

    def fitness(self, regions: tuple[Region, ...]) -> float:
        """The weighted accuracy of the vote on held-out images."""
        rows, job = self._rows(regions), self._job
        margins = np.empty((*rows.shape[:2], job.n_classes if job.n_classes > 2 else 1))
        for fold in range(N_FOLDS):
            self.stack.check_time()
            is_held = self.folds == fold
            machines = self._machines(rows, self._costs * ~is_held, SEARCH_PASSES)
            held = rows[:, is_held]
            margins[:, is_held] = held @ machines[:, :LENGTH].T + machines[:, LENGTH]
        is_right = vote(margins).argmax(axis=1) == job.labels
        return round(float(is_right @ job.weights / job.weights.sum()), FITNESS_DIGITS)

    def step(
        self, state: RegionPopulation | None, generation: int
    ) -> tuple[RegionPopulation, Record]:
        children = self._breeder.offspring(state, BREEDING, generation)
        choices = [_regions(children, index) for index in range(len(children.trees))]
        known = {choice: self._known[choice] for choice in choices if choice in self._known}
        new = [choice for choice in dict.fromkeys(choices) if choice not in known]

        def score(_: int, index: int, __: int) -> None:
            # A first generation must end with a result, so past the deadline it skips trees.
            is_late = generation == 0 and index > 0 and self._job.budget.remaining() < 0
            known[new[index]] = 0.0 if is_late else self.fitness(new[index])

        self.stack.sweep(lambda *_: None)  # Builds the tables, or each thread would build its own.
        self.stack.threads.share(score, len(new), 1)
        self._known, fitness = known, np.array([known[choice] for choice in choices])
        numbers = {choice: number for number, choice in enumerate(choices)}
        order = children.order(fitness, np.array([numbers[choice] for choice in choices]))
        ranked = RegionPopulation(children.trees[order], children.rows)
        return ranked, {
            "best_fitness": float(fitness.max()),
            "mean_fitness": float(fitness.mean()),
            "regions": len(_regions(ranked, 0)),
        }

    def candidates(self, state: RegionPopulation) -> Iterator[list[str]]:
        for rank in range(len(state.trees)):
            yield [measurement.text() for measurement in dict.fromkeys(state.measurements(rank))]

    def model(self, state: RegionPopulation) -> ImageModel:
        regions = _regions(state, 0)
        machines = self._machines(self._rows(regions), self._costs, _FINAL_PASSES)
        return make_voting_model(self.stack, regions, machines[:, :LENGTH], machines[:, LENGTH])


def _regions(population: RegionPopulation, index: int) -> tuple[Region, ...]:
    """A tree's distinct boxes. A square and a rectangle that cover the same pixels are one."""
    boxes = {region[1:]: region for region in sorted(regions_of(population.measurements(index)))}
    return tuple(boxes.values())

"""`ds-gp`, `two-tier` and `gp-hog`: a tree is the classifier, and above 0 means its class."""

from collections.abc import Iterator

import numpy as np

from evofeatures._image.accuracy import N_SUMS, OneVsRest, Scores
from evofeatures._image.integrals import Chunk
from evofeatures._image.job import BREEDING, ImageJob
from evofeatures._image.model import ImageModel, make_model
from evofeatures._image.population import Breeder, RegionPopulation
from evofeatures._image.recipes import FixedSettings
from evofeatures._image.regions import Measurement, Region, regions_of
from evofeatures._search.loop import Record

_LEAST_SCALE = 1e-12


class RegionTreeSearch:
    """Evolves one tree for two classes; for more, a population for each class against the rest."""

    def __init__(self, job: ImageJob) -> None:
        self._job, self.stack = job, job.stack()
        fixed = []
        if isinstance(job.settings, FixedSettings):
            regions = fixed_regions(job.settings, *self.stack.size)
            fixed = [Measurement(kind, 0, (r,)) for r in regions for kind in job.language.kinds]
        self._breeder = Breeder(job, fixed)
        labels = range(job.n_classes) if job.n_classes > 2 else [1]
        self._fitnesses = [OneVsRest(job, label) for label in labels]

    def scores(self, populations: list[RegionPopulation]) -> list[Scores]:
        sums = np.zeros((self.stack.n_groups, len(populations), len(populations[0].trees), N_SUMS))

        def add(group: int, part: slice, chunk: Chunk) -> None:
            for own, fitness, each in zip(sums[group], self._fitnesses, populations, strict=True):
                own += fitness.sums(self.stack.outputs(chunk, each.trees, each.rows), part)

        self.stack.sweep(add)
        return list(map(OneVsRest.scores, self._fitnesses, sums.sum(axis=0)))

    def step(
        self, state: list[RegionPopulation] | None, generation: int
    ) -> tuple[list[RegionPopulation], Record]:
        children = [
            self._breeder.offspring(state[index] if state else None, BREEDING, generation, index)
            for index in range(len(self._fitnesses))
        ]
        ranked, records = [], []
        for population, scores in zip(children, self.scores(children), strict=True):
            fitness = getattr(scores, self._job.settings.fitness)
            order = population.order(fitness, scores.behaviour)
            ranked.append(RegionPopulation(population.trees[order], population.rows))
            records.append([fitness.max(), fitness.mean(), scores.accuracy[order[0]]])
        best, mean, accuracy = np.mean(records, axis=0).tolist()
        regions = regions_of(m for population in ranked for m in population.measurements(0))
        return ranked, {
            "best_fitness": best,
            "mean_fitness": mean,
            "accuracy": accuracy,
            "regions": len(regions),
        }

    def candidates(self, state: list[RegionPopulation]) -> Iterator[list[str]]:
        for rank in range(self._job.population_size):
            yield [population.text(rank) for population in state]

    def model(self, state: list[RegionPopulation]) -> ImageModel:
        best = [population.best() for population in state]
        scales = np.ones(1)
        if len(state) > 1:  # Only a tree's sign was evolved, so its typical size is divided out.
            sizes: list[list[np.ndarray]] = [[] for _ in best]

            def collect(_: int, __: slice, chunk: Chunk) -> None:
                for own, (trees, rows) in zip(sizes, best, strict=True):
                    own.append(np.abs(self.stack.outputs(chunk, trees, rows)[0]))

            self.stack.sweep(collect)
            scales = np.array([_typical(np.concatenate(own)) for own in sizes])
        expressions = [each.expression() for each in best]
        return make_model(self.stack, expressions, np.diag(1 / scales), np.zeros(len(scales)))


def _typical(sizes: np.ndarray) -> float:
    sizes = sizes[sizes > _LEAST_SCALE]
    return float(np.median(sizes)) if len(sizes) else 1.0


def fixed_regions(settings: FixedSettings, height: int, width: int) -> list[Region]:
    """The user's boxes, or else the whole image, its quadrants and its centre."""
    across, down = -(-width // 2), -(-height // 2)
    corners = [(x, y) for y in (0, height - down) for x in (0, width - across)]
    corners.append(((width - across) // 2, (height - down) // 2))
    boxes = settings.boxes or [(0, 0, width, height), *((*at, across, down) for at in corners)]
    for x, y, across, down in boxes:
        if x + across > width or y + down > height:
            raise ValueError(
                f"The box (x={x}, y={y}, width={across}, height={down}) does not fit in images "
                f"that are {width} wide and {height} high."
            )
    return [Region("rectangle", *box) for box in boxes]

"""A population of image trees, and how one generation leads to the next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import new_stream
from evofeatures._core.seeds import generator
from evofeatures._core.stored import stored
from evofeatures._image.breeding import Nursery, Rules, breed, populate
from evofeatures._image.job import ImageJob
from evofeatures._image.regions import (
    ROW_FIELDS,
    Measurement,
    distinct_rows,
    from_row,
    random_rows,
    to_rows,
)
from evofeatures._trees.expression import Expression, from_nodes
from evofeatures._trees.generate import Grammar
from evofeatures._trees.nodes import NODE
from evofeatures._trees.primitives import BY_NAME, VARIABLE
from evofeatures._trees.printing import to_text

MAX_TREE_NODES = 255
_MUTATION_HEIGHT = 1
_RANDOM_ROWS_PER_TREE = (8, 2)  # In the first generation, and in the others.
_ARGUMENT_RATE = 0.25
_CONSTANT_SHARE = 0.2


@stored("image-population")
class RegionPopulation(NamedTuple):
    """Trees, and the measurements at their leaves."""

    trees: np.ndarray  # Their variables index `rows`. Once scored, the best tree is first.
    rows: np.ndarray

    def order(self, fitness: np.ndarray, behaviours: np.ndarray) -> np.ndarray:
        """Rank the trees by fitness and then size. Those that answer as a better one come last.

        Otherwise copies of one tree fill the population, and progress ends.
        """
        order = np.lexsort((self.trees["size"][:, 0], -fitness))
        firsts = np.sort(np.unique(behaviours[order], return_index=True)[1])
        return np.concatenate([order[firsts], np.delete(order, firsts)])

    def best(self) -> "RegionPopulation":
        return compacted(self.trees[:1], self.rows)

    def expression(self) -> tuple[Expression, list[Measurement]]:
        """The first tree, and the measurements that its variables index."""
        return from_nodes(self.trees[0]), list(map(from_row, self.rows))

    def text(self, index: int) -> str:
        return to_text(from_nodes(self.trees[index]), lambda row: from_row(self.rows[row]).text())

    def measurements(self, index: int) -> list[Measurement]:
        tree = self.trees[index, : self.trees["size"][index, 0]]
        return list(map(from_row, self.rows[tree["variable"][tree["code"] == VARIABLE]]))


class Breeder:
    """Makes each generation. `fixed` measurements, if given, are the only ones and never vary."""

    def __init__(self, job: ImageJob, fixed: Sequence[Measurement] = ()) -> None:
        language, settings, count = job.language, job.settings, job.population_size
        self._job, self._size = job, (job.images.shape[1], job.images.shape[2])
        self._max_regions = 0 if fixed else settings.max_regions or 0
        self._fixed = to_rows(fixed)
        max_height = max(settings.max_depth - language.leaf_depth, 0)
        least, most = (min(max(d - language.leaf_depth, 0), max_height) for d in (2, 6))
        grammar = Grammar(
            operators=np.array([BY_NAME[name].code for name in language.operators]),
            leaf_wheel=np.cumsum([1 - _CONSTANT_SHARE, _CONSTANT_SHARE * language.has_constants]),
            max_new_height=most,
            max_height=max_height,
        )
        n_elites = max(round(settings.elitism * count), 1)
        self._first_rules = Rules(
            grammar,
            least,
            n_elites,
            settings.tournament_size,
            settings.mutation_rate / (1 - settings.elitism),
            0.0 if fixed else _ARGUMENT_RATE,
            *self._size,
        )
        for_mutation = grammar._replace(max_new_height=min(_MUTATION_HEIGHT, max_height))
        self._rules = self._first_rules._replace(grammar=for_mutation)

    def offspring(self, parents: RegionPopulation | None, *path: int) -> RegionPopulation:
        """The children of ranked `parents`, or a first generation."""
        job, rng = self._job, generator(self._job.seed, *path)
        inherited = parents.rows if parents else np.empty((0, ROW_FIELDS), np.int32)
        random = self._fixed
        if not len(random):
            count = job.population_size * _RANDOM_ROWS_PER_TREE[parents is not None]
            random = random_rows(rng, count, job.language.kinds, job.settings.shapes, self._size)
        trees = np.zeros((job.population_size, MAX_TREE_NODES), NODE)
        nursery = Nursery(
            pool=np.vstack(
                [inherited, random, np.zeros((job.population_size, ROW_FIELDS), np.int32)]
            ),
            first_random=len(inherited),
            first_spare=len(inherited) + len(random),
            stream=new_stream(),
            graft=np.zeros(MAX_TREE_NODES, NODE),
            seen=np.zeros(self._max_regions, np.uint64),
        )
        if parents:
            breed(self._rules, nursery, int(rng.integers(2**63)), parents.trees, trees)
        else:
            populate(self._first_rules, nursery, int(rng.integers(2**63)), trees)
        return compacted(trees, nursery.pool)


def compacted(trees: np.ndarray, pool: np.ndarray) -> RegionPopulation:
    """Keep each measurement in use once, so that it is computed once however many trees read it."""
    sizes = trees["size"][:, :1]
    trees = trees[:, : sizes.max()].copy()
    is_leaf = (trees["code"] == VARIABLE) & (np.arange(trees.shape[1]) < sizes)
    used, places = np.unique(trees["variable"][is_leaf], return_inverse=True)
    rows, merged = distinct_rows(pool[used])
    trees["variable"][is_leaf] = merged[places]
    return RegionPopulation(trees, rows)

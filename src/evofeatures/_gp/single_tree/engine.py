"""Single-tree GP: a generation at a time, on threads, with no Python per individual."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._core.draws import new_stream
from evofeatures._core.seeds import derive
from evofeatures._core.stored import stored
from evofeatures._core.threads import Threads
from evofeatures._gp.single_tree import breeding
from evofeatures._gp.single_tree.breeding import Breeding
from evofeatures._gp.single_tree.fitness import Fitness
from evofeatures._search.loop import Budget, Record
from evofeatures._trees.expression import Expression, from_nodes, to_nodes
from evofeatures._trees.generate import Grammar
from evofeatures._trees.nodes import MAX_NODES, NODE

_ROWS_PER_CALL = 300_000  # Trees times rows; about 10 ms, so that Ctrl-C is prompt.

# The Pareto front of loss and size over all generations: (loss, nodes), from best to smallest.
Front = tuple[tuple[float, np.ndarray], ...]


class TreePlan(NamedTuple):
    """What one run is to do, with every default resolved."""

    population_size: int
    max_nodes: int
    n_elites: int
    first_grammar: Grammar
    breeding: Breeding
    initial_features: tuple[Expression, ...]


@stored("tree-generation")
class Generation(NamedTuple):
    """A scored population, best first and never changed. It is all that a run needs to go on."""

    number: int
    nodes: np.ndarray  # The trees, end to end.
    starts: np.ndarray
    losses: np.ndarray  # Lower is better. Of two equal trees, the smaller comes first.
    front: Front

    def tree(self, rank: int = 0) -> Expression:
        return from_nodes(self.nodes[self.starts[rank] :])


class TreeSearch:
    """An independent run for each fitness, such as one per class, advanced side by side.

    `state` has each run's latest generation. Pass it to a new search to resume.
    """

    def __init__(
        self,
        fitnesses: Sequence[Fitness],
        plan: TreePlan,
        seed: int,
        threads: Threads,
        budget: Budget,
        state: Sequence[Generation] = (),
    ) -> None:
        self.state = tuple(state)
        self._fitnesses, self._plan, self._seed = fitnesses, plan, seed
        self._threads, self._budget = threads, budget
        self._trees = np.zeros((plan.population_size, plan.max_nodes), NODE)
        self._streams = [new_stream() for _ in range(threads.count)]
        self._spares = np.zeros((threads.count, plan.max_nodes), NODE)
        # The fitnesses of one search are of one kind, on the same rows.
        self._scratch = [fitnesses[0].scratch(plan.max_nodes) for _ in range(threads.count)]

    def best(self) -> list[Expression]:
        """Each run's fittest tree so far. Elitism keeps it in the population."""
        return [generation.tree() for generation in self.state]

    def step(self) -> Record | None:
        """Score the first populations, or breed the next. None once every run is perfect."""
        runs = range(len(self._fitnesses))
        if not self.state:
            state = tuple(map(self._start, runs))
        elif all(map(self._is_solved, runs)):
            return None
        else:
            state = tuple(self.state[r] if self._is_solved(r) else self._breed(r) for r in runs)
        record = {
            "best_fitness": sum(float(generation.losses[0]) for generation in state) / len(state),
            "size": sum(int(generation.nodes[0]["size"]) for generation in state),
        }
        self.state = state
        return record

    def _is_solved(self, run: int) -> bool:
        return bool(self.state[run].losses[0] <= self._fitnesses[run].perfect)

    def _start(self, run: int) -> Generation:
        plan, trees, seed = self._plan, self._trees, derive(self._seed, run, 0)
        breeding.fill_at_random(trees, plan.first_grammar, seed, self._streams[0])
        own = to_nodes(plan.initial_features)[: len(trees)]
        trees[: len(own), : own.shape[1]] = own
        losses = np.full(len(trees), np.inf)

        def work(member: int, start: int, stop: int) -> None:
            # Past the deadline, the trees not yet scored keep an infinite loss.
            if start == 0 or self._budget.remaining() >= 0:
                self._score(run, member, losses, start, stop)

        self._share(work, len(trees))
        return self._rank(0, losses, ())

    def _breed(self, run: int) -> Generation:
        plan, trees, parents = self._plan, self._trees, self.state[run]
        seed, losses = derive(self._seed, run, parents.number + 1), parents.losses.copy()
        breeding.unpack(parents.nodes, parents.starts[: plan.n_elites], trees)

        def work(member: int, start: int, stop: int) -> None:
            self._budget.check()
            start, stop = start + plan.n_elites, stop + plan.n_elites
            tools = self._streams[member], self._spares[member]
            breeding.breed(
                parents.nodes, parents.starts, plan.breeding, seed, start, stop, trees, *tools
            )
            self._score(run, member, losses, start, stop)

        self._share(work, len(trees) - plan.n_elites)
        return self._rank(parents.number + 1, losses, parents.front)

    def _score(self, run: int, member: int, losses: np.ndarray, start: int, stop: int) -> None:
        fitness = self._fitnesses[run]
        fitness.score(self._trees[start:stop], self._scratch[member], losses[start:stop])

    def _share(self, work: Callable[[int, int, int], None], n_trees: int) -> None:
        chunk = max(_ROWS_PER_CALL // self._fitnesses[0].rows.width, 1)
        fair = -(-n_trees // (1 if self._threads.count == 1 else 2 * self._threads.count))
        self._threads.share(work, n_trees, min(chunk, fair))

    def _rank(self, number: int, losses: np.ndarray, front: Front) -> Generation:
        """The trees just scored as a `Generation`, with `front` brought up to date."""
        sizes = self._trees["size"][:, 0].astype(np.int64)
        losses = losses.round(12)  # Or the order of a sum would break a tie.
        order = np.lexsort((sizes, losses))
        sizes, losses, ends = sizes[order], losses[order], sizes[order].cumsum()
        nodes = np.zeros(ends[-1], NODE)
        breeding.pack(self._trees, order, nodes)
        generation = Generation(number, nodes, ends - sizes, losses, front)
        return generation._replace(front=_new_front(generation, sizes))


def _new_front(generation: Generation, sizes: np.ndarray) -> Front:
    known = list(generation.front)
    shrinks = np.diff(np.minimum.accumulate(sizes), prepend=MAX_NODES + 1) < 0
    for rank in np.flatnonzero(shrinks & (generation.losses < np.inf)).tolist():
        loss, size = float(generation.losses[rank]), int(sizes[rank])
        if not any(other <= loss and len(tree) <= size for other, tree in known):
            known = [(other, tree) for other, tree in known if other < loss or len(tree) < size]
            known.append((loss, generation.nodes[generation.starts[rank] :][:size].copy()))
    return tuple(sorted(known, key=lambda entry: entry[0]))

"""The single-tree methods' settings, and the plan of a run that they make."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np

from evofeatures._core.settings import Count, Probability, Settings
from evofeatures._gp.single_tree.breeding import Breeding
from evofeatures._gp.single_tree.engine import TreePlan
from evofeatures._trees.expression import Expression, size
from evofeatures._trees.generate import Grammar
from evofeatures._trees.primitives import BY_NAME

POPULATION = 500
GENERATIONS = 50
ARITHMETIC = ("add", "sub", "mul", "div0")
TRAN_OPERATORS = ("add", "sub", "mul", "max", "sqrt", "div0", "if_positive")
_MAX_NODES = 511  # A full binary tree of depth 8.
_FIRST_DEPTHS = (2, 6)
_MUTATION_DEPTH = 4

Depth = Annotated[int, msgspec.Meta(ge=1, le=17)]
OutputSet = Literal["root", "columns+root", "leaves", "root+leaves", "subtrees", "subtrees+leaves"]


class TreeSettings(Settings, frozen=True):
    """What every single-tree method has. Children made by neither operator are copies."""

    crossover_rate: Probability = 0.8
    mutation_rate: Probability = 0.19
    elitism: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.01  # The best tree always survives.
    tournament_size: Annotated[Count, msgspec.Meta(le=1000)] = 7
    max_depth: Depth = 8

    def __post_init__(self) -> None:
        if self.crossover_rate + self.mutation_rate > 1 + 1e-9:
            raise ValueError("crossover_rate and mutation_rate must not add up to more than 1")


class ClassifierSettings(TreeSettings, frozen=True):
    positive_weight: Probability | None = 0.5  # w in w·TPR + (1 - w)·TNR. None is accuracy.


class IntervalSettings(TreeSettings, frozen=True):
    interval: Literal["trimmed", "normal"] = "trimmed"
    trim: Annotated[float, msgspec.Meta(ge=0, lt=0.5)] = 0.005


class OutputSettings(TreeSettings, frozen=True):
    max_depth: Depth = 17
    outputs: OutputSet = "root+leaves"


def tran_population(n_columns: int) -> int:
    """The population size of Tran, Xue and Zhang: three trees a column, or fewer on wide data."""
    return max(POPULATION, n_columns * (3 if n_columns < 5000 else 2 if n_columns < 20_000 else 1))


def tree_plan(
    settings: TreeSettings,
    n_terminals: int,
    population_size: int = POPULATION,
    operators: Sequence[str] = ARITHMETIC,
    max_nodes: int | None = None,
    initial_features: tuple[Expression, ...] = (),
) -> TreePlan:
    """The plan of a run. A new leaf is one of `n_terminals` inputs or a constant, at equal odds."""
    codes = np.array([BY_NAME[name].code for name in operators], np.int8)
    wheel, depth = np.arange(1.0, n_terminals + 2), settings.max_depth
    lowest, highest = (min(limit, depth) for limit in _FIRST_DEPTHS)
    own = tuple(tree for tree in initial_features if max_nodes is None or size(tree) <= max_nodes)
    # The rates are shares of the whole population, elites included.
    bred = max(1 - settings.elitism, settings.crossover_rate + settings.mutation_rate)
    return TreePlan(
        population_size=population_size,
        max_nodes=max([min(max_nodes or _MAX_NODES, _MAX_NODES), *map(size, own)]),
        n_elites=min(max(round(settings.elitism * population_size), 1), population_size - 1),
        first_grammar=Grammar(codes, wheel, highest, depth, lowest),
        breeding=Breeding(
            Grammar(codes, wheel, min(_MUTATION_DEPTH, depth), depth),
            settings.tournament_size,
            settings.crossover_rate / bred,
            settings.mutation_rate / bred,
        ),
        initial_features=own,
    )

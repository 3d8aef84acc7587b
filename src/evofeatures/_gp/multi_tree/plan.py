"""What one run of evolution is to do, with every default resolved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evofeatures._gp.multi_tree.breeding import ANGLE_DRIVEN, SizePressure
from evofeatures._gp.multi_tree.recipes import GPSettings, MacroSettings, MapElitesSettings
from evofeatures._gp.multi_tree.variation import (
    AT_RANDOM,
    BY_IMPORTANCE,
    SELF_COMPETITIVE,
    Variation,
)
from evofeatures._trees.expression import Expression, size
from evofeatures._trees.primitives import BY_NAME

UNLIMITED = 2**31
_MAX_TREE_NODES = 511  # A full tree at the paper's depth limit.
_NO_PRESSURE = SizePressure()
_TREE_CHOICE = {"rix": AT_RANDOM, "pbix": BY_IMPORTANCE, "scx": SELF_COMPETITIVE}


@dataclass(frozen=True)
class Plan:
    population_size: int
    n_trees: int
    operators: np.ndarray
    leaf_prior: np.ndarray  # A weight for each input, then one for constants.
    learn_leaves: bool  # Whether new leaves favour the inputs of important trees.
    initial_depth: int
    max_depth: int
    max_nodes: int  # In one tree.
    max_size: int  # Of the whole model.
    variation: Variation
    macro_rate: float  # The share of matings that use macro-crossover.
    sequential: bool  # Whether micro variation follows macro-crossover.
    grid_size: int  # The side of the MAP-Elites grid, or `ANGLE_DRIVEN`.
    initial_features: tuple[Expression, ...]
    pressure: SizePressure = _NO_PRESSURE


class Shape(NamedTuple):
    """The choices that are estimator parameters rather than a method's own."""

    population_size: int
    n_trees: int
    operators: tuple[str, ...]
    max_size: int | None = None
    initial_features: tuple[Expression, ...] = ()


def make_plan(settings: GPSettings, sequential: bool, shape: Shape, leaf_prior: np.ndarray) -> Plan:
    crossover, _, repeats = settings.micro_crossover.partition("-")
    max_nodes = min(2 ** (settings.max_depth + 1) - 1, _MAX_TREE_NODES)
    return Plan(
        population_size=shape.population_size,
        n_trees=shape.n_trees,
        operators=np.array([BY_NAME[name].code for name in shape.operators], np.int8),
        leaf_prior=leaf_prior,
        learn_leaves=settings.learn_leaves,
        initial_depth=min(settings.initial_depth, settings.max_depth),
        max_depth=settings.max_depth,
        max_nodes=max([max_nodes, *map(size, shape.initial_features)]),
        max_size=min(shape.max_size or UNLIMITED, UNLIMITED),
        variation=Variation(
            _TREE_CHOICE[crossover],
            {"": 1, "half": max(shape.n_trees // 2, 1), "all": shape.n_trees}[repeats],
            settings.crossover_rate,
            settings.mutation_rate,
        ),
        macro_rate=settings.macro_rate if isinstance(settings, MacroSettings) else 0.0,
        sequential=sequential,
        grid_size=settings.grid_size if isinstance(settings, MapElitesSettings) else ANGLE_DRIVEN,
        initial_features=shape.initial_features,
    )

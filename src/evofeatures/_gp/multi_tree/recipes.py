"""The published regression methods, each a row of settings for the one evolution."""

from typing import Annotated, Literal, NamedTuple

import msgspec

from evofeatures._core.methods import MethodInfo
from evofeatures._core.settings import Count, Probability, Settings
from evofeatures._measures.ridge import MAX_PENALTIES

Mode = Literal["parallel", "sequential"]
# How subtree crossover chooses a tree: self-competitively (scx), by importance (pbix) or at random
# (rix). A pair of m-tree individuals is crossed once, or with a suffix m/2 times (the paper's
# section 3.1) or m times (section 4.3.2).
MicroCrossover = Literal["scx", "pbix", "pbix-half", "pbix-all", "rix", "rix-half", "rix-all"]
Penalties = Annotated[
    tuple[Annotated[float, msgspec.Meta(ge=1e-4, le=1e12)], ...],
    msgspec.Meta(min_length=1, max_length=MAX_PENALTIES),
]

PAPER_OPERATORS = ("add", "sub", "mul", "aq", "sin", "cos", "abs", "max", "min", "neg")
PAPER_TREES = 20
PAPER_GENERATIONS = 100


def paper_population(n_features: int) -> int:
    return min(30 * n_features, 300)


class GPSettings(Settings, frozen=True):
    """The `method_params` of `std-gp`. The defaults are the paper's."""

    micro_crossover: MicroCrossover = "rix-all"
    crossover_rate: Probability = 0.9
    mutation_rate: Probability = 0.1
    max_depth: Annotated[int, msgspec.Meta(ge=0, le=17)] = 8
    initial_depth: Annotated[int, msgspec.Meta(ge=0, le=8)] = 2
    penalties: Penalties = (0.1, 1.0, 10.0)
    learn_leaves: bool = True
    range_guards: bool = False


class MacroSettings(GPSettings, frozen=True):
    macro_rate: Probability = 0.2


class MapElitesSettings(MacroSettings, frozen=True):
    grid_size: Annotated[Count, msgspec.Meta(le=1000)] = 10


class MultiTreeMethod(NamedTuple):
    """The class of `defaults` says which macro-crossover, if any, the method has."""

    mode: Mode
    defaults: GPSettings
    summary: str


RECIPES = {
    "mapmx-p": MultiTreeMethod(
        "parallel", MapElitesSettings(), "MAP-Elites GSMX beside micro variation"
    ),
    "mapmx-s": MultiTreeMethod(
        "sequential", MapElitesSettings(), "MAP-Elites GSMX, then micro variation"
    ),
    "admx-p": MultiTreeMethod(
        "parallel", MacroSettings(), "Angle-driven GSMX beside micro variation"
    ),
    "admx-s": MultiTreeMethod(
        "sequential", MacroSettings(), "Angle-driven GSMX, then micro variation"
    ),
    "std-gp": MultiTreeMethod("parallel", GPSettings(), "Multi-tree GP with no macro-crossover"),
}

_REFERENCE = "Zhang, Chen, Xue, Banzhaf and Zhang 2023, doi:10.1007/s10710-023-09465-z"
METHODS = tuple(
    MethodInfo(name, "EvolutionaryRegressor", ("regression",), _REFERENCE, recipe.summary)
    for name, recipe in RECIPES.items()
)
CONSTRUCTORS = tuple(
    MethodInfo(
        name, "FeatureConstructor", ("regression", "classification"), _REFERENCE, own.summary
    )
    for name, own in RECIPES.items()
)

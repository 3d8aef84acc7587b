"""The default method's settings."""

from typing import Annotated

import msgspec

from evofeatures._core.methods import MethodInfo
from evofeatures._core.settings import Count, Probability, Settings

OPERATORS = (
    *("add", "sub", "mul", "aq", "div", "max", "min"),
    *("sin", "cos", "abs", "square", "sqrt", "log"),
)
POPULATION = 150
SIZE_LIMIT = 500
TERM_LIMIT = 100


def default_rounds(n_rows: int) -> int:
    """Small tables gain from fresh starts. On large ones, the one start levels off sooner."""
    return 12 if n_rows <= 2000 else 6


class SearchSettings(Settings, frozen=True):
    parsimony: Annotated[float, msgspec.Meta(ge=0.01, le=1000)] = 1.0
    generations: Count = 15
    macro_rate: Probability = 0.3
    polish: bool = True
    distil: bool = True


class AutoSettings(SearchSettings, frozen=True):
    clip_piled_ends: bool = True


METHODS = (
    MethodInfo(
        "auto",
        "EvolutionaryRegressor",
        ("regression",),
        "evofeatures, docs/auto.md",
        "GSMX with fitted constants, a price on size, and distillation on noisy tables",
    ),
    MethodInfo(
        "auto",
        "EvolutionaryClassifier",
        ("classification",),
        "evofeatures, docs/classification.md",
        "GSMX for classes, with a logistic head, a price on size, and a calibrated teacher",
    ),
    MethodInfo(
        "auto",
        "FeatureConstructor",
        ("regression", "classification"),
        "evofeatures, docs/auto.md",
        "The small, distinct terms of the default regressor's search",
    ),
)

"""The image methods: what their trees are made of, and their `method_params`."""

from typing import Annotated, Literal, NamedTuple

import msgspec

from evofeatures._core.methods import MethodInfo
from evofeatures._core.settings import Count, Probability, Settings

MAX_REGIONS = 1000

Box = Literal["rectangle", "square"]
Shape = Literal["rectangle", "square", "circle", "row", "column"]
Fitness = Literal["accuracy", "smoothed"]  # Fields of `accuracy.Scores`.
Pixel = Annotated[int, msgspec.Meta(ge=0)]
RegionCount = Annotated[int, msgspec.Meta(ge=1, le=MAX_REGIONS)]
_NOT_EMPTY = msgspec.Meta(min_length=1, max_length=MAX_REGIONS)


class RegionTreeSettings(Settings, frozen=True):
    """The children that are neither mutants nor elites come from crossover."""

    mutation_rate: Probability = 0.19
    elitism: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.01
    tournament_size: Annotated[Count, msgspec.Meta(le=1000)] = 7
    max_depth: Annotated[int, msgspec.Meta(ge=2, le=17)] = 8


class FixedSettings(RegionTreeSettings, frozen=True):
    fitness: Fitness = "accuracy"
    boxes: Annotated[tuple[tuple[Pixel, Pixel, Count, Count], ...], _NOT_EMPTY] | None = None


class TwoTierSettings(RegionTreeSettings, frozen=True):
    fitness: Fitness = "accuracy"
    shapes: Annotated[tuple[Shape, ...], _NOT_EMPTY] = (
        "rectangle",
        "square",
        "circle",
        "row",
        "column",
    )
    max_regions: RegionCount | None = None


class HogSettings(RegionTreeSettings, frozen=True):
    fitness: Fitness = "smoothed"
    shapes: Annotated[tuple[Shape, ...], _NOT_EMPTY] = ("rectangle", "square")
    max_regions: Annotated[int, msgspec.Meta(ge=2, le=MAX_REGIONS)] | None = 10


class SurfSettings(RegionTreeSettings, frozen=True):
    shapes: Annotated[tuple[Box, ...], _NOT_EMPTY] = ("rectangle", "square")
    max_regions: RegionCount | None = 10
    cost: Annotated[float, msgspec.Meta(ge=1e-6, le=1e3)] = 1.0


class AutoImageSettings(Settings, frozen=True):
    max_regions: RegionCount | None = None


class Language(NamedTuple):
    kinds: tuple[str, ...]  # Those with several bins are repeated, to be drawn more often.
    operators: tuple[str, ...] = ()
    leaf_depth: int = 0  # The levels of the published tree that one of our leaves stands for.
    has_constants: bool = True


class ImageMethod(NamedTuple):
    defaults: Settings
    language: Language
    population_size: int
    max_iter: int
    reference: str
    summary: str


_ARITHMETIC = ("add", "sub", "mul", "div0")
_TUTORIAL = "Zhang and Xue 2016, GECCO tutorial"
RECIPES = {
    "auto": ImageMethod(
        AutoImageSettings(),
        Language(("hog", "hog", "edges", "edges", "mean", "sd", "contrast")),
        500,
        30,
        "evofeatures",
        "Evolved regions' gradients and brightness under a calibrated linear head",
    ),
    "ds-gp": ImageMethod(
        FixedSettings(),
        Language(("mean", "sd"), _ARITHMETIC),
        500,
        50,
        _TUTORIAL,
        "A tree over the mean and deviation of fixed regions",
    ),
    "two-tier": ImageMethod(
        TwoTierSettings(),
        Language(("mean", "median", "sd", "min", "max"), (*_ARITHMETIC, "if_positive"), 1),
        500,
        50,
        _TUTORIAL,
        "A tree over statistics of evolved regions of raw pixels",
    ),
    "gp-surf": ImageMethod(
        SurfSettings(),
        Language(("surf",), ("add",), 1, has_constants=False),  # `add` stands for a join.
        500,
        50,
        "Lensen, Al-Sahaf, Zhang and Xue, IVCNZ 2015",
        "Evolved regions' SURF descriptors, an SVM and a vote",
    ),
    "gp-hog": ImageMethod(
        HogSettings(),
        Language(("hog", "hog", "hog", "hog", "distance"), _ARITHMETIC, 2),
        3000,
        100,
        "Lensen, Al-Sahaf, Zhang and Xue, EuroGP 2016",
        "A typed tree over evolved regions' gradient histograms",
    ),
}
METHODS = tuple(
    MethodInfo(name, "ImageClassifier", ("classification",), recipe.reference, recipe.summary)
    for name, recipe in RECIPES.items()
)

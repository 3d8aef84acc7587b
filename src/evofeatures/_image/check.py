"""Checks an image model read from a file. Kernels have no bounds checks, so nothing skips this."""

from evofeatures._image.integrals import MAX_PIXELS
from evofeatures._image.model import ImageModel
from evofeatures._image.regions import KINDS, SHAPES, Region
from evofeatures._image.surf import LENGTH
from evofeatures._model.check import MAX_TERMS
from evofeatures._trees.expression import from_postfix, variables

MAX_CLASSES = MAX_TERMS  # Each may need a tree.
MAX_MEASUREMENTS = 128 * MAX_CLASSES
_MOST_WEIGHT = 1e100


def check_model(model: ImageModel, n_classes: int) -> None:
    if not (min(model.height, model.width) >= 1 and model.height * model.width <= MAX_PIXELS):
        raise ValueError(f"an image must have 1 to {MAX_PIXELS:,} pixels")
    if not model.low <= model.high:
        raise ValueError("the range of the pixels is reversed")
    if not 2 <= n_classes <= MAX_CLASSES:
        raise ValueError(f"there must be 2 to {MAX_CLASSES:,} classes")
    _check_measurements(model)
    votes = model.rule == "vote"
    if not (len(model.programs) == 0 if votes else 1 <= len(model.programs) <= MAX_TERMS):
        raise ValueError(f"a vote has no programs, and any other rule has 1 to {MAX_TERMS:,}")
    for program in model.programs:
        if not all(0 <= i < len(model.measurements) for i in variables(from_postfix(program))):
            raise ValueError("a program reads a measurement that does not exist")
    n_rows, n_columns = n_classes if n_classes > 2 else 1, LENGTH if votes else len(model.programs)
    if list(map(len, model.weights)) != [n_columns] * n_rows or len(model.intercepts) != n_rows:
        raise ValueError("the weights do not match the classes and the programs")
    if model.rule == "sign" and n_columns != n_rows:
        raise ValueError("the trees do not match the classes")
    if not all(abs(w) <= _MOST_WEIGHT for row in (*model.weights, model.intercepts) for w in row):
        raise ValueError("the weighted features can overflow")


def _check_measurements(model: ImageModel) -> None:
    count = len(model.measurements)
    if not 1 <= count <= MAX_MEASUREMENTS or len(set(model.measurements)) < count:
        raise ValueError(f"there must be 1 to {MAX_MEASUREMENTS:,} measurements, all different")
    for kind, which, regions in model.measurements:
        if kind not in KINDS or (kind == "surf") != (model.rule == "vote"):
            raise ValueError(f"the measurement {kind[:40]!r} is unknown or does not suit the rule")
        if not (0 <= which < KINDS[kind].n_bins and len(regions) == KINDS[kind].n_regions):
            raise ValueError(f"a measurement {kind!r} has the wrong bin or number of regions")
        for region in regions:
            _check_region(region, model)


def _check_region(region: Region, model: ImageModel) -> None:
    shape, x, y, width, height = region
    if not (0 <= x < x + width <= model.width and 0 <= y < y + height <= model.height):
        raise ValueError("a region is empty or lies outside the image")
    suits = {"rectangle": True, "row": height == 1, "column": width == 1}.get(
        shape, width == height
    )
    if shape not in SHAPES or not suits:
        raise ValueError("a region's shape is unknown or does not suit its sides")

"""The fitted image model: measurements, then trees, then a linear head or a vote. Plain data."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from evofeatures._core.threads import Threads
from evofeatures._image.integrals import Chunk
from evofeatures._image.regions import KINDS, Measurement, Region, regions_of, to_rows
from evofeatures._image.stack import ImageStack
from evofeatures._image.surf import LENGTH, descriptors
from evofeatures._image.svm import vote
from evofeatures._model.formula import Program
from evofeatures._trees.expression import (
    Expression,
    Var,
    from_postfix,
    substitute,
    to_nodes,
    to_postfix,
)
from evofeatures._trees.printing import to_text

# "sign": a tree for each row of weights. "probability": the scores are log odds. "vote": the
# weights apply to each region's descriptor in turn.
Rule = Literal["sign", "probability", "vote"]


class ImageModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A fitted image classifier. `weights` has a row for each class or, of two, for the second."""

    height: int
    width: int
    low: float  # Measurements see this pixel value as 0,
    high: float  # and this as 1.
    measurements: tuple[Measurement, ...]
    programs: tuple[Program, ...]  # Postfix. An int is an index into `measurements`.
    weights: tuple[tuple[float, ...], ...]
    intercepts: tuple[float, ...]
    rule: Rule

    @property
    def regions(self) -> list[Region]:
        return regions_of(self.measurements)

    def measurement_names(self) -> list[str]:
        names = {region: f"r{index}" for index, region in enumerate(self.regions)}
        return [
            KINDS[kind].display.format(*(names[region] for region in regions), bin=which)
            for kind, which, regions in self.measurements
        ]

    def column_names(self) -> list[str]:
        """A name for each column of `measure`."""
        names = self.measurement_names()
        return [f"{n}[{i}]" for n in names for i in range(LENGTH)] if self.rule == "vote" else names

    def expressions(self, digits: int | None = None) -> list[str]:
        names = self.measurement_names()
        if self.rule == "vote":
            return names
        return [to_text(from_postfix(each), names.__getitem__, digits) for each in self.programs]


def make_model(
    stack: ImageStack,
    features: Sequence[tuple[Expression, Sequence[Measurement]]],
    weights: np.ndarray,
    intercepts: np.ndarray,
    rule: Rule = "sign",
) -> ImageModel:
    """A model of `features`: each an expression, with the measurements that its variables index."""
    places: dict[Measurement, int] = {}

    def program(expression: Expression, own: Sequence[Measurement]) -> Program:
        return to_postfix(
            substitute(expression, lambda v: Var(places.setdefault(own[v.index], len(places))))
        )

    programs = tuple(program(*feature) for feature in features)
    head = _plain(weights, intercepts)
    return ImageModel(*stack.size, *stack.pixel_range, tuple(places), programs, *head, rule)


def make_voting_model(
    stack: ImageStack, regions: Sequence[Region], weights: np.ndarray, intercepts: np.ndarray
) -> ImageModel:
    measurements = tuple(Measurement("surf", 0, (region,)) for region in regions)
    head = _plain(weights, intercepts)
    return ImageModel(*stack.size, *stack.pixel_range, measurements, (), *head, "vote")


def _plain(
    weights: np.ndarray, intercepts: np.ndarray
) -> tuple[tuple[tuple[float, ...], ...], tuple[float, ...]]:
    return tuple(map(tuple, weights.tolist())), tuple(intercepts.tolist())


def measure(model: ImageModel, images: np.ndarray, threads: Threads) -> np.ndarray:
    """The model's measurements: a row for each image, and a column for each of `column_names`."""
    stack, rows = _stack(model, images, threads), to_rows(model.measurements)
    result = np.empty((len(images), len(rows) * (LENGTH if model.rule == "vote" else 1)))

    def fill(_: int, part: slice, chunk: Chunk) -> None:
        count = part.stop - part.start
        if model.rule == "vote":
            result[part] = np.hstack(list(descriptors(chunk, model.regions)))
        else:
            result[part] = stack.measured(chunk, rows)[:, :count].T

    stack.sweep(fill)
    return result


def class_scores(model: ImageModel, images: np.ndarray, threads: Threads) -> np.ndarray:
    """Each image's score for each row of weights. The largest wins; a lone one, when above zero."""
    stack, rows = _stack(model, images, threads), to_rows(model.measurements)
    trees = to_nodes([from_postfix(program) for program in model.programs])
    weights, intercepts = np.array(model.weights), np.array(model.intercepts)
    result = np.empty((len(images), len(weights)))

    def fill(_: int, part: slice, chunk: Chunk) -> None:
        if model.rule == "vote":
            features = descriptors(chunk, model.regions).transpose(2, 0, 1)
        else:
            features = stack.outputs(chunk, trees, rows)
        # Feature by feature, unlike BLAS, so that an image's result does not depend on its batch.
        scores = np.zeros((*features.shape[1:], len(weights))) + intercepts
        for feature, column in zip(features, weights.T, strict=True):
            scores += feature[..., None] * column
        if model.rule == "vote":
            scores = np.diff(vote(scores)) if len(weights) == 1 else vote(scores)
        result[part] = scores

    stack.sweep(fill)
    return result


def _stack(model: ImageModel, images: np.ndarray, threads: Threads) -> ImageStack:
    kinds = {measurement.kind for measurement in model.measurements}
    return ImageStack(images, (model.low, model.high), kinds, threads)

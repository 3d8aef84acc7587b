"""The variables that single trees are built with."""

import numpy as np
from msgspec.structs import replace

from evofeatures._model.formula import Input
from evofeatures._model.scaling import UNGUARDED_REACH, standard_inputs
from evofeatures._trees.numbers import round_to


def single_tree_inputs(features: np.ndarray, weights: np.ndarray) -> tuple[Input, ...]:
    """A z-score for each column, except that a 0/1 column stays as it is."""
    is_flag = ((features == 0) | (features == 1)).all(axis=0)
    return tuple(
        replace(source, center=0.0, scale=1.0) if is_flag[source.feature] else _rounded(source)
        for source in standard_inputs(features, weights, UNGUARDED_REACH)
    )


def _rounded(source: Input) -> Input:
    """Round the centre and scale: `(x - 43.9)/5` serves as well as the exact z-score."""
    scale = round_to(source.scale, 1)
    return replace(source, center=round_to(source.center, 2, scale), scale=scale)

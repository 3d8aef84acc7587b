"""Standardises columns, and clips them to their range guards: limits near the training range."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evofeatures._core.jit import kernel
from evofeatures._core.lanes import padded_rows
from evofeatures._measures.moments import moments
from evofeatures._model.formula import Input
from evofeatures._trees.primitives import LIMIT

# Without range guards, a value is still held within this many standard deviations of its training
# range, which keeps every output finite.
UNGUARDED_REACH = 1000.0
_LARGEST = float(np.finfo(np.float64).max)


def guard_range(values: np.ndarray, margin: Any) -> tuple[np.ndarray, np.ndarray]:
    """The range along axis 0, widened by `margin` at each end."""
    with np.errstate(over="ignore"):
        low, high = values.min(axis=0) - margin, values.max(axis=0) + margin
    return finite(low), finite(high)


def finite(values: Any) -> Any:
    """Replace infinities by the largest floats."""
    return np.clip(values, -_LARGEST, _LARGEST)


def standard_inputs(features: np.ndarray, weights: np.ndarray, reach: float) -> tuple[Input, ...]:
    """An input for each column: its z-score, clipped `reach` deviations beyond its range."""
    center, spread = moments(features, weights)
    with np.errstate(over="ignore"):
        low, high = guard_range(features, reach * spread)
    fields = (center, np.where(spread > 0, spread, 1.0), low, high)
    return tuple(map(Input, range(len(center)), *(field.tolist() for field in fields)))


def input_table(inputs: Sequence[Input]) -> np.ndarray:
    """The inputs as a kernel reads them: feature, center, scale, low, high, is a flag, level."""
    rows = [
        (i.feature, i.center, i.scale, i.low, i.high, i.level is not None, i.level or 0.0)
        for i in inputs
    ]
    return np.array(rows, float).reshape(-1, 7)


def scaled_columns(inputs: Sequence[Input], features: np.ndarray, dtype: Any) -> np.ndarray:
    """What the trees see: a padded row for each input."""
    columns = padded_rows(len(inputs), len(features), dtype)
    scale_into(input_table(inputs), features, columns)
    return columns


@kernel
def scale_into(table: np.ndarray, features: np.ndarray, columns: np.ndarray) -> None:
    """Write each input of an `input_table`, clipped and scaled, to its row of `columns`."""
    for j in range(len(table)):
        feature = np.uint64(table[j, 0])
        center, scale, low, high = table[j, 1], table[j, 2], table[j, 3], table[j, 4]
        is_flag, level = table[j, 5] > 0, table[j, 6]
        for i in range(len(features)):
            value = features[i, feature]
            if is_flag:
                value = 1.0 if value == level else 0.0
            scaled = (min(max(value, low), high) - center) / scale
            columns[j, i] = min(max(scaled, -LIMIT), LIMIT)

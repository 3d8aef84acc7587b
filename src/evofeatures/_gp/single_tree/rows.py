"""Labelled rows as the single-tree fitnesses read them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._core.lanes import padded, padded_rows
from evofeatures._model.formula import Input
from evofeatures._model.scaling import scaled_columns


class ClassRows(NamedTuple):
    """Training rows, sorted by class so that a kernel sums over a class in one vectorised loop.

    The columns are float64, as in `predict`: a threshold at zero magnifies any rounding.
    """

    columns: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray  # Class c has the rows from bounds[c] up to bounds[c + 1].
    width: int

    @property
    def n_classes(self) -> int:
        return len(self.bounds) - 1

    def with_columns(self, chosen: np.ndarray) -> "ClassRows":
        columns = padded_rows(len(chosen), len(self.weights), np.float64)
        columns[:] = self.columns[chosen]
        return self._replace(columns=columns)


def class_rows(
    inputs: Sequence[Input], features: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> ClassRows:
    """`codes` number the classes from 0. A tree's `Var(i)` stands for `inputs[i]`."""
    order = np.argsort(codes, kind="stable")
    columns = scaled_columns(inputs, features[order], np.float64)
    bounds = np.append(0, np.bincount(codes).cumsum())
    return ClassRows(columns, weights[order] / weights.mean(), bounds, padded(len(codes)))

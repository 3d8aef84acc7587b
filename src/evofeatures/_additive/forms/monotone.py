"""Keeps an effect to the direction that the constraints on its columns ask for.

A *chain* lists entries of a grid whose values must never fall. A grid's chains are an array's rows.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from evofeatures._additive.bases import Grid
from evofeatures._additive.columns import Columns
from evofeatures._additive.effect import Effect
from evofeatures._additive.forms.axes import ordered_entries
from evofeatures._additive.posterior import Fit, Likelihood
from evofeatures._additive.settings import Price
from evofeatures._model.formula import Axis
from evofeatures._trees.expression import from_postfix


def axis_direction(axis: Axis, columns: Columns) -> int:
    """1 or -1 if values may only rise or only fall along the axis; else 0."""
    if axis.program:
        return columns.direction_along(from_postfix(axis.program)) or 0
    return columns.direction(axis.groups[0][0].feature)


def chains_of(basis: Grid, columns: Columns) -> np.ndarray:
    """A chain along the first axis for each entry of any second. Empty if it is unconstrained."""
    axis = basis.axes[0]
    if not (direction := axis_direction(axis, columns)):
        return np.zeros((0, 0), int)
    entries = np.arange(basis.size).reshape(-1, axis.n_entries)
    return entries[:, ordered_entries(axis)][:, ::direction]


def never_falls(values: np.ndarray, chains: np.ndarray) -> bool:
    return bool((np.diff(values[chains]) >= -1e-9 * np.ptp(values)).all())


def keeps_direction(effect: Effect, coefficients: np.ndarray, columns: Columns) -> bool:
    if effect.form == "plain":
        direction = columns.direction_along(effect.basis.design[0])  # type: ignore[arg-type]
        return direction is not None and direction * coefficients[0] >= 0
    if isinstance(effect.basis, Grid) and effect.form != "special":
        return never_falls(coefficients, chains_of(effect.basis, columns))
    return True


def main_effect(effect: Effect, columns: Columns) -> Effect | None:
    """The curve that all levels share, if the effect is the pair of a constrained number."""
    basis = effect.basis
    if not (effect.form == "pair" and isinstance(basis, Grid) and len(chains_of(basis, columns))):
        return None
    axis = basis.axes[0]
    subject, root = from_postfix(axis.program), effect.root[: axis.n_entries]  # Of "any other".
    return Effect(
        "curve", columns.features_of(subject), Grid((axis,), columns), root, Price(), subject
    )


def nearest_monotone(values: np.ndarray, masses: np.ndarray, direction: int = 1) -> np.ndarray:
    weights = masses + 1e-9 * masses.sum() + 1e-300
    return isotonic_regression(values, weights=weights, increasing=direction > 0).x


def constrain(
    fit: Fit, likelihood: Likelihood, masses: np.ndarray, chains: np.ndarray
) -> Fit | None:
    """Flatten the stretches that go the wrong way, and fit again. None if all of them do."""
    is_free = np.ones(np.diff(chains).shape, bool)
    weights = masses[chains] + 1e-9 * masses[chains].sum(axis=0)  # A chain may have no rows.
    while not never_falls(fit.coefficients, chains):
        pooled = list(map(nearest_monotone, fit.coefficients[chains], weights))
        is_left = is_free & (np.diff(pooled) > 1e-9 * np.ptp(fit.coefficients))
        if not is_left.any() or (is_left == is_free).all():
            return None
        is_free, root = is_left, fit.root.copy()
        for chain, free, own in zip(chains, is_free, weights, strict=True):
            rises = np.diff(root[chain], axis=0, prepend=0) * np.append(False, free)[:, None]
            levels = rises.cumsum(axis=0)
            root[chain] = levels - own @ levels / own.sum()
        fit = likelihood.fit(root)
    return fit

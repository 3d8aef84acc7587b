"""Turns expressions and their head into a self-contained formula in the user's units."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula, Output, Term
from evofeatures._model.head import means_and_spreads
from evofeatures._model.sample import Sample
from evofeatures._model.scaling import finite, guard_range
from evofeatures._trees.expression import Expression, Var, size, substitute, to_postfix, variables

_SAME_FEATURE = 1 - 1e-12  # The absolute correlation from which two features are one.


class Draft(NamedTuple):
    """`intercept + slopes @ expressions` predicts a sample's standardised target."""

    expressions: tuple[Expression, ...]
    slopes: np.ndarray
    intercept: float


class Scored(msgspec.Struct, frozen=True):
    """A row of a Pareto front."""

    formula: Formula
    score: float


class Reach(NamedTuple):
    """How far past its training range a value may go, in standard deviations."""

    inputs: float
    terms: float
    output: float


def assemble(draft: Draft, sample: Sample, reach: Reach) -> Formula:
    """Constant features join the intercept, copies merge, and the most important comes first."""
    values = sample.values(draft.expressions)
    means, spreads = means_and_spreads(values, sample.weights)
    slopes = _merge_copies(draft, values - means[:, None], spreads, sample.weights)
    intercept = draft.intercept + (draft.slopes - slopes) @ means
    effects = np.abs(slopes) * spreads
    kept = [j for j in np.argsort(-effects, kind="stable").tolist() if effects[j] > 0]
    used = sorted(set().union(*(variables(draft.expressions[j]) for j in kept)))
    renumbered = {old: Var(new) for new, old in enumerate(used)}
    low, high = guard_range(values.T, reach.terms * spreads)
    terms = tuple(
        Term(
            to_postfix(substitute(draft.expressions[j], lambda v: renumbered[v.index])),
            float(low[j]),
            float(high[j]),
            float(effects[j] / effects.sum()),
        )
        for j in kept
    )
    fitted = intercept + slopes @ values
    bounds = guard_range(np.concatenate([sample.target, fitted]), reach.output)
    output = Output(
        float(sample.center + sample.scale * intercept),
        tuple((sample.scale * slopes[kept]).tolist()),
        *(float(finite(sample.center + sample.scale * float(bound))) for bound in bounds),
    )
    return Formula(tuple(sample.inputs[index] for index in used), terms, (output,))


def _merge_copies(
    draft: Draft, centred: np.ndarray, spreads: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The slopes with each feature's moved to its shortest copy, and each constant's set to 0."""
    covariance = (centred * weights) @ centred.T / weights.sum()
    slopes = np.zeros(len(spreads))
    originals: list[int] = []
    for j in sorted(np.flatnonzero(spreads), key=lambda j: size(draft.expressions[j])):
        copies = (
            k for k in originals if abs(covariance[j, k]) > _SAME_FEATURE * spreads[j] * spreads[k]
        )
        original = next(copies, j)
        if original == j:
            originals.append(j)
        slopes[original] += (
            draft.slopes[j] * covariance[j, original] / covariance[original, original]
        )
    return slopes


def pareto_front(candidates: Sequence[Scored], chosen: Scored) -> tuple[Scored, ...]:
    """From small to large, each better than the last. `chosen` is always among them."""
    front: list[Scored] = []
    chosen_size = model_size(chosen.formula)
    rivals = [c for c in candidates if model_size(c.formula) != chosen_size]
    for candidate in sorted([*rivals, chosen], key=lambda c: (model_size(c.formula), -c.score)):
        if candidate is chosen or all(candidate.score > other.score for other in front):
            front.append(candidate)
    return tuple(front)

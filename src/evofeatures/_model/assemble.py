"""Turns expressions and their head into a self-contained formula in the user's units."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from evofeatures._model.describe import model_size
from evofeatures._model.formula import Formula, Input, Output, Program, Term
from evofeatures._model.head import means_and_spreads
from evofeatures._model.sample import Draft, Sample
from evofeatures._model.scaling import UNGUARDED_REACH, finite, guard_range
from evofeatures._trees.expression import size, to_postfix
from evofeatures._trees.numbers import round_to

_SAME_FEATURE = 1 - 1e-12  # The absolute correlation from which two features are one.


class Scored(msgspec.Struct, frozen=True):
    """A row of a Pareto front."""

    formula: Formula
    score: float


def trusted_reach(error: float) -> float:
    """How many standard deviations a formula may extrapolate, given its unexplained share.

    The better it fits, the further it may go.
    """
    return min(0.25 / max(error, 1e-12) ** 0.5, UNGUARDED_REACH)


def assemble(draft: Draft, sample: Sample, reach: float) -> Formula:
    """Build the formula: fold constant features into the intercept, merge copies, and sort.

    A term or the output may pass its range on the sample by `reach` standard deviations.
    """
    values = sample.values(draft.expressions)
    means, spreads = means_and_spreads(values, sample.weights)
    slopes = _merge_copies(draft, values - means[:, None], spreads, sample.weights)
    intercept = draft.intercept + (draft.slopes - slopes) @ means
    effects = np.abs(slopes) * spreads
    kept = [j for j in np.argsort(-effects, kind="stable").tolist() if effects[j] > 0]
    low, high = guard_range(values.T, reach * spreads)
    shares = effects / (effects.sum() or 1.0)
    terms = [
        Term(to_postfix(draft.expressions[j]), float(low[j]), float(high[j]), float(shares[j]))
        for j in kept
    ]
    fitted = intercept + slopes @ values
    bounds = guard_range(np.append(sample.target, fitted), reach)
    # Rounding restores a bound such as 0 or 100 that standardising has blurred.
    least, most = (
        round_to(float(finite(sample.center + sample.scale * float(bound))), 14, sample.scale)
        for bound in bounds
    )
    output = Output(
        float(finite(sample.center + sample.scale * intercept)),
        tuple(finite(sample.scale * slopes[kept]).tolist()),
        least,
        most,
    )
    formula = features_only([(term, sample.inputs) for term in terms])
    return replace(formula, outputs=(output,), has_near_guards=True)


def features_only(terms: Sequence[tuple[Term, Sequence[Input]]]) -> Formula:
    """A formula with no output and no unused input, from terms that each index their own inputs."""
    used: dict[Input, int] = {}

    def moved(program: Program, inputs: Sequence[Input]) -> Program:
        return tuple(
            used.setdefault(inputs[token], len(used)) if isinstance(token, int) else token
            for token in program
        )

    def renumbered(term: Term, inputs: Sequence[Input]) -> Term:
        if term.lookup is None:
            return replace(term, program=moved(term.program, inputs))
        axes = (replace(axis, program=moved(axis.program, inputs)) for axis in term.lookup.axes)
        return replace(term, lookup=replace(term.lookup, axes=tuple(axes)))

    result = tuple(renumbered(*pair) for pair in terms)
    return Formula(tuple(used), result, ())


def _merge_copies(
    draft: Draft, centred: np.ndarray, spreads: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Move the slopes of duplicate features to the shortest one, and zero those of constants."""
    covariance = (centred * weights) @ centred.T / weights.sum()
    slopes = np.zeros(len(spreads))
    originals: list[int] = []
    for j in sorted(np.flatnonzero(spreads).tolist(), key=lambda j: size(draft.expressions[j])):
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
    """The candidates that are better than every smaller one, and `chosen`, ordered by size."""
    front: list[Scored] = []
    chosen_size = model_size(chosen.formula)
    rivals = [c for c in candidates if model_size(c.formula) != chosen_size]
    for candidate in sorted([*rivals, chosen], key=lambda c: (model_size(c.formula), -c.score)):
        if candidate is chosen or all(candidate.score > other.score for other in front):
            front.append(candidate)
    return tuple(front)

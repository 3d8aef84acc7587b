"""Fits a formula's values to new rows, and keeps its lines, knots and groups.

Each value's change has a normal prior, so a level with few new rows stays near its old effect.
"""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from scipy import linalg, sparse

from evofeatures._additive.term_values import count_values, values_of, with_values
from evofeatures._effects.constraints import ZERO, ordered_pairs
from evofeatures._effects.design import design_of, margin_constraints, terms_of
from evofeatures._effects.observations import Observations
from evofeatures._linear.glm import fit_linear
from evofeatures._losses.additive import SquaredError
from evofeatures._losses.base import Loss
from evofeatures._losses.totals import balancing_shifts
from evofeatures._measures.moments import moments
from evofeatures._model import levels
from evofeatures._model.assemble import Scored
from evofeatures._model.explain import with_means
from evofeatures._model.formula import Formula, Level, Output, Term
from evofeatures._model.predict import scores
from evofeatures._tables.encoding import Encoding
from evofeatures._trees.numbers import round_between

# The prior's standard deviation: in the score, or without a link in standard deviations of the
# target. A pair has many thin cells, and was fitted smoothly.
_PRIOR_SD, _PRIOR_SD_OF_PAIR = 0.5, 0.2
_LEAST_PENALTY, _CONSTRAINT_WEIGHT = 1e-9, 1e3  # As multiples of the total curvature.
_MOST_SWEEPS, _TOLERANCE = 20, 2e-3  # Over the outputs; and the change of a score that ends them.
_INTERCEPT_SLACK = 1e-5
_LARGEST_LOG = 700.0


class _RefitTerm:
    """A term in a refit. Its values, in the loss's units, are `basis @ coordinates`."""

    def __init__(
        self, formula: Formula, output: int, place: int, rows: Observations, encoding: Encoding
    ) -> None:
        self.term = term = formula.terms[place]
        self.weight = formula.outputs[output].weights[place]
        self.design = design_of(formula, term, rows.features)
        shares = rows.masses / rows.masses.sum()
        masses = shares @ abs(self.design)
        others = [formula.terms[j] for j in terms_of(formula, output)]
        self.constraints = margin_constraints(formula, term, others, masses)
        # Keep the term's mean fixed, so that a level with no rows follows the overall shift.
        if term.lookup or not term.has_curve:
            self.constraints = np.vstack([self.constraints, masses])
        self.basis, self._spread = _with_mean_for_new_levels(term, masses, encoding), 1.0
        self.old = self.weight / rows.standardised[2] * values_of(term)
        self._pools = term.table is not None and not self.basis[:, len(term.table.effects)].any()
        if not term.lookup and term.has_curve:
            self._scale_slopes(shares)
        else:
            self.old = self.basis @ self.old
        self.values = self.old
        self.prior_sd = (
            _PRIOR_SD_OF_PAIR if term.lookup and len(term.lookup.axes) > 1 else _PRIOR_SD
        )

    def rounded(
        self, step: float, scale: float, pairs: Sequence[tuple[int, int]]
    ) -> tuple[Term, float]:
        """The term and its weight in the user's units. `step` is in those of the loss."""
        unit = 1.0 if 1e-6 < scale < 1e9 else 10.0 ** math.floor(math.log10(scale))
        values, step = self.values * (scale / unit), step * (scale / unit)
        if self._pools and not self.term.has_curve and not self.term.exceptions:
            values = values - values[-1]
        steps = np.full(len(values), step)
        steps[: len(values) - len(self.term.exceptions)] /= self._spread
        digits = (-np.floor(np.log10(steps))).astype(int).tolist()
        short = [round(x, n) + 0.0 for x, n in zip(values.tolist(), digits, strict=True)] + [0.0]
        for low, high in pairs:  # A tie holds only nearly, and may straddle a rounding step.
            if short[low] > short[high]:
                short[low if high == ZERO else high] = short[high if high == ZERO else low]
        term, weight = with_values(self.term, short[:-1])
        return term, weight * unit

    def _scale_slopes(self, shares: np.ndarray) -> None:
        """Rescale each slope to one standard deviation, with exceptions at the term's mean."""
        n_slopes = len(self.old) - len(self.term.exceptions)
        is_usual = self.design.indices < n_slopes
        self.old = self.basis @ self.old
        if is_usual.any():
            mean, spread = map(float, moments(self.design.data[is_usual], shares[is_usual]))
            self._spread = spread or abs(mean) or 1.0
            self.basis[:, :n_slopes] /= self._spread
            self.basis[n_slopes:, 0] = mean / self._spread * (n_slopes == 1)


def refitted(
    formula: Formula, rows: Observations, encoding: Encoding, directions: Mapping[int, int]
) -> Scored:
    """Refit the formula's values. `directions` has 1 or -1 for each constrained column."""
    loss, center, scale = rows.standardised
    outputs = range(len(formula.outputs))
    lines = [
        [_RefitTerm(formula, k, j, rows, encoding) for j in terms_of(formula, k)] for k in outputs
    ]
    pairs = [
        [ordered_pairs(formula, line.term, line.weight, encoding, directions) for line in own]
        for own in lines
    ]
    bounds = _shown_bounds(formula.outputs[0], center, scale)
    intercepts = np.array([(head.intercept - center) / scale for head in formula.outputs])
    masses = rows.masses * (1 if rows.class_weights is None else rows.class_weights[rows.target])
    totals = intercepts + np.column_stack([_sum(own, len(rows)) for own in lines])
    totals += balancing_shifts(loss, masses, totals, bounds)
    steps = np.zeros(len(lines))
    for sweep in range(_MOST_SWEEPS):
        before = totals.copy()
        for k in outputs:
            own = rows.loss_of(k, totals)
            own = dataclasses.replace(own, ends=bounds) if isinstance(own, SquaredError) else own
            totals[:, k], steps[k] = _fit(lines[k], pairs[k], own, totals[:, k], rows)
        # The first sweep judged the noise by the old effects, so there is always a second.
        if sweep and np.abs(totals - before).max() < _TOLERANCE:
            break
    written = [
        [line.rounded(step, scale, own) for line, own in zip(*both, strict=True)]
        for *both, step in zip(lines, pairs, steps.tolist(), strict=True)
    ]
    return _finished(formula, written, rows, masses, totals.mean(axis=0))


def _fit(
    lines: Sequence[_RefitTerm],
    pairs: Sequence[Sequence[tuple[int, int]]],
    loss: Loss,
    now: np.ndarray,
    rows: Observations,
) -> tuple[np.ndarray, float]:
    """Fit one output's terms. Returns its scores, and a rounding step well below the noise."""
    quadratic = loss.quadratic(now)
    dispersion, total = rows.dispersion(loss, quadratic), float(quadratic.curvature.sum()) or 1.0
    # Outdated effects would inflate the dispersion, and so the prior's weight. Cap it at that of
    # the null model.
    flat = np.zeros(len(now))
    dispersion = min(
        dispersion, rows.dispersion(loss, loss.quadratic(flat + loss.best_shift(flat)))
    )
    step = float(np.clip(math.sqrt(dispersion / total) / 4, 1e-7, 0.01))
    if not lines:
        return now, step
    design = sparse.hstack([line.design @ sparse.csr_array(line.basis) for line in lines], "csr")
    ends = np.cumsum([len(line.old) for line in lines])[:-1]
    ties: list[set[tuple[int, int]]] = [set() for _ in lines]
    while True:  # Neighbours that go the wrong way are tied, as in isotonic regression.
        penalties = []
        for line, tied in zip(lines, ties, strict=True):
            equal = _differences(sorted(tied), len(line.old))
            line.values = (
                line.old - np.linalg.pinv(equal) @ (equal @ line.old) if tied else line.old
            )
            constraints = np.vstack([line.constraints, equal]) @ line.basis
            constraints /= np.maximum(np.linalg.norm(constraints, axis=1, keepdims=True), 1e-300)
            prior = max(dispersion / line.prior_sd**2, _LEAST_PENALTY * total)
            penalties.append(
                prior * np.eye(len(line.old))
                + _CONSTRAINT_WEIGHT * total * constraints.T @ constraints
            )
        start = _sum(lines, len(now))
        start += np.mean(now - start)
        found = fit_linear(design, loss, linalg.block_diag(*penalties), start)
        n_ties = sum(map(len, ties))
        for line, change, own, tied in zip(
            lines, np.split(found.slopes[:, 0], ends), pairs, ties, strict=True
        ):
            line.values = line.values + line.basis @ change
            padded = np.append(line.values, 0.0)
            tied.update((low, high) for low, high in own if padded[low] > padded[high])
        if sum(map(len, ties)) == n_ties:
            return start + found.scores(design)[:, 0], step


def _finished(
    formula: Formula,
    written: Sequence[Sequence[tuple[Term, float]]],
    rows: Observations,
    masses: np.ndarray,
    means: np.ndarray,
) -> Scored:
    """The formula of these terms, with intercepts that keep the totals."""
    loss, center, scale = rows.standardised
    terms = [replace(term, mean=None, digits=0) for own in written for term, _ in own]
    heads, start, widest = [], 0, np.finfo(float).max
    for own in written:
        weights = [0.0] * len(terms)
        # Of several outputs, a weight of zero would take the term out of this one.
        least = 0.0 if len(written) == 1 else 1e-300
        weights[start : start + len(own)] = (weight or least for _, weight in own)
        heads.append(Output(0.0, tuple(weights), -widest, widest))
        start += len(own)
    draft = replace(formula, terms=tuple(terms), outputs=tuple(heads))
    sums = scores(draft, rows.features) / scale
    shifts = means - sums.mean(axis=0)
    bounds = _shown_bounds(formula.outputs[0], center, scale)
    shifts += balancing_shifts(loss, masses, sums + shifts, bounds)
    slack, before = _INTERCEPT_SLACK * scale, scores(formula, rows.features)
    for k, shift in enumerate((center + scale * shifts).tolist()):
        intercept = round_between(shift - slack, shift + slack) * loss.has_intercept
        head = replace(formula.outputs[k], intercept=intercept, weights=heads[k].weights, digits=0)
        heads[k] = _with_moved_guards(head, before[:, k], intercept + scale * sums[:, k], loss)
    draft = with_means(replace(draft, outputs=tuple(heads)), rows.features, loss.weights)
    explained = loss.explained((scores(draft, rows.features) - center) / scale)
    return Scored(_with_importances(draft, rows), explained)


def _with_moved_guards(head: Output, before: np.ndarray, after: np.ndarray, loss: Loss) -> Output:
    """Widen the guards so the new scores have as much room as the old. A printed bound stays."""
    low = head.low if head.shows_low else head.low + min(float(after.min() - before.min()), 0)
    high = head.high if head.shows_high else head.high + max(float(after.max() - before.max()), 0)
    return replace(head, low=low, high=min(high, _LARGEST_LOG) if loss.link == "log" else high)


def _with_importances(formula: Formula, rows: Observations) -> Formula:
    """Each term's share of the summed standard deviations of the terms."""
    sizes = np.abs([head.weights for head in formula.outputs]).sum(axis=0)
    values = (design_of(formula, term, rows.features) @ values_of(term) for term in formula.terms)
    spreads = sizes * np.array([moments(own, rows.weights)[1] for own in values])
    shares = spreads / spreads.sum() if spreads.any() else spreads + 1 / max(len(spreads), 1)
    pairs = zip(formula.terms, shares.tolist(), strict=True)
    return replace(formula, terms=tuple(replace(term, importance=share) for term, share in pairs))


def _with_mean_for_new_levels(term: Term, masses: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Maps values to values, so that "any other" of a fully listed category is the others' mean."""

    def along(groups: Sequence[Sequence[Level]], other: int, own: np.ndarray) -> np.ndarray:
        matrix, named = np.eye(len(own)), {level for group in groups for level in group}
        feature = levels.subject_feature(groups, encoding)
        is_listed = encoding.features[feature].kind == "level"
        if is_listed and named.issuperset(levels.known_levels(feature, encoding)):
            shares = np.where(np.arange(len(own)) == other, 0.0, own + 1e-300)
            matrix[other] = shares / shares.sum()
        return matrix

    if term.lookup:
        axes = term.lookup.axes
        table = masses.reshape(axes[0].n_entries, -1)
        sides = [
            np.eye(axis.n_entries) if axis.program else along(axis.groups, 0, own)
            for axis, own in zip(axes, (table.sum(axis=1), table.sum(axis=0)), strict=False)
        ]
        return functools.reduce(np.kron, sides)
    if not term.table or term.exceptions:
        return np.eye(count_values(term))
    return along([effect.levels for effect in term.table.effects], len(masses) - 1, masses)


def _differences(pairs: Sequence[tuple[int, int]], n_values: int) -> np.ndarray:
    rows = np.zeros((len(pairs), n_values + 1))  # The last column is that of ZERO.
    for row, (low, high) in zip(rows, pairs, strict=True):
        row[low], row[high] = -1, 1
    return rows[:, :-1]


def _sum(lines: Sequence[_RefitTerm], n_rows: int) -> np.ndarray:
    return sum((line.design @ line.values for line in lines), np.zeros(n_rows))


def _shown_bounds(head: Output, center: float, scale: float) -> tuple[float, float]:
    low, high = head.low if head.shows_low else -np.inf, head.high if head.shows_high else np.inf
    return (low - center) / scale, (high - center) / scale

"""Fits a formula's slopes and the constants inside its trees, by Levenberg-Marquardt.

Each step is the weighted least squares that the loss asks for, and is kept only if the loss itself
then falls.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from evofeatures._core.lanes import padded_rows
from evofeatures._gp.auto.polish.jacobian import (
    BLOCK,
    Parameters,
    add_products,
    new_tape,
    score_rows,
)
from evofeatures._gp.auto.terms.rows import Rows
from evofeatures._gp.auto.terms.shapes import Fixed, Levels, factors, unwrapped
from evofeatures._losses.base import Loss, Quadratic
from evofeatures._model.sample import Draft
from evofeatures._trees.expression import Expression, Var
from evofeatures._trees.nodes import NODE
from evofeatures._trees.primitives import CONSTANT, DIV, GT, LIMIT, LN, POW, ROOT, TINY, VARIABLE

_ROUNDING = 3e-7  # Of a float32 product: directions weaker than this are not resolved.
_LEVEL_PRIOR = 4.0  # A level's effect is shrunk as if so many more rows had shown none.
_FARTHEST_PRIOR, _GATED_PRIOR = 0.25, 1.5  # The same for a curve, in rows at its extreme value.
_LEAST_CURVATURE = 0.04  # Or the log-odds of classes that nearly separate would have no prior.
_CANCELLING = 0.002  # The share of the error that a term as wide as the target costs a reader.
_SETTLED = 0.1  # A step that promises less chi-square than this is not taken.
_ROWS_PER_CALL = 64 * BLOCK  # So that Ctrl-C is prompt.


class Point(NamedTuple):
    """A formula's scores, and the loss near them."""

    scores: np.ndarray
    quadratic: Quadratic


class Linearised(NamedTuple):
    """The Gauss-Newton system of the centred derivatives, with the prior on the slopes."""

    curvature: np.ndarray
    descent: np.ndarray
    scales: np.ndarray
    centers: np.ndarray
    prior: np.ndarray  # The penalty on each squared parameter, per row and unit of dispersion.
    weighing: np.ndarray
    squares: float  # Of the weighted residuals.


class Fitted(NamedTuple):
    """`error` is the deviance, raised by a prior on the slopes.

    The prior is nothing next to real evidence, but shrinks rare levels and rules out huge terms
    that cancel each other.
    """

    draft: Draft
    error: float
    point: Point | None


class Fitter:
    def __init__(
        self, rows: Rows, loss: Loss, fits_constants: bool = True, doubts: np.ndarray | float = 0.0
    ) -> None:
        """`doubts` add to the prior on each slope."""
        self._doubts = doubts
        self.rows, self.loss, self._fits_constants = rows, loss, fits_constants
        self.tape = new_tape(64)

    def fit(
        self,
        draft: Draft,
        max_steps: int,
        near: Point | None = None,
        to_beat: float = math.inf,
        settled: float = _SETTLED,
    ) -> Fitted:
        """Gives up once `to_beat` is out of reach. The first step aims at the scores of `near`."""
        formula, n_rows = self.parameters(draft), self.rows.n_rows
        if (
            near
            and max_steps
            and (aimed := self._aim(draft, formula, near, to_beat)) is not formula
        ):
            if aimed is None:
                return Fitted(draft, math.inf, None)
            formula = aimed
        if (point := self.point(formula)) is None:
            return Fitted(draft, math.inf, None)
        system = self.linearise(draft, formula, point.quadratic)
        error, damping = self._error(formula, point, system), 1e-6
        for _ in range(max_steps if error < math.inf else 0):
            moved, promised = self._step(formula, system, damping)
            if (
                promised < settled * self.dispersion(error) / n_rows
                or error - 2 * promised > to_beat
            ):
                break
            there = self.point(moved) if promised < math.inf else None
            if there is None or not (lower := self._error(moved, there, system)) < error:
                damping = max(damping * 30, 1e-3)
                continue
            is_settled = error - lower < 10 * settled * self.dispersion(error) / n_rows
            formula, point, error, damping = moved, there, lower, damping / 5
            if is_settled:
                break
            system = self.linearise(draft, formula, point.quadratic)
        return Fitted(with_values(draft, formula), error, point)

    def sound(self, terms: Sequence[Expression]) -> list[Expression]:
        """Those that have no pole among the rows, and leave no domain."""
        alone = (self.parameters(Draft((term,), np.zeros(1), 0.0)) for term in terms)
        pairs = zip(terms, alone, strict=True)
        return [t for t, one in pairs if not len(one.watched) or self._scores(one) is not None]

    def dispersion(self, deviance: float) -> float:
        """About the deviance of one row of noise."""
        return min(deviance, 1.0) if self.loss.is_likelihood else deviance

    def parameters(self, draft: Draft) -> Parameters:
        """A zero, a step's knot and the constants beside a table's levels are not fitted."""
        trees = self.rows.trees(draft.expressions)
        nodes = np.frombuffer(bytearray().join(trees), NODE)
        sizes = np.array([len(tree) // NODE.itemsize for tree in trees], np.int64)
        roots, codes = sizes.cumsum() - sizes, nodes["code"]
        if len(nodes) + 2 > len(self.tape.values):
            self.tape = new_tape(2 * len(nodes))
        is_free = (codes == CONSTANT) & (nodes["value"] != 0) & self._fits_constants
        is_free[1:] &= codes[:-1] != DIV  # The slope already scales a numerator.
        for step in np.flatnonzero(codes == GT).tolist():
            is_free[step : step + nodes["size"][step]] = False
        is_special = (codes == VARIABLE) & (nodes["variable"] >= len(self.rows.variables.inputs))
        if is_special.any():
            is_free &= ~np.logical_or.reduceat(is_special, roots).repeat(sizes)
        constants = np.flatnonzero(is_free)
        risky = np.flatnonzero((codes == DIV) | (codes == LN) | (codes == POW) | (codes == ROOT))
        watched = risky + 1 + (codes[risky] == DIV) * nodes["size"][risky + 1]
        values = np.concatenate([[draft.intercept], draft.slopes, nodes["value"][constants]])
        return Parameters(nodes, roots, constants, watched, values)

    def point(self, formula: Parameters) -> Point | None:
        """None if the formula overflows, has a pole among the rows or leaves a domain."""
        if (scores := self._scores(formula)) is None:
            return None
        with np.errstate(all="ignore"):
            quadratic = self.loss.quadratic(scores)
        return Point(scores, quadratic) if math.isfinite(quadratic.deviance) else None

    def linearise(
        self, draft: Draft, formula: Parameters, quadratic: Quadratic, gap: np.ndarray | None = None
    ) -> Linearised:
        """`gap` is what the scores at which `quadratic` was taken exceed the formula's by."""
        rows, size = self.rows, len(formula.values)
        weighing, products = padded_rows(2, rows.n_rows), np.zeros((size + 1, size + 1))
        roots, centers = np.sqrt(quadratic.curvature), np.zeros(size)
        with np.errstate(all="ignore"):
            residuals = quadratic.pull / (roots + 1e-150)
            weighing[:, : rows.n_rows] = (
                roots,
                residuals if gap is None else residuals + gap * roots,
            )
            for start in range(0, rows.width, _ROWS_PER_CALL):
                part = (start, min(start + _ROWS_PER_CALL, rows.width))
                add_products(formula, rows.columns, *part, weighing, centers, self.tape, products)
            norms, total = products.diagonal()[:size], products[0, 0] + 1e-30
            variances = np.maximum(norms - products[0, :size] ** 2 / total, 0) / rows.n_rows
            prior, slopes = np.zeros(size), slice(1, 1 + len(formula.roots))
            prior[slopes] = self._prior(draft, variances[slopes], total / rows.n_rows)
            penalties = prior * self._prior_unit(quadratic.deviance)
            # A derivative that is constant but for rounding must not pass for a direction.
            scales = norms + 1e-7 * centers**2 * total + 1e-60
            curvature = products[:size, :size] + np.diag(penalties + _ROUNDING * scales)
            descent = products[size, :size] - penalties * formula.values
        return Linearised(
            curvature, descent, scales, centers, prior, weighing, products[size, size]
        )

    def _prior(self, draft: Draft, variances: np.ndarray, curvature: float) -> np.ndarray:
        """Each slope is shrunk as if a few more rows had shown no effect."""
        curvature = max(curvature, _LEAST_CURVATURE * self.loss.is_likelihood)
        is_level = np.array([isinstance(unwrapped(t), Levels) for t in draft.expressions], bool)
        is_fixed = np.array([isinstance(term, Fixed) for term in draft.expressions], bool)
        is_gated = np.array(list(map(self._is_gated, draft.expressions)), bool)
        rows = np.where(is_gated, _GATED_PRIOR, _FARTHEST_PRIOR)
        farthest = rows * curvature * self.tape.reaches[: len(variances)]
        cancelling = variances * (1 + _CANCELLING * self.rows.n_rows)
        curves = np.maximum(cancelling, farthest) * np.where(is_fixed, 1e-3, 1.0)
        return np.where(is_level, variances + _LEVEL_PRIOR * curvature, curves) + self._doubts

    def _prior_unit(self, deviance: float) -> float:
        return 1.0 if self.loss.is_likelihood else deviance

    def _is_gated(self, term: Expression) -> bool:
        """Whether a flag or a step can confine the term to a few rows."""
        flags = self.rows.variables.is_flag
        return any(
            isinstance(part, Levels)
            or (type(part) is Var and flags[part.index])
            or (isinstance(part, tuple) and part[0] == "gt")
            for part in factors(term)
        )

    def _scores(self, formula: Parameters) -> np.ndarray | None:
        rows, scores = self.rows, padded_rows(1, self.rows.n_rows)[0]
        ranges = np.full((len(formula.watched), 2), (np.inf, -np.inf))
        for start in range(0, rows.width, _ROWS_PER_CALL):
            stop = min(start + _ROWS_PER_CALL, rows.width)
            score_rows(formula, rows.columns, start, stop, self.tape, scores, ranges)
        if len(ranges):
            user = formula.nodes["code"][formula.watched - 1]  # For a divisor, a leaf.
            least = np.where(user == ROOT, 0.0, TINY)
            if not ((ranges[:, 0] >= least) | (user <= CONSTANT) & (ranges[:, 1] <= -TINY)).all():
                return None
        return scores[: rows.n_rows].astype(float)

    def _aim(
        self, draft: Draft, formula: Parameters, near: Point, to_beat: float
    ) -> Parameters | None:
        """An edited formula may be far from any good fit, where the loss is no guide."""
        if (scores := self._scores(formula)) is None:
            return None
        deviance, pull, curvature = near.quadratic
        with np.errstate(all="ignore"):
            gap = near.scores - scores
            shift = curvature @ gap / (curvature.sum() + 1e-300)
            formula.values[0] += shift
            system = self.linearise(draft, formula, near.quadratic, gap - shift)
            moved, promised = self._step(formula, system, 1e-6)
            unexplained = pull @ (pull / (curvature + 1e-300))
            expected = deviance + (system.squares - unexplained) / len(pull) - promised
        # A new term's own constants have no derivative yet, and may gain more.
        if not promised < math.inf or expected - 0.1 * self.dispersion(deviance) > to_beat:
            return None
        there = self.point(moved)
        if there and there.quadratic.deviance <= max(expected, deviance):
            return moved
        cautious = self._slopes_only(formula, system)
        best, least = (moved, there.quadratic.deviance) if there else (cautious, math.inf)
        # Under an exponential, a column's few far rows make the whole step overshoot.
        for share in (1.0, 0.5, 0.2):
            values = formula.values + share * (cautious.values - formula.values)
            if here := self.point(shorter := formula._replace(values=values)):
                if here.quadratic.deviance >= least and share < 1:
                    break
                if here.quadratic.deviance < least:
                    best, least = shorter, here.quadratic.deviance
            if least <= max(expected, deviance):
                break
        return best

    def _slopes_only(self, formula: Parameters, system: Linearised) -> Parameters:
        damping = np.where(np.arange(len(formula.values)) > len(formula.roots), 1e6, 1e-6)
        return self._step(formula, system, damping)[0]

    def _step(
        self, formula: Parameters, system: Linearised, damping: float | np.ndarray
    ) -> tuple[Parameters, float]:
        """The moved formula, and the fall in error that the system promises."""
        with np.errstate(all="ignore"):
            _, step, failed = dposv(
                system.curvature + np.diag(damping * system.scales), system.descent
            )
            promised = step @ system.descent / self.rows.n_rows
            if failed or not math.isfinite(promised):
                return formula, math.inf
            step[0] -= step @ system.centers
        return formula._replace(values=np.clip(formula.values + step, -LIMIT, LIMIT)), promised

    def _error(self, formula: Parameters, point: Point, system: Linearised) -> float:
        deviance = point.quadratic.deviance
        with np.errstate(all="ignore"):
            penalty = self._prior_unit(deviance) * (system.prior @ formula.values**2)
        return deviance + penalty / self.rows.n_rows if math.isfinite(penalty) else math.inf


def with_values(draft: Draft, formula: Parameters) -> Draft:
    """The draft with the parameters of `formula`."""
    n_terms, terms = len(formula.roots), list(draft.expressions)
    owners = formula.roots.searchsorted(formula.constants, side="right") - 1
    changes: dict[int, dict[int, float]] = {}
    positions, values = formula.constants - formula.roots[owners], formula.values[1 + n_terms :]
    for owner, position, value in zip(
        owners.tolist(), positions.tolist(), values.tolist(), strict=True
    ):
        changes.setdefault(owner, {})[position] = value
    for owner, constants in changes.items():
        terms[owner] = _with_constants(terms[owner], constants, 0)[0]
    return Draft(tuple(terms), formula.values[1 : 1 + n_terms].copy(), float(formula.values[0]))


def _with_constants(
    node: Expression, constants: dict[int, float], position: int
) -> tuple[Expression, int]:
    """The subtree at `position`, with its new constants, and the position after it."""
    if not isinstance(node, tuple):
        return constants.get(position, node), position + 1
    parts, position = [node[0]], position + 1
    for argument in node[1:]:
        argument, position = _with_constants(argument, constants, position)
        parts.append(argument)
    return tuple(parts), position

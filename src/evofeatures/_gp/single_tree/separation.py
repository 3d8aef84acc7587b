"""Ahmed's filter fitness: how well the output of every operator in a tree separates the classes."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln

from evofeatures._core.jit import inlined, kernel, summing_kernel
from evofeatures._core.lanes import padded_rows
from evofeatures._gp.single_tree.fitness import Fitness
from evofeatures._gp.single_tree.rows import ClassRows
from evofeatures._measures.ridge import NOISE_FLOOR
from evofeatures._trees.node_values import node_values
from evofeatures._trees.primitives import CONSTANT

NO_FEATURES = 1000.0  # The loss of a tree with no operator whose output varies.
_BLOCK = 256
_LEAST_SHARE = 1e-12  # Of the scatter, within or between classes. It keeps the score finite.
_SQUARES, _PROBE, _CLASSES = range(3)  # The columns of a node's sums. There is one for each class.


class _Anova(NamedTuple):
    totals: np.ndarray  # Each class's weight.
    # Fixed noise. A feature's absolute correlation with it is a fingerprint, which its scaled or
    # shifted copies share.
    probe: np.ndarray
    half_within: float  # Half the degrees of freedom.
    half_between: float
    log_beta: float


class _Scratch(NamedTuple):
    values: np.ndarray
    sums: np.ndarray
    origins: np.ndarray
    fingerprints: np.ndarray


class Separation(Fitness):
    """The loss is minus the mean, over distinct outputs, of log(between / within scatter) - log p.

    p is that of a one-way analysis of variance. No classifier is fitted.
    """

    perfect = -math.inf

    def __init__(self, rows: ClassRows) -> None:
        self.rows, weights = rows, rows.weights
        totals = np.diff(np.append(0, weights.cumsum())[rows.bounds])
        n_classes = int(np.count_nonzero(totals))
        noise = np.random.default_rng(0).normal(size=len(weights))
        probe = noise - np.average(noise, weights=weights)
        halves = max(len(weights) - n_classes, 1) / 2, max(n_classes - 1, 1) / 2
        self._anova = _Anova(totals, probe, *halves, float(betaln(*halves)))

    def scratch(self, max_nodes: int) -> Any:
        values = padded_rows(max_nodes, _BLOCK, np.float64)
        sums = np.zeros((max_nodes, _CLASSES + self.rows.n_classes))
        return _Scratch(values, sums, np.zeros(max_nodes), np.zeros(max_nodes))

    def score(self, trees: np.ndarray, scratch: Any, losses: np.ndarray) -> None:
        _separation_losses(trees, self.rows, self._anova, scratch, losses)


@inlined
def _log_lower_beta(x: float, a: float, b: float, log_beta: float) -> float:
    """log I_x(a, b) for x below the mean, by Lentz's continued fraction. It cannot underflow."""
    c, d = 1.0, 1.0 / (1.0 - (a + b) * x / (a + 1.0))
    fraction = d
    for m in range(1, 1000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c, d = 1.0 + term / c, 1.0 / (1.0 + term * d)
            fraction *= c * d
        if abs(c * d - 1.0) < 1e-9:
            break
    return a * np.log(x) + b * np.log1p(-x) - log_beta + np.log(fraction / a)


@kernel
def _feature_score(within: float, anova: _Anova) -> float:
    """The score of a feature with this share of its scatter within the classes."""
    within = min(max(within, _LEAST_SHARE), 1.0 - _LEAST_SHARE)
    a, b = anova.half_within, anova.half_between
    if within < (a + 1.0) / (a + b + 2.0):
        log_p = _log_lower_beta(within, a, b, anova.log_beta)
    else:
        log_p = np.log1p(-np.exp(_log_lower_beta(1.0 - within, b, a, anova.log_beta)))
    return np.log((1.0 - within) / within) - log_p


@summing_kernel
def _sums(
    values: np.ndarray, origin: float, weights: np.ndarray, probe: np.ndarray
) -> tuple[float, float, float]:
    total = squares = fingerprint = 0.0
    for i in range(len(weights)):
        offset = values[i] - origin
        weighted = weights[i] * offset
        total += weighted
        squares += weighted * offset
        fingerprint += weighted * probe[i]
    return total, squares, fingerprint


@kernel
def _sum_nodes(tree: np.ndarray, rows: ClassRows, probe: np.ndarray, s: _Scratch) -> None:
    """Write each operator's weighted sums to `s.sums`, measured from its value in the first row."""
    for start in range(0, rows.width, _BLOCK):
        node_values(tree, rows.columns, start, min(_BLOCK, rows.width - start), s.values)
        for j in range(len(tree) if start == 0 else 0):
            s.origins[j] = s.values[j, 0]
            for k in range(s.sums.shape[1]):
                s.sums[j, k] = 0.0
        for c in range(len(rows.bounds) - 1):
            first, last = max(rows.bounds[c], start), min(rows.bounds[c + 1], start + _BLOCK)
            for j in range(len(tree) if first < last else 0):
                if tree[j].code > CONSTANT:
                    values, weights = s.values[j][first - start :], rows.weights[first:last]
                    total, squares, fingerprint = _sums(
                        values, s.origins[j], weights, probe[first:]
                    )
                    s.sums[j, _CLASSES + c] += total
                    s.sums[j, _SQUARES] += squares
                    s.sums[j, _PROBE] += fingerprint


@kernel
def _separation_losses(
    trees: np.ndarray, rows: ClassRows, anova: _Anova, s: _Scratch, losses: np.ndarray
) -> None:
    n_rows = len(rows.weights)  # Also their total weight.
    for slot in range(len(trees)):
        tree = trees[slot][: trees[slot, 0].size]
        _sum_nodes(tree, rows, anova.probe, s)
        summed_scores, n_distinct = 0.0, 0
        for j in range(len(tree)):
            total = explained = 0.0
            for c in range(len(anova.totals) if tree[j].code > CONSTANT else 0):
                if anova.totals[c] > 0:
                    total += s.sums[j, _CLASSES + c]
                    explained += s.sums[j, _CLASSES + c] ** 2 / anova.totals[c]
            scatter = s.sums[j, _SQUARES] - total * total / n_rows
            floor = NOISE_FLOOR * max(abs(s.origins[j] + total / n_rows), 1.0)
            if scatter <= floor * floor * n_rows:
                continue
            fingerprint, is_new = abs(s.sums[j, _PROBE]) / np.sqrt(scatter), True
            for k in range(n_distinct):
                is_new &= abs(s.fingerprints[k] - fingerprint) > 1e-9
            if is_new:
                s.fingerprints[n_distinct] = fingerprint
                n_distinct += 1
                summed_scores += _feature_score((s.sums[j, _SQUARES] - explained) / scatter, anova)
        losses[slot] = -summed_scores / n_distinct if n_distinct else NO_FEATURES

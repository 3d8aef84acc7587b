"""A quick, flexible regression, used only to estimate a target's noise when choosing the loss."""

import math

import numpy as np

_MOST_COLUMNS, _MOST_TERMS, _ROWS_PER_TERM = 60, 48, 5
_SHORTLIST, _SEEDS = 32, 10
_KNOTS = (0.15, 0.35, 0.5, 0.65, 0.85)


def pilot_factors(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The basis functions, one in each row: columns, and their squares, hinges, logs and powers."""
    features = features / (np.abs(features).max(axis=0) + 1e-300)
    ranks = target.argsort().argsort() - (len(target) - 1) / 2
    strengths = np.abs(ranks @ features) / (features.std(axis=0) + 1e-12)
    columns = features.T[np.argsort(-strengths, kind="stable")[:_MOST_COLUMNS]]
    factors = list(columns - columns.mean(axis=1, keepdims=True))
    for column in columns:
        factors.append(column)
        if len(np.unique(column)) > 2:
            centred = column - column.mean()
            knots = np.unique(np.quantile(column, _KNOTS))
            factors += [centred**2, *(np.maximum(column - knot, 0) for knot in knots)]
            if column.min() > 1e-100:
                factors += [np.log(column) - np.log(column).mean(), 1 / column, np.sqrt(column)]
    return _unit_rows(np.array(factors))


def pilot_fit(
    factors: np.ndarray, target: np.ndarray, weights: np.ndarray, n_independent: int
) -> np.ndarray:
    """Fitted values of a MARS-like forward selection: a term is an earlier one times a factor."""
    roots = np.sqrt(weights / weights.max())
    basis = _unit_rows(roots[None])
    # Some columns are terms from the start, so that a pair that acts only together is found.
    terms = _unit_rows(np.vstack([roots, roots * factors[:_SEEDS]]))
    residuals = roots * target - basis[0] * (basis[0] @ (roots * target))
    least_share = (math.log(n_independent) + math.log(len(factors))) / n_independent
    squares, negligible = factors**2, 1e-12 * (residuals @ residuals)
    for _ in range(min(_MOST_TERMS, n_independent // _ROWS_PER_TERM)):
        # A product's gain is bounded below by its raw correlation. Only the best are projected.
        spreads = terms**2 @ squares.T - ((terms * basis[0]) @ factors.T) ** 2
        gain_bounds = ((terms * residuals) @ factors.T) ** 2 / (np.abs(spreads) + 1e-14)
        best = np.argsort(-gain_bounds, axis=None)[:_SHORTLIST]
        parents, children = np.unravel_index(best, gain_bounds.shape)
        # And each term's own best, which may differ little from the terms so far yet be exact.
        parents = np.append(parents, np.arange(len(terms)))
        children = np.append(children, gain_bounds.argmax(axis=1))
        candidates = _unit_rows(terms[parents] * factors[children])
        orthogonal = candidates - (candidates @ basis.T) @ basis
        gains = (orthogonal @ residuals) ** 2 / (
            np.einsum("ij,ij->i", orthogonal, orthogonal) + 1e-12
        )
        winner = int(gains.argmax())
        if gains[winner] <= max(least_share * (residuals @ residuals), negligible):
            break
        terms = np.vstack([terms, candidates[winner]])
        basis = np.vstack([basis, _unit_rows(orthogonal[[winner]])])
        residuals = residuals - basis[-1] * (basis[-1] @ residuals)
    return target - residuals / np.maximum(roots, 1e-8)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-300)

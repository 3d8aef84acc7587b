"""Fits one curve to several batches, and decides which of its constants they share."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from evofeatures._laws.equations.curve import Curve
from evofeatures._laws.equations.fit import Fit
from evofeatures._laws.equations.multistart import nearest_fit
from evofeatures._laws.forms.compiled import Measurements
from evofeatures._laws.forms.length import EXACT
from evofeatures._laws.residuals.patterns import SIGNIFICANCE

_TOLERANCE = 1e-6  # The solver's, for a fit that is only compared with another.


def separate_fit(
    curve: Curve,
    rows: Measurements,
    starts: Sequence[np.ndarray],
    search: Callable[[Measurements], Fit | None] | None = None,
) -> Fit:
    """Fits each batch alone. A batch that fits far worse than most also gets a global `search`.

    Each batch starts from `starts` and from the batch before. The earlier start wins unless a later
    is clearly better, so that constants which could swap places keep theirs.
    """
    parts = [rows.batch(code) for code in range(rows.n_batches)]
    fits: list[Fit] = []
    for part in parts:
        tried = [*starts, *(fit.values[:, 0] for fit in fits[-1:])]
        fits.append(_first_good([nearest_fit(curve, part, start) for start in tried]))
    if search:
        squares = np.array([np.mean(fit.residuals**2) for fit in fits])
        for code in np.flatnonzero(~(squares <= 2 * np.nanquantile(squares, 0.25))).tolist():
            fits[code] = _first_good([fits[code], *filter(None, [search(parts[code])])])
    values = np.hstack([fit.values for fit in fits])
    return Fit(curve, rows, values, np.zeros(len(values), bool)).optimised(_TOLERANCE)


def _first_good(fits: list[Fit]) -> Fit:
    """The first fit whose error is within 10% of the least."""
    least = min(fit.error for fit in fits)
    return next(fit for fit in fits if fit.error <= 1.1 * least + EXACT)


def with_shared_constants(fit: Fit) -> Fit:
    """Backward elimination: shares the constant that differs least, while an F test allows it."""
    while len(per_batch := np.flatnonzero(~fit.is_shared)):
        simpler = min((_sharing(fit, k) for k in per_batch.tolist()), key=lambda other: other.error)
        n_saved, dof = fit.rows.n_batches - 1, fit.rows.n_used - fit.n_free
        if dof > 0 and n_saved:
            f_statistic = (simpler.error - fit.error) / n_saved / ((fit.error + EXACT) / dof)
            if not fdtrc(n_saved, dof, max(f_statistic, 0.0)) > SIGNIFICANCE:
                break
        fit = simpler
    return fit.optimised()


def _sharing(fit: Fit, constant: int) -> Fit:
    """Refits with `constant` shared by all batches.

    It starts from the present values and from their medians, in case one has diverged in a batch.
    """
    values, is_shared = fit.values.copy(), fit.is_shared.copy()
    values[constant], is_shared[constant] = np.median(values[constant]), True
    plain = replace(fit, values=values, is_shared=is_shared)
    middle = replace(plain, values=np.median(values, axis=1, keepdims=True) + 0 * values)
    return min(plain.optimised(_TOLERANCE), middle.optimised(_TOLERANCE), key=lambda f: f.error)

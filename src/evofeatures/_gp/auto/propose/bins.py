"""Round knots at each column's quantiles, and sums over the rows that lie between them."""

import math
from typing import NamedTuple

import numpy as np

from evofeatures._core.jit import kernel
from evofeatures._gp.auto.terms.rows import Rows

_QUANTILES = np.concatenate([[0, 0.01, 0.02], np.linspace(0.04, 0.96, 25), [0.98, 0.99, 1]])
N_KNOTS = len(_QUANTILES) - 1
PULL, PULL_X, CURVATURE, CURVATURE_X, CURVATURE_XX, COUNT = range(6)


class Bins(NamedTuple):
    """A row for each of `variables`. A value is in the bin of the first knot not below it."""

    variables: np.ndarray
    centers: np.ndarray
    codes: np.ndarray
    n_bins: int
    knots: np.ndarray  # Infinite past a column's last.


def number_bins(rows: Rows) -> Bins:
    variables = rows.variables.searched
    knots = np.full((len(variables), N_KNOTS), np.inf)
    codes = np.zeros((len(variables), rows.n_rows), np.uint8)
    for place, variable in enumerate(variables.tolist()):
        column = rows.columns[variable, : rows.n_rows]
        ordered = np.sort(column)
        values = np.unique(ordered)
        if len(values) > N_KNOTS:
            values = np.unique(ordered[(_QUANTILES * (len(column) - 1)).astype(int)])
        own = list(map(_round_knot, values[:-1].tolist(), values[1:].tolist()))
        knots[place, : len(own)] = own
        codes[place] = np.array(own, np.float32).searchsorted(column)
    return Bins(variables, rows.variables.means[variables], codes, N_KNOTS + 1, knots)


def category_bins(rows: Rows) -> Bins:
    categories = rows.variables.categories
    codes = np.array([rows.codes(first) for first in categories], np.uint8).reshape(-1, rows.n_rows)
    n_bins = 1 + max((len(category.levels) for category in categories.values()), default=0)
    return Bins(
        np.array(list(categories), np.int64), np.zeros(len(codes)), codes, n_bins, np.zeros(0)
    )


def bin_sums(
    bins: Bins,
    places: np.ndarray,
    rows: Rows,
    factor: np.ndarray,
    pull: np.ndarray,
    curvature: np.ndarray,
) -> np.ndarray:
    """The six sums for each of these `places` and each bin, for terms that `factor` multiplies."""
    out = np.zeros((len(places), bins.n_bins, COUNT + 1))
    chosen = np.flatnonzero(factor)
    factor = factor[chosen].astype(float)
    weighted = (pull[chosen] * factor, curvature[chosen] * factor * factor)
    _add_sums(
        bins.variables, bins.centers, bins.codes, places, rows.columns, chosen, *weighted, out
    )
    return out


@kernel
def _add_sums(
    variables: np.ndarray,
    centers: np.ndarray,
    codes: np.ndarray,
    places: np.ndarray,
    columns: np.ndarray,
    chosen: np.ndarray,
    pull: np.ndarray,
    curvature: np.ndarray,
    out: np.ndarray,
) -> None:
    for k in range(len(places)):
        place = np.uint64(places[k])
        variable, center = np.uint64(variables[place]), centers[place]
        for i in range(len(chosen)):
            row = np.uint64(chosen[i])
            b, x = codes[place, row], columns[variable, row] - center
            out[k, b, PULL] += pull[i]
            out[k, b, PULL_X] += pull[i] * x
            out[k, b, CURVATURE] += curvature[i]
            out[k, b, CURVATURE_X] += curvature[i] * x
            out[k, b, CURVATURE_XX] += curvature[i] * x * x
            out[k, b, COUNT] += 1.0


def _round_knot(value: float, following: float) -> float:
    """The number with the fewest digits from a float32 `value` to halfway to the next."""
    digits = -math.floor(math.log10(following - value)) - 1
    for places in range(digits, digits + 3):
        unit = 10.0**-places
        knot = round(math.ceil((value - 1e-7 * abs(value)) / unit) * unit, places) + 0.0
        if knot <= (value + following) / 2:
            break
    return knot

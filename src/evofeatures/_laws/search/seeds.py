"""Seeds, the forms that a search starts from. Most are linear fits to a transformed target."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from evofeatures._laws.forms.algebra import GROUP, ONE, Factor, Form, Free, Product, call
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.dimensions import Dimensions
from evofeatures._laws.search.library import (
    Factors,
    Family,
    Library,
    as_factors,
    orthonormal,
    screen,
    weighted_norms,
)
from evofeatures._laws.search.moves import curves_of

_Array = Callable[[np.ndarray], np.ndarray]


class Transform(NamedTuple):
    """A model `y = name(z)**power`, in which z is a sum that can be fitted to `inverse(y)`."""

    name: str
    power: float
    inverse: _Array
    slope: _Array  # Of the function, at a value of the target.


TRANSFORMS = (
    Transform(GROUP, 1.0, lambda y: y, np.ones_like),
    Transform("exp", 1.0, np.log, lambda y: y),
    Transform(GROUP, -1.0, lambda y: 1 / y, lambda y: y * y),
    Transform(GROUP, 0.5, lambda y: y * y, lambda y: 1 / np.maximum(y, np.median(y) / 3)),
    Transform("ln", 1.0, np.exp, lambda y: np.exp(-y)),
    Transform(GROUP, -0.5, lambda y: y**-2.0, lambda y: y**3),
    Transform("asin", 1.0, lambda y: np.sin(np.where(np.abs(y) < 2, y, np.nan)), np.ones_like),
)


def power_laws(rows: Measurements, dimensions: Dimensions | None) -> Iterator[Form]:
    """A constant, a line and products of powers, which need no library."""
    yield ((Free(1.0), ()),)
    c, factors = _power_law(rows, rows.target, rows.root_weights)
    yield ((c, factors),)
    yield ((c, tuple((j, float(round(power))) for j, power in factors)),)
    yield ((Free(1.0), ()), *((Free(1.0), ((j, 1.0),)) for j in range(len(rows.columns))))
    for powers in dimensions.like_target[:8] if dimensions else ():
        yield ((Free(1.0), as_factors(powers)),)


def seeds(library: Library, depth: int) -> Iterator[Form]:
    """Yields seeds of every kind. `depth` is the most terms, or factors, that one has."""
    rows, dimensions = library.rows, library.dimensions
    yield from _products(library, min(depth, 3))
    yield from _curved_power_laws(library, depth // 2)
    yield from _rationals(rows, depth)
    yield from _linearised(library)
    for family in (Family.CURVES, Family.WAVES) if len(rows.columns) <= 2 else ():
        yield from _matching_pursuit(library, family, depth)
    # A column whose exponent is already whole is likely to be a plain factor.
    powers = _power_law(rows, rows.target, rows.root_weights)[1]
    whole = tuple((j, float(round(p))) for j, p in powers if round(p) and abs(p - round(p)) < 0.06)
    multipliers = [(), whole, *map(as_factors, dimensions.like_target[:2] if dimensions else ())]
    for multiplier in dict.fromkeys(multipliers):
        values = CompiledForm(((1.0, multiplier),), rows).predict()
        for transform in TRANSFORMS[: 4 if multiplier else None]:
            yield from _transformed_sums(
                transform, multiplier, values, library, depth - bool(multiplier)
            )


def transformed(
    transform: Transform, rows: Measurements, multiplier: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """Solves `target = sign*multiplier*f(z)` for z. Returns the sign, z, and z's root weights.

    The weights are by the delta method. None if more than a tenth of the rows have no solution.
    """
    y = rows.target / multiplier
    sign = 1.0 if np.median(y) >= 0 or transform.name in ("ln", "asin") else -1.0
    y = sign * y
    z, root_weights = (
        transform.inverse(y),
        np.abs(transform.slope(y) * multiplier) * rows.root_weights,
    )
    is_usable = np.isfinite(z * root_weights) & ((y > 0) | (transform.power == 1))
    if is_usable.mean() < 0.9:
        return None
    return sign, np.where(is_usable, z, 0.0), np.where(is_usable, root_weights, 0.0)


def back_transformed(
    transform: Transform,
    problem: tuple[float, np.ndarray, np.ndarray],
    form: Form,
    rows: Measurements,
) -> Form:
    """Fits a form's coefficients to a `transformed` target, and wraps it in the transform's
    function.
    """
    sign, z, root_weights = problem
    compiled = CompiledForm(form, dataclasses.replace(rows, target=z, root_weights=root_weights))
    compiled.fit(0)
    return ((Free(sign), (call(transform.name, *compiled.form(), power=transform.power),)),)


def _transformed_sums(
    transform: Transform, multiplier: Factors, values: np.ndarray, library: Library, depth: int
) -> Iterator[Form]:
    """Forms `multiplier*f(sum)`, for a multiplier that has these `values`."""
    rows = library.rows
    if not (problem := transformed(transform, rows, values)):
        return
    sign, z, root_weights = problem
    inners = [
        *_sums(library, z, root_weights, depth, True),
        *_sums(library, z, root_weights, depth, False),
    ]
    for inner in [*inners, (_power_law(rows, z, root_weights),)]:
        yield ((Free(sign), (*multiplier, call(transform.name, *inner, power=transform.power))),)


def _least_squares(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """`design` has a row for each unknown."""
    sizes = np.abs(design).max(axis=1) + 1e-300
    if not (np.isfinite(sizes).all() and np.isfinite(target).all()):
        return np.zeros(len(design))
    return np.linalg.lstsq(design.T / sizes, target)[0] / sizes


def _log_problem(
    rows: Measurements, z: np.ndarray, root_weights: np.ndarray
) -> tuple[list[int], np.ndarray, np.ndarray, np.ndarray]:
    """Sets up the regression of log |z| on the columns' logs.

    Returns the columns without zeros, the design of 1 and their centred logs, log |z|, and its root
    weights.
    """
    used = [j for j, x in enumerate(rows.columns) if x.all()]
    logs = np.log(np.abs(rows.columns[used])) - rows.centers[used, None]
    weights = np.abs(z) * root_weights
    weights = np.minimum(weights / (np.median(weights) + 1e-300), 1.0)
    return used, np.vstack([np.ones(len(z)), logs]), np.log(np.abs(z) + 1e-300), weights


def _powers(rows: Measurements, used: list[int], slopes: np.ndarray) -> tuple[Factor, ...]:
    pairs = zip(used, slopes.tolist(), strict=False)
    return tuple((j, Free(p) if rows.is_positive[j] else float(round(p))) for j, p in pairs)


def _power_law(rows: Measurements, z: np.ndarray, root_weights: np.ndarray) -> Product:
    """The product of powers of the columns that fits `z` best in logarithms."""
    used, design, logs, weights = _log_problem(rows, z, root_weights)
    slopes = _least_squares(design * weights, logs * weights)
    size = float(np.exp(slopes[0] - slopes[1:] @ rows.centers[used]))
    return Free(math.copysign(size, np.median(z))), _powers(rows, used, slopes[1:])


def _products(library: Library, depth: int) -> Iterator[Form]:
    """A power law, then times the waves and brackets that explain what is left of log |y|."""
    rows = library.rows
    used, design, logs, weights = _log_problem(rows, rows.target, rows.root_weights)
    norms = weighted_norms(library.logs**2, weights)

    def best(chosen: list[int], count: int) -> list[int]:
        basis = orthonormal(np.vstack([design, library.logs[chosen]]) * weights)
        gains = screen(library.logs, norms, weights, logs * weights, basis)[0]
        return (-gains).argsort(kind="stable")[:count].tolist()

    def product(chosen: list[int], is_exact: bool) -> Form:
        slopes = _least_squares(np.vstack([design, library.logs[chosen]]) * weights, logs * weights)
        factors = _powers(rows, used, slopes[1:])
        for entry, slope in zip(chosen, slopes[len(design) :].tolist(), strict=True):
            ((base, power),) = library.entries[library.starts[1] + entry]
            is_whole = is_exact or library.values[library.starts[1] + entry].min() <= 0
            factors += ((base, float(round(power * slope)) if is_whole else Free(power * slope)),)
        return ((Free(1.0), factors),)

    yield product([], True)
    for first in best([], depth):
        chosen = [first]
        for count in range(1, depth + 1):
            yield from dict.fromkeys([product(chosen, True), product(chosen, False)])
            if count < depth:
                chosen += best(chosen, 1)
                chosen = chosen[1:] + best(chosen[1:], 1)  # The oldest choice may be outdone now.


def _curved_power_laws(library: Library, count: int) -> Iterator[Form]:
    """A power law times a curve of the product against which a log-log plot of y bends most."""
    rows = library.rows
    used, design, logs, weights = _log_problem(rows, rows.target, rows.root_weights)
    basis, left = orthonormal(design * weights), logs * weights
    entries = [j for j in range(1, library.starts[1]) if library.entries[j][0][1] > 0]
    bends = np.log(np.abs(library.values[entries]) + np.float32(1e-9))
    bends = (bends - bends.mean(axis=1, keepdims=True)) ** 2
    gains = screen(bends, weighted_norms(bends**2, weights), weights, left, basis)[0]
    gains = np.round(gains / (gains.max() + 1e-300), 4)
    for place in (-gains).argsort(kind="stable")[:count].tolist():
        typical = float(np.median(np.abs(library.unscaled_values(entries[place])))) + 1e-300
        powers = (1.0, -1.0, 2.0, -2.0)[: 2 + 2 * (count > 1)]
        curves = [
            curve
            for power in powers
            for rate in (0.1, 0.4, 1.0, 3.0)
            for curve in curves_of(
                tuple((j, p * power) for j, p in library.entries[entries[place]]),
                rate * np.float64(typical) ** -power,
            )
        ]
        values = np.array([CompiledForm(((1.0, (curve,)),), rows).predict() for curve in curves])
        values = np.nan_to_num(np.log(np.abs(values)), posinf=0.0, neginf=0.0)
        rests = logs * weights - values * weights
        misfits = np.sum((rests - rests @ basis.T @ basis) ** 2, axis=1)
        for j in misfits.argsort(kind="stable")[: 6 * count].tolist():
            slopes = _least_squares(design * weights, rests[j])
            yield ((Free(1.0), (*_powers(rows, used, slopes[1:]), curves[j])),)


def _sums(
    library: Library, z: np.ndarray, root_weights: np.ndarray, depth: int, is_plain: bool
) -> Iterator[Form]:
    """Sums of library entries, by forward selection with swaps. `is_plain` takes only powers."""
    values = library.values[: library.starts[1] if is_plain else None]
    norms = weighted_norms(library.squares[: len(values)], root_weights)
    chosen: list[int] = []

    def design(entries: list[int]) -> np.ndarray:
        return library.values[entries] * root_weights

    def best(entries: list[int]) -> list[int]:
        basis = orthonormal(design(entries)) if entries else np.zeros((0, len(z)))
        gains = screen(values, norms, root_weights, z * root_weights, basis)[0]
        return [int((gains >= gains.max() * (1 - 1e-4)).argmax())] if gains.max() > 0 else []

    for _ in range(min(depth, len(z) // 3)):
        chosen += best(chosen)
        for _ in range(len(chosen) * (len(chosen) > 1)):
            chosen = chosen[1:] + best(chosen[1:])
        if chosen:
            slopes = _least_squares(design(chosen), z * root_weights) / library.scales[chosen]
            yield tuple((Free(c), library.entries[j]) for c, j in zip(slopes, chosen, strict=True))


def _linearised(library: Library) -> Iterator[Form]:
    """The classic linearising plots: log y, 1/y or y**2 as a line in a simple power."""
    rows = library.rows
    powers = library.shortest(9)[1:] if len(rows.columns) <= 2 else []
    for transform, factors in itertools.product(TRANSFORMS[1:4], powers):
        if problem := transformed(transform, rows, np.ones(len(rows))):
            yield back_transformed(
                transform, problem, ((Free(1.0), ()), (Free(1.0), factors)), rows
            )


def _matching_pursuit(library: Library, family: Family, depth: int) -> Iterator[Form]:
    """Sums of one family, such as the peaks of a spectrum, refitted after each added term."""
    rows = library.rows
    compiled = CompiledForm(((Free(1.0), ()),), rows)
    counts = tuple(4 * (own == family) for own in Family)
    compiled.fit()
    for _ in range(min(depth, len(rows) // 8)):
        residuals, jacobian = compiled.linearise()
        if not np.isfinite(jacobian).all():
            return
        matches = library.matches(rows.root_weights, residuals, orthonormal(jacobian), counts)
        terms = [(Free(match.slope), library.entries[match.entry]) for match in matches]
        extended = [CompiledForm((*compiled.form(), term), rows) for term in terms]
        errors = [own.fit(20) for own in extended]
        if not min(errors, default=math.inf) < math.inf:
            return
        compiled = extended[int(np.argmin(errors))]
        yield compiled.form()


def _rationals(rows: Measurements, depth: int) -> Iterator[Form]:
    """Ratios of polynomials. y*Q = P is linear, and is reweighted by the last Q."""
    n_columns, most = len(rows.columns), min(5 * depth, len(rows) - 3)
    for above, below in itertools.product(range(min(depth, 4) + 1), range(1, min(depth, 4) + 1)):
        count = math.comb(n_columns + above, above) + math.comb(n_columns + below, below) - 1
        if count > most or abs(above - below) > 2:
            continue
        upper, lower = _degrees(n_columns, above), _degrees(n_columns, below)[1:]
        p, q = (np.prod(rows.columns ** own[:, :, None], axis=1) for own in (upper, lower))
        root_weights = rows.root_weights
        for _ in range(4):
            slopes = _least_squares(
                np.vstack([p, -q * rows.target]) * root_weights, rows.target * root_weights
            )
            divisor = np.abs(1 + slopes[len(p) :] @ q)
            root_weights = rows.root_weights / (divisor + 1e-3 * np.median(divisor))
        terms = [
            (Free(c), as_factors(own)) for c, own in zip(slopes, [*upper, *lower], strict=True)
        ]
        brackets = call(GROUP, *terms[: len(p)]), call(GROUP, ONE, *terms[len(p) :], power=-1.0)
        yield ((Free(1.0), brackets),)


def _degrees(n_columns: int, most: int) -> np.ndarray:
    """The exponents of every monomial up to degree `most`."""
    choices = itertools.combinations_with_replacement(range(n_columns + 1), most)
    return np.array([np.bincount(own, minlength=n_columns + 1)[1:] for own in choices], float)

"""Screens every short form `multiplier*curve(rate*argument) + addend`, such as `x*exp(-k*z) + x`.

The multiplier, argument and addend come from a list of simple products. The two coefficients are
solved for, and the rate is refined from a grid by one linear step, so a few matrix products rank a
million forms. This finds a short form whose parts fit badly alone, as two decays of opposite sign
do, which growing the best fit would miss. A longer sum is reached by keeping the plain terms of the
best form so far, and screening against what they leave.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evofeatures._laws.forms.algebra import (
    GROUP,
    ONE,
    Factor,
    Form,
    Free,
    call,
    expanded,
    is_free,
    shape,
    sums,
)
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.length import CodeLength
from evofeatures._laws.search.library import Factors, Library, orthonormal
from evofeatures._laws.search.moves import curves_of
from evofeatures._laws.search.seeds import TRANSFORMS, back_transformed, transformed

_MOST_ROWS, _N_RATES, _CURVED_ADDENDS = 256, 9, 8
_LENGTH_PENALTIES = (0.01, 0.05, 0.15)  # Forms are ranked by log(error) + penalty*length.
_NUDGE, _STEEPER, _MOST_KEPT = 1e-4, 1.5, 6


class _Curves(NamedTuple):
    """Curves evaluated on a grid of rates: `_N_RATES` rows for each curve of each argument."""

    makers: list[Callable[[float], Factor]]  # Each group's factor, from a place on its grid.
    values: np.ndarray
    slopes: np.ndarray  # The derivatives of `values` along the grid.
    lengths: np.ndarray  # By group.


def enumerated(
    library: Library, code: CodeLength, leaders: Sequence[Form], size: int, n_transforms: int
) -> Iterator[Form]:
    """Yields the best screened forms, for each of the first `n_transforms` target transforms.

    They are built from the `size` shortest products of powers and from the parts of the `leaders`,
    of which the last is the best form so far.
    """
    rows = library.rows.head(_MOST_ROWS)
    plain = library.shortest(size)
    terms = _distinct(factors for form in leaders for factors in expanded(form))
    inner = _distinct(
        own for form in leaders for _, products in [*sums(form)][:-1] for _, own in products
    )
    inner = [own for own in inner if own and own == _powers_of(own)]
    multipliers = _distinct([*terms[: size // 4], *map(_powers_of, terms[: size // 4]), *plain])[
        :size
    ]
    highest = 4 if len(rows.columns) == 1 else 2
    whole = [own for own in plain[1:] if all(abs(power) <= highest for _, power in own)]
    arguments = _distinct([*inner[: size // 8], *whole])[: max(size // 2, 4)]
    curves = _curves(rows, arguments, code)
    values = np.array([CompiledForm(((1.0, own),), rows).predict() for own in multipliers])
    is_finite = np.isfinite(values).all(axis=1) & (np.abs(values).max(axis=1) < 1e100)
    multipliers, values = list(itertools.compress(multipliers, is_finite)), values[is_finite]
    for transform in TRANSFORMS[:n_transforms] if curves.makers else ():
        if problem := transformed(transform, rows, np.ones(len(rows))):
            _, z, root_weights = problem
            count = (
                len(multipliers) if transform is TRANSFORMS[0] else max(len(multipliers) // 2, 8)
            )
            parts = multipliers[:count], values[:count], curves, code, size // 4
            for form in _best(z, root_weights, np.zeros((0, len(z))), *parts):
                yield back_transformed(transform, problem, form, rows)
            if transform is TRANSFORMS[0] and (kept := _plain_terms(leaders, len(rows))):
                basis = orthonormal(
                    np.array([CompiledForm((t,), rows).predict() for t in kept]) * root_weights
                )
                for form in _best(z, root_weights, basis, *parts[:-1], size // 8):
                    yield back_transformed(transform, problem, (*kept, *form), rows)


def _plain_terms(leaders: Sequence[Form], n_rows: int) -> Form:
    """The terms of the best form that are products of whole powers, if it has three or more."""
    terms = _distinct(expanded(leaders[-1])) if leaders else []
    plain = [own for own in terms if all(type(b) is int and p % 1 == 0 for b, p in own)]
    count = min(_MOST_KEPT, n_rows // 10) if len(terms) > 2 else 0
    return tuple((Free(1.0), own) for own in plain[:count])


def _distinct(parts: Iterable[Factors]) -> list[Factors]:
    """The first product of each shape."""
    found: dict[Form, Factors] = {}
    for own in parts:
        found.setdefault(shape(((1.0, own),)), own)
    return list(found.values())


def _powers_of(factors: Factors) -> Factors:
    """A product without its functions, and with its exponents rounded to halves."""
    powers = ((b, round(2 * p) / 2 if is_free(p) else p) for b, p in factors if type(b) is int)
    return tuple((base, power) for base, power in powers if power)


def _kinds(argument: Factors, rate: float) -> list[Factor]:
    """Every curve that is screened, as a factor of `rate*argument`."""
    rising, falling = (Free(rate), argument), (Free(-rate), argument)
    return [
        call("exp", falling),
        call("exp", rising),
        call(GROUP, ONE, falling, power=-1.0),
        call(GROUP, ONE, rising, power=-2.0),
        *(call(GROUP, ONE, own, power=p) for own in (rising, falling) for p in (0.5, -0.5)),
        call("atan", rising),
        *curves_of(argument, rate),
    ]


def _curves(rows: Measurements, arguments: Sequence[Factors], code: CodeLength) -> _Curves:
    """Evaluates each kind of curve of each argument, on a grid of rates that suits its range."""
    makers: list[Callable[[float], Factor]] = []
    blocks, places = [], np.arange(_N_RATES) + np.array([[0.0], [_NUDGE]])
    for argument in arguments:
        x = CompiledForm(((1.0, argument),), rows).predict()
        low, high = np.quantile(np.abs(x), (0.2, 0.95))
        if not 0 < high < 1e100:
            continue
        first = 0.08 / high
        ratio = (8 / max(low, 1e-3 * high) / first) ** (1 / (_N_RATES - 1))
        scaled = (first * ratio ** places[:, :, None] * x).reshape(1, -1)
        grid = Measurements(scaled, scaled[0], scaled[0], (False,))
        for kind, curve in enumerate(_kinds(((0, 1.0),), 1.0)):
            blocks.append(CompiledForm(((1.0, (curve,)),), grid).predict().reshape(2, _N_RATES, -1))
            makers.append(functools.partial(_on_grid, argument, kind, first, ratio))
        # Far from its zero, as a temperature is, an exponential needs steeper rates to bend.
        for kind, sign in enumerate((-1, 1)) if 0 < 2 * np.ptp(x) < high else ():
            first = 1 / np.ptp(x)
            blocks.append(np.exp(sign * first * _STEEPER ** places[:, :, None] * (x - x.mean())))
            makers.append(functools.partial(_on_grid, argument, kind, first, _STEEPER))
        if x.min() > 0 and argument[0][1] == 1:
            blocks.append(np.tile(np.log(x), (2, _N_RATES, 1)))
            makers.append(functools.partial(_logarithm, argument))
            # A narrow column needs high powers to bend at all.
            step = min(max(1 / math.log(x.max() / x.min() + 1e-9), 0.3), 1.5)
            for own in (step, -step) if len(argument) == 1 else ():
                blocks.append((x / high) ** (own * (places[:, :, None] + 0.7)))
                makers.append(functools.partial(_power, argument[0][0], own))
    if not blocks:
        return _Curves([], np.empty(0), np.empty(0), np.empty(0))
    values, nudged = np.concatenate(blocks, axis=1)
    reach = np.abs(values).max(axis=1, keepdims=True)
    is_usable = (reach < 1e100) & (reach > 1e-50) & np.isfinite(nudged).all(axis=1, keepdims=True)
    values, slopes = (np.where(is_usable, own / reach, 0.0) for own in (values, nudged - values))
    lengths = np.array([code.length(((1.0, (make(0.0),)),)) for make in makers])
    return _Curves(makers, values, slopes / _NUDGE, lengths)


def _on_grid(argument: Factors, kind: int, first: float, ratio: float, place: float) -> Factor:
    return _kinds(argument, first * ratio**place)[kind]


def _logarithm(argument: Factors, _: float) -> Factor:
    return call("ln", (1.0, argument))


def _power(column: int, step: float, place: float) -> Factor:
    return column, Free(step * (place + 0.7))


def _best(
    z: np.ndarray,
    root_weights: np.ndarray,
    basis: np.ndarray,
    multipliers: list[Factors],
    values: np.ndarray,
    curves: _Curves,
    code: CodeLength,
    count: int,
) -> Iterator[Form]:
    """Yields, for each length penalty, the `count` best forms to add to `basis` in fitting `z`.

    The multipliers, whose `values` are given, also serve as the addends.
    """

    def residualised(vectors: np.ndarray) -> np.ndarray:
        vectors = _unit(vectors * root_weights)
        left = vectors - vectors @ basis.T @ basis
        return _unit(left) * (np.linalg.norm(left, axis=-1, keepdims=True) > 1e-7)

    target, weighted = residualised(z), _unit(values * root_weights)
    lengths = np.array([code.length(((Free(1.0), own),)) for own in multipliers])
    addends: list[Factors | None] = [None, *multipliers]
    vectors, costs = np.vstack([np.zeros(len(z)), residualised(values)]), np.append(0.0, lengths)
    products = [curves.values**2, curves.values * curves.slopes, curves.slopes**2]
    found: list[list[tuple[float, Factors, Factors | None]]] = [[] for _ in _LENGTH_PENALTIES]
    for multiplier, own, length in zip(multipliers, weighted, lengths, strict=True):
        others, other_vectors, other_costs = addends, vectors, costs
        if not multiplier:  # A curve alone may also be added to a decay or a power.
            rows = _curved_addends(curves)
            others = addends + [(curves.makers[j // _N_RATES](j % _N_RATES),) for j in rows]
            other_vectors = np.vstack([vectors, residualised(curves.values[rows])])
            other_costs = np.append(costs, length + curves.lengths[rows // _N_RATES])
        errors, steps = _screen(target, own, other_vectors, basis, curves, products)
        errors = errors.reshape(-1, _N_RATES, len(others))
        if not multiplier:
            yield from _at_two_rates(
                curves, rows[::_N_RATES] // _N_RATES, errors[:, :, len(addends) :]
            )
        logs = np.log(errors.min(axis=1))
        total = length + curves.lengths[:, None] + other_costs
        for penalty, best in zip(_LENGTH_PENALTIES, found, strict=True):
            scores = logs + penalty * total
            nearest = scores.argmin(axis=1)
            scores = scores[np.arange(len(scores)), nearest]
            for group in scores.argsort(kind="stable")[: (count + 1) // 2].tolist():
                rate = int(errors[group, :, nearest[group]].argmin())
                place = rate + float(steps[group * _N_RATES + rate, nearest[group]])
                term = (*multiplier, curves.makers[group](place))
                best.append((scores[group], term, others[nearest[group]]))
    for best in found:
        for _, term, addend in sorted(best, key=lambda item: item[0])[:count]:
            yield tuple((Free(1.0), own) for own in (term, addend) if own is not None)


def _at_two_rates(curves: _Curves, groups: np.ndarray, errors: np.ndarray) -> Iterator[Form]:
    """Sums of one curve at two rates. The screen underrates them: an addend stays on its grid."""
    for place, group in enumerate(groups.tolist()):
        own = errors[group, :, place * _N_RATES : (place + 1) * _N_RATES] + np.eye(_N_RATES)
        rates = divmod(int(own.argmin()), _N_RATES)
        yield tuple((Free(1.0), (curves.makers[group](rate),)) for rate in rates)


def _curved_addends(curves: _Curves) -> np.ndarray:
    """The rows of `curves` that serve as addends: the shortest powers and exponentials."""
    samples = [make(0.0) for make in curves.makers]
    groups = [j for j, (base, _) in enumerate(samples) if type(base) is int or base[0] == "exp"]
    groups.sort(key=lambda j: curves.lengths[j])
    return (
        np.array(groups[:_CURVED_ADDENDS], int)[:, None] * _N_RATES + np.arange(_N_RATES)
    ).ravel()


def _screen(
    target: np.ndarray,
    multiplier: np.ndarray,
    addends: np.ndarray,
    basis: np.ndarray,
    curves: _Curves,
    products: list[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """For each curve and addend: the sum of squares after the best step in rate, and that step.

    `target` and `addends` have length 1 and are orthogonal to `basis`. Below, u is the multiplier
    times a curve and d its slope, both less their projections on `basis` and the addend.
    """
    along = addends @ target
    both = (np.vstack([target, addends]) * multiplier).T
    u, d = curves.values @ both, curves.slopes @ both
    uy, dy, u, d = u[:, :1] - u[:, 1:] * along, d[:, :1] - d[:, 1:] * along, u[:, 1:], d[:, 1:]
    uu, ud, dd = ((own @ multiplier**2)[:, None] for own in products)
    ub, db = curves.values @ (basis * multiplier).T, curves.slopes @ (basis * multiplier).T
    shared = (np.sum(own, axis=1, keepdims=True) for own in (ub * ub, ub * db, db * db))
    uu, ud, dd = map(np.subtract, (uu * (1 + 1e-11) + 1e-200, ud, dd), shared)
    uu, ud, dd = uu - u * u, ud - u * d, dd - d * d
    steps = np.clip((uu * dy - ud * uy) / (dd * uy - ud * dy + 1e-300), -0.6, 0.6)
    explained = (uy + steps * dy) ** 2 / (uu + steps * (2 * ud + steps * dd))
    return np.fmin(np.abs(1 - along**2 - explained) + 1e-9, 1.0), np.nan_to_num(steps)


def _unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors scaled to length 1, without overflow."""
    vectors = vectors / (np.abs(vectors).max(axis=-1, keepdims=True) + 1e-300)
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)

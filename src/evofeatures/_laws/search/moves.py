"""The moves from one fitted form to the starting points of others."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evofeatures._laws.forms.algebra import (
    GROUP,
    ONE,
    Factor,
    Form,
    Free,
    call,
    columns_of,
    is_free,
    shift_of,
    sums,
    with_column,
    with_sum,
)
from evofeatures._laws.forms.compiled import CompiledForm, Measurements
from evofeatures._laws.forms.rewrites import without_each_term
from evofeatures._laws.search.library import Factors, Family, Library, Match, orthonormal

_SIMILAR = {"sin": ("cos", "tanh"), "cos": ("sin",), "tanh": ("atan", "sin"), "atan": ("tanh",)}
_MATCHES = (3, 2, 2, 2)  # By family, at each site.


class Site(NamedTuple):
    """A place where a form can grow: a factor for one product or a whole sum, or a new term."""

    place: int  # Of the sum.
    products: Form
    chosen: tuple[int, ...]  # The products that a new factor would multiply.
    direction: np.ndarray  # The weighted change in the fit, if they doubled or 1 were added.


def grown(form: Form, library: Library, breadth: int, with_curves: bool) -> Iterator[Form]:
    """Yields the form with a library entry inserted, for the sites and entries that gain most."""
    compiled = CompiledForm(form, library.rows)
    residuals, jacobian = compiled.linearise()
    if not (np.isfinite(jacobian).all() and np.isfinite(compiled.tape.adjoints).all()):
        return
    basis = orthonormal(jacobian)
    found = [
        (match, rank, site)
        for site in _sites(form, compiled)
        for rank, match in enumerate(library.matches(site.direction, residuals, basis, _MATCHES))
    ]
    found.sort(key=lambda item: -item[0].gain)
    for family in Family:
        own = [(match, site) for match, _, site in found if library.family(match.entry) == family]
        count = 2 * breadth if family == Family.POWERS else breadth
        for rank, (match, site) in enumerate(own[:count]):
            yield from _insertions(form, site, match, library, with_curves and rank < 2)


def _sites(form: Form, compiled: CompiledForm) -> Iterator[Site]:
    tape = compiled.tape
    for place, (name, products) in enumerate(sums(form)):
        own = slice(*tape.first_products[place : place + 2])
        adjoint = tape.adjoints[place]
        directions = adjoint * compiled.numbers[own, None] * tape.products[own]
        if all(factors for _, factors in products):
            yield Site(place, products, (), adjoint)
        for j, direction in enumerate(directions):
            yield Site(place, products, (j,), direction)
        if len(products) > 1 and (name != GROUP or place == len(tape.functions) - 1):
            yield Site(place, products, tuple(range(len(products))), directions.sum(axis=0))


def _insertions(
    form: Form, site: Site, match: Match, library: Library, with_curves: bool
) -> Iterator[Form]:
    """The ways to put an entry at a site: as a term, as a factor, or inside a function."""
    entry, slope = library.entries[match.entry], match.slope
    if not site.chosen:
        yield with_sum(form, site.place, (*site.products, (Free(slope), entry)))
        return
    rest = [p for j, p in enumerate(site.products) if j not in site.chosen]
    is_one = len(site.chosen) == 1
    c, existing = site.products[site.chosen[0]] if is_one else (1.0, (call(GROUP, *site.products),))

    def times(size: float, *factors: Factor) -> Form:
        return with_sum(form, site.place, [*rest, (Free(c * size), existing + factors)])

    values = library.unscaled_values(match.entry)
    typical = float(np.median(np.abs(values))) or float(np.abs(values).max())
    if is_one:
        yield with_sum(form, site.place, (*site.products, (Free(c * slope), existing + entry)))
    if not is_one or library.family(match.entry) == Family.WAVES:
        yield times(1.0, call(GROUP, ONE, (Free(slope), entry)))
    if not entry:
        return
    yield times(1 / typical, *entry)
    if library.family(match.entry) == Family.CURVES:
        return
    for power in (-1.0, Free(0.5), Free(-0.5)):
        k = slope / power
        k *= min(
            1.0, 0.8 / max(float((-k * values).max()), 1e-300), 3 / (abs(k) * typical + 1e-300)
        )
        yield times(1.0, call(GROUP, ONE, (Free(k), entry), power=power))
    k = slope * min(1.0, 3 / (float(np.abs(slope * values).max()) + 1e-300))
    yield times(1.0, call("exp", (Free(k), entry)))
    if with_curves and library.family(match.entry) == Family.POWERS:
        for factor in curves_of(entry, 1 / typical):
            yield times(1.0, factor)
        if values.min() > 0:
            for factor in curves_of(tuple((base, -p) for base, p in entry), typical):
                yield times(1.0, factor)


def curves_of(argument: Factors, rate: float) -> Iterator[Factor]:
    """Saturating, logistic, logarithmic and periodic curves of `rate*argument`."""
    rising, falling = (Free(rate), argument), (Free(-rate), argument)
    yield call(GROUP, ONE, rising, power=-1.0)
    yield call(GROUP, ONE, (-1.0, (call("exp", falling),)))
    for sign, power in ((-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)):
        yield call(GROUP, (sign, ()), (1.0, (call("exp", rising),)), power=power)
    yield call(GROUP, *((1.0, (call("exp", own),)) for own in (rising, falling)), power=-1.0)
    yield call("ln", ONE, rising)
    yield from (call(name, rising) for name in ("tanh", "sin", "cos"))


def edited(form: Form, rows: Measurements) -> Iterator[Form]:
    """Yields small changes that need no library: drop a term, swap a function, shift a column."""
    yield from filter(None, without_each_term(form))
    yield (*form, (Free(0.0), ()))
    if len(form) > 1:
        for power in (Free(1.0), Free(1.3)):
            yield ((Free(1.0), (call(GROUP, *form, power=power),)),)
    for place, (name, products) in enumerate(sums(form)):
        for other in _SIMILAR.get(name, ()):
            yield with_sum(form, place, products, other)
        if name in _SIMILAR:
            yield with_sum(form, place, [*((Free(c), own) for c, own in products), (Free(0.0), ())])
        for j, (c, factors) in enumerate(products):
            for k in range(len(factors)):
                for size, changed in _factor_edits(factors[k], rows):
                    product = (Free(c * size), (*factors[:k], *changed, *factors[k + 1 :]))
                    yield with_sum(form, place, (*products[:j], product, *products[j + 1 :]))
    for column in sorted(columns_of(form)):
        yield with_column(
            form, column, shift_of(column, Free(0.01 * math.exp(rows.centers[column])))
        )


def _factor_edits(factor: Factor, rows: Measurements) -> Iterator[tuple[float, Factors]]:
    """Replacements for a factor, each with a multiplier that keeps the product's typical size."""
    base, power = factor
    yield (1.0 if type(base) is tuple else float(np.exp(power * rows.centers[base]))), ()
    if type(base) is tuple:
        if base[0] not in (GROUP, "exp"):
            yield 1.0, (call(GROUP, *base[1], power=power),)
        if base[0] != "exp" and not is_free(power):
            yield from ((1.0, ((base, other),)) for other in (2 * power, power / 2, Free(power)))
        if base[0] in ("sin", "cos") and power == 1:
            halved = tuple((Free(c / 2) if is_free(c) else c / 2, own) for c, own in base[1])
            yield from ((1.0, (call(name, *halved, power=2.0),)) for name in ("sin", "cos"))
    elif len(rows.columns) <= 3:
        typical = math.exp(rows.centers[base])
        for share in (0.3, -0.3):
            yield (
                1.0,
                (call(GROUP, (Free(share * typical), ()), (1.0, ((base, 1.0),)), power=power),),
            )

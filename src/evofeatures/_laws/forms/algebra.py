"""A form: a sum of products of powers, whose bases are columns or functions of further forms.

With x as column 0, `2*x**3 + 5` is `((5.0, ()), (2.0, ((0, 3.0),)))`. In this representation an
exponent is a number like any other, so it can be fitted and then rounded.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any


class Free(float):
    """A number that is fitted. A plain float is exact."""

    __slots__ = ()


# Plain tuples, because a search makes and hashes some hundred thousand of them.
Call = tuple[str, Any]  # A function's name and the form that it takes.
Factor = tuple[Any, float]  # A column's index or a `Call`, and its exponent.
Product = tuple[float, tuple[Factor, ...]]  # A coefficient and its factors.
Form = tuple[Product, ...]

GROUP = "group"  # The function that brackets stand for.
FUNCTIONS = (GROUP, "exp", "ln", "sin", "cos", "tanh", "asin", "atan")
ONE: Product = (1.0, ())
_EVEN, _ODD = ("cos",), ("sin", "tanh", "asin", "atan")


def call(name: str, *products: Product, power: float = 1.0) -> Factor:
    """The factor `name(sum of products)**power`."""
    return (name, products), power


def shift_of(column: int, origin: float) -> Call:
    """The bracket `(origin + column)`."""
    return GROUP, ((origin, ()), (1.0, ((column, 1.0),)))


def is_free(number: float) -> bool:
    return type(number) is Free


def derived(value: float, *sources: float) -> float:
    """`value`, marked as `Free` if any of the numbers that it was computed from is."""
    return Free(value) if Free in map(type, sources) else float(value)


def sums(form: Form) -> Iterator[tuple[str, Form]]:
    """Every sum with its function, inner ones first. The fitter numbers them in this order."""

    def visit(name: str, products: Form) -> Iterator[tuple[str, Form]]:
        for _, factors in products:
            for base, _ in factors:
                if type(base) is tuple:
                    yield from visit(*base)
        yield name, products

    return visit(GROUP, form)


def rewritten(form: Form, rewrite: Callable[[int, str, Form], Call]) -> Form:
    """`rewrite(place, function, products)` replaces each sum, in the order of `sums`."""
    place = -1

    def visit(name: str, products: Form) -> Call:
        nonlocal place
        products = tuple(
            (c, tuple((visit(*b) if type(b) is tuple else b, p) for b, p in factors))
            for c, factors in products
        )
        place += 1
        return rewrite(place, name, products)

    return visit(GROUP, form)[1]


def with_sum(form: Form, place: int, products: Iterable[Product], name: str | None = None) -> Form:
    """The form with `products` in place of its sum number `place`, and `name` as that function."""
    new = tuple(products)
    return rewritten(form, lambda k, old, own: (name or old, new) if k == place else (old, own))


def with_column(form: Form, column: int, bracket: Call) -> Form:
    """The form with `bracket` in place of the column, wherever it appears."""

    def replace(_: int, name: str, products: Form) -> Call:
        return name, tuple(
            (c, tuple((bracket if b == column else b, p) for b, p in factors))
            for c, factors in products
        )

    return rewritten(form, replace)


def mapped(form: Form, change: Callable[[float], Any]) -> Form:
    """The form with every number changed, in the order in which they are written."""
    return tuple(
        (
            change(c),
            tuple(
                ((b[0], mapped(b[1], change)) if type(b) is tuple else b, change(p))
                for b, p in factors
            ),
        )
        for c, factors in form
    )


def shape(form: Form) -> Form:
    """The form with infinity for each free number: a key that is equal for all its fits."""
    return mapped(form, lambda number: math.inf if type(number) is Free else number)


def free_numbers(form: Form) -> list[float]:
    found: list[float] = []
    mapped(form, lambda number: is_free(number) and found.append(float(number)))  # type: ignore[func-returns-value]
    return found


def filled(outline: Form, numbers: Iterable[float]) -> Form:
    """The form whose `shape` is `outline` and whose `free_numbers` are `numbers`."""
    remaining = iter(numbers)
    return mapped(outline, lambda number: Free(next(remaining)) if number == math.inf else number)


def columns_of(form: Form) -> set[int]:
    return {b for _, own in sums(form) for _, fs in own for b, _ in fs if type(b) is not tuple}


def expanded(form: Form) -> Iterator[tuple[Factor, ...]]:
    """The factors of each term, once plain brackets are multiplied out."""
    for _, factors in form:
        choices = [
            list(expanded(b[1])) if type(b) is tuple and b[0] == GROUP and p == 1 else [((b, p),)]
            for b, p in factors
        ]
        for parts in itertools.product(*choices):
            yield from (own for _, own in tidy(((1.0, sum(parts, ())),)) or ())


def tidy(form: Form) -> Form | None:
    """The canonical way to write a form: like terms merged, constants folded, and sorted.

    None if it has no real value. The result is the same function, up to rounding.
    """
    try:
        return _tidy_sum(form) or None
    except (ArithmeticError, ValueError):
        return None


def _tidy_sum(products: Iterable[Product]) -> Form:
    merged: dict[tuple, Product] = {}
    for product in products:
        for c, factors in _tidy_product(*product):
            key = _order(factors)
            if key in merged and merged[key][1] == factors:
                c = derived(c + merged[key][0], c, merged[key][0])
            elif key in merged:
                key += ((math.inf, len(merged)),)
            if not (is_free(c) or math.isfinite(c)):
                raise OverflowError
            merged[key] = (c, factors)
    return tuple(merged[key] for key in sorted(merged) if merged[key][0] or is_free(merged[key][0]))


def _order(factors: tuple[Factor, ...]) -> tuple:
    """The sort key of a product's factors. It ignores coefficients and fitted exponents."""
    return tuple(
        (
            1000 + FUNCTIONS.index(b[0]) if type(b) is tuple else b,
            math.inf if type(p) is Free else p,
            tuple(_order(inner) for _, inner in b[1]) if type(b) is tuple else (),
        )
        for b, p in factors
    )


def _tidy_product(c: float, factors: Iterable[Factor]) -> Form:
    """A product in canonical form. It becomes several if it was only a bracket."""
    powers: dict[Any, float] = {}
    exponent: list[Product] = []
    pending = list(factors)
    while pending:
        base, p = pending.pop()
        if p == 0 and type(p) is not Free:
            continue
        if type(base) is tuple:
            name, inner = base[0], _tidy_sum(base[1])
            if name == "exp":
                exponent += [(derived(k * p, k, p), own) for k, own in inner]
                continue
            if not any(own for _, own in inner):
                value = sum(k for k, _ in inner)
                if name != GROUP:
                    value = getattr(math, "log" if name == "ln" else name)(value)
                c = Free(c * math.pow(value, p))
                continue
            if name == GROUP and len(inner) == 1 and (inner[0][0] > 0 or p % 1 == 0):
                k, own = inner[0]
                if p % 1 == 0 or all(q % 2 for _, q in own):  # The root of a square loses a sign.
                    c = derived(c * math.pow(k, p), c, k, 1.0 if k == 1 else p)
                    pending += [(b, derived(q * p, q, p)) for b, q in own]
                    continue
            if name in ("sin", "cos") and not inner[0][1] and p % 1 == 0:
                sign, name, inner = _least_phase(name, inner)
                c = derived(c * sign**p, c)
            if name == GROUP:
                c, inner = _normalised(c, inner, p)
            elif inner[-1][0] < 0 and (name in _EVEN or (name in _ODD and p % 1 == 0)):
                inner = tuple((derived(-k, k), own) for k, own in inner)
                c = derived(-c, c) if name in _ODD and p % 2 else c
            base = (name, inner)
        powers[base] = derived(powers[base] + p, powers[base], p) if base in powers else p
    if exponent:
        inner = _tidy_sum(exponent)
        # A step far from zero is better fitted by its place than by a huge coefficient.
        is_near = inner and is_free(inner[0][0]) and abs(inner[0][0]) < 8
        if inner and not inner[0][1] and (is_free(c) or is_near):
            c, inner = Free(c * math.exp(inner[0][0])), inner[1:]
        if inner:
            powers["exp", inner] = 1.0
    kept = [(b, p) for b, p in powers.items() if p != 0 or type(p) is Free]
    kept.sort(key=lambda factor: _order((factor,)))
    match kept:
        case [(("group", inner), 1.0 as p)] if not is_free(p) and (
            not is_free(c) or sum(not is_free(k) for k, _ in inner) < 2
        ):
            return tuple((derived(c * k, c, k), own) for k, own in inner)
    return ((c, tuple(kept)),)


def _least_phase(name: str, angle: Form) -> tuple[float, str, Form]:
    """Rewrites a sine or cosine with the smallest phase: its sign, function and angle."""
    phase, quarters = angle[0][0], round(angle[0][0] / (math.pi / 2))
    rest = derived(phase - quarters * math.pi / 2, phase)
    angle = ((rest, ()), *angle[1:]) if is_free(rest) or abs(rest) > 1e-12 else angle[1:]
    turn = (quarters + (name == "cos")) % 4
    return (1.0 if turn < 2 else -1.0), ("cos" if turn % 2 else "sin"), angle


def _normalised(c: float, inner: Form, p: float) -> tuple[float, Form]:
    """Moves a bracket's scale to the coefficient `c` outside, so that one inside is 1 or -1."""
    n_exact = sum(not is_free(k) for k, _ in inner)
    if n_exact > 1 or (n_exact and not is_free(c)):
        return c, inner
    is_shift = len(inner) == 2 and not inner[0][1] and [q for _, q in inner[1][1]] == [1.0]
    place = int(is_shift and type(inner[1][1][0][0]) is int)  # x + k, but 1 + k*x*z.
    unit = inner[place][0] if p % 1 == 0 and not is_free(p) else abs(inner[place][0])
    if not math.isfinite(unit):
        raise OverflowError
    scaled = (((float if j == place else Free)(k / unit), own) for j, (k, own) in enumerate(inner))
    return Free(c * math.pow(unit, p)), tuple(scaled)

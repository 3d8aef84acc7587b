"""Rewrites of a form that may shorten it. `FormFitter` and the search keep those that do."""

import itertools
import math
from collections.abc import Iterator
from operator import ne

from evofeatures._laws.forms.algebra import (
    GROUP,
    Factor,
    Form,
    Free,
    Product,
    call,
    columns_of,
    derived,
    is_free,
    rewritten,
    sums,
    with_sum,
)
from evofeatures._laws.forms.compiled import Measurements


def regroupings(form: Form, rows: Measurements) -> Iterator[Form]:
    """Each way to take out a common factor, multiply out a bracket, or move a factor from one."""
    for place, (_, products) in enumerate(sums(form)):
        for common in _shared_factors(products):
            inside = [(c, f) for c, f in products if common in f]
            bracket = call(GROUP, *_times(inside, common[0], -common[1]))
            outside = [(c, f) for c, f in products if common not in f]
            yield with_sum(form, place, [*outside, (Free(1.0), (common, bracket))])
        for j, (c, factors) in enumerate(products):
            for k, (base, power) in enumerate(factors):
                if type(base) is not tuple or base[0] != GROUP:
                    continue
                rest, others = factors[:k] + factors[k + 1 :], products[:j] + products[j + 1 :]
                if power == 1 and not is_free(power):
                    spread = ((derived(c * b, c, b), rest + own) for b, own in base[1])
                    yield with_sum(form, place, [*others, *spread])
                for moved, p in dict.fromkeys(f for _, own in base[1] for f in own):
                    is_positive = type(moved) is int and rows.is_positive[moved]
                    if not is_free(p) and (is_positive or power % 1 == 0):
                        bracket = call(GROUP, *_times(base[1], moved, -p), power=power)
                        factor = (moved, derived(p * power, power))
                        yield with_sum(form, place, [*others, (c, (*rest, factor, bracket))])


def with_tied_coefficients(form: Form, is_scale_free: bool) -> Iterator[Form]:
    """`c*(a - b)` for `c1*a - c2*b`, wherever two coefficients are about equal."""
    for place, (_, products) in enumerate(sums(form)):
        free = [product for product in products if is_free(product[0])]
        for (c, first), (k, second) in itertools.combinations(free, 2):
            units = ([f for f in own if type(f[0]) is int] for own in (first, second))
            if math.isclose(abs(c), abs(k), rel_tol=0.15) and not (is_scale_free and ne(*units)):
                common = tuple(factor for factor in first if factor in second)
                a, b = (tuple(f for f in own if f not in common) for own in (first, second))
                both = call(GROUP, (1.0, a), (math.copysign(1.0, c * k), b))
                rest = [own for own in products if own[1] not in (first, second)]
                yield with_sum(form, place, [*rest, (Free(c), (*common, both))])


def over_one_divisor(form: Form) -> Iterator[Form]:
    """`(a*d + b)/d` for `a + b/d`, where a has no other columns. Terms above may then cancel."""
    for place, (_, products) in enumerate(sums(form)):
        for fraction in products:
            c, factors = fraction
            columns = columns_of((fraction,))
            joined = [p for p in products if p is not fraction and columns_of((p,)) <= columns]
            rest = [p for p in products if p is not fraction and p not in joined]
            for base, power in factors if joined else ():
                if type(base) is tuple and base[0] == GROUP and power == -1:
                    above = [(Free(a * k), own + more) for a, own in joined for k, more in base[1]]
                    above.append((Free(c), (*factors, (base, 1.0))))
                    quotient = (Free(1.0), (call(GROUP, *above), (base, power)))
                    yield with_sum(form, place, [*rest, quotient])


def _times(products: Form | list[Product], base: object, power: float) -> list[Product]:
    return [(c, (*factors, (base, power))) for c, factors in products]


def _shared_factors(products: Form) -> list[Factor]:
    factors = [factor for _, own in products for factor in own if not is_free(factor[1])]
    return [factor for factor in dict.fromkeys(factors) if factors.count(factor) > 1]


def without_each_term(form: Form) -> Iterator[Form | None]:
    """The form less each term in turn, in the order of the coefficients in `CompiledForm`.

    None stands for a term that is alone in its sum.
    """
    for place, (_, products) in enumerate(sums(form)):
        for j in range(len(products)):
            rest = products[:j] + products[j + 1 :]
            yield with_sum(form, place, rest) if rest else None


def with_freed_numbers(form: Form, rows: Measurements, frees_brackets: bool = True) -> Form:
    """Frees the form's coefficients and exponents for fitting.

    If there are rows enough, every term also gains each positive column with a free exponent of 0.
    """
    n_products = sum(len(products) for _, products in sums(form))
    positive = [j for j, is_positive in enumerate(rows.is_positive) if is_positive]
    is_open = n_products * len(positive) <= min(len(rows) / 3, 64)
    added = [j for j in positive if is_open and rows.columns[j].min() > 0]
    top = len(list(sums(form))) - 1

    def loosen(place: int, name: str, products: Form) -> tuple[str, Form]:
        result, has_unit_term = [], name != GROUP or place == top
        for c, factors in products:
            is_angle = name in ("sin", "cos") and not (is_free(c) and factors)
            if not is_free(c) and not has_unit_term:
                has_unit_term = True
            elif is_angle or not is_free(c):
                c = Free(c)
            else:
                powers = dict.fromkeys(added, 0.0) | dict(factors)
                factors = tuple((b, Free(p) if may_loosen(b, p) else p) for b, p in powers.items())
            result.append((c, factors))
        return name, tuple(result)

    def may_loosen(base: object, power: float) -> bool:
        if isinstance(base, tuple):
            return frees_brackets and base[0] == GROUP and power != 2
        return base in positive

    return rewritten(form, loosen)

"""Writes a form in other units of its columns and target."""

import math
from collections.abc import Iterator, Sequence

from evofeatures._laws.forms.algebra import (
    Call,
    Form,
    Free,
    call,
    derived,
    free_numbers,
    is_free,
    rewritten,
    sums,
    tidy,
    with_sum,
)


def rescaled(form: Form, sizes: Sequence[float], target_size: float) -> Form | None:
    """Turns a form for `y/target_size` in the columns `x/size` into the form for `y` in `x`.

    A coefficient that depends on the sizes is free in the result, even if they are all 1: the 1 in
    `x + 1` is exact only in one unit of x. Those in `1 - exp(k*x)` stay exact. None on overflow.
    """

    def change(_: int, name: str, products: Form) -> Call:
        changed = []
        for c, factors in products:
            if parts := [sizes[base] ** -p for base, p in factors if type(base) is int]:
                c = Free(c * math.prod(parts))
            changed.append((c, factors))
        return name, tuple(changed)

    try:
        result = tidy(tuple((Free(c * target_size), own) for c, own in rewritten(form, change)))
    except ArithmeticError:
        return None
    while result and (shorter := next(_without_a_constant(result), None)):
        result = shorter
    return result


def _without_a_constant(form: Form) -> Iterator[Form]:
    """`b + c*log(x)` for `b + c*log(k*x)`, where the intercept can take the place of k."""
    for split in split_logarithms(form):
        if len(free_numbers(split)) < len(free_numbers(form)):
            yield split


def split_logarithms(form: Form) -> Iterator[Form]:
    """The form with `c*log(k) + c*log(x)` in place of one `c*log(k*x)`, for each in turn."""
    for place, (_, products) in enumerate(sums(form)):
        for j, (c, factors) in enumerate(products):
            for k, (base, power) in enumerate(factors):
                if type(base) is int or base[0] != "ln" or power != 1 or is_free(power):
                    continue
                (last, own), inner = base[1][-1], base[1]
                if not (0 < abs(last) < math.inf and all(is_free(b) for b, _ in inner)):
                    continue
                size, rest = abs(last), factors[:k] + factors[k + 1 :]
                others = ((derived(b / size, b), part) for b, part in inner[:-1])
                logarithm = call("ln", *others, (math.copysign(1.0, last), own))
                parts = (Free(c * math.log(size)), rest), (c, (*rest, logarithm))
                if split := tidy(
                    with_sum(form, place, (*products[:j], *parts, *products[j + 1 :]))
                ):
                    yield split

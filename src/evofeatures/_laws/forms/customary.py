"""Ways of writing a form that are longer than the shortest, but are how scientists write it."""

import math

from evofeatures._laws.forms.algebra import GROUP, Factor, Form, Free, Product, call, is_free


def customary(form: Form) -> Form:
    """The same function with as many free numbers, written the customary way."""
    products = (new for old in form for new in _with_intercept(old))
    return tuple(
        (c, tuple(new for old in own for new in _without_inner_fraction(old)))
        for c, own in products
    )


def _with_intercept(product: Product) -> Form:
    """`b + c*log(x)` for `c*log(k*x)`."""
    match product:
        case (c, [(("ln", [(k, factors)]), 1.0 as power)]) if is_free(k) and k > 0:
            if not is_free(power):
                return (Free(c * math.log(k)), ()), (c, (call("ln", (1.0, factors)),))
    return (product,)


def _without_inner_fraction(factor: Factor) -> tuple[Factor, ...]:
    """`s/(s + k)` for `1/(1 + k/s)`."""
    base, power = factor
    if type(base) is not tuple or base[0] != GROUP or power != -1:
        return (factor,)
    factors = [own for _, product in base[1] for own in product]
    below = {b for b, p in factors if p < 0}
    is_plain = all(type(b) is int and p in (1, -1, 2, -2) for b, p in factors)
    if not (is_plain and len(below) == 1 and sum(not is_free(c) for c, _ in base[1]) == 1):
        return (factor,)
    lift = below.pop(), -min(p for _, p in factors)
    return lift, call(GROUP, *((c, (*own, lift)) for c, own in base[1]), power=power)
